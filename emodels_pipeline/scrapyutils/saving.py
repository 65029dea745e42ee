"""Loaders' labels: held while pipelines may change, copy or drop their item, and then written to item files."""

import atexit
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from threading import RLock
from typing import Any
from weakref import WeakKeyDictionary, WeakSet, finalize

from itemadapter import ItemAdapter
from pydispatch import dispatcher
from scrapy import Request, Spider, signals
from scrapy.http import Response

from emodels_pipeline.config.environment import items_folder
from emodels_pipeline.document import LabelledPage, Page
from emodels_pipeline.document.align import leaves
from emodels_pipeline.document.markdown import RENDERER_VERSION
from emodels_pipeline.scrapyutils.private import excluded_fields, masked, note_secrets, storable, withheld_texts
from emodels_pipeline.scrapyutils.tracing import Traced, trace
from emodels_pipeline.scrapyutils.values import flattened, item_values
from emodels_pipeline.store.item_files import ItemFileWriter, ItemLine
from emodels_pipeline.store.spider_history import Row


@dataclass(eq=False)
class Loaded:
    """The strings of the `fields` that one loader had selectors for, and the `stem` of its file's name."""

    page: Page
    markdown: str
    fields: dict[str, list[Traced]]
    item_class: str
    position: int
    stem: str
    is_settled: bool = False

    def likeness(self, row: Row) -> int:
        """Count the labels that an item still has. One that lacks most of the fields is another item."""
        labels = {name: [value.text for value in traced] for name, traced in self.fields.items() if traced}
        if 2 * len(labels.keys() & row.keys()) <= len(labels):
            return 0
        return sum(row.get(name) == label for name, label in labels.items())


class LoadedItems:
    """Labels are held for as long as their item or their request lives, so those of an item never yielded just go."""

    def __init__(self) -> None:
        self.watchers: WeakSet[object] = WeakSet()
        self._by_item: dict[int, list[Loaded]] = {}
        # Nothing can refer weakly to a dict, so it is kept alive with its request.
        self._by_request: WeakKeyDictionary[Request, list[tuple[Any, Loaded]]] = WeakKeyDictionary()

    def hold(self, item: Any, request: Request | None, loaded: Loaded) -> bool:
        """Say whether the labels are held. Those of a dict from a response that the spider built itself cannot be."""
        if request:
            self._by_request.setdefault(request, []).append((item, loaded))
        if is_referable := hasattr(item, "__weakref__"):
            if id(item) not in self._by_item:
                finalize(item, self._by_item.pop, id(item), None)
            self._by_item.setdefault(id(item), []).append(loaded)
        return is_referable or request is not None

    def take(self, item: Any, request: Request | None) -> list[Loaded]:
        """Return the labels of an item, or else of the item that it is a copy of, in the order they were loaded."""
        held = self._by_request.get(request, []) if request else []
        own = self._own(item, held)
        if not own and (waiting := [(original, loaded) for original, loaded in held if not loaded.is_settled]):
            values = flattened(item_values(item))
            original, likest = max(waiting, key=lambda entry: entry[1].likeness(values))
            own = self._own(original, held) if likest.likeness(values) else []
        for loaded in own:
            loaded.is_settled = True
        return own

    def take_nested(self, item: Any, request: Request | None) -> Iterator[tuple[str, Any, list[Loaded]]]:
        """Yield the inner items that loaders of their own made: the prefix of their fields, the item, its labels."""
        held = self._by_request.get(request, []) if request else []
        for name, value in ItemAdapter(item).items() if held else ():
            for part in value if isinstance(value, list) else [value]:
                if ItemAdapter.is_item(part) and self._own(part, held):
                    yield f"{name}.", part, self.take(part, request)

    def _own(self, item: Any, held: list[tuple[Any, Loaded]]) -> list[Loaded]:
        return self._by_item.get(id(item)) or [loaded for original, loaded in held if original is item]


loaded_items = LoadedItems()


class OpenFiles:
    """A loader has no crawler to ask, so a process has one of these. They land once its spiders close, or it ends."""

    def __init__(self) -> None:
        self._lock = RLock()
        self._writers: dict[tuple[Path, str], ItemFileWriter] = {}
        self._spiders: list[Spider] = []
        self._counts: WeakKeyDictionary[Request | Response, Counter[str]] = WeakKeyDictionary()
        atexit.register(self.land)
        dispatcher.connect(self._spider_opened, signals.spider_opened)
        dispatcher.connect(self._spider_closed, signals.spider_closed)

    @property
    def spider(self) -> str:
        """The name of the spider that is running, or nothing if there is not exactly one."""
        return self._spiders[0].name if len(self._spiders) == 1 else ""

    @cached_property
    def excluded(self) -> frozenset[str]:
        """The fields that any running spider must not save."""
        return frozenset().union(*map(excluded_fields, self._spiders)) if self._spiders else excluded_fields(None)

    def next_position(self, download: Request | Response, item_class: str) -> int:
        """Count the items of one download."""
        with self._lock:
            counts = self._counts.setdefault(download, Counter())
            counts[item_class] += 1
            return counts[item_class] - 1

    def writer(self, item_class: str, stem: str) -> ItemFileWriter:
        key = (items_folder() / item_class, stem)
        with self._lock:
            if key not in self._writers:
                self._writers[key] = ItemFileWriter(*key)
            return self._writers[key]

    def append(self, item: ItemLine, stem: str) -> None:
        with self._lock:
            self.writer(item.item_class, stem).append(item)

    def land(self) -> None:
        with self._lock:
            while self._writers:
                self._writers.popitem()[1].land()

    def _spider_opened(self, spider: Spider) -> None:
        self._spiders.append(spider)
        note_secrets(spider)
        vars(self).pop("excluded", None)

    def _spider_closed(self, spider: Spider) -> None:
        if spider in self._spiders:
            self._spiders.remove(spider)
        if not self._spiders:
            self.land()


open_files = OpenFiles()


def save_loaded(
    item: object, loaded: Sequence[Loaded], excluded: Collection[str], url: str | None, withheld: Collection[str] = ()
) -> None:
    """Save a line for each page that loaders filled an item from, with the values that the item has now.

    Under the add-on, the fields that no selector gave go with the page at `url`, which yielded the item.
    """
    values, withheld = storable(item_values(item), excluded), {*withheld, *withheld_texts(item_values(item), excluded)}
    selected = {name for entry in loaded for name, traced in entry.fields.items() if traced}
    for page, last in {entry.page: entry for entry in loaded}.items():
        fields = {name: own for entry in loaded if entry.page == page for name, own in entry.fields.items()}
        # What was removed since, or filled in after a selector's miss, is not the selector's label.
        names = [name for name in fields if name not in excluded and bool(values.get(name)) == bool(fields[name])]
        labels = {name: values.get(name) for name in names}
        traced = {name: trace(fields[name], leaves(label)) for name, label in labels.items() if label}
        spans = {name: [value.span for value in own] for name, own in traced.items()}
        others = {name: values[name] for name in values if page.url == url and name not in {*selected, *names}}
        if spans or others:
            labelled, markdown = LabelledPage(_masked(page, withheld), labels, spans), masked(last.markdown, withheld)
            line = ItemLine(labelled, last.item_class, open_files.spider, last.position, markdown, RENDERER_VERSION)
            open_files.append(line if url is None else replace(line, others=others), last.stem)


def _masked(page: Page, withheld: Collection[str]) -> Page:
    blanked = Page.from_html(masked(page.decode(), withheld)) if withheld else page
    return replace(page, body=blanked.body, content_type=blanked.content_type)
