"""Between a page's source and the values in it: entities, whitespace and tags."""

import re
from bisect import bisect_right
from collections.abc import Hashable
from functools import cached_property
from html import unescape

from emodels_pipeline.document import Document
from emodels_pipeline.document.align import Slice
from emodels_pipeline.document.markdown import BLOCK_TAGS
from emodels_pipeline.wrappers.contract import Hit, source_of
from emodels_pipeline.wrappers.haystack import Haystack
from emodels_pipeline.wrappers.shapes import TAG, Shape

# As in a browser, `&copy` is not an entity in `?a=1&copy=2`.
ENTITY = r"&(?:#\d{1,8};?|#[xX][0-9a-fA-F]{1,6};?|[A-Za-z][A-Za-z0-9]{1,31}+(?:;|(?!=)))"
_BLANK = r"(?:\s|&nbsp;?|&#160;|&#[xX][aA]0;)"
_TEXT_ODDITY = re.compile(rf"(?:{_BLANK}|{TAG}){{2,}}|(?! ){_BLANK}|{TAG}|{ENTITY}")
_SOURCE_ODDITY = re.compile(rf"{_BLANK}{{2,}}|(?! ){_BLANK}|{ENTITY}")
_TAG, _ENTITY = re.compile(TAG), re.compile(ENTITY)
_TAG_NAME = re.compile(r"</?([A-Za-z][^\s/>]*)")


def _plain(oddity: str) -> str:
    """Return what an entity, or a run of blanks and tags, shows."""
    if _ENTITY.fullmatch(oddity):
        return " " if (shown := unescape(oddity)).isspace() else shown
    breaks = any(name.lower() in BLOCK_TAGS for name in _TAG_NAME.findall(oddity))
    return " " if breaks or _TAG.sub("", oddity) else ""


def without_entities(text: str) -> str:
    return _ENTITY.sub(lambda match: unescape(match[0]), text)


def hit_at(document: Document, start: int, end: int, shape: Shape) -> Hit | None:
    """Return the value in a slice of the source, or None if there is none."""
    piece = document.derived(source_of)[start:end]
    text = piece.strip()
    shown = text if shape.type == "markup" else _TEXT_ODDITY.sub(lambda match: _plain(match[0]), text)
    value = shape.normalise(shown, document)
    return Hit(value, text, start + len(piece) - len(piece.lstrip())) if value else None


class _Plain:
    """The source with some of its oddities made plain, and the way back to its offsets."""

    def __init__(self, document: Document, oddities: re.Pattern[str]) -> None:
        source = document.derived(source_of)
        pieces, position, length = [], 0, 0
        self.starts, self.stretches = [0], [(0, 0, False)]
        for match in oddities.finditer(source):
            shown = _plain(match[0])
            pieces += [source[position : match.start()], shown]
            length += match.start() - position
            self.starts += [length, length + len(shown)]
            self.stretches += [(*match.span(), True), (match.end(), 0, False)]
            position, length = match.end(), length + len(shown)
        self.haystack = Haystack("".join(pieces) + source[position:], document)

    def find(self, label: str, shape: Shape) -> list[Slice]:
        return [(self._origin(start)[0], self._origin(end - 1)[1]) for start, end in self.haystack.find(label, shape)]

    def _origin(self, position: int) -> Slice:
        """Return the slice of the source that one character came from."""
        index = bisect_right(self.starts, position) - 1
        start, end, is_oddity = self.stretches[index]
        offset = start + position - self.starts[index]
        return (start, end) if is_oddity else (offset, offset + 1)


class SourceText:
    """A page's source, ready to be searched for example values."""

    def __init__(self, document: Document) -> None:
        self._document = document
        self._with_tags = _Plain(document, _SOURCE_ODDITY)
        self._places: dict[Hashable, list[Slice]] = {}

    def find(self, label: str, shape: Shape) -> list[Slice]:
        """Return the slices of the source that hold a label, in order. It may have tags in it that the label lacks."""
        key = (label, shape.key)
        if key not in self._places:
            places = self._with_tags.find(label, shape)
            if not places or " " in label:
                places = sorted({*places, *self._without_tags.find(label, shape)})
            self._places[key] = places
        return self._places[key]

    @cached_property
    def _without_tags(self) -> _Plain:
        return _Plain(self._document, _TEXT_ODDITY)
