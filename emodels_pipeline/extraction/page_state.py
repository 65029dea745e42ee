"""One page on its way through the loop: what a wrapper says of it, what the model says, and who is believed."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

from emodels_pipeline.document import Document, Proof, Result, Value
from emodels_pipeline.extraction.baselines import Doubt, filled_columns
from emodels_pipeline.extraction.proofs import confidence_of, map_evidence
from emodels_pipeline.extraction.template import Template
from emodels_pipeline.fields.field import Field
from emodels_pipeline.metrics import Counts, answer_key, compare
from emodels_pipeline.wrappers.shapes import addressed, column_of
from emodels_pipeline.wrappers.wrapper import FieldReading

# How much less than sure will do where something else also casts doubt, or the model had no vote to help it.
MARGIN = 0.15
# Two lists are the same answer if this much of them is: of their values, or of their records' cells.
_SAME_LIST = 0.8
_SAME_TABLE = 0.95


def agree(first: Value, second: Value) -> bool:
    if first == second:
        return True
    if not filled_columns(first):
        return compare(first, second).f1 >= _SAME_LIST
    ours, theirs = _cells(first), _cells(second)
    return Counts((ours & theirs).total(), ours.total(), theirs.total()).f1 >= _SAME_TABLE


def _cells(table: Value) -> Counter[object]:
    return Counter((column_of(address), answer_key(text)) for address, text in addressed(table))


def _matches(value: Value, field: Field) -> bool:
    if isinstance(value, list):
        return all(_matches(part, field) for part in value)
    if isinstance(value, dict):
        return all(_matches(value.get(name), part) for name, part in field.fields)
    return value is None or not field.pattern or re.fullmatch(field.pattern, value) is not None


def _capped(proof: Proof, ceiling: float) -> Proof:
    return map_evidence(proof, lambda evidence: replace(evidence, confidence=min(evidence.confidence, ceiling)))


class PageState:
    """A readable page. `template` is the one that fits it best, if any does, and `prediction` is the model's result."""

    def __init__(self, document: Document) -> None:
        self.document = document
        self.template: Template | None = None
        self.readings: Mapping[str, FieldReading] = {}
        self.doubts: dict[str, Doubt] = {}
        self.prediction: Result | None = None
        self.amended: set[str] = set()
        self._yields = False

    def try_templates(self, templates: Sequence[Template]) -> None:
        """Take the first template that finds no doubt or else, of those that find most values, the fewest."""
        for template in templates:
            if self.is_settled:
                return
            readings = template.inspect(self.document)
            doubts = template.doubts(self.document, readings)
            found = sum(bool(reading.value) for reading in readings.values())
            missing = sum(doubt is Doubt.MISSING for doubt in doubts.values())
            if found > missing and (not self.template or len(doubts) < len(self.doubts)):
                self.template, self.readings, self.doubts = template, readings, doubts

    @property
    def is_settled(self) -> bool:
        return self.template is not None and not self.doubts

    @property
    def awaits_model(self) -> bool:
        return not self.is_settled and self.prediction is None

    @property
    def is_contested_only(self) -> bool:
        """Whether nothing but a spot check casts doubt on the wrapper."""
        return set(self.doubts.values()) == {Doubt.CONTESTED}

    @property
    def item(self) -> dict[str, Value]:
        """The wrapper's values."""
        return {name: reading.value for name, reading in self.readings.items()}

    def is_contested(self, name: str, prediction: Result) -> bool:
        """Tell whether the model is sure, or nearly, of another value than the wrapper's."""
        assert self.template, "only a wrapper's value can be contested"
        return self._is_read_otherwise(name, prediction, self.template.baselines[name].confident - MARGIN)

    def _is_read_otherwise(self, name: str, prediction: Result, least_confidence: float) -> bool:
        value, is_confident = prediction.item.get(name), confidence_of(prediction, name) >= least_confidence
        return bool(value) and is_confident and not agree(value, self.readings[name].value)

    def amend(self, name: str, value: Value, proof: Proof) -> None:
        """Replace one value of the model's."""
        assert self.prediction
        item, evidence = self.prediction.item, self.prediction.evidence
        self.amended.add(name)
        proofs: dict[str, Proof] = {field: own for field, own in (evidence | {name: proof}).items() if own}
        self.prediction = Result(self.document.url, item | {name: value}, proofs)

    def invalid_fields(self, types: Mapping[str, Field]) -> list[str]:
        """Return the fields whose value fails their pattern, which a wrapper file does not hold."""
        return [name for name, value in self.item.items() if not _matches(value, types[name])]

    def yield_to_model(self) -> None:
        """Let the model's answer, if it has read this page, replace every value that differs from it."""
        if self.template is None or self.prediction is None or self.prediction.error:
            return
        self._yields = True
        for name, value in self.item.items():
            if not agree(self.prediction.item.get(name) or None, value or None):
                self.doubts.setdefault(name, Doubt.CONTESTED if value else Doubt.MISSING)

    def overruled(self) -> dict[str, Doubt]:
        """Return the fields in which the model's answer replaces the wrapper's, and why."""
        if (prediction := self.prediction) is None or prediction.error:
            return {}
        return {name: doubt for name, doubt in self.doubts.items() if self._loses(name, doubt, prediction)}

    def _loses(self, name: str, doubt: Doubt, prediction: Result) -> bool:
        assert self.template
        # Where a field is often absent, the model is apt to offer whatever stands in its place.
        is_optional = doubt is Doubt.MISSING and not self.template.baselines[name].is_seldom_absent
        if (doubt.is_grave and not is_optional) or self._yields:
            return not agree(prediction.item.get(name), self.readings[name].value)
        if doubt is not Doubt.CONTESTED or name in self.amended:
            return self.is_contested(name, prediction)
        # With nothing else against the wrapper, a model that is only as sure as when it taught may just waver.
        return self._is_read_otherwise(name, prediction, self.template.baselines[name].surer)

    def result(self, thresholds: Mapping[str, float], nulls: Mapping[str, Value]) -> Result:
        """Return the wrapper's result with the model's corrections, or the model's where no wrapper fits."""
        if not self.template:
            assert self.prediction, "a page that fits no template is read by the model"
            return self.prediction
        baselines, overruled = self.template.baselines, set(self.overruled())
        wrapped, predicted = self.template.wrapper.result(self.document, self.readings), self.prediction or Result("")
        overruled |= nulls.keys() - baselines.keys()
        if self._yields:
            overruled |= {name for name in baselines if predicted.item.get(name) != wrapped.item[name]}
        kept = {name for name, usual in baselines.items() if usual.confidence >= thresholds.get(name, 0)}

        def value(name: str) -> Value:
            if name in overruled:
                return predicted.item.get(name)
            return wrapped.item[name] if name in kept and wrapped.item[name] else nulls[name]

        def proof(name: str) -> Proof:
            if name in overruled:
                return predicted.evidence.get(name)
            return _capped(wrapped.evidence.get(name), baselines[name].confidence) if name in kept else None

        item = {name: value(name) for name in nulls if name in baselines or name in predicted.item}
        return Result(self.document.url, item, lambda: {name: own for name in item if (own := proof(name))})
