"""What our own spider owes to the sites that it visits."""

import asyncio
import re
from contextlib import suppress
from urllib.parse import urljoin

from protego import Protego
from scrapy import Request, exceptions
from scrapy.crawler import Crawler
from scrapy.http import Headers, Response

from emodels_pipeline.errors import without_passwords
from emodels_pipeline.sources.messages import Cause, DownloadError, Reply
from emodels_pipeline.sources.retry import PAGE_RETRIES, Unavailable, unless_busy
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
