"""Telling pages apart: those that show an item, and those of one design."""

import re
from collections.abc import Iterator, Sequence
from typing import Protocol, TypeAlias, TypeVar

from lxml.html import HtmlElement

from emodels_pipeline.document import Document

_SAME_DESIGN = 0.5
_DIGITS = re.compile(r"\d+")

Design: TypeAlias = frozenset[tuple[str, str]]
"""The pairs of parent and child that a page is built from."""


class _Designed(Protocol):
    @property
    def design(self) -> Design: ...


P = TypeVar("P", bound=_Designed)


def style_of(element: HtmlElement) -> str:
    """Return an element's tag and classes, less the numbers that differ from page to page."""
    return ".".join([str(element.tag), *sorted(_DIGITS.sub("", element.get("class", "")).split())])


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
