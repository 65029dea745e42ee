"""The `HeaderPolicy` in Scrapy, for the user's spiders and for ours."""

from typing import Self

from scrapy import Request, Spider, signals
from scrapy.crawler import Crawler
from scrapy.http import Response
from scrapy.utils.url import url_is_from_any_domain

from emodels_pipeline.sources.header_policy import HeaderPolicy

# In a request's meta: for a URL, the headers that only it gets, wherever in a chain of redirects it comes.
HEADERS_BY_URL = "emodels_headers_by_url"
_OWN_HEADERS = "emodels_own_headers"


class HeadersMiddleware:
    """Adds the headers just before a request leaves and takes them back at once, so no redirect or cache sees them."""

    PRIORITY = 950

    def __init__(self, crawler: Crawler) -> None:
        settings = crawler.settings
        self.policy = HeaderPolicy(settings.getdict("EMODELS_HEADERS"), settings.getlist("EMODELS_NAMED_URLS"))
        crawler.signals.connect(self._trust, signals.request_scheduled)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    def _trust(self, request: Request, spider: Spider) -> None:
        """A user's spider names where it starts and its `allowed_domains`, but not where links or redirects lead."""
        is_allowed = url_is_from_any_domain(request.url, filter(None, getattr(spider, "allowed_domains", None) or ()))
        if (is_allowed or request.meta.get("is_start_request")) and "redirect_urls" not in request.meta:
            self.policy.trust(request.url)

    def process_request(self, request: Request) -> None:
        own = request.meta[_OWN_HEADERS] = request.headers
        added = self.policy.headers_for(request.url, (own.get("Cookie") or b"").decode(errors="replace"))
        added |= request.meta.get(HEADERS_BY_URL, {}).get(request.url, {})
        request.headers = own.copy()
        request.headers.update({name: value for name, value in added.items() if name == "Cookie" or name not in own})

    def process_response(self, request: Request, response: Response) -> Response:
        self.process_exception(request)
        return response

    def process_exception(self, request: Request, exception: Exception | None = None) -> None:
        request.headers = request.meta.pop(_OWN_HEADERS, request.headers)
