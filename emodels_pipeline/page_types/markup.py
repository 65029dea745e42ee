"""A page's schema.org objects and meta tags, as values that know their paths."""

from collections import defaultdict, deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from emodels_pipeline.document import Document
from emodels_pipeline.document.structured import items_by_source, plain_text, types_of
from emodels_pipeline.page_types.findings import Found

_MOST_OBJECTS = 5000
_MOST_VALUES = 200
# Objects under these properties describe something other than the page's subject.
_ELSEWHERE = frozenset({"itemlistelement", "isrelatedto", "issimilarto", "isaccessoryorsparepartfor", "hasvariant"})


@dataclass(frozen=True)
class Thing:
    """An object or a value of the markup. The empty one stands for an object that the page lacks."""

    data: Any = None
    path: str = ""
    by_id: Mapping[str, "Thing"] = field(default_factory=dict, repr=False, compare=False)

    def __bool__(self) -> bool:
        return self.data is not None

    def is_a(self, *endings: str) -> bool:
        return isinstance(self.data, dict) and any(name.lower().endswith(endings) for name in types_of(self.data))

    def properties(self) -> Iterator[tuple[str, "Thing"]]:
        """Yield each property's name in lower case, once for each of its values."""
        for name, value in self.data.items() if isinstance(self.data, dict) else ():
            path = f"{self.path}.{plain_text(name)}"
            if isinstance(value, list):
                for index, part in enumerate(value[:_MOST_VALUES]):
                    yield name.lower(), Thing(part, f"{path}[{index}]", self.by_id)
            else:
                yield name.lower(), Thing(value, path, self.by_id)

    def parts(self, route: str) -> Iterator["Thing"]:
        """Yield what a route such as `offers.price` leads to, following references."""
        wanted, _, rest = route.lower().partition(".")
        for name, part in self.properties():
            if name == wanted:
                if isinstance(part.data, dict) and part.data.keys() <= {"@id", "@type"}:
                    part = self.by_id.get(str(part.data.get("@id")), part)
                yield from islice(part.parts(rest), _MOST_VALUES) if rest else [part]

    def texts(self, *routes: str) -> Iterator[Found]:
        """Yield the texts at each route in turn."""
        for route in routes:
            for part in self.parts(route):
                if isinstance(part.data, str) and (text := plain_text(part.data)):
                    yield Found(text, path=part.path, text=text)


class Markup:
    def __init__(self, document: Document) -> None:
        self._meta: dict[str, list[Found]] = defaultdict(list)
        for element in document.tree.iter("meta"):
            name = element.get("property") or element.get("name")
            if name and (text := plain_text(element.get("content", ""))):
                self._meta[name.lower()].append(Found(text, path=f"meta[{name}]", text=text))
        by_id: dict[str, Thing] = {}
        waiting = deque(
            Thing(item, f"{source}[{index}]", by_id)
            for source, items in items_by_source(document).items()
            for index, item in enumerate(items)
        )
        self._objects: list[Thing] = []
        while waiting and len(self._objects) < _MOST_OBJECTS:
            self._objects.append(thing := waiting.popleft())
            if "@id" in thing.data and not thing.data.keys() <= {"@id", "@type"}:
                by_id.setdefault(str(thing.data["@id"]), thing)
            waiting += (
                part for name, part in thing.properties() if isinstance(part.data, dict) and name not in _ELSEWHERE
            )

    def objects(self, *endings: str) -> list[Thing]:
        """Return the objects whose type, in lower case, has one of these endings, outer ones first."""
        return [thing for thing in self._objects if thing.is_a(*endings)]

    def meta(self, *names: str) -> list[Found]:
        return [found for name in names for found in self._meta.get(name, ())]
