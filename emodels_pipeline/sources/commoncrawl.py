"""Pages from Common Crawl, whose servers are asked at a set rate, and for each thing once.

Every reply is cached, so a run that is repeated goes on from where it stopped.
"""

import hashlib
import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from datetime import UTC, date, datetime, time
from itertools import islice, product
from typing import Annotated, TypeVar, get_args
from urllib.parse import quote, urlencode

from pydantic import BaseModel, BeforeValidator, Field, TypeAdapter, ValidationError
from tenacity import stop_after_attempt, wait_exponential, wait_random

from emodels_pipeline.atomic import atomic_path
from emodels_pipeline.config.environment import repository
from emodels_pipeline.config.fetch import CommonCrawlSettings, FetchSettings
from emodels_pipeline.config.section import describe_faults
from emodels_pipeline.document.document import MAX_PAGE_BYTES
from emodels_pipeline.document.page import Page, site_of, stable_hash
from emodels_pipeline.errors import EmodelsError, PageError, UsageError, unknown
from emodels_pipeline.processes import ahead
from emodels_pipeline.sources.failure import Failure
from emodels_pipeline.sources.fetch import BackgroundDownloader
from emodels_pipeline.sources.messages import DownloadError, PageRequest, Reply, header
from emodels_pipeline.sources.retry import Fault, RetryPolicy, RetryRule, Unavailable, fault_of, retry_after
from emodels_pipeline.sources.warc import parse_record
from emodels_pipeline.sources.warc_record import (
    ArchiveRecord,
    CapturePlace,
    as_utc,
    describe_skipped,
    is_html,
    pages_of,
)
from emodels_pipeline.terminal import say

T = TypeVar("T")

MAX_REPLY_BYTES = 64 * 2**20
MAX_WAIT_SECONDS = 120
# So many captures in a row that use up their retries mean that the server is down, not that they are bad.
MAX_FAILURES_IN_A_ROW = 20

_AHEAD = 8
# The operators' rate limits answer 403 or 429, and a busy server 5xx.
_BUSY_STATUSES = frozenset({403, 408, 429, *range(500, 600)})
# The index server often takes longer over a page than a site does.
_MIN_TIMEOUT_SECONDS = 300
# A published crawl's index never changes. The list of crawls does, about once a month.
_LIST_SECONDS = 24 * 3600
_STAMP = "%Y%m%d%H%M%S"


class ListedCrawl(BaseModel):
    """An entry of `collinfo.json`."""

    id: str
    first: datetime | None = Field(None, alias="from")
    last: datetime | None = Field(None, alias="to")


class _PageCount(BaseModel):
    pages: int


class Capture(CapturePlace):
    """A line of the index. Its time is in UTC, with no zone."""

    url: str
    timestamp: Annotated[datetime, BeforeValidator(lambda stamp: datetime.strptime(str(stamp), _STAMP))]
    status: str = "200"
    mime: str = ""
    mime_detected: str = Field("", alias="mime-detected")
    urlkey: str = ""

    @property
    def page_key(self) -> str:
        """What the `http`, `https` and `www` copies of a page share."""
        return self.urlkey or self.url


