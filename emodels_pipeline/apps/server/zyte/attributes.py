"""`customAttributes` as fields for the engine, and what it finds as their values."""

from collections.abc import Iterator, Mapping
from decimal import Decimal, InvalidOperation

from emodels_pipeline.apps.server.errors import RequestRefused
from emodels_pipeline.apps.server.jobs import Attributes, Json
from emodels_pipeline.apps.server.zyte.request import CustomAttribute
from emodels_pipeline.fields.field import Field

MAX_FIELDS = 50

_KINDS = {"string": "text", "number": "number", "integer": "number", "boolean": "boolean"}


def as_fields(attributes: Mapping[str, CustomAttribute]) -> Attributes:
    """An object's properties become fields of their own, named `object.property`. Raises `RequestRefused`."""
    fields = tuple(_fields(attributes, ""))
    if len(fields) > MAX_FIELDS:
        raise RequestRefused("unprocessable", f"customAttributes may have {MAX_FIELDS} values in all.")
    return fields


def _fields(attributes: Mapping[str, CustomAttribute], prefix: str) -> Iterator[tuple[str, Field]]:
    for name, attribute in attributes.items():
        if attribute.type == "object" and attribute.properties:
            yield from _fields(attribute.properties, f"{prefix}{name}.")
        else:
            yield prefix + name, _field(prefix + name, attribute)


def _field(name: str, attribute: CustomAttribute) -> Field:
    is_list = attribute.type == "array"
    each = (attribute.items or CustomAttribute(type="string")) if is_list else attribute
    if each.type not in _KINDS:
        raise RequestRefused(
            "unprocessable",
            f"customAttributes.{name}: an object needs properties, and an array holds strings, numbers or booleans.",
        )
    kind = "choice" if each.enum else _KINDS[each.type]
    description = attribute.description or each.description
    return Field(kind, is_list, kind != "text", tuple(map(str, each.enum)), description)


def as_values(attributes: Mapping[str, CustomAttribute], found: Json, prefix: str = "") -> Json:
    """Give each value its JSON type. One that the page does not have is null."""
    values: Json = {}
    for name, attribute in attributes.items():
        if attribute.type == "object":
            values[name] = as_values(attribute.properties, found, f"{prefix}{name}.")
        elif attribute.type == "array":
            each = attribute.items.type if attribute.items else "string"
            typed = (_typed(text, each) for text in found.get(prefix + name) or ())
            values[name] = [value for value in typed if value is not None] or None
        else:
            values[name] = _typed(found.get(prefix + name), attribute.type)
    return values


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
