"""AutoExtract's `realEstate`. The product model reads the name and the price."""

import re

from emodels_pipeline.document.mention import Mention
from emodels_pipeline.document.structured import Node
from emodels_pipeline.fields.date import publication
from emodels_pipeline.fields.facts import HOME, Fact, number_in, whole_number
from emodels_pipeline.fields.layout import Layout
from emodels_pipeline.fields.pictures import gallery
from emodels_pipeline.fields.price import currencies, stated_prices
from emodels_pipeline.fields.words import lower, words
from emodels_pipeline.models.page_types import product
from emodels_pipeline.models.page_types.item import Parts, Read, first
from emodels_pipeline.models.page_types.page_fields import as_shown, moments, pictures
from emodels_pipeline.models.page_types.page_type import PageType, same_names
from emodels_pipeline.models.page_types.probability import likelihood

_FEW = r"\d\d?(?:[.,]\d)?(?![\d.,/]).{0,20}"
_BEDS, _BATHS = (rf"(?:num |number of )?{room}(?:room)?s?(?: count)?" for room in ("bed", "bath"))
_COUNTS = {
    "yearBuilt": Fact("yearBuilt", "year built|(?:construction|build) year", "year_built", "", r"(?:1[5-9]|20)\d\d"),
    "numberOfRooms": Fact("numberOfRooms numberOfRooms.value", "", "rooms", "rooms", _FEW),
    "numberOfBedrooms": Fact("numberOfBedrooms numberOfBedrooms.value", _BEDS, "bedrooms", "bedrooms", _FEW),
    "numberOfBathroomsTotal": Fact("numberOfBathroomsTotal", _BATHS, "bathrooms", "bathrooms", _FEW),
    "numberOfFullBathrooms": Fact("numberOfFullBathrooms", "baths full", "full_bathrooms", "full_bathrooms", _FEW),
    "numberOfPartialBathrooms": Fact(
        "numberOfPartialBathrooms", "baths half", "half_bathrooms", "half_bathrooms", _FEW
    ),
}
_ADDRESS = {
    "streetAddress": Fact("address.streetAddress", "street address"),
    "addressLocality": Fact("address.addressLocality", "locality|city|town"),
    "addressRegion": Fact("address.addressRegion", "province|state code"),
    "postalCode": Fact("address.postalCode", r"post(?:al)? ?code|zip ?(?:code)?", pattern=r"(?=.*\d)[\w -]{3,10}"),
    "addressCountry": Fact("address.addressCountry address.addressCountry.name"),
}
_WHOLE_ADDRESS = Fact("address", r"(?:display|full|formatted) address", "address")
_AREA = Fact("floorSize.value floorSize", caption="floor_area", unit="area_unit", pattern=r"\d.{0,24}")
_ID_KEYS, _ID = r"(?:listing|property|mls) (?:id|number)", r"(?=.*\d)[\w -]{3,30}"
_IDENTIFIER = Fact("identifier identifier.value sku productID", _ID_KEYS, "listing_number", pattern=_ID)
_PRICE = Fact("offers.price", r"(?:list |asking |sale )?price", pattern=r"\D{0,4}\d[\d,. ]{2,14}\D{0,4}")
_SQUARE_FEET = re.compile(r"ft|feet|sf|FTK", re.IGNORECASE)
_TRADES = {"BuyAction": "for_sale", "RentAction": "for_rent"}


def _parts(layout: Layout, read: Read) -> dict[str, Parts]:
    as_product, subjects = product.PAGE_TYPE.parts(layout, {}), layout.markup.objects(*HOME)
    counts = {name: whole_number(fact.find(layout)) for name, fact in _COUNTS.items()}
    area, trade = _AREA.find(layout), _trade(layout, read)
    published = first(moments(layout, *publication(layout)))
    in_url = [Mention(number, path="url", text=number) for number in re.findall(r"\d{6,}", layout.url_path)]
    signs = min(sum(map(bool, counts.values())), 2) + bool(area) + bool(trade["tradeType"])
    return {
        "probability": likelihood(-4 + 3 * bool(subjects) + 1.5 * signs),
        "name": read.get("name"),
        "datePublished": published,
        "datePublishedRaw": published and as_shown(layout, published),
        "description": first(*(subject.texts("description") for subject in subjects)) or as_product["description"],
        **pictures(layout, next(iter(subjects), Node()), gallery(layout)),
        "breadcrumbs": as_product["breadcrumbs"],
        "additionalProperty": as_product["additionalProperty"],
        "identifier": _IDENTIFIER.find(layout) or first(reversed(in_url)),
        "address": {name: fact.find(layout) for name, fact in (_ADDRESS | {"raw": _WHOLE_ADDRESS}).items()},
        "area": area and {"value": area.meaning(number_in(area)), "unitCode": _unit(area, subjects), "raw": area},
        "tradeActions": [trade] if trade["price"] else None,
        **counts,
    }


def _unit(area: Mention, subjects: list[Node]) -> Mention | None:
    stated = first(*(subject.texts("floorSize.unitCode", "floorSize.unitText") for subject in subjects))
    unit = area if words("area_unit").search(lower(area.value)) else stated
    return unit and unit.meaning("SQFT" if _SQUARE_FEET.search(unit.value) else "SQMT")


def _trade(layout: Layout, read: Read) -> dict[str, Parts]:
    price = read.get("price") or first(stated_prices(filter(None, [_PRICE.find(layout)])))
    after = [layout.shown(price.place[1], price.place[1] + 12)] if price and price.place else []
    texts = filter(None, (*after, layout.heading, *layout.page_titles))
    kinds = (text.meaning(kind) for text in texts for kind in _TRADES if words(_TRADES[kind]).search(lower(text.value)))
    return {"tradeType": first(kinds), "price": price, "currency": price and currencies(layout, price)[0]}


_PATHS = {
    **same_names("name"),
    **same_names("tradeType", "price", "currency", under=("tradeActions", 0)),
    **same_names("identifier", *_COUNTS),
    "area": ("area", "value"),
    "areaUnit": ("area", "unitCode"),
    **same_names(*_ADDRESS, under=("address",)),
    "address": ("address", "raw"),
    **same_names("datePublished", "mainImage", "description", "probability"),
}
PAGE_TYPE = PageType("realEstate", product.PAGE_TYPE.load, _parts, _PATHS)
