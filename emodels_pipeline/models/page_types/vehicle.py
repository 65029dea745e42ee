"""AutoExtract's `vehicle`: a product, and the facts that only vehicles have."""

import re
from typing import Any

from emodels_pipeline.document import Document, Proof, Result
from emodels_pipeline.document.mention import Mention
from emodels_pipeline.document.structured import Node
from emodels_pipeline.fields.layout import Layout, layout_of
from emodels_pipeline.models.page_types import product
from emodels_pipeline.models.page_types.facts import Fact, find_fact, likelihood, whole_number
from emodels_pipeline.models.page_types.item import Parts, as_result, first
from emodels_pipeline.models.page_types.page_type import PageType, same_names

_TYPES = ("vehicle", "car", "motorcycle", "busorcoach")
_NOT_OF_VEHICLES = ("gtin", "size", "style", "variants")
_TEXTS = {
    "vehicleIdentificationNumber": Fact(("vehicleIdentificationNumber",), "vin", "vin", pattern=r"[A-HJ-NPR-Z\d]{17}"),
    "vehicleTransmission": Fact(("vehicleTransmission",), "transmission|gearbox", "transmission"),
    "fuelType": Fact(("fuelType", "vehicleEngine.fuelType"), "fuel(?: type)?", "fuel"),
    "vehicleInteriorColor": Fact(("vehicleInteriorColor",), "interior colou?r", "interior_color"),
    "color": Fact(("color",), "exterior colou?r", "exterior_color"),
}
_RAW = {
    "vehicleEngine": Fact(("vehicleEngine.name", "vehicleEngine.engineType", "vehicleEngine"), "engine", "engine"),
    "availableAtOrFrom": Fact(("offers.availableAtOrFrom.name", "offers.availableAtOrFrom"), caption="location"),
}
_COUNTS = {
    "numberOfDoors": Fact(("numberOfDoors",), "doors", "doors", "doors", r"\d(?!\d).{0,12}"),
    "vehicleSeatingCapacity": Fact(
        ("vehicleSeatingCapacity", "seatingCapacity"), "seats", "seats", "seats", r"\d.{0,12}"
    ),
}
_MILEAGE = Fact(
    ("mileageFromOdometer.value", "mileageFromOdometer"), "mileage|odometer", "mileage", "distance_unit", r"\d.{0,24}"
)
_EFFICIENCY = Fact(
    ("fuelEfficiency.name", "fuelEfficiency", "fuelConsumption"), caption="fuel_efficiency", pattern=r".*\d.*"
)
_KEYS = (*product.PAGE_TYPE.keys, *_TEXTS, *_RAW, *_COUNTS, "mileageFromOdometer", "fuelEfficiency")
_UNITS = {"KMT": r"km|kilom|км", "SMI": r"(?<![a-z])s?mi(?:les?)?\b"}


def _shape(document: Document, result: Result) -> Result:
    layout = layout_of(document)
    subjects = layout.markup.objects(*_TYPES)
    facts: dict[str, Parts] = {
        **{name: find_fact(layout, subjects, fact) for name, fact in _TEXTS.items()},
        **{name: {"raw": find_fact(layout, subjects, fact)} for name, fact in _RAW.items()},
        **{name: whole_number(find_fact(layout, subjects, fact)) for name, fact in _COUNTS.items()},
        "mileageFromOdometer": _mileage(layout, subjects),
        "fuelEfficiency": [{"raw": find_fact(layout, subjects, _EFFICIENCY)}],
    }
    own, as_product = as_result(document, facts, layout.centre), product.PAGE_TYPE.shape(document, result)
    telling = own.item.keys() - {"color", "availableAtOrFrom"}
    odds = -3.5 + 3 * bool(subjects) + 1.5 * len(telling) + 2 * ("vehicleIdentificationNumber" in telling)
    item: dict[str, Any] = as_product.item | own.item | {"probability": likelihood(odds)}
    if _is_the_seller(item.get("brand"), item.get("name"), document):
        del item["brand"]
    kept = [key for key in PAGE_TYPE.keys if key in item]

    def evidence() -> dict[str, Proof]:
        return {key: proof for key, proof in (as_product.evidence | own.evidence).items() if key in kept}

    return Result(document.url, {key: item[key] for key in kept}, evidence)


def _is_the_seller(brand: str | None, name: str | None, document: Document) -> bool:
    """A shop's name may be its products' brand, but a dealer's or a portal's is not the make of a car."""
    return bool(brand and brand.lower() in document.page.site and brand.lower() not in (name or "").lower())


def _mileage(layout: Layout, subjects: list[Node]) -> Parts:
    mileage = find_fact(layout, subjects, _MILEAGE)
    if mileage is None:
        return None
    routes = ("mileageFromOdometer.unitCode", "mileageFromOdometer.unitText")
    texts: list[Mention] = [mileage, *(unit for subject in subjects for unit in subject.texts(*routes))]
    units = (
        text.meaning(code) for text in texts for code, unit in _UNITS.items() if re.search(unit, text.value.lower())
    )
    return {"value": whole_number(mileage), "unitCode": first(units)}


PAGE_TYPE = PageType(
    "vehicle",
    tuple(key for key in dict.fromkeys(_KEYS) if key not in _NOT_OF_VEHICLES),
    product.PAGE_TYPE.load,
    _shape,
    {
        **{column: steps for column, steps in product.PAGE_TYPE.paths.items() if column not in _NOT_OF_VEHICLES},
        **same_names(*_TEXTS, *_COUNTS),
        **{column: (column, "raw") for column in _RAW},
        "mileage": ("mileageFromOdometer", "value"),
        "mileageUnit": ("mileageFromOdometer", "unitCode"),
    },
    adjust=product.with_iso_currency,
)
