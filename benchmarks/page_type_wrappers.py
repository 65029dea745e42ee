"""Page types with and without the wrappers that they teach: `python -m benchmarks.page_type_wrappers`.

A site's first pages teach. On its others, each key of each item is compared, and CPU time is measured with evidence.
"""

import os
import tempfile
import time
from collections.abc import Sequence
from typing import Any

from benchmarks.harness import print_table
from benchmarks.wrappers import page, sites
from emodels_pipeline import Extractor
from emodels_pipeline.document import Page

# The page type, a corpus of its pages, and how many pages of a site teach.
TRIALS = (("product", "swde/camera", 10), ("jobPosting", "swde/job", 6))
MOST_PAGES = 40


def timed_items(extractor: Extractor, pages: Sequence[Page]) -> tuple[list[dict[str, Any]], float]:
    started = time.process_time()
    items = [result.as_json()["item"] for result in extractor.extract_many(pages)]
    return items, 1000 * (time.process_time() - started) / len(pages)


def compare(page_type: str, teaching: Sequence[Page], pages: Sequence[Page]) -> list[object]:
    loop = Extractor.for_page_type(page_type)
    list(run := loop.run(teaching))
    is_taught = bool(run.save_wrappers())
    alone, alone_time = timed_items(Extractor.for_page_type(page_type, wrappers=False), pages)
    wrapped, wrapped_time = timed_items(loop, pages)
    same = [
        ours.get(key) == theirs.get(key) for ours, theirs in zip(wrapped, alone, strict=True) for key in ours | theirs
    ]
    figures = [f"{sum(same)} of {len(same)}", f"{alone_time:.0f}", f"{wrapped_time:.0f}"]
    return [page_type, pages[0].site, "yes" if is_taught else "no", *figures]


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.update(EMODELS_REPOSITORY=scratch, OMP_NUM_THREADS="1")
        table = [
            compare(page_type, [*map(page, rows[:count])], [*map(page, rows[count:][:MOST_PAGES])])
            for page_type, corpus, count in TRIALS
            for rows in sites(corpus)
        ]
    print_table(["Page type", "Site", "Taught", "Values unchanged", "ms a page, alone", "With wrappers"], table)


if __name__ == "__main__":
    main()
