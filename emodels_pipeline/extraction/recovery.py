"""Checking the model's answers against what a template knows, so that a redesign does not change what a field means.

The model has never seen the site. A template knows each field's caption, and the values of the pages that taught it.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple, TypeAlias

from emodels_pipeline.document import Evidence, Result, Value
from emodels_pipeline.document.align import find
from emodels_pipeline.extraction.captions import after_caption, caption_before
from emodels_pipeline.extraction.model_readers import ModelReader
from emodels_pipeline.extraction.page_state import MARGIN, PageState, agree
from emodels_pipeline.extraction.proofs import confidence_of, text_slice
from emodels_pipeline.extraction.teaching import ReadPage, learn_field
from emodels_pipeline.extraction.template import Template
from emodels_pipeline.fields.field import Field

# Fewer pages than this say nothing of a whole site.
_FEWEST_PAGES = 3
_LIKELY = 0.5


class _Answer(NamedTuple):
    value: str
    evidence: Evidence


_Answers: TypeAlias = Mapping[PageState, _Answer]


class FieldRecovery:
    """What a template can still tell of one field, on pages that were meant for it and that the model has read."""

    def __init__(self, template: Template, name: str, field: Field) -> None:
        self._name, self._field = name, field
        self._rules, self._baseline = template.wrapper.fields[name], template.baselines[name]

    def disputes(self, page: PageState) -> bool:
        """Tell whether the caption leads to another value than the wrapper's, or a former one is still shown."""
        value, former = page.item[self._name], self._baseline.values.get(page.document.url)
        if former and not agree(former, value) and find(page.document, former):
            return True
        return (answer := self._by_caption(page)) is not None and not agree(answer.value, value)

    def amend(self, pages: Sequence[PageState]) -> bool:
        """Put the template's answers in place of the model's. Tell whether the wrapper proves wrong with no anomaly."""
        name = self._name
        answers: _Answers = {page: answer for page in pages if (answer := self._by_caption(page))}
        answers = self._by_former_values(pages, answers) or answers
        answers = {page: answer for page, answer in answers.items() if not self._has_new_figure(page)}
        differing = [page for page, answer in answers.items() if not agree(answer.value, page.item.get(name))]
        is_credible = self._are_credible([answers[page].value for page in differing])
        for page, answer in answers.items():
            if is_credible if page in differing else self._may_defend(page):
                page.amend(name, *answer)
        for page in self._misread_as_constant([page for page in pages if name not in page.amended]):
            page.amend(name, None, None)
        unnoticed = [page for page in differing if page.template and name not in page.anomalies]
        return is_credible and len(unnoticed) >= _FEWEST_PAGES

    def _may_defend(self, page: PageState) -> bool:
        """On a page that has not changed, a model that differs from the wrapper is a better one than taught it."""
        return self._baseline.misleads_model or not page.is_contested_only

    def _are_credible(self, values: Sequence[str]) -> bool:
        """Where a value is left out, its caption is followed by whatever the site always puts next."""
        return len(values) >= _FEWEST_PAGES and (len(set(values)) > 1 or self._baseline.repeated > _LIKELY)

    def _misread_as_constant(self, pages: Sequence[PageState]) -> list[PageState]:
        """Where it cannot find a field that used to vary, the model is apt to offer one of the site's fixed texts."""
        offered = [page for page in pages if self._predicted(page) not in (None, page.item.get(self._name))]
        is_constant = len({str(self._predicted(page)) for page in offered}) == 1
        is_unlikely = is_constant and self._baseline.is_unlikely(len(offered), absent=False)
        return offered if is_unlikely and not any(map(self._is_sure, offered)) else []

    def _is_sure(self, page: PageState) -> bool:
        confidence = confidence_of(page.prediction, self._name) if page.prediction else 0
        return confidence >= max(self._baseline.sure - MARGIN, _LIKELY)

    def _by_caption(self, page: PageState) -> _Answer | None:
        document, baseline = page.document, self._baseline
        found = after_caption(document, baseline.caption, self._rules) if baseline.caption else None
        if found is None or not baseline.is_of_its_kind(found[0]):
            return None
        span = document.span(*found[1])
        return _Answer(found[0], Evidence(document.markdown[slice(*span)], baseline.confidence, "wrapper", *span))

    def _by_former_values(self, pages: Sequence[PageState], by_caption: _Answers) -> _Answers:
        """If most of the teaching pages are now read otherwise, but still show their values, learn where those went."""
        name, values = self._name, self._baseline.values
        former = {page: values[page.document.url] for page in pages if page.document.url in values}
        read = {page: by_caption[page].value if page in by_caption else self._predicted(page) for page in former}
        wrapped = {page: page.item.get(name) or read[page] for page in former}
        if len(former) < _FEWEST_PAGES or (_mostly_agree(former, read) and _mostly_agree(former, wrapped)):
            return {}
        examples = [ReadPage(page.document, Result(page.document.url, {name: value})) for page, value in former.items()]
        wrapper = learn_field(name, self._field, examples)
        if wrapper.fields[name].reads_struck_text and not self._rules.reads_struck_text:
            return {}
        results = {page: wrapper.apply(page.document) for page in pages}
        if not _mostly_agree(former, {page: result.item[name] for page, result in results.items()}):
            return {}
        return {
            page: _Answer(result.item[name], replace(evidence, confidence=self._baseline.confidence))
            for page, result in results.items()
            if isinstance(evidence := result.evidence.get(name), Evidence)
        }

    def _predicted(self, page: PageState) -> Value:
        return page.prediction.item.get(self._name) if page.prediction else None

    def _has_new_figure(self, page: PageState) -> bool:
        """Tell whether the model reads a figure that may well have replaced the former one, as a sale price would.

        It does if the wrapper reads it too, or if it is sure of one under a caption that the teaching pages lacked.
        """
        document, baseline, prediction = page.document, self._baseline, page.prediction
        if prediction is None or baseline.other_captions is None or not (value := self._predicted(page)):
            return False
        if agree(value, page.item.get(self._name)):
            return True
        if not self._is_sure(page):
            return False
        shown = text_slice(document, prediction.evidence[self._name])
        return shown is None or caption_before(document, shown[0]) not in baseline.other_captions


def recoveries(template: Template, model: ModelReader) -> dict[str, FieldRecovery]:
    """Return one for each field of single values that the template gives, unless the model outranks it."""
    return {
        name: FieldRecovery(template, name, model.types[name])
        for name, baseline in ({} if model.outranks_wrappers else template.baselines).items()
        if baseline.confidence > model.thresholds.get(name, 0) and not template.wrapper.fields[name].shape.parts
    }


def noting_misreadings(template: Template, pages: Sequence[PageState]) -> Template:
    """Return a template that knows in which fields the model had to be amended, so that no spot check undoes that."""
    misread = [name for name in template.baselines if sum(name in page.amended for page in pages) >= _FEWEST_PAGES]
    noted = {name: replace(template.baselines[name], misleads_model=True) for name in misread}
    return replace(template, baselines={**template.baselines, **noted})


def _mostly_agree(expected: Mapping[PageState, str], read: Mapping[PageState, Value]) -> bool:
    return 2 * sum(agree(value, read[page]) for page, value in expected.items()) > len(expected)
