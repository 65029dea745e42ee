"""Everything on a page that may be a field's value."""

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, compress, islice
from typing import Literal, NamedTuple, Self
from urllib.parse import unquote

import numpy as np
from lxml.html import HtmlElement

from emodels_pipeline.document import Document, TextNode
from emodels_pipeline.document.structured import Markup
from emodels_pipeline.document.subject import title_of
from emodels_pipeline.document.table import near
from emodels_pipeline.document.values import NUMBER
from emodels_pipeline.fields.field import Field
from emodels_pipeline.fields.layout import layout_of
from emodels_pipeline.models.features.data_keys import script_data
from emodels_pipeline.models.features.parts import PATTERNS, Part, date_parts, parts

# Of a longer page, the model reads the first 4,000 text nodes and the last 1,000.
FIRST_NODES, LAST_NODES = 4000, 1000
_MAX_HIDDEN = 400
_MAX_LINKS = 1000
_MAX_PARTS = 40
_MAX_BLOCK_NODES = 40
_MAX_BLOCK_LENGTH = 2000
# So many nodes stay at each end of a menu, and on each side of the title. A byline or a breadcrumb may lie there.
_AT_ENDS, _NEAR_TITLE = 5, 15

# A field with a role is the page's own item's, so it is in no aside. Any other may be in a footer.
Skipped = Literal["nothing", "menus", "asides"]

ALPHANUMERIC = re.compile(r"[^\W_]")
_LEADING_MARKS = re.compile(r"(?:[\s▢☐□✓✔•·●▪►»|:;,]|[-–—*](?=\s))*+")
_IS_ADDRESS = re.compile(r"https?://(?!schema\.org|\S*/(?:19|20)\d\d[/-])")
_TRAILING_MARKS = " \n•·|:;,–—-："
_VALUE_ATTRIBUTES = "//*/@datetime | //*[not(self::meta)]/@content | //abbr/@title | //time/@title | //span/@title"


@dataclass(slots=True)
class Candidate:
    """A visible candidate is `document.text[start:end]`. Any other has a `path` and a `key`, and a start of -1.

    `kind` is `node`, `block`, `line` or `value` for a whole, else what sort of part of `whole` it is, from `offset`.
    """

    text: str
    kind: str
    element: HtmlElement | None
    start: int = -1
    end: int = -1
    source: str = "text"
    path: str = ""
    key: str = ""
    whole: str = ""
    offset: int = 0


class Wanted(NamedTuple):
    """What a model's fields need beyond every page's candidates: links, the matches of patterns, and data."""

    visible_only: bool = False
    links: bool = False
    patterns: tuple[re.Pattern[str], ...] = ()
    data_keys: frozenset[str] = frozenset()
    skipped: Skipped = "nothing"

    @classmethod
    def by(
        cls,
        fields: Collection[Field],
        visible_only: bool = False,
        data_keys: Iterable[str] = (),
        all_have_roles: bool = False,
    ) -> Self:
        patterns = [_inside_text(field.pattern) for field in fields if field.pattern]
        patterns += [
            _inside_text("(?i)" + "|".join(map(re.escape, f.categories))) for f in fields if f.kind == "choice"
        ]
        typed = (field.finder() for field in fields)
        patterns += [pattern for pattern in typed if pattern and pattern not in (*PATTERNS.values(), NUMBER)]
        links = any(field.kind in ("url", "image") for field in fields)
        skipped: Skipped = "asides" if all_have_roles else "menus"
        if links or any(field.is_list for field in fields):
            skipped = "nothing"
        return cls(visible_only, links, tuple(dict.fromkeys(patterns)), frozenset(data_keys), skipped)


def _inside_text(pattern: str) -> re.Pattern[str]:
    """Return the pattern of a whole value as one that finds it between other words."""
    flags, body = re.fullmatch(r"((?:\(\?[a-zA-Z]+\))*)\^?(.*?)(?:(?<!\\)\$)?", pattern, re.DOTALL).groups()  # type: ignore[union-attr]
    return re.compile(rf"{flags}(?<!\w)(?:{body})(?!\w)")


def candidates(document: Document, wanted: Wanted) -> list[Candidate]:
    found: dict[tuple[int, int], Candidate] = {}
    wholes = list(_visible(document, wanted))
    for raw in chain(wholes, (part for whole in wholes for part in _parts_of(whole, document.locale, wanted))):
        if candidate := _trimmed(raw):
            found.setdefault((candidate.start, candidate.end), candidate)
    hidden = [] if wanted.visible_only else list(_hidden(document, wanted.data_keys))
    if wanted.skipped == "asides":
        hidden = [whole for whole in hidden if not _IS_ADDRESS.match(whole.text)]
    inside = (part for whole in hidden for part in _parts_of(whole, document.locale, wanted))
    hidden += [part for part in inside if 0 < len(part.text) < len(part.whole)]
    return [*found.values(), *hidden, *(islice(_links(document), _MAX_LINKS) if wanted.links else [])]


def _visible(document: Document, wanted: Wanted) -> Iterator[Candidate]:
    nodes = document.nodes if wanted.skipped == "nothing" else _outside_menus(document, wanted)
    if len(nodes) > FIRST_NODES + LAST_NODES:
        nodes = nodes[:FIRST_NODES] + nodes[-LAST_NODES:]
    yield from (Candidate(node.text, "node", node.element, node.offset, _end(node)) for node in nodes)
    yield from _blocks(document, nodes)
    yield from _lines(document, nodes)


