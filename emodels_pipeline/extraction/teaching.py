"""Learning a wrapper from the model's answers, and checking it on pages that it did not learn from."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from statistics import fmean
from typing import NamedTuple, TypeAlias

from emodels_pipeline.document import Document, LabelledPage, Result, Span
from emodels_pipeline.document.result import evidence_in
from emodels_pipeline.extraction.baselines import FieldBaseline, watched_rules
from emodels_pipeline.extraction.page_state import agree
from emodels_pipeline.extraction.proofs import confidence_of
from emodels_pipeline.extraction.slot_votes import SlotVote
from emodels_pipeline.extraction.template import Template
from emodels_pipeline.fields.field import Field
from emodels_pipeline.wrappers.contract import spread
from emodels_pipeline.wrappers.dom.rules import DomRules
from emodels_pipeline.wrappers.examples import TrainingPage
from emodels_pipeline.wrappers.learning import learn_from
from emodels_pipeline.wrappers.wrapper import FieldReading, FieldRules, Wrapper

FEWEST_PAGES = 6
FEWEST_MISSES = 2
# The share of the model's values that a wrapper must give: on pages held out, and in each field.
_HELD_OUT_AGREEMENT = 0.75
_FIELD_AGREEMENT = 0.6
# A field that the model fills on fewer pages than this may be its noise.
_FEWEST_VALUES = 3
_MOST_RULES = 12
_LONGEST_REMEMBERED = 200


class ReadPage(NamedTuple):
    """A page, and the result that is taken for right."""

    document: Document
    result: Result


_Taught: TypeAlias = tuple[Wrapper, dict[str, FieldBaseline]]
_Readings: TypeAlias = Sequence[tuple[FieldReading, ReadPage]]


def teach(pages: Sequence[ReadPage], types: Mapping[str, Field], own_fields: Collection[str] = ()) -> _Taught | None:
    """Return a wrapper and its fields' baselines, or None if no wrapper reads these pages as the model does.

    A model with `own_fields` reads every page anyway, so the wrapper takes only those others in which it never errs.
    """
    if len(pages) < FEWEST_PAGES:
        return None
    examples = [_example(page, types) for page in pages]
    wrapper = _learn([example for index, example in enumerate(examples) if index % 3 != 2], types)
    if own_fields:
        return _faultless_fields(wrapper, pages, [name for name in types if name not in own_fields])
    checks = [check for page in pages[2::3] for check in _checks(wrapper, page)]
    if sum(checks) < _HELD_OUT_AGREEMENT * len(checks):
        return None
    if not all(checks):
        wrapper = _learn(examples, types)
    baselines, slots = {}, SlotVote([page.document for page in pages])
    for name, right in _right_readings(wrapper, pages).items():
        given = sum(bool(page.result.item.get(name)) for page in pages)
        if given >= _FEWEST_VALUES and sum(bool(reading.value) for reading, _ in right) < _FIELD_AGREEMENT * given:
            return None
        baselines[name] = _remembering(_baseline(wrapper, name, right), types[name], right, slots)
    return wrapper, baselines


def _faultless_fields(wrapper: Wrapper, pages: Sequence[ReadPage], names: Sequence[str]) -> _Taught | None:
    right = _right_readings(wrapper, pages)
    faultless = [name for name in names if wrapper.fields[name].rules and len(right[name]) == len(pages)]
    return (wrapper, {name: _baseline(wrapper, name, right[name]) for name in faultless}) if faultless else None


def extend(
    template: Template, name: str, field: Field, missed: Sequence[ReadPage], others: Sequence[ReadPage]
) -> Template | None:
    """Give a field more rules, for the pages on which it `missed` a value. They must not harm the `others`."""
    learned = _learn([_example(page, {name: field}) for page in spread(missed, FEWEST_PAGES)], {name: field})
    extended = _joined(template.wrapper.fields[name], learned.fields[name])
    if extended is None:
        return None
    alone = Wrapper(fields={name: extended})
    recovered = [page for page in missed if _reads(alone, name, page)]
    if len(recovered) < max(FEWEST_MISSES, _HELD_OUT_AGREEMENT * len(missed)):
        return None
    # The model may have been too unsure of the same value on pages that stayed null, but not on most.
    changed = [page for page in others if not _reads(alone, name, page)]
    if len(changed) > len(recovered) or any(page.result.item.get(name) for page in changed):
        return None
    baseline = template.baselines[name].allowing(alone.inspect(page.document)[name] for page in recovered)
    wrapper = Wrapper(fields=template.wrapper.fields | {name: extended})
    return replace(template, wrapper=wrapper, baselines={**template.baselines, name: baseline})


def _joined(old: FieldRules, new: FieldRules) -> FieldRules | None:
    """Return a field with its old rules and then the new, unless it is read by rows or would have too many."""
    if not isinstance(old.rules, DomRules) or not isinstance(new.rules, DomRules) or old.rules.parts:
        return None
    rules = old.rules.followed_by(new.rules)
    fits = new.shape == old.shape and len(rules.rules) <= _MOST_RULES
    return old.model_copy(update={"rules": rules}) if fits else None


def _reads(wrapper: Wrapper, name: str, page: ReadPage) -> bool:
    return agree(page.result.item.get(name), wrapper.read(page.document).item[name])


def _checks(wrapper: Wrapper, page: ReadPage) -> list[bool]:
    """Tell, for each value of a page, whether a wrapper gives it."""
    item = wrapper.read(page.document).item
    return [agree(value, item[name]) for name, value in page.result.item.items() if value]


def _right_readings(wrapper: Wrapper, pages: Sequence[ReadPage]) -> dict[str, _Readings]:
    """Return for each field the pages on which the wrapper gives its value, or its null."""
    inspected = [(wrapper.inspect(page.document), page) for page in pages]
    return {
        name: [(own[name], page) for own, page in inspected if agree(page.result.item.get(name), own[name].value)]
        for name in wrapper.fields
    }


def _baseline(wrapper: Wrapper, name: str, right: _Readings) -> FieldBaseline:
    confidences = [confidence_of(page.result, name) for reading, page in right if reading.value]
    return FieldBaseline.of(
        [reading for reading, _ in right], watched_rules(wrapper.fields[name]), fmean(confidences or [0])
    )


def _remembering(baseline: FieldBaseline, field: Field, right: _Readings, slots: SlotVote) -> FieldBaseline:
    """Add to a baseline what a repair can go by."""
    texts = {page.document: reading.value for reading, page in right if isinstance(reading.value, str)}
    return replace(
        baseline,
        caption=slots.caption_of(field, texts),
        values={document.url: text for document, text in texts.items() if len(text) <= _LONGEST_REMEMBERED},
        other_captions=slots.captions if baseline.has_figures else None,
    )


def _learn(examples: Sequence[TrainingPage], types: Mapping[str, Field]) -> Wrapper:
    return learn_from(examples, "dom", types=types, strict=False)


def _example(page: ReadPage, types: Mapping[str, Field]) -> TrainingPage:
    document, result = page
    labels = {name: result.item.get(name) for name in types}
    spans = {
        name: [None if at.start is None or at.end is None else Span(at.start, at.end) for at in evidence_in(proof)]
        for name, proof in result.evidence.items()
    }
    return TrainingPage(LabelledPage(document.page, labels, spans), document, document.url)
