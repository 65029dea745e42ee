"""Fields by name on places, events and jobs: `python -m benchmarks.new_kinds [PART...]`.

`blend` refits the shipped weights of the tagger's marks beside the ranker. `fields` scores `--fields`, and `train`
a trained model. The networks are those of `benchmarks.pretrain_tagger`, which are trained first if they are missing.
"""

import json
import os
import shutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import torch

from benchmarks.harness import corpus_rows, is_test_site, print_table, score_module
from benchmarks.pretrain_tagger import FOLDS, fold_of, stage
from benchmarks.tagger_data import NEW_KINDS
from benchmarks.trials import Rows, confident_values, documents
from emodels_pipeline.config.settings import ModelSettings
from emodels_pipeline.document import LabelledPage
from emodels_pipeline.fields.layout import layout_of
from emodels_pipeline.models.model import Model
from emodels_pipeline.models.storage import TAGGER_FILE, pretrained_folder
from emodels_pipeline.models.tagging.blend import Blends
from emodels_pipeline.models.tagging.tagger import Tagger
from emodels_pipeline.models.tagging.windows import windows_of
from emodels_pipeline.models.training import train_model
from emodels_pipeline.models.weighing import CuedChoice, fit_weights

_START = {"bias": 0.5, "ranker": 0.4, "unranked": 0.3, "tagger.span": 0.5, "tagger.part": 0.1, "tagger.copies": 0.5}
_START |= {"tagger.unread": 2.0, "unread_ranker": 0.5, "tagger.rival": -0.3, "tagger.behind": -0.1, "own_site": 1.5}
# These corpora have no lists, so a list's weights stay as they are set here.
_OF_LISTS = _START | {
    "bias": 0.3,
    "ranker": 0.7,
    "unranked": 0,
    "tagger.span": 0.3,
    "tagger.part": 0.15,
    "tagger.unread": 2.7,
}
_OF_LISTS |= {"tagger.copies": 0, "unread_ranker": 0.3, "tagger.behind": 0}


def _rows(kind: str, fold: int | None = None) -> Rows:
    """Return the training sites' pages, or those of one fold of them."""
    return [r for r in corpus_rows(kind) if not is_test_site(r["site"]) and fold in (None, fold_of(r["site"]))]


def _test_rows(kind: str) -> Rows:
    return [row for row in corpus_rows(kind) if is_test_site(row["site"])]


@cache
def _names(kind: str) -> list[str]:
    """Return the labels' names. Without its type, a price would keep its currency, which the labels lack."""
    names = dict.fromkeys(name for row in corpus_rows(kind) for name in json.loads(row["labels"]))
    return ["price:price" if name == "price" else name for name in names]


def _choices(kind: str, rows: Rows, network: Path) -> Iterator[tuple[str, CuedChoice]]:
    engine: Any = Model.for_fields(_names(kind))
    tagger, sites = Tagger(network, engine.stored.tagger.base), [row["site"] for row in rows]
    for row, document in zip(rows, documents(rows), strict=True):
        labels, accepted = json.loads(row["labels"]), json.loads(row["accept"] or "{}")
        page = document.url, document.locale
        cued = engine.marked(
            tagger, windows_of(layout_of(document), engine.stored.data_keys), engine.options(document), *page
        )
        for name in sorted(labels.keys() & cued.keys()):
            values = [o.normalised or engine.fields[name].normalise(o.mention.value, *page) for o, _ in cued[name]]
            right = [score_module().counts(name, labels[name], accepted.get(name, []), v)[0] for v in values]
            choice = CuedChoice([cues for _, cues in cued[name]], right, sites.count(row["site"]) ** -0.5)
            yield engine.stored.fields[name].sort, choice


def _fitted(choices: Sequence[tuple[str, CuedChoice]]) -> Blends:
    fitted = {sort: fit_weights([c for own, c in choices if own == sort], _START) for sort in ("plain", "role")}
    return fitted | {"list": _OF_LISTS}


def _write_blends(folder: Path, blends: Blends) -> None:
    manifest = json.loads((folder / "model.json").read_bytes())
    manifest["tagger"]["blends"] = blends
    (folder / "model.json").write_text(json.dumps(manifest))


