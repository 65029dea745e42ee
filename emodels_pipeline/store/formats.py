"""The store's Parquet files, which are written a row at a time and carry a version."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, Self

import pyarrow as pa
import pyarrow.parquet as pq

from emodels_pipeline.atomic import atomic_path
from emodels_pipeline.store.manifests import FORMAT_VERSION, DamagedStore, check_version
from emodels_pipeline.terminal import say

TIME = pa.timestamp("us", "UTC")
# Reading one page's body unpacks its whole row group.
SMALL_GROUP_BYTES = 2**21

_VERSION_KEY = b"emodels_format"
_GROUP_ROWS = 4096


def schema_of(columns: Mapping[str, pa.DataType]) -> pa.Schema:
    """`pa.schema`, under a signature by which mypy accepts columns of several types."""
    return pa.schema(columns)


def open_parquet(path: Path) -> pq.ParquetFile:
    try:
        file = pq.ParquetFile(path, pre_buffer=False)
    except pa.ArrowInvalid as error:
        raise DamagedStore.at(path, "it is cut short, or not Parquet") from error
    check_version(path, int((file.metadata.metadata or {}).get(_VERSION_KEY, 0)))
    return file


def is_whole(path: Path) -> bool:
    """Tell whether a Parquet file is there, and has its end."""
    try:
        open_parquet(path)
    except (DamagedStore, FileNotFoundError):
        return False
    return True


def whole_files(paths: Iterable[Path]) -> Iterator[Path]:
    """Leave out the damaged files with a warning, for a reader that is of use without them."""
    for path in paths:
        if is_whole(path):
            yield path
        else:
            say(f"Warning: {path} is damaged or missing, so its rows are left out. Restore it from a backup.")


def read_rows(path: Path, rows_at_once: int = 16, columns: list[str] | None = None) -> Iterator[dict[str, Any]]:
    batches = open_parquet(path).iter_batches(rows_at_once, columns=columns, use_threads=False)
    try:
        for rows in batches:
            yield from rows.to_pylist()
    except (pa.ArrowInvalid, OSError, UnicodeDecodeError) as error:
        raise DamagedStore.at(path, str(error).strip()) from error


def write_rows(path: Path, schema: pa.Schema, rows: Iterable[Mapping[str, Any]]) -> int:
    """Write or replace a whole file, and return the number of its rows."""
    with atomic_path(path) as draft, RowWriter(draft, schema, SMALL_GROUP_BYTES) as writer:
        for row in rows:
            writer.append(row)
    return writer.count


class RowWriter:
    """A Parquet file of which at most one row group, of about `group_bytes`, is in memory."""

    def __init__(self, path: Path, schema: pa.Schema, group_bytes: int = 2**22) -> None:
        self._schema = schema.with_metadata({_VERSION_KEY: str(FORMAT_VERSION)})
        # Statistics would copy the longest texts of every group into the footer, which is held in memory.
        self._writer = pq.ParquetWriter(path, self._schema, compression="zstd", write_statistics=False)
        self._group_bytes = group_bytes
        self._rows: list[Mapping[str, Any]] = []
        self._bytes = 0
        self.count = 0

    def append(self, row: Mapping[str, Any]) -> None:
        self._rows.append(row)
        self._bytes += sum(len(cell) for cell in row.values() if isinstance(cell, str | bytes))
        self.count += 1
        if self._bytes >= self._group_bytes or len(self._rows) >= _GROUP_ROWS:
            self._flush()

    def _flush(self) -> None:
        if self._rows:
            self._writer.write_table(pa.Table.from_pylist(self._rows, self._schema))
        self._rows, self._bytes = [], 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        with self._writer:
            if error is None:
                self._flush()
