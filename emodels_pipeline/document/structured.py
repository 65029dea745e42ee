"""The one way to walk a page's structured data: objects and values that know their paths."""

import re
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from html import unescape
from itertools import islice
from typing import Any, NamedTuple

from emodels_pipeline.document.document import Document
from emodels_pipeline.document.mention import Mention
from emodels_pipeline.document.syntaxes import MICRODATA, RDFA, Item, attribute_items, json_ld_items

_MAX_DEPTH = 12
_MOST_OBJECTS = 5000
_MOST_VALUES = 200
_MOST_TWINS = 8
_TAG = re.compile(r"</?[a-zA-Z][^<>]*>")
# Objects under these properties describe something other than the page's subject.
_ELSEWHERE = frozenset({"itemlistelement", "isrelatedto", "issimilarto", "isaccessoryorsparepartfor", "hasvariant"})


class Datum(NamedTuple):
    """One value. `path` locates it on this page; `key` names it on any, as `Product.offers.price` or `og:title`."""

    path: str
    key: str
    text: str
    source: str


def plain_text(markup: str) -> str:
    """Return a value without the tags and entities that sites leave in it."""
    return " ".join(unescape(_TAG.sub(" ", unescape(markup))).split()).encode(errors="replace").decode()


@dataclass(frozen=True)
class Node:
    """An object or a value of the markup. The empty one stands for an object that the page lacks."""

    data: Any = None
    path: str = ""
    by_id: Mapping[str, list["Node"]] = field(default_factory=dict, repr=False, compare=False)

    def __bool__(self) -> bool:
        return self.data is not None

    @property
    def id(self) -> str | None:
        return str(self.data["@id"]) if isinstance(self.data, dict) and "@id" in self.data else None

    @cached_property
    def types(self) -> list[str]:
        """The object's types without their vocabulary, as `Product`."""
        declared = self.data.get("@type", []) if isinstance(self.data, dict) else []
        names = declared if isinstance(declared, list) else [declared]
        return [re.split(r"[/:#]", name)[-1] for name in names if isinstance(name, str)]

    def is_a(self, *endings: str) -> bool:
        return any(name.lower().endswith(endings) for name in self.types)

    def own_properties(self) -> Iterator[tuple[str, "Node"]]:
        """Yield the name of each property that stands in this very object, once for each of its values."""
        for name, value in self._entries():
            yield from ((name, part) for part in self._values(value, f"{self.path}.{name}", 0))

    def _entries(self) -> Iterator[tuple[str, object]]:
        for name, value in self.data.items() if isinstance(self.data, dict) else ():
            yield name if name.lstrip("@").isidentifier() else plain_text(name).removeprefix("schema:"), value

    def _values(self, value: object, path: str, depth: int) -> Iterator["Node"]:
        if not isinstance(value, list):
            yield Node(value, path, self.by_id)
        elif depth < _MAX_DEPTH:
            for index, part in enumerate(value):
                yield from self._values(part, f"{path}[{index}]", depth + 1)

    def properties(self) -> Iterator[tuple[str, "Node"]]:
        """Yield its own properties, then those of the other objects with its `@id`."""
        for owner in self._with_twins():
            yield from owner.own_properties()

    def _with_twins(self) -> list["Node"]:
        return [self, *(twin for twin in self.by_id.get(self.id or "", ()) if twin.data is not self.data)]

    def parts(self, route: str) -> Iterator["Node"]:
        """Yield what a route such as `offers.price` leads to, in any letter case."""
        wanted, _, rest = route.lower().partition(".")
        named = self._named.get(wanted)
        if not named:
            return iter(())
        found = (part for owner, name, value in named for part in self._values(value, f"{owner.path}.{name}", 0))
        return islice((end for part in found for end in part.parts(rest)) if rest else found, _MOST_VALUES)

    @cached_property
    def _named(self) -> dict[str, list[tuple["Node", str, object]]]:
        """Its properties and those of its twins, by their names in lower case."""
        named = defaultdict(list)
        for owner in self._with_twins():
            for name, value in owner._entries():
                named[name.lower()].append((owner, name, value))
        return named

    def texts(self, *routes: str) -> Iterator[Mention]:
        """Yield the texts at each route in turn."""
        for route in routes:
            for part in self.parts(route):
                if text := str(part.data).lower() if isinstance(part.data, bool) else part.text:
                    yield Mention(text, path=part.path, text=text)

    @property
    def text(self) -> str:
        """A string, a `@value`, or the `@id` of one of schema.org's own terms. Of anything else, nothing."""
        value = self.data
        if isinstance(value, dict):
            value = value.get("@value") or (self.id if "schema.org/" in (self.id or "") else None)
        return plain_text(value) if isinstance(value, str) else ""

    def leaves(self, key: str, source: str, depth: int = 0) -> Iterator[Datum]:
        if text := self.text:
            yield Datum(self.path, key, text, source)
        for name, part in self.own_properties() if depth < _MAX_DEPTH else ():
            if not name.startswith("@"):
                yield from part.leaves(f"{key}.{name}", source, depth + 1)


