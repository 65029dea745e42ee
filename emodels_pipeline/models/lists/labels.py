"""Finding labels on their page: which group is the list, which cell each value, and which link the next page."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence
from decimal import Decimal
from functools import cache
from typing import TypeAlias

import numpy as np

from emodels_pipeline.document import Document, Value
from emodels_pipeline.document.align import leaves
from emodels_pipeline.document.table import Mask
from emodels_pipeline.document.urls import link_key, linked_url
from emodels_pipeline.document.values import PLAIN_NUMBER
from emodels_pipeline.fields.field import Field
from emodels_pipeline.metrics import answer_key, words
from emodels_pipeline.models.lists.cell_features import describe_cells
from emodels_pipeline.models.lists.cells import CellTable
from emodels_pipeline.models.lists.group_features import describe_groups
from emodels_pipeline.models.lists.groups import find_groups
from emodels_pipeline.models.lists.listing import field_value
from emodels_pipeline.models.lists.page import ListPage
from emodels_pipeline.models.lists.pager import describe_links
from emodels_pipeline.models.lists.ranges import RowRanges
from emodels_pipeline.models.ranking.ranker import Choice

Record: TypeAlias = Mapping[str, Value]

_WORD = re.compile(r"\w+")
# A link names its record better than any one text does.
_LINK_WEIGHT = 2.0
_LEAST_SHOWN = 0.45
# Groups whose F1 is this near the best one's are as right as it. If the best is under the least, none is.
_AS_GOOD, _LEAST_QUALITY = 0.02, 0.5
# A page's rows are alike, so more of them add little.
_ROWS_USED = 10
_LONG_TEXT, _SAME_TEXT = 60, 0.8


def records_in(labels: Mapping[str, Value]) -> list[Record]:
    label = labels.get("records")
    return [record for record in label if isinstance(record, dict)] if isinstance(label, list) else []


def _value_key(field: Field, text: str) -> Hashable:
    """Return what two spellings of one value share."""
    if field.kind in ("url", "image"):
        return link_key(text)
    return Decimal(text) if field.normalised and PLAIN_NUMBER.fullmatch(text) else answer_key(text)


class _RecordFinder:
    """Measures how much of each record a row shows. A word counts for less the more records have it."""

    def __init__(self, page: ListPage, records: Sequence[Record]) -> None:
        self._document, self._size = page.document, len(records)
        self._links = {link: self._link_key(href) for link, href in page.hrefs.items()}
        on_page = {*self._links.values(), *_WORD.findall(page.table.text.casefold())}
        values = [[self._tokens(text) & on_page for text in leaves(dict(record))] for record in records]
        counts = Counter(token for record in values for token in set().union(*record))
        # Each token's share in each record that has it.
        self._weights: dict[str, dict[int, float]] = defaultdict(dict)
        for index, record in enumerate(values):
            weights: dict[str, float] = defaultdict(float)
            for tokens in record:
                for token in sorted(tokens):
                    weights[token] += (_LINK_WEIGHT if "/" in token else 1 / len(tokens)) / counts[token]
            total = sum(weights.values())
            for token, weight in weights.items():
                self._weights[token][index] = weight / total
        self._best = cache(self._best_record)

    def _link_key(self, href: str) -> str:
        return link_key(linked_url(self._document, href) or href)

    def _tokens(self, text: str) -> set[str]:
        is_link = text.startswith(("http://", "https://", "/"))
        return {self._link_key(text)} if is_link else set(_WORD.findall(text.casefold()))

    def _best_record(self, start: int, end: int, first: int, stop: int) -> tuple[int, float]:
        text = self._document.text[slice(*self._document.text_slice(range(first, stop)))]
        tokens = {*_WORD.findall(text.casefold()), *(self._links[at] for at in range(start, end) if at in self._links)}
        shown: dict[int, float] = defaultdict(float)
        for token in sorted(tokens & self._weights.keys()):
            for index, weight in self._weights[token].items():
                shown[index] += weight
        return max(shown.items(), key=lambda entry: entry[1], default=(0, 0.0))

    def pair(self, rows: RowRanges) -> dict[int, tuple[int, float]]:
        """Return for each record that has a row the row's index, and the share of the record that it shows."""
        pairs: dict[int, tuple[int, float]] = {}
        for index, bounds in enumerate(np.transpose(rows.bounds).tolist()):
            record, share = self._best(*bounds)
            if share > max(_LEAST_SHOWN, pairs.get(record, (0, 0.0))[1] + 1e-6):
                pairs[record] = index, share
        return pairs

    def quality(self, rows: RowRanges) -> float:
        """Return the F1 of some rows, in which a row counts for as much of its record as it shows."""
        return 2 * sum(share for _, share in self.pair(rows).values()) / (len(rows) + self._size)


