import json

import pytest

from emodels_pipeline.models.page_types import PAGE_TYPES
from tests.page_types.pages import URL, json_ld, offer, product, read


@pytest.mark.parametrize(
    ("main", "price", "regular"),
    [
        ("<p>£0.125</p>", "0.125", None),
        ("<p>£2.375</p>", "2.375", None),
        ("<p>2.375 €</p>", "2375", None),
        ("<p>–,49 €</p>", "0.49", None),
        ("<p>$.99</p>", "0.99", None),
        ("<p>価格：２，４８０円</p>", "2480", None),
        ("<p>Ratenkauf ab <b>29,00 €</b></p><p><b>599,00 €</b></p>", "599.00", None),
        ("<p><b>49 zł</b> miesięcznie</p><p><b>1 299 zł</b></p>", "1299", None),
        ("<p>Gebraucht ab <b>80,00 €</b></p><p>Neu: <b>120,00 €</b></p>", "120.00", None),
        ("<p>Prix adhérent <b>18,00 €</b></p><p><b>20,00 €</b></p>", "20.00", None),
        ("<p><b>£4.00</b> with Clubcard</p><p><b>£5.00</b></p>", "5.00", None),
        ("<p>100 g = 1,60 €</p><p>3,99 €</p>", "3.99", None),
        ("<p>15,96 € le kg</p><p>3,99 €</p>", "3.99", None),
        ("<p>100,00 € HT</p><p>120,00 € TTC</p>", "120.00", None),
        ("<p>£50.00 ex. VAT</p>", "50.00", None),
        ("<p>$60.00</p><p>Now $45.00</p>", "45.00", "60.00"),
        ("<p>20,00 €</p><p>15,00 € -25%</p>", "15.00", "20.00"),
        ('<p><span>$60.00</span> <span class="special">$45.00</span></p>', "45.00", "60.00"),
        ("<p>Members: $18.00</p><p>Non-members: $20.00</p>", "20.00", None),
        ("<p><b>$18.00</b> members / <b>$20.00</b> non-members</p>", "20.00", None),
        ("<p>Member price $18.00</p><p>Regular price $20.00</p>", "20.00", None),
        ("<p>18,00 € mit Kundenkarte</p><p>20,00 € ohne Kundenkarte</p>", "20.00", None),
        ("<p>Unit price: $0.35</p><table><tr><td>10+<td>$0.30<tr><td>100+<td>$0.25</table>", "0.35", None),
        ("<p>Unit price $4.00</p><table><tr><td>1-9<td>$4.00<tr><td>10-99<td>$3.50<tr><td>100+<td>$3", "4.00", None),
        ('<p class="base-price">$42.00</p>', "42.00", None),
        ("<p>Original price was: 39€.29€</p>", "29", "39"),
    ],
)
def test_the_price_is_what_an_ordinary_shopper_pays_now(main, price, regular):
    found = offer(main)
    assert (found.get("price"), found.get("regularPrice")) == (price, regular)


def test_a_strikethrough_price_in_markup_is_the_regular_one():
    prices = [{"price": 15, "priceType": "https://schema.org/StrikethroughPrice"}, {"price": 10}]
    found = offer("", json_ld("Product", name="Desk lamp", offers={"priceSpecification": prices}))
    assert (found["price"], found["regularPrice"]) == ("10", "15")


@pytest.mark.parametrize(
    ("other", "regular"),
    [
        ({"price": 20, "priceType": "https://schema.org/RegularPrice"}, "20"),
        ({"price": 4, "@type": "DeliveryChargeSpecification"}, None),
        ({"price": 12, "eligibleQuantity": {"minValue": 10}}, None),
        ({"price": 11, "priceType": "https://schema.org/SalePrice", "validThrough": "2019-12-31"}, None),
        ({"price": 11, "priceType": "https://schema.org/SalePrice", "validFrom": "2999-01-01T00:00:00Z"}, None),
        ({"price": 13, "validForMemberTier": {"name": "Gold"}}, None),
    ],
    ids=["regular", "delivery", "bulk", "expired", "future", "members"],
)
@pytest.mark.parametrize("kind", [{}, {"priceType": "https://schema.org/SalePrice"}])
def test_of_several_stated_prices_the_one_that_a_shopper_pays_now(other, regular, kind):
    found = offer(
        "", json_ld("Product", name="Desk lamp", offers={"priceSpecification": [other, {"price": 15, **kind}]})
    )
    assert (found["price"], found.get("regularPrice")) == ("15", regular)


