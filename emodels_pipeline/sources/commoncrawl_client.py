"""Asking Common Crawl's servers politely: at a set rate, backing off when they are busy, and for each thing once."""

import hashlib
import math
import random
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Self, TypeVar

import requests
from tenacity import RetryCallState, Retrying, retry_if_exception_type, stop_after_attempt

from emodels_pipeline.atomic import atomic_path
from emodels_pipeline.config.environment import repository
from emodels_pipeline.config.fetch import CommonCrawlService, FetchSettings
from emodels_pipeline.errors import PageError
from emodels_pipeline.terminal import say

T = TypeVar("T")

MAX_REPLY_BYTES = 64 * 2**20
MAX_WAIT_SECONDS = 120
CACHE = "commoncrawl/v1"

# The operators' rate limits answer 403 or 429, and a busy server 5xx.
_BUSY_STATUSES = frozenset({403, 408, 429, *range(500, 600)})
# The index server often takes longer over a page than a site does.
_MIN_TIMEOUT_SECONDS = 120
_NO_CAPTURES = b"no captures found"


class Unavailable(PageError):
    """A request failed in a way that may pass."""

    def __init__(self, cause: str, retry_after: str = "") -> None:
        super().__init__(cause)
        self.retry_after = float(retry_after) if retry_after.isdecimal() else 0.0


class Client:
    """Use it in a `with` block, from any number of threads."""

    def __init__(self, service: CommonCrawlService, fetch: FetchSettings) -> None:
        self.service = service
        self._timeout = max(fetch.timeout, _MIN_TIMEOUT_SECONDS)
        self._proxies = {"http": fetch.proxy, "https": fetch.proxy} if fetch.proxy else {}
        # The `[fetch]` headers are left out: they may hold credentials that are meant for the user's sites.
        self._session = requests.Session()
        self._session.headers["User-Agent"] = fetch.user_agent
        self._lock = threading.Lock()
        self._next_turn = 0.0
        self._closed = threading.Event()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._closed.set()
        self._session.close()

    def get(self, url: str, parse: Callable[[bytes], T], span: range | None = None, max_age: float = math.inf) -> T:
        """Return `parse` of the body, or of that span of its bytes. "No captures" is an empty body.

        A body that `parse` refuses with a `ValueError` is asked for again, and one that it takes is cached.
        Raises `Unavailable` if the retries run out, and `PageError` if retrying cannot help.
        """
        headers = {"Range": f"bytes={span.start}-{span.stop - 1}", "Accept-Encoding": "identity"} if span else {}
        key = hashlib.sha256(f"{url} {headers.get('Range', '')}".encode()).hexdigest()
        cached = repository() / CACHE / key[:2] / key
        with suppress(FileNotFoundError, ValueError):
            if time.time() - cached.stat().st_mtime < max_age:
                return parse(cached.read_bytes())

        def attempt() -> T:
            body = self._request(url, headers, len(span) if span else None)
            try:
                parsed = parse(body)
            except ValueError as error:
                raise Unavailable(f"the reply is cut short or damaged: {error}") from error
            with atomic_path(cached) as temporary:
                temporary.write_bytes(body)
            return parsed

        return Retrying(
            retry=retry_if_exception_type(Unavailable),
            stop=stop_after_attempt(self.service.max_retry + 1),
            before_sleep=lambda state: self._back_off(url, state),
            reraise=True,
        )(attempt)

    def _back_off(self, url: str, state: RetryCallState) -> None:
        """Put off every thread's next request, since it is the server that is busy."""
        error = state.outcome.exception() if state.outcome else None
        asked = error.retry_after if isinstance(error, Unavailable) else 0.0
        growth = self.service.sleep_base ** min(state.attempt_number, 100) * random.uniform(1, 1.25)
        seconds = min(max(growth, asked), MAX_WAIT_SECONDS)
        say(f"{url}: {error}. Retry {state.attempt_number} of {self.service.max_retry} in {seconds:.0f} s.")
        with self._lock:
            self._next_turn = max(self._next_turn, time.monotonic() + seconds)

    def _wait_turn(self) -> None:
        while True:
            with self._lock:
                if (wait := self._next_turn - time.monotonic()) <= 0:
                    self._next_turn = time.monotonic() + 1 / self.service.max_requests_per_second
                    return
            if self._closed.wait(wait):
                raise PageError("the download was stopped")

    def _request(self, url: str, headers: Mapping[str, str], length: int | None) -> bytes:
        self._wait_turn()
        try:
            with self._session.get(
                url, headers=headers, proxies=self._proxies, timeout=self._timeout, stream=True
            ) as reply:
                status = reply.status_code
                if status in _BUSY_STATUSES:
                    raise Unavailable(f"the server answered {status}", reply.headers.get("Retry-After", ""))
                if length and status == 200:
                    raise PageError("the server does not serve byte ranges, and offers the whole file instead")
                body = self._read(reply)
        except (requests.ConnectionError, requests.Timeout) as error:
            raise Unavailable("the server cannot be reached, or gave no answer") from error
        except (requests.exceptions.ChunkedEncodingError, requests.exceptions.ContentDecodingError) as error:
            raise Unavailable("the reply is cut short or damaged") from error
        except (requests.RequestException, ValueError) as error:
            raise PageError(str(error)) from error
        if status == 404 and not length and _NO_CAPTURES in body.lower():
            return b""
        if status not in (200, 206):
            raise PageError(f"the server answered {status}: {body[:200].decode(errors='replace')!r}")
        if length and len(body) != length:
            raise Unavailable(f"the reply is cut short, at {len(body):,} bytes")
        return body

    def _read(self, reply: requests.Response) -> bytes:
        body, deadline = bytearray(), time.monotonic() + 5 * self._timeout
        for chunk in reply.iter_content(2**16):
            body += chunk
            if len(body) > MAX_REPLY_BYTES:
                raise PageError(f"the reply is larger than the limit of {MAX_REPLY_BYTES:,} bytes")
            if time.monotonic() > deadline:
                raise Unavailable("the reply comes too slowly")
        return bytes(body)
