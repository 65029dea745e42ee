"""Learning a wrapper of a named kind, or of the kind that cross-validation picks for each field."""

import functools
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import get_args

from emodels_pipeline.document import Document, LabelledPage, Value
from emodels_pipeline.errors import EmodelsError, UsageError, unknown
from emodels_pipeline.fields.field import Field
from emodels_pipeline.metrics import Counts, compare, elements
from emodels_pipeline.wrappers.classic.softmealy import learn_multi_pass, learn_single_pass
from emodels_pipeline.wrappers.classic.stalker import learn_stalker
from emodels_pipeline.wrappers.classic.wien import WienClass
from emodels_pipeline.wrappers.classic.wien_learner import learn_wien
from emodels_pipeline.wrappers.contract import FieldExample, FitError, Rules, spread, value_of
from emodels_pipeline.wrappers.dom.learner import learn_dom
from emodels_pipeline.wrappers.dom.rows import unlabelled_rows
from emodels_pipeline.wrappers.examples import TrainingPage, examples_of, quote
from emodels_pipeline.wrappers.shapes import Shape
from emodels_pipeline.wrappers.wrapper import FieldRules, Wrapper

_LEARNERS: dict[str, Callable[[str, Shape, Sequence[FieldExample]], Rules]] = {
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
) -> Wrapper:
    """Learn a wrapper from labelled pages of one template.

    `types` says how fields are spelled, which is otherwise inferred. Unless `strict`, a label that is not on its
    page is ignored and a field that nothing fits is always null, where either would be an `EmodelsError`. With
    `partial`, a list's labels are only some of its rows, and those that look like them are read too.
    """
    pages = [
        TrainingPage(labelled, Document(labelled.page), labelled.page.url or f"number {number}")
        for number, labelled in enumerate(examples, 1)
        if labelled.labels
    ]
    return learn_from(pages, kind, types=types, strict=strict, partial=partial)


def learn_from(
    pages: Sequence[TrainingPage], kind: str, *, types: Mapping[str, Field] | None, strict: bool, partial: bool = False
) -> Wrapper:
    """Do as `learn`, given pages that are already parsed."""
    kind = kind.strip().lower()
    if kind not in KINDS:
        raise unknown("wrapper kind", kind, KINDS)
    if partial and kind not in ("auto", "dom"):
        raise UsageError(f"A {kind} wrapper needs every row of a list. With --partial, use the kind dom or auto.")
    pages = sorted(pages, key=_fixed_order)[:MAX_PAGES]
    if not pages:
        raise UsageError('No page has labels. Give pages with `labels`, such as {"price": "4.20"}.')
    fields = {}
    for name in dict.fromkeys(name for page in pages for name in page.labelled.labels):
        shape, own = examples_of(name, pages, (types or {}).get(name), strict=strict)
        own = [replace(example, partial=partial and shape.is_list) for example in own]
        hint = _unlabelled_rows_hint(shape, own) if strict and not partial else ""
        try:
            fields[name] = _learn_field(name, shape, own, "dom" if own and own[0].partial else kind, hint)
        except FitError as error:
            if strict:
                raise _explain(error, name, kind, hint) from error
            fields[name] = FieldRules(shape=shape, pages=len(own), note="Nothing fits its labels.")
    return Wrapper(fields=fields)


def _fixed_order(page: TrainingPage) -> tuple[str, bytes, str]:
    return page.document.url, page.labelled.page.body, json.dumps(dict(page.labelled.labels))


def _unlabelled_rows_hint(shape: Shape, examples: Sequence[FieldExample]) -> str:
    for example in spread(examples, 3):
        if isinstance(example.label, list) and 2 * (more := unlabelled_rows(example, shape)) >= max(
            len(example.label), 3
        ):
            return f" {more} more rows of the page {example.name} look alike: to read them all, use --partial."
    return ""


def _explain(error: FitError, name: str, kind: str, hint: str) -> EmodelsError:
    which, advice = ("", "") if kind == "auto" else (f"{kind} ", ", or try the kind auto")
    return EmodelsError(
        f"No {which}wrapper fits the field {name!r} on the page {error.example.name}: {error}. "
        f"Check that the labels are right and the pages have one template{advice}.{hint}"
    )


