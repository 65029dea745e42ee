"""The built-in page types beside their peers, and how well `probability` tells the types apart.

Name the parts to run: products, articles, jobs, probability. By default all of them.
"""

import json
import os
import shutil
import sys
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

from benchmarks.fit_page_types import KINDS, typed_rows
from benchmarks.harness import SHARED, corpus_path, corpus_rows, is_test_site, print_table, referee
from benchmarks.pretrain import weights_without, write_builtin
from emodels_pipeline import Extractor
from emodels_pipeline.document import Document, Page
from emodels_pipeline.document.page import stable_hash
from emodels_pipeline.page_types import job_posting
from emodels_pipeline.page_types.learned import builtin_model
from emodels_pipeline.page_types.probability import probability
from emodels_pipeline.page_types.survey import Survey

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


def products() -> None:
    rows = corpus_rows("products")
    answers = {"emodels": extracted(rows, "product")}
    answers |= {peer: [json.loads(row["peers"])[peer] for row in rows] for peer in ("Zyte", "Diffbot", "extruct")}
    # No weight is fitted to this corpus, but the rules were written with three quarters of its sites in view.
    everything = range(len(rows))
    unseen = [index for index in everything if stable_hash(rows[index]["site"]) % 4 == 3]
    table = []
    for name, indexes in (("all", everything), ("unseen sites", unseen)):
        chosen = [rows[index] for index in indexes]
        found = [scores(chosen, [items[index] for index in indexes]) for items in answers.values()]
        table += [(f"{field}, {name} ({len(chosen)} pages)", *(f1[field] for f1 in found)) for field in found[0]]
    print_table(("products, F1", *answers), table)


def articles() -> None:
    sys.path.append(str(SHARED))
    from score import text_f1

    batches = pq.ParquetFile(corpus_path("articles")).iter_batches(50)
    rows = [row for batch in batches for row in batch.to_pylist() if is_test_site(row["site"])]
    columns = []
    for items in (extracted(rows, "article"), list(map(_by_trafilatura, rows))):
        pairs = zip(rows, items, strict=True)
        texts = [text_f1(item.get("articleBody") or "", row["main_text"]) for row, item in pairs if row["main_text"]]
        columns.append(scores(rows, items) | {"text": mean(texts)})
    table = [(field, *(column[field] for column in columns)) for field in ("title", "author", "date", "text")]
    print_table((f"articles, F1 on test sites ({len(rows)} pages)", "emodels", "trafilatura"), table)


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
            write_builtin("job", sites - {site}, Path(folder))
            builtin_model.cache_clear()
            items += extracted([row for row in rows if row["site"] == site], "jobPosting")
    builtin_model.cache_clear()
    print_table((f"swde/job, F1 on unseen sites ({len(rows)} pages)", "emodels"), scores(rows, items).items())


def _typed_pages() -> Iterator[tuple[Row, str]]:
    yield from ((row, row["page_type"]) for row in typed_rows(test=True))
    yield from ((row, "product") for row in corpus_rows("products"))
    yield from ((row, "jobPosting") for row in corpus_rows("swde/job"))


def probabilities() -> None:
    kinds = KINDS | {"jobPosting": job_posting.KINDS}
    truths, chances = [], []
    for row, page_type in _typed_pages():
        document = Document(page_of(row))
        truths.append(page_type)
        chances.append({name: probability(Survey(document, kinds[name]), name) for name in kinds})
    table = []
    for name in kinds:
        is_one, given = [truth == name for truth in truths], [chance[name] for chance in chances]
        passed = {
            side: [p >= 0.5 for p, one in zip(given, is_one, strict=True) if one == side] for side in (True, False)
        }
        table.append((name, sum(is_one), roc_auc_score(is_one, given), *(float(mean(p)) for p in passed.values())))
    print_table((f"probability ({len(truths)} pages)", "Of the type", "ROC AUC", "Own at 0.5", "Others at 0.5"), table)


PARTS: dict[str, Callable[[], None]] = {
    "products": products,
    "articles": articles,
    "jobs": jobs,
    "probability": probabilities,
}

if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()
        print()
