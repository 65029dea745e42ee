"""What our own spider owes to the sites that it visits."""

import asyncio
import re
import sys
from collections import defaultdict
from contextlib import suppress
from time import monotonic
from urllib.parse import urljoin

from protego import Protego
from scrapy import Request, exceptions
from scrapy.crawler import Crawler
from scrapy.http import Headers, Response
from scrapy.utils.httpobj import urlparse_cached

from emodels_pipeline.errors import without_passwords
from emodels_pipeline.sources.messages import Cause, DownloadError, Reply
from emodels_pipeline.sources.retry import LONGEST_DELAY, PAGE_RETRIES, Unavailable, retry_after, unless_busy
from emodels_pipeline.spiders.channel import FORBIDDEN, OFF_SITE
from emodels_pipeline.spiders.headers import CrawlerPart
from emodels_pipeline.spiders.logout import is_logout_url

UNCHECKED = {"dont_obey_robotstxt": True, "allow_offsite": True}

# RFC 9309 lets a crawler stop reading here.
_ROBOTS_BYTES = 500 * 2**10
_CAUSE_LENGTH = 120
# The first that is in an error's class name or text gives the cause. Twisted's errors come wrapped in one class.
_CAUSES: dict[str, Cause] = {
    "CannotResolveHost": "dns",
    "DownloadConnectionRefused": "connection",
    "DownloadCancelled": "size",
    "DOWNLOAD_MAXSIZE": "size",
    "DownloadTimeout": "timeout",
    "TunnelError": "tunnel",
    "max redirections": "redirects",
    "OpenSSL": "tls",
    "VerificationError": "tls",
    "DownloadFailed": "cut",
    "ResponseDataLoss": "cut",
    "Gzip": "cut",
}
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


class Refused(exceptions.IgnoreRequest):
    """We do not send a request. The message says why, in words that are the same for every page."""


async def download(crawler: Crawler, request: Request) -> Response:
    """Return the response, whatever its status, after the retries that a busy server gets."""
    with suppress(Unavailable):
        async for attempt in PAGE_RETRIES.retrying():
            with attempt:
                response = await crawler.engine.download_async(request.copy())
                reply = unless_busy(reply_of(response))
                if "partial" in response.flags:
                    reply.unless_cut()
    return response


class PermissionMiddleware(CrawlerPart):
    """Raises `Refused` for a request that may not be sent. Scrapy's own takes unreadable rules to allow everything."""

    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        settings = crawler.settings
        self.agent = str(settings.getdict("DEFAULT_REQUEST_HEADERS").get("User-Agent") or settings["USER_AGENT"])
        self._robots: dict[str, asyncio.Future[Protego]] = {}

    async def process_request(self, request: Request) -> None:
        if request.meta.get("dont_obey_robotstxt"):
            return
        if "redirect_urls" in request.meta and not self.may_lead_to(request, request.url):
            raise Refused(OFF_SITE)
        rules = await self.robots(request.url)
        if not rules.can_fetch(request.url, self.agent):
            raise Refused(FORBIDDEN)
        request.meta["crawl_delay"] = rules.crawl_delay(self.agent) or 0

    def may_lead_to(self, request: Request, url: str) -> bool:
        is_excluded = any(re.search(pattern, url) for pattern in self.crawler.settings["EMODELS_EXCLUDED_URLS"])
        return not is_logout_url(url) and bool(request.meta.get("is_start") or not is_excluded)

    async def robots(self, url: str) -> Protego:
        """Return the rules of a URL's host."""
        file = urljoin(url, "/robots.txt")
        if file not in self._robots:
            self._robots[file] = asyncio.ensure_future(self._read_robots(file))
        return await asyncio.shield(self._robots[file])

    async def _read_robots(self, url: str) -> Protego:
        try:
            response = await download(self.crawler, Request(url, meta=UNCHECKED))
        except Exception as error:  # Each middleware and protocol has errors of its own.
            raise Refused(f"robots.txt cannot be downloaded: {explain(error)}") from error
        if (status := response.status) >= 500 or status == 429:
            raise Refused(f"robots.txt answered with HTTP status {status}, which forbids the whole site for now")
        return Protego.parse(response.body[:_ROBOTS_BYTES].decode("utf-8-sig", "ignore") * (status < 300))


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


def pairs_of(headers: Headers) -> list[tuple[str, str]]:
    return [(name.decode("latin-1"), b", ".join(values).decode("latin-1")) for name, values in headers.items()]


def reply_of(response: Response) -> Reply:
    pairs = pairs_of(response.headers)
    return Reply(response.url, response.status, pairs, response.body, has_more="has_more" in response.flags)


def explain(error: BaseException) -> str:
    """Name a cause in one line, in the words that other downloads use."""
    if isinstance(error, Refused):
        return str(error)
    if isinstance(error, DownloadError):
        return error.explanation
    text = " ".join(f"{type(error).__name__}: {error}".split())
    if cause := next((cause for sign, cause in _CAUSES.items() if sign in text), None):
        return DownloadError("", cause).explanation
    return OFF_SITE if "offsite" in text else without_passwords(text)[:_CAUSE_LENGTH]
