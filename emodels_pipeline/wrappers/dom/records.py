"""Learning `dom` rules for any shape: records field by field, and lists of records by first finding their rows."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import cast

from lxml.html import HtmlElement

from emodels_pipeline.document import Value
from emodels_pipeline.wrappers.contract import Example, FitError, hits_in, spread
from emodels_pipeline.wrappers.dom.learner import MAX_RULES, Sample, learn_values, propose
from emodels_pipeline.wrappers.dom.places import Place
from emodels_pipeline.wrappers.dom.routes import Route, Router
from emodels_pipeline.wrappers.dom.rules import DomRules, Rule, Scope
from emodels_pipeline.wrappers.haystack import closeness
from emodels_pipeline.wrappers.nodes import Node, element_of
from emodels_pipeline.wrappers.shapes import EACH, Column, Shape, addressed, column_of

_MAX_KEYS = 3

Rows = dict[int, HtmlElement]
"""For the elements of a list label, by index, the element of the page that each was found in."""


def learn_dom(name: str, shape: Shape, examples: Sequence[Example]) -> DomRules:
    rules = _learn(name, shape, [Sample(Scope(example.view), example.label, example.spans) for example in examples])
    if rules is None:
        raise FitError(next(example for example in examples if example.label), "no rule leads to the labelled values")
    return rules


def _learn(name: str, shape: Shape, samples: Sequence[Sample]) -> DomRules | None:
    if not any(sample.label for sample in samples):
        return None
    if shape.type == "record":
        parts = {
            key: rules
            for key, part in shape.parts.items()
            if (rules := _learn(key, part, [_field(sample, key) for sample in samples]))
        }
        return DomRules(kind="dom", parts=parts) if parts else None
    if shape.each.parts:
        return _learn_rows(name, shape, samples)
    return learn_values(name, shape, samples)


def _field(sample: Sample, key: str) -> Sample:
    return sample.part(key, sample.label.get(key) if isinstance(sample.label, dict) else None)


def _records(sample: Sample) -> list[Value]:
    return sample.label if isinstance(sample.label, list) else []


def _learn_rows(name: str, shape: Shape, samples: Sequence[Sample]) -> DomRules | None:
    """Try a few columns as the key that leads to the rows, until one gives all the records."""
    best, best_fit = None, 0.0
    expected = sum(len(sample.labels) for sample in samples)
    for key in _keys(shape.each, samples):
        if (rules := _learn_rows_by(key, name, shape, samples)) is None:
            continue
        right = given = 0
        for sample in samples:
            values = Counter(hit.value for hit in hits_in(rules.read_in(sample.scope, shape)))
            right, given = right + (values & Counter(sample.labels)).total(), given + values.total()
        if (fit := 2 * right / (given + expected)) > best_fit or best is None:
            best, best_fit = rules, fit
        if best_fit == 1:
            break
    return best


def _first_in(record: Value, column: Column) -> str | None:
    return next((label for address, label in addressed(record) if column_of(address) == column), None)


def _keys(record: Shape, samples: Sequence[Sample]) -> list[Column]:
    """Rank the columns that every record has once, and that differ between records, first."""

    def merit(column: Column) -> tuple[bool, int, int]:
        labels = [label for sample in samples for part in _records(sample) if (label := _first_in(part, column))]
        return EACH not in column, len(labels), len(set(labels))

    return sorted(record.columns(), key=merit, reverse=True)[:_MAX_KEYS]


def _learn_rows_by(key: Column, name: str, shape: Shape, samples: Sequence[Sample]) -> DomRules | None:
    anchors = _anchors(key, shape.each, samples)
    height = _height(anchors, shape.each, samples)
    if height is None:
        return None
    known = [{at: _ancestor(anchor, height) for at, anchor in found.items()} for found in anchors]
    trials = []
    for route in propose(
        _routes(name, sample, rows, len(samples) > 1) for sample, rows in zip(samples, known, strict=True)
    ):
        if route.basis != "json-ld" and (fit := _row_fit(route.select, shape.each, samples, known)):
            trials.append((-fit, route.cost, route))
    if not trials:
        return None
    trials.sort()
    chosen: dict[str, Rule] = {}
    for negated_fit, _, route in trials:
        if negated_fit == trials[0][0]:
            chosen.setdefault(route.basis, Rule(basis=route.basis, select=route.select))
    row_rules = DomRules(kind="dom", rules=tuple(chosen.values())[:MAX_RULES])
    parts: list[Sample] = []
    for sample, rows in zip(samples, known, strict=True):
        scopes = sample.scope.rows(row_rules.vote_on_rows(sample.scope))
        parts += (sample.part(at, _records(sample)[at], scope) for at, scope in _pair(sample, scopes, rows, shape.each))
    each = _learn(name, shape.each, parts)
    return each and row_rules.model_copy(update={"parts": {EACH: each}})


def _anchors(key: Column, record: Shape, samples: Sequence[Sample]) -> list[Rows]:
    """Find the element that holds each record's key, by learning the keys as a plain list."""
    keys = [
        [(at, label) for at, part in enumerate(_records(sample)) if (label := _first_in(part, key))]
        for sample in samples
    ]
    shape = Shape(type="list", parts={EACH: record.at(key)})
    lists = [Sample(sample.scope, [label for _, label in own], {}) for sample, own in zip(samples, keys, strict=True)]
    rules = learn_values(key[-1], shape, lists)
    anchors = []
    for sample, own in zip(samples, keys, strict=True):
        hits = [*hits_in(rules.read_in(sample.scope, shape))] if rules else []
        found, start = {}, 0
        for at, label in own:
            index = next((index for index in range(start, len(hits)) if closeness(label, hits[index].value)), None)
            if index is not None and (node := hits[index].node) is not None:
                found[at], start = element_of(node), index + 1
        anchors.append(found)
    return anchors


