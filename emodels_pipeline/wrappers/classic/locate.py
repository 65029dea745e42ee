"""From plain example values to their offsets in the source, which the classic learners need.

A value often stands in several places. Those are taken whose surroundings are like those of its column's other values,
that keep a record together, and that keep a list in order.
"""

import math
import re
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from itertools import combinations, groupby
from operator import attrgetter
from typing import NamedTuple, TypeAlias

from emodels_pipeline.document import Document, Span
from emodels_pipeline.document.align import Slice
from emodels_pipeline.fields.field import Field
from emodels_pipeline.wrappers.classic.source import source_places
from emodels_pipeline.wrappers.contract import FieldExample, FitError, source_of
from emodels_pipeline.wrappers.evidence import trace
from emodels_pipeline.wrappers.shapes import Address, Column, Shape, addressed, column_of

_PER_CHARACTER = 0.002
_DIGITS = re.compile(r"\d+")

Marks: TypeAlias = dict[Address, Slice]
"""Where each string of a label is, in the page's order."""

_Scores: TypeAlias = dict[Slice, float]


def locate(shape: Shape, examples: Sequence[FieldExample]) -> dict[FieldExample, Marks]:
    places = {example: _places_of_values(example, shape) for example in examples}
    located: dict[FieldExample, Marks] = {}
    # A second round goes by what most values chose in the first, which brings the strays into line.
    for _ in range(2):
        support: dict[Column, Counter[str]] = defaultdict(Counter)
        for example, values in places.items():
            for address, own in values.items():
                contexts = [own[located[example][address]]] if located else own.values()
                support[column_of(address)].update({""}.union(*contexts))  # The empty context counts the values.
        located = {example: _place_columns(example, values, support) for example, values in places.items()}
    _untangle(located)
    return {example: dict(sorted(marks.items(), key=lambda mark: mark[1])) for example, marks in located.items()}


def _places_of_values(example: FieldExample, shape: Shape) -> dict[Address, dict[Slice, tuple[str, ...]]]:
    """Return each value's places with their contexts: only those at its span, if it has one."""
    document = example.document
    values = {
        address: document.derived(_contexts, label, shape.at(column_of(address)).field)
        for address, label in addressed(example.label)
    }
    doubtful = [address for address in example.spans if len(values[address]) > 1]
    traced, _ = document.derived(trace, frozenset(place for address in doubtful for place in values[address]))
    for address in doubtful:
        meant = {
            place: own for place, own in values[address].items() if _overlap(traced[place], example.spans[address])
        }
        values[address] = meant or values[address]
    return values


def _overlap(place: Span | str, span: Span) -> bool:
    return isinstance(place, Span) and place.start < span.end and span.start < place.end


def _contexts(document: Document, label: str, field: Field) -> dict[Slice, tuple[str, ...]]:
    """Return for each place of a label the marks beside it, and some longer stretches of the source on each side."""
    source, contexts = document.derived(source_of), {}
    for start, end in document.derived(source_places, label, field):
        left = _DIGITS.sub("0", source[max(start - 60, 0) : start].rstrip())
        right = _DIGITS.sub("0", source[end : end + 40].lstrip())
        sides = *(f"<{left[-size:]}" for size in (1, 4, 12, 30)), *(f">{right[:size]}" for size in (1, 4, 12))
        contexts[start, end] = left[-1:] + right[:1], *sides
    return contexts


def _score(contexts: tuple[str, ...], support: Counter[str]) -> float:
    """Favour what the column's other values have around them too, and then a whole text node or attribute."""
    wholeness = {"><": 1, '""': 0.8, "''": 0.8}.get(contexts[0], 0.5 * (contexts[1] == "<>" or contexts[5] == "><"))
    return sum(support[context] for context in contexts[1:]) / support[""] + wholeness


