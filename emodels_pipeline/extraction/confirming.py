"""Withdrawing the anomalies that the model does not see, and widening the baselines so that they do not come back."""

from collections.abc import Sequence
from dataclasses import replace

from emodels_pipeline.extraction.baselines import Anomaly, FieldBaseline
from emodels_pipeline.extraction.page_state import PageState
from emodels_pipeline.extraction.template import Template

# The share of a field's flagged pages on which the model must leave the wrapper's value standing.
_UPHELD = 0.75


def confirm(template: Template, pages: Sequence[PageState], asked: Sequence[PageState]) -> Template:
    """Return a template as it is once the model has read those of its `pages` that were `asked`."""
    checked = [page for page in pages if page in asked and page.prediction and not page.prediction.error]
    baselines = {}
    for name, baseline in template.baselines.items():
        flagged = [page for page in checked if name in page.anomalies]
        upheld = [page for page in flagged if name not in page.overruled()]
        if upheld and len(upheld) >= _UPHELD * len(flagged):
            baseline = _widened(baseline, name, upheld)
            _withdraw(baseline, name, pages)
        baselines[name] = baseline
    return replace(template, baselines=baselines)


def _widened(baseline: FieldBaseline, name: str, upheld: Sequence[PageState]) -> FieldBaseline:
    # A page that the baseline itself accepts was flagged for the streak that it is in.
    streaks = {page.anomalies[name] for page in upheld if not baseline.anomaly(page.readings[name])}
    if Anomaly.MISSING in streaks:
        baseline = baseline.allowing_streaks(absent=True)
    if Anomaly.STUCK in streaks:
        baseline = baseline.allowing_streaks(absent=False)
    for page in upheld:
        baseline = baseline.allowing(page.readings[name])
    return baseline


def _withdraw(baseline: FieldBaseline, name: str, pages: Sequence[PageState]) -> None:
    for page in pages:
        if name in page.anomalies and name not in page.overruled() and not baseline.anomaly(page.readings[name]):
            del page.anomalies[name]
