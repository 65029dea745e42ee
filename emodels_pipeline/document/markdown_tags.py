"""The marks that each kind of tag leaves in the markdown."""

import re
from collections.abc import Callable
from functools import lru_cache
from urllib.parse import urljoin

from lxml.html import HtmlElement

from emodels_pipeline.document.markdown_text import TextWriter

# Deeper lists and quotes look like this level, which keeps the markdown's size linear in the page's.
_MAX_INDENT = 12

HEADINGS = frozenset({"h1", "h2", "h3", "h4", "h5", "h6"})
_EMPHASIS = {"b": "**", "strong": "**", "i": "_", "em": "_", "u": "_", "s": "~~", "del": "~~", "strike": "~~"}
BEFORE_BRACKET = frozenset({"p", "div", "dl", "dt", "style"})
_TIGHT_AFTER_EMPHASIS = HEADINGS | {"a", "code", "pre"}

_BRACKET = re.compile(r"[\\\[\]()]")
_NEEDS_ESCAPE = re.compile(r"[\\\[\]()\t]|  ")
_ROOTED = re.compile(r"(?:https?://|/)\w|javascript:|mailto:")
_ABSOLUTE_URL = re.compile(r"[a-zA-Z+]+://")
_PLAIN_URL = re.compile(r"(https?://[\w-][\w.:-]*+)?(?:/[\w%~+,=@-][\w%~+,=@.-]*+)*+/?(?:\?[\w%~+,=@.&/:-]++)?")


def _escape_attribute(value: str) -> str:
    if not _NEEDS_ESCAPE.search(value):
        return value
    return _BRACKET.sub(r"\\\g<0>", re.sub(r"[ \t]+", " ", value))


def _joined(url: str, reference: str) -> str:
    try:
        return urljoin(url, reference)
    except ValueError:
        return reference


@lru_cache(maxsize=4096)
def _resolved(url: str, reference: str) -> str:
    target = _joined(url, reference.strip())
    end = len(target)
    while target.endswith("%20", 0, end):
        end -= 3
    return _escape_attribute(target[:end])


