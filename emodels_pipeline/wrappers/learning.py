"""Learning a wrapper of a named kind, or of the kind that cross-validation picks for each field."""

import functools
import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import zip_longest
from typing import NamedTuple, get_args

from emodels_pipeline.document import Document, LabelledPage, Value
from emodels_pipeline.errors import EmodelsError, UsageError, unknown
from emodels_pipeline.fields.field import Field
from emodels_pipeline.metrics import Counts, compare, elements
from emodels_pipeline.wrappers.classic.softmealy import learn_multi_pass, learn_single_pass
from emodels_pipeline.wrappers.classic.stalker import learn_stalker
from emodels_pipeline.wrappers.classic.wien import WienClass, learn_wien
from emodels_pipeline.wrappers.contract import FieldExample, FitError, value_of
from emodels_pipeline.wrappers.dom.learner import learn_dom
from emodels_pipeline.wrappers.dom.rows import unlabelled_rows_hint
from emodels_pipeline.wrappers.examples import TrainingPage, examples_of, quote
from emodels_pipeline.wrappers.shapes import Shape
from emodels_pipeline.wrappers.wrapper import AnyRules, FieldRules, Wrapper

_LEARNERS: dict[str, Callable[[str, Shape, Sequence[FieldExample]], AnyRules]] = {
    "dom": learn_dom,
    "wien": functools.partial(learn_wien, get_args(WienClass)),
    **{kind: functools.partial(learn_wien, [kind]) for kind in get_args(WienClass)},
    "softmealy": learn_single_pass,
    "softmealy-multi": learn_multi_pass,
    "stalker": learn_stalker,
}
KINDS = ("auto", *_LEARNERS)

# In the order in which they win a tie. `wien` stands for its six classes.
_CONTENDERS = ("dom", "wien", "stalker", "softmealy", "softmealy-multi")
MAX_PAGES = 50
_MAX_FOLDS = 3
# Only `dom` has spare rules for when a site changes, so another kind must beat it by this much F1.
_DOM_MARGIN = 0.01


def learn(
    examples: Sequence[LabelledPage],
    kind: str = "auto",
    *,
    types: Mapping[str, Field] | None = None,
    strict: bool = True,
    partial: bool = False,
    documents: Iterable[Document] = (),
) -> Wrapper:
    """Learn a wrapper from labelled pages of one template.

    `types` says how fields are spelled, which is otherwise inferred. Unless `strict`, a label that is not on its
    page is ignored and a field that nothing fits is always null, where either would be an `EmodelsError`. With
    `partial`, a list's labels are only some of its rows, and those that look like them are read too. Pages that
    are among the `documents` are not parsed again.
    """
    kind = kind.strip().lower()
    if kind not in KINDS:
        raise unknown("wrapper kind", kind, KINDS)
    if partial and kind not in ("auto", "dom"):
        raise UsageError(f"A {kind} wrapper needs every row of a list. With --partial, use the kind dom or auto.")
    parsed = {document.page: document for document in documents}
    pages = [
        TrainingPage(one, parsed.get(one.page) or Document(one.page), one.page.url or f"number {number}")
        for number, one in enumerate(examples, 1)
        if one.labels
    ]
    if not pages:
        raise UsageError('No page has labels. Give pages with `labels`, such as {"price": "4.20"}.')
    pages.sort(key=lambda one: (one.document.url, one.labelled.page.body, json.dumps(dict(one.labelled.labels))))
    fields = {}
    for name in dict.fromkeys(name for page in pages[:MAX_PAGES] for name in page.labelled.labels):
        shape, own = examples_of(name, pages[:MAX_PAGES], (types or {}).get(name), strict=strict, partial=partial)
        hint = unlabelled_rows_hint(shape, own) if strict and shape.is_list and not partial else ""
        try:
            fields[name] = _FieldLearner(name, shape, own).learn("dom" if partial and shape.is_list else kind, hint)
        except FitError as error:
            if strict:
                which, advice = ("", "") if kind == "auto" else (f"{kind} ", ", or try the kind auto")
                raise EmodelsError(
                    f"No {which}wrapper fits the field {name!r} on the page {error.example.name}: {error}. "
                    f"Check that the labels are right and the pages have one template{advice}.{hint}"
                ) from error
            fields[name] = FieldRules(shape=shape, pages=len(own), note="Nothing fits its labels.")
    return Wrapper(fields=fields)


