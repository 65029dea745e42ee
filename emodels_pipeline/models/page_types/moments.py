"""Dates as AutoExtract gives them: ISO 8601 with a time, and the text that the page shows."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime, time

from emodels_pipeline.document.dates import CLOCK, find_dates, parse_date
from emodels_pipeline.document.mention import Mention
from emodels_pipeline.fields.layout import Layout


def moments(layout: Layout, values: Iterable[Mention]) -> Iterator[Mention]:
    """Yield those values that are dates, in ISO form. One with no time of day gets midnight."""
    for mention in values:
        if moment := _moment(mention.value, layout.document.locale):
            yield mention.meaning(moment.isoformat(timespec="seconds"))


def _moment(text: str, language: str) -> datetime | None:
    if re.match(r"(?:19|20)\d\d-\d\d-\d\d", text):
        with suppress(ValueError):
            return datetime.fromisoformat(text)
    if (day := next(find_dates(text, language), None)) is None:
        return None
    if (clock := CLOCK.match(text, day.end)) is None:
        return datetime.combine(day.value, time())
    hour = int(clock[1]) % 12 + 12 * (clock[4].lower() == "p") if clock[4] else int(clock[1])
    return datetime.combine(day.value, time(hour, int(clock[2]), int(clock[3] or 0)))


def as_shown(layout: Layout, moment: Mention) -> Mention:
    """Return a date as the page spells it nearest to the title, else as the markup does."""
    if moment.place:
        return moment.meaning(layout.shown(*moment.place).value)
    start = max(layout.centre - 1000, 0)
    days = find_dates(layout.document.text[start : start + 3000], layout.document.locale)
    places = [(start + day.start, start + day.end) for day in days if day.value == parse_date(moment.value)]
    place = min(places, key=lambda place: abs(place[0] - layout.centre), default=None)
    return layout.shown(*place) if place else moment.meaning(moment.text)
