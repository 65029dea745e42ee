// A target's or a dataset's tabs: its items, its queue, its corrections, and what its crawls found.

import {api, badge, button, changeView, counted, fill, hint, itemAddress, make, notify, percent, redraw, table, timeOf, urlView, valueView, withQuery} from "./common.js";
import {crawlsTab} from "./crawls.js";

const MOST_EDITS_SHOWN = 5;

export async function tableView(source, tab, query) {
  const tabs = {items: itemsTab, queue: queueTab, corrections: correctionsTab, ...(source.kind === "targets" && {changes: changesTab, crawls: crawlsTab})};
  if (!Object.hasOwn(tabs, tab)) throw new Error(`${source.name} has no tab ${tab}.`);
  const links = Object.keys(tabs).map((name) =>
    make("a", {href: `#/${source.path}/${name}`, ariaCurrent: name === tab ? "page" : null}, name[0].toUpperCase() + name.slice(1)));
  const {element, shown} = await tabs[tab](source, query);
  return {element: make("div.page", make("nav.tabs", links), element), shown, trail: [[source.name]]};
}

const pageLink = (source, url, key) => urlView(url, itemAddress(source, "page", key));

// The search, the order and the offset are kept in the address, so that Back and a reload find them again.
async function itemsTab(source, query) {
  const results = make("div");
  const downloads = {csv: make("a.button", {download: ""}, "Download CSV"), xlsx: make("a.button", {download: "", ariaLabel: "Download for Excel"}, "Excel")};
  let requests = 0;

  function change(values) {
    for (const [name, value] of Object.entries({offset: 0, ...values})) value ? query.set(name, value) : query.delete(name);
    history.replaceState(history.state, "", `#/${withQuery(`${source.path}/items`, query)}`);
    return update();
  }

  function heading([name, rate]) {
    const order = query.get("sort") !== name ? null : query.has("descending") ? "descending" : "ascending";
    const sort = Object.assign(button(name, () => change({sort: name, descending: order === "ascending"}), {kind: "plain"}), {name: `sort ${name}`});
    return make("th", {ariaSort: order}, sort, make(rate < 1 ? "small.gaps" : "small", `${percent(rate)} filled`));
  }

  async function update() {
    const request = ++requests, offset = Number(query.get("offset"));
    for (const [ending, link] of Object.entries(downloads)) link.href = withQuery(`api/${source.path}/items.${ending}`, query);
    const {fill_rates: rates, total, rows, page_size: size} = await api(withQuery(`${source.path}/items`, query));
    if (request !== requests) return;
    const filled = rates.filter(([, rate]) => rate), unused = rates.filter(([, rate]) => !rate).map(([name]) => name);
    const cell = (row, name) => make(row.read_by[name] === "person" ? "span.by-person" : "span", valueView(row.values[name]));
    const cells = (row) => [pageLink(source, row.url, row.key), ...filled.map(([name]) => cell(row, name))];
    const turn = (label, to) => to >= 0 && to < total && Object.assign(button(label, () => change({offset: to})), {name: label});
    const range = total > size ? `${offset + 1}–${offset + rows.length} of ` : "";
    redraw(results,
      table(["Page", ...filled.map(heading)], rows.map(cells), {isGrid: true}),
      make("div.toolbar", make("span.hint", range + counted(total, "item")), turn("Previous", offset - size), turn("Next", offset + size)),
      unused.length > 0 && make("p.hint", `No item has a value for: ${unused.join(", ")}.`));
  }

  await update();
  const search = make("input", {type: "search", placeholder: "Search", ariaLabel: "Search", value: query.get("search"), oninput: () => change({search: search.value})});
  return {element: make("div", make("div.toolbar", search, Object.values(downloads)), results)};
}

async function queueTab(source) {
  const results = make("div"), progress = make("p.hint", {hidden: true});

  async function update() {
    const {total, pages} = await api(`${source.path}/queue`);
    if (!total) return fill(results, make("p.done", "Every page has been reviewed."));
    const start = make("a.button.main", {href: itemAddress(source, "page", pages[0].key), name: "start"}, "Start reviewing");
    redraw(results,
      make("div.toolbar", make("span.hint", `${counted(total, "page")} to review, the most useful first`), start),
      table(["Page", "Why"], pages.map(({key, url, reasons}) => [pageLink(source, url, key), reasons.slice(0, 3).join("; ")])));
  }

  // The champion reads a dataset's pages a few at a time, for as long as the queue is in view.
  async function shown() {
    for (let unchecked = source.kind === "datasets"; unchecked && results.isConnected; ) {
      ({unchecked} = await api(`${source.path}/check`, {}, {quiet: true}));
      fill(progress, `The model is checking the labels: ${counted(unchecked, "page")} to go.`).hidden = !unchecked;
      await update();
    }
  }

  await update();
  return {element: make("div", progress, results), shown};
}

async function correctionsTab(source) {
  const element = make("div");

  async function undo(number) {
    const {message} = await api(withQuery(`${source.path}/undo`, {number}), {}).finally(update);
    notify(message);
  }

  function cells({number, time, key, urls, edits}) {
    const shown = edits.slice(0, MOST_EDITS_SHOWN).map(({field, seen, value}) => make("div.edit", make("b", field), changeView(seen, value)));
    const more = edits.length > shown.length && make("small", `and ${counted(edits.length - shown.length, "more value")}`);
    const pages = [pageLink(source, urls[0], key), urls.length > 1 && make("small", `and ${counted(urls.length - 1, "more page")}`)];
    return [timeOf(time), pages, edits.length ? [shown, more] : badge("accepted"), button("Undo", () => undo(number))];
  }

  async function update() {
    const entries = await api(`${source.path}/corrections`);
    fill(element, entries.length ? table(["Time", "Page", "Correction", ""], entries.map(cells)) : hint("Nothing has been corrected or accepted."));
  }

  await update();
  return {element};
}

async function changesTab(source) {
  const {changes, has_more: hasMore} = await api(`${source.path}/changes`);
  if (!changes.length) return {element: hint("No crawl has found a change yet.")};
  const cells = ({noticed_at: time, url, change, field, before, after}) => [
    timeOf(time),
    urlView(url, itemAddress(source, "history", url)),
    badge(change, {added: "good", removed: "bad"}[change]),
    field && make("div.edit", make("b", field), changeView(before, after)),
  ];
  const more = hasMore && hint(`These are the latest. \`emodels changes ${source.name}\` lists them all.`);
  return {element: make("div", table(["Noticed", "Page", "Change", ""], changes.map(cells)), more)};
}
