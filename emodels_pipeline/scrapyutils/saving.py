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
from emodels_pipeline.document import LabelledPage, Page, Span, Value
from emodels_pipeline.document.align import leaves
from emodels_pipeline.scrapyutils.loaded import Loaded
from emodels_pipeline.scrapyutils.private import excluded_fields, masked, note_secrets, storable, withheld_texts
from emodels_pipeline.scrapyutils.spelling import item_values
from emodels_pipeline.scrapyutils.watching import Visit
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

    def append(self, item: ItemLine, stem: str, withheld: Collection[str] = ()) -> None:
        if withheld:
            page = item.labelled.page
            blanked = Page.from_html(masked(page.decode(), withheld))
            page = replace(page, body=blanked.body, content_type=blanked.content_type)
            item = replace(item, labelled=replace(item.labelled, page=page), markdown=masked(item.markdown, withheld))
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


def save_loaded(item: object, loaded: Sequence[Loaded], excluded: Collection[str], visit: Visit | None) -> None:
    """Save a line for each page that loaders filled an item from, with the values that it left the pipelines with.

    The fields that no selector gave go with the page of the `visit` that yielded the item.
    """
    values = storable(item_values(item), excluded)
    withheld = withheld_texts(item_values(item), excluded).union(visit.withheld if visit else ())
    by_page: dict[Page, list[Loaded]] = {}
    for entry in loaded:
        by_page.setdefault(entry.line.labelled.page, []).append(entry)
    selected = {name for entry in loaded for name, label in entry.line.labelled.labels.items() if label}
    for page, entries in by_page.items():
        labels: dict[str, Value] = {}
        spans: dict[str, Sequence[Span | None]] = {}
        for labelled in (entry.line.labelled for entry in entries):
            for name, before in labelled.labels.items():
                now = values.get(name)
                # What a pipeline removed, or filled in after a selector's miss, is not the selector's label.
                if name not in excluded and bool(now) == bool(before):
                    labels[name] = now
                if name in labels and before:
                    spans[name] = _kept_spans(leaves(before), labelled.spans[name], leaves(now))
        rest = {name: value for name, value in values.items() if name not in selected and name not in labels}
        others = rest if visit and page.url == visit.page.url else {}
        line = replace(entries[-1].line, labelled=LabelledPage(page, labels, spans), others=others)
        open_files.append(line, entries[-1].stem, withheld)


def _kept_spans(before: list[str], spans: Sequence[Span | None], now: list[str]) -> Sequence[Span | None]:
    """A value that a pipeline cleaned keeps its span, as it does through a loader's processors."""
    if len(now) == len(before) == len(spans) and sorted(now) != sorted(before):
        return spans
    waiting = list(zip(before, spans, strict=False))
    kept = []
    for text in now:
        index = next((index for index, (old, _) in enumerate(waiting) if old == text), None)
        kept.append(None if index is None else waiting.pop(index)[1])
    return kept
