"""Asking Common Crawl's servers politely: at a set rate, backing off when they are busy, and for each thing once."""

import hashlib
import math
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import TypeVar, get_args

from pydantic import ValidationError
from tenacity import stop_after_attempt, wait_exponential, wait_random

from emodels_pipeline.atomic import atomic_path
from emodels_pipeline.config.environment import repository
from emodels_pipeline.config.fetch import CommonCrawlService, FetchSettings
from emodels_pipeline.config.section import describe_faults
from emodels_pipeline.document.page import site_of
from emodels_pipeline.errors import PageError
from emodels_pipeline.sources.ahead import ready
from emodels_pipeline.sources.fetch import BackgroundDownloader
from emodels_pipeline.sources.messages import DownloadError, PageRequest, Reply, header
from emodels_pipeline.sources.retry import Fault, RetryPolicy, RetryRule, Unavailable, retry_after

T = TypeVar("T")

MAX_REPLY_BYTES = 64 * 2**20
MAX_WAIT_SECONDS = 120
CACHE = "commoncrawl/v1"

# The operators' rate limits answer 403 or 429, and a busy server 5xx.
_BUSY_STATUSES = frozenset({403, 408, 429, *range(500, 600)})
# The index server often takes longer over a page than a site does.
_MIN_TIMEOUT_SECONDS = 300
_NO_CAPTURES = b"no captures found"


class CommonCrawlClient(BackgroundDownloader):
    def __init__(self, service: CommonCrawlService, fetch: FetchSettings) -> None:
        base = service.sleep_base
        wait = wait_exponential(base, MAX_WAIT_SECONDS, base) + wait_random(0, base / 4)
        rules = dict.fromkeys(get_args(Fault), RetryRule(wait, stop_after_attempt(service.max_retry + 1)))
        settings = fetch.for_services(timeout=max(fetch.timeout, _MIN_TIMEOUT_SECONDS), delay=0.0)
        super().__init__(settings, RetryPolicy(rules))
        self.service = service

    def get(
        self, url: str, parse: Callable[[bytes], T], span: range | None = None, max_age: float = math.inf
    ) -> Future[T]:
        """Start on `parse` of a reply of the index, or of a span of a file's bytes. "No captures" is an empty body.

        A body that `parse` refuses with a `ValueError` is asked for again, and one that it takes is cached.
        """
        headers = {"Range": f"bytes={span.start}-{span.stop - 1}", "Accept-Encoding": "identity"} if span else {}
        key = hashlib.sha256(f"{url} {headers.get('Range', '')}".encode()).hexdigest()
        cached = repository() / CACHE / key[:2] / key
        with suppress(FileNotFoundError, ValueError):
            if time.time() - cached.stat().st_mtime < max_age:
                return ready(parse(cached.read_bytes()))

        def read(reply: Reply) -> T:
            body = _body(reply, span)
            try:
                parsed = parse(body)
            except ValueError as error:
                cause = describe_faults(error)[:200] if isinstance(error, ValidationError) else error
                raise Unavailable(f"the reply is cut short or damaged: {cause}") from error
            with atomic_path(cached) as temporary:
                temporary.write_bytes(body)
            return parsed

        interval = 1 / (self.service.max_requests_per_second if span else self._index_rate(url))
        return self.fetch(
            PageRequest(url, headers=[*headers.items()], max_bytes=MAX_REPLY_BYTES, interval=interval), read
        )

    def _index_rate(self, url: str) -> float:
        """A query costs far more than a file does, and Common Crawl bans those who send more than one a second."""
        rate = self.service.max_requests_per_second / 10
        return min(rate, 1) if site_of(url) == "commoncrawl.org" else rate


def describe(error: PageError) -> str:
    return error.explanation if isinstance(error, DownloadError) else str(error)


def _body(reply: Reply, span: range | None) -> bytes:
    status, body = reply.status, reply.body
    if status in _BUSY_STATUSES:
        delay = min(retry_after(header(reply.headers, "Retry-After")), MAX_WAIT_SECONDS)
        raise Unavailable(f"the server answered {status}", "throttling", delay)
    if span and status == 200:
        raise PageError("the server does not serve byte ranges, and offers the whole file instead")
    if status == 404 and not span and _NO_CAPTURES in body.lower():
        return b""
    if status not in (200, 206):
        raise PageError(f"the server answered {status}: {body[:200].decode(errors='replace')!r}")
    if span and len(body) != len(span):
        raise Unavailable(f"the reply is cut short, at {len(body):,} bytes")
    return body
