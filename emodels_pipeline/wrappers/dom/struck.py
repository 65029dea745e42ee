"""Telling a price that is struck out from the one that holds."""

import re
from collections.abc import Iterable
from itertools import islice

from lxml.html import HtmlElement

from emodels_pipeline.wrappers.nodes import Node, element_of, is_attribute, lineage, text_of

_TAGS = ("del", "s", "strike")
_FORMER = re.compile(r"strike|crossed|(?<![a-z])(?:old|was|former|compare)(?![a-z])")
_REACH = 4
_NEIGHBOURS = 8


def is_struck(element: HtmlElement) -> bool:
    # A class speaks of a price only where the element holds nothing else: `has-old-price` is around both.
    is_alone = True
    for around in islice((element, *element.iterancestors()), _REACH):
        is_alone = is_alone and len(around) <= 1
        marks = f"{around.get('class', '')} {around.get('style', '')}".lower()
        if around.tag in _TAGS or "line-through" in marks or (is_alone and _FORMER.search(marks)):
            return True
    return False


def text_if(node: Node, *, struck: bool) -> str:
    """Return as much of a node's text as is struck out, or as is not. An attribute is neither, and stays whole."""
    if is_attribute(node):
        return text_of(node)
    element = element_of(node)
    if is_struck(element):
        return text_of(node) if struck else ""
    inside = [] if isinstance(node, str) else _struck_texts(node.iterdescendants("*"))
    if struck:
        return next(iter(inside), "")
    text = text_of(node)
    for former in inside:
        text = text.replace(former, "", 1).strip()
    return "" if not inside and any(map(_repeats_former, lineage(element)[: _REACH - 1])) else text


def _repeats_former(element: HtmlElement) -> bool:
    """Tell whether an element spells out the struck price before it, as "Original price was $14" does for the blind."""
    before = _struck_texts(islice(element.itersiblings("*", preceding=True), 1))
    return any(text_of(element).rstrip(".").endswith(f" {former}") for former in before)


def _struck_texts(elements: Iterable[HtmlElement]) -> list[str]:
    texts: list[str] = []
    for element in islice(elements, _NEIGHBOURS):
        text = text_of(element) if is_struck(element) else ""
        if text and not any(text in outer for outer in texts):
            texts.append(text)
    return texts
