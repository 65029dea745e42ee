// Starting a target: click the fields on a few pages of a site, and get a wrapper and the target's settings.

import {api, button, counted, fill, form, make} from "./common.js";
import {Editor} from "./editor.js";

const step = (title, ...content) => make("div.page.narrow", make("h1", title), content);

export function newTargetView() {
  const element = make("div.whole");
  const url = make("input", {type: "url", required: true, placeholder: "https://"});
  const fields = make("input", {required: true, value: "name,price:price"});
  const render = make("input", {type: "checkbox"});
  const examples = [];
  let editor, data, isSaved = false;

  const example = () => ({saved: data.saved, labels: editor.edits()});

  async function draft() {
    await editor?.settle();
    return {fields: fields.value, render: render.checked, examples: editor ? [...examples, example()] : []};
  }

  async function open(address) {
    const next = await api("new/page", {...(await draft()), url: address});
    if (editor) examples.push(example());
    data = next;
    const another = make("input", {type: "url", required: true, placeholder: "https://"});
    const actions = make("div.more",
      form([make("label", "Another page of this kind", another), make("button.main", "Open")], () => open(another.value)),
      examples.length > 0 && button(`Finish with ${counted(examples.length + 1, "page")}`, finish));
    const reasons = [examples.length ? "Check what was read here, and click whatever is wrong or missing." : "Choose a field, then click its value on the page."];
    editor = new Editor(data, {actions, reasons, pick: (_, pick) => api("new/pick", {...pick, fields: fields.value, saved: data.saved})});
    fill(element, editor.element);
    await editor.show();
  }

  async function finish() {
    const labelled = await draft();
    const name = make("input", {required: true, value: data.name});
    const start = make("input", {type: "url", required: true, value: new URL("/", data.url)});
    const create = async () => showResult(await api("new/target", {...labelled, name: name.value, url: start.value}));
    const back = () => {
      fill(element, editor.element);
      return editor.show();
    };
    const actions = make("div.actions", make("button.main", "Save the wrapper"), button("Back to the page", back));
    fill(element, step("New target", form([make("label", "The target's name", name), make("label", "Where its crawl starts", start), actions], create)));
  }

  function showResult({name, file, entry, summary}) {
    isSaved = true;
    fill(element, step(`The wrapper is in ${file}`,
      make("ul", summary.map((line) => make("li", line))),
      make("p", "Add this to emodels.toml:"), make("pre", entry),
      button("Copy", () => navigator.clipboard.writeText(`${entry}\n`)),
      make("p", "Then read the site:"), make("pre", `emodels crawl ${name}`)));
  }

  const inputs = [
    make("label", "A page that shows one item", url),
    make("label", "Fields, each with a type after a colon if you like", fields),
    make("label.inline", render, "The site needs JavaScript"),
    make("button.main", "Open"),
  ];
  element.append(step("New target", form(inputs, () => open(url.value))));
  return {
    element,
    trail: [["New target"]],
    onKey: (event) => editor?.element.isConnected && editor.onKey(event),
    isUnsaved: () => !isSaved && (examples.length > 0 || editor?.isChanged),
  };
}
