"""The tree of `BeautifulSoup(html, "html.parser")`, built several times as fast.

Plug-ins depend on how that parser nests faulty markup, so lxml's tree cannot stand in for it. This module reads the
markup on which every version of the parser agrees, and leaves a page with anything else to the parser itself.
"""

import re
from collections import Counter
from contextlib import suppress
from functools import lru_cache
from html import parser as html_parser
from html import unescape
from html.parser import HTMLParser
from typing import Any

from bs4 import BeautifulSoup, Comment, Tag
from bs4.element import AttributeDict, AttributeValueList, NavigableString, PreformattedString

_BLANKS = " \t\n\r\f"
_VALUE = r"""(?:"[^"]*+"|'[^']*+'|[^\s>"'=][^\s>]*+)"""
_ATTRIBUTE = re.compile(rf"([^\s/>=]++)(?:\s*+=\s*+({_VALUE}))?")
_TOKEN = re.compile(
    rf"""(?P<text>[^<]*+(?:<(?![a-zA-Z/!?])[^<]*+)*+)
    (?:<(?P<name>[a-zA-Z][^\s/>\0]*+)
        (?P<attributes>(?:[{_BLANKS}/]*+(?<=[{_BLANKS}/"'])[^\s/>=]++(?:[{_BLANKS}]*+=[{_BLANKS}]*+{_VALUE})?+)*+)
        (?P<closing>[{_BLANKS}/]*+)>
    |</(?P<end>[a-zA-Z][-.a-zA-Z0-9:_]*+)[{_BLANKS}]*+>
    |<!--(?!-?>)(?P<comment>(?:[^-]++|-(?!-[\s!]*+>))*+)-->
    |(?P<declaration><(?!!--)[!?][^>]*+>)
    |\Z)""",
    re.VERBOSE,
)
# The last choice is a `&#` that starts no number.
_REFERENCE = re.compile(r"&(?:#[0-9]++(?![a-fA-F])|#[xX][0-9a-fA-F]++|[a-zA-Z][-.a-zA-Z0-9]*+|#);?")
# Elements whose content is text. Which they are depends on the version of Python.
_RAW_TEXT = {name: re.compile(rf"</\s*{name}|\Z", re.IGNORECASE) for name in HTMLParser.CDATA_CONTENT_ELEMENTS}
_TEXT_ONLY = {"plaintext", *getattr(HTMLParser, "RCDATA_CONTENT_ELEMENTS", ())}
# So does whether `&copy=1` in an attribute is a reference.
_unescape_value = getattr(html_parser, "_unescape_attrvalue", unescape)


class _Irregular(Exception):
    """The page has markup that only the parser itself is sure to read as the parser does."""


def make_soup(html: str, parser: str = "html.parser") -> BeautifulSoup:
    """Return what `BeautifulSoup(html, parser)` returns, less the tags' line numbers."""
    if parser == "html.parser":
        with suppress(_Irregular):
            return _SoupBuilder().build(html)
    return BeautifulSoup(html, parser)


