"""From plain example values to their offsets in the source, which the classic learners need.

A value often stands in several places. Those are taken whose surroundings are like those of its column's other values,
that keep a record together, and that keep a list in order.
"""

import math
import re
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from itertools import accumulate
from statistics import median
from typing import TypeAlias

from emodels_pipeline.document import Document, Span
from emodels_pipeline.document.align import Slice
from emodels_pipeline.document.nested import Address, addressed
from emodels_pipeline.wrappers.classic.source import source_places
from emodels_pipeline.wrappers.contract import FieldExample, FitError, source_of
from emodels_pipeline.wrappers.evidence import trace
from emodels_pipeline.wrappers.shapes import Column, Shape, column_of

# What a character costs between a value and its record, and between the ends of a column.
_APART, _LONG = 0.002, 0.0002
# A whole text node is favoured, and then a whole attribute.
_WHOLE = {">|": 0.5, "|<": 0.5, '"|': 0.4, '|"': 0.4}
_DIGITS = re.compile(r"\d+")

Marks: TypeAlias = dict[Address, Slice]
"""Where each string of a label is, in the page's order."""

_Scores: TypeAlias = dict[Slice, float]
_Support: TypeAlias = dict[Column, Counter[str]]


def locate(shape: Shape, examples: Sequence[FieldExample]) -> dict[FieldExample, Marks]:
    places = {example: _places_of_values(example, shape) for example in examples}
    located: dict[FieldExample, Marks] = {}
    # A second round goes by what most values chose in the first, which brings the strays into line.
    for _ in range(2):
        support: _Support = defaultdict(Counter)
        for example, values in places.items():
            for address, own in values.items():
                taken = [located[example][address]] if located else own
                contexts = (example.document.derived(_contexts, *place) for place in taken)
                support[column_of(address)].update({""}.union(*contexts))  # The empty context counts the values.
        located = {example: _place_columns(example, values, support) for example, values in places.items()}
    _untangle(located)
    return {example: dict(sorted(marks.items(), key=lambda mark: mark[1])) for example, marks in located.items()}


def _places_of_values(example: FieldExample, shape: Shape) -> dict[Address, list[Slice]]:
    """Return each value's places: only those at its span, if it has one."""
    values = {
        address: example.document.derived(source_places, label, shape.at(column_of(address)).field)
        for address, label in addressed(example.label)
    }
    doubtful = {address: span for address, span in example.spans.items() if len(values[address]) > 1}
    traced, _ = example.document.derived(trace, frozenset(place for address in doubtful for place in values[address]))
    for address, (start, end) in doubtful.items():
        spans = {place: span for place in values[address] if isinstance(span := traced[place], Span)}
        meant = [place for place, own in spans.items() if own.start < end and start < own.end]
        values[address] = meant or values[address]
    return values


def _contexts(document: Document, start: int, end: int) -> set[str]:
    """Return four stretches of the source before a place, and three after it."""
    source = document.derived(source_of)
    left = _DIGITS.sub("0", source[max(start - 60, 0) : start].rstrip())
    right = _DIGITS.sub("0", source[end : end + 40].lstrip())
    return {f"{left[-size:]}|" for size in (1, 4, 12, 30)} | {f"|{right[:size]}" for size in (1, 4, 12)}


def _place_columns(example: FieldExample, values: Mapping[Address, list[Slice]], support: _Support) -> Marks:
    """Place one column after another, each beside those before it. The one with the fewest places goes first."""

    @cache
    def score(place: Slice, column: Column) -> float:
        contexts, counts = example.document.derived(_contexts, *place), support[column]
        return sum(counts[context] / counts[""] + _WHOLE.get(context, 0) for context in contexts)

    columns: dict[Column, dict[Address, _Scores]] = defaultdict(dict)
    for address, places in values.items():
        columns[column_of(address)][address] = {place: score(place, column_of(address)) for place in places}
    waiting = sorted(columns.values(), key=lambda own: sum(map(len, own.values())) / len(own))
    # If the first is placed in a copy of the list, such as an index, the others find no room, and another starts.
    for first in range(len(waiting) or 1):
        marks: Marks = {}
        for own in waiting[first:] + waiting[:first]:
            marks |= zip(own, _in_order(_beside(own, marks)), strict=False)
        if len(marks) == len(values):
            return marks
    raise FitError(example, "its values are not in the page's source one after the other, as labelled")


def _beside(column: Mapping[Address, _Scores], marks: Marks) -> Iterator[_Scores]:
    """Yield each value's free places between the neighbours of its record, and favour those near that record."""
    extents: dict[Address, Slice] = {}
    for address, (start, end) in sorted(marks.items(), key=lambda mark: mark[1]):
        for depth in range(len(address) + 1):
            extents[address[:depth]] = extents.get(address[:depth], (start, end))[0], end
    starts, ends = sorted(start for start, _ in marks.values()), sorted(end for _, end in marks.values())
    for address, scores in column.items():
        lists = [(address[:depth], index) for depth, index in enumerate(address) if isinstance(index, int)]
        first = max((own[1] for above, index in lists if (own := extents.get((*above, index - 1)))), default=0)
        last = min((own[0] for above, index in lists if (own := extents.get((*above, index + 1)))), default=math.inf)
        opening, closing = extents.get(address[:-1]) or extents.get(address[:-2]) or (0, math.inf)
        yield {
            (start, end): score - _APART * max(opening - end, start - closing, 0)
            for (start, end), score in scores.items()
            if first <= start and end <= last and bisect_left(starts, end) == bisect_right(ends, start)
        }


def _in_order(values: Iterator[_Scores]) -> list[Slice]:
    """Return the best places that come one after the other and close together, by dynamic programming, or none."""
    # For each value and each of its places, the best score of a run that ends there, and the place before.
    steps = [{place: (score + _LONG * place[0], place) for place, score in next(values).items()}]
    for scores in values:
        ends = [end for _, end in steps[-1]]
        best = [*accumulate(((score, place) for place, (score, _) in steps[-1].items()), max)]
        before = {place: best[at - 1] for place in scores if (at := bisect_right(ends, place[0]))}
        steps.append({place: (score + scores[place], other) for place, (score, other) in before.items()})
    if not (last := steps[-1]):
        return []
    end = max(last, key=lambda place: last[place][0] - _LONG * place[0])
    return [*accumulate(reversed(steps[1:]), lambda place, step: step[place][1], initial=end)][::-1]


def _untangle(located: Mapping[FieldExample, Marks]) -> None:
    """Where some values of a record are equal, put them in the order that their columns mostly have."""
    offsets, equal = defaultdict(list), defaultdict(list)
    for example, marks in located.items():
        openings = {address[:-1]: marks[address][0] for address in sorted(marks, key=marks.__getitem__, reverse=True)}
        for address, label in addressed(example.label):
            offsets[column_of(address)].append(marks[address][0] - openings[address[:-1]])
            equal[example, address[:-1], label].append(address)
    usual = {column: median(own) for column, own in offsets.items()}
    for (example, *_), addresses in equal.items():
        places = sorted(located[example][address] for address in addresses)
        located[example].update(zip(sorted(addresses, key=lambda at: usual[column_of(at)]), places, strict=True))
