"""Running a spider's callbacks on stored pages, with no network, while watching or replacing their selectors."""

import asyncio
import copy
import inspect
import re
import socket
import sys
from collections.abc import AsyncIterator, Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache
from importlib.machinery import SourceFileLoader
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias, cast
from unittest.mock import patch

import itemloaders
import parsel.selector
from itemadapter import ItemAdapter
from lxml.html import HtmlElement, HTMLParser
from parsel import Selector, css2xpath
from parsel.selector import create_root_node
from parsel.utils import extract_regex
from scrapy import Request, Spider
from scrapy.crawler import Crawler
from scrapy.http import HtmlResponse
from scrapy.statscollectors import MemoryStatsCollector
from scrapy.utils.misc import arg_to_iter, load_object
from scrapy.utils.project import get_project_settings

from emodels_pipeline.crawling.repair.comparison import Snapshot
from emodels_pipeline.crawling.repair.literals import (
    ProjectSource,
    SourceLine,
    StringLiteral,
    is_project_file,
    project_modules,
)
from emodels_pipeline.scrapyutils.private import storable
from emodels_pipeline.scrapyutils.spelling import flattened, item_values
from emodels_pipeline.scrapyutils.watching import callback_name, site_name
from emodels_pipeline.store.spider_history import MAX_OUTPUTS, CallbackRun, Row

LINKS, CARRIED = "links to ", "carried "

_START_REQUESTS = 1000
_CONTAINERS = (set, list, dict)


class Query(NamedTuple):
    """A selector or a regular expression: its `language` is css, xpath or re. `origins` are the literals it may be."""

    language: str
    text: str
    origins: tuple[StringLiteral, ...]


class Call(NamedTuple):
    """A query was run on an element or a text, its `context`, and found some selectors or texts."""

    query: Query
    context: Any
    results: list[Any]


Changes: TypeAlias = Mapping[Query, str | Sequence[list[Any]]]
"""For some queries, another text to run, or the results to give each call in turn."""


@dataclass
class Replayed:
    """What a callback gave. Its `columns` are its items' fields, its links, and what its requests carry."""

    page: Snapshot
    calls: list[Call] = field(default_factory=list)
    columns: Row = field(default_factory=dict)
    requests: list[Request] = field(default_factory=list)
    error: Exception | None = None

    def results(self, query: Query) -> list[list[Any]]:
        return [call.results for call in self.calls if call.query == query]


