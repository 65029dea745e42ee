"""A simple tree for a page of which only the markdown was kept."""

import re
from html import escape

from lxml.html import HtmlElement

from emodels_pipeline.document.markdown import Rendering, render
from emodels_pipeline.document.tree import parse_html

_LINE = re.compile(
    r"^[> ]*+(?:(?P<rule>\* \* \*$|\| (?:---\|)++$)|(?P<heading>#{1,6} )|(?P<item>(?:\* |\d++\. )++)|(?P<row>\| ?))?"
    r"(?P<rest>.*)",
    re.MULTILINE,
)
_TARGET = r"(?:\\.|[^\\()])*+"
_MARK = re.compile(
    rf"\\.|!\[(?P<alt>(?:\\.|[^\\\[\]])*+)\]\((?P<src>{_TARGET})\)|\]\((?P<href>{_TARGET})\)"
    r"|\[|\*\*|~~|`|(?<![^\W_])_|_(?![^\W_])|\|"
)
_ESCAPE = re.compile(r"\\([\\`*_{}\[\]()#+\-.!])")
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1b\x7f\ufffe\uffff]")
_TAGS = {"**": "strong", "_": "em", "~~": "s", "`": "code"}


def read_markdown(markdown: str) -> tuple[HtmlElement, Rendering]:
    """Return a tree with an element for each line, and a rendering whose nodes point into `markdown` as it is."""
    builder = _Builder(markdown)
    for line in _LINE.finditer(markdown):
        builder.add_line(line)
    tree = parse_html(f"<html><body>{''.join(builder.html)}</body></html>", "The markdown")
    rendering = render(tree)
    for node, (start, end) in zip(rendering.nodes, builder.places, strict=True):
        node.start, node.end = start, end
    return tree, rendering._replace(markdown=markdown)


def _as_html(markdown: str) -> str:
    return escape(_CONTROL.sub("\ufffd", re.sub(r"\s", " ", _ESCAPE.sub(r"\1", markdown))))


class _Builder:
    """HTML in which each stretch of text between two marks is one text node, and the places of these."""

    def __init__(self, markdown: str) -> None:
        self.markdown = markdown
        self.html: list[str] = []
        self.places: list[tuple[int, int]] = []
        self.container = ""

    def add_line(self, line: re.Match[str]) -> None:
        if not line[0].strip():
            self.enter("")
        elif line["row"]:
            self.enter("table")
            self.add_block("<tr><td>", line, "</td></tr>")
        elif line["item"]:
            self.enter("ul" if line["item"].startswith("*") else "ol")
            self.add_block("<li>", line, "</li>")
        elif not line["rule"]:
            self.enter("")
            tag = f"h{len(line['heading']) - 1}" if line["heading"] else "p"
            self.add_block(f"<{tag}>", line, f"</{tag}>")

    def enter(self, container: str) -> None:
        if container != self.container:
            self.html += [self.container and f"</{self.container}>", container and f"<{container}>"]
            self.container = container

    def add_block(self, opening: str, line: re.Match[str], closing: str) -> None:
        self.html.append(opening)
        position, end = line.span("rest")
        active: dict[str, None] = {}
        link: int | None = None
        for mark in _MARK.finditer(self.markdown, position, end):
            if mark[0][0] == "\\" or (mark[0] == "|" and not line["row"]):
                continue
            if mark[0] == "[" and (link is not None or not self.opens_link(mark.end(), end)):
                continue
            self.add_text(position, mark.start(), active)
            position = mark.end()
            if mark[0] in _TAGS:
                active = dict.fromkeys(sorted(active.keys() ^ {_TAGS[mark[0]]}))
            elif mark[0] == "[":
                link = len(self.html)
                self.html.append("")
            elif mark["src"] is not None:
                self.html.append(f'<img src="{_as_html(mark["src"])}" alt="{_as_html(mark["alt"])}">')
            elif mark["href"] is not None and link is not None:
                self.html[link] = f'<a href="{_as_html(mark["href"].partition(" ")[0])}">'
                self.html.append("</a>")
                link = None
            elif mark[0] == "|" and position < end:
                self.html.append("</td><td>")
        self.add_text(position, end, active)
        self.html.append(closing)

    def opens_link(self, start: int, end: int) -> bool:
        """Tell a link's bracket from one in the text, as in `[1]`. A link may close on a later line."""
        closing = self.markdown.find("]", start, min(end, start + 2000))
        return start == end or (closing >= 0 and self.markdown.startswith("](", closing))

    def add_text(self, start: int, end: int, tags: dict[str, None]) -> None:
        source = self.markdown[start:end]
        if content := source.strip():
            start += source.index(content)
            self.places.append((start, start + len(content)))
        if source:
            opening, closing = "".join(f"<{tag}>" for tag in tags), "".join(f"</{tag}>" for tag in reversed(tags))
            # The comment keeps this text apart from the next, whatever the mark between them became.
            self.html.append(f"{opening}{_as_html(source)}{closing}<!---->")
