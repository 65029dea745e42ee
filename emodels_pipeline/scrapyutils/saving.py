"""The item files that this process is writing. They land when a spider closes, or else when the process ends."""

import atexit
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from threading import RLock
from weakref import WeakKeyDictionary

from pydispatch import dispatcher
from scrapy import Request, Spider, signals
from scrapy.http import Response

from emodels_pipeline.config.environment import items_folder
from emodels_pipeline.document import LabelledPage, Page
from emodels_pipeline.document.align import leaves
from emodels_pipeline.document.markdown import RENDERER_VERSION
from emodels_pipeline.scrapyutils.loaded import Loaded
from emodels_pipeline.scrapyutils.private import excluded_fields, masked, note_secrets, storable, withheld_texts
from emodels_pipeline.scrapyutils.tracing import trace
from emodels_pipeline.scrapyutils.values import item_values
from emodels_pipeline.store.item_files import ItemFileWriter, ItemLine


class OpenFiles:
    """A loader has no crawler to ask, so all of a process's loaders share one of these."""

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