class TagWriter(TextWriter):
    """A method, or a pair of them, for each kind of tag. `OPEN` and `CLOSE` say which."""

    def __init__(self, url: str) -> None:
        super().__init__()
        self.url = url
        self.origin = _joined(url, "/").removesuffix("/")
        self.is_on_web = self.origin.startswith(("http://", "https://"))
        self.tag = ""  # The last tag, opening or closing.
        self.emphasis_age = 0  # 2 for the first text after an opening mark, 1 for the next.
        self.links: list[str | None] = []
        self.unopened_link: str | None = None
        self.lists: list[int | None] = []  # The next item's number, or None for bullets.
        self.quotes = 0
        self.pre = 0
        self.verbatim: list[int] = []
        self.cells = 0
        self.readings = 0  # Ruby readings are set above their words, so they are no part of the visible text.
        self.in_cells = self.header_row = self.needs_rule = False

    def write_marked(self, data: str, words: str) -> tuple[int, int]:
        """Write a text that emphasis, a link or <pre> has a say in."""
        if self.emphasis_age and not self.pre:
            self.emphasis_age -= 1
            if self.emphasis_age:
                data = data.strip()
            elif data[0] not in ".!?" and self.tag not in _TIGHT_AFTER_EMPHASIS:
                data = " " + data
        if self.unopened_link is not None:
            if data == self.unopened_link == words and _ABSOLUTE_URL.match(data):
                self.unopened_link = self.links[-1] = None
                self.write(f"<{data}>")
                return self.length - len(data) - 1, self.length - 1
            self.open_bracket()
        return self.write_verbatim(data) if self.pre else self.write_words(data, words)

    def set_margin(self) -> None:
        self.margin = ">" * min(self.quotes, _MAX_INDENT) + (" " if self.quotes or self.pre else "")

    def paragraph(self, _: HtmlElement) -> None:
        self.breaks = 2

    def division(self, _: HtmlElement) -> None:
        if not self.links:
            self.breaks = 2

    def line(self, _: HtmlElement) -> None:
        self.end_line()

    def open_heading(self, element: HtmlElement) -> None:
        self.breaks = 2
        self.write("#" * int(str(element.tag)[1]) + " ")

    def line_break(self, _: HtmlElement) -> None:
        self.write(" \n> " if self.quotes else " \n" + self.margin)

    def rule(self, _: HtmlElement) -> None:
        self.breaks = 2
        self.write("* * *")
        self.breaks = 2

    def open_quote(self, _: HtmlElement) -> None:
        self.breaks = 2
        self.margin = self.margin.rstrip()
        self.write("> ")
        self.fresh = True
        self.quotes += 1
        self.set_margin()

    def close_quote(self, _: HtmlElement) -> None:
        self.quotes -= 1
        self.set_margin()
        self.breaks = 2

    def open_pre(self, _: HtmlElement) -> None:
        if not self.pre:
            self.verbatim.append(self.length)
        self.pre += 1
        self.pre_starts, self.emphasis_age, self.breaks = True, 0, 2
        self.set_margin()

    def close_pre(self, _: HtmlElement) -> None:
        self.pre -= 1
        if not self.pre:
            self.verbatim.append(self.length)
        self.emphasis_age, self.breaks = 0, 2
        self.set_margin()

    def open_emphasis(self, element: HtmlElement) -> None:
        mark = _EMPHASIS[str(element.tag)]
        self.write(" " + mark if self.glued and not self.pre else mark)
        self.emphasis_age = 2

    def close_emphasis(self, element: HtmlElement) -> None:
        self.write(_EMPHASIS[str(element.tag)])

    def open_code(self, _: HtmlElement) -> None:
        self.code += 1
        if not self.pre:
            self.write("`")

    def close_code(self, _: HtmlElement) -> None:
        self.code -= 1
        if not self.pre:
            self.write("`")

    def open_reading(self, _: HtmlElement) -> None:
        self.readings += 1

    def close_reading(self, _: HtmlElement) -> None:
        self.readings -= 1

    def quotation_mark(self, _: HtmlElement) -> None:
        self.write('"')

    def open_link(self, element: HtmlElement) -> None:
        href = element.get("href")
        self.unopened_link = None if href is None or href.startswith("#") else href
        self.links.append(self.unopened_link)

    def open_bracket(self) -> None:
        self.unopened_link = None
        self.write("[")

    def close_link(self, element: HtmlElement) -> None:
        href = self.links.pop()
        if href is None:
            return
        if self.unopened_link is not None:
            self.open_bracket()
        title = element.get("title")
        suffix = f' "{_escape_attribute(title)}"' if title and not title.isspace() else ""
        self.write(f"]({self.target(href)}{suffix})")

    def image(self, element: HtmlElement) -> None:
        source = element.get("src")
        if source is not None:
            alt = element.get("alt")
            self.write(f"![{_escape_attribute(alt) if alt else ''}]({self.target(source)})")

    def target(self, reference: str) -> str:
        # Most links need no normalising or escaping, and urljoin would cost more than the rest of the walk.
        if plain := _PLAIN_URL.fullmatch(reference):
            if plain[1]:
                return reference
            if reference.startswith("/"):
                return self.origin + reference
        return _resolved(self.origin if self.is_on_web and _ROOTED.match(reference) else self.url, reference)

    def open_list(self, element: HtmlElement) -> None:
        if not self.lists and self.tag not in ("ul", "ol"):
            self.breaks = 2
        start = element.get("start", "").strip()
        number = int(start) if re.fullmatch(r"-?\d{1,9}", start) else 1
        self.lists.append(number if element.tag == "ol" else None)

    def close_list(self, _: HtmlElement) -> None:
        self.lists.pop()
        if not self.lists:
            self.write("\n")

    def open_item(self, _: HtmlElement) -> None:
        self.end_line()
        bullet = "* "
        if self.lists and (number := self.lists[-1]) is not None:
            bullet = f"{number}. "
            self.lists[-1] = number + 1
        depth = min(len(self.lists), 1 if self.fresh else _MAX_INDENT)
        self.write(" " * (2 * depth - 1) + bullet)
        self.fresh = True

    def open_definition(self, _: HtmlElement) -> None:
        self.write(" ")

    def open_table(self, _: HtmlElement) -> None:
        self.needs_rule = True

    def open_row(self, _: HtmlElement) -> None:
        self.cells, self.header_row = 0, False
        self.write("| ")

    def open_cell(self, element: HtmlElement) -> None:
        if self.in_cells:
            self.write("| ")
        self.in_cells = True
        self.cells += 1
        self.header_row = self.header_row or element.tag == "th"

    def close_row(self, _: HtmlElement) -> None:
        self.in_cells = False
        self.write("|")
        self.end_line()
        if self.needs_rule and self.header_row:
            self.write("| " + "---|" * self.cells)
            self.end_line()
            self.needs_rule = False


_Handler = Callable[[TagWriter, HtmlElement], None]
_HANDLERS: list[tuple[str, _Handler | None, _Handler | None]] = [
    ("p", TagWriter.paragraph, TagWriter.paragraph),
    ("div", TagWriter.division, TagWriter.division),
    (" ".join(HEADINGS), TagWriter.open_heading, TagWriter.paragraph),
    ("br", TagWriter.line_break, None),
    ("hr", TagWriter.rule, None),
    ("blockquote", TagWriter.open_quote, TagWriter.close_quote),
    ("pre", TagWriter.open_pre, TagWriter.close_pre),
    (" ".join(_EMPHASIS), TagWriter.open_emphasis, TagWriter.close_emphasis),
    ("code kbd tt", TagWriter.open_code, TagWriter.close_code),
    ("rt rp", TagWriter.open_reading, TagWriter.close_reading),
    ("q", TagWriter.quotation_mark, TagWriter.quotation_mark),
    ("a", TagWriter.open_link, TagWriter.close_link),
    ("img", TagWriter.image, None),
    ("ul ol", TagWriter.open_list, TagWriter.close_list),
    ("li", TagWriter.open_item, TagWriter.line),
    ("dl", TagWriter.paragraph, None),
    ("dt", None, TagWriter.line),
    ("dd", TagWriter.open_definition, TagWriter.line),
    ("table", TagWriter.open_table, None),
    ("tr", TagWriter.open_row, TagWriter.close_row),
    ("td th", TagWriter.open_cell, None),
]
OPEN = {tag: opener for tags, opener, _ in _HANDLERS if opener for tag in tags.split()}
CLOSE = {tag: closer for tags, _, closer in _HANDLERS if closer for tag in tags.split()}
