"""Markup, scripts and images as shops and blogs really write them."""

import json

import pytest

from tests.page_types.pages import URL, json_ld, offer, product, read

BLOCK = json.dumps({"@type": "Product", "name": "Desk lamp", "offers": {"price": "64.50"}})
STAND_IN = "data:image/gif;base64,R0lGOD"
STORY = "<p>The council met on Tuesday evening and voted, after a long debate, to rebuild the old footbridge.</p>"


@pytest.mark.parametrize(
    "block",
    [
        '{"@type": "WebSite"}' + BLOCK,
        BLOCK.replace('"', "'"),
        BLOCK.replace('"', "&#34;"),
        BLOCK.replace('"offers"', '"schema:offers"'),
        f"//<![CDATA[\n{BLOCK}\n//]]>",
    ],
)
def test_json_ld_that_is_not_quite_json(block):
    assert offer("", f'<script type="application/ld+json">{block}</script>')["price"] == "64.50"


@pytest.mark.parametrize(
    "other",
    [
        {"price": "129", "referenceQuantity": {"value": 1, "unitCode": "KGM"}},
        {"price": "53.75", "valueAddedTaxIncluded": False},
        {"price": "5", "priceComponentType": "https://schema.org/Installment"},
    ],
)
def test_a_specification_that_is_not_the_price(other):
    assert offer("", json_ld("Product", offers={"priceSpecification": [other, {"price": "64.50"}]}))["price"] == "64.50"


def test_a_used_offer_counts_only_where_there_is_no_new_one():
    used = {"price": "40", "itemCondition": "https://schema.org/UsedCondition"}
    assert offer("", json_ld("Product", offers=[used, {"price": "64.50"}]))["price"] == "64.50"
    assert offer("", json_ld("Product", offers=[used]))["price"] == "40"


def test_a_ratings_comma_is_a_decimal_one():
    rating = product("", json_ld("Product", aggregateRating={"ratingValue": "4,667", "reviewCount": "1.203"}))
    assert rating["aggregateRating"] == {"ratingValue": 4.667, "reviewCount": 1203}


@pytest.mark.parametrize(
    ("stock", "expected"),
    [
        ({"soldOut": True}, "OutOfStock"),
        ({"outOfStock": False}, "InStock"),
        ({"stock": 0}, "OutOfStock"),
        ({"stock": 0, "available": True}, "InStock"),
        ({"stockStatus": "OUT_OF_STOCK"}, "OutOfStock"),
        ({"stock": {"inStock": False}}, "OutOfStock"),
    ],
)
def test_stock_in_a_script(stock, expected):
    record = json.dumps({"name": "Desk lamp", "price": 5} | stock)
    assert offer("", f"<script>window.product = {record}</script>")["availability"] == expected


@pytest.mark.parametrize(
    "image",
    [
        f'<img src="{STAND_IN}" data-srcset="/small.jpg 400w, /bridge.jpg 1200w">',
        f'<picture><source srcset="/bridge.jpg"><img src="{STAND_IN}"></picture>',
        '<img src="/blank.gif" data-original="/bridge.jpg">',
        '<amp-img src="/bridge.jpg"></amp-img>',
        '<img src="/spacer.gif"><noscript><img src="/bridge.jpg"></noscript>',
    ],
)
def test_an_image_that_is_loaded_late(image):
    item = read(f"<article><h1>A vote</h1>{STORY}<figure>{image}</figure>{STORY}</article>", "article").item
    assert item["images"] == ["https://shop.example/bridge.jpg"]
    assert '<figure><img src="https://shop.example/bridge.jpg" alt=""></figure>' in item["articleBodyHtml"]


def test_a_list_that_ends_a_bare_page_is_part_of_its_text():
    body = read(f"<h1>A vote</h1>{STORY}<ol><li>Walk north<li>Turn left</ol>", "article").item["articleBody"]
    assert body.endswith("Walk north\nTurn left")


@pytest.mark.parametrize(("own", "asked"), [("-{}", "-m?utm_source=x"), ("#{}", "#m"), ("", "?sku=Lm")])
@pytest.mark.parametrize("shape", ["nested", "side by side", "offers"])
def test_the_variant_that_the_address_names(own, asked, shape):
    offers = [{"sku": f"L{s}", "price": price, "url": URL + own.format(s)} for s, price in (("s", "10"), ("m", "12"))]
    variants = [{"name": f"Desk lamp {one['sku']}", "sku": one["sku"], "offers": one} for one in offers]
    markup = {
        "nested": json_ld("ProductGroup", name="Desk lamp", hasVariant=variants),
        "side by side": json_ld("ProductGroup", name="Desk lamp", productGroupID="G")
        + "".join(json_ld("Product", inProductGroupWithID="G", **variant) for variant in variants),
        "offers": json_ld("Product", name="Desk lamp", sku="Ls", offers=offers),
    }
    item = product("", markup[shape], URL + asked)
    assert (item["offers"][0]["price"], item["sku"]) == ("12", "Lm")


def test_the_markup_of_one_card_is_not_a_category_pages_own():
    cards = "".join(f"<li><a href='/{n}'>Lamp {n}</a><p>${n}9.00</p></li>" for n in range(1, 6))
    markup = json_ld("Product", name="Lamp 1", offers={"price": "19.00", "availability": "InStock"})
    assert "offers" not in read(f"<title>Lighting</title>{markup}<h1>Lighting</h1><ul>{cards}</ul>", "product").item
