// A target's last crawls.

import {api, badge, counted, make, table, timeOf} from "./common.js";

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

export async function crawlsTab(source) {
  const crawls = await api(`${source.path}/crawls`);
  return {element: make("div", table(["Time", "Found", "Changes", "Outcome"], crawls.map(crawlRow)))};
}
