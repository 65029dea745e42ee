"""`python -m emodels_pipeline.autoextract`: extract a file of URLs or queries through a server.

What would grow with the number of queries is kept on disk.
"""

import asyncio
import json
import logging
import sys
import uuid
from collections.abc import Iterator
from contextlib import nullcontext
from itertools import islice
from pathlib import Path
from typing import Annotated, Any, BinaryIO, Literal

import aiohttp
import typer
from rich.console import Console
from rich.live import Live

from emodels_pipeline.atomic import atomic_path
from emodels_pipeline.autoextract.aio.client import RequestError, Row, create_session, is_row, parsed_json, request_raw
from emodels_pipeline.autoextract.aio.retry import fault_of, is_retriable, logger
from emodels_pipeline.autoextract.constants import API_ENDPOINT, API_MAX_BATCH, ENV_VARIABLE
from emodels_pipeline.autoextract.request import Request
from emodels_pipeline.autoextract.stats import AggStats
from emodels_pipeline.errors import EmodelsError, UsageError
from emodels_pipeline.scratch import ScratchTable
from emodels_pipeline.sources.failure import Failure
from emodels_pipeline.sources.files import read_lines
from emodels_pipeline.terminal import json_line, say

# The server refused these queries; the next ones may fare better.
_BATCH_STATUSES = (400, 413, 422)
_UNSENT_AT_ONCE = 100


class _Unanswered(Row):
    """The row of a query that no server answered. Unlike a server's rows, it has no id."""

    def __init__(self, query: Row, error: str) -> None:
        super().__init__(query={"userQuery": query}, error=error)


def _read_queries(path: Path, intype: str | None, page_type: str) -> Iterator[Row]:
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


def _shuffled(queries: Iterator[Row]) -> Iterator[Row]:
    table = ScratchTable[Row]()
    for query in queries:
        table.add(uuid.uuid4().hex, query)
    for key in table:
        yield from table.values(key)


class _KeptResults:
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


class _BulkRun:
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


class _Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage())


def command(
    source: Annotated[str, typer.Argument(metavar="INPUT", help="A file of URLs or of queries; - is stdin.")],
    intype: Annotated[
        Literal["txt", "jl"] | None,
        typer.Option(case_sensitive=False, help="A URL or a JSON query on each line. By default, the line tells."),
    ] = None,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Write here, not to stdout.")] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Keep the output's results and send the rest.")] = False,
    page_type: Annotated[
        str, typer.Option("--page-type", "-t", help="article, product, jobPosting or a dataset's name.")
    ] = "article",
    n_conn: Annotated[int, typer.Option(min=1, help="Connections to the server.")] = 20,
    batch_size: Annotated[int, typer.Option(min=1, max=API_MAX_BATCH, help="Queries in a request.")] = 2,
    max_query_error_retries: Annotated[int, typer.Option(min=0, help="Retries of a page that may yet load.")] = 0,
    api_key: Annotated[str | None, typer.Option(help=f"By default ${ENV_VARIABLE}.")] = None,
    api_endpoint: Annotated[str, typer.Option(help="The server's full URL.")] = API_ENDPOINT,
    shuffle: Annotated[bool, typer.Option("--shuffle", help="Send the queries in random order.")] = False,
    disable_cert_validation: Annotated[
        bool, typer.Option("--disable-cert-validation", help="Trust any certificate of the server's.")
    ] = False,
    loglevel: Annotated[
        Literal["DEBUG", "INFO", "WARNING", "ERROR"], typer.Option("--loglevel", "-L", case_sensitive=False)
    ] = "INFO",
) -> None:
    """Extract pages through an AutoExtract server, and write a line of JSON for each, as they finish."""
    logger.handlers = [_Messages()]
    logger.setLevel(loglevel)
    if resume and not output:
        raise UsageError("--resume continues a file. Name it with --output.")
    path = Path("/dev/stdin" if source == "-" else source)
    if not path.exists() or path.is_dir():
        raise UsageError(f"There is no file {source}. Give a file with a URL on each line, or - for standard input.")
    if output and output.exists() and source != "-" and output.samefile(source):
        raise UsageError(f"{output} is the input. Write the results to another file.")
    run = _BulkRun(api_endpoint, api_key=api_key, max_query_error_retries=max_query_error_retries)
    kept = _KeptResults(output if resume else None)
    queries = kept.remaining(_read_queries(path, intype, "article" if page_type == "articles" else page_type))
    queries = _shuffled(queries) if shuffle else queries
    # Progress would garble results that go to the same terminal.
    console = Console(stderr=True, force_terminal=None if output or not sys.stdout.isatty() else False)
    with (
        output.open("ab" if resume else "wb") if output else nullcontext(sys.stdout.buffer) as file,
        Live(get_renderable=run.progress, console=console, transient=True, redirect_stdout=False),
    ):
        asyncio.run(run.run(queries, file, n_conn, batch_size, disable_cert_validation))
    if run.stopped_by:
        raise typer.Exit(1)
    if resume:
        logger.info("Kept %d results of the earlier run.", kept.count)
    logger.info(run.stats.summary())
    if (extracted := kept.extracted + run.stats.n_extracted_queries) < kept.count + run.written:
        raise typer.Exit(3 if extracted else 1)


def main() -> None:
    app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
    app.command()(command)
    try:
        app(prog_name="python -m emodels_pipeline.autoextract")
    except (EmodelsError, OSError) as error:
        say(f"Error: {error}")
        sys.exit(2 if isinstance(error, UsageError) else 1)


if __name__ == "__main__":
    main()
