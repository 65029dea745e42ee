"""Lists, cross-validated by site, and their speed: `python -m benchmarks.lists [accuracy] [homes] [speed]`."""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.harness import SHARED, corpus_path, corpus_rows, is_test_site, print_table, referee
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


def accuracy(folds: Sequence[ListWeights]) -> None:
    """Score each site with the weights that no corpus's pages of it helped to fit."""
    table = []
    for corpus, page_type, targets in _SCORED:
        rows = corpus_rows(corpus)
        items = {row["url"]: read(row, folds[fold_of(row["site"])], page_type) for row in rows}
        whole, unread = refereed(rows, items), refereed((row for row in rows if is_test_site(row["site"])), items)
        table += [(corpus, name, whole[name], unread[name], target) for name, target in targets.items()]
    for corpus, page_type in _NOT_LISTS.items():
        rows, key = corpus_rows(corpus), PAGE_TYPES[page_type].rows
        empty = [(key not in read(row, folds[fold_of(row["site"])], page_type), row["site"]) for row in rows]
        of_test_sites = [is_empty for is_empty, site in empty if is_test_site(site)]
        share = sum(is_empty for is_empty, _ in empty) / len(empty)
        table.append((corpus, "no rows", share, sum(of_test_sites) / len(of_test_sites), 0.85))
    print_table(("Corpus", "Figure", "All sites", "Test sites", "Target"), table)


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


def _milliseconds(read_page: Callable[[Document], object], pages: Sequence[Page]) -> float:
    started = time.process_time()
    for page in pages:
        read_page(Document(page))
    return 1000 * (time.process_time() - started) / len(pages)


def _long_list(rows: int) -> Page:
    cards = (f'<li><img src="/{n}.jpg"><a href="/p/{n}">Blend {n}</a> <b>${n}.50</b></li>' for n in range(rows))
    return Page.from_html(f"<h1>Teas</h1><ul>{''.join(cards)}</ul>", "https://shop.example/")


def speed() -> None:
    model, product = ListModel.pretrained(), PAGE_TYPES["product"]
    model.warm()
    product.warm()

    def read_list(document: Document) -> object:
        return model.read([document])[0].as_json()

    lists, shops = ([page_of(row) for row in corpus_rows(name)] for name in ("lists", "shops"))
    of_list = _milliseconds(read_list, lists)
    of_product = _milliseconds(lambda document: product.read(document).as_json(), shops)
    short, long = (_milliseconds(read_list, [_long_list(rows)]) for rows in (500, 5000))
    print_table(
        ("CPU time", "ms", "Against", "ms", "Ratio", "Target"),
        [
            ("a page of lists", round(of_list), "a page of shops", round(of_product), of_list / of_product, "under 2"),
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
