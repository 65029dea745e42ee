"""Labelled pages as the engine sees them, with the candidates that their labels make right."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from emodels_pipeline.document import Document, LabelledPage
from emodels_pipeline.document.align import Slice, leaves
from emodels_pipeline.document.table import Mask
from emodels_pipeline.fields.field import Field
from emodels_pipeline.models.features.table import CandidateTable
from emodels_pipeline.models.keys import label_key
from emodels_pipeline.models.options import Options
from emodels_pipeline.models.tagging.marking import Mentions
from emodels_pipeline.models.tagging.windows import Window
from emodels_pipeline.models.weighing import RoleValues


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
class PageExample:
    """A page's candidates, the truth of each field whose label is known, and what the fields' roles find."""

    table: CandidateTable
    truths: dict[str, Truth]
    role_values: dict[str, RoleValues] = field(default_factory=dict)
    # Only a model that gets a tagger needs these.
    windows: Sequence[Window] = ()
    mentions: Mapping[str, Mentions] = field(default_factory=dict)


class Ranked(NamedTuple):
    """An example, and the options that a model which had not seen its site gave it."""

    example: PageExample
    options: Options


def truths_of(
    labelled: LabelledPage, document: Document, table: CandidateTable, fields: Mapping[str, Field]
) -> dict[str, Truth]:
    truths = {}
    for name in (name for name in fields if name in labelled.labels):
        texts = [text.strip() for text in leaves(labelled.labels[name]) if text.strip()]
        places = [document.text_range(span) for span in labelled.spans.get(name, ()) if span]
        truths[name] = truth_of(texts, places, table, fields[name])
    return truths


def truth_of(texts: list[str], places: list[Slice], table: CandidateTable, field: Field) -> Truth:
    candidate_keys = table.keys_as(field)
    keys = Counter(label_key(text, field, candidate_keys) for text in texts)
    right = np.isin(candidate_keys, list(keys)) & (candidate_keys != 0)
    marked = np.zeros(len(table), bool)
    for start, end in places:
        marked |= right & (table.spans[:, 0] < end) & (table.spans[:, 1] > start)
    marked = marked | (right & (table.spans[:, 0] < 0)) if marked.any() else right
    # A label that the page lacks says nothing of which candidates are wrong, so it is never taught as absent.
    return Truth(texts, keys, right, marked, 2 * len(set(candidate_keys[right])) >= len(keys))


def by_site(examples: Iterable[PageExample]) -> dict[str, list[PageExample]]:
    sites = defaultdict(list)
    for example in examples:
        sites[example.table.site].append(example)
    return dict(sites)
