"""Writing the formats whose columns have types: a workbook, SQLite and DuckDB."""

import io
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import date
from itertools import islice
from pathlib import Path
from typing import IO, Any

from emodels_pipeline.atomic import make_folder
from emodels_pipeline.errors import EmodelsError
from emodels_pipeline.extraction.writers.typed import Spool
from emodels_pipeline.terminal import counted, say

_MOST_ROWS, _LONGEST_CELL, _FIRST_YEAR = 1_048_575, 32_767, 1901
_COLUMN_WIDTH = 24
_OPTIONS = {"constant_memory": True, "remove_timezone": True, "use_zip64": True}
_FORMATS = {"TEXT": "@", "DATE": "yyyy-mm-dd", "TIMESTAMP": "yyyy-mm-dd hh:mm:ss"}
_BUSY_SECONDS = 60
_ROWS_AT_ONCE = 2048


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
