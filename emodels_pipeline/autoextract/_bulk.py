"""The command line's run: queries in, a row out for each. What would grow with their number is kept on disk."""

import asyncio
import json
import uuid
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO

import aiohttp

from emodels_pipeline.atomic import atomic_path
from emodels_pipeline.autoextract.aio.client import RequestError, Row, create_session, is_row, parsed_json, request_raw
from emodels_pipeline.autoextract.aio.retry import fault_of, is_retriable, logger
from emodels_pipeline.autoextract.request import Request
from emodels_pipeline.autoextract.stats import AggStats
from emodels_pipeline.errors import EmodelsError, UsageError
from emodels_pipeline.scratch import ScratchTable
from emodels_pipeline.sources.failure import Failure
from emodels_pipeline.sources.lines import read_lines
from emodels_pipeline.terminal import json_line

# The server refused these queries; the next ones may fare better.
_BATCH_STATUSES = (400, 413, 422)
_UNSENT_AT_ONCE = 100


class _Unanswered(Row):
    """The row of a query that no server answered. Unlike a server's rows, it has no id."""

    def __init__(self, query: Row, error: str) -> None:
        super().__init__(query={"userQuery": query}, error=error)


def read_queries(path: Path, intype: str | None, page_type: str) -> Iterator[Row]:
    """Yield the query on each line or, if it is not valid, its row."""
    for entry in read_lines(path):
        if isinstance(entry, Failure):
            yield _Unanswered({}, entry.message)
            continue
        place, line = f"{path}, line {entry[0]}", entry[1].lstrip("\ufeff").strip()
        if line and (intype == "jl" or (intype is None and line.startswith("{"))):
            if not isinstance(query := parsed_json(line), dict):
                yield _Unanswered({}, f"{place}: not a JSON object. Each line must be one whole query.")
            elif not isinstance(query.get("meta"), str | None):
                yield _Unanswered(query, f"{place}: meta must be a string or null. Put it in quotes.")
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
        self.count = self.extracted = 0
        self._queries = ScratchTable[None]()
        if output and output.exists():
            with atomic_path(output) as temporary, output.open("rb") as old, temporary.open("wb") as new:
                new.writelines(self._final_lines(old))

    def _final_lines(self, file: BinaryIO) -> Iterator[bytes]:
        for number, line in enumerate(file, 1):
            row = parsed_json(line)
            cut_short = row is None and not line.endswith(b"\n") and line.startswith(b"{")
            if cut_short or not line.strip():
                continue
            if not is_row(row):
                raise UsageError(f"{file.name}, line {number}: not a result. --resume needs this command's output.")
            if "error" not in row or ("id" in row["query"] and not is_retriable(row)):
                self.count += 1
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


class BulkRun:
    """Sends queries with `request_raw`'s options. After a failure that all would share, the rest get rows unsent."""

    def __init__(self, endpoint: str, **options: Any) -> None:
        self.stats, self.written, self.stopped_by = AggStats(), 0, ""
        self._endpoint, self._options = endpoint, options

    def progress(self) -> str:
        return f"{self.written:,} done: {self.stats}"

    async def run(self, queries: Iterator[Row], output: BinaryIO, n_conn: int, batch_size: int, insecure: bool) -> None:
        """Rows are flushed as they come, so that a killed run loses only those in flight."""
        reading = asyncio.Lock()

        async def next_batch() -> list[Row]:
            # The input may be a slow pipe, which must not hold up the requests in flight.
            async with reading:
                size = _UNSENT_AT_ONCE if self.stopped_by else batch_size
                return await asyncio.to_thread(list, islice(queries, size))

        async def work(session: aiohttp.ClientSession) -> None:
            while batch := await next_batch():
                rows: list[Row] = [entry for entry in batch if isinstance(entry, _Unanswered)]
                for row in rows:
                    logger.error(row["error"])
                rows += await self._send([entry for entry in batch if not isinstance(entry, _Unanswered)], session)
                output.write("".join(f"{json_line(row)}\n" for row in rows).encode())
                output.flush()
                self.written += len(rows)

        async with create_session(n_conn, insecure) as session:
            await asyncio.gather(*(work(session) for _ in range(n_conn)))
        self.stats.n_input_queries = self.written

    async def _send(self, queries: list[Row], session: aiohttp.ClientSession) -> list[Row]:
        if self.stopped_by or not queries:
            return [_Unanswered(query, f"Not sent. {self.stopped_by}") for query in queries]
        try:
            options = {"endpoint": self._endpoint, "session": session, "agg_stats": self.stats, **self._options}
            return await request_raw(queries, **options)
        except (aiohttp.ClientError, TimeoutError, EmodelsError) as error:
            cause = str(error) or type(error).__name__
            if isinstance(error, RequestError) and error.status in _BATCH_STATUSES:
                if len(queries) > 1:
                    # The batch may be too large, or hold one query that spoils it.
                    return [row for query in queries for row in await self._send([query], session)]
                logger.error("The server refused a query. %s", cause)
            elif not self.stopped_by:
                self.stopped_by = cause if isinstance(error, EmodelsError) else self._explain(error, cause)
                logger.error("Error: %s", self.stopped_by)
            return [_Unanswered(query, cause) for query in queries]

    def _explain(self, error: Exception, cause: str) -> str:
        if isinstance(error, RequestError) and error.status in (401, 403):
            return f"{self._endpoint} refused the API key (HTTP {error.status}). Check --api-key."
        if fault_of(error) == "unreachable":
            return f"{self._endpoint} cannot be reached: {cause}. Start `emodels serve`, or check --api-endpoint."
        return f"Requests to {self._endpoint} fail ({cause}). Check the server and --api-endpoint."
