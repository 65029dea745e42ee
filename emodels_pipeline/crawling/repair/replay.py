"""Running a spider's callbacks on stored pages, with no network, while watching or replacing their selectors."""

import asyncio
import copy
import inspect
import socket
from collections.abc import AsyncIterator, Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache, partial, partialmethod
from itertools import chain, islice
from traceback import walk_stack
from typing import Any, NamedTuple, TypeAlias
from unittest.mock import patch

from itemadapter import ItemAdapter
from lxml.html import HtmlElement
from parsel import Selector, css2xpath
from parsel.selector import create_root_node
from scrapy import Request, Spider
from scrapy.crawler import Crawler
from scrapy.http import HtmlResponse
from scrapy.statscollectors import MemoryStatsCollector
from scrapy.utils.asyncgen import as_async_generator
from scrapy.utils.misc import arg_to_iter, load_object
from scrapy.utils.project import get_project_settings

from emodels_pipeline.crawling.repair.literals import Edits, ProjectSource, StringLiteral, importing, project_modules
from emodels_pipeline.crawling.repair.snapshot import LINKS
from emodels_pipeline.document import Page
from emodels_pipeline.document.nodes import squeeze
from emodels_pipeline.scrapyutils.private import storable
from emodels_pipeline.scrapyutils.values import flattened, item_values
from emodels_pipeline.scrapyutils.watching import callback_name, site_name
from emodels_pipeline.store.spider_history import MAX_OUTPUTS, CallbackRun, Row, SpiderHistory

CARRIED = "carried "

_START_REQUESTS = 1000


class Query(NamedTuple):
    """A selector, whose `language` is css or xpath. `origins` are the literals that it may have come from."""

    language: str
    text: str
    origins: tuple[StringLiteral, ...]

    def can_become(self, text: str) -> bool:
        return any(literal.rewritten(self.text, text) for literal in self.origins[:1])


class Call(NamedTuple):
    """A query was run, within an element unless it was on a text."""

    query: Query
    scope: HtmlElement | None
    results: list[Selector]


Change: TypeAlias = str | Sequence[list[Selector]]
"""Another text for a query to run, or the results to give each of its calls in turn."""


@dataclass(eq=False)
class Replayed:
    """What a callback gave for a page. Its `columns` are its items' fields, its links, and what those carry."""

    url: str
    again: Callable[[Mapping[Query, Change]], "Replayed"]
    calls: list[Call] = field(default_factory=list)
    columns: Row = field(default_factory=dict)
    requests: list[Request] = field(default_factory=list)
    error: Exception | None = None

    def results(self, query: Query) -> list[list[Selector]]:
        return [call.results for call in self.calls if call.query == query]

    def elements(self, query: Query) -> list[HtmlElement]:
        return [found.root for found in chain(*self.results(query)) if isinstance(found.root, HtmlElement)]

    def texts(self, query: Query) -> list[str]:
        roots = (found.root for found in chain(*self.results(query)))
        return [squeeze(root.text_content() if isinstance(root, HtmlElement) else str(root)) for root in roots]

    def inside(self, query: Query) -> set[Query]:
        """Return the queries that were run within what one found."""
        elements = set(self.elements(query))
        return {call.query for call in self.calls if call.scope in elements}


