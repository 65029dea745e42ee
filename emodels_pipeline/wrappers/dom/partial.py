"""Finding all the rows of a list in the tree, when only some of them are labelled."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from lxml.html import HtmlElement

from emodels_pipeline.wrappers.contract import Example, spread
from emodels_pipeline.wrappers.dom.places import Sample
from emodels_pipeline.wrappers.dom.rows import RowChoice, Rows, best_row_rules, row_routes
from emodels_pipeline.wrappers.dom.scope import Scope
from emodels_pipeline.wrappers.nodes import element_of, lineage
from emodels_pipeline.wrappers.shapes import Shape

_MAX_RECORDS = 12
_MAX_PLACES = 24
_SAME_STYLES = 0.4


def choose_partial_rows(name: str, shape: Shape, samples: Sequence[Sample]) -> RowChoice | None:
    """Return the rules that select the labelled rows, as many as may be of those like them, and little else."""
    known = [_labelled_rows(sample, shape) for sample in samples]
    alike = [_alike_rows([*rows.values()]) for rows in known]

    def fit(xpath: str) -> float:
        total = 0.0
        for sample, labelled, others in zip(samples, known, alike, strict=True):
            selected = set(sample.scope.select(xpath)) if labelled else set()
            if not selected >= set(labelled.values()):
                return 0
            total += len(selected & others) - len(selected - others) / 2
        return max(total, 0)

    rules = best_row_rules(row_routes(name, samples, known), fit)
    if rules is None:
        return None
    paired = []
    for sample, rows in zip(samples, known, strict=True):
        scopes = {scope.row: scope for scope in sample.scope.rows(rules.vote_on_rows(sample.scope))}
        paired += [sample.part(at, sample.records[at], scopes[row]) for at, row in rows.items() if row in scopes]
    return RowChoice(rules, paired)


def unlabelled_rows(example: Example, shape: Shape) -> int:
    """Count the rows of a page that look like those of a list's label, beyond as many as it has."""
    sample = Sample(Scope(example.document), example.label, example.spans)
    return max(len(_alike_rows([*_labelled_rows(sample, shape).values()])) - len(sample.records), 0)


class _Location(NamedTuple):
    """Where a record may stand: the element of its first value, and the smallest around that with the others too."""

    first: HtmlElement
    core: HtmlElement


def _labelled_rows(sample: Sample, shape: Shape) -> Rows:
    options = {at: _locations(sample, at, shape) for at in spread(range(len(sample.records)), _MAX_RECORDS)}
    # A value may be in a menu too. The list is where most of the records stand alike.
    models = next(filter(None, options.values()), [])
    locations = max((_locations_like(model, options) for model in models), key=len, default={})
    locations = {at: locations.get(at, own[0]) for at, own in options.items() if own}
    lines = [set(lineage(location.first)) for location in locations.values()]
    shared = {element for one, other in pairwise(lines) for element in one & other}
    return {at: row for at, location in locations.items() if (row := _row_at(location, shared)) is not None}


def _locations(sample: Sample, at: int, shape: Shape) -> list[_Location]:
    """Return the locations of a record, the likeliest first."""
    values: list[list[tuple[HtmlElement, float]]] = []
    for places in sample.record_places(at, shape):
        costs = [(element_of(place.node), place.cost) for place in places if place.node is not None]
        values += filter(None, [[(element, cost) for element, cost in costs if element.tag != "script"]])
    holders = [{above for element, _ in places for above in lineage(element)} for places in values]
    ranks: dict[_Location, tuple[float, int, float]] = {}
    for first, cost in values[0][:_MAX_PLACES] if values else ():
        core = next((element for element in lineage(first) if all(element in own for own in holders)), first)
        # A cost of 2 or more is that of a place away from the label's span, or deep inside a text.
        ranks.setdefault(_Location(first, core), (cost // 2, len(sample.scope.document.nodes_in(core)), cost))
    return sorted(ranks, key=ranks.__getitem__)


def _locations_like(model: _Location, options: Mapping[int, Sequence[_Location]]) -> dict[int, _Location]:
    chosen: dict[int, _Location] = {}
    for at, locations in options.items():
        alike = (
            location
            for location in locations
            if location not in chosen.values() and _is_placed_alike(location.first, model.first)
        )
        if location := next(alike, None):
            chosen[at] = location
    return chosen


def _row_at(location: _Location, shared: set[HtmlElement]) -> HtmlElement | None:
    """Return the lowest element that holds a record and is one of several. Those `shared` hold two records."""
    line = [element for element in lineage(location.first) if element not in shared]
    if location.core not in line:
        # A record that spans several siblings has no element of its own, and starts at that of its first value.
        return line[-1] if line else None
    below, above = line[: line.index(location.core)], line[line.index(location.core) :]
    if location.core is location.first:
        # A cell with one value is repeated within its row, and is no row itself.
        above = [element for element in above if element.tag not in ("td", "th")] or above
    repeated = (element for element in (*above, *reversed(below)) if _has_twin(element))
    return next(repeated, above[0] if shared else None)


def _has_twin(element: HtmlElement) -> bool:
    siblings = (*element.itersiblings(str(element.tag)), *element.itersiblings(str(element.tag), preceding=True))
    return any(_looks_alike(element, sibling) for sibling in siblings)


def _alike_rows(rows: Sequence[HtmlElement]) -> set[HtmlElement]:
    if not rows:
        return set()
    models = spread(rows, 3)
    return {
        *rows,
        *(
            element
            for element in rows[0].getroottree().iter(str(rows[0].tag))
            if any(_is_placed_alike(element, row) and _looks_alike(element, row) for row in models)
        ),
    }


def _is_placed_alike(first: HtmlElement, second: HtmlElement) -> bool:
    """Tell whether two elements are in the same container, or in containers that are set alike."""
    one, other = first.getparent(), second.getparent()
    while one is not other:
        if one is None or other is None or one.tag != other.tag:
            return False
        classes = _classes(one), _classes(other)
        if any(classes) and not set.intersection(*classes):
            return False
        one, other = one.getparent(), other.getparent()
    return True


def _looks_alike(first: HtmlElement, second: HtmlElement) -> bool:
    one, other = _inner_styles(first), _inner_styles(second)
    similarity = len(one & other) / len(one | other)
    return similarity >= (_SAME_STYLES / 2 if _classes(first) & _classes(second) else _SAME_STYLES)


def _classes(element: HtmlElement) -> set[str]:
    return set(element.get("class", "").split())


def _inner_styles(element: HtmlElement) -> set[tuple[str, str]]:
    """Return the tags and first classes inside an element."""
    inside = {(str(part.tag), part.get("class", "").partition(" ")[0]) for part in element.iterdescendants("*")}
    return inside or {(str(element.tag), "")}
