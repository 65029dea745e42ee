"""Dates as AutoExtract gives them: ISO 8601 with a time, and the text that the page shows."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime, time

from emodels_pipeline.document.align import language_of
from emodels_pipeline.document.dates import find_dates, parse_date
from emodels_pipeline.page_types.findings import Found
from emodels_pipeline.page_types.survey import Survey
from emodels_pipeline.page_types.words import words

_CLOCK = re.compile(r"\D{1,8}?([01]?\d|2[0-3]):([0-5]\d)(?::([0-5]\d))? ?(?:([ap])\.?m\b)?", re.IGNORECASE)


def moments(survey: Survey, values: Iterable[Found]) -> Iterator[Found]:
    """Yield those values that are dates, in ISO form. One with no time of day gets midnight."""
    for found in values:
        if moment := _moment(found.value, language_of(survey.document)):
            yield found.meaning(moment.isoformat(timespec="seconds"))


def _moment(text: str, language: str) -> datetime | None:
    if re.match(r"(?:19|20)\d\d-\d\d-\d\d", text):
        with suppress(ValueError):
            return datetime.fromisoformat(text)
    if (day := next(find_dates(text, language), None)) is None:
        return None
    if (clock := _CLOCK.match(text, day.end)) is None:
        return datetime.combine(day.value, time())
    hour = int(clock[1]) % 12 + 12 * (clock[4].lower() == "p") if clock[4] else int(clock[1])
    return datetime.combine(day.value, time(hour, int(clock[2]), int(clock[3] or 0)))


def dates_after(survey: Survey, caption: str) -> Iterator[Found]:
    """Yield the dates that closely follow one of the `words`."""
    for match in words(caption).finditer(survey.lower):
        rest = survey.document.text[match.end() : match.end() + 60]
        day = next(find_dates(rest, language_of(survey.document)), None)
        if day and day.start <= 16 and survey.is_main(survey.element_at(match.start())):
            clock = _CLOCK.match(rest, day.end)
            yield survey.shown(match.end() + day.start, match.end() + (clock.end() if clock else day.end))


def as_shown(survey: Survey, moment: Found) -> Found:
    """Return a date as the page spells it nearest to the title, else as the markup does."""
    if moment.place:
        return moment.meaning(survey.shown(*moment.place).value)
    start = max(survey.centre - 1000, 0)
    days = find_dates(survey.document.text[start : start + 3000], language_of(survey.document))
    places = [(start + day.start, start + day.end) for day in days if day.value == parse_date(moment.value)]
    place = min(places, key=lambda place: abs(place[0] - survey.centre), default=None)
    return survey.shown(*place) if place else moment.meaning(moment.text)
