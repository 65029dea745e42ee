"""`customAttributes` as fields for the engine, and what it finds as their values."""

from collections.abc import Iterator
from decimal import Decimal, InvalidOperation
from typing import Literal

import pydantic

from emodels_pipeline.apps.server.errors import QueryError
from emodels_pipeline.apps.server.jobs import Json
from emodels_pipeline.fields.field import Field

_KINDS = {"string": "text", "number": "number", "integer": "number", "boolean": "boolean"}


class CustomAttribute(pydantic.BaseModel, extra="forbid", frozen=True):
    type: Literal["string", "number", "integer", "boolean", "array", "object"]
    description: str = pydantic.Field(default="", max_length=1000)
    enum: list[str | int | float] = pydantic.Field(default=[], max_length=200)
    items: "CustomAttribute | None" = None
    properties: "dict[str, CustomAttribute]" = pydantic.Field(default={}, max_length=20)

    @property
    def _each(self) -> "CustomAttribute":
        return (self.items or CustomAttribute(type="string")) if self.type == "array" else self

    def fields(self, name: str) -> Iterator[tuple[str, Field]]:
        """An object's properties become fields of their own, named `object.property`."""
        if self.type == "object" and self.properties:
            for key, part in self.properties.items():
                yield from part.fields(f"{name}.{key}")
        elif (each := self._each).type in _KINDS:
            kind, choices = "choice" if each.enum else _KINDS[each.type], tuple(map(str, each.enum))
            yield name, Field(kind, self.type == "array", kind != "text", choices, self.description or each.description)
        else:
            fault = "an object needs properties, and an array holds strings, numbers or booleans"
            raise QueryError("unprocessable", f"customAttributes.{name}: {fault}.")

    def value(self, name: str, found: Json) -> object:
        """Give the value its JSON type. One that the page does not have is null."""
        if self.type == "object":
            return {key: part.value(f"{name}.{key}", found) for key, part in self.properties.items()}
        if self.type == "array":
            typed = (_typed(text, self._each.type) for text in found.get(name) or ())
            return [value for value in typed if value is not None] or None
        return _typed(found.get(name), self.type)


def _typed(text: object, kind: str) -> object:
    if text is None or kind == "string":
        return text
    if kind == "boolean":
        return str(text).lower() == "true"
    try:
        number = Decimal(str(text))
    except InvalidOperation:
        return None
    if kind == "integer":
        return int(number) if number == number.to_integral_value() else None
    return float(number)
