"""A table whose columns have types. A column has one only if all its values are of it, and lose nothing by it."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import date, datetime
from typing import Any, NamedTuple

from emodels_pipeline.document import Result
from emodels_pipeline.document.values import ISO_DATE
from emodels_pipeline.extraction.tables import Table
from emodels_pipeline.extraction.writers.spool import spooled
from emodels_pipeline.fields.field import name_as_words
from emodels_pipeline.terminal import json_line

# No leading zero, which would be lost.
_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]*)(\.[0-9]+)?")
# A float keeps no more. A whole number that is longer than an amount is a code, unless its field is known to be none.
_MOST_DIGITS, _DIGITS_OF_AN_AMOUNT = 15, 9
AMOUNTS = ("price", "number")


def _text(cell: object) -> str:
    return cell if isinstance(cell, str) else json_line(cell)


# Each type, narrowest first, with the kinds of cell that it takes and their conversion.
_TYPES: dict[str, tuple[set[str], Callable[[Any], object]]] = {
    "BOOLEAN": ({"boolean"}, lambda cell: _text(cell) == "true"),
    "BIGINT": ({"integer"}, int),
    "DOUBLE": ({"integer", "decimal"}, float),
    "DATE": ({"date"}, date.fromisoformat),
    "TIMESTAMP": ({"date", "time"}, datetime.fromisoformat),
}


class TypedTable(NamedTuple):
    """`types` has each column's type in SQL. The cells of `rows` are Python's values of those."""

    types: dict[str, str]
    rows: Iterator[list[Any]]


@contextmanager
def typed_table(results: Iterable[Result], table: Table) -> Iterator[TypedTable]:
    with spooled(table.all_rows(results), table, _kind) as spool:
        types = {name: _type(spool.kinds[name], _declared_type(name, table)) for name in spool.columns}
        conversions = [_TYPES[kind][1] if kind in _TYPES else _text for kind in types.values()]
        rows = (zip(conversions, row, strict=True) for row in spool.rows())
        yield TypedTable(types, ([None if cell is None else convert(cell) for convert, cell in row] for row in rows))


def _kind(cell: object) -> str:
    text = _text(cell)
    if text in ("true", "false"):
        return "boolean"
    if (number := _NUMBER.fullmatch(text)) and (len(text) <= _MOST_DIGITS or isinstance(cell, float)):
        return "decimal" if number[1] else "integer" if len(text) <= _DIGITS_OF_AN_AMOUNT else "code"
    if ISO_DATE.fullmatch(text):
        with suppress(ValueError):
            return "date" if datetime.fromisoformat(text).date().isoformat() == text else "time"
    return "text"


def type_by_name(column: str) -> str | None:
    """Return the field type that a column's name tells. An SKU is text, even if it is all digits."""
    from emodels_pipeline.fields.registry import ROLES, TYPES

    words = name_as_words(column.rpartition(".")[2])
    named = (kind.name for role, kind in ROLES.values() if role.is_named(words))
    return next(named, words if words in TYPES else None)


def _declared_type(column: str, table: Table) -> str | None:
    field = table.types.get(column)
    # Training calls any field of digits a number.
    return field.kind if field and field.normalised and field.kind != "number" else type_by_name(column)


def _type(kinds: set[str], declared: str | None) -> str:
    if declared in AMOUNTS and kinds <= {"integer", "decimal", "code"}:
        return "DOUBLE"
    if declared not in (None, "date", "boolean"):
        return "TEXT"
    kinds = kinds or {declared or "text"}
    return next((name for name, (taken, _) in _TYPES.items() if kinds <= taken), "TEXT")
