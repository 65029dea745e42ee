"""One walk of an HTML tree that gives its markdown, its visible text, and each text node's place in both.

The dialect is e-models', odd spacing included, since users' regexes depend on it; docs/selectors.md describes it.
"""

import re
from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import accumulate
from typing import NamedTuple

from lxml.html import HtmlElement

from emodels_pipeline.document.markdown_tags import BEFORE_BRACKET, CLOSE, HEADINGS, OPEN, TagWriter

# Records keep this with their markdown. Raise it whenever the same page would render differently.
RENDERER_VERSION = 1

BLOCK_TAGS = HEADINGS | {
    *("address", "article", "aside", "blockquote", "body", "br", "caption", "center", "dd", "details", "dialog"),
    *("dir", "div", "dl", "dt", "fieldset", "figcaption", "figure", "footer", "form", "header", "hgroup", "hr"),
    *("legend", "li", "main", "menu", "nav", "ol", "optgroup", "option", "p", "pre", "section", "select", "summary"),
    *("table", "tbody", "td", "textarea", "tfoot", "th", "thead", "tr", "ul"),
}
_MAYBE_UNSEEN = frozenset({"script", "style", "title", "noscript", "template", "iframe", "noembed", "noframes"})
_CONTROLS = "".join(map(chr, [*range(1, 9), *range(14, 28), 127]))
_NO_CONTROLS = str.maketrans("", "", _CONTROLS)
_LOOSE_COMMA = re.compile(r", (?<=\s, )")


@dataclass(slots=True, eq=False)
class TextNode:
    """A non-blank text node, with its whitespace collapsed, and its direct parent.

    `start` and `end` are its place in the markdown, and `offset` its place in the visible text.
    """

    text: str
    element: HtmlElement
    start: int
    end: int
    offset: int


class Rendering(NamedTuple):
    """What the walk gives. `firsts` and `stops` bound the indexes of the nodes under each element."""

    markdown: str
    text: str
    nodes: list[TextNode]
    firsts: dict[HtmlElement, int]
    stops: dict[HtmlElement, int]


def render(root: HtmlElement, url: str = "", until: Iterable[HtmlElement] = ()) -> Rendering:
    """Render a page's tree, making its links absolute against `url`. Stop after the tail of the last of `until`."""
    renderer, awaited = _Renderer(url), set(until)
    # The parser puts whatever follows a stray </html> beside the root, and browsers show it.
    for top in (root, *root.itersiblings("html")):
        renderer.walk(top, awaited)
    markdown = _tidy_commas(renderer.finish(), renderer.nodes, renderer.verbatim)
    return Rendering(markdown, "".join(renderer.text_parts), renderer.nodes, renderer.firsts, renderer.stops)


def _is_unseen(element: HtmlElement, tag: str) -> bool:
    if tag in ("script", "style"):
        return True
    if tag == "title":
        return next(element.iterancestors("svg"), None) is None
    if tag in ("noscript", "template"):
        parent = element.getparent()
        return parent is not None and parent.tag == "head"
    # A frame's fallback is not parsed, so any markup in it would come out as text.
    return "<" in (element.text or "")


def _without_controls(text: str, start: int, end: int) -> tuple[str, int, int]:
    """Return a text as a browser shows it, and its place in the markdown, which keeps control characters."""
    start += len(text) - len(text.lstrip(f" {_CONTROLS}"))
    end -= len(text) - len(text.rstrip(f" {_CONTROLS}"))
    return " ".join(text.translate(_NO_CONTROLS).split()), start, end


def _tidy_commas(markdown: str, nodes: list[TextNode], verbatim: list[int]) -> str:
    """Turn `A , B` into `A,B` outside <pre>, whose bounds are in `verbatim`, and move the nodes to match."""
    cuts: list[tuple[int, int]] = []
    kept, position = [], 0
    for match in _LOOSE_COMMA.finditer(markdown):
        comma = match.start()
        before = markdown[position:comma].rstrip()
        if position < comma and bisect_right(verbatim, comma) % 2 == 0:
            kept += [before, ","]
            cuts += [(position + len(before), comma), (comma + 1, comma + 2)]
            position = comma + 2
    if not cuts:
        return markdown
    ends = [end for _, end in cuts]
    removed = [0, *accumulate(end - start for start, end in cuts)]
    for node in nodes:
        node.start -= removed[bisect_right(ends, node.start)]
        node.end -= removed[bisect_right(ends, node.end)]
    return "".join(kept) + markdown[position:]


class _Renderer(TagWriter):
    """The walk, which notes each text's place as it is written."""

    def __init__(self, url: str) -> None:
        super().__init__(url)
        self.nodes: list[TextNode] = []
        self.firsts: dict[HtmlElement, int] = {}
        self.stops: dict[HtmlElement, int] = {}
        self.text_parts: list[str] = []
        self.text_length = 0
        self.separator = ""  # What the visible text owes before the next node.

    def walk(self, root: HtmlElement, awaited: set[HtmlElement]) -> None:  # noqa: C901
        """The hottest loop in the product. It is one function with no iterator, since each call would show."""
        nodes, firsts, stops, add_text = self.nodes, self.firsts, self.stops, self.add_text
        element, parents = root, [root]
        while True:
            tag: str = element.tag  # type: ignore[assignment]
            if type(tag) is str:
                firsts[element] = len(nodes)
                if tag not in _MAYBE_UNSEEN or not _is_unseen(element, tag):
                    if self.unopened_link is not None and tag not in BEFORE_BRACKET:
                        self.open_bracket()
                    if tag in OPEN:
                        OPEN[tag](self, element)
                    self.tag = tag
                    if tag in BLOCK_TAGS:
                        self.separator = "\n"
                    if data := element.text:
                        add_text(data, element)
                    if len(element):
                        parents.append(element)
                        element = element[0]
                        continue
            while True:
                stops[element] = len(nodes)
                if tag in CLOSE:
                    CLOSE[tag](self, element)
                self.tag = tag
                if tag in BLOCK_TAGS:
                    self.separator = "\n"
                if data := element.tail:
                    add_text(data, parents[-1])
                if element in awaited:
                    awaited.remove(element)
                    if not awaited:
                        return
                if element is root:
                    return
                if (following := element.getnext()) is not None:
                    element = following
                    break
                element = parents.pop()
                tag = element.tag  # type: ignore[assignment]

    def add_text(self, data: str, parent: HtmlElement) -> None:
        is_marked = self.emphasis_age or self.unopened_link is not None or self.pre
        if data.isspace():
            self.separator = self.separator or " "
            if is_marked:
                self.write_marked(data, "")
            else:
                self.space, self.glued = True, False
            return
        text = " ".join(data.split())
        start, end = self.write_marked(data, text) if is_marked else self.write_words(data, text)
        if not text.isprintable():
            text, start, end = _without_controls(text, start, end)
        if self.readings or not text:
            return
        offset = self.text_length
        if offset and (separator := self.separator or (" " if data[0].isspace() else "")):
            self.text_parts.append(separator)
            offset += 1
        self.nodes.append(TextNode(text, parent, start, end, offset))
        self.text_parts.append(text)
        self.text_length = offset + len(text)
        self.separator = " " if data[-1].isspace() else ""
