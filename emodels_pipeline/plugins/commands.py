"""What `emodels archive download` and `emodels archive extract` do."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import Literal

from emodels_pipeline.config.environment import repository
from emodels_pipeline.config.fetch import CommonCrawlSettings, FetchSettings
from emodels_pipeline.document.page import stable_hash
from emodels_pipeline.errors import UsageError
from emodels_pipeline.plugins import responses
from emodels_pipeline.plugins.extractors import DomainRecordExtractor, HTMLExtractor
from emodels_pipeline.plugins.metadata import DomainRecord, PipeMetadata, log_to_terminal
from emodels_pipeline.plugins.output import OutputEntry, OutputFolder
from emodels_pipeline.plugins.responses import RecordLine, Response, dispatch
from emodels_pipeline.plugins.router import Router, create_router
from emodels_pipeline.plugins.routes import load_config
from emodels_pipeline.processes import in_processes
from emodels_pipeline.sources.commoncrawl import CommonCrawlClient, distinct
from emodels_pipeline.sources.failure import Failure
from emodels_pipeline.sources.warc_record import describe_skipped
from emodels_pipeline.store.locks import write_lock
from emodels_pipeline.terminal import say, track


@dataclass(frozen=True)
class ArchiveOptions:
    """What the commands take besides their inputs. The names are those of the flags."""

    mode: Literal["record", "html", "warc"]
    query: CommonCrawlSettings
    fetch: FetchSettings
    max_crawls_per_file: int = 500_000
    max_directory_size: int | None = None
    verbosity: int = 1
    limit: int = 5
    encoding: str | None = None
    n_proc: int = 1
    url: str | None = None
    date: datetime = field(default_factory=datetime.now)


@dataclass
class PageCounts:
    """What became of the pages."""

    written: int = 0
    failed: int = 0
    skipped: Counter[str] = field(default_factory=Counter)

    def fail(self, message: str) -> None:
        say(message)
        self.failed += 1

    def __add__(self, other: "PageCounts") -> "PageCounts":
        return PageCounts(self.written + other.written, self.failed + other.failed, self.skipped + other.skipped)

    def __str__(self) -> str:
        skipped = describe_skipped(self.skipped) if self.skipped else "0 skipped"
        return f"{self.written} written, {self.failed} failed, {skipped}"


def download(folder: Path, options: ArchiveOptions) -> PageCounts:
    """Write the first captures that the query finds, as record lines or as HTML files."""
    log_to_terminal(options.verbosity)
    as_html, counts, router = options.mode == "html", PageCounts(), Router()
    router.load_extractor("page", HTMLExtractor(encoding=options.encoding) if as_html else DomainRecordExtractor())
    router.register_route("page", "")
    with _locked(folder), CommonCrawlClient(options.query, options.fetch) as client:
        # A page that changed between crawls is kept in each of its versions, for the routes that go by date.
        found = distinct(client.search(), lambda at: f"{at.page_key} {at.digest or at.timestamp}", counts.skipped)
        records = (DomainRecord(**capture.model_dump()) for capture in islice(found, options.limit))
        if as_html:
            pages = responses.from_commoncrawl(client, (RecordLine(domain_record=record) for record in records))
        else:
            pages = (Response("", PipeMetadata(record)) for record in records)
        output = OutputFolder(folder, as_html, options.max_crawls_per_file, options.max_directory_size)
        output.write(_new_entries(track(pages, "Downloading"), router, output, counts))
    return counts


def extract(routes: Path, folder: Path, files: Sequence[Path], options: ArchiveOptions) -> PageCounts:
    """Put the files' pages through the routes. With several processes, a file's output has a folder named after it."""
    for path in files:
        if not path.exists() or path.is_dir():
            raise UsageError(f"There is no file {path}.")
    if options.n_proc == 1:
        return _extract_files(routes, folder, files, options)
    groups = defaultdict(list)
    for path in files:
        groups[path.stem].append(path)
    workers = min(options.n_proc, len(groups))
    share = {"max_requests_per_second": options.query.max_requests_per_second / workers}
    options = replace(options, query=options.query.model_copy(update=share))
    with in_processes(_extract_files, workers) as start:
        jobs = [start(routes, folder / stem, paths, options) for stem, paths in groups.items()]
        return sum((job.result() for job in jobs), PageCounts())


def _extract_files(routes: Path, folder: Path, files: Sequence[Path], options: ArchiveOptions) -> PageCounts:
    log_to_terminal(options.verbosity)
    router, counts = create_router(load_config(routes)), PageCounts()
    with _locked(folder), CommonCrawlClient(options.query, options.fetch) as client:
        output = OutputFolder(folder, False, options.max_crawls_per_file, options.max_directory_size)
        for path in files:
            if options.mode == "warc":
                pages = responses.from_archive(path, counts.skipped)
            elif options.mode == "record":
                pages = responses.from_commoncrawl(client, responses.record_lines(path, counts.fail))
            else:
                pages = iter([responses.from_html_file(path, options.url, options.date)])
            tracked = track(pages, path.name) if options.n_proc == 1 else pages
            output.write(_new_entries(tracked, router, output, counts))
    return counts


def _locked(folder: Path) -> AbstractContextManager[None]:
    """The lock is kept out of the folder, whose entries a user's scripts may count."""
    return write_lock(repository() / "outputs" / f"{stable_hash(str(folder.resolve())):x}")


def _new_entries(
    pages: Iterable[Response | Failure], router: Router, output: OutputFolder, counts: PageCounts
) -> Iterator[OutputEntry]:
    for page in pages:
        entry = page if isinstance(page, Failure) else dispatch(router, page, output.entry, counts.skipped)
        if isinstance(entry, Failure):
            counts.fail(entry.message)
        elif entry and output.take_earlier(entry):
            counts.skipped["already written"] += 1
        elif entry:
            counts.written += 1
            yield entry