def _learn_field(name: str, shape: Shape, examples: Sequence[FieldExample], kind: str, hint: str) -> FieldRules:
    if not any(example.label for example in examples):
        return FieldRules(shape=shape, pages=len(examples), note="No example has a value.")
    rules, note = _choose(name, shape, examples) if kind == "auto" else (_fit(kind, name, shape, examples), "")
    misread = [example.name for example in examples if _counts(rules, shape, example).f1 < 1]
    if misread:
        note += f" It differs from the labels of {', '.join(misread[:3])}{', ...' * (len(misread) > 3)}."
    pages = len(examples)
    return FieldRules.model_validate(
        {"shape": shape, "rules": rules, "pages": pages, "right": pages - len(misread), "note": (note + hint).lstrip()}
    )


def _fit(kind: str, name: str, shape: Shape, examples: Sequence[FieldExample]) -> Rules:
    """Learn rules and run them. A classic kind must give every label, and `dom` half of them."""
    rules = _LEARNERS[kind](name, shape, examples)
    counts = [_counts(rules, shape, example) for example in examples]
    wrong = [example for example, own in zip(examples, counts, strict=True) if own.f1 < 1]
    if wrong and (kind != "dom" or sum(counts, Counts()).recall < 0.5):
        example = max(wrong, key=lambda example: bool(example.label))
        label, answer = _first_difference(example.label, _answer(rules, shape, example))
        raise FitError(example, f"the best rules give {quote(answer)} where the label is {quote(label)}")
    return rules


def _first_difference(label: Value, answer: Value) -> tuple[Value, Value]:
    if not (isinstance(label, list) and isinstance(answer, list)):
        return label, answer
    pairs = zip([*label, None], [*answer, None], strict=False)
    return next((pair for pair in pairs if compare(*pair).f1 < 1), (label, answer))


def _answer(rules: Rules, shape: Shape, example: FieldExample) -> Value:
    return value_of(rules.read(example.document, shape), shape)


def _counts(rules: Rules, shape: Shape, example: FieldExample) -> Counts:
    counts = compare(_comparable(example.label, shape), _comparable(_answer(rules, shape, example), shape))
    return replace(counts, given=counts.right) if example.partial else counts


def _comparable(value: Value, shape: Shape) -> Value:
    """Drop the zeros that end a decimal, since the label 49 is the page's 49.00."""
    if isinstance(value, list):
        return [_comparable(part, shape.each) for part in value]
    if isinstance(value, dict):
        return {key: _comparable(part, shape.parts[key]) for key, part in value.items()}
    return value.rstrip("0").rstrip(".") if shape.type in ("number", "price") and value and "." in value else value


def _choose(name: str, shape: Shape, examples: Sequence[FieldExample]) -> tuple[Rules, str]:
    """Return the rules of the kind that best reads pages that it did not learn from, and a note of the contest."""
    fitted: dict[str, Rules] = {}
    scores: dict[str, float] = {}
    errors = []
    for kind in _CONTENDERS:
        try:
            fitted[kind] = _fit(kind, name, shape, examples)
        except FitError as error:
            errors.append(error)
            continue
        scores[kind] = _cross_validate(kind, fitted[kind], name, shape, examples)
        if scores[kind] > 1 - _DOM_MARGIN:
            break
    if not scores:
        raise errors[0]
    # One value more is luck, unless it makes the score perfect.
    luck = 0 if max(scores.values()) == 1 else 1 / sum(len(elements(example.label)) for example in examples)
    winner = max(scores, key=lambda kind: scores[kind] + (_DOM_MARGIN + luck) * (kind == "dom"))
    measure = "cross-validated F1" if _folds(examples) else "F1 on the one example"
    return fitted[winner], f"Chosen by {measure}: " + ", ".join(f"{k} {f1:.2f}" for k, f1 in scores.items()) + "."


def _folds(examples: Sequence[FieldExample]) -> list[list[FieldExample]]:
    """Deal the examples into folds, each of which leaves some value to learn from."""
    labelled = sum(bool(example.label) for example in examples)
    dealt = sorted(examples, key=lambda example: not example.label)
    count = min(len(examples), _MAX_FOLDS)
    return [dealt[fold::count] for fold in range(count)] if labelled > 1 else []


def _cross_validate(kind: str, fitted: Rules, name: str, shape: Shape, examples: Sequence[FieldExample]) -> float:
    if not (folds := _folds(examples)):
        return sum((_counts(fitted, shape, example) for example in examples), Counts()).f1
    total = Counts()
    for fold in folds:
        try:
            rules = _LEARNERS[kind](name, shape, [example for example in examples if example not in fold])
        except FitError:
            total = sum((compare(example.label, None) for example in fold), total)
        else:
            total = sum((_counts(rules, shape, example) for example in fold), total)
    return total.f1
