"""Finding the rows of a list in the tree, from the places of all its records or of only some."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain, pairwise
from typing import NamedTuple, TypeAlias

from lxml.html import HtmlElement

from emodels_pipeline.wrappers.contract import FieldExample, spread
from emodels_pipeline.wrappers.dom.learner import propose
from emodels_pipeline.wrappers.dom.places import DomPlace, DomSample
from emodels_pipeline.wrappers.dom.routes import DomRoute, DomRouter
from emodels_pipeline.wrappers.dom.rules import DomRules, Rule
from emodels_pipeline.wrappers.dom.scope import DomScope
from emodels_pipeline.wrappers.nodes import element_of, lineage
from emodels_pipeline.wrappers.shapes import Address, Shape, addressed

_MAX_KEYS = 3
_MAX_RECORDS = 100
_MAX_PLACES = 24
_SAME_STYLES = 0.4

Rows: TypeAlias = dict[int, HtmlElement]
"""For the elements of a list label, by index, the element of the page that each was found in."""


class RowChoice(NamedTuple):
    """The rules for a list's rows, and each labelled record as a sample in its row."""

    rules: DomRules
    records: list[DomSample]


def tree_rows(name: str, shape: Shape, samples: Sequence[DomSample], *, partial: bool) -> Iterator[RowChoice]:
    """Try a few of the records' fields as the key that leads to their rows."""
    tried = []
    for key in _keys(samples):
        # Most keys lead to the same rows, and it is the rules that take long to learn.
        if (known := [_labelled_rows(sample, shape, key) for sample in samples]) in tried:
            continue
        tried.append(known)
        if rules := _row_rules(name, samples, known, partial=partial):
            records = []
            for sample, rows in zip(samples, known, strict=True):
                scopes = {scope.row: scope for scope in sample.scope.rows(rules.vote_on_rows(sample.scope))}
                records += [
                    sample.part(at, sample.records[at], scopes[row]) for at, row in rows.items() if row in scopes
                ]
            yield RowChoice(rules, records)


def unlabelled_rows(example: FieldExample, shape: Shape) -> int:
    """Count the rows of a page that look like those of a list's label, beyond as many as it has."""
    sample = DomSample(DomScope(example.document), example.label, example.spans)
    return max(len(_alike_rows([*_labelled_rows(sample, shape, _keys([sample])[0]).values()])) - len(sample.records), 0)


def _keys(samples: Sequence[DomSample]) -> list[Address]:
    """Return the fields that have the most different values, and so best tell the records apart."""
    values = dict.fromkeys(value for sample in samples for record in sample.records for value in addressed(record))
    return [key for key, _ in Counter(address for address, _ in values).most_common(_MAX_KEYS)]


def _row_rules(name: str, samples: Sequence[DomSample], known: Sequence[Rows], *, partial: bool) -> DomRules | None:
    """Select the known rows and little else but, if the labels are `partial`, the rows like them."""
    wanted = [_alike_rows([*rows.values()]) if partial else {*rows.values()} for rows in known]

    def routes(sample: DomSample, rows: Rows) -> Iterator[DomRoute]:
        router = DomRouter(sample.scope, name, sample.labels[:50], many=True, repeated=len(samples) > 1)
        for row in spread([*rows.values()], 3):
            yield from router.routes(DomPlace(row, 0))

    def fit(xpath: str) -> float:
        right = spare = 0
        for sample, labelled, rows in zip(samples, known, wanted, strict=True):
            selected = set(sample.scope.select(xpath)) if labelled or not partial else set()
            if partial and not selected >= set(labelled.values()):
                return 0
            unplaced = 0 if partial else len(sample.records) - len(rows)
            right, spare = right + len(selected & rows), spare + abs(len(selected - rows) - unplaced)
        # A spare row may be a heading that gives no values, so it counts for little.
        return right and right / (sum(map(len, wanted)) + spare / 2)

    fits = {}
    for route in propose(map(routes, samples, known)):
        with suppress(ValueError):  # It is past the limits on a stored XPath.
            fits[route] = fit(route.select)
    best = max(fits.values(), default=0)
    chosen: dict[str, Rule] = {}
    for route in sorted(fits, key=lambda route: (route.cost, route)):
        if fits[route] == best > 0:
            chosen.setdefault(route.basis, Rule(basis=route.basis, select=route.select))
    return DomRules(kind="dom", rules=tuple(chosen.values())) if chosen else None


class _Location(NamedTuple):
    """Where a record may stand: the element of its key, and the smallest around that with its other values too."""

    key: HtmlElement
    core: HtmlElement


def _labelled_rows(sample: DomSample, shape: Shape, key: Address) -> Rows:
    indexes = spread(range(len(sample.records)), _MAX_RECORDS)
    options = {at: _locations(sample, at, shape, key) for at in indexes}
    # A value may be in a menu too. The list is where most of the records stand alike.
    models = next(filter(None, options.values()), [])
    locations = max((_locations_like(model, options) for model in models), key=len, default={})
    locations = {at: locations.get(at, own[0]) for at, own in options.items() if own}
    lines = [set(lineage(location.key)) for location in locations.values()]
    shared = {element for one, other in pairwise(lines) for element in one & other}
    shared.update(() if sample.scope.row is None else lineage(sample.scope.row))
    return {at: row for at, location in locations.items() if (row := _row_at(location, shared)) is not None}


def _locations(sample: DomSample, at: int, shape: Shape, key: Address) -> list[_Location]:
    """Return the locations of a record, the likeliest first."""
    values: list[list[tuple[HtmlElement, float]]] = []
    for _, places in sorted(sample.record_places(at, shape).items(), key=lambda entry: entry[0] != key):
        costs = [(element_of(place.node), place.cost) for place in places if place.node is not None]
        values += filter(None, [[(element, cost) for element, cost in costs if element.tag != "script"]])
    holders = [{above for element, _ in places for above in lineage(element)} for places in values]
    ranks: dict[_Location, tuple[float, int, float]] = {}
    for anchor, cost in values[0][:_MAX_PLACES] if values else ():
        core = next((element for element in lineage(anchor) if all(element in own for own in holders)), anchor)
        # A cost of 2 or more is that of a place away from the label's span, or deep inside a text.
        ranks.setdefault(_Location(anchor, core), (cost // 2, len(sample.scope.document.nodes_in(core)), cost))
    return sorted(ranks, key=ranks.__getitem__)


def _locations_like(model: _Location, options: Mapping[int, Sequence[_Location]]) -> dict[int, _Location]:
    chosen: dict[int, _Location] = {}
    for at, locations in options.items():
        alike = (
            location
            for location in locations
            if location not in chosen.values() and _is_placed_alike(location.key, model.key)
        )
        if location := next(alike, None):
            chosen[at] = location
    return chosen


def _row_at(location: _Location, shared: set[HtmlElement]) -> HtmlElement | None:
    """Return the lowest element that holds a record and is one of several. Those `shared` hold two records."""
    line = [element for element in lineage(location.key) if element not in shared]
    if location.core not in line:
        # A record that spans several siblings has no element of its own, and stands at that of its key.
        return line[-1] if line else None
    below, above = line[: line.index(location.core)], line[line.index(location.core) :]
    if location.core is location.key:
        # A cell with one value is repeated within its row, and is no row itself.
        above = [element for element in above if element.tag not in ("td", "th")] or above
    repeated = (element for element in (*above, *reversed(below)) if _has_twin(element))
    return next(repeated, above[0] if shared else None)


def _has_twin(element: HtmlElement) -> bool:
    siblings = chain(element.itersiblings(str(element.tag)), element.itersiblings(str(element.tag), preceding=True))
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
