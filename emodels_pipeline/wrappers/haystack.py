"""Finding an example value in a text, where it may be spelled in another way."""

import re
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterator
from decimal import Decimal
from functools import cached_property
from itertools import islice, pairwise

from emodels_pipeline.document import Document
from emodels_pipeline.document.align import Slice
from emodels_pipeline.document.dates import find_dates
from emodels_pipeline.document.values import NUMBER, PLAIN_NUMBER, parse_price
from emodels_pipeline.metrics import answer_key
from emodels_pipeline.wrappers.shapes import Shape

_MAX_PLACES = 2000
_LONGEST_PHRASE = 140
# Letters of the scripts that put spaces between words, which in Unicode come before Thai.
LETTER = r"[^\W\d_\u0e00-\U0010ffff]"
_INSIDE_WORD = re.compile(rf"(?<={LETTER}){LETTER}|(?<=\d)\d|(?<=\d)[.,]\d|(?<=\d[.,])\d")
_REFERENCE_START = "\0\"'=( "


def closeness(label: str, value: str) -> float:
    """Return 1 for the same value, less for another spelling of it, and 0 for another value."""
    if label == value:
        return 1.0
    if PLAIN_NUMBER.fullmatch(label) and PLAIN_NUMBER.fullmatch(value):
        return 0.7 * (Decimal(label) == Decimal(value))
    # A value that is far longer or shorter than the label is not worth comparing.
    return 0.7 * (abs(len(label) - len(value)) <= 8 + len(label) // 2 and answer_key(label) == answer_key(value))


class Haystack:
    """A text from a document, with single spaces or line breaks between its words. At `edges`, tags part them."""

    def __init__(self, text: str, document: Document, edges: Collection[int] = ()) -> None:
        self._edges = edges
        self._values: dict[Hashable, dict[str | None, list[Slice]]] = {}
        self.text = text.replace("\n", " ")
        self.document = document

    def find(self, label: str, shape: Shape) -> list[Slice]:
        """Return the slices that spell a label, in order. None starts or ends inside a word or a number."""
        places = {*self._written(label), *islice(self._respelled(label, shape), _MAX_PLACES)}
        return sorted(places or self._in_any_case(label))

    def _written(self, label: str, text: str | None = None) -> list[Slice]:
        text = text or self.text
        places: list[Slice] = []
        start = text.find(label) if label else -1
        while start >= 0 and len(places) < _MAX_PLACES:
            end = start + len(label)
            if all(edge in self._edges or not _INSIDE_WORD.match(text, edge) for edge in (start, end)):
                places.append((start, end))
            start = text.find(label, start + 1)
        return places

    def _in_any_case(self, label: str) -> list[Slice]:
        return self._written(label.replace("İ", "i").lower(), self._lower)

    def _respelled(self, label: str, shape: Shape) -> Iterator[Slice]:
        if shape.type in ("number", "price") and PLAIN_NUMBER.fullmatch(label):
            yield from self._numbers.get(Decimal(label), ())
        elif shape.type == "date":
            yield from self._dates.get(label, ())
        elif shape.type in ("url", "image"):
            yield from self._references(label, shape)
        elif shape.type not in ("text", "markup", "number", "category"):
            yield from self._normalised(shape).get(label, ())

    def _normalised(self, shape: Shape) -> dict[str | None, list[Slice]]:
        """Return the short texts between tags by their value, for a type whose spellings cannot be searched for."""
        if shape.key not in self._values:
            places = self._values[shape.key] = defaultdict[str | None, list[Slice]](list)
            ends = (edge for gap in re.finditer("\0", self.text) for edge in gap.span())
            for start, end in pairwise(sorted({0, len(self.text), *self._edges, *ends})):
                if end - start <= _LONGEST_PHRASE and (piece := self.text[start:end].rstrip("\0 ")):
                    places[shape.normalise(piece, self.document)].append((start, start + len(piece)))
        return self._values[shape.key]

    def _references(self, url: str, shape: Shape) -> Iterator[Slice]:
        """Yield the relative references that lead to an absolute URL."""
        starts = {edge for mark in re.finditer("[/?]", url) for edge in mark.span()}
        endings = {ending for start in starts for ending in (url[start:], url[start:].replace("%20", " "))}
        for ending in endings - {"", "/"}:
            for start, end in self._written(ending):
                while start and self.text[start - 1] in "./":
                    start -= 1
                whole = start == 0 or self.text[start - 1] in _REFERENCE_START
                if whole and shape.normalise(self.text[start:end], self.document) == url:
                    yield start, end

    @cached_property
    def _lower(self) -> str:
        # İ is the one letter whose lower case is longer, and would move the offsets.
        return self.text.replace("İ", "i").lower()

    @cached_property
    def _numbers(self) -> dict[Decimal | None, list[Slice]]:
        places = defaultdict(list)
        for match in NUMBER.finditer(self.text):
            places[Decimal(match[0]) if match[0].isdecimal() else parse_price(match[0])].append(match.span())
        return places

    @cached_property
    def _dates(self) -> dict[str, list[Slice]]:
        places = defaultdict(list)
        for found in find_dates(self.text, self.document.locale):
            places[found.value.isoformat()].append((found.start, found.end))
        return places
