"""Lists, cross-validated by site, and their speed: `python -m benchmarks.lists [accuracy] [homes] [speed]`.

`speed` compares with the `emodels` command of an installed 0.2.0, named by `$EMODELS_RELEASE`.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import mean
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.harness import SHARED, corpus_path, corpus_rows, is_test_site, measure, print_table, referee
from benchmarks.pretrain_lists import SOURCES, choices_in, page_of, pretrain
from emodels_pipeline.document import Document, Page
from emodels_pipeline.document.page import stable_hash
from emodels_pipeline.models.lists.model import ListModel
from emodels_pipeline.models.lists.weights import ListWeights
from emodels_pipeline.models.page_types import PAGE_TYPES

_FOLDS = 5
# Each corpus, the page type that reads it or None for --records, and the figures that have a target.
_SCORED: list[tuple[str, str | None, dict[str, float]]] = [
    ("lists", None, {"records": 0.93, "name": 0.92, "price": 0.93, "next": 0.93}),
    ("directories", None, {"records": 0.85}),
    ("results", None, {"records": 0.92}),
    ("forums", "forumPosts", {"records": 0.94, "author": 0.90}),
    ("pagers", None, {"next": 0.92}),
]
_NOT_LISTS = {"shops": "productList", "news": "articleList"}
_HOME_COLUMNS = {
    "name": "name",
    "price": "price",
    "bedrooms": "numberOfBedrooms",
    "bathrooms": "numberOfBathroomsTotal",
    "identifier": "identifier",
    "postal_code": "postalCode",
}

Row = dict[str, Any]


def fold_of(site: str) -> int:
    return stable_hash(site) % _FOLDS


def read(row: Row, weights: ListWeights, page_type: str | None) -> Row:
    """Return a page's item as `--records` or a page type gives it, but with these weights."""
    document = Document(page_of(row))
    if page_type is None:
        return ListModel(weights).read([document])[0].item
    shipped = PAGE_TYPES[page_type].model
    assert isinstance(shipped, ListModel)
    model = ListModel(replace(weights, fields=shipped.weights.fields), shipped.wanted)
    return PAGE_TYPES[page_type].shape(document, model.read([document])[0]).item


def _write_items(items: Mapping[str, Row], folder: str) -> Path:
    path = Path(folder, "items.jsonl")
    path.write_text("".join(json.dumps({"url": url, "item": item}) + "\n" for url, item in items.items()))
    return path


def refereed(rows: Iterable[Row], items: Mapping[str, Row]) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        corpus = Path(folder, "corpus.parquet")
        pq.write_table(pa.Table.from_pylist([row | {"body": b""} for row in rows]), corpus)
        command = [sys.executable, SHARED / "score_lists.py", corpus, _write_items(items, folder)]
        output = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    return {name: float(figure) for name, figure in map(str.split, output.splitlines())}


def _figures(rows: Sequence[Row], items: Mapping[str, Row], page_type: str | None) -> dict[str, float]:
    if page_type in _NOT_LISTS.values():
        return {"no rows": mean(PAGE_TYPES[page_type].rows not in items[row["url"]] for row in rows) * 1.0}
    return refereed(rows, items)


def accuracy(folds: Sequence[ListWeights]) -> None:
    """Score each site with the weights that no corpus's pages of it helped to fit. The test sites are fold 0."""
    table = []
    for corpus, page_type, targets in [*_SCORED, *((*pair, {"no rows": 0.85}) for pair in _NOT_LISTS.items())]:
        rows = corpus_rows(corpus)
        items = {row["url"]: read(row, folds[fold_of(row["site"])], page_type) for row in rows}
        parts = rows, *([row for row in rows if is_test_site(row["site"]) == side] for side in (False, True))
        figures = [_figures(part, items, page_type) for part in parts]
        table += [(corpus, name, *(of_part[name] for of_part in figures), target) for name, target in targets.items()]
    print_table(("Corpus", "Figure", "All sites", "Training sites", "Test sites", "Target"), table)


def cross_validation() -> None:
    sources = [choices_in(source) for source in SOURCES]
    accuracy([pretrain(sources, lambda site, fold=fold: fold_of(site) != fold) for fold in range(_FOLDS)])


def homes() -> None:
    page_type, items = PAGE_TYPES["realEstate"], {}
    for row in corpus_rows("homes"):
        [flat] = page_type.flat(page_type.read(Document(page_of(row))).item)
        items[row["url"]] = {name: flat[column] for name, column in _HOME_COLUMNS.items()}
    with tempfile.TemporaryDirectory() as folder:
        scores = referee(corpus_path("homes"), _write_items(items, folder))
    print_table(("homes", "F1"), [(name, scores[name]) for name in _HOME_COLUMNS])


def _milliseconds_a_page(program: Sequence[object], folder: Path) -> float:
    """Return the CPU time of a page of `lists`, less that of starting. Each page is of a site of its own."""
    rows, seconds = corpus_rows("lists"), []
    for count in (1, len(rows)):
        pages = folder / f"{count}.parquet"
        pq.write_table(pa.Table.from_pylist(rows[:count]).select(["url", "body"]), pages)
        command = [*program, "extract", pages, "--records", "--workers", 1, "-o", folder / "items.jsonl"]
        seconds.append(measure(command, os.environ | {"EMODELS_REPOSITORY": str(folder / "data")}).cpu_seconds)
    return 1000 * (seconds[1] - seconds[0]) / (len(rows) - 1)


def _milliseconds_for_rows(count: int) -> float:
    cards = (f'<li><img src="/{n}.jpg"><a href="/p/{n}">Blend {n}</a> <b>${n}.50</b></li>' for n in range(count))
    page = Page.from_html(f"<h1>Teas</h1><ul>{''.join(cards)}</ul>", "https://shop.example/")
    started = time.process_time()
    ListModel.pretrained().read([Document(page)])
    return 1000 * (time.process_time() - started)


def speed() -> None:
    programs = [sys.executable, "-m", "emodels_pipeline"], [os.environ["EMODELS_RELEASE"]]
    with tempfile.TemporaryDirectory() as one, tempfile.TemporaryDirectory() as other:
        ours, released = map(_milliseconds_a_page, programs, map(Path, (one, other)))
    ListModel.pretrained().warm()
    short, long = map(_milliseconds_for_rows, (500, 5000))
    print_table(
        ("CPU time", "ms", "Against", "ms", "Ratio", "Target"),
        [
            ("a page, by the release", round(released), "by this code", round(ours), released / ours, "3"),
            ("5,000 rows", round(long), "500 rows", round(short), long / short, "about 10"),
        ],
    )


def main() -> None:
    parts = {"accuracy": cross_validation, "homes": homes, "speed": speed}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", choices=[[], *parts])
    for name in parser.parse_args().parts or parts:
        parts[name]()


if __name__ == "__main__":
    main()
