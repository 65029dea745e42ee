// Reviewing one page: accept it, correct it and see what follows, or pass it by. Then on to the head of the queue.

import {api, button, changeView, confirmed, counted, go, hint, itemAddress, make, notify, table, urlView, withQuery} from "./common.js";
import {mark} from "./crawls.js";
import {Editor} from "./editor.js";

// The pages that were passed by do not come again until the queue has no others.
const passed = new Set();

function preview({changes, total, others}) {
  const cells = ({url, field, before, after}) => [urlView(url), field, changeView(before, after)];
  const content = make("div.preview",
    table(["Page", "Field", "Change"], changes.map(cells)),
    total > changes.length && hint(`And ${counted(total - changes.length, "more change")}.`));
  return confirmed(`${counted(others, "other item")} will change`, content, "Apply");
}

export async function reviewView(source, key) {
  const at = (route, query = {key}) => withQuery(`${source.path}/${route}`, query);
  const [data, queue] = await Promise.all([api(at("page")), api(`${source.path}/queue`)]);
  const here = itemAddress(source, "page", key), queueAddress = `#/${source.path}/queue`;
  let isBusy = false, isSaved = false;

  async function nextAddress() {
    const {pages} = await api(`${source.path}/queue`);
    const next = pages.find(({url}) => url !== data.url && !passed.has(`${source.path} ${url}`));
    if (!next) passed.clear();
    return next ? itemAddress(source, "page", next.key) : queueAddress;
  }

  // The person may have gone elsewhere while the server was busy.
  const goOn = (address) => editor.element.isConnected && go(address);

  async function pass() {
    passed.add(`${source.path} ${data.url}`);
    goOn(await nextAddress());
  }

  async function undo(number) {
    const {message} = await api(at("undo", {number}), {});
    notify(message, {forNextView: true});
    go(here);
  }

  async function refuse({refused}) {
    await editor.reload(await api(at("page")));
    notify(`Nothing was saved. ${refused.map((refusal) => refusal.replace(/^.*?, field /, "The field ")).join(" ")}`, {failed: true});
  }

  async function save() {
    await editor.settle();
    const send = (dryRun) => api(at("corrections", {dry_run: dryRun}), editor.edits());
    if (editor.isChanged) {
      const planned = await send(true);
      if (planned.refused.length) return refuse(planned);
      if (!(await preview(planned))) return;
    }
    const report = await send(false);
    if (report.refused.length) return refuse(report);
    isSaved = true;
    // The other rows of a corrected list have changed too, and are still to be looked at.
    const next = data.is_list && editor.isChanged ? here : await nextAddress();
    notify(report.message, {detail: report.use, action: report.number && button("Undo", () => undo(report.number)), forNextView: editor.element.isConnected});
    goOn(next);
  }

  async function disown() {
    const effect = make("p", "It will give no row, and neither will the pages that are built like it. You can undo this under Crawls.");
    if (!(await confirmed("This page is not an item?", effect, "Remove them", {safeChoice: "Keep them"}))) return;
    await mark(source, data.page_url, false, queueAddress);
    isSaved = true;
  }

  const alone = (action) => async () => {
    if (isBusy || isSaved) return;
    isBusy = true;
    await action().finally(() => (isBusy = false));
  };
  const accept = alone(save), next = alone(pass);
  const showHistory = () => source.kind === "targets" && go(itemAddress(source, "history", editor.key));

  const main = button("Accept", accept, {key: "A", kind: "main"});
  const links = [button("History", showHistory, {kind: "plain"}), button("Not an item", alone(disown), {kind: "plain"})];
  const editor = new Editor(data, {
    key,
    reasons: queue.pages.find(({url}) => url === data.url)?.reasons,
    pick: (item, pick) => api(at("pick", {key: item.key}), pick),
    onChange: () => (main.firstChild.data = editor.isChanged ? "Save…" : "Accept"),
    keys: {a: accept, enter: accept, s: next, n: next, h: showHistory},
    actions: make("div.actions", main, button("Next", next, {key: "N"}), source.kind === "targets" && make("div.links", links)),
  });

  async function shown() {
    await editor.show();
    editor.alternatives = await api(at("alternatives"), undefined, {quiet: true});
  }

  const trail = [[source.name, `#/${source.path}`], [`${counted(queue.total, "page")} in the queue`, queueAddress]];
  return {element: editor.element, trail, shown, onKey: (event) => editor.onKey(event), isUnsaved: () => editor.isChanged && !isSaved};
}
