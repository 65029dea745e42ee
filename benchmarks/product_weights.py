"""Fitting the page type `product`: its roles' weights, from their priors, and its calibration."""

import json
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

from benchmarks.harness import corpus_rows, is_test_site
from emodels_pipeline.document import Document, Page
from emodels_pipeline.document.page import stable_hash
from emodels_pipeline.fields.roles import role_of
from emodels_pipeline.fields.schema import Schema
from emodels_pipeline.models.calibration import Calibration, HeldOutValue
from emodels_pipeline.models.keys import label_key
from emodels_pipeline.models.storage import StoredField, StoredModel
from emodels_pipeline.models.weighing import RANKER, Cued, CuedChoice, fit_weights, role_values, weighed, with_cues

CORPORA = ("shops", "stores", "products")
FOLDS = 5
_SCHEMA = Schema.parse(
    "name:text,price:price,regularPrice:price,availability:availability,sku:text,mpn:text,gtin:gtin,brand:text"
)
_DETAILS = Schema.parse(
    "productDescription:text,productImage:text,productRating:number,reviewCount:number,"
    "productColor:text,productSize:text,productStyle:text"
)
_STATED = ("markup.", "meta.", "text.confirmed")
_START = Calibration(threshold=0.35)
_LEAST_DETAIL = 0.25


class _Labelled(NamedTuple):
    """One field of one page. `keys` are those of its label and of the other right spellings; a null has none."""

    site: str
    cued: list[Cued]
    keys: set[int]


def fold_of(site: str) -> int:
    """A shop that is in both corpora, under any domain, is in one fold."""
    return stable_hash(site.partition(".")[0]) % FOLDS


@cache
def _labelled() -> dict[str, list[_Labelled]]:
    pages: dict[str, list[_Labelled]] = {name: [] for name in (*_SCHEMA, *_DETAILS)}
    for row in (row for corpus in CORPORA for row in corpus_rows(corpus) if not is_test_site(row["site"])):
        document, accepted = Document(Page(row["url"], row["body"])), json.loads(row["accept"] or "{}")
        for name, label in json.loads(row["labels"]).items():
            field = _SCHEMA[name]
            keys = {label_key(text, field) for text in [label, *accepted.get(name, [])] if label and text}
            values = role_values(document, role_of(name, field).name, field, visible_only=False)
            pages[name].append(_Labelled(row["site"], with_cues([], values), keys))
        for name, field in _DETAILS.items():
            values = role_values(document, role_of(name, field).name, field, visible_only=False)
            pages[name] += _labelled_by_markup(row["site"], with_cues([], values))
    return pages


def _labelled_by_markup(site: str, cued: list[Cued]) -> list[_Labelled]:
    """No corpus labels the details. So where a page shows its markup's value, that is the label, and is hidden."""
    shown = [Cued(option, {c: v for c, v in cues.items() if not c.startswith(_STATED)}) for option, cues in cued]
    shown = [own for own in shown if own.cues.keys() - {RANKER}]
    keys = {option.key for option, cues in cued if any(cue.startswith(_STATED) for cue in cues)}
    return [_Labelled(site, shown, keys)] if any(option.key in keys for option, _ in shown) else []


def _weights(pages: Sequence[_Labelled], prior: dict[str, float]) -> dict[str, float]:
    counts, choices = Counter(page.site for page in pages), []
    for page in pages:
        right = [option.key in page.keys for option, _ in page.cued]
        if any(right) or not page.keys:
            choices.append(CuedChoice([cues for _, cues in page.cued], right, counts[page.site] ** -0.5))
    return fit_weights(choices, prior)


def _calibration(pages: Sequence[_Labelled], prior: dict[str, float]) -> Calibration:
    counts, outcomes = Counter(page.site for page in pages), []
    for fold in range(FOLDS):
        weights = _weights([page for page in pages if fold_of(page.site) != fold], prior)
        for page in (page for page in pages if fold_of(page.site) == fold):
            best = weighed(page.cued, weights)[:1]
            outcomes += [
                HeldOutValue(option.probability, option.key in page.keys, 1 / counts[page.site]) for option in best
            ]
    return _START.refitted(outcomes, sum(bool(page.keys) / counts[page.site] for page in pages), len(counts))


def write_product(folder: Path, without_folds: Collection[int] = ()) -> None:
    """A field that the corpora do not label keeps its prior."""
    for model, schema in (("product", _SCHEMA), ("product_details", _DETAILS)):
        fields = {}
        for name, field in schema.items():
            role, pages = role_of(name, field), [p for p in _labelled()[name] if fold_of(p.site) not in without_folds]
            calibration, weights = _calibration(pages, dict(role.prior)), _weights(pages, dict(role.prior))
            # Labels from markup have no nulls, so they cannot tell where to stop.
            calibration = replace(calibration, threshold=_LEAST_DETAIL) if schema is _DETAILS else calibration
            fields[name] = StoredField(field, calibration=calibration, role=role.name, weights=weights)
        StoredModel(None, fields).save(folder / model)
