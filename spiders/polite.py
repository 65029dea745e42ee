"""What our own spider owes to the sites that it visits."""

import asyncio
import sys
from collections import defaultdict
from contextlib import suppress
from time import monotonic
from typing import Any, Self, cast
from urllib.parse import urljoin

from protego import Protego
from scrapy import Request, Spider, exceptions
from scrapy.crawler import Crawler
from scrapy.http import Headers, Response
from scrapy.settings import BaseSettings
from scrapy.utils.httpobj import urlparse_cached

from emodels_pipeline.document.document import MAX_PAGE_BYTES
from emodels_pipeline.errors import without_passwords
from emodels_pipeline.sources.fetch import REQUESTS_PER_HOST
from emodels_pipeline.sources.messages import MAX_REDIRECTS, MAX_REFRESH_SECONDS, Cause, DownloadError, Reply
from emodels_pipeline.sources.retry import PAGE_RETRIES, Unavailable, retry_after, unless_busy
from emodels_pipeline.spiders.pace import Pace
from emodels_pipeline.spiders.target import FORBIDDEN, OFF_SITE

# RFC 9309 lets a crawler stop reading here.
_ROBOTS_BYTES = 500 * 2**10
_LONGEST_SLEEP = 1.0
_SENT_AT = "emodels_sent_at"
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


class Refused(exceptions.IgnoreRequest):
    """We do not send a request. The message says why, in words that are the same for every page."""


class PoliteSpider(Spider):
    """Obeys robots.txt and `Retry-After`, backs off when a host slows, and keeps to other downloads' limits."""

    def __init__(self) -> None:
        super().__init__()
        self.paces: dict[str, Pace] = defaultdict(Pace)
        self._robots: dict[str, asyncio.Future[Protego]] = {}

    @classmethod
    def update_settings(cls, settings: BaseSettings) -> None:
        ours: dict[str, Any] = {
            "DOWNLOAD_MAXSIZE": MAX_PAGE_BYTES,
            "DOWNLOAD_VERIFY_CERTIFICATES": True,
            "CONCURRENT_REQUESTS_PER_DOMAIN": REQUESTS_PER_HOST,
            "METAREFRESH_MAXDELAY": MAX_REFRESH_SECONDS + 1,
            "REDIRECT_MAX_TIMES": MAX_REDIRECTS,
            # Scrapy would try a busy server again at once. `download` waits.
            "RETRY_HTTP_CODES": [],
            "RETRY_TIMES": 1,
            # Among Scrapy's own, ours stay whatever middlewares the user names.
            "DOWNLOADER_MIDDLEWARES_BASE": {**settings["DOWNLOADER_MIDDLEWARES_BASE"], **cls.middlewares()},
        }
        settings.setdict(ours, "spider")

    @classmethod
    def middlewares(cls) -> dict[type, int]:
        return {PermissionMiddleware: 101, PaceMiddleware: 960}

    async def download(self, request: Request) -> Response:
        """Return the response, whatever its status, after the retries that a busy server gets."""
        with suppress(Unavailable):
            async for attempt in PAGE_RETRIES.retrying():
                with attempt:
                    response = await self.crawler.engine.download_async(request.copy())
                    reply = unless_busy(reply_of(response))
                    if "partial" in response.flags:
                        reply.unless_cut()
        return response

    async def check(self, request: Request) -> None:
        """Raise `Refused` if a request may not be sent."""
        if not (await self.robots(request.url)).can_fetch(request.url, self.robot_name):
            raise Refused(FORBIDDEN)

    async def robots(self, url: str) -> Protego:
        """Return the rules of a URL's host. Scrapy's own middleware would take unreadable rules to allow everything."""
        file = urljoin(url, "/robots.txt")
        if file not in self._robots:
            self._robots[file] = asyncio.ensure_future(self._read_robots(file))
        return await asyncio.shield(self._robots[file])

    async def _read_robots(self, url: str) -> Protego:
        request = Request(url, meta={"dont_obey_robotstxt": True, "allow_offsite": True})
        try:
            response = await self.download(request)
        except Exception as error:  # Each middleware and protocol has errors of its own.
            raise Refused(f"robots.txt cannot be downloaded: {explain(error)}") from error
        if response.status >= 500 or response.status == 429:
            raise Refused(
                f"robots.txt answered with HTTP status {response.status}, which forbids the whole site for now"
            )
        rules = Protego.parse(response.body[:_ROBOTS_BYTES].decode("utf-8-sig", "ignore") * (response.status < 300))
        self.paces[urlparse_cached(request).netloc].crawl_delay = rules.crawl_delay(self.robot_name) or 0
        return rules

    @property
    def robot_name(self) -> str:
        headers = self.settings.getdict("DEFAULT_REQUEST_HEADERS")
        return str(headers.get("User-Agent") or self.settings["USER_AGENT"])


class SpiderHook:
    """A downloader middleware that works for a `PoliteSpider`."""

    def __init__(self, crawler: Crawler) -> None:
        self.spider = cast(PoliteSpider, crawler.spider)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)


class PermissionMiddleware(SpiderHook):
    async def process_request(self, request: Request) -> None:
        if not request.meta.get("dont_obey_robotstxt"):
            await self.spider.check(request)


class PaceMiddleware(SpiderHook):
    """Holds each request until its host's turn.

    Scrapy's own limits go by the host from before any redirect, and let a burst of requests through all at once.
    """

    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        self._delay = crawler.settings.getfloat("DOWNLOAD_DELAY")
        per_host = 1 if self._delay else crawler.settings.getint("CONCURRENT_REQUESTS_PER_DOMAIN")
        self._host_slots: dict[str, asyncio.Semaphore] = defaultdict(lambda: asyncio.Semaphore(per_host))
        self._slots = asyncio.Semaphore(crawler.settings.getint("CONCURRENT_REQUESTS") or sys.maxsize)

    async def process_request(self, request: Request) -> None:
        host = urlparse_cached(request).netloc
        await self._host_slots[host].acquire()
        await self._slots.acquire()
        pace = self.spider.paces[host]
        while seconds := pace.wait(monotonic()):
            await asyncio.sleep(min(seconds, _LONGEST_SLEEP))
        request.meta[_SENT_AT] = monotonic()
        if pace.has_given_up:
            raise Refused("the site goes on throttling the crawl")

    def process_response(self, request: Request, response: Response) -> Response:
        if sent_at := request.meta.get(_SENT_AT):
            pace = self.spider.paces[urlparse_cached(request).netloc]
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
            host = urlparse_cached(request).netloc
            self.spider.paces[host].pause_until(monotonic() + self._delay)
            self._slots.release()
            self._host_slots[host].release()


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
