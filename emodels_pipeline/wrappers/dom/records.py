"""Learning `dom` rules for any shape: records field by field, and lists of records by first finding their rows."""

from collections import Counter
from collections.abc import Sequence
from itertools import chain

from emodels_pipeline.metrics import Counts
from emodels_pipeline.wrappers.contract import FieldExample, FitError, hits_in
from emodels_pipeline.wrappers.dom.learner import learn_values
from emodels_pipeline.wrappers.dom.places import DomSample
from emodels_pipeline.wrappers.dom.rows import tree_rows
from emodels_pipeline.wrappers.dom.rules import DomRules
from emodels_pipeline.wrappers.dom.scope import DomScope
from emodels_pipeline.wrappers.dom.script_rows import script_rows
from emodels_pipeline.wrappers.shapes import EACH, Shape


def learn_dom(name: str, shape: Shape, examples: Sequence[FieldExample]) -> DomRules:
    samples = [DomSample(DomScope(example.document), example.label, example.spans) for example in examples]
    rules = _learn_rows(name, shape, samples, partial=True) if examples[0].partial else None
    if (rules := rules or _learn(name, shape, samples)) is None:
        raise FitError(next(example for example in examples if example.label), "no rule leads to the labelled values")
    return rules


def _learn(name: str, shape: Shape, samples: Sequence[DomSample]) -> DomRules | None:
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
        return _learn_rows(name, shape, samples, partial=False)
    return learn_values(name, shape, samples)


def _field(sample: DomSample, key: str) -> DomSample:
    return sample.part(key, sample.label.get(key) if isinstance(sample.label, dict) else None)


def _learn_rows(name: str, shape: Shape, samples: Sequence[DomSample], *, partial: bool) -> DomRules | None:
    """Take the rows from the tree, unless those in a script give more of the labelled values."""
    best, best_score = None, -1.0
    choices = chain(tree_rows(name, shape, samples, partial=partial), script_rows(shape, samples, partial=partial))
    for choice in choices:
        if (each := _learn(name, shape.each, choice.records)) is None:
            continue
        rules = choice.rules.model_copy(update={"parts": {EACH: each}})
        counts = _counts(rules, shape, samples)
        if (score := counts.recall if partial else counts.f1) > best_score:
            best, best_score = rules, score
        if best_score == 1:
            break
    return best


def _counts(rules: DomRules, shape: Shape, samples: Sequence[DomSample]) -> Counts:
    total = Counts()
    for sample in samples:
        values = Counter(hit.value for hit in hits_in(rules.read_in(sample.scope, shape)))
        total += Counts((values & Counter(sample.labels)).total(), values.total(), len(sample.labels))
    return total
