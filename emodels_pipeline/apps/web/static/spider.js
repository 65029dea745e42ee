// A broken spider: what it read before and now, and the patch that would mend it.

import {api, hint, make, siteLink, table, valueView} from "./common.js";

const LINE_KINDS = [["+++", "file"], ["---", "file"], ["@@", "file"], ["+", "added"], ["-", "removed"], ["", "same"]];
const lineView = (line) => make(`span.${LINE_KINDS.find(([start]) => line.startsWith(start))[1]}`, `${line}\n`);

export async function spiderView(source) {
  const {faults, repair} = await api(source.path);
  const faultView = ({text, examples}) => [
    make("h2", text),
    examples.length > 0 && table(["Page", "Before", "Now"], examples.map(({url, before, after}) => [siteLink(url), valueView(before), valueView(after)])),
  ];
  const command = `emodels repair ${source.name}`;
  const patch = repair?.diff
    ? [make("pre.diff", repair.diff.trimEnd().split("\n").map(lineView)), hint(`Nothing has been changed. \`${command} --apply\` applies it.`)]
    : hint(repair ? "No patch was found." : `There is none yet. \`${command}\` looks for one.`);
  const content = faults.length
    ? [faults.map(faultView), make("h2", "The proposed patch"), patch, repair?.proof && [make("h2", "How it was checked"), make("pre.wrapped", repair.proof)]]
    : hint("No crawl of it shows a break.");
  return {element: make("div.page", make("h1", source.name), content), trail: [[source.name]]};
}
