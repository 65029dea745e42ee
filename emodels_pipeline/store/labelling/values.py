"""A page's items, and their values tidied into fields, with the places of each string in them."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple

from w3lib.url import canonicalize_url

from emodels_pipeline.document.align import fold, leaves
from emodels_pipeline.document.nested import Address, addressed
from emodels_pipeline.document.page import Page, Span, Value
from emodels_pipeline.document.structured import plain_text
from emodels_pipeline.document.values import ISO_DATE
from emodels_pipeline.store.labelling.places import PagePlaces, ValuePlace

BOOLEANS = ("true", "false")

# Past this length a value is the page itself, or a file.
_MAX_LENGTH = 50_000
_MARKUP = re.compile(r"</[a-zA-Z]\w*>|<br\s*/?>")
_MIDNIGHT = re.compile(r"(?<=^\d{4}-\d\d-\d\d)[T ]00:00:00$")
_CLOCK_NAME = re.compile(r"scrap|crawl|fetch|extract|download|retriev|collect|seen|visited", re.IGNORECASE)
_CLOCK_SLACK = timedelta(minutes=2)


class ScrapedItem(NamedTuple):
    """`item_class` is empty for a dict. A loader's labels are `selected`, and stay as they are, with their `spans`."""

    item_class: str
    values: Mapping[str, Value]
    selected: Mapping[str, Value] = {}
    spans: Mapping[str, Sequence[Span | None]] = {}
    is_dropped: bool = False


class ScrapedPage(NamedTuple):
    """`next` is the one link that the spider followed to read another page in the same way."""

    page: Page
    items: Sequence[ScrapedItem]
    spider: str = ""
    next: str | None = None


@dataclass(frozen=True)
class Skipped:
    """Items that have no page to label, and why."""

    cause: str
    count: int = 1


class ValuePart(NamedTuple):
    """One string of a field. Its `column` is the field's name, and in a list of objects the key after it.

    It `is_bookkeeping` if it tells of the crawl, as its time does, and so is on the page only by chance.
    """

    column: str
    text: str
    places: list[ValuePlace]
    is_bookkeeping: bool = False


class FieldValue(NamedTuple):
    """A label, and a part for each of its strings, depth first. It `is_selected` if a loader's selector gave it."""

    label: Value
    parts: list[ValuePart]
    is_selected: bool = False


Fields = dict[str, FieldValue]


def fields_of(item: ScrapedItem, scraped: ScrapedPage, places: PagePlaces, excluded: Collection[str]) -> Fields:
    fields = {}
    for name, label in _flattened(_tidied_object("", item.values, excluded)):
        fields[name] = FieldValue(label, [_part(name, at, text, scraped, places) for at, text in addressed(label)])
    for name, label in item.selected.items():
        texts, spans = leaves(label), item.spans.get(name, ())
        if len(spans) == len(texts):
            found = [[places.at(span)] if span else [] for span in spans]
        else:
            found = [places.find(text)[:1] for text in texts]
        if name not in excluded:
            fields[name] = FieldValue(label, [ValuePart(name, *part) for part in zip(texts, found, strict=True)], True)
    return fields


def parts_of(fields: Fields) -> Iterator[ValuePart]:
    return (part for value in fields.values() for part in value.parts)


def page_key(url: str) -> str:
    """Return what the spellings of one URL share."""
    with suppress(ValueError):
        url = canonicalize_url(url.strip())
    return re.sub(r"^https?://(www\.)?|/(?=\?|$)", "", url)


def _flattened(values: Mapping[str, Value], prefix: str = "") -> Iterator[tuple[str, Value]]:
    """Yield an item's fields. A model learns no objects, so each key of one is a field of its own, as `offer.price`."""
    for key, value in values.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def _tidied_object(prefix: str, values: Mapping[str, Value], excluded: Collection[str]) -> dict[str, Value]:
    named = ((_storable(key), part) for key, part in values.items())
    return {key: _tidied(prefix + key, part, excluded) for key, part in named if prefix + key not in excluded}


def _tidied(column: str, value: Value, excluded: Collection[str]) -> Value:
    if isinstance(value, dict):
        return _tidied_object(f"{column}.", value, excluded)
    if isinstance(value, list):
        return [tidy for part in value if (tidy := _tidied(column, part, excluded))] or None
    if value is None:
        return None
    text = plain_text(value) if _MARKUP.search(value) else _storable(value).strip()
    return _MIDNIGHT.sub("", text.lower() if text.lower() in BOOLEANS else text) or None


def _storable(text: str) -> str:
    """JSON can spell half of a surrogate pair, which cannot be stored."""
    return text.encode(errors="replace").decode()


def _part(name: str, address: Address, text: str, scraped: ScrapedPage, places: PagePlaces) -> ValuePart:
    column = ".".join([name, *(key for key in address if isinstance(key, str))])
    if len(text) > _MAX_LENGTH or _is_bookkeeping(column, text, scraped):
        return ValuePart(column, text[:_MAX_LENGTH], [], is_bookkeeping=True)
    return ValuePart(column, text, [] if text in BOOLEANS or (not fold(text) and len(text) > 3) else places.find(text))


def _is_bookkeeping(column: str, text: str, scraped: ScrapedPage) -> bool:
    page = scraped.page
    if text in (scraped.spider, page.site) or ("/" in text and page_key(text) == page_key(page.url)):
        return True
    if not ISO_DATE.fullmatch(text):
        return False
    with suppress(ValueError, OverflowError):
        time = datetime.fromisoformat(text)
        # A time without a zone is the crawling machine's, or UTC.
        readings = [time] if time.tzinfo else [time.astimezone(), datetime.fromisoformat(f"{time}Z")]
        if page.fetched_at and any(abs(reading - page.fetched_at) < _CLOCK_SLACK for reading in readings):
            return True
    return bool(_CLOCK_NAME.search(column))
