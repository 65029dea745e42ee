"""AutoExtract's `realEstate`. The product model reads the name and the price."""

import re
from collections.abc import Mapping

from emodels_pipeline.document import Document, Result
from emodels_pipeline.document.mention import Mention
from emodels_pipeline.document.structured import Node
from emodels_pipeline.fields.date import dates_after, stated_publication
from emodels_pipeline.fields.details import gallery
from emodels_pipeline.fields.layout import Layout, layout_of
from emodels_pipeline.fields.price import currencies, stated_prices
from emodels_pipeline.fields.words import lower, words
from emodels_pipeline.models.page_types.facts import Fact, find_fact, likelihood, number_in, whole_number
from emodels_pipeline.models.page_types.item import Answer, Parts, answers, as_result, first
from emodels_pipeline.models.page_types.moments import as_shown, moments
from emodels_pipeline.models.page_types.page_fields import breadcrumbs, pictures
from emodels_pipeline.models.page_types.page_type import PageType, same_names, shipped_model
from emodels_pipeline.models.page_types.product_details import details

_TYPES = ("realestatelisting", "residence", "house", "apartment", "accommodation", "apartmentcomplex")
_SMALL = r"\d\d?(?:[.,]\d)?(?![\d.,/]).{0,20}"
_COUNTS = {
    "yearBuilt": Fact(
        ("yearBuilt",), r"year built|(?:construction|build) year", "year_built", "", r"(?:1[5-9]|20)\d\d"
    ),
    "numberOfRooms": Fact(("numberOfRooms", "numberOfRooms.value"), "(?!)", "rooms", "rooms", _SMALL),
    "numberOfBedrooms": Fact(
        ("numberOfBedrooms", "numberOfBedrooms.value"),
        r"(?:num |number of )?bed(?:room)?s?(?: count)?",
        "bedrooms",
        "bedrooms",
        _SMALL,
    ),
    "numberOfBathroomsTotal": Fact(
        ("numberOfBathroomsTotal",), r"(?:num |number of )?bath(?:room)?s?(?: count)?", "bathrooms", "bathrooms", _SMALL
    ),
    "numberOfFullBathrooms": Fact(("numberOfFullBathrooms",), "baths full", "full_bathrooms", "full_bathrooms", _SMALL),
    "numberOfPartialBathrooms": Fact(
        ("numberOfPartialBathrooms",), "baths half", "half_bathrooms", "half_bathrooms", _SMALL
    ),
}
_ADDRESS = {
    "streetAddress": Fact(("address.streetAddress",), "street address"),
    "addressLocality": Fact(("address.addressLocality",), "locality|city|town"),
    "addressRegion": Fact(("address.addressRegion",), "province|state code"),
    "postalCode": Fact(("address.postalCode",), r"post(?:al)? ?code|zip ?(?:code)?", pattern=r"(?=.*\d)[\w -]{3,10}"),
    "addressCountry": Fact(("address.addressCountry", "address.addressCountry.name")),
    "raw": Fact(("address",), r"(?:display|full|formatted) address", "address"),
}
_AREA = Fact(("floorSize.value", "floorSize"), caption="floor_area", unit="area_unit", pattern=r"\d.{0,24}")
_IDENTIFIER = Fact(
    ("identifier", "identifier.value", "sku", "productID"),
    r"(?:listing|property|mls) (?:id|number)",
    "listing_number",
    pattern=r"(?=.*\d)[\w -]{3,30}",
)
_PRICE = Fact(("offers.price",), r"(?:list |asking |sale )?price", pattern=r"\D{0,4}\d[\d,. ]{2,14}\D{0,4}")
_SQUARE_FEET = re.compile(r"ft|feet|sf|FTK", re.IGNORECASE)


def _shape(document: Document, result: Result) -> Result:
    layout, read = layout_of(document), answers(result)
    as_product = details(layout)
    subjects = layout.markup.objects(*_TYPES)
    counts = {name: whole_number(find_fact(layout, subjects, fact)) for name, fact in _COUNTS.items()}
    area, trade = _area(layout, subjects), _trade(layout, subjects, read)
    published = first(moments(layout, [*stated_publication(layout), *dates_after(layout, "posted")]))
    rooms = sum(count is not None for count in counts.values())
    odds = -4 + 3 * bool(subjects) + 1.5 * min(rooms, 2) + 1.5 * bool(area) + 1.5 * bool(trade["tradeType"])
    parts: dict[str, Parts] = {
        "url": document.url,
        "probability": likelihood(odds),
        "name": read.get("name"),
        "datePublished": published,
        "datePublishedRaw": published and as_shown(layout, published),
        "description": first(*(subject.texts("description") for subject in subjects)) or as_product.get("description"),
        **pictures(layout, next(iter(subjects), Node()), gallery(layout)),
        "breadcrumbs": breadcrumbs(layout),
        "additionalProperty": as_product["additionalProperty"],
        "identifier": find_fact(layout, subjects, _IDENTIFIER) or _number_in_url(document),
        "address": {name: find_fact(layout, subjects, fact) for name, fact in _ADDRESS.items()},
        "area": area,
        "tradeActions": [trade] if trade["price"] else None,
        **counts,
    }
    return as_result(document, parts, layout.centre)


def _area(layout: Layout, subjects: list[Node]) -> Parts:
    area = find_fact(layout, subjects, _AREA)
    if area is None:
        return None
    stated = first(*(subject.texts("floorSize.unitCode", "floorSize.unitText") for subject in subjects))
    unit = area if words("area_unit").search(lower(area.value)) else stated
    code = unit and unit.meaning("SQFT" if _SQUARE_FEET.search(unit.value) else "SQMT")
    return {"value": area.meaning(number_in(area)), "unitCode": code, "raw": area}


def _trade(layout: Layout, subjects: list[Node], read: Mapping[str, Answer]) -> dict[str, Parts]:
    price = read.get("price") or first(stated_prices(filter(None, [find_fact(layout, subjects, _PRICE)])))
    mention = price.mention(layout.document) if isinstance(price, Answer) else price
    after = [layout.shown(mention.place[1], mention.place[1] + 12)] if mention and mention.place else []
    texts = filter(None, (*after, layout.heading, *layout.page_titles))
    kinds = (
        text.meaning(kind)
        for text in texts
        for kind, name in (("BuyAction", "for_sale"), ("RentAction", "for_rent"))
        if words(name).search(lower(text.value))
    )
    return {"tradeType": first(kinds), "price": price, "currency": mention and currencies(layout, mention)[0]}


def _number_in_url(document: Document) -> Mention | None:
    numbers = re.findall(r"\d{6,}", document.url.partition("?")[0])
    return Mention(numbers[-1], path="url", text=numbers[-1]) if numbers else None


PAGE_TYPE = PageType(
    "realEstate",
    (
        *("url", "probability", "name", "datePublished", "datePublishedRaw", "description", "mainImage", "images"),
        *("breadcrumbs", "additionalProperty", "identifier", "address", "area", "tradeActions", *_COUNTS),
    ),
    shipped_model("product"),
    _shape,
    {
        **same_names("name"),
        **{column: ("tradeActions", 0, column) for column in ("tradeType", "price", "currency")},
        **same_names("identifier", *_COUNTS),
        "area": ("area", "value"),
        "areaUnit": ("area", "unitCode"),
        **{column: ("address", column) for column in _ADDRESS if column != "raw"},
        "address": ("address", "raw"),
        **same_names("datePublished", "mainImage", "description", "probability"),
    },
)
