"""Replacing the table `items` in a SQLite or a DuckDB file, in one transaction. Its other tables stay."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import date
from itertools import islice
from pathlib import Path

from emodels_pipeline.atomic import make_folder
from emodels_pipeline.errors import EmodelsError
from emodels_pipeline.extraction.writers.typed import Spool

_BUSY_SECONDS = 60
_ROWS_AT_ONCE = 2048


def write_sqlite(spool: Spool, path: Path) -> None:
    types, rows = spool.typed()
    with _writing(path, sqlite3.Error), closing(sqlite3.connect(path, timeout=_BUSY_SECONDS)) as database, database:
        database.execute("BEGIN IMMEDIATE")
        database.execute("DROP TABLE IF EXISTS items")
        database.execute(f"CREATE TABLE items ({_definitions(types)})")
        rows = ([cell.isoformat() if isinstance(cell, date) else cell for cell in row] for row in rows)
        database.executemany(f"INSERT INTO items VALUES ({', '.join('?' * len(types))})", rows)


def write_duckdb(spool: Spool, path: Path) -> None:
    """A time is in UTC, if its page gave a zone."""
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
