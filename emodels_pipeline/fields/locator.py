"""Finding a known value on a page, which may spell it in another way, or have it only in its markup or scripts."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from decimal import Decimal
from functools import lru_cache
from itertools import accumulate, islice, pairwise
from typing import NamedTuple, cast
from urllib.parse import unquote

from emodels_pipeline.document import Document, align
from emodels_pipeline.document.align import Slice
from emodels_pipeline.document.dates import find_dates
from emodels_pipeline.document.nodes import JsonPart, String, element_of, text_of, visible_nodes
from emodels_pipeline.document.scripts import leaf_text, scripts, walk
from emodels_pipeline.document.structured import Datum, json_ld_values
from emodels_pipeline.document.urls import base_url
from emodels_pipeline.document.values import NUMBER, PLAIN_NUMBER, parse_price
from emodels_pipeline.fields.field import Field

_MAX_PLACES = 2000
_LONGEST_PHRASE = 140
# Letters of the scripts that put spaces between words, which in Unicode come before Thai.
LETTER = r"[^\W\d_\u0e00-\U0010ffff]"
_INSIDE_WORD = re.compile(rf"(?<={LETTER}){LETTER}|(?<=\d)\d|(?<=\d)[.,]\d|(?<=\d[.,])\d")
_NOT_DIGIT = re.compile(r"\D")
_REFERENCE_START = "\0\"'=(, "


def value_in(text: str, field: Field, document: Document, *, stated: bool = False) -> str | None:
    """Return a page's text as a field spells it, or None if it is blank or of another type.

    A value is `stated` if it is written for machines, to whom 4.667 is not in the thousands.
    """
    if field.kind == "availability" and not field.meanings:
        return stock_state(text)
    url = document.derived(base_url) if field.kind in ("url", "image") else document.url
    value = (field.normalise_stated if stated else field.normalise)(text, url, document.locale)
    return field.normalise(stock_state(text) or "") if value is None and field.meanings else value


@lru_cache(maxsize=8192)
def stock_state(text: str) -> str | None:
    """Return `InStock` or `OutOfStock`, if a phrase says either."""
    return Field("availability", normalised=True).normalise(text)


class Haystack:
    """A text from a document, with single spaces or line breaks between its words. At `edges`, tags part them."""

    def __init__(self, text: str, document: Document, edges: Collection[int] = ()) -> None:
        self._text, self._document, self._edges = text.replace("\n", " "), document, edges
        self._lower = _lower(self._text)
        self._indexes: dict[Field, dict[str | None, list[Slice]]] = {}

    def find(self, label: str, field: Field) -> list[Slice]:
        """Return the slices that spell a label, in order. None starts or ends inside a word or a number."""
        places = {*self._written(label, self._text), *islice(self._respelled(label, field), _MAX_PLACES)}
        return sorted(places or self._written(_lower(label), self._lower))

    def _written(self, label: str, text: str) -> list[Slice]:
        places = (match.span() for match in re.finditer(re.escape(label), text) if label)
        whole = (own for own in places if all(at in self._edges or not _INSIDE_WORD.match(text, at) for at in own))
        return [*islice(whole, _MAX_PLACES)]

    def _respelled(self, label: str, field: Field) -> Iterable[Slice]:
        if field.kind in ("url", "image"):
            return self._references(label, field)
        if field.kind in ("number", "price"):
            places = self._index(field).get(_digits(label), ()) if PLAIN_NUMBER.fullmatch(label) else ()
            return (place for place in places if parse_price(self._text[slice(*place)]) == Decimal(label))
        return () if field.kind in ("text", "category") else self._index(field).get(label, ())

    def _index(self, field: Field) -> dict[str | None, list[Slice]]:
        """Return the places of a type's values, or of the numbers by their digits, since few are worth reading."""
        if field in self._indexes:
            return self._indexes[field]
        index = self._indexes[field] = defaultdict(list)
        if field.kind in ("number", "price"):
            for match in NUMBER.finditer(self._text):
                index[_digits(match[0])].append(match.span())
        elif field.kind == "date":
            for day in find_dates(self._text, self._document.locale):
                index[day.value.isoformat()].append((day.start, day.end))
        else:
            # The spellings of other types cannot be searched for, so each short text between tags is read.
            ends = (edge for gap in re.finditer("\0", self._text) for edge in gap.span())
            for start, end in pairwise(sorted({0, len(self._text), *self._edges, *ends})):
                if end - start <= _LONGEST_PHRASE and (piece := self._text[start:end].rstrip("\0 ")):
                    index[value_in(piece, field, self._document)].append((start, start + len(piece)))
        return index

    def _references(self, url: str, field: Field) -> Iterator[Slice]:
        """Yield the relative references that lead to an absolute URL."""
        starts = {edge for mark in re.finditer("[/?]", url) for edge in mark.span()}
        for ending in {ending for start in starts for ending in (url[start:], unquote(url[start:]))} - {"", "/"}:
            for start, end in self._written(ending, self._text):
                while start and self._text[start - 1] in "./":
                    start -= 1
                whole = start == 0 or self._text[start - 1] in _REFERENCE_START
                if whole and unquote(value_in(self._text[start:end], field, self._document) or "") == unquote(url):
                    yield start, end


