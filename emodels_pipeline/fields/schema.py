"""A schema: named, typed fields, from a list of names, a TOML file, a pydantic model or a dataclass."""

import re
from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, PydanticUserError, TypeAdapter, model_validator

from emodels_pipeline.config.section import Section, Texts, read_toml
from emodels_pipeline.errors import UsageError
from emodels_pipeline.fields.field import Field
from emodels_pipeline.fields.registry import TYPES

TYPE_NAMES = (*TYPES, "choice", "records")
# `og:image` is the name of a meta tag, and not a field `og` of the type `image`.
_META_PREFIXES = ("og", "twitter")
_FORMATS = {"date": "date", "date-time": "date", "uri": "url", "email": "email"}
_JSON_TYPES = {"integer": "number", "number": "number", "boolean": "boolean"}
_MAX_DEPTH = 2

_Json = Mapping[str, Any]


def _type_name(name: str) -> str:
    if name.strip().lower() not in TYPE_NAMES:
        raise ValueError(f"unknown type {name!r}. Known: {', '.join(TYPE_NAMES)}")
    return name.strip().lower()


def _pattern(pattern: str) -> str:
    try:
        re.compile(pattern)
    except re.error as error:
        raise ValueError(f"it is no regular expression: {error}") from error
    return pattern


def _as_table(entry: object) -> object:
    """Let `price = "price"` stand for a table with only a type."""
    return {"type": entry} if isinstance(entry, str) else entry


class _FieldTable(Section):
    type: Annotated[str, AfterValidator(_type_name)] | None = None
    many: bool = False
    description: str = ""
    pattern: Annotated[str, AfterValidator(_pattern)] = ""
    examples: Texts = []  # noqa: RUF012 (pydantic copies it)
    choices: Texts = []  # noqa: RUF012
    fields: "dict[str, Annotated[_FieldTable, BeforeValidator(_as_table)]]" = {}  # noqa: RUF012

    @property
    def kind(self) -> str:
        return self.type or ("choice" if self.choices else "records" if self.fields else "text")

    @model_validator(mode="after")
    def _check(self) -> Self:
        for kind, key, given in (("choice", "choices", self.choices), ("records", "fields", self.fields)):
            if (self.kind == kind) != bool(given):
                raise ValueError(f"the type {kind!r} and the key `{key}` go together")
        if misfits := [text for text in self.examples if self.pattern and not re.fullmatch(self.pattern, text)]:
            raise ValueError(f"the example {misfits[0]!r} does not match the pattern")
        return self

    def field(self) -> Field:
        return Field(
            self.kind,
            is_list=self.many or self.kind == "records",
            normalised=self.type is not None or self.kind != "text",
            categories=tuple(self.choices),
            description=self.description,
            pattern=self.pattern,
            examples=tuple(self.examples),
            fields=tuple((name, table.field()) for name, table in self.fields.items()),
        )


class _SchemaFile(Section):
    fields: dict[str, Annotated[_FieldTable, BeforeValidator(_as_table)]] = {}  # noqa: RUF012


class Schema(dict[str, Field]):
    @classmethod
    def parse(cls, names: str | Iterable[str]) -> Self:
        """Read `name,price:price`. A suffix is a type only if it names one, so `og:title` is a name."""
        tables: dict[str, dict[str, str]] = {}
        for entry in filter(None, map(str.strip, names.split(",") if isinstance(names, str) else names)):
            name, _, suffix = map(str.strip, entry.rpartition(":"))
            is_typed = name and suffix.lower() in TYPE_NAMES and name not in _META_PREFIXES
            tables.setdefault(name if is_typed else entry, {"type": suffix} if is_typed else {})
        if not tables:
            raise UsageError("Name at least one field, as in `phone,address`.")
        return cls._from_tables({"fields": tables}, "--fields")

    @classmethod
    def of(cls, source: "str | PathLike[str] | type | Schema") -> Self:
        """Read a TOML file, a pydantic model or a dataclass."""
        if isinstance(source, Schema):
            return cls(source)
        if isinstance(source, type):
            return cls._from_tables({"fields": _tables_of(source)}, source.__name__)
        path = Path(source).expanduser()
        if not path.is_file():
            raise UsageError(f"There is no schema file {path}.")
        return cls._from_tables(read_toml(path), str(path))

    @classmethod
    def _from_tables(cls, data: Mapping[str, Any], origin: str) -> Self:
        if not (tables := _SchemaFile.checked(data, f"{origin}: ").fields):
            raise UsageError(f"{origin} has no fields. Give each one a table, as in [fields.name].")
        return cls({name: table.field() for name, table in tables.items()})


def _tables_of(cls: type) -> dict[str, Any]:
    """Return a class's fields as a schema file's tables.

    A field's own `type`, in pydantic's `json_schema_extra` or a dataclass's `metadata`, outranks its annotation.
    """
    try:
        schema = TypeAdapter(cls).json_schema(by_alias=False)
    except PydanticUserError as error:
        message = f"{cls.__name__} is no pydantic model or dataclass of plain fields: {error.message}"
        raise UsageError(message) from error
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
