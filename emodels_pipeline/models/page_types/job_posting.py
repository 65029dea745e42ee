"""AutoExtract's `jobPosting`, from a model, the page's captions and its markup."""

import re
from itertools import chain

from emodels_pipeline.document import Document, Result
from emodels_pipeline.document.mention import Mention
from emodels_pipeline.document.structured import Node
from emodels_pipeline.document.values import stated_number
from emodels_pipeline.fields.date import dates_after
from emodels_pipeline.fields.layout import JOB, Layout, layout_of
from emodels_pipeline.fields.money import amounts
from emodels_pipeline.fields.words import words
from emodels_pipeline.models.page_types.body import described, described_in_markup, main_text
from emodels_pipeline.models.page_types.item import Parts, answers, as_result, first
from emodels_pipeline.models.page_types.moments import moments
from emodels_pipeline.models.page_types.page_type import PageType, same_names, shipped_model
from emodels_pipeline.models.page_types.probability import probability

_KEYS = (
    *("url", "probability"),
    *("title", "datePosted", "validThrough", "description", "descriptionHtml", "employmentType"),
    *("hiringOrganization", "baseSalary", "jobLocation"),
)

_DESCRIPTION_HINT = re.compile(r"\b(?:job|posting|vacancy) ?(?:description|desc|body)\b")
_LONGEST_VALUE = 120


def _shape(document: Document, result: Result) -> Result:
    layout, read = layout_of(document), answers(result)
    job = layout.subject(JOB)
    posted = [read["date_posted"].mention(document)] if "date_posted" in read else []
    parts: dict[str, Parts] = {
        "url": document.url,
        "probability": probability(layout, "jobPosting", has_values=bool(read)),
        "title": read.get("title") or layout.heading,
        "datePosted": first(moments(layout, chain(job.texts("datePosted"), dates_after(layout, "posted"), posted))),
        "validThrough": first(moments(layout, chain(dates_after(layout, "deadline"), job.texts("validThrough")))),
        **_description(layout),
        "employmentType": _employment_type(layout),
        "hiringOrganization": {"raw": read.get("company")},
        "baseSalary": _shown_salary(layout) or _stated_salary(job),
        "jobLocation": {"raw": read.get("location")},
    }
    return as_result(document, parts, layout.centre)


def _description(layout: Layout) -> dict[str, Mention]:
    named = filter(layout.is_main, layout.named(_DESCRIPTION_HINT))
    block = max(named, key=lambda element: len(layout.text_of(element).value), default=None)
    if block is not None and len(layout.text_of(block).value) >= 100:
        return described(layout, block)
    if stated := described_in_markup(layout, layout.subject(JOB)):
        return stated
    body = main_text(layout)
    return described(layout, body.element) | {"description": body.text} if body else {}


def _employment_type(layout: Layout) -> Mention | None:
    mentions = (
        layout.shown(line.start + match.start(), line.start + match.end())
        for line in layout.lines
        if len(line.text) <= _LONGEST_VALUE and (match := words("employment_kind").search(line.text))
        if layout.is_main(layout.element_at(line.start)) and layout.closeness(line.start) > 0.4
    )
    captioned = (mention for mention in layout.captioned("employment") if len(mention.value) <= _LONGEST_VALUE)
    stated = (
        mention.meaning(mention.value.replace("_", "-").capitalize())
        for mention in layout.subject(JOB).texts("employmentType")
    )
    return first(captioned, stated, mentions)


def _shown_salary(layout: Layout) -> Parts:
    """Return what is captioned as the pay, or else a short line near the title that is a sum of money."""
    sums = [amount for amount in amounts(layout.document) if amount.value > 0]
    priced = [amount.start for amount in sums if amount.currency and layout.closeness(amount.start) > 0.5]
    lines = (
        layout.shown(line.start, line.end)
        for line in layout.lines
        if len(line.text) <= 60 and any(line.start <= start < line.end for start in priced[:20])
        if layout.is_main(layout.element_at(line.start))
    )
    raw = first((mention for mention in layout.captioned("salary") if len(mention.value) <= _LONGEST_VALUE), lines)
    if raw is None or raw.place is None:
        return None
    inside = [amount for amount in sums if raw.place[0] <= amount.start < raw.place[1]]
    if not inside:
        return _stated_salary(layout.subject(JOB)) or {"raw": raw}
    # In `$80-100k`, the k counts for both.
    thousands = inside[0].value < 1000 and re.search(r"\d ?[kK]\b", raw.value)
    return {
        "raw": raw,
        "value": Mention(float(inside[0].value) * (1000 if thousands else 1), (inside[0].start, inside[0].end)),
        "currency": first(layout.shown(*amount.currency) for amount in inside if amount.currency),
    }


def _stated_salary(job: Node) -> Parts:
    routes = ("value.value", "value.minValue", "value.maxValue", "value", "minValue", "maxValue")
    figures = list(job.texts(*(f"baseSalary.{route}" for route in routes), "baseSalary"))
    if not figures or not (value := stated_number(figures[0].value)) or value > 10**12:
        return None
    currency = first(job.texts("baseSalary.currency", "salaryCurrency"))
    period = first(job.texts("baseSalary.value.unitText", "baseSalary.unitText"))
    sums = " - ".join(dict.fromkeys(figure.value for figure in figures))
    raw = sums + (f" {currency.value}" if currency else "") + (f" per {period.value.lower()}" if period else "")
    return {"raw": figures[0].meaning(raw), "value": figures[0].meaning(float(value)), "currency": currency}


_PATHS = {
    **same_names("title"),
    "company": ("hiringOrganization", "raw"),
    "location": ("jobLocation", "raw"),
    "salary": ("baseSalary", "raw"),
    **same_names("employmentType", "datePosted", "validThrough", "description", "probability"),
}
PAGE_TYPE = PageType("jobPosting", _KEYS, shipped_model("job"), _shape, _PATHS)
