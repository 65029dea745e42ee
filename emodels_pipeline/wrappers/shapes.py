"""A field's shape: its lists and records, and how the values in them are spelled."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Literal, Self, TypeAlias

from pydantic import BaseModel, ConfigDict, model_validator

from emodels_pipeline.document import Document, Value
from emodels_pipeline.document.align import language_of
from emodels_pipeline.fields.field import Field
from emodels_pipeline.fields.inference import infer_field

EACH = "*"
TAG = r"<[/!]?[A-Za-z-][^<>]*>"
_TAG = re.compile(TAG)

Address: TypeAlias = tuple[str | int, ...]
"""The keys and indexes that lead to one string of a label."""

Column: TypeAlias = tuple[str, ...]
"""An address with `*` for each index."""


class Stored(BaseModel):
    """A part of a wrapper file."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


class Shape(Stored):
    """A record has a part for each of its fields, and a list the one part `*`. `markup` is text with its tags."""

    type: Literal["text", "markup", "number", "date", "url", "category", "list", "record"]
    parts: dict[str, "Shape"] = {}
    categories: tuple[str, ...] = ()

    @model_validator(mode="after")
    def _check_parts(self) -> Self:
        if self.is_list and set(self.parts) != {EACH}:
            raise ValueError(f"a list needs the one part {EACH!r}")
        if bool(self.parts) != (self.type in ("list", "record")):
            raise ValueError("lists and records have parts, and values have none")
        return self

    @property
    def is_list(self) -> bool:
        return self.type == "list"

    @property
    def has_list(self) -> bool:
        return self.is_list or any(part.has_list for part in self.parts.values())

    @property
    def each(self) -> "Shape":
        """The shape of a list's elements, or this one if it is no list."""
        return self.parts[EACH] if self.is_list else self

    def at(self, column: Column) -> "Shape":
        return self.parts[column[0]].at(column[1:]) if column else self

    def columns(self) -> list[Column]:
        return [(name, *rest) for name, part in self.parts.items() for rest in part.columns()] or [()]

    def as_field(self) -> Field:
        if self.parts:
            return replace(self.each.as_field(), is_list=True) if self.is_list else Field("records")
        if self.type in ("text", "markup"):
            return Field()
        return Field(self.type, normalised=True, categories=self.categories)

    def spell(self, text: str, document: Document, *, stated: bool = False) -> str | None:
        """Return a page's text as the labels spell it, or None if it is blank or of another type."""
        match self.type:
            case "number" | "date" | "url" | "category":
                spelling = Field(self.type, normalised=True, categories=self.categories)
                return spelling.spell(text, document.url, language_of(document))
        return squeeze(text) or None


def squeeze(text: str) -> str:
    return " ".join(text.split())


def addressed(value: Value, address: Address = ()) -> Iterator[tuple[Address, str]]:
    """Yield each string in a value with its address, depth first."""
    if isinstance(value, str):
        yield address, value
    elif value:
        for key, part in value.items() if isinstance(value, dict) else enumerate(value):
            yield from addressed(part, (*address, key))


def column_of(address: Address) -> Column:
    return tuple(EACH if isinstance(key, int) else key for key in address)


def column_name(field: str, column: Column) -> str:
    """Name a column for people, as `offers[].price`."""
    return field + "".join("[]" if key == EACH else f".{key}" for key in column)


def infer_shape(labels: Sequence[tuple[Value, Document]], known: Field | None = None) -> Shape:
    """Return the shape that labels share. Each comes with its page, which shows whether it was respelled."""
    labels = [(label, page) for label, page in labels if label is not None]
    if any(isinstance(label, list) for label, _ in labels) or (known and known.is_list):
        elements = [(part, page) for label, page in labels for part in (label if isinstance(label, list) else [label])]
        return Shape(type="list", parts={EACH: infer_shape(elements, known and replace(known, is_list=False))})
    records = [(label, page) for label, page in labels if isinstance(label, dict)]
    if names := dict.fromkeys(name for record, _ in records for name in record):
        parts = {name: infer_shape([(record.get(name), page) for record, page in records]) for name in names}
        return Shape(type="record", parts=parts)
    if known is not None:
        return Shape(type=known.kind if known.normalised or known.categories else "text", categories=known.categories)
    return _infer_spelling(
        [(text, page) for label, page in labels if isinstance(label, str) and (text := label.strip())]
    )


def _infer_spelling(labels: list[tuple[str, Document]]) -> Shape:
    if any(_TAG.search(label) and label not in page.text and label in page.page.decode() for label, page in labels):
        return Shape(type="markup")
    spelling = infer_field(label for label, _ in labels)
    # Digits that the page shows as they are may be a code or a year, whose next spelling is not ours to change.
    copied = all(label.isdigit() and re.search(rf"(?<![\d.,]){label}(?![.,]?\d)", page.text) for label, page in labels)
    if spelling.normalised and not copied and all(spelling.spell(label) == label for label, _ in labels):
        return Shape(type=spelling.kind)
    return Shape(type="text")
