"""The generic spider, which fetches the pages of a site that has no spider of its own."""

from collections.abc import AsyncIterator, Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Self
from urllib.parse import urlsplit

from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.exceptions import CloseSpider
from scrapy.http import HtmlResponse, Response
from scrapy.linkextractors import LinkExtractor
from scrapy.spidermiddlewares.httperror import HttpError
from twisted.python.failure import Failure

from emodels_pipeline.config.fetch import FetchSettings
from emodels_pipeline.config.targets import TargetSettings
from emodels_pipeline.document.page import Page, site_of
from emodels_pipeline.spiders.polite import PoliteSpider
from emodels_pipeline.spiders.runner import Crawl
from emodels_pipeline.terminal import track


def target_pages(target: TargetSettings, fetch: FetchSettings, log: Path | None = None) -> Iterator[Page]:
    """Yield a target's HTML pages as they arrive. Raises `EmodelsError` if its first page cannot be read."""
    spider = f"{__name__}.{TargetSpider.__name__}"
    with Crawl(spider, {"url": target.url, "max_pages": target.max_pages}, fetch, log=log, items=True) as crawl:
        for item in track(crawl, f"Crawling {target.url}"):
            yield Page(
                item["url"],
                item["html"].encode(errors="replace"),
                "text/html; charset=utf-8",
                fetched_at=datetime.now(UTC),
                site=target.site or "",
            )


class TargetSpider(PoliteSpider):
    """Follows links from `url`, nearest first, on the host that answers it, as far as robots.txt allows."""

    name = "emodels_target"
    custom_settings = {  # noqa: RUF012 (Scrapy declares it as an instance variable)
        "DEPTH_PRIORITY": 1,
        "SCHEDULER_MEMORY_QUEUE": "scrapy.squeues.FifoMemoryQueue",
    }

    def __init__(self, url: str, max_pages: int | str = 1000) -> None:
        super().__init__()
        self.allowed_domains = [site_of(url)]
        self._url, self._max_pages = url, int(max_pages)
        self._links = LinkExtractor()
        self._host = ""
        self._pages = 0
        # Scrapy drops such a request without an error.
        self._fault = "it redirects to another site, or in a circle"

    @classmethod
    def from_crawler(cls, crawler: Crawler, *args: Any, **kwargs: Any) -> Self:
        spider = super().from_crawler(crawler, *args, **kwargs)
        crawler.signals.connect(spider._check_not_empty, signals.spider_idle)
        return spider

    async def start(self) -> AsyncIterator[Request]:
        yield Request(self._url, self._parse_first, errback=self._note_fault)

    def parse(self, response: Response) -> Iterator[dict[str, str] | Request]:
        if self._pages == self._max_pages:
            raise CloseSpider("closespider_max_pages")
        if isinstance(response, HtmlResponse):
            self._pages += 1
            yield {"url": response.url, "html": response.text}
            for link in self._links.extract_links(response):
                if not link.nofollow and urlsplit(link.url).netloc.lower() == self._host:
                    yield Request(link.url)

    def _parse_first(self, response: Response) -> Iterator[dict[str, str] | Request]:
        if not isinstance(response, HtmlResponse):
            self._fault = "it is not an HTML page"
        self._host = urlsplit(response.url).netloc.lower()
        return self.parse(response)

    def _note_fault(self, failure: Failure) -> None:
        if isinstance(failure.value, HttpError):
            self._fault = f"it answered with status {failure.value.response.status}"
        else:
            self._fault = failure.getErrorMessage() or self._fault

    def _check_not_empty(self) -> None:
        if not self._pages:
            raise CloseSpider(f"{self._url} cannot be read: {self._fault}")
