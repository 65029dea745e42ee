import json

import pytest

from emodels_pipeline.models.page_types import PAGE_TYPES
from tests.models.lists.pages import document

HOME = """<title>3 bedroom house for sale in Leeds</title><h1>3 bedroom house for sale in Leeds</h1>
<p class="price">£325,000</p><ul><li>2 bathrooms</li><li>1,150 sq ft</li></ul>
<dl><dt>Year built</dt><dd>1932</dd><dt>Address</dt><dd>4 Mill Lane, Leeds</dd>
<dt>Property ID</dt><dd>LS-40417</dd></dl>
<div class="similar"><a href="/2">5 bedrooms, 4 bathrooms</a></div>"""
CAR = """<title>2019 Ford Focus</title><h1>2019 Ford Focus</h1><p class="price">$14,500</p>
<table><tr><th>Mileage</th><td>45,210 miles</td></tr><tr><th>Transmission</th><td>Manual</td></tr>
<tr><th>Fuel type</th><td>Petrol</td></tr><tr><th>Engine</th><td>1.0 EcoBoost</td></tr><tr><th>Doors</th><td>5</td></tr>
<tr><th>VIN</th><td>1FADP3F20JL123456</td></tr></table>"""


def read(page_type, html):
    return PAGE_TYPES[page_type].read(document(html, "https://ads.test/ad"))


def test_real_estate():
    result = read("realEstate", HOME)
    expected = {
        "name": "3 bedroom house for sale in Leeds",
        "identifier": "LS-40417",
        "address": {"raw": "4 Mill Lane, Leeds"},
        "area": {"value": 1150.0, "unitCode": "SQFT", "raw": "1,150 sq ft"},
        "tradeActions": [{"tradeType": "BuyAction", "price": "325000", "currency": "£"}],
        "yearBuilt": 1932,
        "numberOfBedrooms": 3,
        "numberOfBathroomsTotal": 2,
    }
    assert {key: result.item.get(key) for key in expected} == expected
    assert result.evidence["numberOfBathroomsTotal"].text == "2 bathrooms"


def test_vehicle():
    result = read("vehicle", CAR)
    expected = {
        "name": "2019 Ford Focus",
        "offers": [{"price": "14500", "currency": "$"}],
        "mileageFromOdometer": {"value": 45210, "unitCode": "SMI"},
        "vehicleTransmission": "Manual",
        "fuelType": "Petrol",
        "vehicleEngine": {"raw": "1.0 EcoBoost"},
        "numberOfDoors": 5,
        "vehicleIdentificationNumber": "1FADP3F20JL123456",
    }
    assert {key: result.item.get(key) for key in expected} == expected
    assert result.evidence["fuelType"].text == "Petrol"


@pytest.mark.parametrize(("brand", "expected"), [("Ford", "Ford"), ("Carmart", None)])
def test_the_site_is_not_the_make_of_its_cars(brand, expected):
    markup = json.dumps({"@type": "Product", "name": "2019 Ford Focus", "brand": brand})
    html = f'<script type="application/ld+json">{markup}</script>'
    assert PAGE_TYPES["vehicle"].read(document(html + CAR, "https://carmart.test/1")).item.get("brand") == expected


def test_a_search_forms_prompt_is_no_fact():
    page = CAR.replace("Manual", "Select one")
    assert "vehicleTransmission" not in read("vehicle", page).item


def test_a_fact_may_have_a_prompts_word_in_it():
    assert read("vehicle", CAR.replace("Manual", "6-speed SelectShift")).item["vehicleTransmission"].endswith("Shift")
    assert read("realEstate", HOME.replace("Mill", "Chart")).item["address"] == {"raw": "4 Chart Lane, Leeds"}


def test_each_is_unlikely_on_the_other_kind_of_page():
    assert read("vehicle", HOME).item["probability"] < 0.1 < 0.7 < read("vehicle", CAR).item["probability"]
    assert read("realEstate", CAR).item["probability"] < 0.1 < 0.7 < read("realEstate", HOME).item["probability"]
