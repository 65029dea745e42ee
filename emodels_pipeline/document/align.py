"""Finding where a page shows a value, though it may spell it otherwise."""

import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from decimal import Decimal
from functools import lru_cache
from html import unescape
from itertools import accumulate, islice
from operator import attrgetter

from emodels_pipeline.document.dates import FoundDate, date_readings, find_dates
from emodels_pipeline.document.document import Document
from emodels_pipeline.document.nested import addressed
from emodels_pipeline.document.page import Span, Value
from emodels_pipeline.document.values import NUMBER, PLAIN_NUMBER, parse_price
from emodels_pipeline.metrics import answer_key

Slice = tuple[int, int]
# Minus how many of a slice's ends are ends of a text node, and whether it is spelled otherwise than the value.
Rank = tuple[int, bool]

MAX_PLACES = 200
# Scripts from Thai onwards in Unicode include those that put no spaces between words.
_FIRST_UNSPACED = "\u0e00"


class _Folding(dict[int, str]):
    """A table for `str.translate` that keeps letters and digits, in one case and one form."""

    def __missing__(self, code: int) -> str:
        folded = unicodedata.normalize("NFKD", chr(code)).casefold()
        self[code] = "".join(c for c in folded if unicodedata.category(c)[0] in "LMN")
        return self[code]


_FOLDING = _Folding()


def fold(text: str) -> str:
    """Return only the letters and digits of a text, with case and compatibility forms folded."""
    return text.translate(_FOLDING)


@lru_cache(maxsize=1)
def _folded(text: str) -> tuple[str, list[int]]:
    """Return a text folded, and where each of its characters ends in that."""
    pieces = list(map(_FOLDING.__getitem__, map(ord, text)))
    return "".join(pieces), list(accumulate(map(len, pieces)))


def leaves(value: Value) -> list[str]:
    """Return the strings in a value, depth first."""
    return [leaf for _, leaf in addressed(value)]


def find(document: Document, text: str) -> list[Slice]:
    """Return the slices of `document.text` that spell a value: whole nodes first, then exact spellings."""
    return [place for _, place in ranked(document, text)]


def align(document: Document, value: Value) -> list[Span | None]:
    """Return a span for each string in a value, or None if the page lacks it. A list's spans keep together."""
    texts = leaves(value)
    options = [ranked(document, text) for text in texts]
    position = next((places[0][1][0] for places in options if len(places) == 1), None)
    taken: set[Slice] = set()
    spans: list[Span | None] = []
    for text, places in zip(texts, options, strict=True):
        if places:
            _, place = min(places, key=lambda option: (option[1] in taken, option[0], _detour(position, option[1][0])))
            position = place[0]
            taken.add(place)
            spans.append(document.span(*place))
        else:
            spans.append(link_target(document, text.strip()))
    return spans


def _detour(position: int | None, start: int) -> int:
    """Measure the way to a place. Going back counts for more, since values are mostly listed in the page's order."""
    return start if position is None else max(start - position, 4 * (position - start))


def link_target(document: Document, url: str) -> Span | None:
    """Return where the markdown first links to a URL, or shows it as an image."""
    match = re.search(rf"(?<=\]\(){re.escape(url)}(?=[ )])", document.markdown) if "/" in url else None
    return match and Span(*match.span())


def ranked(document: Document, text: str, limit: int = MAX_PLACES) -> list[tuple[Rank, Slice]]:
    """Return the slices of `document.text` that spell a value, each after its rank, best first."""
    text = " ".join(unescape(text).split())
    ways = (_typed_places, _written_places) if PLAIN_NUMBER.fullmatch(text) else (_written_places, _typed_places)
    places = next(filter(None, (set(islice(way(document, text), limit)) for way in ways)), set())
    return sorted(((-_node_edges(document, *place), document.text[slice(*place)] != text), place) for place in places)


def _typed_places(document: Document, text: str) -> Iterator[Slice]:
    if days := date_readings(text):
        dates = _dates(document.text, document.locale)
        # Failing that, the page may put the day and the month in the other order than its language suggests.
        swapped = (found for found in dates if set(days) & set(date_readings(document.text[found.start : found.end])))
        yield from (found[:2] for found in [found for found in dates if found.value in days] or swapped)
    elif NUMBER.fullmatch(digits := text.removeprefix("-")):
        amount = Decimal(digits) if PLAIN_NUMBER.fullmatch(digits) else parse_price(digits)
        signs = ("-", "−") if digits != text else ("",)
        numbers = _numbers(document.text)
        for start, end in sorted({*numbers.get(digits, ()), *(numbers.get(amount, ()) if amount is not None else ())}):
            if document.text.endswith(signs, 0, start):
                yield start - len(signs[0]), end
        # Shops raise the cents in an element of their own, and write no mark before them.
        if amount and re.fullmatch(r"\d{1,9}\.\d\d?", text):
            spellings = {format(amount, form).replace(".", "") for form in (".2f", ",.2f")}
            places = (place for spelling in sorted(spellings) for place in numbers.get(spelling, ()))
            yield from ((start, end) for start, end in places if _node_edges(document, end - 2, end) == 2)


@lru_cache(maxsize=1)
def _dates(text: str, language: str) -> list[FoundDate]:
    return list(find_dates(text, language))


@lru_cache(maxsize=1)
def _numbers(text: str) -> dict[str | Decimal, list[Slice]]:
    """Return the places of a text's numbers, by spelling and by amount. A list page asks for hundreds of them."""
    places: dict[str | Decimal, list[Slice]] = {}
    for match in NUMBER.finditer(text):
        places.setdefault(match[0], []).append(match.span())
    for digits, slices in list(places.items()):
        if (amount := parse_price(str(digits))) is not None:
            places.setdefault(amount, []).extend(slices)
    return places


def _written_places(document: Document, text: str) -> Iterator[Slice]:
    page, key = document.text, fold(text)
    if not key:
        yield from (match.span() for match in re.finditer(re.escape(text), page) if text)
        return
    folded, ends = _folded(page)
    inner = [index for index, character in enumerate(text) if fold(character)]
    opening, closing, expected = text[: inner[0]], text[inner[-1] + 1 :], answer_key(text)
    for match in re.finditer(re.escape(key), folded):
        start, end = bisect_right(ends, match.start()), bisect_left(ends, match.end()) + 1
        if _cuts_word(document, start) or _cuts_word(document, end) or answer_key(page[start:end]) != expected:
            continue
        yield (
            start - _shared_marks(opening[::-1], page[max(start - 8, 0) : start][::-1]),
            end + _shared_marks(closing, page[end : end + 8]),
        )


def _shared_marks(label: str, page: str) -> int:
    """Count the characters at the start of `page` that are the label's own marks, such as `$` or `)`."""
    match = re.match("".join(f" ?{re.escape(mark)}" for mark in label.replace(" ", "")), page)
    return match.end() if match else 0


def _cuts_word(document: Document, position: int) -> bool:
    pair = document.text[max(position - 1, 0) : position + 1]
    if len(pair) < 2 or not (pair.isdigit() or (pair.isalpha() and max(pair) < _FIRST_UNSPACED)):
        return False
    return not _node_edges(document, position, position)


def _node_edges(document: Document, start: int, end: int) -> int:
    """Count how many of a slice's two ends are ends of a text node, marks and spaces aside."""
    first, last = (
        document.nodes[bisect_right(document.nodes, position, key=attrgetter("offset")) - 1]
        for position in (start, end - 1)
    )
    before, after = first.text[: start - first.offset], last.text[end - last.offset :]
    return sum(len(rest) < 4 and not fold(rest) for rest in (before, after))
