"""Running XPaths, of the subset that a wrapper file may hold, on a whole page or in one row of a list."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple, TypeAlias, cast

from lxml import etree
from lxml.html import HtmlElement

from emodels_pipeline.document import Document
from emodels_pipeline.document.nodes import JsonPart, Node, holder_of, is_tail
from emodels_pipeline.errors import EmodelsError

Selection: TypeAlias = Sequence[Node | JsonPart]

# lxml takes time in the square of their number to pass elements to an XPath.
_MOST_ANCHORS = 200
_MAX_LENGTH = 2000
_MAX_SEARCHES = 3
_FUNCTIONS = frozenset(
    {"concat", "contains", "last", "name", "node", "normalize-space", "not", "position", "starts-with", "text"}
)
_LITERAL = re.compile(r"\"[^\"]*\"|'[^']*'")
_CALL = re.compile(r"(?<![\w.-])([\w.-]++)\s*\(")
_PREFIX_OR_VARIABLE = re.compile(r"\$|(?<!:):(?!:)")
_SEARCH = re.compile(r"//|descendant|ancestor|following|preceding")
_INNERMOST_PREDICATE = re.compile(r"\[[^\[\]]*\]")
_UNORDERED_SEARCH = re.compile(r"//(?=[\w*-]+(?:\[(?:@|contains\(|normalize-space\()[^\[\]]*\])+(?:/|$))")
_ANCHOR = re.compile(r"//[\w-]+(?:\[[^\[\]]*\])*(?=/)")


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
    if split := _split_at_anchor(xpath):
        anchors = document.derived(_select_in_page, split[0])
        if len(anchors) <= _MOST_ANCHORS:
            return anchors and _run(split[1], document.tree, xpath, anchors=anchors)
    return _run(compile_xpath(xpath), document.tree, xpath)


def _run(compiled: etree.XPath, start: HtmlElement, xpath: str, **variables: Any) -> list[Node]:
    try:
        return cast("list[Node]", compiled(start, **variables))
    except etree.XPathError as error:
        raise EmodelsError(f"The wrapper's XPath {xpath} fails: {error}. Correct it, or learn again.") from error


@lru_cache(maxsize=4096)
def compile_xpath(xpath: str) -> etree.XPath:
    """Compile an XPath, or raise ValueError if it is malformed or could call out or run for very long."""
    _check_limits(_without_literals(xpath))
    try:
        compiled = _compiled(xpath)
        selects_nodes = isinstance(compiled(etree.Element("html")), list)
    except etree.XPathError as error:
        raise ValueError(f"it is not valid XPath ({error})") from error
    if not selects_nodes:
        raise ValueError("the XPath selects no nodes")
    return compiled


@lru_cache(maxsize=4096)
def _split_at_anchor(xpath: str) -> tuple[str, etree.XPath] | None:
    """Split a checked XPath into its opening search for some elements, and the way on from those, as `$anchors`."""
    bare = _without_literals(xpath)
    if "|" in bare or not (anchor := _ANCHOR.match(bare)):
        return None
    return xpath[: anchor.end()], _compiled(f"$anchors{xpath[anchor.end() :]}")


def _without_literals(xpath: str) -> str:
    return _LITERAL.sub(lambda match: "'" * len(match[0]), xpath)


def _compiled(xpath: str) -> etree.XPath:
    # libxml2 takes several times longer over `//p[@a]` than over the equivalent `/descendant::p[@a]`.
    for search in reversed([*_UNORDERED_SEARCH.finditer(_without_literals(xpath))]):
        xpath = f"{xpath[: search.start()]}/descendant::{xpath[search.end() :]}"
    return etree.XPath(xpath, regexp=False)


def _check_limits(bare: str) -> None:
    if len(bare) > _MAX_LENGTH:
        raise ValueError(f"an XPath may have {_MAX_LENGTH:,} characters")
    if unknown := set(_CALL.findall(bare)) - _FUNCTIONS - {"and", "or"}:
        raise ValueError(f"an XPath may call only {', '.join(sorted(_FUNCTIONS))}, and not {min(unknown)}")
    if _PREFIX_OR_VARIABLE.search(bare):
        raise ValueError("an XPath may have no variables or namespaces")
    if len(_SEARCH.findall(bare)) > _MAX_SEARCHES:
        raise ValueError(f"an XPath may search with // or a long axis {_MAX_SEARCHES} times")
    while predicates := "".join(_INNERMOST_PREDICATE.findall(bare)):
        if "/" in predicates or ".." in predicates or "::" in predicates:
            raise ValueError("an XPath's predicates may look only at the node, its attributes and its children")
        bare = _INNERMOST_PREDICATE.sub("", bare)
