"""Every place where a page has a value, described so that it can be recognised on the site's other pages."""

import re
from collections.abc import Iterator
from functools import cache
from itertools import islice
from typing import NamedTuple

import numpy as np

from emodels_pipeline.document.align import Rank, fold, link_target, ranked
from emodels_pipeline.document.dates import date_readings
from emodels_pipeline.document.document import Document
from emodels_pipeline.document.nodes import element_of, squeeze
from emodels_pipeline.document.page import Span
from emodels_pipeline.document.table import hashed
from emodels_pipeline.document.urls import linked_url
from emodels_pipeline.document.values import NUMBER, PLAIN_NUMBER, parse_price
from emodels_pipeline.fields.field import Field
from emodels_pipeline.fields.locator import PageTexts, Unseen

_CAPTION_LENGTH = 30
_CUE_LENGTH = 60
_HIDDEN_RANK = (1, True)
# A shorter text is inside a longer one by chance.
_MIN_PART_LENGTH = 6
_DIGITS = re.compile(r"\d+")
_URL = re.compile(r"(?:https?:|\.{0,2})/\S+|[\w%-][\w%./-]*\.(?:s?html?|php|aspx?|jpe?g|png|gif|webp)(?:\?\S*)?", re.I)
_LINK_KEYS = re.compile(r"href|src|srcset|poster|data-.+")
_VALUE_KEYS = re.compile(r"content|value|title|alt|datetime|aria-label|class|id|data-.+")


class ValuePlace(NamedTuple):
    """A visible place has a span, and so may a link. `start` is in the visible text, or near it. Data have no `row`.

    The hashes hold in this process only. `structure` is of the tags and classes around the place, its `details` of the
    text before it or its element's index too, and `node` of its caption and its whole text.
    """

    span: Span | None
    start: int
    row: int | None
    rank: Rank
    is_heading: bool
    structure: int
    details: tuple[int, ...]
    node: int

    @property
    def is_visible(self) -> bool:
        return self.rank != _HIDDEN_RANK


class PagePlaces:
    def __init__(self, document: Document, limit: int) -> None:
        """Of each value, at most `limit` places are found."""
        self.document, self.table, self._limit = document, document.table, limit
        self.find = cache(self._find)
        # An element's structure is that of its line of four, and its position that of three.
        table, parents = self.table, self.table.parents
        lines = [np.arange(len(table)), parents, parents[parents], parents[parents[parents]]]
        styles = np.array([*map(hash, zip(table.tags, table.names, strict=True))])
        self._structures = hashed(*(styles[rows] for rows in lines))
        self._positions = hashed(*(table.twins[0][rows] for rows in lines[:3]))
        self._in_heading = table.within(table.tagged("h1"))
        self._before = ["", *(node.text for node in document.nodes)]
        self._nodes = [*map(hash, zip(self._structures[table.owners], self._before, self._before[1:], strict=False))]

    def _find(self, text: str) -> list[ValuePlace]:
        """Return a value's visible places. Those in attributes and data count if it has none, or none that is sure."""
        places = [self._visible(rank, *place) for rank, place in ranked(self.document, text, self._limit)]
        if not places or is_short(text) or _URL.fullmatch(text):
            places += islice(self._hidden(text), self._limit)
        return places

    def at(self, span: Span) -> ValuePlace:
        """Return the place of a span that a selector gave."""
        if not self.document.nodes:
            return ValuePlace(span, 0, None, (0, False), False, 0, (0,), 0)
        return self._visible((-2, False), *self.document.text_range(span))._replace(span=span)

    def cues(self) -> dict[int, int]:
        """Map each short node, hashed as `ValuePlace.node` is, to a hash of its structure and its words."""
        nodes = zip(self._nodes, self._structures[self.table.owners], self.document.nodes, strict=True)
        short = ((key, structure, node.text) for key, structure, node in nodes if len(node.text) <= _CUE_LENGTH)
        return {key: hash((structure, _DIGITS.sub("", text))) for key, structure, text in short}

    def _visible(self, rank: Rank, start: int, end: int) -> ValuePlace:
        index = max(self.document.node_at(start), 0)
        node, row = self.document.nodes[index], int(self.table.owners[index])
        before = node.text[: start - node.offset].strip()
        caption = _DIGITS.sub("", (before if fold(before) else self._before[index])[-_CAPTION_LENGTH:])
        structure, is_heading = hash((self._structures[row], rank[0])), rank[0] == -2 and bool(self._in_heading[row])
        details = hash((structure, caption)), hash((structure, self._positions[row]))
        span = self.document.span(start, end)
        return ValuePlace(span, start, row, rank, is_heading, structure, details, self._nodes[index])

    def _hidden(self, text: str) -> Iterator[ValuePlace]:
        for label, field in self._spellings(text):
            for unseen in self.document.derived(PageTexts).unseen(label, field):
                if _is_meant(unseen, label, field):
                    span = link_target(self.document, label) if field.kind == "url" else None
                    row = self.table.rows.get(element_of(unseen.holder)) if isinstance(unseen.holder, str) else None
                    start, around = (0, 0) if row is None else (self.table.place(row)[0], self._structures[row])
                    key = hash((around, unseen.key))
                    yield ValuePlace(span, start, row, _HIDDEN_RANK, False, key, (key,), id(unseen.holder))

    def _spellings(self, text: str) -> Iterator[tuple[str, Field]]:
        """Yield a value as an amount, an address or a day, if it may be one, or else as a text."""
        if len(text) < 40 and NUMBER.fullmatch(text):
            amount = text if text.isdecimal() or PLAIN_NUMBER.fullmatch(text) else f"{parse_price(text)}"
            yield amount, Field("number", normalised=True)
        elif days := date_readings(text) if len(text) < 40 else ():
            yield from ((day.isoformat(), Field("date", normalised=True)) for day in days)
        else:
            if _URL.fullmatch(text) or ("/" in text and " " not in text):
                yield linked_url(self.document, text) or text, Field("url", normalised=True)
            if not _URL.fullmatch(text) or "schema.org/" in text:
                yield squeeze(text.rpartition("schema.org/")[2]), Field()


def _is_meant(unseen: Unseen, label: str, field: Field) -> bool:
    """Tell whether a value is all of a text that may be data, or a part that is not there by chance."""
    (holder, text, start, end), key = unseen, unseen.key
    is_term = text.endswith("schema.org/", 0, start)
    is_link = (is_term or field.kind == "url") and _LINK_KEYS.fullmatch(key)
    if isinstance(holder, str) and not (is_link or _VALUE_KEYS.fullmatch(key)):
        return False
    if key == "class" or "srcset" in key:
        return text[start - 1 : start] in " ," and text[end : end + 1] in " ,"
    is_long = field.kind == "date" or (field.kind == "text" and len(fold(label)) >= _MIN_PART_LENGTH)
    return is_long or ((start == 0 or is_term) and end == len(text))


def is_short(text: str) -> bool:
    """Tell a value that most pages have somewhere by chance."""
    return len(text.removesuffix(".0")) <= 3