class Replayer:
    """A spider of the project in the working folder. It is imported afresh, with `texts` in place of some files."""

    def __init__(
        self,
        spider_class: str,
        arguments: Mapping[str, str],
        runs: Collection[CallbackRun],
        excluded: Collection[str] = (),
        texts: Mapping[Path, str] = {},
    ) -> None:
        self._project, self._runs, self._excluded = Path.cwd(), runs, excluded
        with _offline(), _importing(self._project, texts):
            crawler = Crawler(load_object(spider_class), get_project_settings())
            crawler.stats = MemoryStatsCollector(crawler)
            self.spider: Spider = crawler.spidercls.from_crawler(crawler, **arguments)
            crawler.spider = self.spider
        self.source = ProjectSource(self._project)
        self._restore = _state_keeper(self.spider, self._project)
        self._trees: dict[str, Any] = {}
        self._query, self._requests = cache(self._find_query), cache(self._make_requests)
        self._own_files = set(map(str, self.source.texts))

    def run(self, run: CallbackRun, page: Snapshot, changes: Changes | None = None) -> Replayed:
        """Give a page to the callback of a run, with the request that the spider itself would make for it."""
        return self._run(run, page, changes or {}, ())

    def tree(self, page: Snapshot) -> HtmlElement:
        return cast(HtmlElement, self._parse(page.html, HTMLParser))

    def _parse(self, text: str, parser_cls: type, **options: Any) -> Any:
        """All runs share one parse of a page, whoever makes the selector."""
        if not text or text not in self._trees:
            self._trees[text] = create_root_node(text, parser_cls, **options)
        return self._trees[text]

    def _run(self, run: CallbackRun, page: Snapshot, changes: Changes, route: tuple[str, ...]) -> Replayed:
        made, replayed = self._requests(run.site, run.callback, route), Replayed(page)
        # The sound runs come first. A new page is to be handed what the new page before it gave.
        made = made if run is next(known for known in self._runs if known.key == run.key) else made[::-1]
        request = next((request for request in made if request.url == page.url), made[0] if made else None)
        carried: dict[str, Any]
        try:
            # A callback may change the item that it is handed.
            carried = copy.deepcopy({"meta": request.meta, "cb_kwargs": request.cb_kwargs}) if request else {}
        except TypeError:
            self._requests.cache_clear()
            carried = {}
        request = request or Request(page.url, callback=getattr(self.spider, run.callback, None))
        request = request.replace(url=page.url, **carried)
        response = HtmlResponse(page.url, body=page.html, encoding="utf-8", request=request)
        self._restore()
        with _offline(), self._watching(replayed.calls, changes):
            outputs, replayed.error = _drain(
                lambda: (request.callback or self.spider._parse)(response, **request.cb_kwargs)
            )
        for output in outputs:
            self._note(output, replayed)
        return replayed

    def _note(self, output: Any, replayed: Replayed) -> None:
        row: Row = {}
        if isinstance(output, Request):
            replayed.requests.append(output)
            row[LINKS + callback_name(output, self.spider)] = [output.url]
            carried = {key: value for key, value in output.meta.items() if key not in ("rule", "link_text")}
            for name, texts in flattened(item_values(carried | output.cb_kwargs)).items():
                row[CARRIED + name.rpartition(".")[2]] = texts
        elif ItemAdapter.is_item(output):
            row = flattened(storable(item_values(ItemAdapter(output)), self._excluded))
        for name, texts in row.items():
            replayed.columns.setdefault(name, []).extend(texts)

    def _make_requests(self, site: str, callback: str, route: tuple[str, ...]) -> list[Request]:
        """No request is stored, so some are made again: by `start`, or by another callback on its stored pages."""

        def wanted(outputs: Sequence[Any]) -> list[Request]:
            own = [out for out in outputs if isinstance(out, Request) and callback_name(out, self.spider) == callback]
            return [request for request in own if site_name(request) == site] or own

        with _offline():
            self._restore()
            found = wanted(_drain(self.spider.start, _START_REQUESTS)[0])
        for run in () if found else self._runs:
            if callback in run.linking and run.callback not in (*route, callback):
                for page in islice((page for page in run.sample if callback in page.links), 3):
                    found += wanted(self._run(run, Snapshot(page), {}, (*route, callback)).requests)
        return found

    @contextmanager
    def _watching(self, calls: list[Call], changes: Changes) -> Iterator[None]:
        """Loaders, link extractors and `follow_all` all come down to these few functions of parsel."""
        xpath, drop = Selector.xpath, Selector.drop

        def evaluate(language: str, text: str, context: Any, find: Callable[[str, str], list[Any]]) -> list[Any]:
            query = self._query(language, text, self._stack())
            change = changes.get(query, query.text)
            if isinstance(change, str):
                results = find(query.language, change)
            else:
                results = change[sum(call.query == query for call in calls) % len(change)] if change else []
            calls.append(Call(query, context, list(results)))
            return results

        def select(language: str) -> Callable[..., Any]:
            def method(selector: Selector, text: str, *args: Any, **kwargs: Any) -> Any:
                def find(language: str, text: str) -> list[Any]:
                    return xpath(selector, css2xpath(text) if language == "css" else text, *args, **kwargs)

                return selector.selectorlist_cls(evaluate(language, text, selector.root, find))

            return method

        def search(regex: str | re.Pattern[str], text: str, *args: Any, **kwargs: Any) -> list[str]:
            pattern = re.compile(regex)

            def find(_: str, source: str) -> list[str]:
                return extract_regex(re.compile(source, pattern.flags), text, *args, **kwargs)

            return evaluate("re", pattern.pattern, text, find)

        def drop_from_shared_tree(selector: Selector) -> None:
            self._trees.clear()
            drop(selector)

        with (
            patch.multiple(Selector, css=select("css"), xpath=select("xpath"), drop=drop_from_shared_tree),
            patch.multiple(parsel.selector, extract_regex=search, create_root_node=self._parse),
            patch.object(itemloaders, "extract_regex", search),
        ):
            yield

    def _stack(self) -> tuple[tuple[Any, int], ...]:
        """Return the code and the instruction of each of the project's calls that are running."""
        calls, frame = [], inspect.currentframe()
        while frame and frame.f_code is not _drain.__code__:
            calls += [(frame.f_code, frame.f_lasti)] if frame.f_code.co_filename in self._own_files else []
            frame = frame.f_back
        return tuple(calls)

    def _find_query(self, language: str, text: str, stack: tuple[tuple[Any, int], ...]) -> Query:
        lines = []
        for code, instruction in stack:
            first, last, *_ = next(islice(code.co_positions(), instruction // 2, None))
            lines.append(SourceLine(Path(code.co_filename), first or 0, last or 0))
        # A link extractor has translated its `restrict_css` long before.
        if language == "xpath" and text.startswith("descendant-or-self::"):
            for literal in self.source.literals:
                with suppress(Exception):
                    language, text = ("css", literal.value) if css2xpath(literal.value) == text else (language, text)
        return Query(language, text, tuple(self.source.origins(text, lines)))


def _drain(call: Callable[[], Any], limit: int = 10 * MAX_OUTPUTS) -> tuple[list[Any], Exception | None]:
    """Return what a callback of any kind gives, and the error that it ends with."""
    outputs: list[Any] = []

    async def collect(result: Any) -> None:
        result = await result if inspect.isawaitable(result) else result
        if not isinstance(result, AsyncIterator):
            outputs.extend(islice(arg_to_iter(result), limit))
            return
        async for output in result:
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


@contextmanager
def _importing(project: Path, texts: Mapping[Path, str]) -> Iterator[None]:
    """Have the project's modules compiled anew, from `texts` or their files. Cached code may be out of date."""
    for name in project_modules(project):
        del sys.modules[name]
    get_code = SourceFileLoader.get_code

    def compiled(loader: SourceFileLoader, name: str) -> Any:
        if not is_project_file(path := Path(loader.path), project):
            return get_code(loader, name)
        return compile(texts.get(path) or path.read_bytes(), path, "exec", dont_inherit=True)

    with patch.object(SourceFileLoader, "get_code", compiled):
        yield


def _state_keeper(spider: Spider, project: Path) -> Callable[[], None]:
    """Return a function that makes a spider forget its pages, so that a set of seen URLs does not hide the next run."""
    modules = project_modules(project)
    classes = [kind for kind in type(spider).__mro__ if kind.__module__ in modules]
    values = (
        value
        for owner in (spider, *classes, *modules.values())
        for name, value in vars(owner).items()
        if name[:2] != "__"
    )
    saved = [(kept, copy.copy(kept)) for kept in (vars(spider), *values) if isinstance(kept, _CONTAINERS)]

    def restore() -> None:
        for container, content in saved:
            container.clear()
            container.extend(content) if isinstance(container, list) else container.update(content)

    return restore
