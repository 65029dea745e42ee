"""Page types with and without the wrappers that they teach: `python -m benchmarks.page_type_wrappers`.

A site's first pages teach. On its others, each key of each item is compared, and CPU time is measured with evidence:
for the model alone, for a run that saves no wrappers and has none, for one that has them, and for the wrapper alone.
"""

import os
import tempfile
import time
from collections.abc import Sequence
from typing import Any, NamedTuple

from benchmarks.harness import print_table
from benchmarks.wrappers import page, sites
from emodels_pipeline import Extractor
from emodels_pipeline.document import Page

# The page type, a corpus of its pages, and how many pages of a site teach.
TRIALS = (("product", "swde/camera", 10), ("jobPosting", "swde/job", 6))
MOST_PAGES = 30


class Timed(NamedTuple):
    items: list[dict[str, Any]]
    milliseconds: str


def timed(extractor: Extractor, pages: Sequence[Page]) -> Timed:
    """Read the pages twice and keep the shorter time, so that no extractor gains by the caches that another filled."""
    seconds = []
    for _ in range(2):
        started = time.process_time()
        items = [result.as_json()["item"] for result in extractor.extract_many(pages)]
        seconds.append(time.process_time() - started)
    return Timed(items, f"{1000 * min(seconds) / len(pages):.0f}")


def compare(page_type: str, teaching: Sequence[Page], pages: Sequence[Page]) -> list[object]:
    model, loop = Extractor.for_page_type(page_type, wrappers=False), Extractor.for_page_type(page_type)
    alone, untaught = timed(model, pages), timed(loop, pages)
    started = time.process_time()
    list(run := loop.run(teaching))
    seconds, paths = time.process_time() - started, run.save_wrappers()
    taught = timed(loop, pages)
    pairs = zip(taught.items, alone.items, strict=True)
    same = [ours.get(key) == theirs.get(key) for ours, theirs in pairs for key in ours | theirs]
    by_file = timed(Extractor.from_wrapper(paths[0]), pages).milliseconds if paths else "none taught"
    times = [alone.milliseconds, untaught.milliseconds, taught.milliseconds, by_file]
    return [page_type, pages[0].site, f"{seconds:.1f}", f"{sum(same)} of {len(same)}", *times]


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.update(EMODELS_REPOSITORY=scratch, OMP_NUM_THREADS="1")
        table = [
            compare(page_type, [*map(page, rows[:count])], [*map(page, rows[count:][:MOST_PAGES])])
            for page_type, corpus, count in TRIALS
            for rows in sites(corpus)
        ]
    times = ["ms a page, `--no-wrappers`", "By default", "With stored wrappers", "`--wrapper`"]
    print_table(["Page type", "Site", "Teaching, s", "Values unchanged", *times], table)


if __name__ == "__main__":
    main()
