"""A saved page for a browser to show: its tree as data, for `static/saved-page.js` to build.

Saved pages are untrusted. The browser never parses their HTML: it builds the nodes listed here, in a frame whose
policy allows no script and, unless the user asks for styles and images, no request.
"""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from lxml import etree
from lxml.html import HtmlElement

from emodels_pipeline.document import Document, Evidence
from emodels_pipeline.document.align import Slice, fold
from emodels_pipeline.document.urls import base_url

# These run code, load other documents, or make requests that no policy covers.
_LEFT_OUT = frozenset(
    {
        *("animate", "applet", "audio", "base", "embed", "fencedframe", "frame", "iframe", "meta"),
        *("noembed", "noframes", "script", "set", "template", "title", "track", "video"),
    }
)
_SHOWN_AS = {"html": "div", "body": "div", "head": "div", "form": "div", "object": "div", "noscript": "span"}
_ACTIVE_ATTRIBUTES = frozenset({"autofocus", "contenteditable", "download", "formaction", "ping", "target"})
# A shorter text is taken to be part of a long value only where the value goes on with it.
_DISTINCT_LENGTH = 20


class SavedPage:
    """A page as `saved-page.js` takes it."""

    def __init__(self, document: Document) -> None:
        self._document = document
        self._indexes: dict[HtmlElement, int] = {}
        self._nodes: list[dict[str, Any]] = []
        for root in (document.tree, *document.tree.itersiblings("html")):
            self._add_tree(root)

    def as_json(self) -> dict[str, Any]:
        """List the nodes in order, each with its parent's index. A visible text has its `offset` in `Document.text`."""
        return {"base": base_url(self._document), "nodes": self._nodes}

    def places(self, evidence: Evidence, value: object = None) -> list[dict[str, int]]:
        """Return where a value shows: slices of `Document.text`, or a node. There are none if it is not visible."""
        if evidence.start is not None and evidence.end is not None:
            start, end = self._document.text_range((evidence.start, evidence.end))
            is_long = isinstance(value, str) and "\n" in self._document.text[start:end]
            parts = self._parts_of(fold(str(value)), start, end) if is_long else []
            return [{"start": first, "end": last} for first, last in parts or [(start, end)] if first < last]
        if evidence.path and evidence.path.startswith("/"):
            with suppress(etree.XPathError):
                elements = self._document.tree.xpath(evidence.path.partition("/@")[0])
                return [{"node": self._indexes[element]} for element in elements if element in self._indexes][:1]
        return []

    def _parts_of(self, value: str, start: int, end: int) -> list[Slice]:
        """Leave out what stands among a text's lines and is no part of it, such as a byline or an advert."""
        document, position, is_open = self._document, 0, False
        parts: list[Slice] = []
        for node in document.nodes[document.node_at(start) : document.node_at(end - 1) + 1]:
            first, last = max(node.offset, start), min(node.offset + len(node.text), end)
            text = fold(document.text[first:last])
            found = value.find(text, position, None if len(text) >= _DISTINCT_LENGTH else position + len(text))
            if is_held := found >= 0 and bool(text or is_open):
                parts.append((parts.pop()[0] if is_open else first, last))
                position = found + len(text)
            is_open = is_held
        return parts

    def _add_tree(self, root: HtmlElement) -> None:
        walk = etree.iterwalk(root, events=("start", "end", "comment", "pi"))
        for event, element in walk:
            if event != "start":
                if (parent := element.getparent()) is not None:
                    self._add_text(element.tail, parent, self._document.nodes_in(element).stop)
            elif _is_left_out(element):
                walk.skip_subtree()
            else:
                self._add_element(element)
                self._add_text(element.text, element, self._document.nodes_in(element).start)

    def _add_element(self, element: HtmlElement) -> None:
        parent, tag = element.getparent(), str(element.tag)
        is_frame = element is self._document.tree or (tag == "body" and parent is self._document.tree)
        self._indexes[element] = len(self._nodes)
        self._nodes.append(
            {
                "parent": None if parent is None else self._indexes[parent],
                "tag": tag if is_frame else _SHOWN_AS.get(tag, tag),
                "attributes": dict(_passive_attributes(element)),
            }
        )

    def _add_text(self, text: str | None, parent: HtmlElement, index: int) -> None:
        """Add a text which, if it is visible, is the document's node at `index`."""
        if text:
            nodes = self._document.nodes
            is_visible = not text.isspace() and index < len(nodes) and nodes[index].element is parent
            place = {"offset": nodes[index].offset} if is_visible else {}
            self._nodes.append({"parent": self._indexes[parent], "text": text, **place})


def _is_left_out(element: HtmlElement) -> bool:
    return element.tag in _LEFT_OUT or (element.tag == "link" and "stylesheet" not in element.get("rel", "").lower())


def _passive_attributes(element: HtmlElement) -> Iterator[tuple[str, str]]:
    for name, value in element.items():
        if element.tag == "link" and name == "rel":
            yield name, "stylesheet"
        elif not name.startswith("on") and name not in _ACTIVE_ATTRIBUTES:
            yield name, value
