// Whatever comes from a page is added as text, never as HTML.
import {SavedPage, colourOf} from "../saved-page/saved-page.js";

const $ = (id) => document.getElementById(id);
const make = (tag, ...children) => {
  const element = document.createElement(tag);
  element.append(...children);
  return element;
};

let view, shown;
// The HTML that was last read. A URL that is typed after that is a new page, and not this one's address.
let readHtml = "";

function report(message, kind = "") {
  $("status").textContent = message;
  $("status").className = kind;
}

async function call(path, body) {
  const key = $("key").value.trim();
  const headers = {"Content-Type": "application/json", "X-Requested-With": "fetch"};
  if (key) headers.Authorization = `Basic ${btoa(String.fromCharCode(...new TextEncoder().encode(`${key}:`)))}`;
  const response = await fetch(path, {method: body ? "POST" : "GET", headers, body: JSON.stringify(body)}).catch(() => {
    throw new Error("The server does not answer. Check that `emodels serve` still runs, and try again.");
  });
  const reply = await response.json().catch(() => ({detail: `The server failed with HTTP status ${response.status}.`}));
  if (response.status === 401 && (reply.detail ?? reply.title).includes("API key")) {
    $("key-field").hidden = false;
    throw new Error(`${key ? "That is not this server's API key" : "This server needs its API key"}. ` +
      "Enter the one that it was given with --api-key.");
  }
  if (!response.ok || reply.error) throw new Error(reply.error ?? reply.detail ?? reply.title);
  return reply;
}

async function listPageTypes() {
  const key = $("key").value;
  const names = await call("v1/page-types").catch((error) => error);
  // A later key, or an extraction, has the last word.
  if (key !== $("key").value) return;
  const isIdle = !$("extract").disabled && $("result").hidden;
  if (isIdle) report(names.message ?? "", names.message && key ? "failed" : "");
  const chosen = $("type").value;
  if (!names.message) $("type").replaceChildren(...names.map((name) => new Option(name, name, false, name === chosen)));
}

function row({name, value, confidence, path, place}, index) {
  const label = place ? make("button", name) : name;
  if (place) {
    label.style.background = colourOf(index);
    label.title = "Show it in the page";
    label.addEventListener("click", () => view.reveal(name));
  }
  const source = place ? "" : `, from the page's ${path ? "markup" : "text"}`;
  const note = make("small", confidence === undefined ? "" : `${Math.round(confidence * 100)}% sure${source}`);
  note.title = path ?? "";
  return make("tr", make("th", label, note), make("td", String(value)));
}

async function showPage() {
  view ??= new SavedPage($("view"));
  await view.show(shown.page, {remote: $("remote").checked});
  view.highlight(shown.values.map(({name, place}) => ({name, places: place ? [place] : []})));
  view.reveal(shown.values.find(({place}) => place?.start !== undefined)?.name);
}

function form() {
  const typed = $("url").value.trim();
  const url = /^[^\s/:]+\.[^\s/:]+(:\d+)?(\/|$)/.test(typed) ? `https://${typed}` : typed;
  const html = $("from-html").checked ? $("html").value : null;
  if (!url && html === null) throw new Error("Give a URL, or paste a page's HTML.");
  return {url, html, pageType: $("type").value};
}

async function extract() {
  const query = form();
  readHtml = $("html").value;
  shown = await call("page/extract", query);
  $("values").replaceChildren(...shown.values.map(row));
  $("json").textContent = JSON.stringify(shown.item, null, 2);
  $("copy").textContent = "Copy JSON";
  $("result").hidden = false;
  $("item").scrollTo(0, 0);
  const source = query.html === null ? shown.item.url ?? query.url : "the pasted HTML";
  const links = query.url ? "" : " To complete its links, give its URL and choose “the pasted HTML”.";
  report(shown.warning ?? `Read ${source} as ${query.pageType}.${links}`, shown.warning ? "doubtful" : "");
  await showPage();
  $("outcome").scrollIntoView();
}

function showJson(isShown) {
  $("json").hidden = !isShown;
  $("values").hidden = isShown;
  $("toggle").ariaPressed = isShown;
}

async function copy() {
  // A page that is not on localhost or https has no clipboard.
  if (await navigator.clipboard?.writeText($("json").textContent).then(() => true, () => false)) {
    $("copy").textContent = "Copied";
    return;
  }
  showJson(true);
  getSelection().selectAllChildren($("json"));
  $("copy").textContent = document.execCommand("copy") ? "Copied" : "Press Ctrl+C";
}

function download() {
  const href = URL.createObjectURL(new Blob([`${$("json").textContent}\n`], {type: "application/json"}));
  Object.assign(make("a"), {href, download: "item.json"}).click();
  URL.revokeObjectURL(href);
}

function chooseSource() {
  $("source").hidden = !$("html").value.trim();
  $($("source").hidden ? "from-url" : "from-html").checked = true;
}

$("query").addEventListener("submit", async (event) => {
  event.preventDefault();
  $("result").hidden = $("extract").disabled = true;
  report("Reading the page. The first of a type also loads its model.");
  await extract().catch((error) => report(error.message, "failed"));
  $("extract").disabled = false;
  if (!$("result").hidden) $("copy").focus({preventScroll: true});
});
$("html").addEventListener("input", chooseSource);
$("url").addEventListener("input", () => {
  if ($("html").value === readHtml) $("from-url").checked = true;
});
$("key").addEventListener("input", listPageTypes);
$("copy").addEventListener("click", copy);
$("download").addEventListener("click", download);
$("toggle").addEventListener("click", () => showJson($("json").hidden));
$("remote").addEventListener("change", showPage);
chooseSource();
listPageTypes();
