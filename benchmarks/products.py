"""Products on shops that the weights have not seen: `python -m benchmarks.products [PART...]`.

The parts are `page-type`, `fields`, `base` and `speed`. A page is read with weights fitted without its fold of sites,
and without the test sites. `speed` compares with the `emodels` command of 0.2.0, named by `$EMODELS_RELEASE`.
"""

import json
import os
import random
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from decimal import Decimal
from functools import cache
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory, mkdtemp
from typing import Any
from unittest.mock import patch

import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.harness import corpus_rows, is_test_site, measure, print_table, score_module
from benchmarks.product_weights import CORPORA, FOLDS, fold_of, write_product
from emodels_pipeline.config.settings import ModelSettings
from emodels_pipeline.document import Document, LabelledPage, Page, Result
from emodels_pipeline.fields.gtin import code_type
from emodels_pipeline.fields.schema import Schema
from emodels_pipeline.models.model import Model
from emodels_pipeline.models.page_types import PAGE_TYPES
from emodels_pipeline.models.training import train_model

Row = dict[str, Any]
_FIELDS = "name,price:price,sku,ean:gtin,old_price:price"
_TRIALS = 6


@cache
def _weights_without(fold: int) -> str:
    write_product(Path(folder := mkdtemp(prefix="product-")), [fold])
    return folder


@contextmanager
def _unseen(fold: int) -> Iterator[None]:
    with patch.dict(os.environ, EMODELS_PRETRAINED=_weights_without(fold)):
        yield


def _document(row: Row) -> Document:
    return Document(Page(row["url"], row["body"]))


def _cross_validated(rows: list[Row], make: Callable[[], Model]) -> dict[str, Result]:
    results = {}
    for fold in range(FOLDS):
        with _unseen(fold):
            model = make()
            results |= {row["url"]: model.read([_document(row)])[0] for row in rows if fold_of(row["site"]) == fold}
    return results


def _f1(rows: list[Row], items: dict[str, Row]) -> dict[str, float]:
    """The referee takes `895` for `895.00` only in a field named `price`, so the former price is scored as one."""
    scores = {field: f1 for field, (_, _, f1) in score_module().score(rows, items).items()}
    if "regularPrice" in scores:
        labels = {row["url"]: json.loads(row["labels"]) for row in rows if "regularPrice" in row["labels"]}
        former = [{"url": url, "labels": json.dumps({"price": own["regularPrice"]})} for url, own in labels.items()]
        answers = {url: {"price": item.get("regularPrice")} for url, item in items.items()}
        scores["regularPrice"] = score_module().score(former, answers)["price"][2]
    return scores


def confidence_row(name: str, rows: list[Row], results: dict[str, Result]) -> list[object]:
    """Return the number of labelled values, the share of those with 0.9 or more, and how many of these are right."""
    values = []
    for row in rows:
        result, accepted = results[row["url"]], json.loads(row.get("accept") or "{}")
        for field, label in json.loads(row["labels"]).items():
            if value := result.item.get(field):
                kind = field.replace("regularPrice", "price")
                right = score_module().counts(kind, label, accepted.get(field, []), value)[0]
                values.append((result.evidence[field].confidence, right))
    sure = [right for confidence, right in values if confidence >= 0.9]
    return [name, len(values), len(sure) / len(values), float(mean(sure))]


CONFIDENCE_HEADER = ("Confidence", "Values", "Share given 0.9 or more", "Right, of those")


def page_type() -> None:
    confidences = []
    for corpus in CORPORA:
        rows = corpus_rows(corpus)
        results = _cross_validated(rows, lambda: PAGE_TYPES["product"].model)
        answers = {"emodels": {url: result.item for url, result in results.items()}}
        for peer in json.loads(rows[0].get("peers") or "{}"):
            answers[peer] = {row["url"]: json.loads(row["peers"])[peer] for row in rows}
        scores = [_f1(rows, items) for items in answers.values()]
        scores.append(_f1([row for row in rows if is_test_site(row["site"])], answers["emodels"]))
        table = [(field, *(f1[field] for f1 in scores)) for field in scores[0]]
        print_table((f"{corpus}, F1", *answers, "emodels, on the test sites"), table)
        confidences.append(confidence_row(corpus, rows, results))
    print_table(CONFIDENCE_HEADER, confidences)


