"""What a product page has beside its model's fields: pictures, a description, a rating and properties."""

import re
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import NamedTuple

from lxml.html import HtmlElement

from emodels_pipeline.document.align import fold
from emodels_pipeline.document.mention import Mention
from emodels_pipeline.document.structured import Node
from emodels_pipeline.document.subject import likeness
from emodels_pipeline.document.values import parse_price, stated_number
from emodels_pipeline.document.vocabulary import hints
from emodels_pipeline.fields.layout import PRODUCT, Layout
from emodels_pipeline.fields.words import words
from emodels_pipeline.models.page_types.body import described, described_in_markup
from emodels_pipeline.models.page_types.item import Parts, first

_DESCRIPTION_HINT = re.compile(r"description|\bdesc\b|beschreibung")
_SPECS_HINT = re.compile(r"\b(?:specs?|specifications?|attributes?|features?|details?|properties|characteristics)\b")
_GALLERY_HINT = re.compile(r"gallery|zoom|\b(?:product|main|primary|hero) (?:images?|img|photos?|media|pictures?)\b")
_SCORE = re.compile(
    r"(?<![\d./])(?P<value>\d{1,2}(?:[.,]\d{1,3})?) ?(?:out of|von|sur|de|su|van|av|из|/) ?(?P<best>5|10)(?![\d/])"
)
_LONGEST_VALUE = 60
_MOST_PROPERTIES = 100
_MOST_BLOCKS = 200
_CLOSING_TAG = re.compile(r"</[a-z]+>")


class _Worth(NamedTuple):
    is_confirmed: bool
    is_headed: bool
    weight: float


def gallery(layout: Layout) -> Iterator[HtmlElement]:
    for image in layout.document.tree.iter("img"):
        if image not in layout.aside and (closeness := layout.closeness(layout.slice_of(image)[0])) > 0.2:
            around = list(layout.surroundings(image, 6))
            if (
                any(_GALLERY_HINT.search(hints(element)) for element in around)
                or likeness(image.get("alt", ""), layout.title) > 0.6
                or (closeness > 0.8 and not any(element.tag in ("a", "header") for element in around))
            ):
                yield image


def description(layout: Layout) -> Mapping[str, Mention | None]:
    """Prefer the block that shows the markup's description, then one with such a heading, then a long, close one."""
    tagged = layout.markup.meta("og:description", "description")
    openings = [fold(mention.value)[:40] for mention in (*layout.subject(PRODUCT).texts("description"), *tagged)]
    headed = list(_headed_blocks(layout))
    holders = {around for block in headed for around in (block, *block.iterancestors())}

    def worth(element: HtmlElement) -> _Worth:
        start, end = layout.slice_of(element)
        if end - start < 30 or start < layout.centre < end or not _is_running_text(layout, element):
            return _Worth(False, False, 0)
        text = fold(layout.lower[start : min(end, start + 2000)])
        is_confirmed = any(len(opening) >= 20 and opening in text for opening in openings)
        return _Worth(is_confirmed, element in holders, min(end - start, 1500) * layout.closeness(start))

    stated = described_in_markup(layout, layout.subject(PRODUCT))
    named = (element for element in layout.named(_DESCRIPTION_HINT) if element not in layout.aside)
    block = max([*islice(named, _MOST_BLOCKS), *headed], key=worth, default=None)
    if block is not None and ((best := worth(block)).is_confirmed or (best.weight and not stated)):
        return described(layout, block)
    paragraphs = (element for element in layout.document.tree.iter("p") if layout.is_main(element))
    block = None if stated else max(islice(paragraphs, _MOST_BLOCKS), key=worth, default=None)
    if block is not None and worth(block).weight > 20:
        return described(layout, block)
    return stated or {"description": first(tagged)}


