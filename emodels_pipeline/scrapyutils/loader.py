"""An item loader that notes where on the page each value was selected, and can save that as a label."""

import inspect
import logging
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any, Self, TypeAlias
from weakref import WeakKeyDictionary

import scrapy
from parsel import css2xpath
from scrapy.http import TextResponse
from scrapy.loader import ItemLoader
from scrapy.utils.misc import arg_to_iter

from emodels_pipeline.config.environment import items_stem, saves_items
from emodels_pipeline.document import Document, Span
from emodels_pipeline.document.align import leaves
from emodels_pipeline.errors import PageError
from emodels_pipeline.scrapyutils.response import DEFAULT_SKIP_PREFIX, ExtractTextResponse
from emodels_pipeline.scrapyutils.saving import Loaded, loaded_items, open_files, save_loaded
from emodels_pipeline.scrapyutils.tracing import Traced, select, trace, trace_selected
from emodels_pipeline.scrapyutils.values import as_label, item_values
from emodels_pipeline.store.item_files import first_spans

__all__ = ["ExtractItemLoader"]

logger = logging.getLogger(__name__)

# The loaders of a list page share one rendering of it.
_converted: WeakKeyDictionary[TextResponse, ExtractTextResponse] = WeakKeyDictionary()
_first_callers: WeakKeyDictionary[type, str] = WeakKeyDictionary()

_Tracer: TypeAlias = Callable[[list[str], Document], list[Traced]]
"""Places the values that one call added, by what it selected."""


