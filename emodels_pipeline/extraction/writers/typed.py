"""A table's rows in a scratch file, since its columns and their types are known only once all its rows are."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from datetime import date, datetime
from typing import IO, Any

from emodels_pipeline.document.values import ISO_DATE
from emodels_pipeline.extraction.tables import Row, Table
from emodels_pipeline.fields.field import name_as_words
from emodels_pipeline.terminal import json_line, say

_GROUP_BYTES = 2**22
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


class Spool:
    def __init__(self, scratch: IO[bytes], rows: Iterable[Row], table: Table) -> None:
        self._scratch, self.table = scratch, table
        seen: Row = {}
        for row in rows:
            scratch.write(json.dumps(row, ensure_ascii=False).encode(errors="replace") + b"\n")
            seen |= row
        known = table.columns(list(seen))
        self.columns = list(table.picked) or known
        if absent := ", ".join(name for name in self.columns if name not in known):
            say(f"Left empty, since no row has such a column: {absent}. The columns are: {', '.join(known)}.")

    def groups(self) -> Iterator[list[list[Any]]]:
        self._scratch.seek(0)
        while lines := self._scratch.readlines(_GROUP_BYTES):
            yield [list(map(json.loads(line).get, self.columns)) for line in lines]

    def kinds(self, kind_of: Callable[[Any], str]) -> dict[str, set[str]]:
        """Return for each column what `kind_of` says of its cells."""
        kinds: dict[str, set[str]] = {name: set() for name in self.columns}
        for rows in self.groups():
            for found, cells in zip(kinds.values(), zip(*rows, strict=True), strict=True):
                found.update(kind_of(cell) for cell in cells if cell is not None)
        return kinds

    def typed(self) -> tuple[dict[str, str], Iterator[list[Any]]]:
        """Return each column's type in SQL, and rows of those. A column has one only if no value loses by it."""
        types = {name: _type(kinds, _declared_type(name, self.table)) for name, kinds in self.kinds(_kind).items()}
        conversions = [_TYPES[kind][1] if kind in _TYPES else _text for kind in types.values()]
        rows = (zip(conversions, row, strict=True) for rows in self.groups() for row in rows)
        return types, ([None if cell is None else convert(cell) for convert, cell in row] for row in rows)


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
