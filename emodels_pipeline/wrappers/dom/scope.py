"""Where `dom` rules look: a whole page, or one row of a list."""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias, cast

from lxml import etree
from lxml.html import HtmlElement

from emodels_pipeline.document import Document
from emodels_pipeline.document.nodes import JsonPart, Node, holder_of, is_tail
from emodels_pipeline.errors import EmodelsError
from emodels_pipeline.wrappers.dom.xpaths import compile_xpath, split_at_anchor

Selection: TypeAlias = Sequence[Node | JsonPart]

# lxml takes time in the square of their number to pass elements to an XPath.
_MOST_ANCHORS = 200


class DomScope(NamedTuple):
    """A `row` of the tree ends where the rows beside it begin. A row of a list in a script is `data` instead."""

    document: Document
    row: HtmlElement | None = None
    previous: HtmlElement | None = None
    next: HtmlElement | None = None
    data: JsonPart | None = None

    def select(self, xpath: str) -> list[Node]:
        if self.row is None:
            return self.document.derived(_select_in_page, xpath)
        nodes = _run(compile_xpath(xpath), self.row, xpath)
        return nodes if xpath[0] == "." else [node for node in nodes if self.reaches(node)]

    def reaches(self, node: Node) -> bool:
        """Tell whether a node is in this row, or beside it and no further off than the next row."""
        if self.row is None or (parent := self.row.getparent()) is None:
            return True
        holder = holder_of(node)
        if holder is parent:
            return isinstance(node, str) and node.is_text and self.previous is None
        top = next((top for top in (holder, *holder.iterancestors()) if top.getparent() is parent), None)
        if top is None or top is self.row:
            return top is not None
        if top is self.previous or top is self.next:
            return top is self.previous is holder and is_tail(node)
        places = self.document.derived(_places_of_children, parent)
        before = -1 if self.previous is None else places.get(self.previous, -1)
        after = len(places) if self.next is None else places.get(self.next, len(places))
        return before < places[top] < after

    def rows(self, selection: Selection) -> list["DomScope"]:
        elements = [None, *(node for node in selection if isinstance(node, HtmlElement)), None]
        neighbours = zip(elements[1:-1], elements, elements[2:], strict=False)
        in_tree = [DomScope(self.document, row, previous, following) for row, previous, following in neighbours]
        return in_tree or [DomScope(self.document, data=part) for part in selection if isinstance(part, JsonPart)]


def _places_of_children(_: Document, parent: HtmlElement) -> dict[HtmlElement, int]:
    """lxml's `index` walks the children, which for each row of a long list would take quadratic time."""
    return {child: index for index, child in enumerate(parent)}


def _select_in_page(document: Document, xpath: str) -> list[Node]:
    """The routes that a learner tries share a few anchors, and searching the page for those takes most of the time."""
    if split := split_at_anchor(xpath):
        anchors = document.derived(_select_in_page, split[0])
        if len(anchors) <= _MOST_ANCHORS:
            return anchors and _run(split[1], document.tree, xpath, anchors=anchors)
    return _run(compile_xpath(xpath), document.tree, xpath)


def _run(compiled: etree.XPath, start: HtmlElement, xpath: str, **variables: Any) -> list[Node]:
    try:
        return cast("list[Node]", compiled(start, **variables))
    except etree.XPathError as error:
        raise EmodelsError(f"The wrapper's XPath {xpath} fails: {error}. Correct it, or learn again.") from error
