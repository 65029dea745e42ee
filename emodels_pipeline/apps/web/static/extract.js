// Trying the server: a page's address or its HTML goes in, and its item comes out, highlighted in the page.

import {button, fill, form, make, percent, request} from "./common.js";
import {colourOf, PageView} from "./saved-page.js";

const labelled = (text, control, kind = "") => make(`label${kind}`, text, control);

// Each source has inputs of its own, so that one page's HTML is never read under another's URL.
function sourceChooser() {
  const url = make("input", {id: "url", inputMode: "url", placeholder: "https://", autocapitalize: "off"});
  const html = make("textarea", {id: "html", rows: 3, spellcheck: false});
  const htmlUrl = make("input", {id: "html-url", inputMode: "url", placeholder: "https://", autocapitalize: "off"});
  const panels = [labelled("URL", url, ".wide"), make("div.pasted", labelled("HTML", html), labelled("Its address, to complete its links (optional)", htmlUrl))];
  const onchange = () => panels.forEach((panel, index) => (panel.hidden = !choices[index].checked));
  const choices = [true, false].map((checked) => make("input", {type: "radio", name: "source", checked, onchange}));
  const legends = ["The page at a URL", "The pasted HTML"].map((text, index) => make("label", choices[index], text));
  let isRead = false;
  html.addEventListener("beforeinput", () => {
    if (!isRead || html.selectionEnd - html.selectionStart < html.value.trim().length) return;
    [htmlUrl.value, isRead] = ["", false];
  });
  htmlUrl.addEventListener("input", () => (isRead = false));
  onchange();

  function read() {
    const source = choices[0].checked ? {url: url.value} : {url: htmlUrl.value, html: html.value};
    if (!(source.html ?? source.url).trim()) throw new Error(choices[0].checked ? "Give a URL." : "Paste a page's HTML.");
    isRead ||= choices[1].checked;
    return source;
  }

  return {elements: [make("div.switch", {role: "radiogroup", ariaLabel: "What to read"}, legends), panels], read, focus: () => url.focus()};
}

function resultView({item, values, page}) {
  const view = new PageView(), text = JSON.stringify(item, null, 2);
  const json = make("pre.wrapped", {id: "json", hidden: true}, text);

  function row({name, value, confidence, path, places}, index) {
    const label = places.length ? button(name, () => view.reveal(name), {kind: "tag"}) : name;
    if (places.length) Object.assign(label, {title: "Show it in the page"}).style.background = colourOf(index);
    const source = places.length ? "" : `, from the page's ${path ? "markup" : "text"}`;
    return make("tr", make("th", label, confidence !== undefined && make("small", {title: path ?? ""}, `${percent(confidence)} confident${source}`)), make("td", String(value)));
  }

  function showJson(isShown = json.hidden) {
    [json.hidden, list.hidden, toggle.ariaPressed] = [!isShown, isShown, isShown];
  }

  async function copy() {
    // A page that is not on localhost or https has no clipboard.
    const isCopied = await navigator.clipboard?.writeText(text).then(() => true, () => false);
    if (!isCopied) {
      showJson(true);
      getSelection().selectAllChildren(json);
    }
    copier.textContent = isCopied || document.execCommand("copy") ? "Copied" : "Press Ctrl+C";
  }

  function download() {
    const href = URL.createObjectURL(new Blob([`${text}\n`], {type: "application/json"}));
    make("a", {href, download: "item.json"}).click();
    URL.revokeObjectURL(href);
  }

  async function shown() {
    await view.show(page, item.url);
    view.highlight(values);
    view.reveal(values.find(({places}) => places[0]?.start !== undefined)?.name);
    copier.focus({preventScroll: true});
  }

  const list = make("table.values", make("tbody", values.map(row)));
  const copier = button("Copy JSON", copy), toggle = Object.assign(button("Show JSON", showJson), {ariaPressed: false});
  const aside = make("aside", make("div.fields", {tabIndex: 0, ariaLabel: "The item"}, list, json), make("div.actions", copier, button("Download JSON", download), toggle));
  return {element: make("div.editor", aside, view.element), shown};
}

export function extractView() {
  const source = sourceChooser();
  const type = make("select", ["article", "product"].map((name) => new Option(name)));
  const key = make("input", {type: "password", oninput: listPageTypes});
  const keyField = Object.assign(labelled("API key", key), {hidden: true});
  const submit = make("button.main", "Extract");
  const status = make("p", {role: "status"}), result = make("div.result"), outcome = make("div.outcome", status, result);

  function report(message = "", kind = "") {
    Object.assign(status, {textContent: message, className: kind});
  }

  async function call(path, body) {
    const secret = key.value.trim();
    const credentials = secret && {Authorization: `Basic ${btoa(String.fromCharCode(...new TextEncoder().encode(`${secret}:`)))}`};
    return request(path, body, {headers: {"X-Requested-With": "fetch", ...credentials}}).catch((error) => {
      if (error.status !== 401 || !error.message.includes("API key")) throw error;
      keyField.hidden = false;
      throw new Error(`${secret ? "That is not this server's API key" : "This server needs its API key"}. Enter the one that it was given with --api-key.`);
    });
  }

  async function listPageTypes() {
    const secret = key.value, {names, warning, message} = await call("page/types").catch((error) => error);
    // A later key, or an extraction, has the last word.
    if (secret !== key.value) return;
    if (!submit.disabled && !result.firstChild) report(message ?? warning, warning ? "doubtful" : message && secret ? "failed" : "");
    if (names) fill(type, names.map((name) => new Option(name, name, false, name === type.value)));
  }

  async function extract() {
    const query = {...source.read(), pageType: type.value};
    report("Reading the page. The first of a type also loads its model.");
    const reply = await call("page/extract", query);
    if (reply.error) throw new Error(reply.error);
    const view = resultView(reply), doubts = [reply.doubt, reply.warning].filter(Boolean).join(" ");
    report(doubts || `Read ${query.html ? "the pasted HTML" : reply.item.url ?? query.url} as ${query.pageType}.`, doubts && "doubtful");
    fill(result, view.element);
    outcome.scrollIntoView();
    await view.shown();
  }

  async function onsubmit() {
    fill(result);
    submit.disabled = true;
    await extract().catch((error) => report(error.message, "failed"));
    submit.disabled = false;
  }

  const query = form([source.elements, labelled("Page type", type), keyField, submit], onsubmit);
  const shown = () => {
    source.focus();
    return listPageTypes();
  };
  return {element: make("div.page.extract", make("h1", "Extract a page"), query, outcome), shown};
}