def _headed_blocks(layout: Layout) -> Iterator[HtmlElement]:
    """Yield the elements that follow a heading such as "Description". A closed tab counts."""
    for heading in islice(layout.document.tree.iter("h2", "h3", "h4", "summary"), _MOST_BLOCKS):
        text = layout.lower[slice(*layout.slice_of(heading))].rstrip(":")
        if heading not in layout.aside and words("description").fullmatch(text):
            yield from islice(heading.itersiblings("*"), 1)


def _is_running_text(layout: Layout, element: HtmlElement) -> bool:
    """A block of links is not, and nor is escaped HTML that is kept for a script."""
    start, end = layout.slice_of(element)
    linked = sum(last - first for first, last in map(layout.slice_of, element.iter("a")))
    return 2 * linked < end - start and not _CLOSING_TAG.search(layout.lower, start, end)


def _number(mention: Mention | None, kind: type[float]) -> Mention | None:
    # A count has no decimals, so a dot in it stands between thousands.
    value = (stated_number if kind is float else parse_price)(mention.value) if mention else None
    return mention.meaning(kind(value)) if mention and value and value < 10**9 else None


def rating(layout: Layout) -> Parts:
    stated = next(layout.subject(PRODUCT).parts("aggregateRating"), Node())
    value, best = first(stated.texts("ratingValue")), first(stated.texts("bestRating"))
    count = first(stated.texts("reviewCount", "ratingCount"))
    for line in () if value else layout.lines:
        element = layout.element_at(line.start)
        if len(line.text) > 100 or element in layout.aside or layout.closeness(line.start) < 0.4:
            continue
        names = " ".join([line.text, *map(hints, layout.surroundings(element, 3))])
        if (
            not value
            and re.search("rat(?:ing|ed)|star|review|stern|étoile", names)
            and (match := _SCORE.search(line.text))
        ):
            value, best = (layout.shown(*(line.start + i for i in match.span(name))) for name in ("value", "best"))
        if not count and (
            match := re.search(rf"(?<![\d.,/])(\d[\d,.]*)\)? ?(?:customer )?{words('reviews').pattern}", line.text)
        ):
            count = layout.shown(line.start + match.start(1), line.start + match.end(1))
    # No rating is in the thousands, so its comma is a decimal one.
    value = _number(value and value.meaning(value.value.replace(",", ".")), float)
    return {"ratingValue": value, "bestRating": value and _number(best, float), "reviewCount": _number(count, int)}


def properties(layout: Layout) -> list[Parts]:
    pairs = [
        *_shown_pairs(layout),
        *(
            (first(p.texts("name")), first(p.texts("value")))
            for p in layout.subject(PRODUCT).parts("additionalProperty")
        ),
    ]
    properties: dict[str, Parts] = {}
    for name, value in pairs:
        key = name.value.rstrip(" :：").lower() if name else ""
        if name and value and 0 < len(value.value) <= 300 and 1 < len(key) <= _LONGEST_VALUE and not key[0].isdigit():
            properties.setdefault(key, {"name": name.meaning(key), "value": value})
    return list(properties.values())[:_MOST_PROPERTIES]


def _shown_pairs(layout: Layout) -> Iterator[tuple[Mention, Mention]]:
    for element in layout.document.tree.iter("tr", "dt", "li"):
        is_named = any(_SPECS_HINT.search(hints(around)) for around in layout.surroundings(element, 4))
        if element in layout.aside or (layout.slice_of(element)[0] < layout.centre and not is_named):
            continue
        if element.tag != "li":
            cells = list(element.iterchildren("th", "td")) or [element, *islice(element.itersiblings("dd"), 1)]
            if len(cells) == 2 and cells[1].tag != "th" and next(element.iter("button", "input"), None) is None:
                yield layout.text_of(cells[0]), layout.text_of(cells[1])
        elif is_named or layout.closeness(layout.slice_of(element)[0]) > 0.7:
            start, end = layout.slice_of(element)
            if (colon := layout.lower.find(":", start, end)) > 0:
                yield layout.shown(start, colon), layout.shown(colon + 1, end)
