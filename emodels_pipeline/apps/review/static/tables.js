// A target's or a dataset's items, its queue, and what its site changed.

import {api, button, counted, make, pathOf, percent, setTrail, table, timeOf, valueView, withQuery} from "./common.js";

export const pageLink = (source, key) => `#/${withQuery(`${source.path}/page`, {key})}`;

export async function tableView(source, tab) {
  setTrail([source.name]);
  const tabs = {items: itemsTab, queue: queueTab, ...(source.kind === "targets" && {changes: changesTab})};
  const links = Object.keys(tabs).map((name) =>
    make("a", {href: `#/${source.path}/${name}`, ariaCurrent: name === tab ? "page" : null}, name[0].toUpperCase() + name.slice(1)));
  const {element, shown} = await (tabs[tab] ?? itemsTab)(source);
  return {element: make("div.page", make("nav.tabs", links), element), shown};
}

async function itemsTab(source) {
  const query = {search: "", sort: "", descending: false, offset: 0};
  const results = make("div");
  let requests = 0;

  async function update(change) {
    Object.assign(query, {offset: 0}, change);
    const request = ++requests;
    const {fields, fill_rates: rates, total, rows, page_size: size} = await api(withQuery(`${source.path}/items`, query));
    if (request !== requests) return;
    const heading = (name) => {
      const order = query.sort !== name ? null : query.descending ? "descending" : "ascending";
      const sort = button(name, () => update({sort: name, descending: order === "ascending"}), {kind: "plain"});
      return make("th", {ariaSort: order}, sort, make(rates[name] < 1 ? "small.gaps" : "small", `${percent(rates[name])} filled`));
    };
    const cell = (row, name) => make(row.read_by[name] === "person" ? "span.by-person" : "span", valueView(row.values[name]));
    const cells = (row) => [make("a.value", {href: pageLink(source, row.key), title: row.url}, pathOf(row.url)), ...fields.map((name) => cell(row, name))];
    const turn = (label, offset) => offset >= 0 && offset < total && button(label, () => update({offset}));
    const range = total > size ? `${query.offset + 1}–${query.offset + rows.length} of ` : "";
    results.replaceChildren(
      table(["Page", ...fields.map(heading)], rows.map(cells)),
      make("div.toolbar", make("span.hint", range + counted(total, "item")), turn("Previous", query.offset - size), turn("Next", query.offset + size)));
  }

  await update();
  const search = make("input", {type: "search", placeholder: "Search", ariaLabel: "Search", oninput: () => update({search: search.value})});
  const download = make("a.button", {href: `api/${source.path}/items.csv`, download: ""}, "Download CSV");
  return {element: make("div", make("div.toolbar", search, download), results)};
}

async function queueTab(source) {
  const results = make("div"), progress = make("p.hint");

  async function update() {
    const {total, pages} = await api(`${source.path}/queue`);
    const cells = ({key, url, reasons}) => [make("a.value", {href: pageLink(source, key), title: url}, pathOf(url)), reasons.slice(0, 3).join("; ")];
    const start = total > 0 && make("a.button.main", {href: pageLink(source, pages[0].key)}, "Start reviewing");
    results.replaceChildren(
      make("div.toolbar", make("span.hint", `${counted(total, "page")} to review, the most useful first`), start),
      table(["Page", "Why"], pages.map(cells)));
  }

  // The champion reads a dataset's pages a few at a time, for as long as the queue is in view.
  async function shown() {
    for (let unchecked = source.kind === "datasets"; unchecked && results.isConnected; ) {
      ({unchecked} = await api(`${source.path}/check`, {}, {quiet: true}));
      progress.textContent = unchecked ? `The model is checking the labels: ${counted(unchecked, "page")} to go.` : "";
      await update();
    }
  }

  await update();
  return {element: make("div", progress, results), shown};
}

async function changesTab(source) {
  const {changes, has_more: hasMore} = await api(`${source.path}/changes`);
  if (!changes.length) return {element: make("p.hint", "No crawl has found a change yet.")};
  const cells = ({noticed_at: time, url, change, field, before, after}) =>
    [timeOf(time), make("span.value", {title: url}, pathOf(url)), change, field, field && valueView(before), field && valueView(after)];
  const more = hasMore && make("p.hint", `These are the latest. \`emodels changes ${source.name}\` lists them all.`);
  return {element: make("div", table(["Noticed", "Page", "Change", "Field", "Before", "After"], changes.map(cells)), more)};
}
