"""The spider behind a `Fetcher`. It reads an order from each line of its channel, and writes back a pickled answer."""

import asyncio
import json
import pickle
import socket
from base64 import b64decode
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import suppress
from functools import partial
from typing import Any, cast
from urllib.parse import quote, urljoin, urlsplit

from scrapy import Request, Spider
from scrapy.downloadermiddlewares.cookies import CookiesMiddleware
from scrapy.exceptions import CloseSpider
from scrapy.http import Headers, HtmlResponse, Response
from scrapy.http.cookies import CookieJar
from scrapy.responsetypes import responsetypes
from scrapy.settings import BaseSettings

from emodels_pipeline.document.document import MAX_PAGE_BYTES
from emodels_pipeline.errors import EmodelsError, PageError
from emodels_pipeline.sources.fetch import REQUESTS_PER_HOST, Downloader
from emodels_pipeline.sources.messages import MAX_REDIRECTS, MAX_REFRESH_SECONDS, PageRequest
from emodels_pipeline.spiders.channel import FetchResult, SpiderPlan
from emodels_pipeline.spiders.headers import CrawlerPart, HeadersMiddleware
from emodels_pipeline.spiders.polite import (
    PaceMiddleware,
    PermissionMiddleware,
    Refused,
    download,
    explain,
    pairs_of,
    reply_of,
)
from emodels_pipeline.spiders.session import Session


class TargetSpider(Spider):
    """Obeys robots.txt and `Retry-After`, backs off when a host slows, and keeps to other downloads' limits."""

    name = "emodels_target"

    def __init__(self, **plan: Any) -> None:
        self.plan = SpiderPlan.model_validate(plan)
        super().__init__(allowed_domains=self.plan.allowed_domains)
        self.downloader = Downloader(self.plan.fetch)
        self.jars: dict[str | None, CookieJar] = defaultdict(self._new_jar)

    @classmethod
    def update_settings(cls, settings: BaseSettings) -> None:
        middlewares = {PermissionMiddleware: 101, PaceMiddleware: 960, DownloaderBridge: 970}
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
            "DOWNLOADER_MIDDLEWARES_BASE": {**settings["DOWNLOADER_MIDDLEWARES_BASE"], **middlewares},
        }
        settings.setdict(ours, "spider")

    def _new_jar(self) -> CookieJar:
        jar = CookieJar()
        for url, cookie in self.plan.cookies:
            jar.extract_cookies(Response(url, headers={"Set-Cookie": cookie}), Request(url))
        return jar

    async def start(self) -> AsyncIterator[Request]:
        if cookies := self.crawler.get_downloader_middleware(CookiesMiddleware):
            cookies.jars = cast(Any, self.jars)
        self._session = Session(partial(download, self.crawler), self.plan, self.jars)
        orders, answers = await asyncio.open_connection(sock=socket.socket(fileno=self.plan.channel), limit=2**20)
        tasks: set[asyncio.Task[None]] = set()
        async with self.downloader:
            with suppress(ConnectionError):
                async for line in orders:
                    tasks.add(task := asyncio.create_task(self._serve(answers, *json.loads(line))))
                    task.add_done_callback(tasks.discard)
        if tasks:
            raise CloseSpider("closespider_stopped")
        return
        yield

    async def _serve(self, answers: asyncio.StreamWriter, ticket: int, url: str, meta: dict[str, Any]) -> None:
        try:
            answer = await self._answer(Request(url, meta=meta))
        except Exception as error:  # Each middleware and protocol has errors of its own.
            is_fatal = isinstance(error, EmodelsError) and not isinstance(error, PageError)
            answer = FetchResult(fault=str(error) if is_fatal else explain(error), is_fatal=is_fatal)
        answers.write(pickle.dumps((ticket, answer._replace(doubt=str(self._session.doubt or "")))))

    async def _answer(self, request: Request) -> FetchResult:
        response = await self._session.download(request)
        answer = FetchResult(reply_of(response), is_html=isinstance(response, HtmlResponse))
        if not request.meta.get("is_start"):
            return answer
        policy, permission = HeadersMiddleware.of(self.crawler).policy, PermissionMiddleware.of(self.crawler)
        if policy.headers_for(request.url) != policy.headers_for(response.url):
            answer = answer._replace(warning=f"{response.url} is on another host, so it gets none of your headers")
        rules = await permission.robots(response.url)
        return answer._replace(sitemaps=tuple(rules.sitemaps), crawl_delay=rules.crawl_delay(permission.agent) or 0)


class DownloaderBridge(CrawlerPart):
    """Has our own downloader make a request that Scrapy's cannot: with a browser, or behind the address guard."""

    async def process_request(self, request: Request) -> Response | None:
        spider = cast(TargetSpider, self.crawler.spider)
        # Scrapy marks a proxy that came from the environment, which the guard ignores on purpose.
        if spider.plan.fetch.public_only and request.meta.get("proxy") and not request.meta.get("_scheme_proxy"):
            raise Refused("a middleware's proxy cannot be used while private addresses are refused")
        if request.meta.get("render"):
            hop = await self._for_browser(request, spider.jars[request.meta.get("cookiejar")])
        elif spider.plan.fetch.public_only:
            pairs = [pair for pair in pairs_of(request.headers) if pair[0] != "Proxy-Authorization"]
            limit = request.meta.get("download_maxsize") or spider.settings.getint("DOWNLOAD_MAXSIZE")
            hop = PageRequest(request.url, request.method, pairs, request.body or None, False, max_bytes=limit)
        else:
            return None
        reply, headers = await spider.downloader.send(hop), Headers()
        for name, value in reply.headers:
            if name.lower() != "content-encoding":
                headers.appendlist(name, value.encode(errors="surrogateescape"))
        kind = responsetypes.from_args(headers, reply.url, body=reply.body)
        return kind(reply.url, reply.status, headers, reply.body, flags=["has_more"] * reply.has_more)

    async def _for_browser(self, request: Request, jar: CookieJar) -> PageRequest:
        """What the browser may not visit comes back as a redirect, which Scrapy judges as it does any other."""
        permission, host = PermissionMiddleware.of(self.crawler), urlsplit(request.url).hostname
        rules, root = await permission.robots(request.url), urljoin(request.url, "/")

        def may_visit(url: str) -> bool:
            is_allowed = url.startswith(root) and rules.can_fetch(url, permission.agent)
            return url == request.url or (is_allowed and permission.may_lead_to(request, url))

        # Python's jar adds `.local` to a host that has no dot.
        cookies = [
            {"name": each.name, "value": each.value or "", "path": each.path, "secure": each.secure}
            | {"domain": host if each.domain == f"{host}.local" else each.domain}
            for each in jar
        ]
        headers = [*HeadersMiddleware.of(self.crawler).headers_for(request).items()]
        # Scrapy has moved the password of the proxy that a middleware chose to a header.
        token = (request.headers.get("Proxy-Authorization") or b"").removeprefix(b"Basic ")
        proxy = (request.meta.get("proxy") or "").replace("://", f"://{quote(b64decode(token), safe=':')}@", 1)
        return PageRequest(request.url, headers=headers, render=True, cookies=cookies, proxy=proxy, may_visit=may_visit)
