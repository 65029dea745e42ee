// The views, by what follows the # in the address: /, /new, /KIND/NAME[/TAB] and /KIND/NAME/page?key=KEY.

import {api, counted, make, notify, setTrail, table, timeOf} from "./common.js";
import {newTargetView} from "./new-target.js";
import {reviewView} from "./review.js";
import {tableView} from "./tables.js";

async function homeView() {
  setTrail();
  const {targets, datasets} = await api("overview");
  const link = (kind, name) => make("a", {href: `#/${kind}/${encodeURIComponent(name)}`}, name);
  const targetRows = targets.map(({name, url, items, time}) =>
    time ? [link("targets", name), url, counted(items, "item"), timeOf(time)] : [name, url, "not crawled yet", ""]);
  const datasetRows = datasets.map(({name, champion}) => [link("datasets", name), champion ? `version ${champion}` : "none yet"]);
  const element = make("div.page",
    make("div.toolbar", make("h1", "Targets"), make("a.button.main", {href: "#/new"}, "New target")),
    targets.length ? table(["Name", "Site", "Items", "Last read"], targetRows) : make("p.hint", "None yet. Start one here, or run `emodels crawl URL`."),
    make("h1", "Datasets"),
    datasets.length ? table(["Name", "Champion"], datasetRows) : make("p.hint", "None yet. Spiders, imports and corrections make them."));
  return {element};
}

// A view is its `element`, and perhaps `shown`, to call once that is in the page, and `onKey`.
let current = {};

async function route() {
  const hash = location.hash;
  const [path, query] = hash.slice(2).split("?");
  const [kind, name, tab = "items"] = path.split("/");
  const source = {kind, name: decodeURIComponent(name), path: `${kind}/${name}`};
  const key = new URLSearchParams(query).get("key");
  const view = await (kind === "new" ? newTargetView() : !name ? homeView() : key ? reviewView(source, key) : tableView(source, tab));
  if (hash !== location.hash) return;
  current = view;
  document.querySelector("main").replaceChildren(view.element);
  await view.shown?.();
}

addEventListener("unhandledrejection", (event) => {
  event.preventDefault();
  notify(event.reason.message, {failed: true});
});
addEventListener("keydown", (event) => current.onKey?.(event));
addEventListener("hashchange", route);
route();
