"""Telling a price that is struck out from the one that holds."""

import re
from collections.abc import Iterable
from functools import cache
from itertools import chain, islice

from lxml.html import HtmlElement

from emodels_pipeline.document import Document
from emodels_pipeline.document.nodes import Node, element_of, is_attribute, lineage, text_of

_TAGS = ("del", "s", "strike")
_FORMER = re.compile(r"strike|crossed|(?<![a-z])(?:old|was|former|compare)(?![a-z])")
_REACH = 4
_NEIGHBOURS = 8


class StruckText:
    """What is struck out on one page. Rules ask about the same elements again and again, so answers are kept."""

    def __init__(self, _: Document) -> None:
        self.is_struck = cache(_is_struck)
        self._repeats_former = cache(self._spells_out_former)

    def text(self, node: Node, struck: bool | None) -> str:
        """Return as much of a node's text as is struck out, or as is not. An attribute is neither, and stays whole."""
        if struck is None or is_attribute(node):
            return text_of(node)
        element = element_of(node)
        if self.is_struck(element):
            return text_of(node) if struck else ""
        inside = [] if isinstance(node, str) else self._struck_texts(node.iterdescendants("*"))
        if struck:
            return next(iter(inside), "")
        text = text_of(node)
        for former in inside:
            text = text.replace(former, "", 1).strip()
        return "" if text and not inside and self._repeats_former(element) else text

    def _spells_out_former(self, element: HtmlElement) -> bool:
        """Tell whether a text spells out the struck price before it, as "Original price was $14" does."""
        return any(
            text_of(around).rstrip(".").endswith(f" {former}")
            for around in lineage(element)[: _REACH - 1]
            for former in self._struck_texts(islice(around.itersiblings("*", preceding=True), 1))
        )

    def _struck_texts(self, elements: Iterable[HtmlElement]) -> list[str]:
        texts: list[str] = []
        for element in filter(self.is_struck, islice(elements, _NEIGHBOURS)):
            if (text := text_of(element)) and not any(text in outer for outer in texts):
                texts.append(text)
        return texts


def _is_struck(element: HtmlElement) -> bool:
    # A class speaks of a price only where the element holds nothing else: `has-old-price` is around both.
    is_alone = True
    for around in islice(chain([element], element.iterancestors()), _REACH):
        is_alone = is_alone and len(around) <= 1
        marks = f"{around.get('class', '')} {around.get('style', '')}".lower()
        if around.tag in _TAGS or "line-through" in marks or (is_alone and _FORMER.search(marks)):
            return True
    return False
