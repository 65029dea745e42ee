// Reviewing one page: accept it, correct it and see what follows, or skip it. Then on to the head of the queue.

import {api, button, confirmed, counted, make, notify, pathOf, setTrail, table, valueView, withQuery} from "./common.js";
import {Editor} from "./editor.js";
import {pageLink} from "./tables.js";

const skipped = new Set();

function go(hash) {
  if (location.hash === hash) dispatchEvent(new Event("hashchange"));
  else location.hash = hash;
}

function preview({changes, total, others, refused}) {
  const cells = ({url, field, before, after}) => [make("span.value", {title: url}, pathOf(url)), field, make("del", valueView(before)), valueView(after)];
  const content = make("div.preview",
    refused.map((refusal) => make("p.failed", refusal)),
    table(["Page", "Field", "Before", "After"], changes.toSorted((a, b) => a.follows - b.follows).map(cells)),
    total > changes.length && make("p.hint", `And ${counted(total - changes.length, "more change")}.`));
  return confirmed(`${counted(others, "other item")} will change`, content, "Apply");
}

export async function reviewView(source, key) {
  const at = (route, itemKey = key) => withQuery(`${source.path}/${route}`, {key: itemKey});
  const [data, queue] = await Promise.all([api(at("page")), api(`${source.path}/queue`)]);
  setTrail([source.name, `#/${source.path}`], [`${counted(queue.total, "page")} in the queue`, `#/${source.path}/queue`]);
  const here = pageLink(source, key);
  let isSaving = false;

  async function goOn() {
    const {pages} = await api(`${source.path}/queue`);
    const next = pages.find(({url}) => url !== data.url && !skipped.has(url));
    go(next ? pageLink(source, next.key) : `#/${source.path}/queue`);
  }

  function skip() {
    skipped.add(data.url);
    return goOn();
  }

  async function undo(number) {
    notify((await api(`${source.path}/undo`, {number})).message);
    go(here);
  }

  async function save() {
    const send = (dryRun) => api(`${source.path}/corrections`, {edits: editor.edits(), dry_run: dryRun});
    if (editor.isChanged && !(await preview(await send(true)))) return;
    const {message, number, refused} = await send(false);
    notify([message, ...refused].join(" "), {failed: refused.length > 0, action: number ? button("Undo", () => undo(number)) : ""});
    // The other rows of a corrected list have changed too, and are still to be looked at.
    if (refused.length || (data.is_list && editor.isChanged)) go(here);
    else await goOn();
  }

  async function accept() {
    if (isSaving) return;
    isSaving = true;
    await save().finally(() => (isSaving = false));
  }

  const main = button("Accept", accept, {key: "A", kind: "main"});
  const editor = new Editor(data, {
    key,
    reasons: queue.pages.find(({url}) => url === data.url)?.reasons,
    pick: (item, pick) => api(at("pick", item.key), pick),
    onChange: () => (main.firstChild.data = editor.isChanged ? "Save…" : "Accept"),
    keys: {a: accept, enter: accept, s: skip, n: goOn},
    actions: make("div.actions", main, button("Skip", skip, {key: "S"}), button("Next", goOn, {key: "N"})),
  });

  async function shown() {
    await editor.show();
    editor.alternatives = await api(at("alternatives"), undefined, {quiet: true});
  }

  return {element: editor.element, shown, onKey: (event) => editor.onKey(event)};
}
