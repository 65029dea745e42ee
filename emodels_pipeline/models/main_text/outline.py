"""A page's lines, and the elements around them, as arrays."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
from lxml.html import HtmlElement
from numpy.typing import NDArray

from emodels_pipeline.document.vocabulary import hints
from emodels_pipeline.fields.layout import ARTICLE, Layout

Indexes = NDArray[np.intp]
Numbers = NDArray[np.float64]

_INLINE = {"link": ("a",), "bold": ("b", "strong"), "italic": ("i", "em"), "control": ("button", "label", "time")}


@dataclass(frozen=True)
class Outline:
    """The elements are numbered from 0, the whole page, which is its own parent. A parent comes before its children."""

    texts: list[str]
    # For each line, the smallest element that holds all of it, and the share of it that is a link, hidden and so on.
    holders: Indexes
    shares: dict[str, Numbers]
    # For each element, its tag, the words of its attributes, its parent, and the range of its lines.
    tags: list[str]
    names: list[str]
    parents: Indexes
    firsts: Indexes
    stops: Indexes
    title_line: int
    description: str

    @classmethod
    def of(cls, layout: Layout) -> Self:
        """Outline a page that has some text."""
        document = layout.document
        starts = np.array([line.start for line in layout.lines])
        line_of = np.searchsorted(starts, [node.offset for node in document.nodes], "right") - 1
        holders = _holders(layout)
        numbers = _numbered(holders)
        parents = (element.getparent() for element in numbers)
        ranges = [range(len(document.nodes)), *map(document.nodes_in, numbers)]
        descriptions = (
            *layout.markup.meta("og:description", "description"),
            *layout.subject(ARTICLE).texts("description"),
        )
        return cls(
            texts=[document.text[line.start : line.end] for line in layout.lines],
            holders=np.array([numbers[holder] for holder in holders]),
            shares=_shares(layout, line_of),
            tags=["", *(str(element.tag) for element in numbers)],
            names=["", *(f"{hints(element)} {element.get('role', '')[:20]}" for element in numbers)],
            parents=np.array([0, *(0 if parent is None else numbers[parent] for parent in parents)]),
            firsts=line_of.take([nodes.start for nodes in ranges], mode="clip"),
            stops=line_of.take([nodes.stop - 1 for nodes in ranges], mode="clip") + 1,
            title_line=int(np.searchsorted(starts, layout.centre, "right")) - 1 if layout.heading else -1,
            description=" ".join(mention.value[:1000] for mention in descriptions[:3]),
        )

    def totals(self, values: Numbers) -> Numbers:
        """Add up a value of the lines for each element."""
        running = np.concatenate([[0], np.cumsum(values)])
        totals: Numbers = running[self.stops] - running[self.firsts]
        return totals

    def nearest(self, marked: NDArray[np.bool_]) -> Indexes:
        """For each element, return itself if it is marked, or else its nearest marked ancestor, or else 0."""
        nearest = np.where(marked, np.arange(len(marked)), self.parents)
        while not np.array_equal(farther := nearest[nearest], nearest):
            nearest = farther
        return nearest


def _holders(layout: Layout) -> list[HtmlElement]:
    holders = []
    for line in layout.lines:
        holder, last = layout.element_at(line.start), layout.index_at(line.end - 1)
        while layout.document.nodes_in(holder).stop <= last and (parent := holder.getparent()) is not None:
            holder = parent
        holders.append(holder)
    return holders


def _numbered(holders: Iterable[HtmlElement]) -> dict[HtmlElement, int]:
    numbers: dict[HtmlElement, int] = {}
    for holder in holders:
        unseen = []
        element: HtmlElement | None = holder
        while element is not None and element not in numbers:
            unseen.append(element)
            element = element.getparent()
        for element in reversed(unseen):
            numbers[element] = len(numbers) + 1
    return numbers


def _shares(layout: Layout, line_of: Indexes) -> dict[str, Numbers]:
    document = layout.document
    marked = {
        name: np.array([node.element in elements for node in document.nodes])
        for name, elements in (("aside", layout.aside), ("hidden", layout.hidden))
    }
    for name, tags in _INLINE.items():
        marked[name] = np.zeros(len(document.nodes), bool)
        for nodes in map(document.nodes_in, document.tree.iter(*tags)):
            marked[name][nodes.start : nodes.stop] = True
    lengths = np.array([len(node.text) for node in document.nodes])
    whole = np.bincount(line_of, lengths, len(layout.lines)).clip(1)
    return {name: np.bincount(line_of, lengths * mask, len(whole)) / whole for name, mask in marked.items()}
