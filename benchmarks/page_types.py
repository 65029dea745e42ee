"""The page types `article` and `jobPosting` beside their peers, and how well `probability` tells the types apart.

Name the parts to run: articles, jobs, probability. By default all of them.
"""

import json
import os
import shutil
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import pyarrow as pa
import pyarrow.parquet as pq
import trafilatura
from sklearn.metrics import roc_auc_score

from benchmarks.fit_page_types import typed_rows
from benchmarks.harness import corpus_path, corpus_rows, is_test_site, print_table, referee, score_module
from benchmarks.pretrain import weights_without, write_job
from benchmarks.products import CONFIDENCE_HEADER, confidence_row
from emodels_pipeline import Extractor
from emodels_pipeline.document import Document, Page
from emodels_pipeline.fields.layout import layout_of
from emodels_pipeline.models.page_types import PAGE_TYPES
from emodels_pipeline.models.page_types.probability import probability

Row = dict[str, Any]


def page_of(row: Row) -> Page:
    return Page(row["url"], row["body"])


def extracted(rows: list[Row], page_type: str) -> list[Row]:
    return [result.item for result in Extractor.for_page_type(page_type).extract_many(map(page_of, rows))]


def scores(rows: list[Row], items: Iterable[Row]) -> dict[str, float]:
    """Have the referee score some rows of a corpus."""
    with TemporaryDirectory() as folder:
        corpus, predictions = Path(folder, "corpus.parquet"), Path(folder, "predictions.jsonl")
        pq.write_table(pa.Table.from_pylist([row | {"body": None} for row in rows]), corpus)
        lines = (json.dumps({"url": row["url"], "item": item}) + "\n" for row, item in zip(rows, items, strict=True))
        predictions.write_text("".join(lines))
        return referee(corpus, predictions)


def articles() -> None:
    for corpus in ("articles", "stories", "news"):
        batches = pq.ParquetFile(corpus_path(corpus)).iter_batches(50)
        _beside_trafilatura(corpus, [row for part in batches for row in part.to_pylist() if is_test_site(row["site"])])


def _beside_trafilatura(corpus: str, rows: list[Row]) -> None:
    PAGE_TYPES["article"].warm()
    columns = []
    for read in (lambda: extracted(rows, "article"), lambda: list(map(_by_trafilatura, rows))):
        started, items = time.process_time(), read()
        seconds = (time.process_time() - started) / len(rows)
        pairs = [(item.get("articleBody") or "", row["main_text"]) for row, item in zip(rows, items, strict=True)]
        text = mean(score_module().text_f1(answer, label) for answer, label in pairs if label)
        columns.append(scores(rows, items) | {"text": text, "CPU-seconds a page": seconds})
    table = [(field, *(column[field] for column in columns)) for field in columns[0]]
    print_table((f"{corpus}, F1 on unseen sites ({len(rows)} pages)", "emodels", "trafilatura"), table)
    results = {row["url"]: PAGE_TYPES["article"].model.read([Document(page_of(row))])[0] for row in rows}
    print_table(CONFIDENCE_HEADER, [confidence_row(corpus, rows, results)])


def _by_trafilatura(row: Row) -> Row:
    options = {"output_format": "json", "with_metadata": True, "include_comments": False}
    found = json.loads(trafilatura.extract(row["body"], row["url"], **options) or "{}")
    return {name: found.get(name) for name in ("title", "author", "date")} | {"articleBody": found.get("text")}


def jobs() -> None:
    """Read each site with a model that was built on the others."""
    rows, items = sorted(corpus_rows("swde/job"), key=lambda row: row["site"]), []
    sites = {row["site"] for row in rows}
    for site in sorted(sites):
        with TemporaryDirectory() as folder, patch.dict(os.environ):
            shutil.copytree(weights_without("job"), folder, dirs_exist_ok=True)
            write_job(sites - {site}, Path(folder))
            items += extracted([row for row in rows if row["site"] == site], "jobPosting")
    print_table((f"swde/job, F1 on unseen sites ({len(rows)} pages)", "emodels"), scores(rows, items).items())


def _typed_pages() -> Iterator[tuple[Row, str]]:
    yield from ((row, row["page_type"]) for row in typed_rows(test=True))
    yield from ((row, "product") for row in corpus_rows("products"))
    yield from ((row, "jobPosting") for row in corpus_rows("swde/job"))


def probabilities() -> None:
    kinds = ("article", "product", "jobPosting")
    truths, chances = [], []
    for row, page_type in _typed_pages():
        document = Document(page_of(row))
        truths.append(page_type)
        chances.append({name: probability(layout_of(document), name) for name in kinds})
    table = []
    for name in kinds:
        is_one, given = [truth == name for truth in truths], [chance[name] for chance in chances]
        passed = {
            side: [p >= 0.5 for p, one in zip(given, is_one, strict=True) if one == side] for side in (True, False)
        }
        table.append((name, sum(is_one), roc_auc_score(is_one, given), *(float(mean(p)) for p in passed.values())))
    print_table((f"probability ({len(truths)} pages)", "Of the type", "ROC AUC", "Own at 0.5", "Others at 0.5"), table)


PARTS: dict[str, Callable[[], None]] = {
    "articles": articles,
    "jobs": jobs,
    "probability": probabilities,
}

if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()
        print()