class Replayer:
    """A spider of the project in the working folder. It is imported afresh, with `texts` in place of some files."""

    def __init__(self, history: SpiderHistory, arguments: Mapping[str, str], texts: Mapping[str, str] = {}) -> None:
        self._history, self._arguments = history, arguments
        with _offline(), importing(texts):
            crawler = Crawler(load_object(history.spider_class), get_project_settings())
            crawler.stats = MemoryStatsCollector(crawler)
            self._spider = crawler.spider = crawler.spidercls.from_crawler(crawler, **arguments)
        self.source, self._restore = ProjectSource(), _state_keeper(self._spider)
        self._query, self._requests = cache(self._find_query), cache(self._make_requests)
        # All runs share one parse of a page, whoever makes the selector.
        self._parse = cache(create_root_node)

    def patched(self, edits: Edits) -> "Replayer":
        return Replayer(self._history, self._arguments, self.source.edited(edits)) if edits else self

    def run(
        self, run: CallbackRun, page: Page, changes: Mapping[Query, Change] = {}, route: tuple[str, ...] = ()
    ) -> Replayed:
        """Give a page to the callback of a run, with the request that the spider itself would make for it."""
        made, replayed = self._requests(run.site, run.callback, route), Replayed(page.url, partial(self.run, run, page))
        # The sound runs come first. A new page is to be handed what the new page before it gave.
        made = made if run is self._history.sound[run.key] else made[::-1]
        plain = Request(page.url, callback=getattr(self._spider, run.callback, None))
        request = next((request for request in made if request.url == page.url), made[0] if made else plain)
        try:
            # A callback may change the item that it is handed.
            request = request.replace(meta=copy.deepcopy(request.meta), cb_kwargs=copy.deepcopy(request.cb_kwargs))
        except TypeError:
            self._requests.cache_clear()
        response = HtmlResponse(page.url, body=page.body, encoding="utf-8", request=request.replace(url=page.url))
        callback = request.callback or self._spider._parse
        self._restore()
        with _offline(), self._watching(replayed.calls, changes):
            outputs, replayed.error = _drain(lambda: callback(response, **request.cb_kwargs))
        replayed.requests = [output for output in outputs if isinstance(output, Request)]
        for name, texts in (column for output in outputs for column in self._columns(output).items()):
            replayed.columns.setdefault(name, []).extend(texts)
        return replayed

    def _columns(self, output: Any) -> Row:
        if isinstance(output, Request):
            meta = {key: value for key, value in output.meta.items() if key not in ("rule", "link_text")}
            carried = flattened(item_values(meta | output.cb_kwargs | getattr(output.callback, "keywords", {})))
            columns = {CARRIED + name.rpartition(".")[2]: texts for name, texts in carried.items()}
            return columns | {LINKS + callback_name(output, self._spider): [output.url]}
        values = item_values(output) if ItemAdapter.is_item(output) else {}
        return flattened(storable(values, self._history.exclude_fields))

    def _make_requests(self, site: str, callback: str, route: tuple[str, ...]) -> list[Request]:
        """No request is stored, so some are made again: by `start`, or by another callback on its stored pages."""

        def wanted(outputs: Sequence[Any]) -> list[Request]:
            own = [out for out in outputs if isinstance(out, Request) and callback_name(out, self._spider) == callback]
            return [request for request in own if site_name(request) == site] or own

        with _offline():
            self._restore()
            found = wanted(_drain(self._spider.start, _START_REQUESTS)[0])
        for run in () if found else (*self._history.sound.values(), *self._history.latest.values()):
            if run.callback not in (*route, callback):
                for page in islice((page for page in run.sample if callback in page.links), 3):
                    found += wanted(self.run(run, page.document.page, {}, (*route, callback)).requests)
        return found

    @contextmanager
    def _watching(self, calls: list[Call], changes: Mapping[Query, Change]) -> Iterator[None]:
        """Loaders, link extractors and `follow_all` all come down to these two methods of parsel."""
        xpath, drop = Selector.xpath, Selector.drop

        def select(selector: Selector, language: str, query: str, *args: Any, **kwargs: Any) -> Any:
            stack = ((frame.f_code.co_filename, line) for frame, line in walk_stack(inspect.currentframe()))
            own = self._query(language, query, tuple(call for call in stack if call[0] in self.source.texts))
            if isinstance(change := changes.get(own, own.text), str):
                results = [*xpath(selector, css2xpath(change) if own.language == "css" else change, *args, **kwargs)]
            else:
                results = change[sum(call.query == own for call in calls) % len(change)] if change else []
            calls.append(Call(own, selector.root if isinstance(selector.root, HtmlElement) else None, results))
            return selector.selectorlist_cls(results)

        def drop_from_shared_tree(selector: Selector) -> None:
            self._parse.cache_clear()
            drop(selector)

        by_css, by_xpath = partialmethod(select, "css"), partialmethod(select, "xpath")
        with (
            patch.multiple(Selector, css=by_css, xpath=by_xpath, drop=drop_from_shared_tree),
            patch("parsel.selector.create_root_node", self._parse),
        ):
            yield

    def _find_query(self, language: str, text: str, stack: tuple[tuple[str, int], ...]) -> Query:
        # A link extractor has translated its `restrict_css` long before.
        if language == "xpath" and text.startswith("descendant-or-self::"):
            for literal in self.source.literals:
                with suppress(Exception):
                    language, text = ("css", literal.value) if css2xpath(literal.value) == text else (language, text)
        return Query(language, text, self.source.origins(text, stack))


def _drain(call: Callable[[], Any], limit: int = 10 * MAX_OUTPUTS) -> tuple[list[Any], Exception | None]:
    """Return what a callback of any kind gives, and the error that it ends with."""
    outputs: list[Any] = []

    async def collect(result: Any) -> None:
        result = await result if inspect.isawaitable(result) else result
        async for output in result if isinstance(result, AsyncIterator) else as_async_generator(arg_to_iter(result)):
            outputs.append(output)
            if len(outputs) >= limit:
                break

    try:
        asyncio.run(asyncio.wait_for(collect(call()), 10))
    except Exception as error:
        return outputs, error
    return outputs, None


@contextmanager
def _offline() -> Iterator[None]:
    def refuse(*_: object, **__: object) -> None:
        raise ConnectionRefusedError("a repair sends no request")

    with patch.multiple(socket.socket, connect=refuse, connect_ex=refuse), patch.object(socket, "getaddrinfo", refuse):
        yield


def _state_keeper(spider: Spider) -> Callable[[], None]:
    """Return a function that makes a spider forget its pages, so that a set of seen URLs does not hide the next run."""
    modules = project_modules()
    owners = [spider, *(kind for kind in type(spider).__mro__ if kind.__module__ in modules), *modules.values()]
    values = (value for owner in owners for name, value in vars(owner).items() if not name.startswith("__"))
    saved = [(kept, copy.copy(kept)) for kept in (vars(spider), *values) if isinstance(kept, set | list | dict)]

    def restore() -> None:
        for container, content in saved:
            container.clear()
            container.extend(content) if isinstance(container, list) else container.update(content)

    return restore
