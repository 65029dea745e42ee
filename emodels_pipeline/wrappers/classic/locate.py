"""From plain example values to their offsets in the source, which the classic learners need."""

import re
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from heapq import nlargest, nsmallest
from itertools import combinations, groupby
from operator import attrgetter
from typing import NamedTuple

from emodels_pipeline.document import Document, Span, Value
from emodels_pipeline.document.align import Slice
from emodels_pipeline.wrappers.classic.source import SourceText
from emodels_pipeline.wrappers.contract import FieldExample, FitError, source_of
from emodels_pipeline.wrappers.evidence import trace
from emodels_pipeline.wrappers.shapes import Address, Column, Shape, addressed, column_of

_BEAM = 8
_NEAREST = 3
_MAX_PIVOTS = 100
_PER_CHARACTER = 0.002
_DIGITS = re.compile(r"\d+")
_START, _SCORE = attrgetter("start"), attrgetter("score")


class Mark(NamedTuple):
    """Where one string of a label is in the source."""

    start: int
    end: int
    address: Address


class _Placement(NamedTuple):
    """One way to place a part of a label: a string at `address`, or some smaller `parts`."""

    start: int
    end: int
    score: float
    parts: tuple["_Placement", ...] = ()
    address: Address = ()

    def marks(self) -> Iterator[Mark]:
        waiting = [self]
        while waiting:
            option = waiting.pop()
            waiting += option.parts
            if not option.parts:
                yield Mark(option.start, option.end, option.address)

    def joined(self, other: "_Placement") -> "_Placement":
        start, end = min(self.start, other.start), max(self.end, other.end)
        gap = max(end - start - (self.end - self.start) - (other.end - other.start), 0)
        score = self.score + other.score - _PER_CHARACTER * gap
        return _Placement(start, end, score, (self, other))


def locate(shape: Shape, examples: Sequence[FieldExample]) -> list[list[Mark]]:
    """Return each example's marks, in the page's order.

    A value often stands in several places. Those are taken whose surroundings are like those of the same column's
    other values, that keep a record together, and that keep a list in order.
    """
    possible: dict[Column, Counter[str]] = defaultdict(Counter)
    for example in examples:
        for address, label in addressed(example.label):
            column = column_of(address)
            possible[column].update(example.document.derived(_all_contexts, label, shape.at(column).type))
    located = [_Placer(example, possible, Counter()).marks(shape) for example in examples]
    # A second round goes by what most values chose in the first, which brings the strays into line.
    chosen: dict[Column, Counter[str]] = defaultdict(Counter)
    for example, marks in zip(examples, located, strict=True):
        for mark in marks:
            chosen[column_of(mark.address)].update(("", *_contexts(example.source, mark.start, mark.end)))
    orders = Counter(pair for marks in located for pair in _column_pairs(marks))
    return [_Placer(example, chosen, orders).marks(shape) for example in examples]


def _column_pairs(marks: list[Mark]) -> Iterator[tuple[Column, Column]]:
    """Yield the columns of each two values of one record, in the page's order."""
    for _, record in groupby(marks, key=lambda mark: mark.address[:-1]):
        columns = dict.fromkeys(column_of(mark.address) for mark in record)
        yield from combinations(columns, 2)


def _contexts(source: str, start: int, end: int) -> tuple[str, ...]:
    """Return four stretches of the source before a place, and three after it, each from the shortest."""
    left = _DIGITS.sub("0", source[max(start - 60, 0) : start].rstrip())
    right = _DIGITS.sub("0", source[end : end + 40].lstrip())
    return *(f"<{left[-size:]}" for size in (1, 4, 12, 30)), *(f">{right[:size]}" for size in (1, 4, 12))


def _places(document: Document, label: str, spelling: str) -> dict[Slice, tuple[str, ...]]:
    places = document.derived(SourceText).find(label, Shape.model_validate({"type": spelling}))
    return {place: _contexts(document.derived(source_of), *place) for place in places}


def _all_contexts(document: Document, label: str, spelling: str) -> frozenset[str]:
    """Return the contexts of all of a label's places, and the empty one, which counts the labels."""
    return frozenset({"", *(context for own in document.derived(_places, label, spelling).values() for context in own)})


