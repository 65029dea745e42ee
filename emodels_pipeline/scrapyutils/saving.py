"""The item files that this process is writing. They land when a spider closes, or else when the process ends."""

import atexit
from collections import Counter
from pathlib import Path
from threading import RLock
from weakref import WeakKeyDictionary

from pydispatch import dispatcher
from scrapy import Request, Spider, signals
from scrapy.http import Response

from emodels_pipeline.config.environment import items_folder
from emodels_pipeline.store.item_files import Item, ItemFileWriter


class OpenFiles:
    """A loader has no crawler to ask, so all of a process's loaders share one of these."""

    def __init__(self) -> None:
        self._lock = RLock()
        self._writers: dict[tuple[Path, str], ItemFileWriter] = {}
        self._spiders: list[str] = []
        self._counts: WeakKeyDictionary[Request | Response, Counter[str]] = WeakKeyDictionary()
        atexit.register(self.land)
        dispatcher.connect(self._spider_opened, signals.spider_opened)
        dispatcher.connect(self._spider_closed, signals.spider_closed)

    @property
    def spider(self) -> str:
        """The name of the spider that is running, or nothing if there is not exactly one."""
        return self._spiders[0] if len(self._spiders) == 1 else ""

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

    def append(self, item: Item, stem: str) -> None:
        with self._lock:
            self.writer(item.item_class, stem).append(item)

    def land(self) -> None:
        with self._lock:
            while self._writers:
                self._writers.popitem()[1].land()

    def _spider_opened(self, spider: Spider) -> None:
        self._spiders.append(spider.name)

    def _spider_closed(self, spider: Spider) -> None:
        if spider.name in self._spiders:
            self._spiders.remove(spider.name)
        if not self._spiders:
            self.land()


open_files = OpenFiles()
