"""`emodels archive`. The arguments are CmonCrawl's, and some have a form that only argparse reads."""

import codecs
import dataclasses
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Context, Option, Typer

from emodels_pipeline.apps.cli.shared import finish, settings
from emodels_pipeline.errors import UsageError
from emodels_pipeline.terminal import say

if TYPE_CHECKING:
    from emodels_pipeline.plugins.commands import ArchiveOptions, PageCounts

commands = Typer(no_args_is_help=True, rich_markup_mode=None)

_LEFT_TO_ARGPARSE = {"allow_extra_args": True, "ignore_unknown_options": True}
_NO_AWS = "Athena and S3 are not supported. Leave out {}, and the public HTTPS servers give the same captures."


@commands.callback()
def archive(
    context: Context,
    verbosity: Annotated[int, Option("--verbosity", "-v", min=0, max=2, help="How much plug-ins log.")] = 1,
    aws_profile: Annotated[str | None, Option("--aws_profile", hidden=True)] = None,
) -> None:
    """Download from Common Crawl, and extract from web archives with plug-ins."""
    if aws_profile:
        raise UsageError(_NO_AWS.format("--aws_profile"))
    context.obj = verbosity


@commands.command(context_settings=_LEFT_TO_ARGPARSE, add_help_option=False)
def download(context: Context) -> None:
    """Find captures in Common Crawl, and save their records or their HTML."""
    parser = _parser(context)
    add = parser.add_argument
    add("output", type=Path, help="the folder to write to")
    add("urls", nargs="+", metavar="url", help="a URL or a host to look for")
    add("mode", type=str.lower, choices=["record", "html"], help="save where each capture lies, or the page itself")
    add("--limit", type=_count, help="captures to take (5)")
    add("--since", type=_iso_time, help="the earliest time of capture, such as 2024-01-31")
    add("--to", type=_iso_time, help="the latest time of capture; a date alone means its first second")
    add("--match_type", type=str.lower, choices=["exact", "prefix", "host", "domain"], default="exact")
    add("--cc_server", nargs="+", dest="crawls", help="crawls, by id or by their index's URL (all, newest first)")
    add("--index_url", help="the index server (https://index.commoncrawl.org/)")
    add("--encoding", type=_encoding, help="html: the encoding to try first")
    add("--filter_non_200", action="store_true", help="always on")
    add("--aggregator", choices=["gateway", "athena"], help="only gateway is supported")
    add("--s3_bucket", help="not supported")
    given = parser.parse_intermixed_args(context.args)
    if given.aggregator == "athena" or given.s3_bucket:
        raise UsageError(_NO_AWS.format("--aggregator and --s3_bucket"))

    from emodels_pipeline.plugins.commands import download

    _finish(download(given.output, _options(given)))


@commands.command(context_settings=_LEFT_TO_ARGPARSE, add_help_option=False)
def extract(context: Context) -> None:
    """Put pages through the plug-ins or the extractors that a routes file names."""
    parser = _parser(context)
    parser.set_defaults(urls=[])
    add = parser.add_argument
    add("config", type=Path, help="the routes file")
    add("output", type=Path, help="the folder to write to")
    add("files", type=Path, nargs="+", metavar="file")
    add("mode", type=str.lower, choices=["record", "html", "warc"], help="the files are records, pages or archives")
    add("--n_proc", type=_count, help="files to read at once (1); above 1, each file's output has its own folder")
    add("--url", help="html: the pages' URL (the one that each page suggests)")
    add("--date", type=_iso_time, help="html: the pages' time of capture (now)")
    given = parser.parse_intermixed_args(context.args)
    if given.mode != "html" and (given.url or given.date):
        parser.error("--url and --date go with the mode html only")

    from emodels_pipeline.plugins.commands import extract

    _finish(extract(given.config, given.output, given.files, _options(given)))


def _parser(context: Context) -> ArgumentParser:
    parser = ArgumentParser(context.command_path, description=context.command.help)
    parser.set_defaults(verbosity=context.obj)
    add = parser.add_argument
    add("--max_crawls_per_file", type=_count, help="lines in an output file (500000)")
    add("--max_directory_size", type=_count, help="files in a folder; they go in directory_0, directory_1...")
    add("--max_retry", type=int, help="retries of a request (30)")
    add("--sleep_base", type=float, help="retry n waits this many seconds to the power of n, up to 120 (1.3)")
    add("--max_requests_per_second", type=float, help="to the data server (10); the index gets a tenth")
    add("--data_url", help="the data server (https://data.commoncrawl.org/)")
    add("--download_method", choices=["api", "s3"], help="only api is supported")
    return parser


def _count(text: str) -> int:
    if not text.strip().isdecimal() or int(text) < 1:
        raise ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def _iso_time(text: str) -> datetime:
    try:
        return datetime.fromisoformat(text.strip())
    except ValueError as error:
        raise ArgumentTypeError(f"{text!r} is not a time such as 2024-01-31 or 2024-01-31T12:00:00") from error


def _encoding(text: str) -> str:
    try:
        return codecs.lookup(text).name
    except LookupError as error:
        raise ArgumentTypeError(str(error)) from error


def _options(given: Namespace) -> "ArchiveOptions":
    from emodels_pipeline.config.fetch import CommonCrawlSettings
    from emodels_pipeline.plugins.commands import ArchiveOptions

    if given.download_method == "s3":
        raise UsageError(_NO_AWS.format("--download_method"))
    values = {name: value for name, value in vars(given).items() if value is not None}
    of_query = values.keys() & CommonCrawlSettings.model_fields
    query = CommonCrawlSettings.checked({name: values[name] for name in of_query}, "--")
    names = values.keys() & {field.name for field in dataclasses.fields(ArchiveOptions)}
    return ArchiveOptions(query=query, fetch=settings().fetch, **{name: values[name] for name in names})


def _finish(tally: "PageCounts") -> None:
    say(str(tally))
    finish(tally.failed)