class CommonCrawlClient(BackgroundDownloader):
    def __init__(self, query: CommonCrawlSettings, fetch: FetchSettings) -> None:
        base = query.sleep_base
        wait = wait_exponential(base, MAX_WAIT_SECONDS, base) + wait_random(0, base / 4)
        rules = dict.fromkeys(get_args(Fault), RetryRule(wait, stop_after_attempt(query.max_retry + 1)))
        settings = fetch.for_services(timeout=max(fetch.timeout, _MIN_TIMEOUT_SECONDS), delay=0.0)
        super().__init__(settings, RetryPolicy(rules))
        self.query, self._index_url = query, query.index_url.rstrip("/")
        self._since, self._to = _moment(query.since, time.min), _moment(query.to, time.max)
        if not self._overlaps(self._since, None):
            raise UsageError(f"`since` ({query.since}) is after `to` ({query.to}), so no capture can match.")

    def crawls(self) -> list[ListedCrawl]:
        """Return the crawls, newest first."""
        parse = TypeAdapter(list[ListedCrawl]).validate_json
        return self._ask(f"{self._index_url}/collinfo.json", parse, _LIST_SECONDS)

    def search(self) -> Iterator[Capture]:
        """Yield every capture that the query matches, a crawl at a time. Raises `EmodelsError` if the index fails."""
        # `%Y` does not pad a year before 1000, which the server would read as another.
        bounds = {"from": self._since, "to": self._to}
        stamps = {name: bound.strftime(_STAMP).zfill(14) for name, bound in bounds.items() if bound}
        for index, url in product(self._indexes(), dict.fromkeys(url.strip() for url in self.query.urls)):
            # The server reads a wildcard only if it is given no match type.
            scope = {} if url.startswith("*.") or url.endswith("*") else {"matchType": self.query.match_type}
            address = f"{index}?{urlencode({'url': url, **scope, 'output': 'json'})}"
            # Times are filtered after paging, so an empty page is not the last.
            for page in range(self._ask(f"{address}&showNumPages=true", _page_count)):
                captures = self._ask(f"{address}&{urlencode({'page': page, **stamps})}", _captures)
                yield from (capture for capture in captures if self._overlaps(capture.timestamp, capture.timestamp))

    def _indexes(self) -> Iterator[str]:
        """Yield the indexes' URLs. They are made from the setting, so that a mirror's list cannot lead elsewhere."""
        yield from (crawl for crawl in self.query.crawls if "://" in crawl)
        wanted = {crawl.strip().upper().removesuffix("-INDEX") for crawl in self.query.crawls if "://" not in crawl}
        if self.query.crawls and not wanted:
            return
        crawls = {crawl.id.upper(): crawl for crawl in self.crawls()}
        if missing := wanted - crawls.keys():
            raise unknown("crawl", min(missing), crawls)
        for name, crawl in crawls.items():
            if name in (wanted or crawls) and self._overlaps(crawl.first, crawl.last):
                yield f"{self._index_url}/{crawl.id}-index"

    def _overlaps(self, first: datetime | None, last: datetime | None) -> bool:
        """Tell whether a stretch of time, which may be open at either end, meets the query's."""
        pairs = ((self._since, last), (first, self._to))
        return all(as_utc(early) <= as_utc(late) for early, late in pairs if early and late)

    def _ask(self, url: str, parse: Callable[[bytes], T], max_age: float = math.inf) -> T:
        """Return `parse` of a reply of the index, where "no captures" is an empty body. Raises `EmodelsError`."""
        # A query costs far more than a file does, and Common Crawl bans those who send more than one a second.
        interval = max(10 / self.query.max_requests_per_second, float(site_of(url) == "commoncrawl.org"))
        try:
            return self.start(self._get(url, parse, interval, max_age=max_age)).result()
        except PageError as error:
            advice = "Run the command again later to go on" if fault_of(error) else "Check the address"
            raise EmodelsError(f"Common Crawl's index failed at {url}: {_describe(error)}. {advice}.") from error

    async def record_at(self, place: CapturePlace) -> ArchiveRecord:
        if place.offset < 0 or not 0 < place.length <= MAX_PAGE_BYTES:
            raise PageError(f"the offset must not be negative, and the length must be from 1 to {MAX_PAGE_BYTES:,}")
        url = f"{self.query.data_url.rstrip('/')}/{quote(place.filename.lstrip('/'), errors='replace')}"
        span = range(place.offset, place.offset + place.length)
        record = await self._get(url, parse_record, 1 / self.query.max_requests_per_second, span)
        if not record.is_capture:
            raise PageError(f"this is a {record.kind} record, which holds no page")
        return record

    async def _get(
        self, url: str, parse: Callable[[bytes], T], interval: float, span: range = range(0), max_age: float = math.inf
    ) -> T:
        """A body that `parse` refuses with a `ValueError` is asked for again, and one that it takes is cached."""
        headers = {"Range": f"bytes={span.start}-{span.stop - 1}", "Accept-Encoding": "identity"} if span else {}
        key = hashlib.sha256(f"{url} {headers.get('Range', '')}".encode()).hexdigest()
        cached = repository() / "commoncrawl" / "v1" / key[:2] / key
        with suppress(FileNotFoundError, ValueError):
            if datetime.now().timestamp() - cached.stat().st_mtime < max_age:
                return parse(cached.read_bytes())

        def read(reply: Reply) -> T:
            try:
                parsed = parse(body := _body(reply, span))
            except ValueError as error:
                cause = describe_faults(error)[:200] if isinstance(error, ValidationError) else error
                raise Unavailable(f"the reply is cut short or damaged: {cause}") from error
            with atomic_path(cached) as draft:
                draft.write_bytes(body)
            return parsed

        request = PageRequest(url, headers=[*headers.items()], max_bytes=MAX_REPLY_BYTES, interval=interval)
        return await self.downloader.fetch(request, read)


