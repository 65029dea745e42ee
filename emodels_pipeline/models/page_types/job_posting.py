"""AutoExtract's `jobPosting`, from a model, the page's captions and its markup."""

import re

from emodels_pipeline.document.mention import Mention
from emodels_pipeline.document.structured import Node
from emodels_pipeline.document.values import stated_number
from emodels_pipeline.fields.captions import captioned
from emodels_pipeline.fields.date import dates_after
from emodels_pipeline.fields.layout import JOB, Layout
from emodels_pipeline.fields.money import amounts_in, parse_range
from emodels_pipeline.fields.words import words
from emodels_pipeline.models.page_types.body import described, described_in_markup, main_text
from emodels_pipeline.models.page_types.item import Parts, Read, first
from emodels_pipeline.models.page_types.page_fields import moments
from emodels_pipeline.models.page_types.page_type import PageType, same_names, shipped_model
from emodels_pipeline.models.page_types.probability import probability

_DESCRIPTION_HINT = re.compile(r"\b(?:job|posting|vacancy) ?(?:description|desc|body)\b")
_LONGEST_VALUE = 120


def _parts(layout: Layout, read: Read) -> dict[str, Parts]:
    job = layout.subject(JOB)
    posted = filter(None, [read.get("date_posted")])
    description, html = _description(layout, job) or (None, None)
    kinds = (kind.meaning(kind.value.replace("_", "-").capitalize()) for kind in job.texts("employmentType"))
    return {
        "probability": probability(layout, "jobPosting") if read else 0.0,
        "title": read.get("title") or layout.heading,
        "datePosted": first(moments(layout, job.texts("datePosted"), dates_after(layout, "posted"), posted)),
        "validThrough": first(moments(layout, dates_after(layout, "deadline"), job.texts("validThrough"))),
        "description": description,
        "descriptionHtml": html,
        "employmentType": first(_captioned(layout, "employment"), kinds, _shown_kinds(layout)),
        "hiringOrganization": {"raw": read.get("company")},
        "baseSalary": _salary(layout, job),
        "jobLocation": {"raw": read.get("location")},
    }


def _captioned(layout: Layout, caption: str) -> list[Mention]:
    return [mention for mention in captioned(layout, caption) if len(mention.value) <= _LONGEST_VALUE]


def _shown_kinds(layout: Layout) -> list[Mention]:
    """Return words such as "Full-time" in short lines. A paragraph may speak of other people's hours."""
    lines = layout.lines_in(layout.is_main, 0.4, _LONGEST_VALUE)
    matches = (words("employment_kind").search(layout.lower, line.start, line.end) for line in lines)
    return [layout.shown(*match.span()) for match in matches if match]


def _description(layout: Layout, job: Node) -> tuple[Mention, Mention] | None:
    named = layout.table.elements_of(layout.table.named(_DESCRIPTION_HINT) & layout.is_main)
    block = max(named, key=lambda element: len(layout.text_of(element).value), default=None)
    if block is not None and len(layout.text_of(block).value) >= 100:
        return described(layout, block)
    if stated := described_in_markup(layout, job):
        return stated
    body = main_text(layout)
    return (body.text, described(layout, body.element)[1]) if body else None


def _salary(layout: Layout, job: Node) -> Parts:
    """Return what is captioned as the pay, or else a short line near the title that is a sum of money."""
    lines = (line for line in layout.lines_in(layout.is_main, 0.5, 60) if amounts_in(layout.document, *line[:2]))
    raw = first(_captioned(layout, "salary"), (layout.shown(line.start, line.end) for line in lines))
    if not (raw and raw.place and (figures := parse_range(raw.value, "", ""))):
        return _stated_salary(job) or {"raw": raw}
    signs = (layout.shown(*amount.currency) for amount in amounts_in(layout.document, *raw.place) if amount.currency)
    return {"raw": raw, "value": raw.meaning(float(figures.partition("-")[0])), "currency": first(signs)}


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
PAGE_TYPE = PageType("jobPosting", shipped_model("job"), _parts, _PATHS)