def _place_columns(
    example: FieldExample,
    values: Mapping[Address, Mapping[Slice, tuple[str, ...]]],
    support: Mapping[Column, Counter[str]],
) -> Marks:
    """Place one column after another, each beside those before it. The one with the fewest places goes first."""
    columns: dict[Column, dict[Address, _Scores]] = defaultdict(dict)
    for address, places in values.items():
        column = column_of(address)
        columns[column][address] = {place: _score(contexts, support[column]) for place, contexts in places.items()}
    waiting = sorted(columns.values(), key=lambda own: sum(map(len, own.values())) / len(own))
    # If the first is placed in a copy of the list, such as an index, the others find no room, and another starts.
    for _ in range(len(waiting) + 1):
        marks: Marks = {}
        for own in waiting:
            marks |= zip(own, _in_order(_beside(own, marks)), strict=False)
        if len(marks) == len(values):
            return marks
        waiting.append(waiting.pop(0))
    raise FitError(example, "its values are not in the page's source one after the other, as labelled")


def _beside(column: Mapping[Address, _Scores], marks: Marks) -> list[_Scores]:
    """Keep each value's free places between the neighbours of its record, and favour those near that record."""
    extents: dict[Address, Slice] = {}
    for address, (start, end) in sorted(marks.items(), key=lambda mark: mark[1]):
        for depth in range(len(address) + 1):
            extents[address[:depth]] = extents.get(address[:depth], (start, end))[0], end
    starts, ends = sorted(start for start, _ in marks.values()), sorted(end for _, end in marks.values())
    kept = []
    for address, scores in column.items():
        lists = [(address[:depth], index) for depth, index in enumerate(address) if isinstance(index, int)]
        first = max((own[1] for above, index in lists if (own := extents.get((*above, index - 1)))), default=0)
        last = min((own[0] for above, index in lists if (own := extents.get((*above, index + 1)))), default=math.inf)
        record = extents.get(address[:-1]) or extents.get(address[:-2])
        kept.append(
            {
                (start, end): score - _PER_CHARACTER * (max(record[0] - end, start - record[1], 0) if record else 0)
                for (start, end), score in scores.items()
                if first <= start and end <= last and bisect_left(starts, end) == bisect_right(ends, start)
            }
        )
    return kept


class _Chain(NamedTuple):
    """The place of a value, and those of the values before it. Its score is less the length of the gaps."""

    start: int
    end: int
    score: float
    before: "_Chain | None" = None


def _in_order(values: Sequence[_Scores]) -> list[Slice]:
    """Return the best places that come one after the other, by dynamic programming, or none."""
    chains = [_Chain(*place, score) for place, score in values[0].items()]
    for scores in values[1:]:
        waiting, best, chains = sorted(chains, key=attrgetter("end"), reverse=True), None, []
        for (start, end), score in scores.items():
            while waiting and waiting[-1].end <= start:
                chain = waiting.pop()
                if best is None or chain.score + _PER_CHARACTER * (chain.end - best.end) > best.score:
                    best = chain
            if best:
                chains.append(_Chain(start, end, best.score + score - _PER_CHARACTER * (start - best.end), best))
    places, link = [], max(chains, key=attrgetter("score"), default=None)
    while link:
        places.append((link.start, link.end))
        link = link.before
    return places[::-1]


def _untangle(located: Mapping[FieldExample, Marks]) -> None:
    """Where two values of a record are equal, put them in the order that their columns have where they differ."""
    orders: Counter[tuple[Column, Column]] = Counter()
    equal = []
    for example, marks in located.items():
        for _, record in groupby(addressed(example.label), key=lambda value: value[0][:-1]):
            named = [value for value in record if value[0] and isinstance(value[0][-1], str)]
            for (one, text), (other, other_text) in combinations(named, 2):
                if text == other_text:
                    equal.append((marks, one, other))
                else:
                    orders[column_of(one), column_of(other)] += 1 if marks[one] < marks[other] else -1
    for marks, one, other in equal:
        is_reversed = orders[column_of(one), column_of(other)] < orders[column_of(other), column_of(one)]
        marks[one], marks[other] = sorted((marks[one], marks[other]), reverse=is_reversed)
