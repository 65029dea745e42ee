import json
from html import escape

import pytest

from tests.page_types.pages import in_a_shop, json_ld, product, read


def drop_down(*options, caption="Size"):
    listed = "".join(f'<option value="{index}">{option}</option>' for index, option in enumerate(options))
    return f'<label>{caption}:</label><div><select><option value="">--</option>{listed}</select></div>'


def priced(main, head=""):
    return [(variant["name"], variant["price"]) for variant in product(main, head).get("variants", [])]


@pytest.mark.parametrize(
    ("options", "prices"),
    [
        (("Small", "Large (+$4.50)"), ("20.00", "24.50")),
        (("Small ( -$2.00 )", "Large +$4.50"), ("18.00", "24.50")),
        (("Small", "Large $4.50"), ("20.00", "24.50")),
        (("Small - $20.00", "Large - $26.00"), ("20.00", "26.00")),
        (("$20.00: Small", "$26.00: Large"), ("20.00", "26.00")),
        (("---", "Small (Subtract: $1.00)", "Large [+$2.00]"), ("19.00", "22.00")),
        (("Please choose", "Small (+$1.00)", "Large (+$2.00)"), ("21.00", "22.00")),
    ],
)
def test_options_with_surcharges_or_prices(options, prices):
    found = priced(f'<p class="price">$20.00</p>{drop_down(*options)}')
    assert found == [("Size: Small", prices[0]), ("Size: Large", prices[1])]


def test_a_lowest_price_includes_the_cheapest_option():
    found = priced(f'<p class="price">From $5.00</p>{drop_down("Small (+$5.00)", "Large (+$9.00)")}')
    assert found == [("Size: Small", "5.00"), ("Size: Large", "9.00")]


@pytest.mark.parametrize(
    "button",
    [
        '<label><input type="radio" name="c" {1}>{0}</label>',
        '<input type="radio" name="c" id="{0}" {1}><label for="{0}">{0}</label>',
        '<input type="radio" name="c" {1}> {0}',
    ],
)
def test_radio_buttons_and_their_stock(button):
    options = [("Red", ""), ("Blue (+2,50 €)", "disabled"), ("Green, sold out", "")]
    buttons = "".join(f"<div>{button.format(*option)}</div>" for option in options)
    result = read(in_a_shop(f'<p class="price">20,00 €</p><h4>Colour</h4>{buttons}'), "product")
    assert result.item["variants"] == [
        {"name": "Colour: Red", "price": "20.00"},
        {"name": "Colour: Blue", "price": "22.50", "availability": "OutOfStock"},
        {"name": "Colour: Green", "price": "20.00", "availability": "OutOfStock"},
    ]
    assert result.evidence["variants"][1]["price"].text == "2,50 €"


@pytest.mark.parametrize(
    "other",
    [
        drop_down("Small", "Large"),
        drop_down("Standard", "Express (+$9.00)", caption="Delivery"),
        drop_down("Paper $1.00", "Box $3.00", caption="Wrapping"),
        '<label><input type="checkbox" name="x">Bulb (+$4.00)</label>' * 2,
    ],
    ids=["no prices", "delivery", "a service", "extras"],
)
def test_other_lists_give_no_variants(other):
    assert priced(f'<p class="price">$20.00</p>{other}') == []


def test_a_scripts_variants_get_their_stock_from_the_markups_offers():
    listed = [{"id": n, "price": n * 1050, "public_title": size, "sku": f"DL-{n}"} for n, size in enumerate("SL", 1)]
    script = f"<script>var meta = {json.dumps({'product': {'id': 1, 'vendor': 'Lumen', 'variants': listed}})};</script>"
    offers = [{"sku": "DL-1", "availability": "InStock"}, {"sku": "DL-2", "availability": "OutOfStock"}]
    assert product("", script + json_ld("Product", name="Desk lamp", offers=offers))["variants"] == [
        {"name": "S", "price": "10.50", "sku": "DL-1", "availability": "InStock"},
        {"name": "L", "price": "21.00", "sku": "DL-2", "availability": "OutOfStock"},
    ]


def test_the_shown_price_tells_that_a_script_counts_in_cents():
    data = {"id": 1, "title": "Desk lamp", "variants": [{"title": "S", "price": 2000}, {"title": "L", "price": 2450}]}
    script = f"<script>var product = {json.dumps(data)};</script>"
    assert priced('<p class="price">$20.00</p>', script) == [("S", "20.00"), ("L", "24.50")]


def test_variants_in_an_attribute_of_the_carts_form():
    listed = [
        {"attributes": {"color": "red", "size": "S"}, "display_price": 15, "display_regular_price": 20},
        {"attributes": {"color": "red", "size": "L"}, "display_price": 20, "display_regular_price": 20},
    ]
    assert product(f'<p>$15.00</p><form data-variations="{escape(json.dumps(listed))}"></form>')["variants"] == [
        {"name": "red / S", "price": "15", "regularPrice": "20"},
        {"name": "red / L", "price": "20"},
    ]


def test_variants_of_one_name_are_told_apart():
    listed = [{"name": "Desk lamp", "color": color, "offers": {"price": 9}} for color in ("Red", "Blue")]
    found = priced("", json_ld("ProductGroup", name="Desk lamp", hasVariant=listed))
    assert found == [("Desk lamp / Red", "9"), ("Desk lamp / Blue", "9")]


def test_offers_for_other_countries_are_no_variants():
    offers = [{"price": 10, "priceCurrency": "USD", "sku": "DL"}, {"price": 14, "priceCurrency": "CAD", "sku": "DL"}]
    assert priced("", json_ld("Product", name="Desk lamp", offers=offers)) == []
