"""A loader's labels while its item is on its way through the pipelines, which may change, copy or drop it."""

import weakref
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from itemadapter import ItemAdapter
from scrapy import Request

from emodels_pipeline.scrapyutils.values import flattened, item_values
from emodels_pipeline.store.spider_history import Row

if TYPE_CHECKING:
    from emodels_pipeline.document import Page
    from emodels_pipeline.scrapyutils.tracing import Traced


@dataclass(eq=False)
class Loaded:
    """The strings of the `fields` that one loader had selectors for, and the `stem` of its file's name."""

    page: "Page"
    markdown: str
    fields: dict[str, "list[Traced]"]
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
        self.watchers = 0
        self._by_item: dict[int, list[Loaded]] = {}
        # Nothing can refer weakly to a dict, so it is kept alive with its request.
        self._by_request: weakref.WeakKeyDictionary[Request, list[tuple[Any, Loaded]]] = weakref.WeakKeyDictionary()

    def hold(self, item: Any, request: Request | None, loaded: Loaded) -> bool:
        """Say whether the labels are held. Those of a dict from a response that the spider built itself cannot be."""
        if request:
            self._by_request.setdefault(request, []).append((item, loaded))
        if is_referable := hasattr(item, "__weakref__"):
            if id(item) not in self._by_item:
                weakref.finalize(item, self._by_item.pop, id(item), None)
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
