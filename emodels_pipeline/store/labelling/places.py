"""Every place where a page has a value, described so that it can be recognised on the site's other pages."""

import re
from collections.abc import Hashable, Iterator
from contextlib import suppress
from decimal import Decimal
from functools import cached_property
from typing import NamedTuple
from urllib.parse import urljoin

from lxml.html import HtmlElement
from w3lib.url import safe_url_string

from emodels_pipeline.document.align import Rank, fold, link_target, ranked
from emodels_pipeline.document.dates import date_readings
from emodels_pipeline.document.document import Document
from emodels_pipeline.document.page import Span
from emodels_pipeline.document.scripts import script_values
from emodels_pipeline.document.structured import structured_values
from emodels_pipeline.document.urls import base_url
from emodels_pipeline.document.values import NUMBER, PLAIN_NUMBER, parse_price

_ANCESTORS = 4
_CAPTION_LENGTH = 30
_CUE_LENGTH = 60
_HIDDEN_RANK = (1, True)
# A shorter text is inside a longer one by chance.
_MIN_PART_LENGTH = 6
_DIGITS = re.compile(r"\d+")
_URL = re.compile(r"(?:https?:|\.{0,2})/\S+|[\w%-][\w%./-]*\.(?:s?html?|php|aspx?|jpe?g|png|gif|webp)(?:\?\S*)?", re.I)
_LINK_ATTRIBUTES = re.compile(r"href|src|srcset|poster|data-.*(src|url|href|image|original|zoom|lazy).*")
_VALUE_ATTRIBUTES = re.compile(r"content|value|title|alt|datetime|aria-label|class|id|data-.+")


class ValuePlace(NamedTuple):
    """A visible place has a span, and so may a link. `start` is in the visible text, or near it.

    The hashes hold in this process only. `structure` is of the tags and classes around the place, `caption` of the text
    before it too, `position` of its element's index too, and `node` of its caption and its whole text.
    """

    span: Span | None
    start: int
    rank: Rank
    is_heading: bool
    structure: int
    caption: int
    position: int
    node: int

    @property
    def is_visible(self) -> bool:
        return self.rank != _HIDDEN_RANK


class _HiddenValue(NamedTuple):
    text: str
    key: str
    element: HtmlElement | None


