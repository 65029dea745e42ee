"""The add-on, which saves each item with its page. Finding the values on the page is left to ingestion."""

import logging
from collections.abc import AsyncIterator
from datetime import UTC, datetime
from typing import Any, Self, cast
from weakref import WeakKeyDictionary

from itemadapter import ItemAdapter
from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.exceptions import CloseSpider
from scrapy.http import HtmlResponse, Response, TextResponse
from scrapy.settings import BaseSettings
from twisted.python.failure import Failure

from emodels_pipeline.scrapyutils.private import excluded_fields, masked, storable, withheld_texts
from emodels_pipeline.scrapyutils.rescue import Rescuer
from emodels_pipeline.scrapyutils.saving import Loaded, loaded_items, save_loaded
from emodels_pipeline.scrapyutils.values import item_values
from emodels_pipeline.scrapyutils.watching import CallbackVisit, Watcher
from emodels_pipeline.store.scrape_files import ScrapeFileWriter

logger = logging.getLogger(__name__)


class Addon:
    """Makes every item label its page: `ADDONS = {"emodels_pipeline.scrapyutils.Addon": 500}`."""

    def update_settings(self, settings: BaseSettings) -> None:
        settings.set_in_component_priority_dict("SPIDER_MIDDLEWARES", ItemSaver, ItemSaver.PRIORITY)


