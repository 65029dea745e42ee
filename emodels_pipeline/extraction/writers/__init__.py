"""Writing results in the format of a file's ending. A file, or a database's table, appears whole or not at all."""

import gzip
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import replace
from functools import partial
from importlib import import_module
from itertools import chain
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

from emodels_pipeline.document import Result
from emodels_pipeline.errors import UsageError, needing_full_install
from emodels_pipeline.extraction.tables import Table
from emodels_pipeline.extraction.writers.typed import Spool
from emodels_pipeline.extraction.writers.typed_formats import write_duckdb, write_sqlite, write_workbook
from emodels_pipeline.sources.files import ending_of, is_gzip, is_remote, open_output
from emodels_pipeline.terminal import csv_line, json_line

# What stands in the first bytes of a database's file.
_DATABASES = {".sqlite": b"SQLite format 3\0", ".duckdb": b"DUCK"}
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
    actual = next((kind for kind, signature in _DATABASES.items() if signature in start and b"\0" in start), None)
    if actual not in (None, ending):
        raise UsageError(f"{path} is a database, and would be lost. To write a table in it, name it *{actual}.")
    if start and ending in _DATABASES and actual is None:
        raise UsageError(f"{path} exists, and is no such database. Remove it, or choose another name.")


def is_table(path: Path | None) -> bool:
    return path is not None and ending_of(path) in _WRITERS


def is_typed(path: Path | None) -> bool:
    """Tell whether a format has typed columns, for which a table is always flat."""
    return path is not None and ending_of(path) in (".xlsx", *_DATABASES)


def write_results(results: Iterable[Result], path: Path | None = None, fields: Sequence[str] | Table = ()) -> None:
    """Write to stdout, or to a file in the format of its ending. `fields` are a table's columns, or its `Table`."""
    table = fields if isinstance(fields, Table) else Table(tuple(fields))
    if path is None:
        sys.stdout.flush()
        sys.stdout.buffer.writelines(_json_lines(results))
        sys.stdout.buffer.flush()
        return
    check_output(path)
    ending = ending_of(path)
    with ExitStack() as stack:
        output: Any = path if ending in _DATABASES else stack.enter_context(_open(path))
        if is_gzip(path):
            output = stack.enter_context(gzip.GzipFile("", "wb", fileobj=output, mtime=0))
        if ending not in _WRITERS:
            output.writelines(_json_lines(results))
            return
        # A flat row has no evidence: the page's would be repeated for each of its records.
        table = replace(table, has_evidence=ending == ".parquet" and not table.flatten)
        rows = (row for result in results for row in table.rows(result))
        _WRITERS[ending](Spool(stack.enter_context(TemporaryFile()), rows, table), output)


def _open(path: Path) -> AbstractContextManager[IO[bytes]]:
    if is_remote(path):
        return open_output(path)
    # A device or a pipe must not be replaced by a file.
    return path.open("wb") if path.exists() and not path.is_file() else open_output(path.resolve())


def _json_lines(results: Iterable[Result]) -> Iterator[bytes]:
    return (f"{json_line(result.as_json())}\n".encode() for result in results)


def _write_csv(spool: Spool, file: IO[bytes], separator: str = ",") -> None:
    for cells in chain([spool.columns], chain.from_iterable(spool.groups())):
        file.write(csv_line(cells, separator).encode(errors="replace"))


def _write_parquet(spool: Spool, file: IO[bytes]) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    types = {"text": pa.string(), "texts": pa.list_(pa.string()), "number": pa.float64()}
    # A column of any other kind, or of several, holds JSON text.
    plain = {name: types.get("+".join(kinds)) for name, kinds in spool.kinds(_json_kind).items()}
    schema = pa.schema([(name, kind or pa.string()) for name, kind in plain.items()])
    with pq.ParquetWriter(file, schema, compression="zstd", write_statistics=False) as writer:
        for rows in spool.groups():
            columns = zip(plain.values(), zip(*rows, strict=True), strict=True)
            writer.write_table(pa.table([cells if kind else _as_json(cells) for kind, cells in columns], schema=schema))


def _json_kind(cell: object) -> str:
    if isinstance(cell, list) and all(isinstance(part, str) for part in cell):
        return "texts"
    return "text" if isinstance(cell, str) else "number" if type(cell) in (int, float) else "nested"


def _as_json(cells: Iterable[object]) -> list[str | None]:
    return [None if cell is None else json_line(cell) for cell in cells]


# A database's writer takes its path, and any other an open file.
_WRITERS: dict[str, Callable[[Spool, Any], None]] = {
    ".csv": _write_csv,
    ".tsv": partial(_write_csv, separator="\t"),
    ".parquet": _write_parquet,
    ".xlsx": write_workbook,
    ".sqlite": write_sqlite,
    ".duckdb": write_duckdb,
}