class ExtractItemLoader(ItemLoader):
    """Use it in place of `ItemLoader`. With the add-on or `EMODELS_SAVE_EXTRACT_ITEMS=1`, its labels are saved."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._response: ExtractTextResponse | None = None
        if isinstance(response := self.context.get("response"), TextResponse):
            self._response = self.context["response"] = _convert(response)
        self._outermost: ExtractItemLoader | None = None
        self._selections: dict[str, list[tuple[_Tracer, range]]] = {}
        if isinstance(self.parent, ExtractItemLoader):
            self._outermost, self._selections = self.parent._outermost or self.parent, self.parent._selections
        self._position: int | None = None
        if type(self) not in _first_callers:
            _first_callers[type(self)] = _calling_module(self)

    @property
    def extract_indexes(self) -> dict[str, Span]:
        """For each field that has one, its span in the response's markdown. A list has that of its first element."""
        outputs = {name: self.get_output_value(name) for name, selections in self._selections.items() if selections}
        return first_spans({name: [value.span for value in self._traced(name, outputs[name])] for name in outputs})

    @property
    def savefile(self) -> str:
        """The name that the file being written takes when the spider closes."""
        return str(open_files.writer(self._item_class, self._stem).path)

    def add_text_re(
        self,
        attr: str,
        reg: str | None = None,
        tid: str | None = None,
        flags: int = 0,
        skip_prefix: str = DEFAULT_SKIP_PREFIX,
        idx: int = 0,
        *processors: Callable[..., Any],
        **kw: Any,
    ) -> None:
        """Add match number `idx` of `text_re`, unless the field has a span already: later calls are fallbacks."""
        if self._response is None:
            raise ValueError(f"add_text_re({attr!r}) needs a text response. Pass response= to the loader.")
        self._selections.setdefault(attr, [])
        if any(value.span for value in self._traced(attr, self.get_collected_values(attr))):
            return
        if matches := self._response.text_re(reg, tid, flags, skip_prefix, idx, optimize=True):
            text, start, end = matches[0]
            with self._noting(attr, lambda: partial(trace, [Traced(text, Span(start, end))])):
                self.add_value(attr, text, *processors, **kw)

    def add_xpath(self, field_name: str | None, xpath: str | Iterable[str], *processors: Any, **kw: Any) -> Self:
        queries = list(arg_to_iter(xpath))
        with self._noting(field_name, lambda: self._tracer(queries, kw)):
            return super().add_xpath(field_name, queries, *processors, **kw)

    def replace_xpath(self, field_name: str | None, xpath: str | Iterable[str], *processors: Any, **kw: Any) -> Self:
        queries = list(arg_to_iter(xpath))
        with self._noting(field_name, lambda: self._tracer(queries, kw)):
            return super().replace_xpath(field_name, queries, *processors, **kw)

    def add_css(self, field_name: str | None, css: str | Iterable[str], *processors: Any, **kw: Any) -> Self:
        queries = list(arg_to_iter(css))
        with self._noting(field_name, lambda: self._tracer(map(css2xpath, queries), {})):
            return super().add_css(field_name, queries, *processors, **kw)

    def replace_css(self, field_name: str | None, css: str | Iterable[str], *processors: Any, **kw: Any) -> Self:
        queries = list(arg_to_iter(css))
        with self._noting(field_name, lambda: self._tracer(map(css2xpath, queries), {})):
            return super().replace_css(field_name, queries, *processors, **kw)

    def load_item(self) -> Any:
        item = super().load_item()
        if saves_items() or loaded_items.watchers:
            try:
                (self._outermost or self)._save(item)
            except PageError as error:
                logger.warning("An item's labels were not saved. %s", error)
        return item

    def _replace_value(self, field_name: str, value: Any) -> None:
        self._selections.pop(field_name, None)
        super()._replace_value(field_name, value)

    @property
    def _item_class(self) -> str:
        return (type(self.item) if self.default_item_class is scrapy.Item else self.default_item_class).__name__

    @property
    def _stem(self) -> str:
        return items_stem() or _first_callers[type(self)]

    def _tracer(self, queries: Iterable[str], options: Mapping[str, Any]) -> _Tracer:
        contexts = arg_to_iter(self.selector) if self._response else ()
        nodes = [node for query in queries for context in contexts for node in select(context, query, options)]
        return partial(trace_selected, nodes)

    @contextmanager
    def _noting(self, name: str | None, make_tracer: Callable[[], _Tracer]) -> Iterator[None]:
        """Note which values the block gives a field, and how to trace them."""
        if not name:
            yield
            return
        earlier, before = self._selections.setdefault(name, []), len(self.get_collected_values(name))
        yield
        # A call that replaces the field's values has dropped its selections too.
        selections = self._selections.setdefault(name, [])
        if added := range(before if selections is earlier else 0, len(self.get_collected_values(name))):
            selections.append((make_tracer(), added))

    def _traced(self, name: str, output: object) -> list[Traced]:
        """Follow a field's strings from the page to its collected values, and from those to its output."""
        if self._response is None or not self._selections[name]:
            return []
        document, values, done = self._response.document, self.get_collected_values(name), 0
        collected: list[Traced] = []
        for tracer, added in self._selections[name]:
            collected += [Traced(text, None) for text in _strings(values[done : added.start])]
            collected += tracer(_strings(values[added.start : added.stop]), document)
            done = added.stop
        collected += [Traced(text, None) for text in _strings(values[done:])]
        return trace(collected, _strings(output), document)

    def _save(self, item: Any) -> None:
        if (response := self._response) is None:
            logger.warning("An item's labels were not saved. Pass response= to %s.", type(self).__name__)
            return
        values = item_values(item)
        fields = {name: self._traced(name, values.get(name)) for name in self._selections}
        if not any(fields.values()):
            return
        if self._position is None:
            download = response.request or response.split_from or response
            self._position = open_files.next_position(download, self._item_class)
        loaded = Loaded(response.document.page, response.markdown, fields, self._item_class, self._position, self._stem)
        # The add-on saves what it can hold, once the pipelines are done.
        if not (loaded_items.watchers and loaded_items.hold(item, response.request, loaded)):
            save_loaded(item, [loaded], open_files.excluded, "" if loaded_items.watchers else None)


def _convert(response: TextResponse) -> ExtractTextResponse:
    if isinstance(response, ExtractTextResponse):
        return response
    if response not in _converted:
        names = [name for name in ExtractTextResponse.attributes if hasattr(response, name)]
        _converted[response] = ExtractTextResponse(**{name: getattr(response, name) for name in names})
    return _converted[response]


def _calling_module(loader: ExtractItemLoader) -> str:
    """Name the module that is making a loader, past the `__init__` of its subclasses."""
    frame = inspect.currentframe()
    while frame and (frame.f_globals is globals() or frame.f_locals.get("self") is loader):
        frame = frame.f_back
    return str(frame.f_globals.get("__name__", "items")) if frame else "items"


def _strings(value: object) -> list[str]:
    return leaves(as_label(value))
