"""The fields that pages of several types have: breadcrumbs, a canonical URL, pictures and dates with times."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime, time
from itertools import islice

import numpy as np
from lxml.html import HtmlElement

from emodels_pipeline.document.dates import CLOCK, find_dates, parse_date
from emodels_pipeline.document.mention import Mention
from emodels_pipeline.document.structured import Node
from emodels_pipeline.document.values import parse_price
from emodels_pipeline.fields.layout import Layout
from emodels_pipeline.fields.pictures import shown_pictures, stated_pictures
from emodels_pipeline.models.page_types.item import Parts, distinct, first

_CRUMBS_LABEL = re.compile("crumb|ariane")
_CRUMB = re.compile(r"[^\s>›»/|·→\\].*(?<![\s>›»/|·→\\])")
_MOST_CRUMBS, _MOST_IMAGES = 12, 50


def canonical_url(layout: Layout) -> Mention | None:
    links = (link for link in layout.document.metadata["link"] if "canonical" in link.get("rel", "").lower().split())
    return first(layout.absolute(layout.attribute(link, "href")) for link in links)


def breadcrumbs(layout: Layout) -> list[Parts]:
    shown = _shown_crumbs(layout)
    return shown if len(shown) > 1 else _stated_crumbs(layout) or shown


def _shown_crumbs(layout: Layout) -> list[Parts]:
    table, is_named = layout.table, layout.table.marked("breadcrumbs")
    is_short = (table.sizes > 0) & (table.sizes <= 3 * _MOST_CRUMBS) & (table.holding(table.tagged("a")) > 0)
    rows = np.flatnonzero(is_short & (is_named | table.tagged("nav", "ol")) & ~table.tagged("a", "li")).tolist()
    trails = (r for r in rows if is_named[r] or _CRUMBS_LABEL.search(table.elements[r].get("aria-label", "").lower()))
    crumbs: dict[object, Parts] = {}
    for trail in islice(trails, 1):
        for node in layout.document.nodes[table.firsts[trail] : table.stops[trail]]:
            if links := [row for row in layout.rows_around(table.rows[node.element], 4) if table.tags[row] == "a"]:
                link = table.elements[links[0]]
                crumbs[link] = {"name": layout.text_of(link), "link": layout.absolute(layout.attribute(link, "href"))}
            elif crumbs and (name := _CRUMB.search(node.text)):
                crumbs[node] = {"name": layout.shown(node.offset + name.start(), node.offset + name.end())}
    return list(crumbs.values())[:_MOST_CRUMBS]


def _stated_crumbs(layout: Layout) -> list[Parts]:
    def position(crumb: Node) -> float:
        return next((float(parse_price(mention.value) or 0) for mention in crumb.texts("position")), 0.0)

    trail = next(iter(layout.markup.objects("breadcrumblist")), Node())
    return [
        {
            "name": first(crumb.texts("name", "item.name")),
            "link": first(map(layout.absolute, crumb.texts("item", "item.@id", "item.url"))),
        }
        for crumb in sorted(trail.parts("itemListElement"), key=position)[:_MOST_CRUMBS]
    ]


def pictures(layout: Layout, subject: Node, images: Iterable[HtmlElement]) -> dict[str, Parts]:
    """Return `mainImage` and `images`, from the markup and then from those `<img>` that are no decoration."""
    stated = stated_pictures(layout, subject)
    shown = (address for _, address in islice(shown_pictures(layout, images), _MOST_IMAGES))
    addresses = distinct((*(stated["markup"] or stated["meta"][:1]), *shown))[:_MOST_IMAGES]
    return {"mainImage": first(addresses), "images": addresses}


def moments(layout: Layout, *sources: Iterable[Mention]) -> Iterable[Mention]:
    """Yield those values that are dates, in ISO 8601. One with no time of day gets midnight."""
    for mention in (mention for source in sources for mention in source):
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
    start = max(layout.centre - 1000, 0)
    days = () if moment.place else find_dates(layout.document.text[start : start + 3000], layout.document.locale)
    places = [(start + day.start, start + day.end) for day in days if day.value == parse_date(moment.value)]
    place = min(places, key=lambda place: abs(place[0] - layout.centre), default=moment.place)
    return layout.shown(*place) if place else Mention(moment.text, path=moment.path, text=moment.text)
