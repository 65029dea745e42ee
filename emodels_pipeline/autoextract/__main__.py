"""`python -m emodels_pipeline.autoextract`: extract a file of URLs or queries through a server."""

import asyncio
import logging
import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Literal

import typer
from rich.console import Console
from rich.live import Live

from emodels_pipeline.autoextract._bulk import BulkRun, KeptResults, read_queries, shuffled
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
    run = BulkRun(api_endpoint, api_key=api_key, max_query_error_retries=max_query_error_retries)
    kept = KeptResults(output if resume else None)
    queries = kept.remaining(read_queries(path, intype, "article" if page_type == "articles" else page_type))
    queries = shuffled(queries) if shuffle else queries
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
