"""What a few corrected pages do for a site: `python -m benchmarks.corrections accuracy [SITE...]`, or `speed`.

Each site of `swde` is served on loopback and crawled as a target with `fields`. A simulated user opens a page, sets
each wrong value to its label, and accepts the others. The pages that the user has not seen are scored.
"""

import argparse
import json
import os
import random
import runpy
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import chdir, contextmanager
from pathlib import Path
from statistics import fmean
from typing import Any

from benchmarks.harness import SHARED, VERTICALS, corpus_rows, emodels, measure, print_table
from emodels_pipeline.config.settings import load_settings
from emodels_pipeline.crawling.corrections import TargetItems
from emodels_pipeline.crawling.targets import read_target
from emodels_pipeline.document import LabelledPage, Page
from emodels_pipeline.extraction.corrections.correctable import Edit
from emodels_pipeline.extraction.corrections.queue import queue
from emodels_pipeline.store.extracted import last_extraction
from emodels_pipeline.wrappers import learn
from tests.mockserver import MockServer

PAGES_SEEN = 3
STORED_PAGES = 1000
ORDERS = ("the head of the queue", "picked at random")

# The command's last step records the lineage, when the table has been written and the changes printed.
WITHOUT_LINEAGE = """
from emodels_pipeline.apps.cli import main
from emodels_pipeline.apps.workspace import Workspace

Workspace.record_lineage = lambda *arguments: None
main()
"""

REFEREE = runpy.run_path(str(SHARED / "score.py"))


@contextmanager
def workspace(keep: Path | None) -> Iterator[None]:
    with tempfile.TemporaryDirectory() as scratch:
        (folder := Path(keep or scratch).absolute()).mkdir(parents=True, exist_ok=True)
        with chdir(folder):
            yield


def crawled(name: str, bodies: Sequence[bytes], extractor: str) -> TargetItems:
    """Return a target whose pages are at `/0`, `/1` and so on. It has a repository of its own."""
    os.environ["EMODELS_REPOSITORY"] = str(Path(name).absolute())
    Path("emodels.toml").write_text(f'[targets.{name}]\nurls = "urls.txt"\n{extractor}\n')
    if last_extraction(name) is None:
        with MockServer({f"/{number}": body for number, body in enumerate(bodies)}) as server:
            Path("urls.txt").write_text("".join(f"{server.url(path)}\n" for path in server.routes))
            read_target(name, load_settings())
    return TargetItems(name, load_settings())


def number_of(url: str) -> int:
    return int(url.rpartition("/")[2])


def edits_for(key: str, values: dict[str, Any], page: dict[str, Any]) -> Iterator[Edit]:
    accepted = json.loads(page["accept"])
    for field, label in json.loads(page["labels"]).items():
        right, given, expected = REFEREE["counts"](field, label, accepted.get(field, []), values[field])
        yield Edit(key, field, values[field] if right == given == expected else label, values[field])


def scores(table: TargetItems, pages: Sequence[dict[str, Any]], seen: set[int]) -> list[float]:
    """Return each field's F1 on the pages that were not seen. A page that gave no item counts as missed."""
    items = {pages[number_of(row.url)]["url"]: dict(row.values) for row in table.rows()}
    others = [page for number, page in enumerate(pages) if number not in seen]
    return [f1 for _, _, f1 in REFEREE["score"](others, items).values()]


def simulate(table: TargetItems, pages: Sequence[dict[str, Any]], order: str) -> Iterator[list[float]]:
    """Yield the scores before the first page and after each one."""
    while table.log().in_force():
        table.undo()
    seen: set[int] = set()
    chance = random.Random(table.name)
    yield scores(table, pages, seen)
    for _ in range(PAGES_SEEN):
        rows = [one.row for one in queue(table.rows(), table.log().active()) if number_of(one.row.url) not in seen]
        if rows:
            row = rows[0] if order == ORDERS[0] else chance.choice(sorted(rows, key=lambda row: number_of(row.url)))
            seen.add(number_of(row.url))
            table.correct(list(edits_for(row.key, dict(row.values), pages[number_of(row.url)])))
        yield scores(table, pages, seen)


