"""The type `date`: a day in ISO 8601."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice

from emodels_pipeline.document.dates import CLOCK, find_dates, parse_date
from emodels_pipeline.document.mention import Mention
from emodels_pipeline.fields.layout import ANY_ITEM, Layout
from emodels_pipeline.fields.type import FieldType, Role, RoleCandidate
from emodels_pipeline.fields.words import words

_MOST_CAPTIONS = 50
_UNDER_TITLE, _SHORT_LINE, _BETWEEN_DAYS = 600, 120, 40
_RANGE = re.compile(r" ?(?:[-–—~]|to|until|bis|au|al|tot) ?")


def _parse(text: str, url: str, locale: str) -> str | None:
    day = parse_date(text, locale)
    return day.isoformat() if day else None


def dates_after(layout: Layout, caption: str) -> Iterator[Mention]:
    """Yield the dates that closely follow one of the `words`, as they are written, with their times of day."""
    for match in islice(words(caption).finditer(layout.lower), _MOST_CAPTIONS):
        rest = layout.document.text[match.end() : match.end() + 60]
        day = next(find_dates(rest, layout.document.locale), None)
        if day and day.start <= 16 and layout.is_main[layout.row_at(match.start())]:
            clock = CLOCK.match(rest, day.end)
            yield layout.shown(match.end() + day.start, match.end() + (clock.end() if clock else day.end))


def stated_publication(layout: Layout) -> Iterator[Mention]:
    yield from layout.subject(ANY_ITEM).texts("datePublished", "datePosted")
    yield from layout.markup.meta("article:published_time")


def stated_modification(layout: Layout) -> Iterator[Mention]:
    yield from layout.subject(ANY_ITEM).texts("dateModified")
    yield from layout.markup.meta("article:modified_time", "og:updated_time", "dcterms.modified")


def _first_day(layout: Layout, mentions: Iterable[Mention]) -> Mention | None:
    days = (mention.meaning(_parse(mention.value, "", layout.document.locale)) for mention in mentions)
    return next((day for day in days if day.value), None)


def _under_title(layout: Layout) -> list[Mention]:
    return [
        Mention(day.value.isoformat(), (line.start + day.start, line.start + day.end))
        for line in layout.lines_in(layout.is_main, longest=_SHORT_LINE)
        if 0 < line.start - layout.centre < _UNDER_TITLE
        for day in find_dates(line.text, layout.document.locale)
    ]


def _are_a_pair(layout: Layout, days: list[Mention]) -> bool:
    """Of two days that stand side by side, the later is that of an update, whatever their captions' language."""
    if len({day.value for day in days}) != 2 or not (days[0].place and days[1].place):
        return False
    gap = layout.lower[days[0].place[1] : days[1].place[0]]
    return len(gap) < _BETWEEN_DAYS and days[0].value != days[1].value and not _RANGE.fullmatch(gap)


def _candidates(layout: Layout) -> Iterator[RoleCandidate]:
    sources = {
        "markup": (stated_publication(layout), stated_modification(layout)),
        "text": (dates_after(layout, "posted"), dates_after(layout, "updated")),
    }
    days = {source: [_first_day(layout, mentions) for mentions in pair] for source, pair in sources.items()}
    shown = _under_title(layout)
    if len({day.value for day in shown}) == 1:
        yield RoleCandidate("place", shown[0], {"alone_under_title": 1})
    elif not days["text"][0] and _are_a_pair(layout, shown):
        days["text"] = [*sorted(shown[:2], key=lambda day: day.value)]
    latest = max((published.value for published, _ in days.values() if published), default=None)
    later = {source: day for source, (_, day) in days.items() if day and latest and day.value > latest}
    for source, (published, _) in days.items():
        if published:
            yield RoleCandidate(source, published, {"published": 1, "before_shown_update": "text" in later})
    yield from (RoleCandidate(source, updated, {"updated_later": 1}) for source, updated in later.items())


PUBLISHED = Role(
    "published",
    r"date|(?:date )?(?:published|posted)(?: at| on| date)?|(?:pub|publish|publication|post) ?date",
    _candidates,
    {"bias": 0, "markup.published": 1, "text.published": 2, "markup.updated_later": -1, "text.updated_later": -9}
    | {"markup.before_shown_update": 4, "text.before_shown_update": 4, "place.alone_under_title": 2},
    ranker=1,
)
TYPE = FieldType("date", _parse, roles=(PUBLISHED,), names=r"(?:.* )?date|date .*|deadline")
