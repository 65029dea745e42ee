"""Rebuild the weights behind the `probability` of `article` and `product`.

They are fitted to the page types of the WCXB dev set (Murrough Foley, CC BY 4.0), without any site that is scored.
"""

import json
from collections.abc import Iterator
from typing import Any

import pyarrow.parquet as pq
from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LogisticRegression

from benchmarks.harness import ROOT, corpus_path, is_test_site
from emodels_pipeline.atomic import write_text
from emodels_pipeline.document import Document, Page
from emodels_pipeline.fields.layout import layout_of
from emodels_pipeline.models.page_types.probability import WEIGHTS_FILE, signals

FITTED = ("article", "product")


def typed_rows(test: bool) -> Iterator[dict[str, Any]]:
    """Yield the pages that have a page type, of the test sites or of the others."""
    scored = set(pq.read_table(corpus_path("products"), columns=["site"])["site"].to_pylist())
    for batch in pq.ParquetFile(corpus_path("articles")).iter_batches(50):
        for row in batch.to_pylist():
            if row["page_type"] and is_test_site(row["site"]) == test and (test or row["site"] not in scored):
                yield row


def without_markup(row: dict[str, Any]) -> Document:
    """Return the page as a site with no structured data and no telling address would serve it."""
    document = Document(Page("https://example.com/view.php?page=item", row["body"]))
    for element in list(document.tree.iter("script", "meta")):
        element.drop_tree()
    for element in document.tree.xpath("//*[@itemscope]"):
        del element.attrib["itemscope"]
    return document


def fit(examples: list[dict[str, float]], answers: list[bool]) -> dict[str, float]:
    vectorizer = DictVectorizer(sparse=False)
    # Callers mostly ask for the type that a page has, so the corpus's own mix of types is no guide.
    model = LogisticRegression(fit_intercept=False, class_weight="balanced", max_iter=1000)
    model.fit(vectorizer.fit_transform(examples), answers)
    return {name: round(weight, 3) for name, weight in zip(vectorizer.feature_names_, model.coef_[0], strict=True)}


def main() -> None:
    examples: dict[str, list[dict[str, float]]] = {name: [] for name in FITTED}
    types = []
    for row in typed_rows(test=False):
        for document in (Document(Page(row["url"], row["body"])), without_markup(row)):
            types.append(row["page_type"])
            for name in FITTED:
                examples[name].append(signals(layout_of(document), name))
    weights = {name: fit(examples[name], [kind == name for kind in types]) for name in FITTED}
    write_text(ROOT / "emodels_pipeline/models/page_types" / WEIGHTS_FILE, json.dumps(weights, indent=2) + "\n")


if __name__ == "__main__":
    main()