def test_the_currency_is_that_of_the_offer_that_is_shown():
    offers = [{"price": 10, "priceCurrency": "USD"}, {"price": 14, "priceCurrency": "CAD"}]
    found = offer("<p>$14.00</p>", json_ld("Product", name="Desk lamp", offers=offers))
    assert found == {"price": "14.00", "currency": "$", "currencyCode": "CAD"}
    assert PAGE_TYPES["product"].flat(product("<p>1200 din</p>"))[0]["currency"] == "RSD"


def test_a_flat_table_has_the_code_that_a_dollar_sign_stands_for():
    item = product("<p>$9.00</p>", json_ld("Product", name="Desk lamp", offers={"price": 9, "priceCurrency": "CAD"}))
    assert item["offers"][0]["currency"] == "$"
    assert PAGE_TYPES["product"].flat(item)[0]["currency"] == "CAD"


def variant(number, **more):
    stock = {"@id": f"https://schema.org/{'InStock' if number == 1 else 'OutOfStock'}"}
    offers = {"price": {"@value": f"{number}0.00"}, "availability": stock, "url": f"/lamp?variant={number}"}
    gtin = ["4006381333931", "5901234123457"][number - 1]
    return {"name": "Desk lamp", "sku": f"DL-{number}", "gtin13": gtin, "offers": offers, **more}


GROUP = {"@id": "#lamp", "name": "Desk lamp", "productGroupID": "DL"}


@pytest.mark.parametrize(
    "head",
    [
        json_ld("ProductGroup", **GROUP, hasVariant=[variant(1), variant(2)]),
        json_ld("ProductGroup", **GROUP)
        + "".join(json_ld("Product", **variant(number, isVariantOf={"@id": "#lamp"})) for number in (1, 2)),
    ],
    ids=["hasVariant", "isVariantOf"],
)
def test_the_variant_that_the_address_names_is_read(head):
    item = product("", head, f"{URL}?variant=2&utm_source=x")
    assert item["offers"] == [{"price": "20.00", "availability": "OutOfStock"}]
    assert (item["sku"], item["gtin"][0]["value"]) == ("DL-2", "5901234123457")
    listed = item["variants"]
    assert [(row["sku"], row["price"]) for row in listed] == [("DL-1", "10.00"), ("DL-2", "20.00")]


def test_a_shell_is_read_from_its_scripts():
    data = {"props": {"product": {"name": "Desk lamp", "price": 24.9, "sku": "DL-200", "inStock": False}}}
    script = f'<script id="__NEXT_DATA__" type="application/json">{json.dumps(data)}</script>'
    result = read(f'<div id="app"></div>{script}', "product")
    assert (result.item["name"], result.item["sku"]) == ("Desk lamp", "DL-200")
    assert result.item["offers"] == [{"price": "24.9", "availability": "OutOfStock"}]
    assert result.evidence["offers"][0]["price"].path == "script[__NEXT_DATA__].props.product.price"


def test_shopifys_prices_are_in_cents():
    listed = [{"id": n, "price": n * 1050, "public_title": "S", "sku": f"DL-{n}"} for n in (1, 2)]
    script = f"<script>var meta = {json.dumps({'product': {'id': 1, 'vendor': 'Lumen', 'variants': listed}})};</script>"
    item = product("", script, f"{URL}?variant=2")
    assert (item["offers"][0]["price"], item["sku"], item["brand"]) == ("21.00", "DL-2", "Lumen")


def test_an_empty_shell_has_nothing():
    assert read('<div id="app"></div>', "product", "https://shop.example/p/1").item == {
        "url": "https://shop.example/p/1",
        "probability": 0.0,
    }


@pytest.mark.parametrize(("menu", "brand"), [("", "Lumen"), ("<p>Shop by brand</p>", None)])
def test_a_shop_that_sells_its_own_make_is_the_brand(menu, brand):
    main = "<p>$24.90</p><p>Every Lumen lamp is made in our workshop, and Lumen mends it for life.</p>"
    assert product(menu + main, url="https://lumen.example/lamp").get("brand") == brand


def test_a_category_page_is_no_product():
    card = '<div class="card"><h3><a href="/p/{0}">Lamp {0}</a></h3><b>${0}.00</b><a href="/buy/{0}">Buy</a></div>'
    item = read("<h1>Lamps</h1>" + "".join(map(card.format, range(1, 13))), "product").item
    assert (item["probability"], item.get("offers")) == (0, None)
