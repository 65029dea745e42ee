"""The command line's input and output. What would grow with their length is kept in a temporary database."""

import json
import sys
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import BinaryIO

from emodels_pipeline.atomic import atomic_path
from emodels_pipeline.autoextract._batch import Row, is_retriable, is_row, json_object
from emodels_pipeline.autoextract.request import Request
from emodels_pipeline.errors import UsageError
from emodels_pipeline.scratch import ScratchTable
from emodels_pipeline.sources.failure import Failure
from emodels_pipeline.sources.lines import read_lines
from emodels_pipeline.terminal import json_line


def unanswered(query: Row, error: str) -> Row:
    """Return the row of a query that no server answered. Unlike a server's rows, it has no id."""
    return {"query": {"userQuery": query}, "error": error}


def read_queries(path: Path, intype: str | None, page_type: str, reject: Callable[[Row, str], None]) -> Iterator[Row]:
    """Yield the query on each line. One that is not valid goes to `reject`, with the reason."""
    for entry in read_lines(path):
        if isinstance(entry, Failure):
            reject({}, entry.message)
            continue
        place, line = f"{path}, line {entry[0]}", entry[1].lstrip("\ufeff").strip()
        if line and (intype == "jl" or (intype is None and line.startswith("{"))):
            if (query := json_object(line)) is None:
                reject({}, f"{place}: not a JSON object. Each line must be one whole query.")
            elif not isinstance(query.get("meta"), str | None):
                reject(query, f"{place}: meta must be a string or null. Put it in quotes.")
            else:
                yield {"pageType": page_type} | query
        elif (url := line.strip('"')) and not url.startswith("#") and url.lower() != "url":
            yield Request(url, page_type).as_dict()


def shuffled(queries: Iterator[Row]) -> Iterator[Row]:
    table = ScratchTable[Row]()
    for query in queries:
        table.add(uuid.uuid4().hex, query)
    for key in table:
        yield from table.values(key)


class KeptResults:
    """The final results of an earlier run. The output's other rows are dropped, and their queries go again."""

    def __init__(self, output: Path | None) -> None:
        self.extracted = self.failed = 0
        self._queries = ScratchTable[None]()
        if output and output.exists():
            with atomic_path(output) as temporary, output.open("rb") as old, temporary.open("wb") as new:
                new.writelines(self._final_lines(old))

    def _final_lines(self, file: BinaryIO) -> Iterator[bytes]:
        for number, line in enumerate(file, 1):
            row = json_object(line)
            cut_short = row is None and not line.endswith(b"\n") and line.startswith(b"{")
            if cut_short or not line.strip():
                continue
            if not is_row(row):
                raise UsageError(f"{file.name}, line {number}: not a result. --resume needs this command's output.")
            if "error" in row and ("id" not in row["query"] or is_retriable(str(row["error"]))):
                continue
            self.failed += "error" in row
            self.extracted += "error" not in row
            self._queries.add(json.dumps(row["query"]["userQuery"], sort_keys=True), None)
            yield line.rstrip() + b"\n"

    def remaining(self, queries: Iterator[Row]) -> Iterator[Row]:
        """Skip a query for each kept result of it."""
        skipped = ScratchTable[None]()
        for query in queries:
            if skipped.count(key := json.dumps(query, sort_keys=True)) < self._queries.count(key):
                skipped.add(key, None)
            else:
                yield query


@contextmanager
def result_writer(output: Path | None, append: bool) -> Iterator[Callable[[list[Row]], None]]:
    """Yield a function that writes rows and flushes them, so that a killed run loses only those in flight."""
    with output.open("ab" if append else "wb") if output else nullcontext(sys.stdout.buffer) as file:

        def write(rows: list[Row]) -> None:
            file.write("".join(f"{json_line(row)}\n" for row in rows).encode())
            file.flush()

        yield write