def read_commoncrawl(settings: CommonCrawlSettings, fetch: FetchSettings) -> Iterator[Page | Failure]:
    """Yield one capture of each web page that the settings match, from the newest crawl that has it."""
    skipped: Counter[str] = Counter()
    with CommonCrawlClient(settings, fetch) as client:
        captures = distinct(client.search(), lambda capture: capture.page_key, skipped, only_html=True)
        downloads = fetch_records(client, islice(captures, settings.limit), lambda capture: capture)
        yield from pages_of((record for _, record in downloads), "Common Crawl")
    if skipped:
        say(f"Common Crawl's index: {describe_skipped(skipped)}")


def distinct(
    captures: Iterable[Capture], key: Callable[[Capture], str], skipped: Counter[str], *, only_html: bool = False
) -> Iterator[Capture]:
    """Yield the first capture with status 200 for each key, and count the others."""
    seen: set[int] = set()
    for capture in captures:
        if capture.status != "200":
            skipped[f"status {capture.status}"] += 1
        elif only_html and not is_html(capture.mime_detected or capture.mime):
            skipped["not HTML"] += 1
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
    for entry, download in ahead(((each, client.start(client.record_at(place(each)))) for each in entries), _AHEAD):
        try:
            yield entry, download.result()
        except PageError as error:
            at = place(entry)
            yield entry, Failure(at.url or "", f"{at.url} at byte {at.offset} of {at.filename}: {_describe(error)}.")
        failures_in_a_row = failures_in_a_row + 1 if fault_of(download.exception()) else 0
        if failures_in_a_row >= MAX_FAILURES_IN_A_ROW:
            advice = "Run the command again later to go on from there."
            raise EmodelsError(f"{client.query.data_url} failed for {failures_in_a_row} captures in a row. {advice}")


def _moment(bound: date | None, time_of_day: time) -> datetime | None:
    if isinstance(bound, datetime):
        return as_utc(bound)
    return datetime.combine(bound, time_of_day, UTC) if bound else None


def _page_count(body: bytes) -> int:
    return _PageCount.model_validate_json(body).pages if body else 0


def _captures(body: bytes) -> list[Capture]:
    return [Capture.model_validate_json(line) for line in body.splitlines() if line.strip()]


def _describe(error: PageError) -> str:
    return error.explanation if isinstance(error, DownloadError) else str(error)


def _body(reply: Reply, span: range) -> bytes:
    status, body = reply.status, reply.body
    if status in _BUSY_STATUSES:
        delay = min(retry_after(header(reply.headers, "Retry-After")), MAX_WAIT_SECONDS)
        raise Unavailable(f"the server answered {status}", "throttling", delay)
    if span and status == 200:
        raise PageError("the server does not serve byte ranges, and offers the whole file instead")
    if status == 404 and not span and b"no captures found" in body.lower():
        return b""
    if status not in (200, 206):
        raise PageError(f"the server answered {status}: {body[:200].decode(errors='replace')!r}")
    if span and len(body) != len(span):
        raise Unavailable(f"the reply is cut short, at {len(body):,} bytes")
    return body
