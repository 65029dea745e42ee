"""Writing results as JSON Lines, CSV or Parquet. A file appears whole, or not at all."""

import csv
import gzip
import io
import json
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack
from functools import partial
from itertools import chain
from pathlib import Path
from typing import IO, Any, TypeAlias

from emodels_pipeline.document import Result
from emodels_pipeline.errors import UsageError
from emodels_pipeline.extraction.tables import Row, Table
from emodels_pipeline.sources.files import is_gzip, is_remote, open_output
from emodels_pipeline.terminal import csv_cell, json_line, say

_Writer: TypeAlias = Callable[[Iterable[Result], Table, IO[bytes]], None]

_ROW_GROUP_BYTES = 2**22


def check_output(path: Path) -> None:
    """Refuse an output that cannot be written as its name promises."""
    if not is_remote(path) and path.is_dir():
        raise UsageError(f"{path} is a folder. Name a file in it, such as {path / 'items.jsonl'}.")
    if path.suffix.lower() in (".xlsx", ".xls", ".ods"):
        raise UsageError(f"{path}: workbooks are not written. Use the ending .csv, which spreadsheets open.")


def is_table(path: Path | None) -> bool:
    return path is not None and _ending(path) in _WRITERS


def _ending(path: Path) -> str:
    return (path.with_suffix("") if is_gzip(path) else path).suffix.lower()


def write_results(results: Iterable[Result], path: Path | None = None, fields: Sequence[str] | Table = ()) -> None:
    """Write to stdout, or to a file in the format of its ending. `fields` are a table's columns, or its `Table`."""
    table = fields if isinstance(fields, Table) else Table(tuple(fields))
    if path is None:
        sys.stdout.flush()
        _write_json_lines(results, table, sys.stdout.buffer)
        sys.stdout.buffer.flush()
        return
    check_output(path)
    write = _WRITERS.get(_ending(path), _write_json_lines)
    with ExitStack() as stack:
        file: Any = stack.enter_context(_open(path))
        if is_gzip(path):
            file = stack.enter_context(gzip.GzipFile("", "wb", fileobj=file, mtime=0))
        write(results, table, file)


def _open(path: Path) -> AbstractContextManager[IO[bytes]]:
    if is_remote(path):
        return open_output(path)
    # A device or a pipe must not be replaced by a file.
    return path.open("wb") if path.exists() and not path.is_file() else open_output(path.resolve())


def _write_json_lines(results: Iterable[Result], _: Table, file: IO[bytes]) -> None:
    for result in results:
        file.write(f"{json_line(result.as_json())}\n".encode())


class _Spool:
    """Rows in a scratch file, since a table's columns and their types are known only once all its rows are."""

    def __init__(self, scratch: IO[bytes], rows: Iterable[Row], table: Table) -> None:
        self._scratch = scratch
        self.kinds: dict[str, set[str]] = {}
        for row in rows:
            scratch.write(json.dumps(row, ensure_ascii=False).encode(errors="replace") + b"\n")
            for name, cell in row.items():
                self.kinds.setdefault(name, set()).update([] if cell is None else [_kind(cell)])
        self.columns = table.columns(list(self.kinds))
        known = table.all_columns(list(self.kinds))
        if absent := [name for name in self.columns if name not in known]:
            say(
                f"Left empty, since no row has such a column: {', '.join(absent)}. The columns are: {', '.join(known)}."
            )

    def groups(self) -> Iterator[list[Row]]:
        self._scratch.seek(0)
        while lines := self._scratch.readlines(_ROW_GROUP_BYTES):
            yield [json.loads(line) for line in lines]


def _kind(cell: object) -> str:
    if isinstance(cell, list) and all(isinstance(part, str) for part in cell):
        return "texts"
    return "text" if isinstance(cell, str) else "number" if type(cell) in (int, float) else "nested"


def _write_csv(results: Iterable[Result], table: Table, file: IO[bytes], separator: str = ",") -> None:
    text = io.TextIOWrapper(file, "utf-8", "replace", newline="", write_through=True)
    try:
        with tempfile.TemporaryFile() as scratch:
            spool = _Spool(scratch, chain.from_iterable(map(table.rows, results)), table)
            writer = csv.writer(text, delimiter=separator)
            writer.writerow(map(csv_cell, spool.columns))
            for row in chain.from_iterable(spool.groups()):
                writer.writerow(csv_cell(row.get(name)) for name in spool.columns)
    finally:
        text.detach()


def _write_parquet(results: Iterable[Result], table: Table, file: IO[bytes]) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    types = {"text": pa.string(), "texts": pa.list_(pa.string()), "number": pa.float64()}
    with tempfile.TemporaryFile() as scratch:
        spool = _Spool(scratch, (row for result in results for row in _with_evidence(result, table)), table)
        columns = spool.columns if table.flatten else table.columns([*spool.columns, "evidence"])
        # A column of any other kind, or of several, holds JSON text.
        plain = {name: types.get("+".join(spool.kinds.get(name, ()))) for name in columns}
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


_WRITERS: dict[str, _Writer] = {
    ".csv": _write_csv,
    ".tsv": partial(_write_csv, separator="\t"),
    ".parquet": _write_parquet,
}
