"""Pages as plug-ins take them, from any source. Whatever goes wrong with one costs that page only."""

import gc
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from bs4 import ParserRejectedMarkup
from pydantic import BaseModel, ValidationError

from emodels_pipeline.config.section import describe_faults
from emodels_pipeline.document.document import MAX_PAGE_BYTES
from emodels_pipeline.document.page import Page
from emodels_pipeline.errors import PageError
from emodels_pipeline.plugins.metadata import STATUS, DomainRecord, PipeMetadata, all_purpose_logger
from emodels_pipeline.plugins.router import Router, explain
from emodels_pipeline.plugins.soup import make_soup
from emodels_pipeline.sources.commoncrawl import CommonCrawlClient, fetch_records
from emodels_pipeline.sources.failure import Failure
from emodels_pipeline.sources.files import read_json_lines
from emodels_pipeline.sources.messages import header
from emodels_pipeline.sources.warc import read_records
from emodels_pipeline.sources.warc_record import ArchiveRecord, captures_in

T = TypeVar("T")

_URL_CLUES = {
    "meta[property='og:url'][content]": "content",
    "link[rel='home'][href]": "href",
    "link[title*='RSS'][href]": "href",
    "link[media*='handheld'][href]": "href",
}


class Response(NamedTuple):
    """The two arguments of `IExtractor.extract`, and what to pass on to the output."""

    text: str
    metadata: PipeMetadata
    additional_info: Any = None


class RecordLine(BaseModel):
    """A line of the files that `archive download ... record` writes."""

    domain_record: DomainRecord
    additional_info: Any = None


def from_page(page: Page) -> Response:
    record = DomainRecord(filename="", url=page.url, offset=0, length=len(page.body), timestamp=page.fetched_at)
    headers = {"Content-Type": page.content_type, STATUS: page.status}
    return Response(page.body.decode("latin-1"), PipeMetadata(record, http_header=headers))


def from_archive(path: Path, skipped: Counter[str]) -> Iterator[Response | Failure]:
    for capture in captures_in(read_records(path), str(path), skipped):
        if isinstance(capture, Failure):
            yield capture
        else:
            stated = header(capture.headers, "Content-Length")
            length, url, date = int(stated) if stated.isdecimal() else 0, capture.url, capture.date
            record = DomainRecord(filename=path.name, url=url, offset=capture.offset, length=length, timestamp=date)
            yield _from_capture(capture, record)


def from_commoncrawl(client: CommonCrawlClient, lines: Iterable[RecordLine]) -> Iterator[Response | Failure]:
    for line, found in fetch_records(client, lines, lambda line: line.domain_record):
        yield found if isinstance(found, Failure) else _from_capture(found, line.domain_record, line.additional_info)


def record_lines(path: Path, fail: Callable[[str], None]) -> Iterator[RecordLine]:
    for entry in read_json_lines(path):
        if isinstance(entry, Failure):
            fail(entry.message)
            continue
        try:
            yield RecordLine.model_validate(entry[1])
        except ValidationError as error:
            fail(f"{path}, line {entry[0]}: {describe_faults(error)}.")


def from_html_file(path: Path, url: str | None, date: datetime) -> Response | Failure:
    """With no `url`, take the one that the page's head suggests, or an empty one."""
    try:
        with path.open("rb") as file:
            body = file.read(MAX_PAGE_BYTES + 1)
        if len(body) > MAX_PAGE_BYTES:
            raise PageError(f"it is larger than the limit of {MAX_PAGE_BYTES:,} bytes for a page")
        text = Page("", body).decode().replace("\r\n", "\n")
        url = url or _suggested_url(text)
    except (OSError, PageError, ParserRejectedMarkup) as error:
        return Failure("", f"{path} cannot be read: {getattr(error, 'strerror', None) or error}.")
    record = DomainRecord(filename=path.name, url=url, offset=0, length=len(text), timestamp=date)
    return Response(text, PipeMetadata(record, encoding="utf-8"))


def _suggested_url(html: str) -> str:
    soup = make_soup(html)
    return next((str(tag[name]) for css, name in _URL_CLUES.items() if (tag := soup.select_one(css))), "")


def _from_capture(capture: ArchiveRecord, record: DomainRecord, additional_info: object = None) -> Response | Failure:
    try:
        text = capture.body().decode("latin-1") if capture.status == 200 else ""
    except PageError as error:
        return Failure(capture.url, f"{record.filename}, {capture.url}: {error}.")
    headers = {**(capture.http_headers or {"Content-Type": capture.content_type}), STATUS: capture.status}
    metadata = PipeMetadata(record, warc_header=dict(capture.headers), http_header=headers, rec_type=capture.kind)
    return Response(text, metadata, additional_info)


@contextmanager
def _collecting_afterwards() -> Iterator[None]:
    """Put off garbage collection, which would spend a seventh of the time on soups that are still in use."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@_collecting_afterwards()
def dispatch(
    router: Router, response: Response, convert: Callable[[PipeMetadata, Mapping[str, Any]], T], skipped: Counter[str]
) -> T | Failure | None:
    """Return the extractor's output, converted; or None, with the reason counted in `skipped`.

    Converting counts as part of the plug-in, since it runs the code of the objects that the plug-in returned.
    """
    text, metadata, info = response
    record = metadata.domain_record
    page = record.url or record.filename
    if metadata.status != 200:
        reason = f"status {metadata.status}"
    elif (name := router.name_for(record.url, record.timestamp)) is None:
        reason = "no route"
    else:
        try:
            output = router.modules[name].extract(text, metadata)
            if not isinstance(output, Mapping | None):
                raise PageError(f"it returned a {type(output).__name__}, not a dict or None")
            if output is not None:
                return convert(metadata, {"additional_info": info if isinstance(info, dict) else {}, **output})
        except (Exception, SystemExit) as error:
            all_purpose_logger.debug("%s failed on %s", name, page, exc_info=True)
            cause = error if isinstance(error, PageError) else explain(error)
            return Failure(record.url or "", f"{page}: the extractor {name!r} failed: {cause}")
        reason = f"discarded by {name}"
    all_purpose_logger.debug("%s: skipped, %s", page, reason)
    skipped[reason] += 1
    return None