class LabelledList:
    """With no records, the page is an example of one with no list. Given some `regions`, it is read only there."""

    def __init__(self, document: Document, records: Sequence[Record], *regions: str) -> None:
        self._document, page = document, document.derived(ListPage)
        groups, features = describe_groups(page, find_groups(page, *regions))
        finder = _RecordFinder(page, records)
        qualities = np.array([finder.quality(groups.rows_of(at)) if records else 0.0 for at in range(len(groups))])
        best = qualities.max(initial=0)
        shows_records = bool(best >= _LEAST_QUALITY)
        right = (qualities >= best - _AS_GOOD) & shows_records
        self.groups = [Choice(document.page.site, features, right)] if shows_records or not records else []
        rows = groups.rows_of(int(qualities.argmax())) if shows_records else groups.rows[:0]
        pairs = sorted((row, record) for record, (row, _) in finder.pair(rows).items())
        self.records = {row: records[record] for row, record in pairs[:: max(1, len(pairs) // _ROWS_USED)]}
        self.cells = CellTable(page, rows)
        self._described = np.flatnonzero(np.isin(self.cells.row, list(self.records)))
        self._features = describe_cells(self.cells, self._described)

    def choices(self, name: str, field: Field, is_candidate: Mask) -> list[Choice]:
        """Return a choice for each row whose record has the field as null, or as a value that one of its cells is."""
        choices = []
        for row, record in self.records.items() if any(name in record for record in self.records.values()) else ():
            candidates = np.flatnonzero((is_candidate & (self.cells.row == row))[self._described]).tolist()
            mentions = (self.cells.mention(self.cells.all[index]) for index in self._described[candidates])
            texts = [field_value(self._document, field, mention) or "" for mention in mentions]
            right = np.array(_matches(field, record.get(name), texts), bool)
            if right.any() or not record.get(name):
                choices.append(Choice(self._document.page.site, self._features.take(candidates), right))
        return choices


def _matches(field: Field, label: Value, texts: Sequence[str]) -> list[bool]:
    wanted = {_value_key(field, text) for text in leaves(label)} - {""}
    exact = [_value_key(field, text) in wanted for text in texts]
    if any(exact) or not isinstance(label, str) or len(label) < _LONG_TEXT or field.normalised:
        return exact
    # A long text was seldom copied to the letter.
    expected = Counter(words(label))
    given = (Counter(words(text)) for text in texts)
    overlaps = [2 * (expected & own).total() / (expected.total() + own.total() or 1) for own in given]
    return [overlap >= max(_SAME_TEXT, max(overlaps) - _AS_GOOD) for overlap in overlaps]


def next_choices(document: Document, urls: Sequence[str]) -> list[Choice]:
    """Return the choice of the next link, given the addresses that are right, unless no candidate has one of them."""
    links, features = describe_links(document)
    wanted = {link_key(url) for reference in urls if (url := linked_url(document, reference))}
    right = np.array([link_key(url) in wanted for url in links], bool)
    return [Choice(document.page.site, features, right)] if right.any() or not wanted else []
