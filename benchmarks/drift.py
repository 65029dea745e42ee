"""Drift and repair under generated redesigns: `python -m benchmarks.drift [SITE... | --all]`.

The model teaches a wrapper on a site's first 10 pages. It then meets 20 other pages, redesigned; on a site that has
only 10, the same 10. A breakage is a redesign that costs the unrepaired wrapper over 0.05 of F1 in some field.
A wrapper remembers the values of the pages that taught it, as a recrawl would find them; `--new-urls` hides that.
False alarms are counted on the unchanged pages of the long sites, read in runs of 20.
"""

import argparse
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from benchmarks.harness import print_table
from benchmarks.redesigns import REDESIGNS, redesign
from benchmarks.unseen_sites import LONG_SITES, UnseenSite, add_options, all_sites, forget_wrappers, mean_f1, workspace
from emodels_pipeline import Extractor
from emodels_pipeline.document import Result
from emodels_pipeline.terminal import say

TEACHING_PAGES = 10
RUN_PAGES = 20
_LOSS = 0.05


@dataclass(frozen=True)
class Trial:
    """One redesign of one site, with each field's F1."""

    redesign: str
    before: Mapping[str, float]
    unrepaired: Mapping[str, float]
    repaired: Mapping[str, float]
    broke: bool
    noticed: bool


def trials(site: UnseenSite, loop: Extractor, fixed: Extractor, suffix: str) -> list[Trial]:
    labelled = site.labelled[TEACHING_PAGES:][:RUN_PAGES] or site.labelled
    pages = [page.page for page in labelled]
    before, intact = site.f1(loop.extract_many(pages)), site.f1(fixed.extract_many(pages))
    found = []
    for name in REDESIGNS:
        changed = redesign(labelled, name)
        unrepaired = site.f1(fixed.extract_many(changed))
        run = loop.run(replace(one, url=one.url + suffix) for one in changed)
        repaired = site.f1(Result(one.result.url.removesuffix(suffix), one.result.item) for one in run)
        broke = any(unrepaired[field] < f1 - _LOSS for field, f1 in intact.items())
        found.append(Trial(name, before, unrepaired, repaired, broke, bool(run.drifts)))
        scores = " ".join(f"{mean_f1([scores]):.2f}" for scores in (before, unrepaired, repaired))
        say(f"{site.name}, {name}: {scores}{', broke' * broke}{', noticed' * bool(run.drifts)}")
    return found


def alarms(site: UnseenSite, loop: Extractor) -> list[object]:
    """Count the runs that report drift, and the pages on which the model took over from the wrapper."""
    starts = range(TEACHING_PAGES, len(site.pages), RUN_PAGES)
    drifts = overruled = 0
    for start in starts:
        run = loop.run(site.pages[start : start + RUN_PAGES])
        overruled += sum("model" in reading.by for reading in run)
        drifts += len(run.drifts)
        run.save_wrappers()
    pages = len(site.pages) - TEACHING_PAGES
    return [site.name, pages, len(starts), drifts, f"{drifts / pages:.1%}", overruled]


def summary(name: str, found: Sequence[Trial]) -> list[object]:
    broken = [trial for trial in found if trial.broke]
    scores = [mean_f1([getattr(trial, stage) for trial in found]) for stage in ("before", "unrepaired", "repaired")]
    harmless = sum(trial.noticed and not trial.broke for trial in found)
    return [name, len(found), len(broken), sum(trial.noticed for trial in broken), harmless, *scores]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sites", nargs="*", default=LONG_SITES)
    parser.add_argument("--all", action="store_true", help="all 23 sites")
    parser.add_argument("--new-urls", action="store_true", help="give the redesigned pages other URLs")
    add_options(parser)
    arguments = parser.parse_args()
    found, unchanged = [], []
    with workspace(arguments):
        for name in all_sites() if arguments.all else arguments.sites:
            forget_wrappers()
            site = UnseenSite(name, arguments)
            loop = site.extractor()
            list(run := loop.run(site.pages[:TEACHING_PAGES]))
            if not (paths := run.save_wrappers()):
                print(f"The model taught no wrapper for {name}.\n")
                continue
            found += trials(site, loop, Extractor.from_wrapper(paths[0]), "#new" * arguments.new_urls)
            unchanged += [alarms(site, loop)] if name in LONG_SITES else []
    rows = [summary(name, [trial for trial in found if trial.redesign == name]) for name in REDESIGNS]
    rows += [summary("all", found)] + [
        summary("breakages only", broken) for broken in [[t for t in found if t.broke]] if broken
    ]
    header = ["Redesign", "Trials", "Breakages", "Noticed", "Drift with no breakage"]
    print_table([*header, "F1 before", "With no repair", "After repair"], rows)
    print()
    print_table(
        ["Unchanged site", "Pages", "Runs", "False alarms", "For each page", "Pages that the model took"], unchanged
    )


if __name__ == "__main__":
    main()
