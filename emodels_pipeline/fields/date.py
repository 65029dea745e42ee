"""The type `date`: a day in ISO 8601."""

from collections.abc import Iterable, Iterator
from itertools import islice

from emodels_pipeline.document.dates import CLOCK, find_dates, parse_date
from emodels_pipeline.document.mention import Mention
from emodels_pipeline.fields.layout import ANY_ITEM, Layout
from emodels_pipeline.fields.type import Claim, FieldType, Role
from emodels_pipeline.fields.words import words

_MOST_CAPTIONS = 50


def _parse(text: str, url: str, locale: str) -> str | None:
    day = parse_date(text, locale)
    return day.isoformat() if day else None


def dates_after(layout: Layout, caption: str) -> Iterator[Mention]:
    """Yield the dates that closely follow one of the `words`, as they are written, with their times of day."""
    for match in islice(words(caption).finditer(layout.lower), _MOST_CAPTIONS):
        rest = layout.document.text[match.end() : match.end() + 60]
        day = next(find_dates(rest, layout.document.locale), None)
        if day and day.start <= 16 and layout.is_main(layout.element_at(match.start())):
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


def _claims(layout: Layout) -> Iterator[Claim]:
    witnesses = {
        "markup": (stated_publication(layout), stated_modification(layout)),
        "text": (dates_after(layout, "posted"), dates_after(layout, "updated")),
    }
    days = {witness: [_first_day(layout, mentions) for mentions in pair] for witness, pair in witnesses.items()}
    first_days = [published.value for published, _ in days.values() if published]
    later = {
        witness: updated
        for witness, (_, updated) in days.items()
        if updated and first_days and updated.value > max(first_days)
    }
    for witness, (published, _) in days.items():
        if published:
            yield Claim(witness, published, {"published": 1, "before_shown_update": "text" in later})
        if updated := later.get(witness):
            yield Claim(witness, updated, {"updated_later": 1})


PUBLISHED = Role(
    "published",
    r"date|(?:date )?(?:published|posted)(?: at| on| date)?|(?:pub|publish|publication|post) ?date",
    _claims,
    {"bias": 0, "markup.published": 1, "text.published": 2, "markup.updated_later": -1, "text.updated_later": -9}
    | {"markup.before_shown_update": 4, "text.before_shown_update": 4},
    ranker=1,
)
TYPE = FieldType("date", _parse, roles=(PUBLISHED,))