def _digits(number: str) -> str:
    return _NOT_DIGIT.sub("", number).strip("0")


def _lower(text: str) -> str:
    # İ is the one letter whose lower case is longer, and would move the offsets.
    return text.replace("İ", "i").lower()


class Unseen(NamedTuple):
    """An attribute, a hidden text or a datum that has a value, from `start` to `end` of its text."""

    holder: String | Datum | JsonPart
    text: str
    start: int
    end: int

    @property
    def key(self) -> str:
        """The name of the attribute, the element or the datum, which is the same on other pages."""
        if isinstance(self.holder, str):
            return self.holder.attrname or str(element_of(self.holder).tag)
        if isinstance(self.holder, Datum):
            return self.holder.key
        return ".".join([self.holder.script.name, *(step for step in self.holder.steps if isinstance(step, str))])


class PageTexts:
    """All the texts of a page, ready to be searched. Get it by `document.derived(PageTexts)`.

    `strings` has what an XPath selects for each of the document's nodes, by index.
    """

    def __init__(self, document: Document) -> None:
        self._document = document
        self.strings: dict[int, String] = {}
        self._unseen: list[tuple[str, String | Datum | JsonPart]] = []
        for string in cast("list[String]", document.tree.xpath("//text() | //@*")):
            if shown := visible_nodes(document, string):
                self.strings[shown[0]] = string
            elif (text := text_of(string)) and element_of(string).tag != "style":
                self._unseen.append((text, string))
        self._unseen += ((datum.text, datum) for datum in document.derived(json_ld_values))
        self._unseen += ((text, JsonPart(*part)) for part in walk(scripts(document)) if (text := leaf_text(part[2])))
        self._starts = [0, *accumulate(len(text) + 1 for text, _ in self._unseen)]
        self._visible = Haystack(document.text, document, {node.offset for node in document.nodes})
        self._hidden = Haystack("\0".join(text for text, _ in self._unseen), document)

    def shown(self, label: str, field: Field) -> list[Slice]:
        """Return the slices of the document's text that spell a label."""
        places = self._visible.find(label, field)
        is_loose = not places and field.kind in ("text", "category") and self._document.nodes
        return align.find(self._document, label) if is_loose else places

    def unseen(self, label: str, field: Field) -> Iterator[Unseen]:
        for start, end in self._hidden.find(label, field):
            index = bisect_right(self._starts, start) - 1
            text, holder = self._unseen[index]
            yield Unseen(holder, text, start - self._starts[index], end - self._starts[index])
