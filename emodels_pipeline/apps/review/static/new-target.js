// Starting a target: click the fields on a few pages of a site, and get a wrapper and the target's settings.

import {api, button, counted, make, setTrail} from "./common.js";
import {Editor} from "./editor.js";

function form(inputs, label, submit) {
  const onsubmit = (event) => {
    event.preventDefault();
    return submit();
  };
  return make("form", {onsubmit}, inputs, make("button.main", label));
}

export function newTargetView() {
  setTrail(["New target"]);
  const element = make("div.step");
  const url = make("input", {type: "url", required: true, placeholder: "https://"});
  const fields = make("input", {required: true, value: "name,price:price"});
  const render = make("input", {type: "checkbox"});
  const examples = [];
  let editor, data;

  const draft = () => ({fields: fields.value, render: render.checked, examples: editor ? [...examples, example()] : []});
  const example = () => ({saved: data.saved, labels: editor.edits()});

  async function open(address) {
    const next = await api("new/page", {...draft(), url: address});
    if (editor) examples.push(example());
    data = next;
    const another = make("input", {type: "url", required: true, placeholder: "https://"});
    const actions = make("div.more",
      form(make("label", "Another page of this kind", another), "Open", () => open(another.value)),
      examples.length > 0 && button(`Finish with ${counted(examples.length + 1, "page")}`, finish));
    const reasons = [examples.length ? "Check what was read here, and click whatever is wrong or missing." : "Choose a field, then click its value on the page."];
    editor = new Editor(data, {actions, reasons, pick: (_, pick) => api("new/pick", {...pick, fields: fields.value, saved: data.saved})});
    element.replaceChildren(editor.element);
    await editor.show();
  }

  function finish() {
    const name = make("input", {required: true, value: data.name});
    const start = make("input", {type: "url", required: true, value: new URL("/", data.url)});
    const create = async () => showResult(await api("new/target", {...draft(), name: name.value, url: start.value}));
    const inputs = [make("label", "The target's name", name), make("label", "Where its crawl starts", start)];
    element.replaceChildren(make("div.page.narrow", make("h1", "New target"), form(inputs, "Save the wrapper", create)));
  }

  function showResult({name, file, entry, summary}) {
    element.replaceChildren(make("div.page.narrow",
      make("h1", `The wrapper is in ${file}`),
      make("ul", summary.map((line) => make("li", line))),
      make("p", "Add this to emodels.toml:"), make("pre", entry),
      button("Copy", () => navigator.clipboard.writeText(`${entry}\n`)),
      make("p", "Then read the site:"), make("pre", `emodels crawl ${name}`)));
  }

  const inputs = [
    make("label", "A page that shows one item", url),
    make("label", "Fields, each with a type after a colon if you like", fields),
    make("label.inline", render, "The site needs JavaScript"),
  ];
  element.append(make("div.page.narrow", make("h1", "New target"), form(inputs, "Open", () => open(url.value))));
  return {element, onKey: (event) => editor?.element.isConnected && editor.onKey(event)};
}