class Markup:
    """A page's meta tags and schema.org objects. Get it by `document.derived(Markup)`."""

    def __init__(self, document: Document) -> None:
        self._document = document
        self._by_id: dict[str, list[Node]] = {}

    @cached_property
    def meta_values(self) -> list[Datum]:
        return [
            Datum(f"meta[{name}]", name.lower(), text, "meta")
            for element in self._document.metadata["meta"]
            if (name := element.get("property") or element.get("name"))
            if (text := plain_text(element.get("content", "")))
        ]

    def meta(self, *names: str) -> list[Mention]:
        return [mention for name in names for mention in self._meta.get(name, ())]

    def values(self) -> Iterator[Datum]:
        """Yield every value in the page's meta tags, JSON-LD, microdata and RDFa."""
        yield from self.meta_values
        yield from _leaves(self.json_ld, "json-ld")
        yield from _leaves(self._in_attributes, "microdata")

    def objects(self, *endings: str) -> list[Node]:
        """Return the objects whose type, in lower case, has one of these endings, outer ones first."""
        return [node for node in self._objects if node.is_a(*endings)]

    @cached_property
    def _meta(self) -> dict[str, list[Mention]]:
        by_name = defaultdict(list)
        for datum in self.meta_values:
            by_name[datum.key].append(Mention(datum.text, path=datum.path, text=datum.text))
        return by_name

    @cached_property
    def json_ld(self) -> list[Node]:
        return self._roots(json_ld_items(self._document), "json-ld")

    @cached_property
    def _in_attributes(self) -> list[Node]:
        microdata, rdfa = (attribute_items(self._document, syntax) for syntax in (MICRODATA, RDFA))
        return [*self._roots(microdata, "microdata"), *self._roots(rdfa, "rdfa")]

    def _roots(self, items: list[Item], source: str) -> list[Node]:
        return [Node(item, f"{source}[{index}]", self._by_id) for index, item in enumerate(items)]

    @cached_property
    def _objects(self) -> list[Node]:
        objects: list[Node] = []
        waiting = deque((node, True) for node in (*self.json_ld, *self._in_attributes))
        for _ in range(_MOST_OBJECTS):
            if not waiting:
                break
            node, is_about_page = waiting.popleft()
            if is_about_page:
                objects.append(node)
            if node.id and not node.data.keys() <= {"@id", "@type"}:
                twins = self._by_id.setdefault(node.id, [])
                twins += [node] if len(twins) < _MOST_TWINS else []
            for name, part in node.own_properties():
                if isinstance(part.data, dict):
                    waiting.append((part, is_about_page and name.lower() not in _ELSEWHERE))
        return objects


def json_ld_values(document: Document) -> list[Datum]:
    """Return the JSON-LD's values alone, which needs no rendering of the page."""
    return list(_leaves(document.derived(Markup).json_ld, "json-ld"))


def _leaves(roots: Iterable[Node], source: str) -> Iterator[Datum]:
    for root in roots:
        yield from root.leaves(next(iter(root.types), "") or "Thing", source)
