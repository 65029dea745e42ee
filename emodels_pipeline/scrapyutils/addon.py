"""The add-on, which saves each item with its page. Finding the values on the page is left to ingestion."""

import logging
from collections.abc import AsyncIterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import count
from typing import Any, Self
from weakref import WeakKeyDictionary

from itemadapter import ItemAdapter
from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.exceptions import CloseSpider
from scrapy.http import HtmlResponse, Response, TextResponse
from scrapy.settings import BaseSettings
from twisted.python.failure import Failure

from emodels_pipeline.scrapyutils.loaded import Loaded, loaded_items
from emodels_pipeline.scrapyutils.private import excluded_fields, note_secrets, storable, without_secrets
from emodels_pipeline.scrapyutils.rescue import Rescuer
from emodels_pipeline.scrapyutils.spelling import item_values
from emodels_pipeline.scrapyutils.watching import PageOutput, Watcher
from emodels_pipeline.store.scrape_files import ScrapeFileWriter

logger = logging.getLogger(__name__)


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
    rescued: set[str] = field(default_factory=set)


class ItemSaver:
    """The middleware next to the spider, which sees all that callbacks give. It saves items after the pipelines."""

    PRIORITY = 999

    def __init__(self, crawler: Crawler) -> None:
        assert crawler.spider
        self.crawler, self._spider = crawler, crawler.spider
        note_secrets(self._spider)
        self._excluded = excluded_fields(self._spider)
        self._watcher, self._rescuer = Watcher(self._spider, self._excluded), Rescuer.if_wanted(crawler)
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

    def process_spider_input(self, response: Response) -> None:
        self._watcher.start(response)

    async def process_spider_output(self, response: Response, result: AsyncIterator[Any]) -> AsyncIterator[Any]:
        async for output in result:
            page = self._watcher.open.get(response)
            if page and isinstance(output, Request):
                self._watcher.note_request(page, output)
                self._note_link(output, response)
            elif page and ItemAdapter.is_item(output):
                row = self._watcher.note_item(page, output)
                if self._rescuer and (filled := self._rescuer.fill(output, row, page, response)):
                    self._visit(response).rescued.update(filled)
            yield output
        page = self._watcher.open.get(response)
        self._watcher.end(response)
        if self._rescuer and page and not page.items and self._rescuer.was_noticed(page.run, "no_items"):
            for item in self._rescued_items(page, response):
                yield item

    def process_spider_exception(self, response: Response, exception: Exception) -> list[Any] | None:
        if isinstance(exception, CloseSpider) or not (page := self._watcher.open.get(response)):
            return None
        self._watcher.end(response, exception)
        if items := self._rescued_items(page, response):
            # Scrapy takes an error that a middleware answers for no error at all.
            logger.error("The callback raised on %s, so a model read the page.", response.url, exc_info=exception)
            self._report_error(exception, response)
        return items or None

    def _rescued_items(self, page: PageOutput, response: Response) -> list[Any]:
        items = list(self._rescuer.items(page, response)) if self._rescuer else []
        self._visit(response).rescued.update(name for item in items for name in ItemAdapter(item))
        return items

    def _report_error(self, error: Exception, response: Response | None) -> None:
        failure = Failure(error)  # type: ignore[no-untyped-call]
        self.crawler.signals.send_catch_log(
            signals.spider_error, failure=failure, response=response, spider=self._spider
        )

    def _note_link(self, request: Request, response: Response) -> None:
        """Note a link that leads back to the same callback. It is the next page if it is the only one."""
        if response.request and self._callback(request) == self._callback(response.request):
            visit = self._visit(response)
            if len(visit.links) < 2 and (link := without_secrets(request.url)) not in visit.links:
                visit.links.add(link)
                if visit.has_page:
                    self._write({"response": visit.number, "links": [link]})

    def _callback(self, request: Request) -> object:
        return request.callback or getattr(self._spider, "parse", None)

    def _open(self) -> None:
        loaded_items.watchers += 1

    def _close(self) -> None:
        loaded_items.watchers -= 1
        if self._rescuer and (filled := self._rescuer.summary()):
            logger.warning("A model filled these broken fields: %s. See `emodels repair`.", filled)
        try:
            if (report := self._watcher.report()).runs:
                self._write({"report": report.model_dump(mode="json")})
        finally:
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
        # A loader would pass a model's values off as its selectors'.
        if page is not None and self._visit(page).rescued:
            loaded = []
        try:
            if not loaded or _was_carried(loaded, page):
                self._save(item, page, kept=kept)
            for prefix, part, labels in [("", item, loaded), *nested] if kept else ():
                if prefix.removesuffix(".") not in self._excluded:
                    self._save_loaded(prefix, part, labels, page)
        except Exception as error:
            # Scrapy would only log a signal handler's error, and a crawl that cannot save would pass for a whole one.
            self._report_error(error, page)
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
        line = {"response": visit.number, "item_class": item_class, "values": values, "dropped": not kept}
        self._write(line | ({"url": _url_of(response), "rescued": sorted(visit.rescued)} if visit.rescued else {}))

    def _visit(self, response: Response) -> _Visit:
        if response not in self._visits:
            self._visits[response] = _Visit(next(self._numbers))
        return self._visits[response]

    def _write(self, line: dict[str, object], body: bytes = b"") -> None:
        self._file = self._file or ScrapeFileWriter(self._spider.name)
        self._file.append(line, body)


def _was_carried(loaded: list[Loaded], response: Response | None) -> bool:
    """Say whether a loader's item was handed on to another page, which no loader has labelled."""
    if response is None or _why_no_page(response):
        return False
    return all(entry.line.labelled.page.url != _url_of(response) for entry in loaded)


def _url_of(response: Response | None) -> str:
    return "" if response is None else without_secrets(response.url)


def _why_no_page(response: Response) -> str:
    opening = response.body[:1024].lstrip(b"\xef\xbb\xbf \t\r\n").lower()
    if opening.startswith((b"{", b"[")):
        return "JSON"
    if not (isinstance(response, HtmlResponse) or (isinstance(response, TextResponse) and b"<html" in opening)):
        return "not HTML"
    return f"status {response.status}" if response.status >= 300 else ""