def unseen_weights(vertical: str, built: Path | None) -> Path:
    if built:
        return built / vertical
    from benchmarks.pretrain import weights_without

    return weights_without(vertical)


def accuracy(arguments: argparse.Namespace) -> Iterator[list[object]]:
    totals: dict[tuple[str, int], list[float]] = defaultdict(list)
    for vertical in VERTICALS:
        by_site = defaultdict(list)
        for row in corpus_rows(f"swde/{vertical}"):
            by_site[row["site"]].append(row)
        for site, pages in by_site.items():
            if arguments.sites and site not in arguments.sites:
                continue
            os.environ["EMODELS_PRETRAINED"] = str(unseen_weights(vertical, arguments.weights))
            fields = json.dumps(list(json.loads(pages[0]["labels"])))
            table = crawled(site, [page["body"] for page in pages], f"fields = {fields}")
            for order in ORDERS:
                steps = list(simulate(table, pages, order))
                for step, own in enumerate(steps):
                    totals[order, step] += own
                yield [f"{site}, {len(table.rows())} items", order, *map(fmean, steps)]
    for order in ORDERS:
        yield ["Mean", order, *(fmean(totals[order, step]) for step in range(PAGES_SEEN + 1))]


def speed(site: str) -> Iterator[list[object]]:
    """Correct one value of a wrapper that has two fields the wrong way round, so that every item changes."""
    pages = [row for row in corpus_rows(f"swde/{site.partition('-')[0]}") if row["site"] == site]
    labels = [json.loads(page["labels"]) for page in pages]
    field, other, *_ = labels[0]
    swapped = [own | {field: own[other]} for own in labels]
    examples = [LabelledPage(Page("", page["body"]), own) for page, own in zip(pages[:3], swapped, strict=False)]
    learn(examples, "dom").save("mistaken.json")
    bodies = [pages[number % len(pages)]["body"] + b"<!-- %d -->" % number for number in range(STORED_PAGES)]
    table = crawled(f"{site}-stored", bodies, 'wrapper = "mistaken.json"')
    row = table.rows()[0]
    edit = Edit(row.key, field, labels[number_of(row.url) % len(pages)][field], row.values[field])
    for name, dry_run in (("The page's preview", True), ("The page's Apply", False)):
        started = time.process_time()
        outcome = table.correct([edit], dry_run=dry_run)
        yield [name, len(table.rows()), outcome.others, time.process_time() - started]
    table.undo()
    Path("correction.jsonl").write_text(json.dumps({"url": row.url, field: edit.value}))
    command = ["correct", table.name, "correction.jsonl"]
    usages = {"emodels correct --dry-run": emodels(*command, "--dry-run")}
    usages["emodels correct, until its effect shows"] = measure([sys.executable, "-c", WITHOUT_LINEAGE, *command])
    table.undo()
    usages["emodels correct, with the Dagster run after it"] = emodels(*command)
    table.undo()
    yield from ([name, len(table.rows()), outcome.others, usage.cpu_seconds] for name, usage in usages.items())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=("accuracy", "speed"))
    parser.add_argument("sites", nargs="*")
    parser.add_argument(
        "--weights",
        type=lambda text: Path(text).absolute(),
        help="has a folder for each vertical",
    )
    parser.add_argument("--keep", type=Path, help="a scratch folder to keep the crawls in, for the next run")
    arguments = parser.parse_args()
    with workspace(arguments.keep):
        if arguments.measure == "accuracy":
            print_table(["Site", "Pages", *(f"F1 after {step}" for step in range(PAGES_SEEN + 1))], accuracy(arguments))
        else:
            header = ["Step", "Stored pages", "Other items changed", "CPU-seconds (limit 10)"]
            print_table(header, (row for site in arguments.sites or ["book-christianbook"] for row in speed(site)))


if __name__ == "__main__":
    main()
