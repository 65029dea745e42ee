"""One page on its way through the loop: what a wrapper says of it, what the model says, and who is believed."""

import re
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property

from emodels_pipeline.document import Document, Proof, Result, Value
from emodels_pipeline.document.nested import mapped
from emodels_pipeline.extraction.proofs import confidence_of
from emodels_pipeline.extraction.readers import ModelReader
from emodels_pipeline.extraction.teaching import agree
from emodels_pipeline.extraction.template import NULL, Doubt, Template
from emodels_pipeline.fields.field import Field
from emodels_pipeline.wrappers.wrapper import FieldReading

# The model is confident at this, or at what it had when it taught the field. Beside another doubt, less will do.
_CONFIDENT, _MARGIN, _GAIN = 0.9, 0.15, 0.05


class PageState:
    """`template` is the one that fits the page best, if any does.

    `prediction` is the model's result, in which the template's slots may have `amended` some fields.
    """

    def __init__(self, document: Document, model: ModelReader) -> None:
        self.document, self._model = document, model
        self.template: Template | None = None
        self.readings: Mapping[str, FieldReading] = {}
        self.doubts: dict[str, Doubt] = {}
        self.prediction: Result | None = None
        self.amended: set[str] = set()

    def try_template(self, template: Template) -> None:
        """Take a template if it finds most values, with fewer doubts than the one before it."""
        if self.is_settled:
            return
        readings = template.wrapper.inspect(self.document)
        doubts = dict.fromkeys(readings, Doubt.NOVELTY) if template.is_strange(self.document) else {}
        for name, usual in template.baselines.items():
            is_valid = _matches(readings[name].value, self._model.types[name])
            if doubt := usual.doubt(readings[name]) if is_valid else Doubt.KIND:
                doubts[name] = doubt
        found = sum(bool(reading.value) for reading in readings.values())
        lost = sum(doubt is Doubt.MISSING and NULL not in template.baselines[at].seen for at, doubt in doubts.items())
        if found > lost and (not self.template or len(doubts) < len(self.doubts)):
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

    @cached_property
    def shows_item(self) -> bool:
        return self._model.finish(self.document, self.result())[1]

    def amend(self, amendment: Result) -> None:
        """Replace one value of the model's, unless the new one has less confidence than is asked for."""
        assert self.prediction
        ((name, value),) = amendment.item.items()
        if not value or confidence_of(amendment, name) >= self._model.thresholds.get(name, 0):
            self.amended.add(name)
            others = {field: proof for field, proof in self.prediction.evidence.items() if field != name}
            self.prediction = Result(amendment.url, self.prediction.item | amendment.item, others | amendment.evidence)

    def overruled(self) -> dict[str, Doubt]:
        """Return the fields in which the model's answer replaces the wrapper's, and why."""
        prediction = self.prediction
        return {name: why for name, why in self.doubts.items() if prediction and self.loses(name, why, prediction)}

    def loses(self, name: str, doubt: Doubt, prediction: Result) -> bool:
        """Tell whether the model outweighs the wrapper. After a slight doubt, it must be confident of a value."""
        assert self.template, "only a wrapper's value can lose"
        usual, value = self.template.baselines[name], prediction.item.get(name)
        if prediction.error or agree(value, self.readings[name].value):
            return False
        # With nothing else against the wrapper, a model that is only as confident as when it taught may just waver.
        if doubt is Doubt.CONTESTED and name not in self.amended:
            return bool(value) and confidence_of(prediction, name) >= min(usual.confidence + _GAIN, _CONFIDENT)
        # Where a field may be absent, the model is apt to offer whatever stands in its place.
        if doubt in (Doubt.NOVELTY, Doubt.CONTESTED) or (doubt is Doubt.MISSING and NULL in usual.seen):
            enough = min(usual.confidence or _CONFIDENT, _CONFIDENT) - _MARGIN
            return bool(value) and confidence_of(prediction, name) >= enough
        return True

    def result(self) -> Result:
        """Return the wrapper's result with the model's corrections, or the model's where no wrapper fits."""
        predicted = self.prediction or Result("")
        if not self.template:
            return predicted
        wrapped, overruled = self.template.wrapper.result(self.document, self.readings), self.overruled()
        # A wrapper's values are no more confident than the model's were when it taught them.
        ceilings = {
            name: usual.confidence
            for name, usual in self.template.baselines.items()
            if wrapped.item[name] and name not in overruled and usual.confidence >= self._model.thresholds.get(name, 0)
        }

        def evidence() -> dict[str, Proof]:
            proofs = {name: _capped(wrapped.evidence.get(name), ceiling) for name, ceiling in ceilings.items()}
            proofs |= {name: predicted.evidence.get(name) for name in overruled}
            return {name: proof for name in wrapped.item if (proof := proofs.get(name))}

        values = {name: wrapped.item[name] for name in ceilings} | {name: predicted.item[name] for name in overruled}
        return Result(self.document.url, self._model.nulls() | values, evidence)


def _matches(value: Value, field: Field) -> bool:
    """Tell whether a value fits its field's pattern, which a wrapper file does not hold."""
    if isinstance(value, list):
        return all(_matches(part, field) for part in value)
    if isinstance(value, dict):
        return all(_matches(value.get(name), part) for name, part in field.fields)
    return value is None or not field.pattern or re.fullmatch(field.pattern, value) is not None


def _capped(proof: Proof, ceiling: float) -> Proof:
    return mapped(proof, lambda evidence: replace(evidence, confidence=min(evidence.confidence, ceiling)))
