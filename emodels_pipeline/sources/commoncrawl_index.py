"""Common Crawl's index: which crawls there are, and where in them the captures of a URL lie."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import product
from typing import Annotated, TypeVar
from urllib.parse import urlencode

from pydantic import BaseModel, BeforeValidator, Field, TypeAdapter

from emodels_pipeline.errors import EmodelsError, PageError, UsageError, unknown
from emodels_pipeline.sources.commoncrawl_client import CommonCrawlClient, describe
from emodels_pipeline.sources.retry import fault_of
from emodels_pipeline.sources.warc_record import as_utc

T = TypeVar("T")

# A published crawl's index never changes. The list of crawls does, about once a month.
_LIST_SECONDS = 24 * 3600
_STAMP = "%Y%m%d%H%M%S"


@dataclass(frozen=True)
class IndexQuery:
    """Both times are inclusive. A crawl is an id, such as CC-MAIN-2025-33, or its index's URL; none means all."""

    urls: Sequence[str]
    match_type: str = "exact"
    since: datetime | None = None
    to: datetime | None = None
    crawls: Sequence[str] = ()

    def __post_init__(self) -> None:
        if self.since and self.to and as_utc(self.since) > as_utc(self.to):
            raise UsageError(f"`since` ({self.since}) is after `to` ({self.to}), so no capture can match.")

    def overlaps(self, first: datetime | None, last: datetime | None) -> bool:
        """Tell whether a stretch of time, which may be open at either end, meets the query's."""
        pairs = ((self.since, last), (first, self.to))
        return all(as_utc(early) <= as_utc(late) for early, late in pairs if early and late)


class ListedCrawl(BaseModel):
    """An entry of `collinfo.json`."""

    id: str
    first: datetime | None = Field(None, alias="from")
    last: datetime | None = Field(None, alias="to")


class Capture(BaseModel):
    """A line of the index. Its time is in UTC, with no zone."""

    url: str
    timestamp: Annotated[datetime, BeforeValidator(lambda stamp: datetime.strptime(str(stamp), _STAMP))]
    filename: str
    offset: int
    length: int
    status: str = "200"
    mime: str = ""
    mime_detected: str = Field("", alias="mime-detected")
    digest: str | None = None
    encoding: str | None = None
    urlkey: str = ""

    @property
    def page_key(self) -> str:
        """What the `http`, `https` and `www` copies of a page share."""
        return self.urlkey or self.url


def list_crawls(client: CommonCrawlClient) -> list[ListedCrawl]:
    """Return the crawls, newest first."""
    url = _address(client, "collinfo.json")
    return _ask(client, url, TypeAdapter(list[ListedCrawl]).validate_json, max_age=_LIST_SECONDS)


def search(client: CommonCrawlClient, query: IndexQuery) -> Iterator[Capture]:
    """Yield every capture that the query matches, a crawl at a time. Raises `EmodelsError` if the index fails."""
    # `%Y` does not pad a year before 1000, which the server would read as another.
    bounds = {"from": query.since, "to": query.to}
    stamps = {name: as_utc(time).strftime(_STAMP).zfill(14) for name, time in bounds.items() if time}
    for index, url in product(_indexes(client, query), dict.fromkeys(url.strip() for url in query.urls)):
        # The server reads a wildcard only if it is given no match type.
        scope = {} if url.startswith("*.") or url.endswith("*") else {"matchType": query.match_type}
        address = f"{index}?{urlencode({'url': url, **scope, 'output': 'json'})}"
        # Times are filtered after paging, so an empty page is not the last.
        for page in range(_ask(client, f"{address}&showNumPages=true", _page_count)):
            captures = _ask(client, f"{address}&{urlencode({'page': page, **stamps})}", _captures)
            yield from (capture for capture in captures if query.overlaps(capture.timestamp, capture.timestamp))


def _address(client: CommonCrawlClient, path: str) -> str:
    return f"{client.service.index_url.rstrip('/')}/{path}"


def _indexes(client: CommonCrawlClient, query: IndexQuery) -> Iterator[str]:
    """Yield the indexes' URLs. They are made from the setting, so that a mirror's list cannot lead elsewhere."""
    yield from (crawl for crawl in query.crawls if "://" in crawl)
    wanted = {crawl.strip().upper().removesuffix("-INDEX") for crawl in query.crawls if "://" not in crawl}
    if query.crawls and not wanted:
        return
    crawls = {crawl.id.upper(): crawl for crawl in list_crawls(client)}
    if missing := wanted - crawls.keys():
        raise unknown("crawl", min(missing), crawls)
    for name, crawl in crawls.items():
        if name in (wanted or crawls) and query.overlaps(crawl.first, crawl.last):
            yield _address(client, f"{crawl.id}-index")


def _ask(client: CommonCrawlClient, url: str, parse: Callable[[bytes], T], max_age: float = math.inf) -> T:
    try:
        return client.get(url, parse, max_age=max_age).result()
    except PageError as error:
        advice = "Run the command again later to go on" if fault_of(error) else "Check the address"
        raise EmodelsError(f"Common Crawl's index failed at {url}: {describe(error)}. {advice}.") from error


class _PageCount(BaseModel):
    pages: int


def _page_count(body: bytes) -> int:
    return _PageCount.model_validate_json(body).pages if body else 0


def _captures(body: bytes) -> list[Capture]:
    return [Capture.model_validate_json(line) for line in body.splitlines() if line.strip()]
