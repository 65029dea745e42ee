"""Rows in a scratch file, since a table's columns and their types are known only once all its rows are."""

import json
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import IO, Any

from emodels_pipeline.extraction.tables import Row, Table
from emodels_pipeline.terminal import say

_GROUP_BYTES = 2**22


class Spool:
    """`kinds` has, for each column, what `kind_of` says of its cells."""

    def __init__(self, scratch: IO[bytes], rows: Iterable[Row], table: Table, kind_of: Callable[[Any], str]) -> None:
        self._scratch = scratch
        self.kinds: dict[str, set[str]] = defaultdict(set)
        for row in rows:
            scratch.write(json.dumps(row, ensure_ascii=False).encode(errors="replace") + b"\n")
            for name, cell in row.items():
                self.kinds[name].update([] if cell is None else [kind_of(cell)])
        self.columns = table.columns(list(self.kinds))
        known = table.all_columns(list(self.kinds))
        if absent := [name for name in self.columns if name not in known]:
            say(
                f"Left empty, since no row has such a column: {', '.join(absent)}. The columns are: {', '.join(known)}."
            )

    def groups(self) -> Iterator[list[Row]]:
        self._scratch.seek(0)
        while lines := self._scratch.readlines(_GROUP_BYTES):
            yield [json.loads(line) for line in lines]

    def rows(self) -> Iterator[list[Any]]:
        return ([row.get(name) for name in self.columns] for rows in self.groups() for row in rows)


def json_kind(cell: object) -> str:
    if isinstance(cell, list) and all(isinstance(part, str) for part in cell):
        return "texts"
    return "text" if isinstance(cell, str) else "number" if type(cell) in (int, float) else "nested"


@contextmanager
def spooled(rows: Iterable[Row], table: Table, kind_of: Callable[[Any], str] = json_kind) -> Iterator[Spool]:
    with tempfile.TemporaryFile() as scratch:
        yield Spool(scratch, rows, table, kind_of)