class _FieldLearner(NamedTuple):
    name: str
    shape: Shape
    examples: Sequence[FieldExample]

    def learn(self, kind: str, hint: str) -> FieldRules:
        if not any(example.label for example in self.examples):
            return FieldRules(shape=self.shape, pages=len(self.examples), note="No example has a value.")
        rules, note = self._choose() if kind == "auto" else (self._fit(kind), "")
        if misread := [example.name for example in self.examples if self._counts(rules, [example]).f1 < 1]:
            note += f" It differs from the labels of {', '.join(misread[:3])}{', ...' * (len(misread) > 3)}."
        pages, note = len(self.examples), (note + hint).lstrip()
        return FieldRules(shape=self.shape, rules=rules, pages=pages, right=pages - len(misread), note=note)

    def _fit(self, kind: str) -> AnyRules:
        """Learn rules and run them. A classic kind must give every label, and `dom` half of them."""
        rules = _LEARNERS[kind](*self)
        wrong = [example for example in self.examples if self._counts(rules, [example]).f1 < 1]
        if wrong and (kind != "dom" or self._counts(rules, self.examples).recall < 0.5):
            example = max(wrong, key=lambda example: bool(example.label))
            values = example.label, value_of(rules.read(example.document, self.shape), self.shape)
            pairs = zip_longest(*map(elements, values))
            label, answer = next((pair for pair in pairs if compare(*pair).f1 < 1), values)
            raise FitError(example, f"the best rules give {quote(answer)} where the label is {quote(label)}")
        return rules

    def _counts(self, rules: AnyRules | None, examples: Sequence[FieldExample]) -> Counts:
        total = Counts()
        for example in examples:
            answer = value_of(rules.read(example.document, self.shape) if rules else None, self.shape)
            counts = compare(_without_zeros(example.label, self.shape), _without_zeros(answer, self.shape))
            total += replace(counts, given=counts.right) if example.partial else counts
        return total

    def _choose(self) -> tuple[AnyRules, str]:
        """Return the rules of the kind that best reads pages that it did not learn from, and a note of the contest."""
        fitted, scores, errors = {}, {}, []
        can_fold = sum(bool(example.label) for example in self.examples) > 1
        for kind in _CONTENDERS:
            try:
                fitted[kind] = self._fit(kind)
            except FitError as error:
                errors.append(error)
                continue
            scores[kind] = (self._cross_validate(kind) if can_fold else self._counts(fitted[kind], self.examples)).f1
            if scores[kind] > 1 - _DOM_MARGIN:
                break
        if not scores:
            raise errors[0]
        # One value more is luck, unless it makes the score perfect.
        luck = 0 if max(scores.values()) == 1 else 1 / sum(len(elements(example.label)) for example in self.examples)
        winner = max(scores, key=lambda kind: scores[kind] + (_DOM_MARGIN + luck) * (kind == "dom"))
        measure = "cross-validated F1" if can_fold else "F1 on the one example"
        return fitted[winner], f"Chosen by {measure}: " + ", ".join(f"{k} {f1:.2f}" for k, f1 in scores.items()) + "."

    def _cross_validate(self, kind: str) -> Counts:
        """Deal the examples into folds, each of which leaves some value to learn from, and read each by the others."""
        dealt, total = sorted(self.examples, key=lambda example: not example.label), Counts()
        for fold in (dealt[first::_MAX_FOLDS] for first in range(min(len(dealt), _MAX_FOLDS))):
            rules = None
            with suppress(FitError):
                rules = _LEARNERS[kind](self.name, self.shape, [one for one in self.examples if one not in fold])
            total += self._counts(rules, fold)
        return total


def _without_zeros(value: Value, shape: Shape) -> Value:
    """Drop the zeros that end a number, since the label 49 is the page's 49.00. The text 1.10 is not 1.1."""
    if isinstance(value, list):
        return [_without_zeros(part, shape.each) for part in value]
    if isinstance(value, dict):
        return {key: _without_zeros(part, shape.parts[key]) for key, part in value.items()}
    return value.rstrip("0").rstrip(".") if shape.type in ("number", "price") and value and "." in value else value
