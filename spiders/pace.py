"""How long to leave between two requests to one host."""

import asyncio
import sys
from collections import defaultdict
from time import monotonic

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http import Response
from scrapy.utils.httpobj import urlparse_cached

from emodels_pipeline.sources.retry import LONGEST_DELAY, retry_after
from emodels_pipeline.spiders.headers import CrawlerPart
from emodels_pipeline.spiders.polite import Refused

# A host has slowed if its answers take this many times as long as they did, and longer than anyone would notice.
_SLOWDOWN = 3
_NOTICEABLE = 0.25
_SMOOTHING = 0.3
_FIRST_GAP = 0.1
_RECOVERY = 0.9
_LONGEST_GAP = 30.0
_MOST_PAUSES = 6
_LONGEST_SLEEP = 1.0
_SENT_AT = "emodels_sent_at"


class Pace:
    """Keeps to a host's Crawl-delay, pauses when it asks for that, and backs off when it slows."""

    def __init__(self, slots: int = 1) -> None:
        self.slots = asyncio.Semaphore(slots)
        self.crawl_delay = 0.0
        self.has_given_up = False
        self._sent_at = self._paused_at = self._paused_until = float("-inf")
        self._pauses = 0
        self._gap = 0.0
        self._latency: float | None = None
        self._usual_latency = float("inf")

    def wait(self, now: float) -> float:
        """Return how long to wait before asking again, or 0 if it is this request's turn."""
        is_slow = self._latency and self._latency > max(_SLOWDOWN * self._usual_latency, _NOTICEABLE)
        gap = max(self.crawl_delay, self._gap, min(self._latency or 0, _LONGEST_GAP) if is_slow else 0)
        left = max(self._sent_at + gap, self._paused_until) - now
        if left > 0 and not self.has_given_up:
            return left
        self._sent_at = now
        return 0

    def pause_until(self, time: float) -> None:
        self._paused_until = max(self._paused_until, time)

    def answered(self, sent_at: float, now: float) -> None:
        latency = now - sent_at
        self._latency = latency if self._latency is None else self._latency + _SMOOTHING * (latency - self._latency)
        self._usual_latency = min(self._usual_latency, self._latency)
        if sent_at > self._paused_at:
            self._pauses = 0
            self._gap = self._gap * _RECOVERY if self._gap > _FIRST_GAP / 10 else 0

    def throttled(self, sent_at: float, now: float, retry_after: float) -> None:
        """Pause the whole host. One that refuses after each of several pauses, or asks for too long, is given up on."""
        # Requests that were under way together are refused together.
        if sent_at > self._paused_at:
            self._paused_at, self._pauses = now, self._pauses + 1
            self._gap = min(max(2 * self._gap, _FIRST_GAP), _LONGEST_GAP)
        self.pause_until(now + (retry_after or 2.0 ** (self._pauses - 1)))
        self.has_given_up |= self._pauses > _MOST_PAUSES or retry_after > LONGEST_DELAY


class PaceMiddleware(CrawlerPart):
    """Holds each request until its host's turn.

    Scrapy's own limits go by the host from before any redirect, and let a burst of requests through all at once.
    """

    def __init__(self, crawler: Crawler) -> None:
        self._delay = crawler.settings.getfloat("DOWNLOAD_DELAY")
        per_host = 1 if self._delay else crawler.settings.getint("CONCURRENT_REQUESTS_PER_DOMAIN")
        self._paces: dict[str, Pace] = defaultdict(lambda: Pace(per_host))
        self._slots = asyncio.Semaphore(crawler.settings.getint("CONCURRENT_REQUESTS") or sys.maxsize)

    async def process_request(self, request: Request) -> None:
        pace = self._paces[urlparse_cached(request).netloc]
        pace.crawl_delay = request.meta.get("crawl_delay", pace.crawl_delay)
        await pace.slots.acquire()
        await self._slots.acquire()
        while seconds := pace.wait(monotonic()):
            await asyncio.sleep(min(seconds, _LONGEST_SLEEP))
        request.meta[_SENT_AT] = monotonic()
        if pace.has_given_up:
            raise Refused("the site goes on throttling the crawl")

    def process_response(self, request: Request, response: Response) -> Response:
        if sent_at := request.meta.get(_SENT_AT):
            pace = self._paces[urlparse_cached(request).netloc]
            pause = retry_after((response.headers.get("Retry-After") or b"").decode("latin-1"))
            if response.status == 429 or (response.status == 503 and pause):
                pace.throttled(sent_at, monotonic(), pause)
            else:
                # A browser's time is not the host's.
                pace.answered(sent_at, sent_at if request.meta.get("render") else monotonic())
        self.process_exception(request)
        return response

    def process_exception(self, request: Request, exception: Exception | None = None) -> None:
        if request.meta.pop(_SENT_AT, None):
            pace = self._paces[urlparse_cached(request).netloc]
            pace.pause_until(monotonic() + self._delay)
            pace.slots.release()
            self._slots.release()
