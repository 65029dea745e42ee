"""The spider behind a `Fetcher`. It reads an order from each line of its channel, and writes back a pickled answer."""

import asyncio
import json
import pickle
import re
import socket
from base64 import b64decode
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Any, cast
from urllib.parse import quote, urljoin, urlsplit

from scrapy import Request
from scrapy.downloadermiddlewares.cookies import CookiesMiddleware
from scrapy.exceptions import CloseSpider
from scrapy.http import Headers, HtmlResponse, Response
from scrapy.http.cookies import CookieJar
from scrapy.responsetypes import responsetypes

from emodels_pipeline.errors import EmodelsError, PageError
from emodels_pipeline.sources.fetch import Downloader
from emodels_pipeline.sources.messages import PageRequest, Reply
from emodels_pipeline.spiders.headers import HEADERS_BY_URL, HeadersMiddleware
from emodels_pipeline.spiders.logout import is_logout_url
from emodels_pipeline.spiders.polite import PoliteSpider, Refused, SpiderHook, explain, pairs_of, reply_of
from emodels_pipeline.spiders.session import Session
from emodels_pipeline.spiders.target import OFF_SITE, FetchOrder, FetchResult, SpiderPlan


class TargetSpider(PoliteSpider):
    name = "emodels_target"

    def __init__(self, **plan: Any) -> None:
        super().__init__()
        self._plan = SpiderPlan.model_validate(plan)
        self.allowed_domains = self._plan.allowed_domains
        self._downloader = Downloader(self._plan.fetch)
        self._jars: dict[str | None, CookieJar] = defaultdict(self._new_jar)
        has_session = self._plan.login or self._plan.has_cookies
        self._session = Session(self.download, self._plan, self._jars) if has_session else None

    @classmethod
    def middlewares(cls) -> dict[type, int]:
        return super().middlewares() | {DownloaderBridge: 970}

    @property
    def _headers(self) -> HeadersMiddleware:
        middleware = self.crawler.get_downloader_middleware(HeadersMiddleware)
        assert middleware
        return middleware

    def _new_jar(self) -> CookieJar:
        jar = CookieJar()
        for url, cookie in self._plan.cookies:
            jar.extract_cookies(Response(url, headers={"Set-Cookie": cookie}), Request(url))
        return jar

    async def start(self) -> AsyncIterator[Request]:
        if cookies := self.crawler.get_downloader_middleware(CookiesMiddleware):
            cookies.jars = cast(Any, self._jars)
        orders, answers = await asyncio.open_connection(sock=socket.socket(fileno=self._plan.channel), limit=2**20)
        tasks: set[asyncio.Task[None]] = set()
        async with self._downloader:
            with suppress(ConnectionError):
                async for line in orders:
                    tasks.add(task := asyncio.create_task(self._serve(FetchOrder(*json.loads(line)), answers)))
                    task.add_done_callback(tasks.discard)
        if tasks:
            raise CloseSpider("closespider_stopped")
        return
        yield

    async def _serve(self, order: FetchOrder, answers: asyncio.StreamWriter) -> None:
        try:
            answer = await self._answer(order)
        except Exception as error:  # Each middleware and protocol has errors of its own.
            is_fatal = isinstance(error, EmodelsError) and not isinstance(error, PageError)
            answer = FetchResult(fault=str(error) if is_fatal else explain(error), is_fatal=is_fatal)
        doubt = self._session and self._session.doubt
        answers.write(pickle.dumps((order.ticket, answer._replace(doubt=str(doubt or "")))))

    async def _answer(self, order: FetchOrder) -> FetchResult:
        meta = {
            "download_maxsize": order.max_bytes,
            "allow_offsite": order.any_host,
            "render": order.render,
            "is_start": order.with_robots,
            HEADERS_BY_URL: order.headers_by_url,
        }
        response = await (self._session or self).download(Request(order.url, meta=meta))
        answer = FetchResult(reply_of(response), is_html=isinstance(response, HtmlResponse))
        if not order.with_robots:
            return answer
        if self._headers.policy.headers_for(order.url) != self._headers.policy.headers_for(response.url):
            answer = answer._replace(warning=f"{response.url} is on another host, so it gets none of your headers")
        rules = await self.robots(response.url)
        return answer._replace(sitemaps=tuple(rules.sitemaps), crawl_delay=rules.crawl_delay(self.robot_name) or 0)

    async def check(self, request: Request) -> None:
        if "redirect_urls" in request.meta and not self._may_lead_to(request, request.url):
            raise Refused(OFF_SITE)
        await super().check(request)

    def _may_lead_to(self, request: Request, url: str) -> bool:
        is_excluded = any(re.search(pattern, url) for pattern in self._plan.exclude)
        return not is_logout_url(url) and bool(request.meta.get("is_start") or not is_excluded)

    async def send(self, request: Request) -> Reply | None:
        """Have our own downloader make a request that Scrapy's cannot: with a browser, or behind the address guard."""
        if request.meta.get("render"):
            return await self._downloader.send(await self._for_browser(request))
        if not self._plan.fetch.public_only:
            return None
        headers = [pair for pair in pairs_of(request.headers) if pair[0] != "Proxy-Authorization"]
        limit = request.meta.get("download_maxsize") or self.settings.getint("DOWNLOAD_MAXSIZE")
        hop = PageRequest(request.url, request.method, headers, request.body or None, False, max_bytes=limit)
        return await self._downloader.send(hop)

    async def _for_browser(self, request: Request) -> PageRequest:
        """What the browser may not visit comes back as a redirect, which Scrapy judges as it does any other."""
        rules, root, host = await self.robots(request.url), urljoin(request.url, "/"), urlsplit(request.url).hostname

        def may_visit(url: str) -> bool:
            is_allowed = url.startswith(root) and rules.can_fetch(url, self.robot_name)
            return url == request.url or (is_allowed and self._may_lead_to(request, url))

        # Python's jar adds `.local` to a host that has no dot.
        cookies = [
            {"name": each.name, "value": each.value or "", "path": each.path, "secure": each.secure}
            | {"domain": host if each.domain == f"{host}.local" else each.domain}
            for each in self._jars[request.meta.get("cookiejar")]
        ]
        headers = [*self._headers.policy.headers_for(request.url).items()]
        # Scrapy has moved the password of the proxy that a middleware chose to a header.
        token = (request.headers.get("Proxy-Authorization") or b"").removeprefix(b"Basic ")
        proxy = (request.meta.get("proxy") or "").replace("://", f"://{quote(b64decode(token), safe=':')}@", 1)
        return PageRequest(request.url, headers=headers, render=True, cookies=cookies, proxy=proxy, may_visit=may_visit)


class DownloaderBridge(SpiderHook):
    async def process_request(self, request: Request) -> Response | None:
        if not (reply := await cast(TargetSpider, self.spider).send(request)):
            return None
        headers = Headers()
        for name, value in reply.headers:
            if name.lower() != "content-encoding":
                headers.appendlist(name, value.encode(errors="surrogateescape"))
        kind = responsetypes.from_args(headers, reply.url, body=reply.body)
        return kind(reply.url, reply.status, headers, reply.body, flags=["has_more"] * reply.has_more)
