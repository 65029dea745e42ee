"""The add-on, which saves each item with its page. Finding the values on the page is left to ingestion."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import count
from typing import Any, Self
from weakref import WeakKeyDictionary

from itemadapter import ItemAdapter
from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.http import HtmlResponse, Response, TextResponse
from scrapy.settings import BaseSettings
from scrapy.spidermiddlewares.base import BaseSpiderMiddleware
from twisted.python.failure import Failure

from emodels_pipeline.scrapyutils.loaded import Loaded, loaded_items
from emodels_pipeline.scrapyutils.private import excluded_fields, storable, without_credentials
from emodels_pipeline.scrapyutils.spelling import item_values
from emodels_pipeline.store.scrape_files import ScrapeFileWriter


class Addon:
    """Makes every item label its page: `ADDONS = {"emodels_pipeline.scrapyutils.Addon": 500}`."""

    def update_settings(self, settings: BaseSettings) -> None:
        settings.set_in_component_priority_dict("SPIDER_MIDDLEWARES", ItemSaver, ItemSaver.PRIORITY)


@dataclass
class _Visit:
    """What has been written of one response."""

    number: int
    has_page: bool = False
    links: set[str] = field(default_factory=set)


class ItemSaver(BaseSpiderMiddleware):
    """It hears of items from signals, after the pipelines. It is a middleware only to see which link a list follows."""

    PRIORITY = 999

    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        self._excluded = excluded_fields(crawler.spider)
        self._visits: WeakKeyDictionary[Response, _Visit] = WeakKeyDictionary()
        self._numbers = count()
        self._file: ScrapeFileWriter | None = None

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        saver = cls(crawler)
        crawler.signals.connect(saver._open, signals.spider_opened)
        crawler.signals.connect(saver._close, signals.spider_closed)
        crawler.signals.connect(saver._item_scraped, signals.item_scraped)
        for signal in (signals.item_dropped, signals.item_error):
            crawler.signals.connect(saver._item_lost, signal)
        return saver

    def get_processed_request(self, request: Request, response: Response | None) -> Request:
        """Note a link that leads back to the same callback. It is the next page if it is the only one."""
        if response is not None and response.request and self._callback(request) == self._callback(response.request):
            visit = self._visit(response)
            if len(visit.links) < 2 and (link := without_credentials(request.url)) not in visit.links:
                visit.links.add(link)
                if visit.has_page:
                    self._write({"response": visit.number, "links": [link]})
        return request

    def _callback(self, request: Request) -> object:
        return request.callback or getattr(self.crawler.spider, "parse", None)

    def _open(self) -> None:
        loaded_items.watchers += 1

    def _close(self) -> None:
        loaded_items.watchers -= 1
        if self._file:
            self._file.land()

    def _item_scraped(self, item: Any, response: Response | Failure | None) -> None:
        self._settle(item, response, kept=True)

    def _item_lost(self, item: Any, response: Response | Failure | None) -> None:
        self._settle(item, response, kept=False)

    def _settle(self, item: Any, response: Response | Failure | None, *, kept: bool) -> None:
        if not ItemAdapter.is_item(item):
            return
        page = response if isinstance(response, Response) else None
        request = page.request if page is not None else None
        loaded, nested = loaded_items.take(item, request), list(loaded_items.take_nested(item, request))
        try:
            if not loaded or _was_carried(loaded, page):
                self._save(item, page, kept=kept)
            for prefix, part, labels in [("", item, loaded), *nested] if kept else ():
                if prefix.removesuffix(".") not in self._excluded:
                    self._save_loaded(prefix, part, labels, page)
        except Exception:
            # Scrapy would only log a signal handler's error, and a crawl that cannot save would pass for a whole one.
            failure = Failure()  # type: ignore[no-untyped-call]
            self.crawler.signals.send_catch_log(
                signals.spider_error, failure=failure, response=page, spider=self.crawler.spider
            )
            raise

    def _save_loaded(self, prefix: str, item: Any, loaded: list[Loaded], response: Response | None) -> None:
        if loaded:
            from emodels_pipeline.scrapyutils.saving import save_loaded

            excluded = {name.removeprefix(prefix) for name in self._excluded if name.startswith(prefix)}
            save_loaded(ItemAdapter(item), loaded, _url_of(response), excluded)

    def _save(self, item: Any, response: Response | None, *, kept: bool) -> None:
        """A dropped item teaches nothing, but it tells that the items beside it were not alone on their page."""
        if response is None or (fault := _why_no_page(response)):
            if kept:
                self._write({"skipped": "no response" if response is None else fault})
            return
        visit = self._visit(response)
        if kept and not visit.has_page:
            assert isinstance(response, TextResponse)
            page = {
                "url": _url_of(response),
                "site": str(response.meta.get("emodels_site") or "") if response.request else "",
                "content_type": f"text/html; charset={response.encoding}",
                "status": response.status,
                "fetched_at": datetime.now(UTC).isoformat(),
            }
            self._write({"response": visit.number, "page": page, "links": sorted(visit.links)}, response.body)
            visit.has_page = True
        item_class = "" if isinstance(item, dict) else type(item).__name__
        values = storable(item_values(ItemAdapter(item)), self._excluded)
        self._write({"response": visit.number, "item_class": item_class, "values": values, "dropped": not kept})

    def _visit(self, response: Response) -> _Visit:
        if response not in self._visits:
            self._visits[response] = _Visit(next(self._numbers))
        return self._visits[response]

    def _write(self, line: dict[str, object], body: bytes = b"") -> None:
        assert self.crawler.spider
        self._file = self._file or ScrapeFileWriter(self.crawler.spider.name)
        self._file.append(line, body)


def _was_carried(loaded: list[Loaded], response: Response | None) -> bool:
    """Say whether a loader's item was handed on to another page, which no loader has labelled."""
    if response is None or _why_no_page(response):
        return False
    return all(entry.line.labelled.page.url != _url_of(response) for entry in loaded)


def _url_of(response: Response | None) -> str:
    return "" if response is None else without_credentials(response.url)


def _why_no_page(response: Response) -> str:
    opening = response.body[:1024].lstrip(b"\xef\xbb\xbf \t\r\n").lower()
    if opening.startswith((b"{", b"[")):
        return "JSON"
    if not (isinstance(response, HtmlResponse) or (isinstance(response, TextResponse) and b"<html" in opening)):
        return "not HTML"
    return f"status {response.status}" if response.status >= 300 else ""
