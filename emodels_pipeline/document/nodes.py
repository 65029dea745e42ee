"""What a selector gives, an element, a text or attribute string or a part of a script, and the way to its text."""

from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, TypeAlias, cast

from lxml import etree
from lxml.html import HtmlElement

from emodels_pipeline.document.document import Document
from emodels_pipeline.document.javascript import Tree
from emodels_pipeline.document.markdown import BLOCK_TAGS
from emodels_pipeline.document.scripts import Script, Steps, children

if TYPE_CHECKING:
    String: TypeAlias = etree._ElementUnicodeResult[HtmlElement]
else:
    String = str

Node: TypeAlias = HtmlElement | String

_SILENT = frozenset({"script", "style"})


@dataclass(slots=True)
class JsonPart:
    """A part of a script's tree, and the way to it."""

    script: Script
    steps: Steps
    tree: Tree

    def __eq__(self, other: object) -> bool:
        return isinstance(other, JsonPart) and (self.script[:2], self.steps) == (other.script[:2], other.steps)

    def __hash__(self) -> int:
        return hash(self.steps)

    @property
    def path(self) -> str:
        return self.script.path(self.steps)

    def lineage(self) -> list["JsonPart"]:
        """Return this part and those that hold it, from it upwards."""
        line = [JsonPart(self.script, (), self.script.tree)]
        for step in self.steps:
            line += line[-1].children(step)
        return line[::-1]

    def children(self, only: str | int | None = None) -> list["JsonPart"]:
        """Return all the parts in this one, or the one under a key or an index."""
        entries = children(self.tree) if only is None else []
        if only is not None and isinstance(self.tree, list if isinstance(only, int) else dict):
            with suppress(LookupError):
                entries = [(only, self.tree[only])]  # type: ignore[index]
        return [JsonPart(self.script, (*self.steps, step), tree) for step, tree in entries]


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


def first_style(element: HtmlElement) -> str:
    return f"{element.tag!s}.{element.get('class', '').partition(' ')[0]}"


def squeeze(text: str) -> str:
    return " ".join(text.split())


def text_of(node: Node) -> str:
    """Return a node's text as `Document.text` has it: a line for each block, and single spaces."""
    if isinstance(node, str) or len(node) == 0:
        return squeeze(node if isinstance(node, str) else node.text or "")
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
    if is_tail(node) and (text := _last_text(holder_of(node))):
        return text
    for element, parent in pairwise(lineage(holder_of(node))):
        for sibling in element.itersiblings(preceding=True):
            if text := squeeze(sibling.tail or "") or _last_text(sibling):
                return text
        if text := squeeze(parent.text or ""):
            return text
    return ""


def _last_text(element: HtmlElement) -> str:
    if not isinstance(element.tag, str) or element.tag in _SILENT:
        return ""
    return next(filter(None, map(squeeze, reversed([*element.itertext()]))), "")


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
