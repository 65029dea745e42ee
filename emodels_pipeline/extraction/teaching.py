"""Learning a wrapper from the model's answers, and checking it on pages that it did not learn from."""

from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import NamedTuple

from emodels_pipeline.document import Document, LabelledPage, Result, Span
from emodels_pipeline.document.result import evidence_in
from emodels_pipeline.extraction.habits import Habit, witnesses
from emodels_pipeline.extraction.sheet import agree, confidence_of
from emodels_pipeline.fields.field import Field
from emodels_pipeline.wrappers import Wrapper, learn

FEWEST_LESSONS = 6
# The share of the model's values that a wrapper must give: on pages held out, and in each field.
_HELD_OUT_AGREEMENT = 0.75
_FIELD_AGREEMENT = 0.6
# A field that the model fills on fewer pages than this may be its noise.
_FEWEST_VALUES = 3


class Lesson(NamedTuple):
    document: Document
    result: Result


def teach(lessons: Sequence[Lesson], types: Mapping[str, Field]) -> tuple[Wrapper, dict[str, Habit]] | None:
    """Return a wrapper and its fields' habits, or None if no wrapper reads these pages as the model does."""
    if len(lessons) < FEWEST_LESSONS:
        return None
    trial = _learn([lesson for index, lesson in enumerate(lessons) if index % 3 != 2], types)
    checks = [
        agree(value, answers[name].value)
        for document, result in lessons[2::3]
        for answers in [trial.inspect(document)]
        for name, value in result.item.items()
        if value
    ]
    if sum(checks) < _HELD_OUT_AGREEMENT * len(checks):
        return None
    wrapper = trial if all(checks) else _learn(lessons, types)
    inspected = [(wrapper.inspect(document), result) for document, result in lessons]
    habits = {}
    for name in types:
        right = [(page[name], result) for page, result in inspected if agree(result.item[name], page[name].value)]
        confidences = [confidence_of(result, name) for answer, result in right if answer.value]
        given = sum(bool(result.item[name]) for _, result in lessons)
        if given >= _FEWEST_VALUES and len(confidences) < _FIELD_AGREEMENT * given:
            return None
        habits[name] = Habit.of([answer for answer, _ in right], witnesses(wrapper, name), fmean(confidences or [0]))
    return wrapper, habits


def _learn(lessons: Sequence[Lesson], types: Mapping[str, Field]) -> Wrapper:
    return learn([_example(*lesson) for lesson in lessons], "dom", types=types, strict=False)


def _example(document: Document, result: Result) -> LabelledPage:
    spans = {
        name: [None if at.start is None or at.end is None else Span(at.start, at.end) for at in evidence_in(proof)]
        for name, proof in result.evidence.items()
    }
    return LabelledPage(document.page, result.item, spans)
