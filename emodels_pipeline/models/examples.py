"""Labelled pages as sheets, with the candidates that their labels make right."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from html import unescape
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from emodels_pipeline.document import Document, LabelledPage
from emodels_pipeline.document.align import Slice, leaves
from emodels_pipeline.document.dates import date_readings
from emodels_pipeline.fields.field import Field
from emodels_pipeline.models.features.sheet import Sheet
from emodels_pipeline.models.features.text import number_key, value_key
from emodels_pipeline.models.features.tokens import Ints

Mask = NDArray[np.bool_]


class Truth(NamedTuple):
    """One field's label on one page: its texts, their keys, and which candidates have one of those keys.

    `marked` narrows `right` to where the value was really read, as far as that is known.
    """

    texts: list[str]
    keys: Counter[int]
    right: Mask
    marked: Mask
    teaches: bool


@dataclass(frozen=True)
class Example:
    """A sheet, and the truth of each field whose label is known."""

    sheet: Sheet
    truths: dict[str, Truth]


def _key_of(text: str, field: Field, on_page: Ints) -> int:
    """Return the key that a label shares with the candidates that spell it. The page settles `03/04/2025`."""
    if field.normalised and field.kind == "number":
        return number_key(text)
    if field.normalised and field.kind == "date" and (days := date_readings(text)):
        return max((value_key(day.isoformat()) for day in days), key=on_page.__contains__)
    return value_key(unescape(text))


def make_example(labelled: LabelledPage, document: Document, sheet: Sheet, fields: Mapping[str, Field]) -> Example:
    truths = {}
    for name in (name for name in fields if name in labelled.labels):
        texts = [text.strip() for text in leaves(labelled.labels[name]) if text.strip()]
        places = [document.text_range(span) for span in labelled.spans.get(name, ()) if span]
        truths[name] = truth_of(texts, places, sheet, fields[name])
    return Example(sheet, truths)


def truth_of(texts: list[str], places: list[Slice], sheet: Sheet, field: Field) -> Truth:
    candidate_keys = sheet.keys_as(field)
    keys = Counter(_key_of(text, field, candidate_keys) for text in texts)
    right = np.isin(candidate_keys, list(keys)) & (candidate_keys != 0)
    marked = np.zeros(len(sheet), bool)
    for start, end in places:
        marked |= right & (sheet.spans[:, 0] < end) & (sheet.spans[:, 1] > start)
    marked = marked | (right & (sheet.spans[:, 0] < 0)) if marked.any() else right
    # A label that the page lacks says nothing of which candidates are wrong, so it is never taught as absent.
    return Truth(texts, keys, right, marked, 2 * len(set(candidate_keys[right])) >= len(keys))


def by_site(examples: Iterable[Example]) -> dict[str, list[Example]]:
    sites = defaultdict(list)
    for example in examples:
        sites[example.sheet.site].append(example)
    return dict(sites)
