"""Downloading for a crawl of a site that has no spider. Scrapy runs in another process, and this one reads the pages.

Reading a page can take longer than fetching it, and in Scrapy's own process that would stall the other downloads.
"""

import asyncio
import json
import pickle
import socket
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import BinaryIO, NamedTuple
from urllib.parse import quote, unquote, urljoin

from pydantic import BaseModel

from emodels_pipeline.config.fetch import FetchSettings, LoginSettings, SiteAccess, expanded
from emodels_pipeline.config.settings import TargetSettings
from emodels_pipeline.document.document import MAX_PAGE_BYTES
from emodels_pipeline.document.page import site_of
from emodels_pipeline.errors import EmodelsError, split_userinfo
from emodels_pipeline.sources.fetch import Downloader
from emodels_pipeline.sources.inputs import read_urls
from emodels_pipeline.sources.messages import Reply, header
from emodels_pipeline.spiders.cookies import read_cookies
from emodels_pipeline.spiders.runner import Crawl
from emodels_pipeline.terminal import say

FORBIDDEN = "Forbidden by robots.txt"
OFF_SITE = "it redirects to another site, or to a URL that is excluded"

_SPIDER = "emodels_pipeline.spiders.target_spider.TargetSpider"


class SpiderPlan(BaseModel):
    """The spider's arguments. `cookies` are pairs of a URL and a `Set-Cookie`."""

    channel: int
    fetch: FetchSettings
    start: str
    allowed_domains: list[str]
    exclude: list[str]
    cookies: list[tuple[str, str]]
    has_cookies: bool
    login: LoginSettings | None


class FetchOrder(NamedTuple):
    ticket: int
    url: str
    headers_by_url: Mapping[str, Mapping[str, str]]
    render: bool
    with_robots: bool
    any_host: bool
    max_bytes: int


class FetchResult(NamedTuple):
    """A reply, or else the `fault`. With it comes what the robots.txt of its host says, if that was asked for.

    There is a `doubt` as long as no page has shown that the crawl is logged in.
    """

    reply: Reply | None = None
    fault: str = ""
    is_html: bool = False
    sitemaps: tuple[str, ...] = ()
    crawl_delay: float = 0.0
    warning: str = ""
    doubt: str = ""
    is_fatal: bool = False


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

    def ask(
        self,
        url: str,
        headers_by_url: Mapping[str, Mapping[str, str]] = {},
        *,
        render: bool = False,
        with_robots: bool = False,
        any_host: bool = False,
        max_bytes: int = MAX_PAGE_BYTES,
    ) -> int:
        """Start a download, and return the ticket for its answer. A URL's headers are not sent on to any other."""
        order = FetchOrder(next(self._tickets), url, headers_by_url, render, with_robots, any_host, max_bytes)
        # If the spider is dead, waiting for the answer says why.
        with suppress(ConnectionError):
            self._channel.sendall(json.dumps(order).encode() + b"\n")
        return order.ticket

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
            exclude=list(exclude),
            cookies=read_cookies(access.cookies, set(map(site_of, urls))) if access.cookies else [],
            has_cookies=bool(access.cookies or (allowed_domains and header(fetch.headers, "Cookie"))),
            login=login and LoginSettings(url=urljoin(start, login.url), fields=expanded(login.fields)),
        )
        # `PoliteSpider` reads robots.txt itself.
        settings = expanded(access.settings) | {"EMODELS_NAMED_URLS": named_urls, "ROBOTSTXT_OBEY": False}
        settings |= {"COOKIES_ENABLED": True} if access.cookies or login else {}
        with Crawl(_SPIDER, plan.model_dump(), fetch, settings=settings, log=log, pass_fds=[plan.channel]) as crawl:
            theirs.close()
            yield Fetcher(crawl, ours, answers, uses_cookies=plan.has_cookies and not login)


async def _try_browser(fetch: FetchSettings) -> None:
    """A browser that is missing is the user's to mend, and no failure of each page."""
    async with Downloader(fetch) as downloader:
        await downloader.browser.start()
