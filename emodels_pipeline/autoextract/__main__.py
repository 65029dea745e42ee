"""`python -m emodels_pipeline.autoextract`: extract a file of URLs or queries through a server."""

import asyncio
import logging
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated, Literal

import typer
from rich.console import Console
from rich.progress import Progress, SpinnerColumn, TimeElapsedColumn

from emodels_pipeline.autoextract import _files as files
from emodels_pipeline.autoextract._batch import Row
from emodels_pipeline.autoextract._bulk import BulkRun
from emodels_pipeline.autoextract.aio.retry import logger
from emodels_pipeline.autoextract.constants import API_ENDPOINT, API_MAX_BATCH, ENV_VARIABLE
from emodels_pipeline.errors import EmodelsError, UsageError
from emodels_pipeline.terminal import say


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
    run = BulkRun(api_endpoint, api_key, n_conn, batch_size, max_query_error_retries, disable_cert_validation)
    kept, rejected = files.KeptResults(output if resume else None), 0
    with files.result_writer(output, resume) as write:

        def reject(query: Row, message: str) -> None:
            nonlocal rejected
            rejected += 1
            logger.error(message)
            write([files.unanswered(query, message)])

        page_type = "article" if page_type == "articles" else page_type
        queries = kept.remaining(files.read_queries(path, intype, page_type, reject))
        _send_all(run, files.shuffled(queries) if shuffle else queries, write, output)
    run.stats.n_input_queries += rejected
    if run.stopped_by:
        raise typer.Exit(1)
    if resume:
        logger.info("Kept %d results of the earlier run.", kept.extracted + kept.failed)
    logger.info(run.stats.summary())
    extracted = kept.extracted + run.stats.n_extracted_queries
    if extracted < kept.extracted + kept.failed + run.stats.n_input_queries:
        raise typer.Exit(3 if extracted else 1)


def _send_all(run: BulkRun, queries: Iterator[Row], write: Callable[[list[Row]], None], output: Path | None) -> None:
    console = Console(stderr=True)
    columns = (SpinnerColumn(), "{task.completed:,.0f} done", TimeElapsedColumn(), "{task.fields[stats]}")
    hidden = not console.is_terminal or (output is None and sys.stdout.isatty())
    with Progress(*columns, console=console, transient=True, redirect_stdout=False, disable=hidden) as progress:
        task = progress.add_task("", total=None, stats=run.stats)

        def record(rows: list[Row]) -> None:
            write(rows)
            progress.advance(task, len(rows))

        asyncio.run(run.run(queries, record))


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
