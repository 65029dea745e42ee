"""Telling pages apart: those that show an item, and those of one design."""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from operator import attrgetter
from typing import NamedTuple, Protocol, TypeAlias, TypeVar

from lxml.html import HtmlElement

from emodels_pipeline.document import Document, Evidence, Proof, Result

_FEWEST_CARDS = 3
_CARD_DEPTH = 6
_SAME_DESIGN = 0.5
_DIGITS = re.compile(r"\d+")

Design: TypeAlias = frozenset[tuple[str, str]]
"""The pairs of parent and child that a page is built from."""


class _Designed(Protocol):
    @property
    def design(self) -> Design: ...


P = TypeVar("P", bound=_Designed)


class _Card(NamedTuple):
    """A linked, repeated block, and whether all such blocks have a figure at the place in question."""

    block: HtmlElement
    has_figures: bool


def style_of(element: HtmlElement) -> str:
    """Return an element's tag and classes, less the numbers that differ from page to page."""
    return ".".join([str(element.tag), *sorted(_DIGITS.sub("", element.get("class", "")).split())])


def shows_item(document: Document, result: Result) -> bool:
    """Tell whether a page has values for two fields, or for the only one, that are not about a card in a list."""
    found = [name for name in result.evidence if result.item.get(name)]
    elements = {name: element_at(document, result.evidence[name]) for name in found}
    return are_an_item(elements, len(result.item))


def are_an_item(elements: Mapping[str, HtmlElement | None], field_count: int) -> bool:
    """Do as `shows_item`, given the element of each value that was found, where it has one."""
    cards = [None if element is None else _card_around(element) for element in elements.values()]
    # A row of a table of facts repeats too, but it holds one field, and its neighbours hold other kinds of value.
    fields_in = Counter(card.block for card in cards if card)
    own = sum(not card or (fields_in[card.block] == 1 and not card.has_figures) for card in cards)
    return own > 0 and own >= min(2, field_count)


def is_in_card(element: HtmlElement) -> bool:
    """Tell whether a figure is that of one linked block among several."""
    card = _card_around(element)
    return card is not None and card.has_figures


def element_at(document: Document, proof: Proof) -> HtmlElement | None:
    if not isinstance(proof, Evidence) or proof.start is None:
        return None
    index = bisect_right(document.nodes, proof.start, key=attrgetter("start")) - 1
    return document.nodes[max(index, 0)].element if document.nodes else None


def _card_around(element: HtmlElement) -> _Card | None:
    for block in islice((element, *element.iterancestors()), _CARD_DEPTH):
        places = list(_same_place_in_twins(element, block)) if _is_linked(block) else []
        if len(places) >= _FEWEST_CARDS:
            return _Card(block, all(_DIGITS.search(place.text_content()) for place in places))
    return None


def _same_place_in_twins(element: HtmlElement, block: HtmlElement) -> Iterator[HtmlElement]:
    """Yield an element's counterpart in its block, and in each linked sibling that is styled like that."""
    if (parent := block.getparent()) is None:
        return
    style, block_style = style_of(element), style_of(block)
    twins = [*islice((other for other in parent.iterchildren(str(block.tag)) if style_of(other) == block_style), 10)]
    for twin in filter(_is_linked, twins) if len(twins) >= _FEWEST_CARDS else ():
        yield from islice((other for other in twin.iter(str(element.tag)) if style_of(other) == style), 1)


def _is_linked(block: HtmlElement) -> bool:
    return next(block.iter("a"), None) is not None


def design_of(document: Document) -> Design:
    styles = {element: style_of(element) for element in document.tree.iter("*")}
    return frozenset((style, styles[child]) for parent, style in styles.items() for child in parent.iterchildren("*"))


def similarity(first: Design, second: Design) -> float:
    return len(first & second) / (len(first | second) or 1)


def by_design(pages: Sequence[P], fewest: int) -> Iterator[list[P]]:
    """Yield the groups of pages that are laid out alike, in order of their first page, until too few are left."""
    while len(pages) >= fewest:
        first, *others = pages
        alike = [first, *(page for page in others if similarity(page.design, first.design) >= _SAME_DESIGN)]
        pages = [page for page in others if page not in alike]
        yield alike


def larger_part(pages: Sequence[P]) -> list[P]:
    """Split pages that may be of two designs with one frame, and return the larger part, or nothing if all stay."""
    first = pages[0].design
    farthest = min((page.design for page in pages), key=lambda other: similarity(first, other))
    near = [page for page in pages if similarity(page.design, first) >= similarity(page.design, farthest)]
    far = [page for page in pages if page not in near]
    return max(near, far, key=len) if far else []
