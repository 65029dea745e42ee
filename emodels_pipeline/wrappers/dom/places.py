"""The places in a page's tree and data where an example value stands, and what each costs."""

from collections.abc import Iterator, Mapping
from math import log10
from operator import attrgetter
from typing import NamedTuple

from lxml.html import HtmlElement

from emodels_pipeline.document import Document, Span, Value
from emodels_pipeline.document.align import Slice, leaves
from emodels_pipeline.document.nested import Address
from emodels_pipeline.document.nodes import JsonPart, Node, element_of, lineage
from emodels_pipeline.document.structured import Datum
from emodels_pipeline.fields.field import Field
from emodels_pipeline.fields.locator import PageTexts
from emodels_pipeline.wrappers.dom.rules import is_numeric
from emodels_pipeline.wrappers.dom.scope import DomScope
from emodels_pipeline.wrappers.shapes import STATE_TYPES, Shape

_MAX_CLIMB = 3
_MAX_BLOCK = 400
_VALUE_ATTRIBUTES = ("content", "datetime", "href", "src")


class DomPlace(NamedTuple):
    """What holds a value, and where that is `shown` in the visible text.

    Costs, here and for routes, guess how likely a rule is to go wrong on other pages; 1 is a noticeable risk.
    """

    holder: Node | Datum | JsonPart
    cost: float
    shown: Slice | None = None


def dom_places(document: Document, label: str, field: Field) -> list[DomPlace]:
    texts = document.derived(PageTexts)
    places = [place for where in texts.shown(label, field) for place in _visible_places(document, where)]
    in_data, in_source = [], []
    for holder, text, start, end in texts.unseen(label, field):
        cost = _cut_cost(len(text) - (end - start))
        if not isinstance(holder, str):
            in_data.append(DomPlace(holder, cost + (0.8 if isinstance(holder, Datum) else 1.6)))
        elif element_of(holder).tag == "script":
            in_source.append(DomPlace(holder, cost + 3))
        elif not (name := holder.attrname):
            places.append(DomPlace(holder, cost + 1))
        # An attribute such as `aria-hidden` says `true` of something else.
        elif field.kind not in STATE_TYPES or name.startswith(("content", "href", "value", "data-")):
            places.append(DomPlace(holder, cost + (0.8 if name in _VALUE_ATTRIBUTES else 1.6)))
    # To cut a value out of a script's source is the last resort: it counts on what comes before.
    return sorted(places + (in_data or in_source), key=attrgetter("cost"))


def _visible_places(document: Document, where: Slice) -> Iterator[DomPlace]:
    """Yield the text node of a slice, and the elements around it that hold little else."""
    first, last, size = document.node_at(where[0]), document.node_at(where[1] - 1), where[1] - where[0]
    line, text = lineage(document.nodes[first].element), document.nodes[first].text
    line = [element for element in line if last in document.nodes_in(element)] or line[-1:]
    nodes = document.nodes_in(line[0])
    extra = len(range(*document.text_slice(nodes))) - size
    # Other copies of a main heading are often shortened.
    base = -0.6 * (not extra and any(element.tag == "h1" for element in line))
    string = document.derived(PageTexts).strings.get(first) if first == last else None
    if string is not None:
        # On another page, a tag within words is likely part of them, and a tag beside a number a remark.
        alone = (-0.2 if is_numeric(text) else 0.2) * (len(nodes) == 1)
        yield DomPlace(string, base + _cut_cost(len(text) - size) + alone, where)
    for climbed, element in enumerate(line[:_MAX_CLIMB] if extra <= _MAX_BLOCK or string is None else ()):
        if document.nodes_in(element) == nodes and element.tag != "html":
            cost = _cut_cost(extra) + 0.3 * (len(nodes) > last - first + 1) + 0.15 * climbed
            yield DomPlace(element, base + cost, where)


def _cut_cost(extra: int) -> float:
    return 0.5 + 0.6 * log10(extra) if extra > 0 else 0


class DomSample(NamedTuple):
    """A part of an example's label, and where to look for it."""

    scope: DomScope
    label: Value
    spans: Mapping[Address, Span]

    @property
    def labels(self) -> list[str]:
        return leaves(self.label)

    def part(self, key: str | int, label: Value, scope: DomScope | None = None) -> "DomSample":
        spans = {address[1:]: span for address, span in self.spans.items() if address[0] == key}
        return DomSample(scope or self.scope, label, spans)

    def places(self, address: Address, label: str, shape: Shape) -> list[DomPlace]:
        """Return a label's places in the scope, cheapest first. Those at its span, if it has one, are the cheaper."""
        document, places = self.scope.document, []
        start, end = document.text_range(self.spans[address]) if address in self.spans else (0, 0)
        for holder, cost, shown in document.derived(dom_places, label, shape.field):
            is_meant = start == end or (shown and shown[0] < end and start < shown[1])
            places += [DomPlace(holder, cost + 2 * (not is_meant), shown)] if self._is_in_scope(holder) else []
        return sorted(places, key=attrgetter("cost"))

    def _is_in_scope(self, holder: Node | Datum | JsonPart) -> bool:
        if row := self.scope.data:
            return isinstance(holder, JsonPart) and JsonPart(holder.script, holder.steps[: len(row.steps)], None) == row
        return self.scope.row is None or (isinstance(holder, str | HtmlElement) and self.scope.reaches(holder))