class _SoupBuilder:
    def __init__(self) -> None:
        self.soup = BeautifulSoup("", "html.parser")
        self.rules = self.soup.builder
        self.parent: Tag = self.soup
        self.last: Any = None
        self.open: Counter[str] = Counter()
        self.unclosed_void: Counter[str] = Counter()
        # For each open element: whether blanks are kept as they are, and the class of its strings.
        self.modes: list[tuple[bool, type[NavigableString]]] = [(False, NavigableString)]

    def build(self, html: str) -> BeautifulSoup:
        position, held = 0, ""
        while token := _TOKEN.match(html, position):
            text, name, attributes, closing, end, comment, declaration = token.groups()
            position = token.end()
            if "&" in text:
                # The parser takes a reference at the very end of a page for an unfinished one.
                if token.lastgroup == "text":
                    raise _Irregular
                text = _REFERENCE.sub(lambda match: _read_reference(match[0]), text)
            text, held = held + text, ""
            if end and self.unclosed_void.get(end := end.lower()):
                # The `</br>` of a `<br>` is dropped, and does not part the text around it.
                self.unclosed_void[end] -= 1
                held = text
                continue
            if text:
                self.add_string(text)
            if name:
                position = self.start(name.lower(), attributes, closing.endswith("/"), html, position)
            elif end:
                self.end(end)
            elif comment is not None:
                self.add_string(comment, Comment)
            elif declaration:
                self.add_string(*_read_declaration(declaration))
            else:
                return self.soup
        raise _Irregular

    def start(self, name: str, attributes: str, is_closed: bool, html: str, position: int) -> int:
        """Add an element, with its content if that is raw text, and return where to read on."""
        state, list_attributes = _blank_tag(name)
        tag = Tag.__new__(Tag)
        tag.__dict__ = state.copy()
        tag.contents = []
        tag.attrs = _read_attributes(attributes, list_attributes) if attributes else AttributeDict()
        if name == "meta":
            self.rules.set_up_substitutions(tag)
        self.append(tag)
        if is_closed:
            return position
        if tag.can_be_empty_element:
            self.unclosed_void[name] += 1
            return position
        keeps_blanks, string_class = self.modes[-1]
        keeps_blanks = keeps_blanks or name in self.rules.preserve_whitespace_tags
        self.modes.append((keeps_blanks, self.rules.string_containers.get(name, string_class)))
        self.open[name] += 1
        self.parent = tag
        return self.read_raw_text(name, html, position) if name in _RAW_TEXT or name in _TEXT_ONLY else position

    def read_raw_text(self, name: str, html: str, position: int) -> int:
        found = _RAW_TEXT[name].search(html, position) if name in _RAW_TEXT else None
        stop = found.start() if found else html.find("<", position)
        if name == "plaintext" or html[stop : stop + len(name) + 3].lower() != f"</{name}>":
            raise _Irregular
        if found and stop > position:
            self.add_string(html[position:stop])
        return stop if found else position

    def end(self, name: str) -> None:
        """Close the latest open element of this name, and all that are open inside it."""
        closed = None if self.open.get(name) else name
        while closed != name:
            closed = self.parent.name
            self.open[closed] -= 1
            self.modes.pop()
            self.parent = self.parent.parent  # type: ignore[assignment]

    def add_string(self, text: str, special_class: type[NavigableString] | None = None) -> None:
        keeps_blanks, string_class = self.modes[-1]
        if not keeps_blanks and not text.strip(_BLANKS):
            text = "\n" if "\n" in text else " "
        string = str.__new__(special_class or string_class, text)
        string.__dict__ = _BLANK_STRING.copy()
        self.append(string)

    def append(self, node: Tag | NavigableString) -> None:
        node.parent = self.parent
        if siblings := self.parent.contents:
            node.previous_sibling = sibling = siblings[-1]
            sibling.next_sibling = node
        siblings.append(node)
        if (last := self.last) is not None:
            node.previous_element = last
            last.next_element = node
        self.last = node


# Copying a blank node's state costs a tenth of running its constructor.
_BLANK_STRING = vars(NavigableString(""))


@lru_cache(maxsize=1024)
def _blank_tag(name: str) -> tuple[dict[str, Any], frozenset[str]]:
    """Return the state of a tag of this name, and the attributes of it that hold lists, as `class` does."""
    soup = BeautifulSoup("", "html.parser")
    lists = soup.builder.cdata_list_attributes
    return vars(Tag(soup, soup.builder, name)), frozenset({*lists["*"], *lists.get(name, ())})


def _read_attributes(markup: str, list_attributes: frozenset[str]) -> AttributeDict:
    attributes: dict[str, Any] = {}
    for name, value in _ATTRIBUTE.findall(markup):
        if value and value[0] in "\"'":
            value = value[1:-1]
        if "&" in value:
            value = _unescape_value(value)
        name = name.lower()
        attributes[name] = AttributeValueList(value.split()) if name in list_attributes else value
    return AttributeDict(attributes)


@lru_cache(maxsize=4096)
def _read_reference(reference: str) -> str:
    if reference in ("&#", "&#;") or len(reference) > 100:
        raise _Irregular
    return BeautifulSoup(f"<pre>{reference}</pre>", "html.parser").get_text()


@lru_cache(maxsize=64)
def _read_declaration(markup: str) -> tuple[str, type[NavigableString]]:
    """Return the text and the class of a doctype, a processing instruction or the like."""
    match BeautifulSoup(f"{markup}<html>", "html.parser").contents:
        case [PreformattedString() as declaration, Tag()]:
            return str(declaration), type(declaration)
    raise _Irregular
