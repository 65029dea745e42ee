"""The anomalies that no page shows on its own: an unlikely streak, and a wrapper that is wrong without a sign."""

from collections.abc import Sequence
from itertools import takewhile

from emodels_pipeline.extraction.baselines import Anomaly
from emodels_pipeline.extraction.model_readers import ModelReader
from emodels_pipeline.extraction.page_state import PageState, contest
from emodels_pipeline.extraction.recovery import recoveries
from emodels_pipeline.extraction.template import Template


def flag_streaks(template: Template, pages: Sequence[PageState]) -> None:
    """Flag a field that ends a template's pages with more nulls, or more of one value, than chance explains."""
    for name, baseline in template.baselines.items() if pages else ():
        streak = _final_streak(pages, name)
        is_null = not streak[0].readings[name].value
        # The same page under several URLs has the same value in every field.
        is_varied = any(page.item != streak[0].item for page in streak)
        if is_varied and baseline.is_unlikely(len(streak), absent=is_null):
            for page in streak:
                page.anomalies.setdefault(name, Anomaly.MISSING if is_null else Anomaly.STUCK)


def _final_streak(pages: Sequence[PageState], name: str) -> list[PageState]:
    """Return the pages at the end that have the last one's value in a field."""
    last = pages[-1].readings[name].value
    return list(takewhile(lambda page: page.readings[name].value == last, reversed(pages)))


def spot_check(model: ModelReader, pages: Sequence[PageState]) -> None:
    """Have the model read a page with no anomaly. If there is good reason for another value, flag all like it."""
    page = next((page for page in reversed(pages) if page.is_settled), None)
    if page is None or page.template is None:
        return
    (prediction,) = model.ask([page.document])
    known = recoveries(page.template, model)
    for name in page.readings:
        if page.is_contested(name, prediction) or (name in known and known[name].disputes(page)):
            contest(name, [other for other in pages if other.template is page.template])
