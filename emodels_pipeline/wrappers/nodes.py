"""What an XPath selects, an element or a text or attribute string, and the way from it to the page's text."""

from typing import TYPE_CHECKING, TypeAlias, cast

from lxml import etree
from lxml.html import HtmlElement

from emodels_pipeline.document import Document
from emodels_pipeline.document.markdown import BLOCK_TAGS

if TYPE_CHECKING:
    String: TypeAlias = etree._ElementUnicodeResult[HtmlElement]
else:
    String = str

Node: TypeAlias = HtmlElement | String

_SILENT = frozenset({"script", "style"})


def holder_of(node: Node) -> HtmlElement:
    """Return the element that lxml hangs a node on, which for a text is the one before it."""
    return cast(HtmlElement, node.getparent()) if isinstance(node, str) else node


def is_tail(node: Node) -> bool:
    return isinstance(node, str) and node.is_tail


def is_attribute(node: Node) -> bool:
    return isinstance(node, str) and node.is_attribute


def element_of(node: Node) -> HtmlElement:
    """Return an element itself, or the element that a text or an attribute belongs to."""
    return cast(HtmlElement, holder_of(node).getparent()) if is_tail(node) else holder_of(node)


def lineage(element: HtmlElement) -> list[HtmlElement]:
    """Return an element and its ancestors, from it upwards."""
    return [element, *element.iterancestors()]


def text_of(node: Node) -> str:
    """Return a node's text as `Document.text` has it: a line for each block, and single spaces."""
    if isinstance(node, str):
        return " ".join(node.split())
    if len(node) == 0:
        return " ".join((node.text or "").split())
    pieces = []
    for event, element in etree.iterwalk(node, events=("start", "end", "comment", "pi")):
        # The parser leaves no NUL in a text, so it can stand for a block's edge.
        if element.tag in BLOCK_TAGS:
            pieces.append("\0")
        if event == "start":
            pieces.append("" if element.tag in _SILENT else element.text or "")
        elif element is not node:
            pieces.append(element.tail or "")
    return "\n".join(" ".join(words) for line in "".join(pieces).split("\0") if (words := line.split()))


def text_before(node: Node) -> str:
    """Return the last text that comes before a node."""
    element: HtmlElement | None = holder_of(node)
    if is_tail(node) and (text := _last_text(holder_of(node))):
        return text
    while element is not None:
        for sibling in element.itersiblings(preceding=True):
            if text := text_of(sibling.tail or "") or _last_text(sibling):  # type: ignore[arg-type]
                return text
        element = element.getparent()
        if element is not None and (words := (element.text or "").split()):
            return " ".join(words)
    return ""


def _last_text(element: HtmlElement) -> str:
    if not isinstance(element.tag, str) or element.tag in _SILENT:
        return ""
    return next((" ".join(text.split()) for text in reversed([*element.itertext()]) if text.strip()), "")


def visible_nodes(document: Document, node: Node) -> range:
    """Return the indexes in `document.nodes` of a node's text. An attribute or a script has none."""
    if not isinstance(node, str):
        return document.nodes_in(node)
    if node.is_attribute or node.isspace():
        return range(0)
    around = document.nodes_in(holder_of(node))
    index = around.stop if node.is_tail else around.start
    shown = index < len(document.nodes) and document.nodes[index].element is element_of(node)
    return range(index, index + shown)


def path_of(node: Node, counterpart: HtmlElement | None = None) -> str:
    """Return the XPath of a node's element or attribute, or of its element's `counterpart` in another tree."""
    element = element_of(node) if counterpart is None else counterpart
    path = element.getroottree().getpath(element)
    return f"{path}/@{node.attrname}" if isinstance(node, str) and node.is_attribute else path
