"""The type `date`: a day in ISO 8601."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice

from emodels_pipeline.document.dates import CLOCK, find_dates, parse_date
from emodels_pipeline.document.mention import Mention
from emodels_pipeline.fields.layout import ANY_ITEM, Layout, once_per_page
from emodels_pipeline.fields.type import FieldType, Role, RoleCandidate
from emodels_pipeline.fields.words import words

_MOST_CAPTIONS = 50
_UNDER_TITLE, _SHORT_LINE, _BETWEEN_DAYS = 600, 120, 40
_RANGE = re.compile(r" ?(?:[-–—~]|to|until|bis|au|al|tot) ?")


def _parse(text: str, url: str, locale: str) -> str | None:
    day = parse_date(text, locale)
    return day.isoformat() if day else None


@once_per_page
def dates_after(layout: Layout, caption: str) -> list[Mention]:
    """Return the dates that closely follow one of the `words`, as they are written, with their times of day."""
    found = []
    for _, start in (said.place for said in islice(layout.search(words(caption), 0), _MOST_CAPTIONS) if said.place):
        rest = layout.document.text[start : start + 60]
        if (day := next(find_dates(rest, layout.document.locale), None)) and day.start <= 16:
            clock = CLOCK.match(rest, day.end)
            found.append(layout.shown(start + day.start, start + (clock.end() if clock else day.end)))
    return found


def publication(layout: Layout) -> tuple[Iterable[Mention], Iterable[Mention]]:
    """Return the times of publication that the markup states, and those that the text does."""
    stated = layout.subject(ANY_ITEM).texts("datePublished", "datePosted")
    return chain(stated, layout.markup.meta("article:published_time")), dates_after(layout, "posted")


def modification(layout: Layout) -> tuple[Iterable[Mention], Iterable[Mention]]:
    tagged = layout.markup.meta("article:modified_time", "og:updated_time", "dcterms.modified")
    return chain(layout.subject(ANY_ITEM).texts("dateModified"), tagged), dates_after(layout, "updated")


def _first_days(layout: Layout, stated: Iterable[Mention], shown: Iterable[Mention]) -> dict[str, Mention]:
    days: dict[str, Mention] = {}
    for source, mentions in (("markup", stated), ("text", shown)):
        for mention in mentions:
            if source not in days and (day := _parse(mention.value, "", layout.document.locale)):
                days[source] = mention.meaning(day)
    return days


def _candidates(layout: Layout) -> Iterator[RoleCandidate]:
    published, updated = _first_days(layout, *publication(layout)), _first_days(layout, *modification(layout))
    shown = [
        Mention(day.value.isoformat(), (line.start + day.start, line.start + day.end))
        for line in layout.lines_in(layout.is_main, longest=_SHORT_LINE)
        if 0 < line.start - layout.centre < _UNDER_TITLE
        for day in find_dates(line.text, layout.document.locale)
    ]
    if (count := len({day.value for day in shown})) == 1:
        yield RoleCandidate("place", shown[0], {"alone_under_title": 1})
    elif count == 2 and "text" not in published and shown[0].place and shown[1].place:
        # Of two days that stand side by side, the later is that of an update, whatever their captions' language.
        gap = layout.lower[shown[0].place[1] : shown[1].place[0]]
        if len(gap) < _BETWEEN_DAYS and shown[0].value != shown[1].value and not _RANGE.fullmatch(gap):
            published["text"], updated["text"] = sorted(shown[:2], key=lambda day: day.value)
    latest = max((day.value for day in published.values()), default=None)
    later = {source: day for source, day in updated.items() if latest and day.value > latest}
    for source, day in published.items():
        yield RoleCandidate(source, day, {"published": 1, "before_shown_update": "text" in later})
    yield from (RoleCandidate(source, day, {"updated_later": 1}) for source, day in later.items())


PUBLISHED = Role(
    "published",
    r"date|(?:date )?(?:published|posted)(?: at| on| date)?|(?:pub|publish|publication|post) ?date",
    _candidates,
    {"bias": 0, "markup.published": 1, "text.published": 2, "markup.updated_later": -1, "text.updated_later": -9}
    | {"markup.before_shown_update": 4, "text.before_shown_update": 4, "place.alone_under_title": 2},
    ranker=1,
)
TYPE = FieldType("date", _parse, roles=(PUBLISHED,), names=r"(?:.* )?date|date .*|deadline")
