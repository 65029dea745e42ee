// A target's last crawls, and the pages that gave no row.

import {api, badge, button, counted, go, hint, itemAddress, make, notify, table, timeOf, urlView, withQuery} from "./common.js";
import {PageView} from "./saved-page.js";

export function crawlState({failed, gaps}) {
  if (failed) return badge(`${counted(failed, "page")} failed`, "bad");
  return gaps.length ? badge("incomplete", "doubtful") : badge("complete", "good");
}

function crawlRow(crawl) {
  const changes = ["added", "changed", "removed"].filter((kind) => crawl[kind]).map((kind) => `${crawl[kind].toLocaleString("en")} ${kind}`);
  const failures = Object.entries(crawl.failures).map(([cause, count]) => `${counted(count, "page")}: ${cause}`);
  const notes = [...failures, ...crawl.gaps, ...crawl.collapses, ...crawl.warnings].map((note) => make("div.note", note));
  return [timeOf(crawl.time), `${counted(crawl.items, "item")} from ${counted(crawl.pages, "page")}`, changes.join(", "), [crawlState(crawl), notes]];
}

// Says whether a page shows an item, or with no `isItem` takes that back, and then shows the address `next`.
export async function mark(source, url, isItem, next) {
  const reply = await api(withQuery(`${source.path}/mark`, {url, ...(isItem !== undefined && {is_item: isItem})}), {});
  const count = counted(reply.after, "item"), here = location.hash;
  const same = isItem ? `The table still has ${count}, since nothing new could be read on such pages.` : `The table still has ${count}.`;
  const message = reply.after === reply.before ? same : `The table has ${count} now, and had ${reply.before.toLocaleString("en")}.`;
  notify(message, {action: isItem !== undefined && button("Undo", () => mark(source, reply.url, undefined, here)), forNextView: true});
  go(next);
}

export async function crawlsTab(source) {
  const {crawls, skipped, marks} = await api(`${source.path}/crawls`), here = `#/${source.path}/crawls`;
  const link = (url) => urlView(url, itemAddress(source, "skipped", url));
  const skippedRow = ({pages, examples}) => [counted(pages, "page"), examples.map(link), button("This is an item", () => mark(source, examples[0], true, here))];
  const markRow = ({url, is_item: isItem}) => [link(url), badge(isItem ? "an item" : "not an item", isItem ? "good" : ""), button("Undo", () => mark(source, url, undefined, here))];
  const element = make("div",
    table(["Time", "Found", "Changes", "Outcome"], crawls.map(crawlRow)),
    skipped.length > 0 && [
      make("h2", "Pages that gave no row"),
      hint("Each line is one template: pages that are built alike. What you say of one holds for all of them."),
      table(["Template", "Such as", ""], skipped.map(skippedRow)),
    ],
    marks.length > 0 && [make("h2", "What people have said"), table(["Page", "It is", ""], marks.map(markRow))]);
  return {element};
}

export async function skippedView(source, url) {
  const page = await api(withQuery(`${source.path}/skipped`, {key: url})), view = new PageView(), back = `#/${source.path}/crawls`;
  const actions = make("div.actions",
    button("This is an item", () => mark(source, url, true, back), {kind: "main"}),
    button("This is not", () => mark(source, url, false, back)));
  const aside = make("aside", make("b", "Does this page show one item?"), hint("The pages that are built like it follow, now and in later crawls."), actions);
  const trail = [[source.name, `#/${source.path}`], ["Crawls", back]];
  return {element: make("div.editor.brief", aside, view.element), trail, shown: () => view.show(page, url)};
}
