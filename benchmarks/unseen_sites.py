"""Sites of `swde`, each with a champion that was trained on the other sites of its vertical."""

import argparse
import json
import os
import runpy
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq

from benchmarks.harness import SHARED, VERTICALS, corpus_path
from benchmarks.pretrain import weights_without
from benchmarks.pretraining_data import labelled_pages, sites_of
from emodels_pipeline import Extractor
from emodels_pipeline.config.environment import repository
from emodels_pipeline.config.settings import ModelSettings
from emodels_pipeline.document import LabelledPage, Page, Result
from emodels_pipeline.models import registry
from emodels_pipeline.models.training import train_model

# The other sites have 10 pages each.
LONG_SITES = ("book-christianbook", "camera-amazon", "camera-beachaudio", "camera-buy")


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--no-reader", action="store_true", help="train the ranker alone, which is much quicker")
    parser.add_argument("--shipped-weights", action="store_true", help="start from weights that have seen these sites")
    parser.add_argument("--keep", type=Path, help="a scratch folder to keep the models in, for the next run")


@contextmanager
def workspace(arguments: argparse.Namespace) -> Iterator[None]:
    """Work in a repository of the benchmark's own."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = (
            Path(arguments.keep or scratch) / f"no-reader-{arguments.no_reader}-shipped-{arguments.shipped_weights}"
        )
        os.environ.update(EMODELS_REPOSITORY=str(folder), OMP_NUM_THREADS="1")
        yield


def forget_wrappers() -> None:
    shutil.rmtree(repository() / "wrappers", ignore_errors=True)


def all_sites() -> list[str]:
    return sorted(site for vertical in VERTICALS for site in sites_of(f"swde/{vertical}"))


class UnseenSite:
    """A site's pages, its score by the referee, and its model, which is kept in `$EMODELS_REPOSITORY`."""

    def __init__(self, name: str, arguments: argparse.Namespace) -> None:
        self.name = name
        corpus = f"swde/{(vertical := name.partition('-')[0])}"
        rows = pq.read_table(corpus_path(corpus), filters=[("site", "=", name)]).to_pylist()
        self.pages = [Page(row["url"], row["body"], site=name) for row in rows]
        self.labelled = [
            LabelledPage(page, json.loads(row["labels"])) for page, row in zip(self.pages, rows, strict=True)
        ]
        self._rows = {row["url"]: row for row in rows}
        if not registry.find_champion(name):
            if not arguments.shipped_weights:
                os.environ["EMODELS_PRETRAINED"] = str(weights_without(vertical))
            settings = ModelSettings(reader_steps=0 if arguments.no_reader else None)
            model = registry.ModelVersion(
                dataset=name, version=1, dataset_version="", recipe="", settings=settings, run_id=""
            )
            train_model(labelled_pages(corpus, sites_of(corpus) - {name}), [], settings, model.folder)
            model.save()
            registry.set_champion(model)

    def extractor(self, wrappers: bool = True) -> Extractor:
        return Extractor.load(self.name, wrappers=wrappers)

    def f1(self, results: Iterable[Result]) -> dict[str, float]:
        """Return each field's F1 on the pages that these results are of."""
        items = {result.url: result.item for result in results}
        scores = _referee()["score"]([self._rows[url] for url in items], items)
        return {field: f1 for field, (_, _, f1) in scores.items()}


def mean_f1(scores: Sequence[Mapping[str, float]]) -> float:
    """Average over sites' fields, as `score.py --per-site` does."""
    values = [f1 for site in scores for f1 in site.values()]
    return sum(values) / len(values)


@cache
def _referee() -> dict[str, Any]:
    return runpy.run_path(str(SHARED / "score.py"))
