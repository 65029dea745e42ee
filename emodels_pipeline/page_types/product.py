"""AutoExtract's `product`."""

import re
from collections.abc import Iterator, Mapping
from itertools import islice

from lxml.html import HtmlElement

from emodels_pipeline.document.align import fold
from emodels_pipeline.document.values import parse_price
from emodels_pipeline.page_types.availability import buy_buttons, read_availability
from emodels_pipeline.page_types.body import described, described_in_markup
from emodels_pipeline.page_types.findings import Fields, Found, first
from emodels_pipeline.page_types.identifiers import read_gtins, read_mpn, read_sku
from emodels_pipeline.page_types.markup import Thing
from emodels_pipeline.page_types.page_fields import breadcrumbs, canonical_url, pictures
from emodels_pipeline.page_types.price import read_price, shown_prices
from emodels_pipeline.page_types.survey import Survey, hints, likeness
from emodels_pipeline.page_types.words import words

KINDS = ("product", "productgroup", "productmodel", "vehicle", "book")
FIELDS = (
    *("name", "offers", "sku", "mpn", "gtin", "brand", "breadcrumbs", "mainImage", "images", "description"),
    *("descriptionHtml", "aggregateRating", "additionalProperty", "color", "size", "style", "canonicalUrl"),
)

_DESCRIPTION_HINT = re.compile(r"description|\bdesc\b|beschreibung")
_SPECS_HINT = re.compile(r"\b(?:specs?|specifications?|attributes?|features?|details?|properties|characteristics)\b")
_GALLERY_HINT = re.compile(r"gallery|zoom|\b(?:product|main|primary|hero) (?:images?|img|photos?|media|pictures?)\b")
_SCORE = re.compile(
    r"(?<![\d./])(?P<value>\d{1,2}(?:[.,]\d\d?)?) ?(?:out of|von|sur|de|su|van|av|из|/) ?(?P<best>5|10)(?![\d/])"
)
_NO_VALUE = re.compile(r"(?i):|select|choose|wähl|choisi|elig|selecc|scegli|kies|выбер|guide|chart")
_LONGEST_VALUE = 60
_MOST_PROPERTIES = 100


def read(survey: Survey) -> dict[str, Fields]:
    product, offers = survey.subject, _offers(survey)
    price = read_price(survey, offers, shown_prices(survey))
    return {
        "name": survey.title,
        "offers": [
            price | {"availability": read_availability(survey, offers, buy_buttons(survey), price.get("price"))}
        ],
        "sku": read_sku(survey, offers),
        "mpn": read_mpn(survey),
        "gtin": read_gtins(survey, offers),
        "brand": first(
            (found for found in product.texts("brand.name", "brand", "manufacturer.name") if "://" not in found.value),
            _captioned(survey, "brand"),
            survey.markup.meta("product:brand", "og:brand"),
        ),
        "breadcrumbs": breadcrumbs(survey),
        **pictures(survey, _images(survey)),
        **_description(survey),
        "aggregateRating": _rating(survey),
        "additionalProperty": _properties(survey),
        "color": first(product.texts("color"), _captioned(survey, "color"), survey.markup.meta("product:color")),
        "size": first(product.texts("size", "size.name"), _captioned(survey, "size")),
        "style": first(_captioned(survey, "style"), product.texts("pattern")),
        "canonicalUrl": canonical_url(survey),
    }


def _offers(survey: Survey) -> list[Thing]:
    """Return the product's offers, or only those of the variant that the URL names."""
    routes = ("offers", "offers.offers", "hasVariant.offers")
    offers = [offer for route in routes for offer in survey.subject.parts(route)]
    if not survey.subject and len(loose := survey.markup.objects("offer")) == 1:
        return loose
    query = survey.document.url.partition("?")[2]
    chosen = [offer for offer in offers if any(url.value.endswith(f"?{query}") for url in offer.texts("url"))]
    return chosen or offers


def _captioned(survey: Survey, caption: str) -> Iterator[Found]:
    values = (found for found in survey.captioned(caption) if found.place and survey.closeness(found.place[0]) > 0.1)
    return (found for found in values if len(found.value) <= _LONGEST_VALUE and not _NO_VALUE.search(found.value))


def _images(survey: Survey) -> Iterator[HtmlElement]:
    title = survey.title.value if survey.title else ""
    for image in survey.document.tree.iter("img"):
        if image not in survey.aside and (closeness := survey.closeness(survey.slice_of(image)[0])) > 0.2:
            around = list(survey.surroundings(image, 6))
            if (
                any(_GALLERY_HINT.search(hints(element)) for element in around)
                or likeness(image.get("alt", ""), title) > 0.6
                or (closeness > 0.8 and not any(element.tag in ("a", "header") for element in around))
            ):
                yield image


