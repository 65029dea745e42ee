"""A field's shape: its lists and records, and how the values in them are spelled."""

import json
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Self, TypeAlias

from pydantic import BaseModel, ConfigDict, model_validator

from emodels_pipeline.document import Document, Value
from emodels_pipeline.document.nested import Address
from emodels_pipeline.document.nodes import squeeze
from emodels_pipeline.fields.field import Field
from emodels_pipeline.fields.inference import infer_field
from emodels_pipeline.fields.locator import value_in

EACH = "*"
TAG = re.compile(r"<[/!]?[A-Za-z-][^<>]*>")
# These have a few labels for values, which the page may put in other words.
STATE_TYPES = ("boolean", "choice", "availability")
_OWN_TYPES = ("text", "markup", "category", "choice", "list", "record")

Column: TypeAlias = tuple[str, ...]
"""An address with `*` for each index."""


class WrapperPart(BaseModel):
    """A part of a wrapper file."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True, serialize_by_alias=True)


class Shape(WrapperPart):
    """A record has a part for each of its fields, and a list the one part `*`. `markup` is text with its tags.

    Any other `type` is a `Field`'s kind, and `categories` and `meanings` are that field's.
    """

    type: str
    parts: dict[str, "Shape"] = {}
    categories: tuple[str, ...] = ()
    meanings: dict[str, str] = {}

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.type not in _OWN_TYPES:
            from emodels_pipeline.fields.registry import TYPES

            if self.type not in TYPES:
                raise ValueError(f"the type must be one of {', '.join(sorted({*_OWN_TYPES, *TYPES}))}")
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

    @cached_property
    def field(self) -> Field:
        if self.is_list:
            return replace(self.each.field, is_list=True)
        if self.parts:
            return Field("records", fields=tuple((name, part.field) for name, part in self.parts.items()))
        if self.type in ("text", "markup"):
            return Field()
        return Field(self.type, normalised=True, categories=self.categories, meanings=tuple(self.meanings.items()))

    def normalise(self, text: str, document: Document, *, stated: bool = False) -> str | None:
        """Return a page's text as the labels spell it, or None if it is blank or of another type."""
        if self.type in ("text", "markup"):
            return squeeze(text) or None
        return value_in(text, self.field, document, stated=stated)


def quoted(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def column_of(address: Address) -> Column:
    return tuple(EACH if isinstance(key, int) else key for key in address)


def column_name(field: str, column: Column) -> str:
    """Name a column for people, as `offers[].price`."""
    return field + "".join("[]" if key == EACH else f".{key}" for key in column)


def infer_shape(name: str, labels: Sequence[tuple[Value, Document]], known: Field | None = None) -> Shape:
    """Return the shape that a field's labels share. Each comes with its page, which shows whether it was respelled."""
    if any(isinstance(label, list) for label, _ in labels) or (known and known.is_list):
        each = [(part, page) for label, page in labels for part in (label if isinstance(label, list) else [label])]
        return Shape(type="list", parts={EACH: infer_shape(name, each, known and replace(known, is_list=False))})
    records = [(label, page) for label, page in labels if isinstance(label, dict)]
    fields, parts = dict(known.fields) if known else {}, {}
    for key in dict.fromkeys([*fields, *(key for record, _ in records for key in record)]):
        parts[key] = infer_shape(key, [(record.get(key), page) for record, page in records], fields.get(key))
    if parts:
        return Shape(type="record", parts=parts)
    texts = [(label.strip(), page) for label, page in labels if isinstance(label, str) and label.strip()]
    return _shape_of(known) if known else _infer_spelling(name, texts)


def _shape_of(field: Field) -> Shape:
    is_typed = field.kind != "records" and (field.normalised or field.categories)
    return Shape(type=field.kind if is_typed else "text", categories=field.categories, meanings=dict(field.meanings))


def _infer_spelling(name: str, labels: list[tuple[str, Document]]) -> Shape:
    if any(TAG.search(label) and label not in page.text and label in page.page.decode() for label, page in labels):
        return Shape(type="markup")
    if labels and all(label in ("InStock", "OutOfStock") for label, _ in labels):
        return Shape(type="availability")
    spelling = infer_field(label for label, _ in labels)
    if spelling.kind == "boolean":
        from emodels_pipeline.fields.roles import with_states

        return _shape_of(with_states(name, spelling))
    # Digits that the page shows as they are may be a code or a year, whose next spelling is not ours to change.
    copied = all(label.isdigit() and re.search(rf"(?<![\d.,]){label}(?![.,]?\d)", page.text) for label, page in labels)
    if spelling.normalised and not copied and all(spelling.normalise(label) == label for label, _ in labels):
        return Shape(type=spelling.kind)
    return Shape(type="text")
