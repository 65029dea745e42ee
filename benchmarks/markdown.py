"""Our markdown and `tid` search beside e-models 1.8.10.4, on the corpora's pages, in CPU-seconds."""

import argparse
import html
import json
import os
import re
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import pyarrow.parquet as pq

from benchmarks.harness import VERTICALS, corpus_path, peer_python, print_table
from emodels_pipeline.document import Document, Page

CORPORA = ("articles", "recipes", "products", "wien", *(f"swde/{name}" for name in VERTICALS))
SEARCHED_PAGES = 24

Job = dict[str, Any]
Answers = list[dict[str, Any]]


def sample(step: int, offset: int) -> Iterator[Page]:
    for name in CORPORA:
        batches = pq.ParquetFile(corpus_path(name)).iter_batches(32, columns=["url", "body"])
        for row in islice((row for batch in batches for row in batch.to_pylist()), offset, None, step):
            yield Page(row["url"], row["body"])


def job(page: Page, tid: str | None = None) -> Job:
    return {"url": page.url, "html": page.decode(), "tid": tid}


def without_entities(page: Page) -> Job:
    """Spell out the entities that e-models garbles, as a browser reads them. Markup's own five stay."""

    def normalised(entity: re.Match[str]) -> str:
        character = html.unescape(entity[0])
        return entity[0] if character in "<>&\"'\xa0" else character

    return job(page) | {"html": re.sub(r"&#?\w+;", normalised, page.decode())}


def middle_tid(page: Page) -> str | None:
    """Return the id nearest the middle of those whose elements have a text of their own."""
    elements = (node.element for node in Document(page).nodes if not node.element.get("itemprop"))
    names = [name for element in elements if re.fullmatch(r"[\w-]+", name := element.get("id", ""))]
    return f"#{names[len(names) // 2]}" if names else None


def run(python: Path | str, package: str, jobs: list[Job]) -> Answers:
    with TemporaryDirectory() as folder:
        questions, answers = Path(folder, "jobs"), Path(folder, "answers")
        questions.write_text("".join(json.dumps(job) + "\n" for job in jobs))
        # -P keeps this folder, whose modules have libraries' names, off the path.
        command = [python, "-P", Path(__file__).with_name("markdown_timing.py"), package, questions, answers]
        subprocess.run(command, check=True, env=os.environ | {"EMODELS_REPOSITORY": folder})
        return [json.loads(line) for line in answers.read_text().splitlines()]


def speed_row(name: str, target: int, ours: Answers, theirs: Answers) -> list[object]:
    own, peer = ([answer["seconds"] for answer in answers] for answers in (ours, theirs))
    ratio = median(slow / max(fast, 1e-6) for fast, slow in zip(own, peer, strict=True))
    times = (f"{1000 * sum(seconds) / len(seconds):.1f}" for seconds in (own, peer))
    return [name, len(own), *times, f"{sum(peer) / sum(own):.1f}", f"{ratio:.1f}", target]


def lines(markdown: str, flatten: bool) -> Counter[str]:
    """Count the non-blank lines, if asked with runs of spaces shrunk, as e-models flattens lists and <pre>."""
    return Counter(filter(str.strip, (re.sub(r"[ \t]+", " ", markdown) if flatten else markdown).split("\n")))


def lines_row(name: str, target: object, ours: Answers, theirs: Answers, flatten: bool) -> list[object]:
    pairs = [
        (lines(own["result"] or "", flatten), lines(peer["result"], flatten))
        for own, peer in zip(ours, theirs, strict=True)
        if peer["result"] is not None
    ]
    total = sum(max(own.total(), peer.total()) for own, peer in pairs)
    return [name, len(pairs), total, f"{sum((own & peer).total() for own, peer in pairs) / total:.1%}", target]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--step", type=int, default=12, help="take one page in this many (default: 12)")
    parser.add_argument("--offset", type=int, default=0, help="start at this page of each corpus")
    options = parser.parse_args()
    peer = peer_python("e-models", "e-models==1.8.10.4")
    pages = list(sample(options.step, options.offset))
    named = [(page, tid) for page in pages if (tid := middle_tid(page))]
    named = named[:: max(len(named) // SEARCHED_PAGES, 1)][:SEARCHED_PAGES]

    def both(jobs: list[Job]) -> tuple[Answers, Answers]:
        return run(sys.executable, "emodels_pipeline", jobs), run(peer, "emodels", jobs)

    ours, theirs = both([job(page) for page in pages])
    print_table(
        ["Work", "Pages", "Ours, ms", "e-models, ms", "Times faster", "On the median page", "Target"],
        [
            speed_row("Markdown", 5, ours, theirs),
            speed_row("A tid on the page", 50, *both([job(page, tid) for page, tid in named])),
            speed_row("A tid that is not", 50, *both([job(page, "#not-there") for page, _ in named])),
        ],
    )
    print()
    mended = run(peer, "emodels", [without_entities(page) for page in pages])
    print_table(
        ["Non-blank lines", "Pages that e-models reads", "Lines", "Identical", "Target"],
        [
            lines_row("As they are", "", ours, theirs, flatten=False),
            lines_row("Its defects aside", "95%", ours, mended, flatten=True),
        ],
    )


if __name__ == "__main__":
    main()