def _description(survey: Survey) -> Mapping[str, Found | None]:
    """Prefer the block that shows the markup's description. Failing that, choose by length and closeness."""
    tagged = survey.markup.meta("og:description", "description")
    openings = [fold(found.value)[:40] for found in (*survey.subject.texts("description"), *tagged)]

    def worth(element: HtmlElement) -> tuple[bool, float]:
        start, end = survey.slice_of(element)
        if end - start < 30 or start < survey.centre < end:
            return False, 0
        text = fold(survey.lower[start : min(end, start + 2000)])
        is_confirmed = any(len(opening) >= 20 and opening in text for opening in openings)
        return is_confirmed, min(end - start, 1500) * survey.closeness(start)

    stated = described_in_markup(survey)
    block = max(islice(_description_blocks(survey), 200), key=worth, default=None)
    if block is not None and (worth(block)[0] or (worth(block)[1] and not stated)):
        return described(survey, block)
    paragraphs = (element for element in survey.document.tree.iter("p") if survey.is_main(element))
    block = None if stated else max(islice(paragraphs, 200), key=worth, default=None)
    if block is not None and worth(block)[1] > 20:
        return described(survey, block)
    return stated or {"description": first(tagged)}


def _description_blocks(survey: Survey) -> Iterator[HtmlElement]:
    """Yield the elements that are named as a description, or follow such a heading. A closed tab counts."""
    for element in survey.document.tree.iter("*"):
        if element in survey.aside:
            continue
        if _DESCRIPTION_HINT.search(hints(element)):
            yield element
        if element.tag in ("h2", "h3", "h4", "summary"):
            heading = survey.lower[slice(*survey.slice_of(element))].rstrip(":")
            yield from islice(element.itersiblings("*"), 1 if words("description").fullmatch(heading) else 0)


def _number(found: Found | None, kind: type[float]) -> Found | None:
    value = parse_price(found.value) if found else None
    return found.meaning(kind(value)) if found and value and value < 10**9 else None


def _rating(survey: Survey) -> Fields:
    stated = next(survey.subject.parts("aggregateRating"), Thing())
    value, best = first(stated.texts("ratingValue")), first(stated.texts("bestRating"))
    count = first(stated.texts("reviewCount", "ratingCount"))
    for line in () if value else survey.lines:
        element = survey.element_at(line.start)
        if len(line.text) > 100 or element in survey.aside or survey.closeness(line.start) < 0.4:
            continue
        names = " ".join([line.text, *map(hints, survey.surroundings(element, 3))])
        if (
            not value
            and re.search("rat(?:ing|ed)|star|review|stern|étoile", names)
            and (match := _SCORE.search(line.text))
        ):
            value, best = (survey.shown(*(line.start + i for i in match.span(name))) for name in ("value", "best"))
        if not count and (
            match := re.search(rf"(?<![\d.,/])(\d[\d,.]*)\)? ?(?:customer )?{words('reviews').pattern}", line.text)
        ):
            count = survey.shown(line.start + match.start(1), line.start + match.end(1))
    value = _number(value, float)
    return {"ratingValue": value, "bestRating": value and _number(best, float), "reviewCount": _number(count, int)}


def _properties(survey: Survey) -> list[Fields]:
    pairs = [
        *_shown_pairs(survey),
        *((first(p.texts("name")), first(p.texts("value"))) for p in survey.subject.parts("additionalProperty")),
    ]
    properties: dict[str, Fields] = {}
    for name, value in pairs:
        key = name.value.rstrip(" :：").lower() if name else ""
        if name and value and 0 < len(value.value) <= 300 and 1 < len(key) <= _LONGEST_VALUE and not key[0].isdigit():
            properties.setdefault(key, {"name": name.meaning(key), "value": value})
    return list(properties.values())[:_MOST_PROPERTIES]


def _shown_pairs(survey: Survey) -> Iterator[tuple[Found, Found]]:
    for element in survey.document.tree.iter("tr", "dt", "li"):
        if element in survey.aside or survey.slice_of(element)[0] < survey.centre:
            continue
        if element.tag != "li":
            cells = list(element.iterchildren("th", "td")) or [element, *islice(element.itersiblings("dd"), 1)]
            if len(cells) == 2 and cells[1].tag != "th" and next(element.iter("button", "input"), None) is None:
                yield survey.text_of(cells[0]), survey.text_of(cells[1])
        elif any(_SPECS_HINT.search(hints(around)) for around in survey.surroundings(element, 4)):
            start, end = survey.slice_of(element)
            if (colon := survey.lower.find(":", start, end)) > 0:
                yield survey.shown(start, colon), survey.shown(colon + 1, end)
