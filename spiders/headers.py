"""The `HeaderPolicy` in Scrapy, for the user's spiders and for ours."""

from typing import Self, cast

from scrapy import Request, Spider, signals
from scrapy.crawler import Crawler
from scrapy.http import Response
from scrapy.utils.url import url_is_from_any_domain

from emodels_pipeline.sources.header_policy import HeaderPolicy

_OWN_HEADERS = "emodels_own_headers"


class CrawlerPart:
    """A downloader middleware that is built from the crawler."""

    def __init__(self, crawler: Crawler) -> None:
        self.crawler = crawler

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    @classmethod
    def of(cls, crawler: Crawler) -> Self:
        return cast(Self, crawler.get_downloader_middleware(cls))


class HeadersMiddleware(CrawlerPart):
    """Adds the headers just before a request leaves and takes them back at once, so no redirect or cache sees them.

    In a request's meta, `headers_by_url` has those that only one URL gets, wherever in a chain of redirects it comes.
    """

    def __init__(self, crawler: Crawler) -> None:
        settings = crawler.settings
        self.policy = HeaderPolicy(settings.getdict("EMODELS_HEADERS"), settings.getlist("EMODELS_NAMED_URLS"))
        crawler.signals.connect(self._trust, signals.request_scheduled)

    def headers_for(self, request: Request, jar_cookies: str = "") -> dict[str, str]:
        headers = self.policy.headers_for(request.url, jar_cookies)
        return {name: text for name, text in headers.items() if name != request.meta.get("without_header")}

    def _trust(self, request: Request, spider: Spider) -> None:
        """A user's spider names where it starts and its `allowed_domains`, but not where links or redirects lead."""
        is_allowed = url_is_from_any_domain(request.url, filter(None, getattr(spider, "allowed_domains", None) or ()))
        if (is_allowed or request.meta.get("is_start_request")) and "redirect_urls" not in request.meta:
            self.policy.trust(request.url)

    def process_request(self, request: Request) -> None:
        own = request.meta[_OWN_HEADERS] = request.headers
        added = self.headers_for(request, (own.get("Cookie") or b"").decode(errors="replace"))
        added |= request.meta.get("headers_by_url", {}).get(request.url, {})
        request.headers = own.copy()
        request.headers.update({name: value for name, value in added.items() if name == "Cookie" or name not in own})

    def process_response(self, request: Request, response: Response) -> Response:
        self.process_exception(request)
        return response

    def process_exception(self, request: Request, exception: Exception | None = None) -> None:
        request.headers = request.meta.pop(_OWN_HEADERS, request.headers)
