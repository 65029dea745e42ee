"""Pages from Common Crawl. Every reply is cached, so a run that is repeated goes on from where it stopped."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from datetime import datetime, time
from itertools import islice
from typing import Protocol, TypeVar
from urllib.parse import quote

from emodels_pipeline.config.fetch import CommonCrawlSettings, FetchSettings
from emodels_pipeline.document.document import MAX_PAGE_BYTES
from emodels_pipeline.document.page import Page, stable_hash
from emodels_pipeline.errors import EmodelsError, PageError
from emodels_pipeline.sources.ahead import ahead
from emodels_pipeline.sources.commoncrawl_client import CommonCrawlClient, describe
from emodels_pipeline.sources.commoncrawl_index import Capture, IndexQuery, search
from emodels_pipeline.sources.failure import Failure
from emodels_pipeline.sources.retry import fault_of
from emodels_pipeline.sources.warc import describe_skipped, pages_of, parse_record
from emodels_pipeline.sources.warc_record import ArchiveRecord, is_html
from emodels_pipeline.terminal import say

T = TypeVar("T")

_AHEAD = 8
# So many captures in a row that use up their retries mean that the server is down, not that they are bad.
MAX_FAILURES_IN_A_ROW = 20


class CapturePlace(Protocol):
    """Where a capture lies in a file of the data server."""

    @property
    def url(self) -> str | None: ...

    filename: str
    offset: int
    length: int


def read_commoncrawl(settings: CommonCrawlSettings, fetch: FetchSettings) -> Iterator[Page | Failure]:
    """Yield one capture of each web page that the settings match, from the newest crawl that has it."""
    since = datetime.combine(settings.since, time.min) if settings.since else None
    to = datetime.combine(settings.to, time.max) if settings.to else None
    query = IndexQuery(settings.urls, settings.match_type, since, to, settings.crawls)
    skipped: Counter[str] = Counter()
    with CommonCrawlClient(settings, fetch) as client:
        captures = distinct(_web_pages(search(client, query), skipped), lambda capture: capture.page_key, skipped)
        downloads = fetch_records(client, islice(captures, settings.limit), lambda capture: capture)
        yield from pages_of((record for _, record in downloads), "Common Crawl")
    if skipped:
        say(f"Common Crawl's index: {describe_skipped(skipped)}")


def _web_pages(captures: Iterable[Capture], skipped: Counter[str]) -> Iterator[Capture]:
    for capture in captures:
        if capture.status != "200" or is_html(capture.mime_detected or capture.mime):
            yield capture
        else:
            skipped["not HTML"] += 1


def distinct(captures: Iterable[Capture], key: Callable[[Capture], str], skipped: Counter[str]) -> Iterator[Capture]:
    """Yield the first capture with status 200 for each key, and count the others."""
    seen: set[int] = set()
    for capture in captures:
        if capture.status != "200":
            skipped[f"status {capture.status}"] += 1
        elif (digest := stable_hash(key(capture))) in seen:
            skipped["duplicate"] += 1
        else:
            seen.add(digest)
            yield capture


def fetch_records(
    client: CommonCrawlClient, entries: Iterable[T], place: Callable[[T], CapturePlace]
) -> Iterator[tuple[T, ArchiveRecord | Failure]]:
    """Yield each entry with the record at its place, in order, downloading some way ahead."""
    failures_in_a_row = 0
    for entry, download in ahead(((entry, _start_download(client, place(entry))) for entry in entries), _AHEAD):
        try:
            if not (record := download.result()).is_capture:
                raise PageError(f"this is a {record.kind} record, which holds no page")
        except PageError as error:
            at = place(entry)
            yield entry, Failure(at.url or "", f"{at.url} at byte {at.offset} of {at.filename}: {describe(error)}.")
            failures_in_a_row = failures_in_a_row + 1 if fault_of(error) else 0
            if failures_in_a_row >= MAX_FAILURES_IN_A_ROW:
                raise EmodelsError(
                    f"{client.service.data_url} failed for {failures_in_a_row} captures in a row. "
                    "Run the command again later to go on from there."
                ) from error
        else:
            failures_in_a_row = 0
            yield entry, record


def _start_download(client: CommonCrawlClient, place: CapturePlace) -> Future[ArchiveRecord]:
    if place.offset < 0 or not 0 < place.length <= MAX_PAGE_BYTES:
        refusal: Future[ArchiveRecord] = Future()
        refusal.set_exception(
            PageError(f"the offset must not be negative, and the length must be from 1 to {MAX_PAGE_BYTES:,}")
        )
        return refusal
    url = f"{client.service.data_url.rstrip('/')}/{quote(place.filename.lstrip('/'), errors='replace')}"
    return client.get(url, parse_record, range(place.offset, place.offset + place.length))
