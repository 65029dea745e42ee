"""A table whose columns have types, and the formats that hold one: a workbook, SQLite and DuckDB.

Its rows wait in a scratch file, since the columns and their types are known only once all the rows are.
"""

import io
import json
import re
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from datetime import date, datetime
from itertools import islice
from pathlib import Path
from typing import IO, Any

from emodels_pipeline.atomic import make_folder
from emodels_pipeline.document.values import ISO_DATE
from emodels_pipeline.errors import EmodelsError
from emodels_pipeline.extraction.tables import Row, Table
from emodels_pipeline.fields.field import name_as_words
from emodels_pipeline.terminal import counted, json_line, say

_GROUP_BYTES = 2**22
# No leading zero, which would be lost.
_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]*)(\.[0-9]+)?")
# A float keeps no more. A whole number that is longer than an amount is a code, unless its field is known to be none.
_MOST_DIGITS, _DIGITS_OF_AN_AMOUNT = 15, 9
AMOUNTS = ("price", "number")
_MOST_ROWS, _LONGEST_CELL, _FIRST_YEAR = 1_048_575, 32_767, 1901
_COLUMN_WIDTH = 24
_OPTIONS = {"constant_memory": True, "remove_timezone": True, "use_zip64": True}
_FORMATS = {"TEXT": "@", "DATE": "yyyy-mm-dd", "TIMESTAMP": "yyyy-mm-dd hh:mm:ss"}
_BUSY_SECONDS = 60
_ROWS_AT_ONCE = 2048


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


def write_workbook(spool: Spool, file: IO[bytes]) -> None:
    """Text stays text: no cell is a formula or a link."""
    import xlsxwriter

    types, rows = spool.typed()
    with xlsxwriter.Workbook(packed := io.BytesIO(), _OPTIONS) as workbook:
        sheet, bold = workbook.add_worksheet("items"), workbook.add_format({"bold": True})
        for column, (name, kind) in enumerate(types.items()):
            # What is typed into a column of text stays text too, as a corrected GTIN must.
            style = workbook.add_format({"num_format": _FORMATS.get(kind, "General")})
            sheet.set_column(column, column, _COLUMN_WIDTH, style)
            sheet.write_string(0, column, name, bold)
        number = cut = 0
        for number, row in enumerate(rows, 1):
            if number > _MOST_ROWS:
                raise EmodelsError(f"A workbook takes {_MOST_ROWS:,} rows. Write a .csv, .parquet or .duckdb file.")
            for column, cell in enumerate(row):
                cut += isinstance(cell, str) and len(cell) > _LONGEST_CELL
                _write_cell(sheet, number, column, cell)
        sheet.freeze_panes(1, 0)
        sheet.autofilter(0, 0, number, len(types) - 1)
    file.write(packed.getbuffer())
    if cut:
        say(f"Warning: {counted(cut, 'cell')} of the workbook had to be cut to {_LONGEST_CELL:,} characters.")


def _write_cell(sheet: Any, row: int, column: int, cell: object) -> None:
    if isinstance(cell, date) and cell.year < _FIRST_YEAR:
        cell = cell.isoformat()
    if isinstance(cell, str):
        # XlsxWriter would take such a text for its own markup, and leave it unescaped.
        is_like_markup = cell.startswith("<r>") and cell[:_LONGEST_CELL].endswith("</r>")
        sheet.write_string(row, column, f" {cell}" if is_like_markup else cell)
    elif cell is not None:
        sheet.write(row, column, cell)


def write_sqlite(spool: Spool, path: Path) -> None:
    """Replace the table `items` in one transaction. The file's other tables stay."""
    types, rows = spool.typed()
    with _writing(path, sqlite3.Error), closing(sqlite3.connect(path, timeout=_BUSY_SECONDS)) as database, database:
        database.execute("BEGIN IMMEDIATE")
        database.execute("DROP TABLE IF EXISTS items")
        database.execute(f"CREATE TABLE items ({_definitions(types)})")
        rows = ([cell.isoformat() if isinstance(cell, date) else cell for cell in row] for row in rows)
        database.executemany(f"INSERT INTO items VALUES ({', '.join('?' * len(types))})", rows)


def write_duckdb(spool: Spool, path: Path) -> None:
    """Do as for SQLite. A time is in UTC, if its page gave a zone."""
    import duckdb
    import pyarrow as pa

    types, rows = spool.typed()
    # DuckDB does not take an empty file for a new database.
    if path.exists() and not path.stat().st_size:
        path.unlink()
    with _writing(path, duckdb.Error), duckdb.connect(path, config={"autoinstall_known_extensions": False}) as database:
        database.begin().execute(f"CREATE OR REPLACE TABLE items ({_definitions(types)})")
        schema = database.table("items").to_arrow_table().schema
        while some := list(islice(rows, _ROWS_AT_ONCE)):
            database.from_arrow(pa.table(list(zip(*some, strict=True)), schema=schema)).insert_into("items")
        database.commit()


def _definitions(types: dict[str, str]) -> str:
    """SQL does not tell `Size` from `size`, so the later one is `size_`."""
    definitions: dict[str, str] = {}
    for column, kind in types.items():
        name = column.replace("\0", "").replace('"', '""') or "_"
        while name.lower() in definitions:
            name += "_"
        definitions[name.lower()] = f'"{name}" {kind}'
    return ", ".join(definitions.values())


@contextmanager
def _writing(path: Path, fault: type[Exception]) -> Iterator[None]:
    make_folder(path.parent)
    try:
        yield
    except fault as error:
        raise EmodelsError(f"{path} cannot be written, and is unchanged: {str(error).rstrip('.')}.") from error
