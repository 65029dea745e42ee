"""Following a loader's value back through its processors, to the place on the page that its selector took it from."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import pairwise
from typing import Any, NamedTuple

from lxml.html import HtmlElement
from parsel import Selector

from emodels_pipeline.document import Document, Span
from emodels_pipeline.document.align import Slice, find, fold

STRING_OF = re.compile(r"\s*(normalize-space|string)\((.*)\)\s*", re.DOTALL)


class Traced(NamedTuple):
    """A string at some stage of loading, and the slice of the markdown that it came from."""

    text: str
    span: Span | None


class Selected(NamedTuple):
    """What an XPath gave: an `element` of Scrapy's tree, or a string `node` that lxml hangs on it."""

    element: HtmlElement
    node: Any
    text: str

    def slices(self, document: Document) -> tuple[Slice | None, Slice | None]:
        """Return the slice of the visible text that is this node, and the one that its element holds."""
        if (twin := twin_of(self.element, document)) is None:
            return None, None
        inside = document.nodes_in(twin)
        around = document.text_slice(inside) if inside else None
        if self.node is self.element:
            return around if twin.text_content() == self.text else None, around
        index = inside.stop if getattr(self.node, "is_tail", False) else inside.start
        is_text = getattr(self.node, "is_text", False) or getattr(self.node, "is_tail", False)
        if is_text and index < len(document.nodes) and document.nodes[index].text == " ".join(self.text.split()):
            return document.text_slice(range(index, index + 1)), around
        return None, around


def twin_of(element: HtmlElement, document: Document) -> HtmlElement | None:
    """Find the element at the same place in a document's tree. A spider may have changed its own."""
    *line, root = element, *element.iterancestors()
    # What follows a stray </html> has a root of its own.
    roots = [document.tree, *document.tree.itersiblings("html")]
    with suppress(IndexError):
        twin = roots[len(list(root.itersiblings("html", preceding=True)))]
        for parent, child in pairwise([root, *reversed(line)]):
            twin = twin[parent.index(child)]
        return twin
    return None


def select(context: Selector, query: str, options: Mapping[str, Any]) -> Iterator[Selected]:
    """Yield the non-blank results of an XPath. Scrapy's own strings do not remember where they were."""
    variables = {name: value for name, value in options.items() if name != "re"}
    variables["namespaces"] = context.namespaces | (options.get("namespaces") or {})
    for node in _evaluate(context.root, query, **variables) if isinstance(context.root, HtmlElement) else ():
        if isinstance(node, HtmlElement):
            selected = Selected(node, node, node.text_content())
        else:
            owner = node.getparent() if hasattr(node, "getparent") else None
            selected = Selected(context.root if owner is None else owner, node, str(node))
        if selected.text.strip():
            yield selected


def _evaluate(root: HtmlElement, query: str, **options: Any) -> list[Any]:
    result = root.xpath(query, **options)
    if isinstance(result, str) and (call := STRING_OF.fullmatch(query)):
        return _evaluate(root, call[2].strip() or ".", **options)[:1]
    return result if isinstance(result, list) else [result]


def trace_selected(nodes: Sequence[Selected], values: Sequence[str], document: Document) -> list[Traced]:
    """Place the values that processors made of these nodes. One from an attribute or a script may be visible too."""
    slices = [node.slices(document) for node in nodes]
    sources = [Traced(node.text, own and document.span(*own)) for node, (own, _) in zip(nodes, slices, strict=True)]
    traced = trace(sources, values, document)
    if nodes and all(source.span for source in sources):
        return traced
    near = [around for _, around in slices if around]
    return [value if value.span else Traced(value.text, _elsewhere(document, value.text, near)) for value in traced]


def trace(sources: Sequence[Traced], values: Sequence[str], document: Document | None = None) -> list[Traced]:
    """Place the values that one step kept, cut, joined or rewrote. With no `document`, it cannot place a cut."""
    equal: dict[str, list[Span | None]] = {}
    for source in reversed(sources):
        equal.setdefault(_squeezed(source.text), []).append(source.span)
    traced, position = [], 0
    for index, value in enumerate(values):
        own = sources[index : index + 1] if len(values) == len(sources) else sources
        if same := equal.get(_squeezed(value)):
            span = same.pop() if len(same) > 1 else same[0]
        elif document:
            span = _cut(document, value, own, position) or _cut(document, value, sources, position)
            span = span or _rewritten(value, own)
        else:
            span = _rewritten(value, own) if len(values) <= len(sources) else None
        position = span.end if span else position
        traced.append(Traced(value, span))
    return traced


def _squeezed(text: str) -> str:
    return "".join(text.split())


def _cut(document: Document, value: str, sources: Sequence[Traced], position: int) -> Span | None:
    """Find where the sources spell a value, if possible after `position`."""
    bounds = [document.text_range(source.span) for source in sources if source.span]
    spans = [document.span(*place) for place in find(document, value) if _is_inside(place, bounds)] if bounds else []
    return min(spans, key=lambda span: span.start < position, default=None)


def _rewritten(value: str, sources: Sequence[Traced]) -> Span | None:
    """Place a value that the page does not spell: over the sources that it has in it, or else at the first."""
    joined = [source.span for source in sources if source.span and fold(source.text) in fold(value)]
    if joined:
        return Span(min(span.start for span in joined), max(span.end for span in joined))
    return sources[0].span if sources else None


def _elsewhere(document: Document, value: str, near: Sequence[Slice]) -> Span | None:
    place = min(find(document, value), key=lambda place: not _is_inside(place, near), default=None)
    return place and document.span(*place)


def _is_inside(place: Slice, bounds: Sequence[Slice]) -> bool:
    """Tell whether both ends of a place are within bounds, though not the same ones."""
    return all(any(start <= edge <= end for start, end in bounds) for edge in place)
