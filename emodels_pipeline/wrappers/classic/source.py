"""Between a page's source and the values in it: finding a label there, and building a field from slices of it."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable
from html import unescape
from typing import Any, cast

from emodels_pipeline.document import Document
from emodels_pipeline.document.align import Slice
from emodels_pipeline.document.markdown import BLOCK_TAGS
from emodels_pipeline.document.nested import Address, pruned
from emodels_pipeline.fields.field import Field
from emodels_pipeline.fields.locator import Haystack
from emodels_pipeline.wrappers.contract import Found, Hit, T, source_of
from emodels_pipeline.wrappers.shapes import TAG, Column, Shape

# As in a browser, `&copy` is not an entity in `?a=1&copy=2`.
ENTITY = re.compile(r"&(?:#\d{1,8};?|#[xX][0-9a-fA-F]{1,6};?|[A-Za-z][A-Za-z0-9]{1,31}+(?:;|(?!=)))")
_BLANK = r"(?:\s|&nbsp;?|&#160;|&#[xX][aA]0;)"
_TEXT_ODDITY = re.compile(rf"(?:{_BLANK}|{TAG.pattern}){{2,}}|(?! ){_BLANK}|{TAG.pattern}|{ENTITY.pattern}")
_SOURCE_ODDITY = re.compile(rf"{_BLANK}{{2,}}|(?! ){_BLANK}|{ENTITY.pattern}")
_TAG_NAME = re.compile(r"</?([A-Za-z][^\s/>]*)")
NO_LIST = -1


def shown(oddity: re.Match[str]) -> str:
    """Return what an entity, or a run of blanks and tags, shows."""
    if ENTITY.fullmatch(oddity[0]):
        return " " if (text := unescape(oddity[0])).isspace() else text
    breaks = any(name.lower() in BLOCK_TAGS for name in _TAG_NAME.findall(oddity[0]))
    return " " if breaks or TAG.sub("", oddity[0]) else ""


def hit_at(document: Document, start: int, end: int, shape: Shape) -> Hit | None:
    """Return the value in a slice of the source, or None if there is none."""
    piece = document.derived(source_of)[start:end]
    text = piece.strip()
    value = shape.normalise(text if shape.type == "markup" else _TEXT_ODDITY.sub(shown, text), document)
    return Hit(value, text, start + len(piece) - len(piece.lstrip())) if value else None


def source_places(document: Document, label: str, field: Field) -> list[Slice]:
    """Return the slices of the source that hold a label, in order. It may have tags in it that the label lacks."""
    places = document.derived(_PlainSource, _SOURCE_ODDITY).find(label, field)
    if not places or " " in label:
        places += document.derived(_PlainSource, _TEXT_ODDITY).find(label, field)
    return sorted(set(places))


class _PlainSource:
    """The source with some of its oddities as they are shown. Each of those shifts the offsets after it."""

    def __init__(self, document: Document, oddities: re.Pattern[str]) -> None:
        self._starts: list[int] = []
        self._ends: list[int] = []
        self._shifts = [0]
        self._haystack = Haystack(oddities.sub(self._replace, document.derived(source_of)), document)

    def _replace(self, oddity: re.Match[str]) -> str:
        text = shown(oddity)
        self._starts.append(oddity.start() - self._shifts[-1])
        self._ends.append(self._starts[-1] + len(text))
        self._shifts.append(oddity.end() - self._ends[-1])
        return text

    def find(self, label: str, field: Field) -> list[Slice]:
        return [
            (start + self._shifts[bisect_right(self._ends, start)], end + self._shifts[bisect_left(self._starts, end)])
            for start, end in self._haystack.find(label, field)
        ]


def forward_search(find: Callable[[T, int], int | None], missing: int) -> Callable[[T, int], int]:
    """Adapt a search for a scan that only moves forwards, so that no stretch is searched twice."""
    upcoming: dict[T, int] = {}

    def search(wanted: T, start: int) -> int:
        if upcoming.get(wanted, -1) < start:
            found = find(wanted, start)
            upcoming[wanted] = missing if found is None or found < 0 else found
        return upcoming[wanted]

    return search


def opened_list(previous: Address | None, address: Address) -> int:
    """Return the depth of the outermost list that gains an element from one value to the next, or `NO_LIST`."""
    for depth, key in enumerate(address):
        if previous is None or previous[depth : depth + 1] != (key,):
            if isinstance(key, int):
                return depth
            if previous is not None:
                break
    return NO_LIST


def assemble(document: Document, values: Iterable[tuple[Column, int, int, int]], shape: Shape) -> Found:
    """Build a field from values, each a column, the depth of the list that it opens, and a slice of the source."""
    root: dict[str, Any] = {}
    for column, opens, start, end in values:
        holder: Any = root
        key: Any = ""
        for depth, name in enumerate(column):
            is_list = shape.at(column[:depth]).is_list
            if (holder.get(key) if isinstance(holder, dict) else holder[key]) is None:
                holder[key] = [] if is_list else {}
            holder, key = holder[key], -1 if is_list else name
            if is_list and (not holder or depth in (opens, len(column) - 1)):
                holder.append(None)
        if isinstance(holder, list) or key not in holder:
            holder[key] = hit_at(document, start, end, shape.at(column))
    return pruned(cast(Found, root.get("")))


def check_columns(columns: Iterable[Column], known: Iterable[Column]) -> None:
    if not set(columns) <= set(known):
        raise ValueError("a rule's column is not in the shape")
