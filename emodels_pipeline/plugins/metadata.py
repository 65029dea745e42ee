"""What a plug-in is told about a page, and where it can log."""

import logging
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import Annotated, Any
from urllib.parse import ParseResult, urlparse

from pydantic import BeforeValidator

from emodels_pipeline.sources.warc_record import CapturePlace
from emodels_pipeline.terminal import say

STATUS = "http_response_code"

all_purpose_logger = logging.getLogger("emodels_pipeline.plugins")
metadata_logger = all_purpose_logger.getChild("pages")


def _from_iso(time: object) -> object:
    # pydantic alone would take "2021" or "20210601" for seconds since 1970.
    try:
        return time if time is None or isinstance(time, datetime) else datetime.fromisoformat(str(time).strip())
    except ValueError as error:
        raise ValueError(f"{str(time)!r} is not a time such as 2024-01-31 or 2024-01-31T12:00:00") from error


IsoTime = Annotated[datetime | None, BeforeValidator(_from_iso)]


class DomainRecord(CapturePlace):
    """A capture, and its place in an archive."""

    timestamp: IsoTime = None


@dataclass
class PipeMetadata:
    """What comes with a page's text. `response.encode(metadata.encoding)` gives the page's bytes."""

    domain_record: DomainRecord
    article_data: dict[Any, Any] = field(default_factory=dict)
    warc_header: dict[str, Any] = field(default_factory=dict)
    http_header: dict[str, Any] = field(default_factory=dict)
    rec_type: str | None = None
    encoding: str = "latin-1"
    name: str | None = None

    @property
    def status(self) -> int:
        return int(self.http_header.get(STATUS, 200))

    @cached_property
    def url_parsed(self) -> ParseResult:
        return urlparse(self.domain_record.url or "")


class _Say(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        url = getattr(getattr(record, "domain_record", None), "url", None)
        say(f"{url}: {self.format(record)}" if url else self.format(record))


def log_to_terminal(verbosity: int) -> None:
    """Show the loggers' errors (0), their notes too (1), or everything (2)."""
    all_purpose_logger.handlers = [_Say()]
    all_purpose_logger.setLevel((logging.ERROR, logging.INFO, logging.DEBUG)[verbosity])
