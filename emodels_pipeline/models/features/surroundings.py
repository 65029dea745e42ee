"""Where a candidate stands: the elements around it, and the texts beside it."""

import re
from bisect import bisect_right
from collections import defaultdict
from functools import lru_cache
from typing import NamedTuple
from zlib import crc32

from lxml.html import HtmlElement

from emodels_pipeline.document import Document
from emodels_pipeline.document.vocabulary import name_words
from emodels_pipeline.models.features.candidates import ALPHANUMERIC, Candidate

_REGIONS = {
    "link": "a",
    "bold": "b strong th dt label",
    "item": "li",
    "ordered": "ol",
    "cell": "td dd",
    "paragraph": "p",
    "navigation": "nav menu",
    "header": "header",
    "footer": "footer",
    "aside": "aside figure blockquote",
    "control": "button select option textarea",
    "main": "main article",
    "struck": "s del strike",
    "time": "time",
    "hidden": "noscript template svg dialog",
}
REGIONS = tuple(_REGIONS)
_REGION_BITS = {tag: 1 << bit for bit, tags in enumerate(_REGIONS.values()) for tag in tags.split()}
_HIDDEN = 1 << REGIONS.index("hidden")
_HEADINGS = {f"h{level}": 7 - level for level in range(1, 7)}
_UNDISPLAYED = re.compile(r"display: ?none")
_NAMING = ("itemprop", "class", "id", "rel", "name", "data-testid")
_CAPTION_LENGTH = 40
_MOST_COLUMNS = 100


class Place(NamedTuple):
    """An element in its tree. `path` hashes the tags and first classes above it, and `names` holds their words."""

    depth: int = 0
    heading: int = 0
    regions: int = 0
    path: int = 0
    tags: tuple[str, ...] = ()
    names: tuple[str, ...] = ()
    twin_index: int = 0
    twins: int = 0
    is_last_twin: bool = False


@lru_cache(8192)
def _step(tag: str, first_class: str) -> bytes:
    return " ".join([tag, *name_words(first_class)]).encode()


@lru_cache(8192)
def _distinct_words(names: str) -> str:
    return " ".join(dict.fromkeys(name_words(names)))


class Surroundings:
    """One page's places and captions, each worked out once."""

    def __init__(self, document: Document, visible_only: bool) -> None:
        self._document = document
        self._attributes = _NAMING[1:] if visible_only else _NAMING
        self._places: dict[HtmlElement | None, Place] = {None: Place()}
        self._twins: dict[HtmlElement, dict[HtmlElement, tuple[int, int]]] = {}
        self._offsets = [node.offset for node in document.nodes]
        self._worded = [index for index, node in enumerate(document.nodes) if ALPHANUMERIC.search(node.text)]
        in_headings = {index for heading in document.tree.iter(*_HEADINGS) for index in document.nodes_in(heading)}
        self._headings = [index for index in self._worded if index in in_headings]

    def place(self, element: HtmlElement | None) -> Place:
        if known := self._places.get(element):
            return known
        unplaced, above = [], element
        while above is not None and above not in self._places:
            unplaced.append(above)
            above = above.getparent()
        for inner in reversed(unplaced):
            self._places[inner] = self._place_under(self._places[inner.getparent()], inner)
        return self._places[element]

    def _place_under(self, parent: Place, element: HtmlElement) -> Place:
        tag, attributes = str(element.tag), dict(element.items())
        hidden = "hidden" in attributes or ("style" in attributes and _UNDISPLAYED.search(attributes["style"]))
        # The names of `<html>` and `<body>` describe the page.
        naming = attributes if parent.depth > 1 else {}
        names = " ".join([naming[name][:80] for name in self._attributes if name in naming])
        index, twins = self._rank_among_twins(element)
        # An element that is alone of its tag takes its place in a series from its parent, as the <p> in an <li> does.
        series = (index, twins, index == twins - 1) if twins > 1 else parent[-3:]
        return Place(
            parent.depth + 1,
            _HEADINGS.get(tag, parent.heading),
            parent.regions | _REGION_BITS.get(tag, 0) | (_HIDDEN if hidden else 0),
            crc32(_step(tag, naming.get("class", "").partition(" ")[0][:500]), parent.path),
            (tag, *parent.tags[:3]),
            (_distinct_words(names), *parent.names[:5]),
            *series,
        )

    def _rank_among_twins(self, element: HtmlElement) -> tuple[int, int]:
        parent = element.getparent()
        # Asking lxml for a parent's length would walk all its children, for each of them.
        if parent is None or (element.getprevious() is None and element.getnext() is None):
            return 0, 1
        if parent not in self._twins:
            by_tag = defaultdict(list)
            for child in parent:
                by_tag[child.tag].append(child)
            self._twins[parent] = {
                twin: (index, len(twins)) for twins in by_tag.values() for index, twin in enumerate(twins)
            }
        return self._twins[parent][element]

    def nodes_of(self, candidate: Candidate) -> tuple[int, int]:
        """Return the indexes of a candidate's first and last text nodes, or of those nearest to its element."""
        if candidate.start >= 0:
            return bisect_right(self._offsets, candidate.start) - 1, bisect_right(self._offsets, candidate.end - 1) - 1
        if candidate.element is None:
            return -1, -1
        inside = self._document.nodes_in(candidate.element)
        return min(inside.start, len(self._offsets) - 1), inside.stop - 1

    def neighbour(self, node: int, step: int) -> int:
        """Return the index of the text node with words that is `step` such nodes away, or -1."""
        position = bisect_right(self._worded, node - (step < 0)) + step - (step > 0)
        return self._worded[position] if node >= 0 and 0 <= position < len(self._worded) else -1

    def heading_above(self, node: int) -> int:
        position = bisect_right(self._headings, node - 1)
        return self._headings[position - 1] if position else -1

    def text_of(self, node: int) -> str:
        return self._document.nodes[node].text if node >= 0 else ""

    def caption(self, candidate: Candidate, first: int) -> str:
        """Return the words just before a candidate."""
        before = candidate.whole[max(candidate.offset - _CAPTION_LENGTH, 0) : candidate.offset]
        if ALPHANUMERIC.search(before):
            return before.rstrip()
        return self.text_of(self.neighbour(first, -1))[-_CAPTION_LENGTH:]

    def following(self, candidate: Candidate, last: int) -> str:
        """Return the words just after a candidate."""
        after = candidate.whole[candidate.offset + len(candidate.text) :][:_CAPTION_LENGTH]
        return after if ALPHANUMERIC.search(after) else self.text_of(self.neighbour(last, 1))[:_CAPTION_LENGTH]

    def column_heading(self, element: HtmlElement | None) -> str:
        """Return the text of the header cell over the table cell that holds an element."""
        if element is None or "td" not in self.place(element).tags[:2]:
            return ""
        cell = element if element.tag == "td" else next(element.iterancestors("td"))
        table = next(cell.iterancestors("table"), None)
        row = None if table is None else next(table.iter("tr"), None)
        column, columns = self._rank_among_twins(cell)
        if row is None or columns < 2 or columns > _MOST_COLUMNS or len(row) != columns or row[0].tag != "th":
            return ""
        inside = self._document.nodes_in(row[column])
        return self.text_of(inside[0])[:_CAPTION_LENGTH] if inside else ""