class _Placer:
    def __init__(
        self, example: FieldExample, support: dict[Column, Counter[str]], orders: Counter[tuple[Column, Column]]
    ) -> None:
        self.example, self.support, self.orders = example, support, orders
        self._scored: dict[tuple[Column, str], list[_Placement]] = {}

    def marks(self, shape: Shape) -> list[Mark]:
        label = self.example.label
        return sorted(max(self.options(label, shape, ()), key=_SCORE).marks()) if label else []

    def options(self, label: Value, shape: Shape, address: Address) -> list[_Placement]:
        """Return the best few ways to place a part of the label, by their start."""
        if isinstance(label, dict):
            fields = [self.options(part, shape.parts[key], (*address, key)) for key, part in label.items()]
            options = self._together(fields, [column_of((*address, key)) for key in label])
        elif isinstance(label, list):
            options = _in_order([self.options(part, shape.each, (*address, at)) for at, part in enumerate(label)])
        else:
            options = self._string(label or "", shape, address)
        if not options:
            raise FitError(self.example, "its values are not in the page's source one after the other, as labelled")
        return sorted(options, key=_START)

    def _together(self, fields: list[list[_Placement]], columns: list[Column]) -> list[_Placement]:
        """Place a record: around each place of its rarest value, the nearest places of the others."""
        rarest = min(range(len(fields)), key=lambda at: len(fields[at]))
        options: list[_Placement] = []
        for pivot in nlargest(_MAX_PIVOTS, fields[rarest], key=_SCORE):
            beam = [_Beam(pivot, (pivot,))]
            for at, field in enumerate(fields):
                if at != rarest:
                    after, before = self.orders[columns[rarest], columns[at]], self.orders[columns[at], columns[rarest]]
                    # With nothing else to go by, the label's own order is the page's.
                    lean = 1.5 * (after - before) / (after + before + 1) + 0.05 * (1 if at > rarest else -1)
                    beam = _grown(beam, _near(pivot, field, lean))
            options += (entry.whole for entry in beam)
        return options

    def _string(self, label: str, shape: Shape, address: Address) -> list[_Placement]:
        key = (column_of(address), label)
        if key not in self._scored:
            support = self.support[key[0]]
            self._scored[key] = [
                _Placement(*place, sum(map(support.__getitem__, contexts)) / support[""] + _wholeness(contexts))
                for place, contexts in self.example.document.derived(_places, label, shape.type).items()
            ]
        options = [option._replace(address=address) for option in self._scored[key]]
        if len(options) > 1 and (span := self.example.spans.get(address)):
            traced = self.example.document.derived(_traced, self.example)
            return [option for option in options if _overlap(traced.get(option[:2]), span)] or options
        return options


def _traced(document: Document, example: FieldExample) -> dict[Slice, Span | str]:
    texts = [label for address, label in addressed(example.label) if address in example.spans]
    places = sorted({place for label in texts for place in document.derived(_places, label, "text")})
    return trace(document, places).places


def _overlap(place: Span | str | None, span: Span) -> bool:
    return isinstance(place, Span) and place.start < span.end and span.start < place.end


def _wholeness(contexts: tuple[str, ...]) -> float:
    """Favour a whole text node, and then a whole attribute."""
    left, right = contexts[0][1:], contexts[4][1:]
    return 0.5 * (left == ">") + 0.5 * (right == "<") + 0.8 * (left == right and left in "\"'")


class _Beam(NamedTuple):
    whole: _Placement
    parts: tuple[_Placement, ...]


def _near(pivot: _Placement, field: list[_Placement], lean: float) -> list[_Placement]:
    """Return the nearest options on both sides of a pivot. Those after it gain `lean`."""
    before, after = (bisect_left(field, edge, key=_START) for edge in (pivot.start, pivot.end))
    later = [option._replace(score=option.score + lean) for option in field[after : after + _NEAREST]]
    return field[max(before - _NEAREST, 0) : before] + later


def _grown(beam: list[_Beam], options: list[_Placement]) -> list[_Beam]:
    """Add a value to a record. The tightest result is kept too, as the surest to fit between its neighbours."""
    grown = [
        _Beam(whole.joined(option), (*parts, option))
        for whole, parts in beam
        for option in options
        if all(option.end <= part.start or part.end <= option.start for part in parts)
    ]
    grown.sort(key=lambda entry: -entry.whole.score)
    return grown[:_BEAM] + nsmallest(2, grown[_BEAM:], key=lambda entry: entry.whole.end - entry.whole.start)


def _in_order(elements: list[list[_Placement]]) -> list[_Placement]:
    """Place a list, by dynamic programming: each element after the one before."""
    chains = elements[0]
    for options in elements[1:]:
        waiting, best, grown = sorted(chains, key=attrgetter("end"), reverse=True), None, []
        for option in options:
            while waiting and waiting[-1].end <= option.start:
                chain = waiting.pop()
                if best is None or chain.score + _PER_CHARACTER * (chain.end - best.end) > best.score:
                    best = chain
            if best is not None:
                grown.append(best.joined(option))
        chains = grown
    return nlargest(_MAX_PIVOTS, chains, key=_SCORE)
