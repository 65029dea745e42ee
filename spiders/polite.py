"""What our own spiders owe to the sites that they visit."""

import asyncio
from collections import defaultdict
from time import monotonic
from typing import Any, Self, cast

from protego import Protego
from scrapy import Request, Spider
from scrapy.core.downloader.handlers.http11 import HTTP11DownloadHandler
from scrapy.crawler import Crawler
from scrapy.exceptions import IgnoreRequest
from scrapy.http import Response
from scrapy.settings import BaseSettings
from scrapy.utils.httpobj import urlparse_cached

from emodels_pipeline.document.document import MAX_PAGE_BYTES
from emodels_pipeline.sources.fetch import REQUESTS_PER_HOST
from emodels_pipeline.sources.messages import MAX_REDIRECTS
from emodels_pipeline.sources.retry import retry_after, retry_delay
from emodels_pipeline.spiders.pace import Pace

# RFC 9309 lets a crawler stop reading here.
_ROBOTS_BYTES = 500 * 2**10
_LONGEST_SLEEP = 1.0


class Forbidden(IgnoreRequest):
    """robots.txt does not allow a request."""


class RobotsUnreadable(IgnoreRequest):
    """robots.txt got a server's error, or no answer, which forbids the whole host."""


class Throttled(IgnoreRequest):
    """The host goes on refusing requests, however long they wait."""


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
            "CONCURRENT_REQUESTS_PER_DOMAIN": REQUESTS_PER_HOST,
            "DOWNLOAD_HANDLERS": dict.fromkeys(("http", "https"), PacedHandler),
            "DOWNLOADER_MIDDLEWARES": {RobotsMiddleware: 100},
            "REDIRECT_MAX_TIMES": MAX_REDIRECTS,
            # Scrapy would try a busy server again at once. `download` waits.
            "RETRY_HTTP_CODES": [],
            "RETRY_TIMES": 1,
        }
        settings.setdict(ours, "spider")
        super().update_settings(settings)

    async def download(self, request: Request) -> Response:
        """Return the response, whatever its status, after the retries that a busy server gets."""
        attempt = 1
        while True:
            response = await self.crawler.engine.download_async(request.copy())
            if (seconds := retry_delay(response.status, _pause_header(response), attempt)) is None:
                return response
            attempt += 1
            await asyncio.sleep(seconds)

    async def robots(self, url: str) -> Protego:
        """Return the rules of a URL's host. Raises `RobotsUnreadable`."""
        origin = "/".join(url.split("/", 3)[:3])
        if origin not in self._robots:
            self._robots[origin] = asyncio.ensure_future(self._read_robots(f"{origin}/robots.txt"))
        return await asyncio.shield(self._robots[origin])

    async def _read_robots(self, url: str) -> Protego:
        request = Request(url, meta={"dont_obey_robotstxt": True, "allow_offsite": True})
        try:
            response = await self.download(request)
        except Exception as error:  # Each middleware and protocol has errors of its own.
            raise RobotsUnreadable("robots.txt cannot be downloaded") from error
        if response.status >= 500 or response.status == 429:
            raise RobotsUnreadable(
                f"robots.txt answered with HTTP status {response.status}, which forbids the whole site for now"
            )
        rules = Protego.parse(response.body[:_ROBOTS_BYTES].decode("utf-8-sig", "ignore") * (response.status < 300))
        self.paces[urlparse_cached(request).netloc].crawl_delay = rules.crawl_delay(self.robot_name) or 0
        return rules

    @property
    def robot_name(self) -> str:
        headers = self.settings.getdict("DEFAULT_REQUEST_HEADERS")
        return str(headers.get("User-Agent") or self.settings["USER_AGENT"])


class RobotsMiddleware:
    """Scrapy's own takes a robots.txt that cannot be read for one that allows everything."""

    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    async def process_request(self, request: Request) -> None:
        spider = cast(PoliteSpider, self._crawler.spider)
        if request.meta.get("dont_obey_robotstxt"):
            return
        if not (await spider.robots(request.url)).can_fetch(request.url, spider.robot_name):
            raise Forbidden("Forbidden by robots.txt")


class PacedHandler(HTTP11DownloadHandler):
    """Holds each request until its host's turn.

    Scrapy's own limits go by the host from before any redirect, and let a burst of requests through all at once.

    A request may name, under `downloader` in its meta, a coroutine function that gets its response.
    """

    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        self._turns: dict[str, asyncio.Semaphore] = defaultdict(lambda: asyncio.Semaphore(REQUESTS_PER_HOST))

    async def download_request(self, request: Request) -> Response:
        host = urlparse_cached(request).netloc
        async with self._turns[host]:
            return await self._download(request, cast(PoliteSpider, self.crawler.spider).paces[host])

    async def _download(self, request: Request, pace: Pace) -> Response:
        while seconds := pace.wait(monotonic()):
            await asyncio.sleep(min(seconds, _LONGEST_SLEEP))
        if pace.has_given_up:
            raise Throttled("the site goes on throttling the crawl")
        sent_at = monotonic()
        response: Response = await request.meta.get("downloader", super().download_request)(request)
        pause = retry_after(_pause_header(response))
        if response.status == 429 or (response.status == 503 and pause):
            pace.throttled(sent_at, monotonic(), pause)
        else:
            # A browser's time is not the host's.
            pace.answered(sent_at, sent_at if "downloader" in request.meta else monotonic())
        return response


def _pause_header(response: Response) -> str:
    return (response.headers.get("Retry-After") or b"").decode("latin-1")
