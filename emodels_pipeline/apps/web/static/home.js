// The project's broken spiders, targets and datasets.

import {api, badge, counted, hint, make, table, timeOf} from "./common.js";
import {crawlState} from "./crawls.js";

const link = (kind, name) => make("a.name", {href: `#/${kind}/${encodeURIComponent(name)}`}, name);

export async function homeView() {
  const {targets, datasets, spiders} = await api("overview");
  const targetRows = targets.map(({name, url, last}) =>
    last
      ? [link("targets", name), make("span.value", url), counted(last.items + last.kept, "item"), timeOf(last.time), crawlState(last)]
      : [name, make("span.value", url), "", "", badge("not crawled yet")]);
  const datasetRows = datasets.map(({name, champion}) => [link("datasets", name), champion ? `version ${champion}` : "no model yet"]);
  const spiderRows = spiders.map(({name, faults}) => [link("spiders", name), faults.map((fault) => make("div", fault))]);
  const element = make("div.page",
    spiders.length > 0 && [make("h1", "Broken spiders"), table(["Name", "What broke"], spiderRows)],
    make("div.toolbar", make("h1", "Targets"), make("a.button.main", {href: "#/new"}, "New target")),
    targets.length ? table(["Name", "Site", "Items", "Last read", "Last crawl"], targetRows) : hint("None yet. Start one here, or run `emodels crawl URL`."),
    make("h1", "Datasets"),
    datasets.length ? table(["Name", "Champion"], datasetRows) : hint("None yet. Spiders, imports and corrections make them."));
  return {element};
}
