"""AutoExtract's `vehicle`: a product, and the facts that only vehicles have."""

import re

from emodels_pipeline.document.mention import Mention
from emodels_pipeline.fields.facts import VEHICLE, Fact, whole_number
from emodels_pipeline.fields.layout import Layout
from emodels_pipeline.models.page_types import product
from emodels_pipeline.models.page_types.item import Parts, Read, first
from emodels_pipeline.models.page_types.page_type import PageType, same_names
from emodels_pipeline.models.page_types.probability import likelihood

_NOT_OF_VEHICLES = ("gtin", "size", "style", "variants")
_TEXTS = {
    "vehicleIdentificationNumber": Fact("vehicleIdentificationNumber", "vin", "vin", pattern=r"[A-HJ-NPR-Z\d]{17}"),
    "vehicleTransmission": Fact("vehicleTransmission", "transmission|gearbox", "transmission"),
    "fuelType": Fact("fuelType vehicleEngine.fuelType", "fuel(?: type)?", "fuel"),
    "vehicleInteriorColor": Fact("vehicleInteriorColor", "interior colou?r", "interior_color"),
    "color": Fact("color", "exterior colou?r", "exterior_color"),
}
_RAW = {
    "vehicleEngine": Fact("vehicleEngine.name vehicleEngine.engineType vehicleEngine", "engine", "engine"),
    "availableAtOrFrom": Fact("offers.availableAtOrFrom.name offers.availableAtOrFrom", caption="location"),
}
_COUNTS = {
    "numberOfDoors": Fact("numberOfDoors", "doors", "doors", "doors", r"\d(?!\d).{0,12}"),
    "vehicleSeatingCapacity": Fact("vehicleSeatingCapacity seatingCapacity", "seats", "seats", "seats", r"\d.{0,12}"),
}
_MILEAGE = Fact(
    "mileageFromOdometer.value mileageFromOdometer", "mileage|odometer", "mileage", "distance_unit", r"\d.{0,24}"
)
_EFFICIENCY = Fact("fuelEfficiency.name fuelEfficiency fuelConsumption", caption="fuel_efficiency", pattern=r".*\d.*")
_UNITS = {"KMT": r"km|kilom|км", "SMI": r"(?<![a-z])s?mi(?:les?)?\b"}


def _parts(layout: Layout, read: Read) -> dict[str, Parts]:
    as_product = product.PAGE_TYPE.parts(layout, read)
    facts = {name: fact.find(layout) for name, fact in (_TEXTS | _RAW | _COUNTS).items()}
    mileage, efficiency = _MILEAGE.find(layout), _EFFICIENCY.find(layout)
    telling = [mileage, efficiency, *(facts[name] for name in facts.keys() - {"color", "availableAtOrFrom"})]
    odds = -3.5 + 3 * bool(layout.markup.objects(*VEHICLE)) + 1.5 * sum(map(bool, telling))
    return {
        **{key: part for key, part in as_product.items() if key not in _NOT_OF_VEHICLES},
        "probability": likelihood(odds + 2 * bool(facts["vehicleIdentificationNumber"])),
        "brand": _make(layout, read),
        **{name: facts[name] or as_product.get(name) for name in _TEXTS},
        **{name: {"raw": facts[name]} for name in _RAW},
        **{name: whole_number(facts[name]) for name in _COUNTS},
        "mileageFromOdometer": mileage and {"value": whole_number(mileage), "unitCode": _unit(layout, mileage)},
        "fuelEfficiency": [{"raw": efficiency}],
    }


def _make(layout: Layout, read: Read) -> Mention | None:
    """A shop's name may be its products' brand, but a dealer's or a portal's is not the make of a car."""
    brand, name = (read[field].value.lower() if field in read else "" for field in ("brand", "name"))
    return None if brand in layout.document.page.site and brand not in name else read.get("brand")


def _unit(layout: Layout, mileage: Mention) -> Mention | None:
    routes = ("mileageFromOdometer.unitCode", "mileageFromOdometer.unitText")
    texts = [mileage, *(unit for subject in layout.markup.objects(*VEHICLE) for unit in subject.texts(*routes))]
    return first(one.meaning(code) for one in texts for code in _UNITS if re.search(_UNITS[code], one.value.lower()))


_PATHS = {
    **{column: steps for column, steps in product.PAGE_TYPE.paths.items() if column not in _NOT_OF_VEHICLES},
    **same_names(*_TEXTS, *_COUNTS),
    **{column: (column, "raw") for column in _RAW},
    "mileage": ("mileageFromOdometer", "value"),
    "mileageUnit": ("mileageFromOdometer", "unitCode"),
}
PAGE_TYPE = PageType("vehicle", product.PAGE_TYPE.load, _parts, _PATHS, adjust=product.with_iso_currency)
