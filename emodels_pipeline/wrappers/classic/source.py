"""Between a page's source and the values in it: entities, whitespace and tags."""

import re
from bisect import bisect_left, bisect_right
from html import unescape

from emodels_pipeline.document import Document
from emodels_pipeline.document.align import Slice
from emodels_pipeline.document.markdown import BLOCK_TAGS
from emodels_pipeline.fields.field import Field
from emodels_pipeline.fields.locator import Haystack
from emodels_pipeline.wrappers.contract import Hit, source_of
from emodels_pipeline.wrappers.shapes import TAG, Shape

# As in a browser, `&copy` is not an entity in `?a=1&copy=2`.
ENTITY = re.compile(r"&(?:#\d{1,8};?|#[xX][0-9a-fA-F]{1,6};?|[A-Za-z][A-Za-z0-9]{1,31}+(?:;|(?!=)))")
_BLANK = r"(?:\s|&nbsp;?|&#160;|&#[xX][aA]0;)"
_TEXT_ODDITY = re.compile(rf"(?:{_BLANK}|{TAG.pattern}){{2,}}|(?! ){_BLANK}|{TAG.pattern}|{ENTITY.pattern}")
_SOURCE_ODDITY = re.compile(rf"{_BLANK}{{2,}}|(?! ){_BLANK}|{ENTITY.pattern}")
TAG_NAME = re.compile(r"<([/!]?[A-Za-z-][^\s/>]*)")


def shown(oddity: re.Match[str]) -> str:
    """Return what an entity, or a run of blanks and tags, shows."""
    if ENTITY.fullmatch(oddity[0]):
        return " " if (text := unescape(oddity[0])).isspace() else text
    breaks = any(name.lower().removeprefix("/") in BLOCK_TAGS for name in TAG_NAME.findall(oddity[0]))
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