def blend() -> None:
    """Weigh the marks of networks that have not seen the site: half of them have not seen its kind of page either."""
    choices = [choice for kind in NEW_KINDS for choice in _choices(kind, _rows(kind), stage("first"))]
    choices += _choices("news", _rows("news"), stage("second"))
    for fold in range(FOLDS):
        choices += [choice for kind in NEW_KINDS for choice in _choices(kind, _rows(kind, fold), stage(f"fold-{fold}"))]
    _write_blends(pretrained_folder("fields"), _fitted(choices))


@contextmanager
def weights(name: str, blends: Blends | None = None) -> Iterator[None]:
    """Use one stage of the tagger in place of the shipped one."""
    with TemporaryDirectory() as folder:
        fields = shutil.copytree(pretrained_folder("fields"), Path(folder, "fields"))
        shutil.copy(stage(name), fields / TAGGER_FILE)
        if blends:
            _write_blends(fields, blends)
        with patch.dict(os.environ, EMODELS_PRETRAINED=folder):
            yield


def _read(model: Model, rows: Rows, **options: Any) -> list[dict[str, Any]]:
    return [result.as_json() for result in model.read(documents(rows), **options)]


def _scores(title: str, rows: Rows, lines: Rows) -> list[object]:
    scores = score_module().score(rows, {line["url"]: line.get("item") for line in lines})
    confident = confident_values(rows, lines)
    by_field = ", ".join(f"{name} {f1:.2f}" for name, (_, _, f1) in scores.items())
    return [
        title,
        len(rows),
        mean(f1 for _, _, f1 in scores.values()),
        by_field,
        f"{sum(confident)} of {len(confident)}",
    ]


_HEADER = ("Pages", "Mean F1", "By field", "Right, of those given 0.9 or more")


def _in_folds(kind: str) -> Rows:
    return [row for fold in range(FOLDS) for row in _rows(kind, fold)]


def _by_name() -> Iterator[list[object]]:
    unseen = {kind: list(_choices(kind, _rows(kind), stage("first"))) for kind in NEW_KINDS}
    for kind in NEW_KINDS:
        with weights("first", _fitted([choice for other in unseen if other != kind for choice in unseen[other]])):
            rows = corpus_rows(kind)
            yield _scores(f"{kind}, never seen, all sites", rows, _read(Model.for_fields(_names(kind)), rows))
        lines = []
        for fold in range(FOLDS):
            with weights(f"fold-{fold}"):
                lines += _read(Model.for_fields(_names(kind)), _rows(kind, fold))
        yield _scores(f"{kind}, in folds", _in_folds(kind), lines)
        yield _scores(f"{kind}, test sites", _test_rows(kind), _read(Model.for_fields(_names(kind)), _test_rows(kind)))


def fields() -> None:
    print_table(("`--fields`", *_HEADER), _by_name())


def _trained(taught: Rows, scored: Rows) -> list[list[dict[str, Any]]]:
    """Return what a model reads with its tagger and without. An eighth of its sites validate, as in a dataset."""
    pages = [LabelledPage(d.page, json.loads(row["labels"])) for row, d in zip(taught, documents(taught), strict=True)]
    validating = sorted({row["site"] for row in taught})[::8]
    training, validation = ([p for p in pages if (p.page.site in validating) == side] for side in (False, True))
    readings = []
    for settings in (ModelSettings(), ModelSettings(reader_steps=0)):
        with TemporaryDirectory() as folder:
            train_model(training, validation, settings, Path(folder))
            readings.append(_read(Model.load(Path(folder)), scored))
    return readings


def _after_training() -> Iterator[list[object]]:
    for kind in NEW_KINDS:
        in_folds: list[list[dict[str, Any]]] = [[], []]
        for fold in range(FOLDS):
            with weights(f"fold-{fold}"):
                others = [row for row in _rows(kind) if fold_of(row["site"]) != fold]
                in_folds = [a + b for a, b in zip(in_folds, _trained(others, _rows(kind, fold)), strict=True)]
        for title, lines in zip(("", ", no tagger"), in_folds, strict=True):
            yield _scores(f"{kind}, in folds{title}", _in_folds(kind), lines)
        for title, lines in zip(("", ", no tagger"), _trained(_rows(kind), _test_rows(kind)), strict=True):
            yield _scores(f"{kind}, test sites{title}", _test_rows(kind), lines)


def train() -> None:
    print_table(("Trained", *_HEADER), _after_training())


if __name__ == "__main__":
    torch.set_num_threads(1)
    for part in sys.argv[1:] or ("fields", "train"):
        {"blend": blend, "fields": fields, "train": train}[part]()
