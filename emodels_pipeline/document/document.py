"""A page parsed once: its tree, its markdown, its visible text, and the way between the three."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable
from functools import cached_property
from operator import attrgetter
from typing import TYPE_CHECKING, Any, TypeVar, cast

from lxml.html import HtmlElement

from emodels_pipeline.document.from_markdown import read_markdown
from emodels_pipeline.document.markdown import Rendering, TextNode, render
from emodels_pipeline.document.page import Page, Span
from emodels_pipeline.document.tree import parse_html
from emodels_pipeline.errors import PageError

if TYPE_CHECKING:
    from emodels_pipeline.document.table import NodeTable

T = TypeVar("T")

MAX_PAGE_BYTES = 20_000_000

_BINARY_TYPE = re.compile(r"\s*(image|audio|video|font)/|\s*application/(pdf|zip|gzip)", re.IGNORECASE)
_BINARY_START = re.compile(r"%PDF-|[^<]{0,256}?[\x00-\x08\x0e-\x1a]")
# Countries' domains that are sold to everyone, and so say nothing of a site's readers.
_GENERIC_DOMAINS = frozenset({"ai", "cc", "co", "fm", "gg", "io", "ly", "me", "sh", "so", "to", "tv", "ws"})
_OG_LOCALE = "string(head/meta[@property='og:locale']/@content)"
_OFFSET, _START, _END = attrgetter("offset"), attrgetter("start"), attrgetter("end")


def _language_tag(text: str) -> str:
    return text.strip().lower().replace("_", "-")


class Document:
    """A page's one parse. Everything is computed on first use, which raises `PageError` if it cannot be read."""

    def __init__(self, page: Page) -> None:
        self.page = page
        self.url = page.url
        self._positions: dict[TextNode, list[int]] = {}
        self._derived: dict[object, Any] = {}

    def derived(self, make: Callable[..., T], *arguments: object) -> T:
        """Return `make(self, *arguments)`, which is worked out once for all who read this page."""
        if (key := (make, *arguments)) not in self._derived:
            self._derived[key] = make(self, *arguments)
        return cast(T, self._derived[key])

    def drop_derived(self) -> None:
        """What is derived points back here, so without this the tree outlives its use until a full collection."""
        self._derived.clear()

    @cached_property
    def tree(self) -> HtmlElement:
        """The root of the tree that Scrapy's selectors see. It is shared, so change only a copy."""
        if self.page.is_markdown:
            return self._from_markdown[0]
        self._check_size()
        html = self.page.decode()
        opening = html[:1024].lstrip("\x00\ufeff \t\r\n")
        if not opening.startswith("<") and (_BINARY_TYPE.match(self.page.content_type) or _BINARY_START.match(opening)):
            raise PageError(f"{self._name} is not a web page but a PDF, an image or other binary data. Give HTML.")
        return parse_html(html, self._name)

    @cached_property
    def metadata(self) -> dict[str, list[HtmlElement]]:
        """The elements that describe the page, by their tags. Each search of a tree passes all of it."""
        found: dict[str, list[HtmlElement]] = {tag: [] for tag in ("title", "h1", "meta", "link", "base", "script")}
        for element in self.tree.iter(*found):
            found[str(element.tag)].append(element)
        return found

    @cached_property
    def markdown(self) -> str:
        return self._rendering.markdown

    @cached_property
    def text(self) -> str:
        """The visible text with no marks: a line for each block or cell, and single spaces."""
        return self._rendering.text

    @cached_property
    def nodes(self) -> list[TextNode]:
        """The non-blank text nodes, in order."""
        return self._rendering.nodes

    @cached_property
    def table(self) -> "NodeTable":
        """The elements, text nodes and lines as columns."""
        # Spiders and wrappers do without it, and so without NumPy.
        from emodels_pipeline.document.table import NodeTable

        return NodeTable(self.tree, self._rendering)

    @cached_property
    def locale(self) -> str:
        """The declared language and its country, as `en-gb`. Where it names none, `og:locale` or the domain may."""
        declared = _language_tag(self.tree.get("lang", ""))
        stated = _language_tag(cast(str, self.tree.xpath(_OG_LOCALE)))
        language, _, country = stated.partition("-")
        # Content management systems state en_US unless they are told otherwise.
        if declared in ("", language) and country not in ("", "us"):
            return stated
        domain = self.page.site.rpartition(".")[2] if "." in self.page.site else ""
        if "-" in declared or len(domain) != 2 or not domain.isalpha() or domain in _GENERIC_DOMAINS:
            return declared
        return f"{declared or 'en'}-{'gb' if domain == 'uk' else domain}"

    def opening(self, elements: Iterable[HtmlElement]) -> "Document":
        """Return the page as far as the last of some elements. Its offsets are the whole page's, and cost less."""
        if self.page.is_markdown or "_rendering" in vars(self):
            return self
        opening = Document(self.page)
        opening.tree, opening._rendering = self.tree, render(self.tree, self.url, elements)
        return opening

    def nodes_in(self, element: HtmlElement) -> range:
        """Return the indexes of the nodes under an element. If it has none, the empty range is still at its place."""
        stop = self._rendering.stops.get(element, 0)
        return range(self._rendering.firsts.get(element, stop), stop)

    def node_at(self, offset: int) -> int:
        """Return the index of the node that an offset of `text` is in, or comes after."""
        return bisect_right(self.nodes, offset, key=_OFFSET) - 1

    def text_slice(self, indexes: range) -> tuple[int, int]:
        """Return the slice of `text` that some of the nodes, at least one, make up."""
        last = self.nodes[indexes[-1]]
        return self.nodes[indexes[0]].offset, last.offset + len(last.text)

    def span(self, start: int, end: int) -> Span:
        """Return the slice of the markdown that shows `text[start:end]`, less any whitespace around it."""
        piece = self.text[start:end]
        start, end = start + len(piece) - len(piece.lstrip()), start + len(piece.rstrip())
        if not self.nodes:
            return Span(0, 0)
        first = self.nodes[self.node_at(start)]
        opening = first.start if start == first.offset else self._position(first, start - first.offset)
        if end <= start:
            return Span(opening, opening)
        last = self.nodes[bisect_left(self.nodes, end, key=_OFFSET) - 1]
        whole = end == last.offset + len(last.text)
        return Span(opening, last.end if whole else self._position(last, end - last.offset - 1) + 1)

    def text_range(self, span: tuple[int, int]) -> tuple[int, int]:
        """Return the slice of `text` that a slice of the markdown shows. It is empty for marks or a URL alone."""
        first = bisect_right(self.nodes, span[0], key=_END)
        last = bisect_left(self.nodes, span[1], key=_START) - 1
        if first == len(self.nodes):
            return len(self.text), len(self.text)
        start = self._offset(self.nodes[first], span[0])
        piece = self.text[start : self._offset(self.nodes[last], span[1])] if first <= last else ""
        start += len(piece) - len(piece.lstrip())
        return start, start + len(piece.strip())

    def _position(self, node: TextNode, index: int) -> int:
        """Return where a character of a node is in the markdown."""
        if index >= len(node.text):
            return node.end
        return node.start + index if self._is_plain(node) else self._align(node)[index]

    def _offset(self, node: TextNode, position: int) -> int:
        """Return where the text is at a position of the markdown, keeping within a node."""
        if self._is_plain(node):
            return node.offset + min(max(position - node.start, 0), len(node.text))
        return node.offset + bisect_left(self._align(node), position)

    def _is_plain(self, node: TextNode) -> bool:
        return node.end - node.start == len(node.text) and self.markdown.startswith(node.text, node.start)

    def _align(self, node: TextNode) -> list[int]:
        """Place each character of a node that the markdown spells with escapes, margins or other whitespace."""
        if node not in self._positions:
            positions, position = [], node.start
            for character in node.text:
                if character != " ":
                    position = max(position, self.markdown.find(character, position, node.end))
                positions.append(min(position, node.end - 1))
                position += character != " "
            self._positions[node] = positions
        return self._positions[node]

    @cached_property
    def _rendering(self) -> Rendering:
        return self._from_markdown[1] if self.page.is_markdown else render(self.tree, self.url)

    @cached_property
    def _from_markdown(self) -> tuple[HtmlElement, Rendering]:
        self._check_size()
        return read_markdown(self.page.body.decode(errors="replace"))

    @property
    def _name(self) -> str:
        return f"The page {self.url}".rstrip()

    def _check_size(self) -> None:
        if (size := len(self.page.body)) > MAX_PAGE_BYTES:
            raise PageError(
                f"{self._name} has {size:,} bytes; the limit is {MAX_PAGE_BYTES:,}. Split it or leave it out."
            )
