"""Writing results in the format of a file's ending. A file, or a database's table, appears whole or not at all."""

import gzip
import sys
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, ExitStack
from functools import partial
from importlib import import_module
from itertools import chain
from pathlib import Path
from typing import IO, Any

from emodels_pipeline.document import Result
from emodels_pipeline.errors import UsageError, needing_full_install
from emodels_pipeline.extraction.tables import Row, Table
from emodels_pipeline.extraction.writers.databases import write_duckdb, write_sqlite
from emodels_pipeline.extraction.writers.spool import spooled
from emodels_pipeline.extraction.writers.workbook import write_workbook
from emodels_pipeline.sources.files import ending_of, is_gzip, is_remote, open_output
from emodels_pipeline.terminal import csv_line, json_line

# What stands in the first bytes of a database's file.
_SIGNATURES = {".sqlite": b"SQLite format 3\0", ".duckdb": b"DUCK"}
_SIGNATURE_BYTES = 16


def check_output(path: Path) -> None:
    """Refuse an output that cannot be written as its name promises, or that would destroy a database."""
    ending = ending_of(path)
    if not is_remote(path) and path.is_dir():
        raise UsageError(f"{path} is a folder. Name a file in it, such as {path / 'items.jsonl'}.")
    if ending in (".xls", ".ods"):
        raise UsageError(f"{path}: that format is not written. Use the ending .xlsx or .csv.")
    if ending in _DATABASES and (is_remote(path) or is_gzip(path)):
        raise UsageError(f"{path}: a database must be on this machine, and not compressed.")
    if ending == ".duckdb":
        with needing_full_install():
            import_module("duckdb")
    if not is_remote(path) and path.is_file():
        _check_content(path, ending)


def _check_content(path: Path, ending: str) -> None:
    with path.open("rb") as file:
        start = file.read(_SIGNATURE_BYTES)
    actual = next((kind for kind, signature in _SIGNATURES.items() if signature in start and b"\0" in start), None)
    if actual not in (None, ending):
        raise UsageError(f"{path} is a database, and would be lost. To write a table in it, name it *{actual}.")
    if start and ending in _DATABASES and actual is None:
        raise UsageError(f"{path} exists, and is no such database. Remove it, or choose another name.")


def is_table(path: Path | None) -> bool:
    return path is not None and ending_of(path) in (*_FILES, *_DATABASES)


def is_typed(path: Path | None) -> bool:
    """Tell whether a format has typed columns, for which a table is always flat."""
    return path is not None and ending_of(path) in (".xlsx", *_DATABASES)


def write_results(results: Iterable[Result], path: Path | None = None, fields: Sequence[str] | Table = ()) -> None:
    """Write to stdout, or to a file in the format of its ending. `fields` are a table's columns, or its `Table`."""
    table = fields if isinstance(fields, Table) else Table(tuple(fields))
    if path is None:
        sys.stdout.flush()
        _write_json_lines(results, table, sys.stdout.buffer)
        sys.stdout.buffer.flush()
        return
    check_output(path)
    if write_database := _DATABASES.get(ending_of(path)):
        write_database(results, table, path)
        return
    with ExitStack() as stack:
        file: Any = stack.enter_context(_open(path))
        if is_gzip(path):
            file = stack.enter_context(gzip.GzipFile("", "wb", fileobj=file, mtime=0))
        _FILES.get(ending_of(path), _write_json_lines)(results, table, file)


def _open(path: Path) -> AbstractContextManager[IO[bytes]]:
    if is_remote(path):
        return open_output(path)
    # A device or a pipe must not be replaced by a file.
    return path.open("wb") if path.exists() and not path.is_file() else open_output(path.resolve())


def _write_json_lines(results: Iterable[Result], _: Table, file: IO[bytes]) -> None:
    for result in results:
        file.write(f"{json_line(result.as_json())}\n".encode())


def _write_csv(results: Iterable[Result], table: Table, file: IO[bytes], separator: str = ",") -> None:
    with spooled(table.all_rows(results), table) as spool:
        for cells in chain([spool.columns], spool.rows()):
            file.write(csv_line(cells, separator).encode(errors="replace"))


def _write_parquet(results: Iterable[Result], table: Table, file: IO[bytes]) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    types = {"text": pa.string(), "texts": pa.list_(pa.string()), "number": pa.float64()}
    with spooled((row for result in results for row in _with_evidence(result, table)), table) as spool:
        columns = spool.columns if table.flatten else table.columns([*spool.columns, "evidence"])
        # A column of any other kind, or of several, holds JSON text.
        plain = {name: types.get("+".join(spool.kinds[name])) for name in columns}
        schema = pa.schema([(name, plain[name] or pa.string()) for name in columns])
        with pq.ParquetWriter(file, schema, compression="zstd", write_statistics=False) as writer:
            for rows in spool.groups():
                cells = {name: [_cell(row.get(name), bool(plain[name])) for row in rows] for name in columns}
                writer.write_table(pa.Table.from_pydict(cells, schema))


def _with_evidence(result: Result, table: Table) -> list[Row]:
    """A flat row has none: the page's would be repeated for each of its records."""
    if table.flatten or result.error is not None:
        return table.rows(result)
    return [row | {"evidence": json_line(result.as_json()["evidence"])} for row in table.rows(result)]


def _cell(value: object, is_plain: bool) -> object:
    return value if value is None or is_plain else json_line(value)


_FILES: dict[str, Callable[[Iterable[Result], Table, IO[bytes]], None]] = {
    ".csv": _write_csv,
    ".tsv": partial(_write_csv, separator="\t"),
    ".parquet": _write_parquet,
    ".xlsx": write_workbook,
}
_DATABASES = {".sqlite": write_sqlite, ".duckdb": write_duckdb}
