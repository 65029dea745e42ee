"""Learning `dom` rules for any shape: records field by field, and lists of records by first finding their rows."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import cast

from lxml.html import HtmlElement

from emodels_pipeline.document import Value
from emodels_pipeline.metrics import Counts
from emodels_pipeline.wrappers.contract import Example, FitError, hits_in, spread
from emodels_pipeline.wrappers.dom.learner import learn_values
from emodels_pipeline.wrappers.dom.partial import choose_partial_rows
from emodels_pipeline.wrappers.dom.places import Sample
from emodels_pipeline.wrappers.dom.rows import RowChoice, Rows, best_row_rules, row_routes
from emodels_pipeline.wrappers.dom.rules import DomRules
from emodels_pipeline.wrappers.dom.scope import Scope
from emodels_pipeline.wrappers.dom.script_rows import choose_script_rows
from emodels_pipeline.wrappers.haystack import closeness
from emodels_pipeline.wrappers.nodes import element_of, lineage
from emodels_pipeline.wrappers.shapes import EACH, Column, Shape, addressed, column_of

_MAX_KEYS = 3


def learn_dom(name: str, shape: Shape, examples: Sequence[Example]) -> DomRules:
    samples = [Sample(Scope(example.document), example.label, example.spans) for example in examples]
    rules = _learn_partial(name, shape, samples) if shape.is_list and examples[0].partial else None
    if (rules := rules or _learn(name, shape, samples)) is None:
        raise FitError(next(example for example in examples if example.label), "no rule leads to the labelled values")
    return rules


def _learn_partial(name: str, shape: Shape, samples: Sequence[Sample]) -> DomRules | None:
    """Take the rows from the tree, unless a script has more of the labelled values."""
    choices = [choose_partial_rows(name, shape, samples), choose_script_rows(shape, samples, partial=True)]
    learned = [rules for choice in choices if (rules := _with_columns(choice, name, shape))]
    return max(learned, key=lambda rules: _counts(rules, shape, samples).recall, default=None)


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


def _learn_rows(name: str, shape: Shape, samples: Sequence[Sample]) -> DomRules | None:
    best, best_f1 = None, -1.0
    tried = []
    for choice in filter(None, _row_choices(name, shape, samples)):
        # Most keys lead to the same rows, and it is the columns that take long to learn.
        if (rows := (choice.rules, len(choice.records))) in tried:
            continue
        tried.append(rows)
        rules = _with_columns(choice, name, shape)
        if rules and (f1 := _counts(rules, shape, samples).f1) > best_f1:
            best, best_f1 = rules, f1
        if best_f1 == 1:
            break
    return best


def _row_choices(name: str, shape: Shape, samples: Sequence[Sample]) -> Iterator[RowChoice | None]:
    """Try a few columns as the key that leads to the rows, and then the scripts."""
    if not any(sample.scope.data for sample in samples):
        yield from (_rows_by(key, name, shape, samples) for key in _keys(shape.each, samples))
    yield choose_script_rows(shape, samples, partial=False)


def _with_columns(choice: RowChoice | None, name: str, shape: Shape) -> DomRules | None:
    if choice is None or (each := _learn(name, shape.each, choice.records)) is None:
        return None
    return choice.rules.model_copy(update={"parts": {EACH: each}})


def _counts(rules: DomRules, shape: Shape, samples: Sequence[Sample]) -> Counts:
    total = Counts()
    for sample in samples:
        values = Counter(hit.value for hit in hits_in(rules.read_in(sample.scope, shape)))
        total += Counts((values & Counter(sample.labels)).total(), values.total(), len(sample.labels))
    return total


def _first_in(record: Value, column: Column) -> str | None:
    return next((label for address, label in addressed(record) if column_of(address) == column), None)


def _keys(record: Shape, samples: Sequence[Sample]) -> list[Column]:
    """Rank the columns that every record has once, and that differ between records, first."""

    def merit(column: Column) -> tuple[bool, int, int]:
        labels = [label for sample in samples for part in sample.records if (label := _first_in(part, column))]
        return EACH not in column, len(labels), len(set(labels))

    return sorted(record.columns(), key=merit, reverse=True)[:_MAX_KEYS]


def _rows_by(key: Column, name: str, shape: Shape, samples: Sequence[Sample]) -> RowChoice | None:
    anchors = _anchors(key, shape.each, samples)
    height = _height(anchors, shape, samples)
    if height is None:
        return None
    known = [{at: lineage(anchor)[: height + 1][-1] for at, anchor in found.items()} for found in anchors]
    rules = best_row_rules(row_routes(name, samples, known), lambda xpath: _row_fit(xpath, shape, samples, known))
    if rules is None:
        return None
    records: list[Sample] = []
    for sample, rows in zip(samples, known, strict=True):
        scopes = sample.scope.rows(rules.vote_on_rows(sample.scope))
        records += (sample.part(at, sample.records[at], scope) for at, scope in _pair(sample, scopes, rows, shape))
    return RowChoice(rules, records)


def _anchors(key: Column, record: Shape, samples: Sequence[Sample]) -> list[Rows]:
    """Find the element that holds each record's key, by learning the keys as a plain list."""
    keys = [
        [(at, label) for at, part in enumerate(sample.records) if (label := _first_in(part, key))] for sample in samples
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


def _height(anchors: Sequence[Rows], shape: Shape, samples: Sequence[Sample]) -> int | None:
    """Return how far rows are above their keys: far enough to hold a whole record, but never two."""
    needed, allowed = 0, None
    for sample, found in zip(samples, anchors, strict=True):
        keys_below = Counter(element for anchor in found.values() for element in lineage(anchor))
        for at, anchor in spread([*found.items()], 20):
            line = [element for element in lineage(anchor) if keys_below[element] == 1]
            if sample.scope.row in line:
                line = line[: line.index(sample.scope.row)]
            allowed = len(line) - 1 if allowed is None else min(allowed, len(line) - 1)
            for holders in _holders(sample, at, shape):
                needed = max(needed, next((up for up, element in enumerate(line) if element in holders), len(line)))
    return None if allowed is None or allowed < 0 else min(needed, allowed)


def _holders(sample: Sample, at: int, shape: Shape) -> Iterator[set[HtmlElement]]:
    """Yield, for each value of a record that is on the page, all the elements that hold it."""
    for places in sample.record_places(at, shape):
        if elements := [element_of(place.node) for place in places if place.node is not None]:
            yield {above for element in elements for above in lineage(element)}


def _row_fit(xpath: str, shape: Shape, samples: Sequence[Sample], known: Sequence[Rows]) -> float:
    """Score a selection of rows. A spare row may be a heading that gives no values, so it counts for little."""
    right = spare = 0
    for sample, rows in zip(samples, known, strict=True):
        selected = sample.scope.select(xpath)
        paired = len(_pair(sample, sample.scope.rows(selected), rows, shape))
        right, spare = right + paired, spare + len(selected) - paired
    return right and right / (sum(len(sample.records) for sample in samples) + spare / 2)


def _pair(sample: Sample, scopes: list[Scope], known: Rows, shape: Shape) -> list[tuple[int, Scope]]:
    """Give each record its row: the one with its key, or if it has none the next that holds one of its values."""
    indexes = {cast(HtmlElement, scope.row): index for index, scope in enumerate(scopes)}
    taken = set(known.values())
    pairs, start = [], 0
    for at in range(len(sample.records)):
        if at in known:
            index = indexes.get(known[at])
        else:
            holders = set().union(*_holders(sample, at, shape)) - taken
            index = min((indexes[row] for row in holders if indexes.get(row, -1) >= start), default=None)
        if index is not None:
            pairs.append((at, scopes[index]))
            start = index + 1
    return pairs
