"""A response as a crawler stored it, in a WARC's record or elsewhere, and the page in it."""

import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime

from pydantic import BaseModel
from warcio.bufferedreaders import ChunkedDataReader

from emodels_pipeline.document.document import MAX_PAGE_BYTES
from emodels_pipeline.document.page import Page
from emodels_pipeline.errors import PageError
from emodels_pipeline.sources.failure import Failure
from emodels_pipeline.sources.messages import header, unpack
from emodels_pipeline.terminal import say

_MARKUP = re.compile(rb"(\xef\xbb\xbf)?\s*<[!?a-zA-Z]")


class CapturePlace(BaseModel):
    """Where a capture lies in an archive, and what an index says of its content."""

    filename: str
    url: str | None
    offset: int
    length: int
    digest: str | None = None
    encoding: str | None = None


@dataclass(frozen=True)
class ArchiveRecord:
    """A record of any type. `payload` is as it was sent, or None if it is larger than a page may be.

    `offset` is where the record, or the gzip member that holds it, starts in the file.
    """

    headers: Mapping[str, str]
    http_headers: Mapping[str, str]
    status: int
    payload: bytes | None = field(repr=False)
    offset: int = 0

    @property
    def kind(self) -> str:
        return header(self.headers, "WARC-Type").lower()

    @property
    def url(self) -> str:
        return header(self.headers, "WARC-Target-URI")

    @property
    def date(self) -> datetime | None:
        try:
            return as_utc(datetime.fromisoformat(header(self.headers, "WARC-Date")))
        except ValueError:
            return None

    @property
    def content_type(self) -> str:
        return header(self.headers if self.kind == "resource" else self.http_headers, "Content-Type")

    @property
    def is_capture(self) -> bool:
        """Whether the record holds what a URL answered, rather than a request or a note about the crawl."""
        return self.kind in ("response", "resource") and self.url.lower().startswith(("http:", "https:", "file:"))

    def body(self) -> bytes:
        """Return the payload with its chunking and compression undone."""
        body = self.payload
        if body and "chunked" in header(self.http_headers, "Transfer-Encoding").lower():
            body = ChunkedDataReader(io.BytesIO(body)).read()
        # Some crawlers store the body unpacked and keep the header.
        if body and (coding := header(self.http_headers, "Content-Encoding")) and not _MARKUP.match(body):
            try:
                body = unpack(body, coding, MAX_PAGE_BYTES)
            except ValueError as error:
                raise PageError(str(error)) from error
        if body is None or len(body) > MAX_PAGE_BYTES:
            raise PageError(f"the page is larger than the limit of {MAX_PAGE_BYTES:,} bytes")
        return body


def as_utc(time: datetime) -> datetime:
    """Return the time in UTC, which a time with no zone is taken to be in."""
    return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)


def is_html(content_type: str) -> bool:
    """Tell whether a capture of this type may be a web page. One of no stated type may be."""
    return not content_type or "html" in content_type.lower()


def captures_in(
    records: Iterable[ArchiveRecord | Failure], name: str, skipped: Counter[str]
) -> Iterator[ArchiveRecord | Failure]:
    """Yield the failures and the captures, and name each page that is truncated. Revisits hold no page: count them."""
    for record in records:
        if isinstance(record, Failure):
            yield record
        elif record.kind == "revisit":
            skipped["revisit"] += 1
        elif record.is_capture:
            if header(record.headers, "WARC-Truncated") and record.status == 200 and is_html(record.content_type):
                say(f"{name}, {record.url}: the crawler truncated this page, so only its start is read.")
            yield record


def pages_of(records: Iterable[ArchiveRecord | Failure], name: str) -> Iterator[Page | Failure]:
    """Yield the captures that are HTML with status 200, and say at the end how many others there were."""
    skipped: Counter[str] = Counter()
    for record in captures_in(records, name, skipped):
        if isinstance(record, Failure):
            yield record
        elif record.status != 200 or not is_html(record.content_type):
            skipped["not HTML" if record.status == 200 else f"status {record.status}"] += 1
        else:
            try:
                yield Page(record.url, record.body(), record.content_type, fetched_at=record.date)
            except PageError as error:
                yield Failure(record.url, f"{name}, {record.url}: {error}.")
    if skipped:
        say(f"{name}: {describe_skipped(skipped)}")


def describe_skipped(skipped: Mapping[str, int]) -> str:
    return f"{sum(skipped.values())} skipped ({', '.join(f'{why}: {count}' for why, count in sorted(skipped.items()))})"