def _height(anchors: Sequence[Rows], record: Shape, samples: Sequence[Sample]) -> int | None:
    """Return how far rows are above their keys: far enough to hold a whole record, but never two."""
    needed, allowed = 0, None
    for sample, found in zip(samples, anchors, strict=True):
        keys_below = Counter(element for anchor in found.values() for element in (anchor, *anchor.iterancestors()))
        for at, anchor in spread([*found.items()], 20):
            line = [element for element in (anchor, *anchor.iterancestors()) if keys_below[element] == 1]
            if sample.scope.row in line:
                line = line[: line.index(sample.scope.row)]
            allowed = len(line) - 1 if allowed is None else min(allowed, len(line) - 1)
            for holders in _holders(sample, at, record):
                needed = max(needed, next((up for up, element in enumerate(line) if element in holders), len(line)))
    return None if allowed is None or allowed < 0 else min(needed, allowed)


def _holders(sample: Sample, at: int, record: Shape) -> Iterator[set[HtmlElement]]:
    """Yield, for each value of a record that is on the page, all the elements that hold it."""
    for address, label in spread([*addressed(_records(sample)[at])], 12):
        places = sample.places((at, *address), label, record.at(column_of(address)))
        if elements := [element_of(place.node) for place in places if place.node is not None]:
            yield {above for element in elements for above in (element, *element.iterancestors())}


def _ancestor(element: HtmlElement, height: int) -> HtmlElement:
    return [element, *element.iterancestors()][: height + 1][-1]


def _routes(name: str, sample: Sample, rows: Rows, repeated: bool) -> Iterator[Route]:
    router = Router(sample.scope, name, sample.labels[:50], many=True, repeated=repeated)
    for row in spread([*rows.values()], 3):
        yield from router.routes(Place(row, 0))


def _row_fit(xpath: str, record: Shape, samples: Sequence[Sample], known: Sequence[Rows]) -> float:
    """Score a selection of rows. A spare row may be a heading that gives no values, so it counts for little."""
    right = spare = 0
    for sample, rows in zip(samples, known, strict=True):
        try:
            selected: list[Node] = sample.scope.select(xpath)
        except ValueError:  # It is past the limits on a stored XPath.
            return 0
        paired = len(_pair(sample, sample.scope.rows(selected), rows, record))
        right, spare = right + paired, spare + len(selected) - paired
    return right and right / (sum(len(_records(sample)) for sample in samples) + spare / 2)


def _pair(sample: Sample, scopes: list[Scope], known: Rows, record: Shape) -> list[tuple[int, Scope]]:
    """Give each record its row: the one with its key, or if it has none the next that holds one of its values."""
    indexes = {cast(HtmlElement, scope.row): index for index, scope in enumerate(scopes)}
    taken = set(known.values())
    pairs, start = [], 0
    for at in range(len(_records(sample))):
        if at in known:
            index = indexes.get(known[at])
        else:
            holders = set().union(*_holders(sample, at, record)) - taken
            index = min((indexes[row] for row in holders if indexes.get(row, -1) >= start), default=None)
        if index is not None:
            pairs.append((at, scopes[index]))
            start = index + 1
    return pairs