def _outside_menus(document: Document, wanted: Wanted) -> list[TextNode]:
    """Leave out, before any feature is computed, the text that cannot be a value: a third of most pages."""
    table, layout = document.table, layout_of(document, wanted.visible_only)
    idle = table.within(table.tagged("a", "button", "option")) | (layout.is_aside & (wanted.skipped == "asides"))
    options = np.flatnonzero(table.tagged("option")).tolist()
    chosen = [row for row in options if table.elements[row].get("selected") is not None]
    is_idle, title = (idle & ~table.mask_of(chosen))[table.owners], layout.index_at(layout.centre)
    is_idle[max(title - _NEAR_TITLE, 0) : title + _NEAR_TITLE] = False
    return list(compress(document.nodes, near(np.pad(~is_idle, 1, constant_values=True), _AT_ENDS)[1:-1].tolist()))


def _end(node: TextNode) -> int:
    return node.offset + len(node.text)


def _blocks(document: Document, nodes: list[TextNode]) -> Iterator[Candidate]:
    seen: set[HtmlElement] = set()
    for node in nodes:
        element: HtmlElement | None = node.element
        while element is not None and element not in seen:
            seen.add(element)
            inside = document.nodes_in(element)
            if not 0 < len(inside) <= _MAX_BLOCK_NODES:
                break
            start, end = document.text_slice(inside)
            if end - start > _MAX_BLOCK_LENGTH or document.text.count("\n", start, end) > 4:
                break
            if len(inside) > 1:
                yield Candidate(document.text[start:end], "block", element, start, end)
            element = element.getparent()


def _lines(document: Document, nodes: list[TextNode]) -> Iterator[Candidate]:
    end = 0
    for node in nodes:
        if node.offset >= end:
            end = document.text.find("\n", node.offset)
            end = len(document.text) if end < 0 else end
            if _end(node) < end <= node.offset + _MAX_BLOCK_LENGTH:
                yield Candidate(document.text[node.offset : end], "line", node.element, node.offset, end)


def _parts_of(whole: Candidate, locale: str, wanted: Wanted) -> Iterator[Candidate]:
    if len(whole.text) < 4 or "\n" in whole.text or (whole.element is not None and whole.element.tag == "option"):
        return
    found: Iterator[Part] = date_parts(whole.text, locale)
    if not (whole.path and ("://" in whole.text or " " not in whole.text or len(whole.text) > 200)):
        found = chain(found, parts(whole.text))
    if whole.kind in ("block", "line"):
        found = (part for part in found if part[0] in ("date", "price", "captioned", "unnumbered"))
    if wanted.patterns:
        matches = (match for pattern in wanted.patterns for match in pattern.finditer(whole.text, 0, _MAX_BLOCK_LENGTH))
        found = chain(found, (("pattern", *match.span()) for match in matches))
    for kind, start, end in islice(found, _MAX_PARTS):
        place = (-1, -1) if whole.path else (whole.start + start, whole.start + end)
        yield Candidate(
            whole.text[start:end], kind, whole.element, *place, whole.source, whole.path, whole.key, whole.text, start
        )


def _trimmed(candidate: Candidate) -> Candidate | None:
    """Take bullets and separators off a candidate's ends."""
    text = candidate.text.rstrip(_TRAILING_MARKS)
    skipped = marks.end() if (marks := _LEADING_MARKS.match(text)) else 0
    candidate.text = text[skipped:]
    candidate.start += skipped
    candidate.offset += skipped
    candidate.end = candidate.start + len(candidate.text)
    return candidate if ALPHANUMERIC.search(candidate.text) else None


def _hidden(document: Document, data_keys: Collection[str]) -> Iterator[Candidate]:
    if title := title_of(document):
        yield Candidate(title, "value", None, source="title", path="//title", key="page title")
    if dates := re.search(r"/((?:19|20)\d\d[/-]\d\d[/-]\d\d)\b", unquote(document.url)):
        yield Candidate(dates[1], "value", None, source="url", path="url", key="url")
    attributes = sorted(key for key in data_keys if key.startswith("@"))
    in_scripts = script_data(document, data_keys) if len(data_keys) > len(attributes) else ()
    for source in (document.derived(Markup).values(), in_scripts):
        for datum in islice((datum for datum in source if len(datum.text) <= _MAX_BLOCK_LENGTH), _MAX_HIDDEN):
            yield Candidate(datum.text, "value", None, source=datum.source, path=datum.path, key=datum.key)
    yield from islice(_attributes(document, _VALUE_ATTRIBUTES, "attribute"), _MAX_HIDDEN)
    for attribute in attributes:
        yield from islice(_attributes(document, f"//*/{attribute}", "attribute"), _MAX_HIDDEN // 4)


def _links(document: Document) -> Iterator[Candidate]:
    return _attributes(document, "//a/@href | //img/@src | //img/@data-src", "link")


def _attributes(document: Document, xpath: str, source: str) -> Iterator[Candidate]:
    table = document.table
    for value in document.tree.xpath(xpath):
        if 0 < len(text := " ".join(value.split())) <= _MAX_BLOCK_LENGTH:
            element, name = value.getparent(), value.attrname
            path = f"{table.xpath(table.rows[element])}/@{name}"
            yield Candidate(text, "value", element, source=source, path=path, key=name)
