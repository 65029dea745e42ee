"""The places in a page's tree where an example value stands."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Hashable, Mapping
from itertools import accumulate
from math import log10
from operator import attrgetter
from typing import NamedTuple, cast

from lxml.html import HtmlElement

from emodels_pipeline.document import Document, Span, Value, align
from emodels_pipeline.document.align import Slice
from emodels_pipeline.document.scripts import leaf_text, scripts, walk
from emodels_pipeline.document.structured import Datum, json_ld_values
from emodels_pipeline.wrappers.contract import spread
from emodels_pipeline.wrappers.dom.json_paths import JsonPart
from emodels_pipeline.wrappers.dom.rules import is_numeric
from emodels_pipeline.wrappers.dom.scope import DomScope
from emodels_pipeline.wrappers.haystack import Haystack
from emodels_pipeline.wrappers.nodes import Node, String, element_of, lineage, text_of, visible_nodes
from emodels_pipeline.wrappers.shapes import Address, Shape, addressed, column_of

_MAX_CLIMB = 3
_MAX_BLOCK = 400
_NEAR = 24
_MAX_VALUES = 12
_VALUE_ATTRIBUTES = frozenset({"content", "datetime", "href", "src"})


class DomPlace(NamedTuple):
    """A node that holds a value, the `key` of a JSON-LD value, or a `part` of a script.

    `shown` is where the value is in the visible text. Costs, here and for routes, guess how likely a rule is to go
    wrong on other pages; 1 is a noticeable risk.
    """

    node: Node | None
    cost: float
    shown: Slice | None = None
    key: str = ""
    part: JsonPart | None = None


class PageIndex:
    """All the texts of a page, seen and unseen, ready to be searched."""

    def __init__(self, document: Document) -> None:
        self.document = document
        self.strings: dict[int, String] = {}
        self._unseen: list[tuple[str, String | Datum | JsonPart]] = []
        for string in cast("list[String]", document.tree.xpath("//text() | //@*")):
            if shown := visible_nodes(document, string):
                self.strings[shown[0]] = string
            elif (text := text_of(string)) and element_of(string).tag != "style":
                self._unseen.append((text, string))
        self._unseen += ((datum.text, datum) for datum in document.derived(json_ld_values))
        leaves = (JsonPart(*entry) for entry in walk(scripts(document)))
        self._unseen += ((text, part) for part in leaves if (text := leaf_text(part.tree)))
        self._starts = [0, *accumulate(len(text) + 1 for text, _ in self._unseen)]
        self._visible = Haystack(document.text, document, {node.offset for node in document.nodes})
        self._hidden = Haystack("\0".join(text for text, _ in self._unseen), document)
        self._places: dict[Hashable, list[DomPlace]] = {}
        self.tags = Counter(element.tag for element in document.tree.iter())
        self.positions: dict[HtmlElement, tuple[int, int]] = {}

    def places(self, label: str, shape: Shape, span: Span | None = None) -> list[DomPlace]:
        """Return the places of a label, cheapest first. Those at its span, if it has one, are the cheaper."""
        key = (label, shape.key)
        if key not in self._places:
            self._places[key] = self._search(label, shape)
        if span is None:
            return self._places[key]
        start, end = self.document.text_range(span)
        if start == end:
            return self._places[key]
        places = [
            place if place.shown and place.shown[0] < end and start < place.shown[1] else _dearer(place, 2)
            for place in self._places[key]
        ]
        return sorted(places, key=attrgetter("cost"))

    def set_like_caption_of(self, node: Node) -> list[str]:
        """Return the short texts near a node that have the same tag, class and depth as the text before it."""
        nodes = self.document.nodes
        own = visible_nodes(self.document, node)
        if not own or own.start == 0:
            return []

        def setting(index: int) -> list[tuple[object, object]]:
            element = nodes[index].element
            above = [(ancestor.tag, None) for ancestor in element.iterancestors()]
            return [(element.tag, element.get("class")), *above, (nodes[index].text[-1] in ":：", None)]

        caption = own.start - 1
        # Where captions and values are set alike, no text can be told for a caption.
        if (model := setting(caption)) == setting(own.start):
            return []
        near = range(max(caption - _NEAR, 0), min(caption + _NEAR, len(nodes)))
        return [nodes[at].text for at in near if len(nodes[at].text) <= 40 and setting(at) == model]

    def _search(self, label: str, shape: Shape) -> list[DomPlace]:
        shown, unseen = self._visible.find(label, shape), self._hidden.find(label, shape)
        if not shown and shape.type in ("text", "category") and self.document.nodes:
            shown = align.find(self.document, label)
        places = [place for where in shown for place in self._visible_places(where)]
        places += (self._unseen_place(where) for where in unseen)
        if shape.is_state:
            places = [place for place in places if place.node is None or not _is_for_the_browser(place.node)]
        # To cut a value out of a script's source is the last resort: it counts on what comes before.
        if any(place.node is None for place in places):
            places = [place for place in places if place.node is None or element_of(place.node).tag != "script"]
        return sorted(places, key=attrgetter("cost"))

    def _visible_places(self, where: Slice) -> list[DomPlace]:
        """Return the text node of a slice, and the elements around it that hold little else."""
        document = self.document
        first, last = self.document.node_at(where[0]), self.document.node_at(where[1] - 1)
        element = document.nodes[first].element
        while last not in document.nodes_in(element) and (parent := element.getparent()) is not None:
            element = parent
        places = []
        if first == last and first in self.strings:
            cost = _cut_cost(len(document.nodes[first].text) - (where[1] - where[0]))
            if len(document.nodes_in(element)) == 1:
                # On another page, a tag within words is likely part of them, and a tag beside a number a remark.
                cost += -0.2 if is_numeric(document.nodes[first].text) else 0.2
            places.append(DomPlace(self.strings[first], cost, where))
        nodes = document.nodes_in(element)
        start, end = document.text_slice(nodes)
        extra = end - start - (where[1] - where[0])
        if extra <= _MAX_BLOCK or not places:
            cost = _cut_cost(extra) + 0.3 * (len(nodes) > last - first + 1)
            for climbed, around in enumerate(lineage(element)[:_MAX_CLIMB]):
                if document.nodes_in(around) == nodes and around.tag != "html":
                    places.append(DomPlace(around, cost + 0.15 * climbed, where))
        # Other copies of a main heading are often shortened.
        in_heading = any(around.tag == "h1" for around in lineage(element))
        return [_dearer(place, -0.6 * (in_heading and not extra)) for place in places]

    def _unseen_place(self, where: Slice) -> DomPlace:
        text, holder = self._unseen[bisect_right(self._starts, where[0]) - 1]
        cost = _cut_cost(len(text) - (where[1] - where[0]))
        if isinstance(holder, Datum):
            return DomPlace(None, cost + 0.8, key=holder.key)
        if isinstance(holder, JsonPart):
            return DomPlace(None, cost + 1.6, part=holder)
        if holder.is_attribute:
            return DomPlace(holder, cost + (0.8 if holder.attrname in _VALUE_ATTRIBUTES else 1.6))
        return DomPlace(holder, cost + (3 if element_of(holder).tag == "script" else 1))


def _is_for_the_browser(node: Node) -> bool:
    """Tell whether a node is an attribute such as `aria-hidden`, which says `true` of something else."""
    name = node.attrname if isinstance(node, str) and node.is_attribute else None
    return name is not None and name not in ("content", "href", "value") and not name.startswith("data-")


def _cut_cost(extra: int) -> float:
    return 0.5 + 0.6 * log10(extra) if extra > 0 else 0


def _dearer(place: DomPlace, cost: float) -> DomPlace:
    return place._replace(cost=place.cost + cost)


class DomSample(NamedTuple):
    """A part of an example's label, and where to look for it."""

    scope: DomScope
    label: Value
    spans: Mapping[Address, Span]

    @property
    def labels(self) -> list[str]:
        return [label for _, label in addressed(self.label)]

    @property
    def records(self) -> list[Value]:
        return self.label if isinstance(self.label, list) else []

    def part(self, key: str | int, label: Value, scope: DomScope | None = None) -> "DomSample":
        spans = {address[1:]: span for address, span in self.spans.items() if address[0] == key}
        return DomSample(scope or self.scope, label, spans)

    def places(self, address: Address, label: str, shape: Shape) -> list[DomPlace]:
        places = self.scope.document.derived(PageIndex).places(label, shape, self.spans.get(address))
        if self.scope.data:
            return [place for place in places if place.part and self.scope.data.holds(place.part)]
        if self.scope.row is None:
            return places
        return [place for place in places if place.node is not None and self.scope.reaches(place.node)]

    def record_places(self, at: int, shape: Shape) -> dict[Address, list[DomPlace]]:
        """Return the places of each value of one record in a list of that shape."""
        return {
            address: self.places((at, *address), label, shape.each.at(column_of(address)))
            for address, label in spread([*addressed(self.records[at])], _MAX_VALUES)
        }
