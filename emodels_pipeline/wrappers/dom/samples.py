"""The parts of examples that `dom` rules are learned from."""

from collections.abc import Mapping
from typing import NamedTuple

from emodels_pipeline.document import Span, Value
from emodels_pipeline.wrappers.contract import spread
from emodels_pipeline.wrappers.dom.places import PageIndex, Place
from emodels_pipeline.wrappers.dom.scope import Scope
from emodels_pipeline.wrappers.shapes import Address, Shape, addressed, column_of

_MAX_VALUES = 12


class Sample(NamedTuple):
    """A part of an example's label, and where to look for it."""

    scope: Scope
    label: Value
    spans: Mapping[Address, Span]

    @property
    def labels(self) -> list[str]:
        return [label for _, label in addressed(self.label)]

    @property
    def records(self) -> list[Value]:
        return self.label if isinstance(self.label, list) else []

    def part(self, key: str | int, label: Value, scope: Scope | None = None) -> "Sample":
        spans = {address[1:]: span for address, span in self.spans.items() if address[0] == key}
        return Sample(scope or self.scope, label, spans)

    def places(self, address: Address, label: str, shape: Shape) -> list[Place]:
        places = self.scope.view.derive(PageIndex).places(label, shape, self.spans.get(address))
        if self.scope.data:
            return [place for place in places if place.part and self.scope.data.holds(place.part)]
        if self.scope.row is None:
            return places
        return [place for place in places if place.node is not None and self.scope.reaches(place.node)]

    def record_places(self, at: int, shape: Shape) -> list[list[Place]]:
        """Return the places of each value of one record in a list of that shape."""
        values = spread([*addressed(self.records[at])], _MAX_VALUES)
        return [self.places((at, *address), label, shape.each.at(column_of(address))) for address, label in values]
