"""The fields of a pydantic model or a dataclass, as the tables that a schema file would have."""

from collections.abc import Mapping
from typing import Any

from pydantic import PydanticUserError, TypeAdapter

from emodels_pipeline.errors import UsageError
from emodels_pipeline.fields.registry import TYPES

_FORMATS = {"date": "date", "date-time": "date", "uri": "url", "email": "email"}
_JSON_TYPES = {"integer": "number", "number": "number", "boolean": "boolean"}
_MAX_DEPTH = 2

_Json = Mapping[str, Any]


def tables_of(cls: type) -> dict[str, Any]:
    """A field's own `type`, in pydantic's `json_schema_extra` or a dataclass's `metadata`, outranks its annotation."""
    try:
        schema = TypeAdapter(cls).json_schema(by_alias=False)
    except PydanticUserError as error:
        raise UsageError(
            f"{cls.__name__} is no pydantic model or dataclass of plain fields: {error.message}"
        ) from error
    tables = _tables(_resolved(schema, schema), schema, 0)
    for name, field in getattr(cls, "__dataclass_fields__", {}).items():
        if name in tables and "type" in field.metadata:
            tables[name]["type"] = field.metadata["type"]
    return tables


def _resolved(part: _Json, root: _Json) -> _Json:
    """Follow a reference, and take of a union the first member that is not null."""
    if "$ref" in part:
        return {**root["$defs"][part["$ref"].rpartition("/")[2]], **part}
    members = (_resolved(member, root) for member in part.get("anyOf", ()) if member.get("type") != "null")
    return {**next(members, {}), **part}


def _tables(schema: _Json, root: _Json, depth: int) -> dict[str, Any]:
    return {name: _table(_resolved(part, root), root, depth) for name, part in schema.get("properties", {}).items()}


def _table(part: _Json, root: _Json, depth: int) -> dict[str, Any]:
    table = {key: part[key] for key in ("description", "pattern") if key in part}
    if "examples" in part:
        table["examples"] = list(map(str, part["examples"]))
    if "items" in part:
        own = {"type": part["type"]} if part["type"] in TYPES else {}
        return _table(_resolved(part["items"], root), root, depth) | table | own | {"many": True}
    if "properties" in part and depth < _MAX_DEPTH:
        return table | {"fields": _tables(part, root, depth + 1)}
    if "enum" in part:
        return table | {"choices": list(map(str, part["enum"]))}
    given = part.get("type", "")
    kind = _FORMATS.get(part.get("format", "")) or _JSON_TYPES.get(given) or (given if given in TYPES else None)
    return table | ({"type": kind} if kind else {})
