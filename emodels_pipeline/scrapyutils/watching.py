"""Counting what each callback gives, and keeping a sample of its pages. Nothing of a request is kept but its URL."""

import inspect
import time
from bisect import insort
from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count
from operator import itemgetter
from typing import Any
from zlib import crc32

from itemadapter import ItemAdapter
from scrapy import Request, Spider
from scrapy.http import HtmlResponse, Response
from scrapy.spiders import CrawlSpider
from scrapy.utils.httpobj import urlparse_cached

from emodels_pipeline.scrapyutils.private import class_path, masked, storable, withheld_texts, without_secrets
from emodels_pipeline.scrapyutils.values import as_label, flattened, format_of, item_values
from emodels_pipeline.store.spider_history import MAX_OUTPUTS, CallbackRun, Row, SampledPage, SpiderCrawl

_FIRST_PAGES = 12
_HASHED_PAGES = 20
_PAGES_AN_OUTCOME = 4
_MAX_OUTCOMES = 8
_MAX_FIELDS = 200
_FORMATS_KEPT = 20
# The other sites of a broad crawl are watched as one.
_MAX_SITES = 20


def callback_name(request: Request, spider: Spider) -> str:
    """All of a `CrawlSpider`'s requests have one callback, so theirs is named by their rule."""
    name = getattr(getattr(request.callback, "func", request.callback), "__name__", "parse")
    if isinstance(spider, CrawlSpider) and name == "_callback":
        return f"rule {request.meta.get('rule', 0) + 1}"
    return name


def site_name(request: Request) -> str:
    return str(request.meta.get("emodels_site") or urlparse_cached(request).hostname or "")


def code_digest(spider: Spider) -> str:
    with suppress(OSError, TypeError):
        return f"{crc32(inspect.getsource(inspect.getmodule(spider)).encode()):08x}"  # type: ignore[arg-type]
    return ""


@dataclass
class CallbackVisit:
    """One response in its callback. It has a `number` in the add-on's file, and a model may have `rescued` fields.

    Its page is stored without the `withheld` texts. Until all of those are known, its items are `waiting` to be saved.
    """

    run: CallbackRun
    page: SampledPage
    number: int
    has_ended: bool = False
    is_saved: bool = False
    rescued: set[str] = field(default_factory=set)
    withheld: set[str] = field(default_factory=set)
    waiting: list[tuple[Any, object]] = field(default_factory=list)


class _Sampler:
    """Keeps the first pages, those whose URLs hash lowest, and a few of each outcome, such as "gave no item".

    Two crawls have the first in common if the site's URLs change, and the hashed ones if its order does.
    """

    def __init__(self) -> None:
        self._strata: dict[object, list[tuple[int, SampledPage]]] = {"first": [], "hashed": []}

    def offer(self, page: SampledPage, response: HtmlResponse, withheld: Collection[str]) -> None:
        filled = frozenset(name for row in page.items[:1] for name, texts in row.items() if texts)
        outcome, rank = (page.error, filled, frozenset(page.links)), crc32(page.url.encode())
        if len(self._strata) < 2 + _MAX_OUTCOMES:
            self._strata.setdefault(outcome, [])
        for name, size in {"first": _FIRST_PAGES, "hashed": _HASHED_PAGES, outcome: _PAGES_AN_OUTCOME}.items():
            kept = self._strata.get(name)
            if kept is not None and (len(kept) < size or (name != "first" and rank < kept[-1][0])):
                if not page.packed:
                    page.pack(masked(response.text, withheld))
                insort(kept, (rank, page), key=itemgetter(0))
                del kept[size:]

    def pages(self) -> list[SampledPage]:
        return list({page.url: page for kept in self._strata.values() for _, page in kept}.values())


class Watcher:
    """Tell it when a callback starts on a page, of each output, and when it ends."""

    def __init__(self, spider: Spider, excluded: Collection[str] = ()) -> None:
        self._spider, self._excluded = spider, excluded
        self._code, self._numbers = code_digest(spider), count()
        self._crawl = SpiderCrawl(spider_class=class_path(type(spider)), started=time.time())
        self._runs: dict[tuple[str, str], CallbackRun] = {}
        self._sites: set[str] = set()
        self._samplers: dict[str, _Sampler] = defaultdict(_Sampler)

    def start(self, request: Request, url: str) -> CallbackVisit:
        site, callback = site_name(request), callback_name(request, self._spider)
        if len(self._sites) < _MAX_SITES:
            self._sites.add(site)
        site = site if site in self._sites else ""
        if (site, callback) not in self._runs:
            self._runs[site, callback] = CallbackRun(site=site, callback=callback, code=self._code)
        return CallbackVisit(self._runs[site, callback], SampledPage(url=without_secrets(url)), next(self._numbers))

    def note_request(self, visit: CallbackVisit, request: Request) -> None:
        urls = visit.page.links.setdefault(callback_name(request, self._spider), [])
        if len(urls) < MAX_OUTPUTS:
            urls.append(without_secrets(request.url))

    def note_item(self, visit: CallbackVisit, item: Any) -> Row:
        run, fields = visit.run, ItemAdapter(item)
        row = flattened(storable(values := item_values(item), self._excluded))
        visit.withheld |= withheld_texts(values, self._excluded)
        run.items += 1
        run.item_class = run.item_class or class_path(type(item))
        for name, texts in row.items():
            if name in run.filled or len(run.filled) < _MAX_FIELDS:
                run.filled[name] += bool(texts)
                if texts and name in fields and run.filled[name] <= _FORMATS_KEPT:
                    if run.types.get(name, "url") == "url":
                        run.types[name] = "url" if texts == [visit.page.url] else _type_name(fields[name])
                    run.formats.setdefault(name, []).append(format_of(texts[0]))
        if len(visit.page.items) < MAX_OUTPUTS:
            visit.page.items.append(row)
        return row

    def note_delivery(self, item: Any) -> None:
        """Count an item that has passed the pipelines."""
        self._crawl.items += 1
        self._crawl.filled.update(str(name) for name, value in ItemAdapter(item).items() if as_label(value))

    def end(self, visit: CallbackVisit, response: Response, error: Exception | None) -> None:
        run, page, visit.has_ended = visit.run, visit.page, True
        # An exception's message may quote an excluded field.
        page.error = type(error).__name__ if error else ""
        run.pages += 1
        run.errors += error is not None
        run.productive_pages += bool(page.items)
        run.linking.update({callback: len(urls) for callback, urls in page.links.items()})
        # The answer to a form or an API may hold a token, and only a page can be shown to a selector again.
        if isinstance(response, HtmlResponse) and response.request and response.request.method == "GET":
            self._samplers[run.key].offer(page, response, visit.withheld)

    def report(self) -> SpiderCrawl:
        for run in self._runs.values():
            run.sample = self._samplers[run.key].pages()
        return self._crawl.model_copy(update={"runs": [run for run in self._runs.values() if run.pages]})


def _type_name(value: object) -> str:
    return f"list[{type(value[0]).__name__}]" if isinstance(value, list | tuple) else type(value).__name__