class PagePlaces:
    def __init__(self, document: Document, limit: int) -> None:
        """Of each value, at most `limit` places are found."""
        self.document = document
        self.elements: dict[ValuePlace, HtmlElement] = {}
        self._limit = limit
        self._found: dict[str, list[ValuePlace]] = {}
        self._structures: dict[tuple[HtmlElement, int], int] = {}

    def find(self, text: str) -> list[ValuePlace]:
        """Return a value's visible places. Those in attributes and data count if it has none, or none that is sure."""
        if text not in self._found:
            places = [self._visible(rank, *place) for rank, place in ranked(self.document, text, self._limit)]
            if not places or is_short(text) or _URL.fullmatch(text):
                places += self._hidden_places(text)
            self._found[text] = places
        return self._found[text]

    def at(self, span: Span) -> ValuePlace:
        """Return the place of a span that a selector gave."""
        start, end = self.document.text_range(span)
        if not self.document.nodes:
            return ValuePlace(span, 0, (0, False), False, 0, 0, 0, 0)
        place = self._visible((-2, False), start, end)
        self.elements[place._replace(span=span)] = self.elements[place]
        return place._replace(span=span)

    @cached_property
    def heading(self) -> str:
        """The text of the first `h1` that has any."""
        inside = (nodes for element in self.document.tree.iter("h1") if (nodes := self.document.nodes_in(element)))
        return next((self.document.text[slice(*self.document.text_slice(nodes))] for nodes in inside), "")

    def cues(self) -> dict[int, int]:
        """Map each short node, hashed as `ValuePlace.node` is, to a hash of its structure and its words."""
        return {
            self._node_hash(index): hash((self._structure(node.element), _DIGITS.sub("", node.text)))
            for index, node in enumerate(self.document.nodes)
            if len(node.text) <= _CUE_LENGTH
        }

    def _visible(self, rank: Rank, start: int, end: int) -> ValuePlace:
        nodes = self.document.nodes
        index = max(self.document.node_at(start), 0)
        element = nodes[index].element
        before = nodes[index].text[: start - nodes[index].offset].strip()
        caption = before if fold(before) else self._text_before(index)
        structure = hash((self._structure(element), rank[0]))
        place = ValuePlace(
            span=self.document.span(start, end),
            start=start,
            rank=rank,
            is_heading=rank[0] == -2 and next(element.iterancestors("h1"), element).tag == "h1",
            structure=structure,
            caption=hash((structure, _DIGITS.sub("", caption[-_CAPTION_LENGTH:]))),
            position=hash((structure, *_indexes(element))),
            node=self._node_hash(index),
        )
        self.elements[place] = element
        return place

    def _text_before(self, index: int) -> str:
        return self.document.nodes[index - 1].text if index else ""

    def _node_hash(self, index: int) -> int:
        node = self.document.nodes[index]
        return hash((self._structure(node.element), self._text_before(index), node.text))

    def _structure(self, element: HtmlElement | None, depth: int = _ANCESTORS) -> int:
        if element is None or not depth:
            return 0
        if (element, depth) not in self._structures:
            names = f"{element.get('class', '')}#{element.get('id', '')}@{element.get('itemprop', '')}"
            above = self._structure(element.getparent(), depth - 1)
            self._structures[element, depth] = hash((element.tag, _DIGITS.sub("", names), above))
        return self._structures[element, depth]

    def _hidden_places(self, text: str) -> list[ValuePlace]:
        is_url = bool(_URL.fullmatch(text))
        url = self._absolute(text) if is_url or ("/" in text and " " not in text) else None
        found = self._links.get(url, []) if url else []
        found = found or [entry for key in self._keys(text) for entry in self._hidden.get(key, ())]
        if not (found or is_url) and len(key := fold(text)) >= _MIN_PART_LENGTH:
            found = [entries[0] for whole, entries in self._hidden.items() if isinstance(whole, str) and key in whole]
        span = link_target(self.document, url) if url and found else None
        return [self._hidden_place(entry, span) for entry in found[: self._limit]]

    def _hidden_place(self, entry: _HiddenValue, span: Span | None) -> ValuePlace:
        structure = hash((self._structure(entry.element), entry.key))
        start = 0
        if entry.element is not None and (first := self.document.nodes_in(entry.element).start):
            start = self.document.nodes[min(first, len(self.document.nodes) - 1)].offset
        place = ValuePlace(span, start, _HIDDEN_RANK, False, structure, structure, structure, id(entry))
        if entry.element is not None:
            self.elements[place] = entry.element
        return place

    def _keys(self, text: str) -> set[Hashable]:
        """Return what the spellings of one value share: its letters and digits, its amount, its day or its address."""
        if len(text) < 40 and NUMBER.fullmatch(text):
            return {Decimal(text) if PLAIN_NUMBER.fullmatch(text) else parse_price(text)}
        if _URL.fullmatch(text):
            return {("url", self._absolute(text)), *([fold(text.rpartition("/")[2])] if "schema.org/" in text else [])}
        return {fold(text) or text, *(date_readings(text) if len(text) < 40 else ())}

    @cached_property
    def _hidden(self) -> dict[Hashable, list[_HiddenValue]]:
        data = [*structured_values(self.document), *script_values(self.document)]
        entries = [_HiddenValue(datum.text, datum.key, None) for datum in data]
        entries.append(_HiddenValue(self.document.tree.findtext(".//title") or "", "title", None))
        for entry in self._attributes(_VALUE_ATTRIBUTES):
            words = entry.text.split() if entry.key == "class" else [entry.text.strip()]
            entries += [entry._replace(text=word) for word in words]
        index: dict[Hashable, list[_HiddenValue]] = {}
        keys: dict[str, set[Hashable]] = {}
        for entry in entries:
            if entry.text not in keys:
                keys[entry.text] = self._keys(entry.text)
            for key in keys[entry.text]:
                index.setdefault(key, []).append(entry)
        return index

    @cached_property
    def _links(self) -> dict[str, list[_HiddenValue]]:
        index: dict[str, list[_HiddenValue]] = {}
        for entry in self._attributes(_LINK_ATTRIBUTES):
            for reference in re.split(r" \S+,\s*| \S+$", entry.text) if "srcset" in entry.key else [entry.text]:
                index.setdefault(self._absolute(reference), []).append(entry)
        return index

    def _attributes(self, names: re.Pattern[str]) -> Iterator[_HiddenValue]:
        for element in self.document.tree.iter("*"):
            yield from (_HiddenValue(text, name, element) for name, text in element.items() if names.fullmatch(name))

    def _absolute(self, reference: str) -> str:
        with suppress(ValueError):
            return safe_url_string(urljoin(self.document.derived(base_url), reference.strip()))
        return reference


def is_short(text: str) -> bool:
    """Tell a value that most pages have somewhere by chance."""
    return len(text.removesuffix(".0")) <= 3


def _indexes(element: HtmlElement) -> Iterator[int]:
    for child in (element, *element.iterancestors())[:3]:
        if (parent := child.getparent()) is not None:
            yield parent.index(child)
