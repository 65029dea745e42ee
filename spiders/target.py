"""Downloading for a crawl of a site that has no spider. Scrapy runs in another process, and this one reads the pages.

Reading a page can take longer than fetching it, and in Scrapy's own process that would stall the other downloads.
"""

import asyncio
import json
import pickle
import socket
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import BinaryIO
from urllib.parse import quote, unquote, urljoin

from emodels_pipeline.config.fetch import FetchSettings, LoginSettings, SiteAccess, expanded
from emodels_pipeline.config.settings import TargetSettings
from emodels_pipeline.document.page import site_of
from emodels_pipeline.errors import EmodelsError, split_userinfo
from emodels_pipeline.sources.fetch import Downloader
from emodels_pipeline.sources.inputs import read_urls
from emodels_pipeline.sources.messages import header
from emodels_pipeline.spiders.channel import FetchResult, SpiderPlan
from emodels_pipeline.spiders.cookies import read_cookies
from emodels_pipeline.spiders.runner import Crawl
from emodels_pipeline.terminal import say

_SPIDER = "emodels_pipeline.spiders.target_spider.TargetSpider"


class Fetcher:
    """Hands URLs to the spider, which downloads them while the caller goes on.

    It `uses_cookies` if the user's cookies are all that may log it in.
    """

    def __init__(self, crawl: Crawl, channel: socket.socket, answers: BinaryIO, uses_cookies: bool) -> None:
        self.uses_cookies = uses_cookies
        self._crawl, self._channel, self._answers = crawl, channel, answers
        self._tickets = count()
        self._arrived: dict[int, FetchResult] = {}
        self._doubt = ""

    def ask(self, url: str, **meta: object) -> int:
        """Start a download, and return the ticket for its answer.

        `meta` is that of Scrapy's request, where we add `render`, `headers_by_url`, and `is_start` for the first page.
        """
        ticket = next(self._tickets)
        # If the spider is dead, waiting for the answer says why.
        with suppress(ConnectionError):
            self._channel.sendall(json.dumps([ticket, url, meta]).encode() + b"\n")
        return ticket

    def answer(self, ticket: int) -> FetchResult:
        """Raises `EmodelsError` if the crawl cannot go on, as when its login fails."""
        while ticket not in self._arrived:
            try:
                number, answer = pickle.load(self._answers)
            except (ConnectionError, EOFError, pickle.UnpicklingError) as error:
                self._crawl.wait()
                raise EmodelsError("The spider has ended before the crawl. Run it again to resume.") from error
            if answer.is_fatal:
                raise EmodelsError(answer.fault)
            if answer.warning:
                say(f"Warning: {answer.warning}. If it should, start there.")
            self._arrived[number], self._doubt = answer, answer.doubt
        return self._arrived.pop(ticket)

    def finish(self) -> int:
        """Let the spider end, and return how many requests it has sent, retries and robots.txt among them."""
        if self._doubt:
            raise EmodelsError(self._doubt)
        self._channel.shutdown(socket.SHUT_RDWR)
        return int(self._crawl.wait().get("downloader/request_count", 0))


def fetching(fetch: FetchSettings, target: TargetSettings, log: Path | None = None) -> AbstractContextManager[Fetcher]:
    """Start a target's spider. Unless the target is a list of URLs, it follows no redirect to another site."""
    if target.render != "never":
        asyncio.run(_try_browser(fetch))
    if target.language not in (None, "all"):
        fetch = fetch.with_headers({"Accept-Language": f"{target.language}, *;q=0.5".replace("_", "-")})
    if not target.url:
        listed = [url for url in read_urls([str(target.urls)]) if isinstance(url, str)]
        return start_fetcher(fetch, listed, target, exclude=target.exclude, log=log)
    userinfo = quote(expanded(unquote(target.userinfo)), safe=":")
    start = target.url.replace("://", f"://{userinfo}@", 1)
    return start_fetcher(fetch, [start], target, [site_of(target.url)], target.exclude, log)


@contextmanager
def start_fetcher(
    fetch: FetchSettings,
    named_urls: Sequence[str],
    access: SiteAccess,
    allowed_domains: Sequence[str] = (),
    exclude: Sequence[str] = (),
    log: Path | None = None,
) -> Iterator[Fetcher]:
    """Start the spider. Only the hosts of the `named_urls` get the user's headers and cookies."""
    urls = [split_userinfo(url)[0] for url in named_urls]
    start, login = next(iter(urls), ""), access.login
    fetch = fetch.with_headers(access.headers)
    ours, theirs = socket.socketpair()
    with ours, theirs, ours.makefile("rb") as answers:
        plan = SpiderPlan(
            channel=theirs.fileno(),
            fetch=fetch.for_services(delay=0),
            start=start,
            allowed_domains=list(allowed_domains),
            cookies=read_cookies(access.cookies, set(map(site_of, urls))) if access.cookies else [],
            has_cookies=bool(access.cookies or (allowed_domains and header(fetch.headers, "Cookie"))),
            login=login and LoginSettings(url=urljoin(start, login.url), fields=expanded(login.fields)),
        )
        # `PermissionMiddleware` reads robots.txt itself.
        settings = expanded(access.settings) | {"ROBOTSTXT_OBEY": False}
        settings |= {"EMODELS_NAMED_URLS": named_urls, "EMODELS_EXCLUDED_URLS": exclude}
        settings |= {"COOKIES_ENABLED": True} if access.cookies or login else {}
        with Crawl(_SPIDER, plan.model_dump(), fetch, settings=settings, log=log, pass_fds=[plan.channel]) as crawl:
            theirs.close()
            yield Fetcher(crawl, ours, answers, uses_cookies=plan.has_cookies and not login)


async def _try_browser(fetch: FetchSettings) -> None:
    """A browser that is missing is the user's to mend, and no failure of each page."""
    async with Downloader(fetch) as downloader:
        await downloader.browser.start()
