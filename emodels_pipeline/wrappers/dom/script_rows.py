"""Finding the rows of a list that stands in a script's data."""

from collections.abc import Iterator, Sequence

from emodels_pipeline.wrappers.contract import spread
from emodels_pipeline.wrappers.dom.json_paths import EVERY, JsonPart, follow
from emodels_pipeline.wrappers.dom.json_routes import json_routes
from emodels_pipeline.wrappers.dom.places import DomSample
from emodels_pipeline.wrappers.dom.rows import RowChoice
from emodels_pipeline.wrappers.dom.rules import DomRules, Rule
from emodels_pipeline.wrappers.dom.scope import DomScope
from emodels_pipeline.wrappers.shapes import Shape

_MAX_PLACES = 24


def script_rows(shape: Shape, samples: Sequence[DomSample], *, partial: bool) -> Iterator[RowChoice]:
    """Yield the path that leads to most of the records and, unless the labels are `partial`, to little else."""
    options = [[_possible_rows(sample, at, shape) for at in range(len(sample.records))] for sample in samples]
    costs = {
        path: cost
        for sample, records in zip(samples, options, strict=True)
        for rows in spread(records, 3)
        for row in rows
        for path, cost in json_routes(row, sample.scope.data, (), many=True)
        if path.endswith(EVERY)
    }
    best, best_merit = None, (0.0, 0.0)
    for path, cost in sorted(costs.items()):
        paired, selected = [], 0
        for sample, records in zip(samples, options, strict=True):
            rows = {row.path for row in follow(sample.scope.document, path, sample.scope.data)}
            paired += _paired(sample, records, rows)
            selected += len(rows)
        spare = 0 if partial else max(selected - len(paired), 0)
        merit = len(paired) / (sum(map(len, options)) + spare / 2), -cost
        if paired and merit > best_merit:
            best = RowChoice(DomRules(kind="dom", rules=(Rule(basis="script", select=path),)), paired)
            best_merit = merit
    if best:
        yield best


def _possible_rows(sample: DomSample, at: int, shape: Shape) -> list[JsonPart]:
    """Return the parts of the scripts that hold all of a record's values that are there, the smallest for each copy."""
    found = sample.record_places(at, shape).values()
    values = [parts for places in found if (parts := [place.part for place in places if place.part])]
    rows = []
    for leaf in min(values, key=len, default=[])[:_MAX_PLACES]:
        line = [part for part in leaf.line() if part.steps and all(any(map(part.holds, own)) for own in values)]
        # Where a record is in no array, it may be one of an object's members, under its id.
        rows += [part for part in line if isinstance(part.steps[-1], int)][-1:] or line[-1:]
    return rows


def _paired(sample: DomSample, records: Sequence[Sequence[JsonPart]], selected: set[str]) -> list[DomSample]:
    paired = []
    for at, rows in enumerate(records):
        if row := next((row for row in rows if row.path in selected), None):
            paired.append(sample.part(at, sample.records[at], DomScope(sample.scope.document, data=row)))
    return paired
