"""AutoExtract's `jobPosting`, from a model, the page's captions and its markup."""

import re
from collections.abc import Iterable, Iterator

from emodels_pipeline.document.values import parse_price
from emodels_pipeline.page_types.amounts import amounts
from emodels_pipeline.page_types.body import described, described_in_markup, main_text
from emodels_pipeline.page_types.findings import Claim, Fields, Found, first, weigh
from emodels_pipeline.page_types.learned import model_findings
from emodels_pipeline.page_types.markup import Thing
from emodels_pipeline.page_types.moments import dates_after, moments
from emodels_pipeline.page_types.survey import Survey, hints
from emodels_pipeline.page_types.words import lower, words

KINDS = ("jobposting",)
FIELDS = (
    *("title", "datePosted", "validThrough", "description", "descriptionHtml", "employmentType"),
    *("hiringOrganization", "baseSalary", "jobLocation"),
)

_DESCRIPTION_HINT = re.compile(r"\b(?:job|posting|vacancy) ?(?:description|desc|body)\b")
_LONGEST_VALUE = 120


def read(survey: Survey) -> dict[str, Fields]:
    job, learned = survey.subject, model_findings("job", survey.document)
    posted = moments(survey, filter(None, [learned.get("date_posted")]))
    return {
        "title": _agreed(survey, learned.get("title"), job.texts("title", "name"), filter(None, [survey.title])),
        "datePosted": first(
            moments(survey, job.texts("datePosted")), moments(survey, dates_after(survey, "posted")), posted
        ),
        "validThrough": first(
            moments(survey, dates_after(survey, "deadline")), moments(survey, job.texts("validThrough"))
        ),
        **_description(survey),
        "employmentType": _employment_type(survey),
        "hiringOrganization": {
            "raw": _agreed(
                survey,
                learned.get("company"),
                job.texts("hiringOrganization.name", "hiringOrganization"),
                survey.captioned("company"),
            )
        },
        "baseSalary": _shown_salary(survey) or _stated_salary(job),
        "jobLocation": {"raw": _agreed(survey, learned.get("location"), _places(job), survey.captioned("location"))},
    }


def _agreed(survey: Survey, learned: Found | None, stated: Iterable[Found], shown: Iterable[Found]) -> Found | None:
    """Weigh the model, the markup and the page's own caption or heading."""
    claims = [Claim("model", 1 + 1.5 * learned.confidence, learned)] if learned else []
    if found := first(stated):
        # Markup whose first words are nowhere on the page may be left over from another posting.
        is_shown = lower(found.value.partition(",")[0]) in survey.lower
        claims.append(Claim("markup", 4.0 if is_shown else 1.9, found))
    for found in shown:
        if len(found.value) <= _LONGEST_VALUE:
            claims.append(Claim("text", 1.5 + (survey.closeness(found.place[0]) if found.place else 0), found))
    return weigh(claims, doubt=0.0)


def _places(job: Thing) -> Iterator[Found]:
    routes = ("addressLocality", "addressRegion", "addressCountry.name", "addressCountry")
    for address in job.parts("jobLocation.address"):
        if parts := list(dict.fromkeys(found.value for found in address.texts(*routes))):
            yield Found(", ".join(parts), path=address.path, text=", ".join(parts))
    yield from job.texts("jobLocation.address", "jobLocation.name", "jobLocation")
    yield from (found.meaning("Remote") for found in job.texts("jobLocationType") if found.value == "TELECOMMUTE")


def _description(survey: Survey) -> dict[str, Found]:
    named = (e for e in survey.document.tree.iter("*") if _DESCRIPTION_HINT.search(hints(e)) and survey.is_main(e))
    block = max(named, key=lambda element: len(survey.text_of(element).value), default=None)
    if block is not None and len(survey.text_of(block).value) >= 100:
        return described(survey, block)
    if stated := described_in_markup(survey):
        return stated
    body = main_text(survey)
    return described(survey, body.element) | {"description": body.text} if body else {}


def _employment_type(survey: Survey) -> Found | None:
    mentions = (
        survey.shown(line.start + match.start(), line.start + match.end())
        for line in survey.lines
        if len(line.text) <= _LONGEST_VALUE and (match := words("employment_kind").search(line.text))
        if survey.is_main(survey.element_at(line.start)) and survey.closeness(line.start) > 0.4
    )
    captioned = (found for found in survey.captioned("employment") if len(found.value) <= _LONGEST_VALUE)
    stated = (
        found.meaning(found.value.replace("_", "-").capitalize()) for found in survey.subject.texts("employmentType")
    )
    return first(captioned, stated, mentions)


def _shown_salary(survey: Survey) -> Fields:
    """Return what is captioned as the pay, or else a short line near the title that is a sum of money."""
    sums = [amount for amount in amounts(survey.document) if amount.value > 0]
    priced = [amount.start for amount in sums if amount.currency and survey.closeness(amount.start) > 0.5]
    lines = (
        survey.shown(line.start, line.end)
        for line in survey.lines
        if len(line.text) <= 60 and any(line.start <= start < line.end for start in priced[:20])
        if survey.is_main(survey.element_at(line.start))
    )
    raw = first((found for found in survey.captioned("salary") if len(found.value) <= _LONGEST_VALUE), lines)
    if raw is None or raw.place is None:
        return None
    inside = [amount for amount in sums if raw.place[0] <= amount.start < raw.place[1]]
    if not inside:
        return _stated_salary(survey.subject) or {"raw": raw}
    # In `$80-100k`, the k counts for both.
    thousands = inside[0].value < 1000 and re.search(r"\d ?[kK]\b", raw.value)
    return {
        "raw": raw,
        "value": Found(float(inside[0].value) * (1000 if thousands else 1), (inside[0].start, inside[0].end)),
        "currency": first(survey.shown(*amount.currency) for amount in inside if amount.currency),
    }


def _stated_salary(job: Thing) -> Fields:
    routes = ("value.value", "value.minValue", "value.maxValue", "value", "minValue", "maxValue")
    figures = list(job.texts(*(f"baseSalary.{route}" for route in routes), "baseSalary"))
    if not figures or not (value := parse_price(figures[0].value)) or value > 10**12:
        return None
    currency = first(job.texts("baseSalary.currency", "salaryCurrency"))
    period = first(job.texts("baseSalary.value.unitText", "baseSalary.unitText"))
    sums = " - ".join(dict.fromkeys(figure.value for figure in figures))
    raw = sums + (f" {currency.value}" if currency else "") + (f" per {period.value.lower()}" if period else "")
    return {"raw": figures[0].meaning(raw), "value": figures[0].meaning(float(value)), "currency": currency}