def fields() -> None:
    table = []
    for corpus in CORPORA:
        rows = corpus_rows(corpus)
        results = _cross_validated(rows, lambda: Model.for_schema(Schema.parse(_FIELDS)))
        items = {url: result.item for url, result in results.items()}
        invalid = sum(bool(item["ean"] and not code_type(item["ean"])) for item in items.values())
        equal = sum(Decimal(item["old_price"] or -1) == Decimal(item["price"] or -2) for item in items.values())
        f1 = _f1(rows, items)
        table.append((corpus, f1["price"], f1.get("name", ""), f1["sku"], invalid, equal))
    print_table((f"--fields {_FIELDS}", "price", "name", "sku", "Invalid GTINs", "old_price = price"), table)


def speed() -> None:
    """Time both commands on one page and on all, with no wrappers, so that every page is an unseen one."""
    rows = [row for corpus in CORPORA for row in corpus_rows(corpus)]
    times = []
    with TemporaryDirectory() as folder:
        for name, part in (("one", rows[:1]), ("all", rows)):
            pq.write_table(pa.Table.from_pylist(part).select(["url", "body"]), f"{folder}/{name}.parquet")
        options = ["--page-type", "product", "--no-wrappers", "--workers", 1, "-o", f"{folder}/items.jsonl"]
        environment = os.environ | {"OMP_NUM_THREADS": "1", "EMODELS_REPOSITORY": f"{folder}/repository"}
        for program in ([sys.executable, "-m", "emodels_pipeline"], [os.environ["EMODELS_RELEASE"]]):
            commands = ([*program, "extract", f"{folder}/{name}.parquet", *options] for name in ("one", "all"))
            cold, whole = (measure(command, environment).cpu_seconds for command in commands)
            times.append((cold, (whole - cold) / (len(rows) - 1)))
    table = zip(("A cold start to one item", "Each further page"), *times, strict=True)
    print_table(("CPU-seconds", "Ours", "0.2.0", "Times faster"), [(*row, row[2] / row[1]) for row in table])


def base() -> None:
    """Train on two sites of one fold, and score on the fold's other sites. The fold's page type has seen none."""
    rows = [row for corpus in CORPORA for row in corpus_rows(corpus)]
    scores: dict[str, list[float]] = defaultdict(list)
    for trial in range(_TRIALS):
        sites = defaultdict(list)
        for row in (row for row in rows if fold_of(row["site"]) == trial % FOLDS):
            sites[row["site"]].append(row)
        chosen = random.Random(trial).sample(sorted(site for site in sites if len(sites[site]) > 1), 2)
        pages = [LabelledPage(_document(row).page, json.loads(row["labels"])) for site in chosen for row in sites[site]]
        taught = {field for page in pages for field, label in page.labels.items() if label}
        others = [row for site in sites if site not in chosen for row in sites[site]]
        documents = list(map(_document, others))
        with _unseen(trial % FOLDS):
            models = {"The page type": PAGE_TYPES["product"].model}
            models |= {'`base = "product"`': _trained(pages, "product"), "No base": _trained(pages, None)}
        for name, model in models.items():
            f1 = _f1(others, {result.url: result.item for result in model.read(documents)})
            scores[name].append(mean(f1[field] for field in taught if field in f1))
    print_table((f"Trained on 2 sites, {_TRIALS} times", "Mean F1"), [(name, mean(f1)) for name, f1 in scores.items()])


def _trained(pages: list[LabelledPage], base: str | None) -> Model:
    with TemporaryDirectory() as folder:
        train_model(pages, [], ModelSettings(base=base, reader_steps=0), Path(folder))
        return Model.load(Path(folder))


PARTS = {"page-type": page_type, "fields": fields, "base": base, "speed": speed}

if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()
