"""Values that a wrapper misses on some pages of its template, which only the model can tell from true nulls."""

from collections.abc import Sequence
from dataclasses import replace

from emodels_pipeline.document.align import leaves
from emodels_pipeline.extraction.baselines import Anomaly
from emodels_pipeline.extraction.page_state import PageState, agree
from emodels_pipeline.extraction.template import Template
from emodels_pipeline.wrappers.contract import spread

_COMPARED_PAGES = 4


def has_unchecked_null(page: PageState) -> bool:
    """Tell whether a field found nothing on a page, and the model has yet to vouch for its nulls."""
    baselines = page.template.baselines if page.template else {}
    return any(baseline.checks_nulls and not page.readings[name].value for name, baseline in baselines.items())


def flag_gaps(template: Template, pages: Sequence[PageState]) -> Template:
    """Flag the nulls for which the model has a credible value, and return the template with the others counted."""
    baselines = dict(template.baselines)
    for name, baseline in template.baselines.items():
        if not baseline.checks_nulls:
            continue
        nulls = [page for page in pages if page.prediction and not page.readings[name].value]
        for page in nulls:
            if _is_credible(page, name, baseline.is_seldom_absent, pages):
                page.anomalies[name] = Anomaly.MISSING
        missed = sum(name in page.overruled() for page in nulls)
        baselines[name] = baseline.counting_nulls(len(nulls) - missed, missed)
    return replace(template, baselines=baselines)


def missed_pages(pages: Sequence[PageState], name: str) -> list[PageState]:
    """Return the pages on which the model filled a field's null. A streak that lasts to the end is drift instead."""
    end = max((index for index, page in enumerate(pages) if page.readings[name].value), default=0)
    return [page for page in pages[:end] if name in page.overruled() and not page.readings[name].value]


def _is_credible(page: PageState, name: str, is_seldom_absent: bool, pages: Sequence[PageState]) -> bool:
    """Where a field is truly absent, the model is apt to offer a caption or a menu, which the other pages show too."""
    if page.prediction is None or not (value := page.prediction.item.get(name)):
        return False
    if not (is_seldom_absent or page.is_contested(name, page.prediction)):
        return False
    differing = [other for other in pages if other.item[name] and not agree(other.item[name], value)]
    compared = spread(differing, _COMPARED_PAGES)
    showing = sum(leaves(value)[0] in other.document.text for other in compared)
    return 2 * showing < len(compared) or (is_seldom_absent and not compared)