class ItemSaver:
    """The middleware next to the spider, which sees all that callbacks give. It saves items after the pipelines."""

    PRIORITY = 999

    def __init__(self, crawler: Crawler) -> None:
        assert crawler.spider
        self.crawler, self._spider = crawler, crawler.spider
        self._excluded = excluded_fields(self._spider)
        self._watcher, self._rescuer = Watcher(self._spider, self._excluded), Rescuer.if_wanted(crawler)
        self._visits: WeakKeyDictionary[Response, CallbackVisit] = WeakKeyDictionary()
        self._file: ScrapeFileWriter | None = None

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        saver = cls(crawler)
        loaded_items.watchers.add(saver)
        crawler.signals.connect(saver._close, signals.spider_closed)
        for signal in (signals.item_scraped, signals.item_dropped, signals.item_error):
            crawler.signals.connect(saver._item_left_pipelines, signal)
        return saver

    def process_spider_input(self, response: Response) -> None:
        if response.request and response.status < 300:
            self._visits[response] = self._watcher.start(response.request, response.url)

    async def process_spider_output(self, response: Response, result: AsyncIterator[Any]) -> AsyncIterator[Any]:
        visit = self._visits.get(response)
        async for output in result:
            if visit and isinstance(output, Request):
                self._watcher.note_request(visit, output)
            elif visit and ItemAdapter.is_item(output):
                row = self._watcher.note_item(visit, output)
                if self._rescuer:
                    self._rescuer.fill(output, row, visit, response)
            yield output
        for item in self._end(response, None):
            yield item

    def process_spider_exception(self, response: Response, exception: Exception) -> list[Any] | None:
        items = self._end(response, None if isinstance(exception, CloseSpider) else exception)
        if isinstance(exception, CloseSpider) or not items:
            return None
        # Scrapy takes an error that a middleware answers for no error at all.
        logger.error("The callback raised on %s, so a model read the page.", response.url, exc_info=exception)
        self._report_error(exception, response)
        return items

    def _end(self, response: Response, error: Exception | None) -> list[Any]:
        """Note that a callback is done with its page, and return the items that a model gives in its place."""
        if not (visit := self._visits.get(response)) or visit.has_ended:
            return []
        self._watcher.end(visit, response, error)
        while visit.waiting:
            item, signal = visit.waiting.pop(0)
            self._item_left_pipelines(item, response, signal)
        items = list(self._rescuer.items(visit, response)) if self._rescuer else []
        # A link that leads back to the same callback is the next page, if it is the only one.
        if (items or visit.page.items) and len(links := {*visit.page.links.get(visit.run.callback, ())}) == 1:
            self._write({"response": visit.number, "links": [*links]})
        return items

    def _report_error(self, error: Exception, response: Response | None) -> None:
        failure = Failure(error)  # type: ignore[no-untyped-call]
        self.crawler.signals.send_catch_log(
            signals.spider_error, failure=failure, response=response, spider=self._spider
        )

    def _close(self) -> None:
        loaded_items.watchers.discard(self)
        if self._rescuer:
            self._rescuer.log_totals()
        try:
            if (report := self._watcher.report()).runs or report.items:
                self._write({"report": report.model_dump(mode="json")})
        finally:
            if self._file:
                self._file.land()

    def _item_left_pipelines(self, item: Any, response: Response | Failure | None, signal: object) -> None:
        if not ItemAdapter.is_item(item):
            return
        page, kept = response if isinstance(response, Response) else None, signal is signals.item_scraped
        request, visit = (page.request, self._visits.get(page)) if page else (None, None)
        if visit and self._excluded and not visit.has_ended:
            visit.waiting.append((item, signal))
            return
        if kept:
            self._watcher.note_delivery(item)
        loaded, nested = loaded_items.take(item, request), list(loaded_items.take_nested(item, request))
        # A loader would pass a model's values off as its selectors'.
        if visit and visit.rescued:
            loaded = []
        fault = _why_no_page(page) if page else "no response"
        try:
            # A loader's item may have been handed on to this page from the one that it labels.
            if visit and not fault and all(entry.page.url != visit.page.url for entry in loaded):
                self._save(item, visit, cast(TextResponse, page), kept=kept)
            elif kept and not loaded:
                self._write({"skipped": fault or "no response"})
            for prefix, part, labels in [("", item, loaded), *nested] if kept else ():
                if labels and prefix.removesuffix(".") not in self._excluded:
                    self._save_loaded(prefix, part, labels, visit)
        except Exception as error:
            # Scrapy would only log a signal handler's error, and a crawl that cannot save would pass for a whole one.
            self._report_error(error, page)
            raise

    def _save_loaded(self, prefix: str, item: Any, loaded: list[Loaded], visit: CallbackVisit | None) -> None:
        excluded = {name.removeprefix(prefix) for name in self._excluded if name.startswith(prefix)}
        save_loaded(item, loaded, excluded, visit.page.url if visit else "", visit.withheld if visit else ())

    def _save(self, item: Any, visit: CallbackVisit, response: TextResponse, *, kept: bool) -> None:
        """A dropped item teaches nothing, but it tells that the items beside it were not alone on their page."""
        values = item_values(item)
        if kept and not visit.is_saved:
            if self._excluded:
                text = masked(response.text, visit.withheld | withheld_texts(values, self._excluded))
                response = response.replace(body=text.encode(errors="replace"), encoding="utf-8")
            page = {
                "url": visit.page.url,
                "site": str(response.meta.get("emodels_site") or ""),
                "content_type": f"text/html; charset={response.encoding}",
                "status": response.status,
                "fetched_at": datetime.now(UTC).isoformat(),
            }
            self._write({"response": visit.number, "page": page}, response.body)
            visit.is_saved = True
        item_class, values = "" if isinstance(item, dict) else type(item).__name__, storable(values, self._excluded)
        line = {"response": visit.number, "item_class": item_class, "values": values, "dropped": not kept}
        self._write(line | ({"url": visit.page.url, "rescued": sorted(visit.rescued)} if visit.rescued else {}))

    def _write(self, line: dict[str, object], body: bytes = b"") -> None:
        self._file = self._file or ScrapeFileWriter(self._spider.name)
        self._file.append(line, body)


def _why_no_page(response: Response) -> str:
    opening = response.body[:1024].lstrip(b"\xef\xbb\xbf \t\r\n").lower()
    if opening.startswith((b"{", b"[")):
        return "JSON"
    if not (isinstance(response, HtmlResponse) or (isinstance(response, TextResponse) and b"<html" in opening)):
        return "not HTML"
    return f"status {response.status}" if response.status >= 300 else ""
