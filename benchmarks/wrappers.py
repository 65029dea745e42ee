"""Wrappers learned from each site's first 3 pages: F1 on its other pages, and the time to learn and to apply.

Times are CPU time. Name the parts to run, of `swde`, `wien`, `partial` and `speed`; the default is all of them.
"""

import json
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from statistics import mean
from typing import Any

from lxml import etree

from benchmarks.harness import VERTICALS, corpus_path, corpus_rows, peer_python, print_table, referee
from emodels_pipeline.document import Document, LabelledPage, Page
from emodels_pipeline.errors import EmodelsError
from emodels_pipeline.metrics import compare
from emodels_pipeline.wrappers import KINDS, Wrapper, learn

EXAMPLES = 3
TIMED_PAGES = 7  # The smallest sites have no more.
SWDE = [f"swde/{vertical}" for vertical in VERTICALS]

Row = dict[str, Any]

_wrappers: dict[tuple[str, str], Wrapper] = {}

AUTOSCRAPER = """
import json, sys, time
from autoscraper import AutoScraper

for line in sys.stdin:
    site, scraper = json.loads(line), AutoScraper()
    for html, labels in site["examples"]:
        scraper.build(html=html, wanted_dict={name: [label] for name, label in labels.items() if label}, update=True)
    started = time.process_time()
    for html in site["pages"]:
        scraper.get_result_exact(html=html, group_by_alias=True)
    print((time.process_time() - started) / len(site["pages"]))
"""


def sites(corpus: str) -> list[list[Row]]:
    by_site = defaultdict(list)
    for row in corpus_rows(corpus):
        by_site[row["site"]].append(row)
    return list(by_site.values())


def page(row: Row) -> Page:
    return Page(row["url"], row["body"], site=row["site"])


def taught(rows: list[Row], kind: str) -> Wrapper:
    key = (rows[0]["site"], kind)
    if key not in _wrappers:
        _wrappers[key] = learn([LabelledPage(page(row), json.loads(row["labels"])) for row in rows[:EXAMPLES]], kind)
    return _wrappers[key]


def accuracy(corpora: list[str], kind: str) -> list[object]:
    """Return a row of the table. A site for which no wrapper is learned scores 0."""
    scores, seconds, learned = [], [], 0
    for corpus in corpora:
        lines = []
        for rows in sites(corpus):
            started = time.process_time()
            try:
                wrapper = taught(rows, kind)
            except EmodelsError:
                continue
            finally:
                seconds.append(time.process_time() - started)
            learned += 1
            lines += ({"url": row["url"], "item": wrapper.apply(Document(page(row))).item} for row in rows[EXAMPLES:])
        with tempfile.TemporaryDirectory() as folder:
            predictions = Path(folder) / "predictions.jsonl"
            predictions.write_text("".join(json.dumps(line) + "\n" for line in lines))
            scores += referee(corpus_path(corpus), predictions, "--per-site", "--pages", f"{EXAMPLES}:").values()
    return [kind, mean(scores), f"{learned} of {len(seconds)}", f"{mean(seconds):.1f}", f"{max(seconds):.1f}"]


def print_accuracy(name: str, corpora: list[str], kinds: tuple[str, ...]) -> None:
    header = [name, "Mean F1", "Sites learned", "Learning, s a site", "Slowest, s"]
    print_table(header, (accuracy(corpora, kind) for kind in kinds))


def print_partial() -> None:
    """Learn each page of `lists` from two of its rows, and score the rows that the wrapper then finds there."""
    choices = {
        "the first two": lambda rows: rows[:2],
        "the first and the middle one": lambda rows: rows[:: len(rows) // 2][:2],
    }
    table = []
    for name, choose in choices.items():
        scores = [partial_f1(row, choose) for row in corpus_rows("lists")]
        table.append([name, mean(scores), f"{sum(score >= 0.95 for score in scores)} of {len(scores)}"])
    print_table(["Labelled rows, on lists", "Mean F1 of the names", "Pages at 0.95 or more"], table)


def partial_f1(row: Row, choose: Callable[[list[Row]], list[Row]]) -> float:
    records = [{key: record.get(key) for key in ("name", "price")} for record in json.loads(row["labels"])["records"]]
    try:
        wrapper = learn([LabelledPage(page(row), {"rows": choose(records)})], partial=True)
    except EmodelsError:
        return 0
    found = wrapper.apply(Document(page(row))).item["rows"]
    return compare(*([record.get("name") for record in side] for side in (records, found))).f1


def seconds_a_page(work: Callable[[Row], object], rows: list[Row]) -> float:
    started = time.process_time()
    for row in rows:
        work(row)
    return (time.process_time() - started) / len(rows)


def time_site(rows: list[Row]) -> dict[str, float]:
    wrapper = taught(rows, "auto")
    works: dict[str, Callable[[Row], object]] = {
        "bare lxml parse": lambda row: etree.fromstring(row["body"], etree.HTMLParser()),
        "wrapper, bytes to item": lambda row: wrapper.apply(Document(page(row))).item,
        "wrapper, with evidence": lambda row: wrapper.apply(Document(page(row))).evidence,
    }
    return {name: seconds_a_page(work, rows[EXAMPLES:]) for name, work in works.items()}


def time_autoscraper(all_sites: list[list[Row]]) -> float:
    """It learns from the same pages, and is given decoded text."""
    python = peer_python("autoscraper", "autoscraper==1.1.14", "beautifulsoup4==4.12.3")
    tasks = (
        {
            "examples": [(page(row).decode(), json.loads(row["labels"])) for row in rows[:EXAMPLES]],
            "pages": [page(row).decode() for row in rows[EXAMPLES:]],
        }
        for rows in all_sites
    )
    lines = "".join(json.dumps(task) + "\n" for task in tasks)
    done = subprocess.run([python, "-c", AUTOSCRAPER], input=lines, capture_output=True, text=True, check=True)
    return mean(map(float, done.stdout.split()))


def print_speed() -> None:
    all_sites = [rows[: EXAMPLES + TIMED_PAGES] for corpus in SWDE for rows in sites(corpus)]
    timed = list(map(time_site, all_sites))
    times = {name: mean(site[name] for site in timed) for name in timed[0]}
    times["autoscraper"] = time_autoscraper(all_sites)
    parse, peer = times["bare lxml parse"], times["autoscraper"]
    print_table(
        ["Applying, on swde", "ms a page", "Times a bare parse", "Times faster than autoscraper"],
        ([name, f"{1000 * own:.1f}", f"{own / parse:.1f}", f"{peer / own:.1f}"] for name, own in times.items()),
    )


def main() -> None:
    parts: dict[str, Callable[[], None]] = {
        "swde": lambda: print_accuracy("swde", SWDE, ("auto",)),
        "wien": lambda: print_accuracy("wien", ["wien"], KINDS),
        "partial": print_partial,
        "speed": print_speed,
    }
    for name in sys.argv[1:] or parts:
        parts[name]()
        print(flush=True)


if __name__ == "__main__":
    main()
