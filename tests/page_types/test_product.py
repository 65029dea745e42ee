import pytest

from emodels_pipeline.document import Document, Page
from emodels_pipeline.fields.details import REVIEW_COUNT
from emodels_pipeline.fields.layout import layout_of
from emodels_pipeline.models.page_types import PAGE_TYPES
from emodels_pipeline.spiders.demo import SHOPS
from tests.page_types.pages import URL, in_a_shop, json_ld, offer, product, read

SHOWN = """<nav aria-label="Breadcrumb"><a href="/">Home</a> › <a href="/lamps">Lamps</a> › Desk lamp</nav>
<div class="gallery"><img src="/1.jpg"><img src="data:," data-src="2.jpg"><img src="/zoom-icon.png"></div>
<p class="rating">4.5 out of 5 (1,203 reviews)</p>
<p><del>$30.00</del> <span class="price">$24.90</span></p><p>In stock</p><button>Add to cart</button>
<p>Colour: Green</p><p>Size: Large</p><p>Style: Art deco</p><p>SKU: DL-200</p>
<div class="description"><p onclick="x()">A lamp with a <a href="/glass">glass</a> shade &amp; a brass foot.</p>
<script>x()</script><div>It takes one <a href="javascript:x()">bulb</a>.</div></div>
<table><tr><th>Brand</th><td>Lumen</td></tr><tr><th>MPN</th><td>L200G</td></tr>
<tr><th>EAN</th><td>4006381333931</td></tr></table>"""


def test_every_field_from_the_visible_page_alone():
    item = product(SHOWN, '<link rel="canonical" href="/lamp">')
    assert list(item) == [key for key in PAGE_TYPES["product"].keys if key != "variants"]
    assert item.pop("probability") > 0.8
    assert item == {
        "url": URL,
        "name": "Desk lamp",
        "offers": [{"price": "24.90", "currency": "$", "regularPrice": "30.00", "availability": "InStock"}],
        "sku": "DL-200",
        "mpn": "L200G",
        "gtin": [{"type": "ean13", "value": "4006381333931"}],
        "brand": "Lumen",
        "breadcrumbs": [
            {"name": "Home", "link": "https://shop.example/"},
            {"name": "Lamps", "link": "https://shop.example/lamps"},
            {"name": "Desk lamp"},
        ],
        "mainImage": "https://shop.example/1.jpg",
        "images": ["https://shop.example/1.jpg", "https://shop.example/things/2.jpg"],
        "description": "A lamp with a glass shade & a brass foot.\nIt takes one bulb.",
        "descriptionHtml": '<article><p>A lamp with a <a href="https://shop.example/glass">glass</a> shade &amp; a '
        "brass foot.</p>\n<p>It takes one <a>bulb</a>.</p></article>",
        "aggregateRating": {"ratingValue": 4.5, "bestRating": 5.0, "reviewCount": 1203},
        "additionalProperty": [
            {"name": "brand", "value": "Lumen"},
            {"name": "mpn", "value": "L200G"},
            {"name": "ean", "value": "4006381333931"},
            {"name": "colour", "value": "Green"},
            {"name": "size", "value": "Large"},
            {"name": "style", "value": "Art deco"},
            {"name": "sku", "value": "DL-200"},
        ],
        "color": "Green",
        "size": "Large",
        "style": "Art deco",
        "canonicalUrl": "https://shop.example/lamp",
    }


def test_the_fields_from_markup_alone():
    head = json_ld("Product", name="Floor lamp", sku="FL-1") + json_ld(
        "Product",
        name="Desk lamp",
        sku=200,
        isbn="0-306-40615-2",
        gtin13="4006381333932",
        brand={"@id": "#lumen"},
        image=[{"url": "/1.jpg"}],
        description="&lt;p&gt;Bright&lt;/p&gt;&lt;p&gt;Small&lt;/p&gt;",
        offers={"@type": "AggregateOffer", "lowPrice": "24.9000", "priceCurrency": "EUR"},
        aggregateRating={"ratingValue": "4,5", "reviewCount": 3},
    )
    head += json_ld("Brand", name="Lumen", **{"@id": "#lumen"})
    head += json_ld(
        "BreadcrumbList", itemListElement=[{"position": 2, "name": "Lamps"}, {"position": 1, "name": "Home"}]
    )
    result = read(in_a_shop("", head), "product")
    item = result.item
    assert item["offers"] == [{"price": "24.90", "currency": "EUR"}]
    assert (item["sku"], item["brand"], item["mainImage"]) == ("200", "Lumen", "https://shop.example/1.jpg")
    assert item["gtin"] == [{"type": "isbn10", "value": "0306406152"}]
    assert item["descriptionHtml"] == "<article><p>Bright</p><p>Small</p></article>"
    assert item["aggregateRating"] == {"ratingValue": 4.5, "reviewCount": 3}
    assert item["breadcrumbs"] == [{"name": "Home"}, {"name": "Lamps"}]
    assert result.evidence["offers"][0]["price"].path == "json-ld[1].offers.lowPrice"


@pytest.mark.parametrize(
    ("main", "price", "currency"),
    [
        ("<p>1.299,00 €</p>", "1299.00", "€"),
        ("<p>1 299 Kč</p>", "1299", "Kč"),
        ("<p>CHF 1'299.50</p>", "1299.50", "CHF"),
        ("<p>R$ 59,90 ou 3x de R$ 19,97</p>", "59.90", "R$"),
        ("<p>￥1,280（税込）</p>", "1280", "￥"),
        ("<p>₹1,23,456</p>", "123456", "₹"),
        ("<p>20,- €</p>", "20", "€"),
        ("<p>$19<sup>99</sup></p>", "19.99", "$"),
        ("<p>19€99</p>", "19.99", "€"),
        ("<div><div>€</div><div>19</div><div>,99</div></div>", "19.99", "€"),
        ("<p><b>$200</b><b>12 bids</b></p>", "200", "$"),
        ("<p>379</p><p>$79.99</p>", "79.99", "$"),
        ("<p>Save $5.00</p><p>Shipping: $3.00</p><p>$25.00</p>", "25.00", "$"),
        ("<p>$8.00/month</p><p>Was $99.00, now $79.00</p>", "79.00", "$"),
        ("<p>Regular price $39.00</p>", "39.00", "$"),
        ("<p>Regular price £24.00</p><p>Ex VAT: £20.00</p>", "24.00", "£"),
        ("<p>$10.00 - $14.00</p>", "10.00", "$"),
        ('<p class="price">12.50</p>', "12.50", None),
        ("<p>Call us for a price.</p>", None, None),
    ],
)
def test_prices_as_shops_write_them(main, price, currency):
    found = offer(main)
    assert (found.get("price"), found.get("currency")) == (price, currency)


@pytest.mark.parametrize(
    ("main", "stated", "price"),
    [
        ("<p>$19.00</p>", "25.00", "19.00"),
        ("<p><s>$25.00</s> $19.00</p>", "25.00", "19.00"),
        ("<p>$19.00</p>", "0.00", "19.00"),
        ("<p>19,00 €</p><p>22,61 €</p>", "22.61", "22.61"),
        ("<p>Free returns</p>", "25.00", "25.00"),
    ],
)
def test_markup_is_one_source_of_the_price(main, stated, price):
    assert offer(main, json_ld("Product", name="Desk lamp", offers={"price": stated}))["price"] == price


def test_the_variant_in_the_url_is_the_one_read():
    offers = [{"url": f"/lamp?variant={size}", "price": size, "sku": f"DL-{size}"} for size in (10, 20)]
    item = product("", json_ld("Product", name="Desk lamp", offers=offers), f"{URL}?variant=20")
    assert (item["offers"][0]["price"], item["sku"]) == ("20", "DL-20")


@pytest.mark.parametrize(
    ("main", "path", "sku"),
    [
        ("<p>Art.-Nr.: 77-1234</p>", "", "77-1234"),
        ("<p>Référence AB12 En stock</p>", "", "AB12"),
        ("<p>Артикул: 100500</p>", "", "100500"),
        ("<p>商品番号：x9-001</p>", "", "x9-001"),
        ("<dl><dt>Product code</dt><dd>204 512 33</dd></dl>", "", "204 512 33"),
        ("<p>Model number: M-1000</p><p>Item #<b>8812</b><i>New</i></p>", "", "8812"),
        ('<form><input type="hidden" name="sku" value="K-77"></form>', "", "K-77"),
        ('<div itemid="/p/12345"></div>', "", None),
        ('<script>var seen = {"label": "Desk lamp", "productSku": "K-77", "productId": "9001"}</script>', "", "K-77"),
        ("<p>Green - 3310/042</p>" + json_ld("Product", name="Desk lamp", sku="p03310042"), "-p03310042", "3310/042"),
        ("<p>Green - 3310/042</p>", "-p03310042.html", "3310/042"),
        ("", "-3310042.html", "3310042"),
        ("<p>Product code: Lamp 15</p>", "", "Lamp 15"),
        ("<p>Product code: N/A</p>", "", None),
        ("<p>Product code: see below</p>", "", None),
        ("<p>Model: DLGREEN</p>", "", "DLGREEN"),
        ("<p>Model: Desk lamp</p>", "", None),
        ("<p>Model: DLGREEN</p><p>SKU: 7712</p>", "", "7712"),
        ("<p>Lagernummer: KT-2291</p><p>Socket: E27</p>", "", "KT-2291"),
        ("<p><span>SKU: <b>lamp-green</b></span> <span>Category: <b>Lamps</b></span></p>", "", "lamp-green"),
        ("<table><tr><th>SKU</th><th>Price</th></tr></table>", "", None),
        ("<p>Part no. FD2722-002</p>", "", "FD2722-002"),
        ("<p>Order code words by phone. Use code SPRING24 today.</p>", "", None),
    ],
)
def test_skus(main, path, sku):
    assert product(main, url=URL + path).get("sku") == sku


def test_stale_markup_loses_to_the_sku_that_is_shown():
    assert product("<p>SKU: NEW-2</p>", json_ld("Product", name="Desk lamp", sku="OLD-1"))["sku"] == "NEW-2"


def test_broken_markup_costs_only_itself():
    head = '<script type="application/ld+json">{oops</script>' + json_ld("Product", sku="K1", offers=[1, None, [], {}])
    assert product("", head)["sku"] == "K1"


@pytest.mark.parametrize("shop", SHOPS, ids=lambda shop: shop.site)
def test_the_demos_shops(shop):
    for labelled in shop.pages(3):
        item = PAGE_TYPES["product"].read(Document(labelled.page)).item
        found = {"name": item["name"], "price": item["offers"][0]["price"]}
        assert found == {name: labelled.labels[name] for name in found}


@pytest.mark.parametrize(
    "page",
    [
        "<title>Oak desk lamp</title><div>Oak desk lamp</div><h2>Buy Oak desk lamp</h2>",
        '<meta property="og:title" content="Oak desk lamp"><title>Lamps | Shop</title><h2>Why an oak lamp?</h2>',
        "<title>Oak desk lamp | Shop</title>",
        "<title>Oak desk lamp: Arco Lighting: 4006381333931: Lampworld.com</title><span>Oak desk lamp</span>",
    ],
)
def test_the_name_on_a_page_with_no_top_heading(page):
    assert read(f'{page}<p class="price">$24.90</p>', "product").item["name"] == "Oak desk lamp"


def test_a_caption_and_its_value_may_be_a_row_of_divs():
    assert product("<div><div>Manufacturer</div><div>Arco</div></div><p>$24.90</p>")["brand"] == "Arco"


@pytest.mark.parametrize(
    "main",
    [
        "<p>Made by: Arco</p>",
        "<p>Vendor: Arco</p>",
        '<p><span>Category: <a href="/c">Lamps</a></span> <span>Brands: <a href="/arco">Arco</a></span></p>',
        '<a class="maker brand" href="/arco"><img src="/a.png" alt="Arco"></a>',
        '<p class="vendor">by <a href="/arco">Arco</a></p>',
        '<p class="manufacturer"><label>Brand</label><a href="/arco">Arco</a></p>',
        pytest.param("<p>A fact</p>" * 30 + '<p class="manufacturer"><img alt="Arco"></p>', id="below the details"),
        '<script>layer.push({"items": [{"item_name": "Desk lamp", "item_brand": "Arco", "price": 24.9}]})</script>',
    ],
)
def test_the_brand_by_its_caption_or_its_logo(main):
    assert product(f"{main}<p>$24.90</p>")["brand"] == "Arco"


def test_a_heading_far_below_the_title_is_no_brand():
    assert "brand" not in product("<p>$24.90</p>" + "<p>A fact</p>" * 30 + '<h4 class="brand">Our makers</h4>')


def test_a_brand_that_starts_as_a_prompt_or_a_caption_does_is_whole():
    assert product("<p>$24.90</p>", json_ld("Product", name="Desk lamp", brand="Selected"))["brand"] == "Selected"
    assert product('<p class="brand">By Arco</p><p>$24.90</p>')["brand"] == "By Arco"


@pytest.mark.parametrize(
    ("value", "brand"), [('<a href="/arco"><img src="/a.png" alt="Arco"></a>', "Arco"), ("", None)]
)
def test_a_caption_that_ends_its_block_takes_its_picture_and_not_the_next_blocks_text(value, brand):
    main = f"<p>$24.90</p><ul><li>Height: 40 cm</li><li><b>Brand:</b> {value}</li></ul><div><h4>Delivery</h4></div>"
    assert product(main).get("brand") == brand


def test_a_heading_loses_the_words_that_the_markup_and_the_title_lack():
    page = f"<title>Desk lamp | Lumen</title>{json_ld('Product', name='Desk lamp')}<h1>Buy Desk lamp</h1><p>$9.00</p>"
    assert read(page, "product").item["name"] == "Desk lamp"


def test_two_columns_with_links_and_pictures_are_not_cards():
    lines = "".join(f"<p>Remark {letter}</p>" for letter in "abcdefghijklm")
    gallery = f'<td><a href="/zoom"><img src="/1.jpg"></a>{lines}</td>'
    box = f'<td><b class="price">$24.90</b><p>In stock</p><a href="/seller"><img src="/s.png"></a>{lines}</td>'
    assert offer(f"<table><tr>{gallery}{box}</tr></table>") == {
        "price": "24.90",
        "currency": "$",
        "availability": "InStock",
    }


def test_a_captioned_price_may_be_followed_by_a_sentence():
    others = '<div><span class="price">$26.50</span></div>' + "<p>Remark</p>" * 4
    own = "<p>Price: <b>$24.90</b> and this lamp comes to your door at no charge</p>"
    assert read(f"{others}<h1>Desk lamp</h1>{own}", "product").item["offers"][0]["price"] == "24.90"


_TEXT = "A lamp with a glass shade and a brass foot."


@pytest.mark.parametrize(
    "other",
    [
        '<div class="nav-desc">' + '<a href="/more">Another of our many shops</a> ' * 9 + "</div>",
        f'<span class="description">&lt;em&gt;{_TEXT}&lt;/em&gt; {_TEXT}</span>',
        f'<div class="desc">In the box: {"a bulb, a cable, " * 9}</div>',
    ],
    ids=["links", "escaped HTML", "no heading"],
)
def test_the_description_is_the_running_text_under_its_heading(other):
    assert product(f"<p>$24.90</p>{other}<h2>Description</h2><div>{_TEXT}</div>")["description"] == _TEXT


def test_a_details_confidence_grows_with_its_evidence():
    alone = read(in_a_shop(f"<p>$24.90</p><p>{_TEXT}</p>"), "product").evidence["description"]
    head = json_ld("Product", name="Desk lamp", description=_TEXT)
    confirmed = read(in_a_shop(f'<p>$24.90</p><div class="description">{_TEXT}</div>', head), "product")
    assert (alone.by, alone.text) == ("model", _TEXT)
    assert alone.confidence < 0.7 < 0.9 < confirmed.evidence["description"].confidence


def test_no_reviews_yet_is_no_rating():
    head = json_ld("Product", name="Desk lamp", aggregateRating={"ratingValue": 0, "reviewCount": 0})
    assert "aggregateRating" not in product("<p>$24.90</p><p>Rated 0 out of 5 (0 reviews)</p>", head)


@pytest.mark.parametrize(
    ("main", "count"),
    [
        ("<p>12 customer reviews</p>", 12),
        ("<p>(3) reviews</p>", 3),
        ('<div style="display: none">1,208 reviews</div>', 1208),
        ("<p>Height</p><p>40</p><h3>Reviews</h3>", None),
    ],
)
def test_reviews_are_counted_by_a_number_on_their_own_line(main, count):
    assert product(f"<p>$24.90</p>{main}").get("aggregateRating", {}).get("reviewCount") == count


def test_a_field_for_the_review_count_gets_the_number_alone():
    layout = layout_of(Document(Page.from_html(in_a_shop("<p>12 customer reviews</p>"), URL)))
    assert REVIEW_COUNT.best(layout).value == "12"


def test_a_price_for_a_measure_yields_to_a_whole_one_without_tax():
    parts = [{"price": "2.50", "referenceQuantity": {"value": 1}}, {"price": "20.00", "valueAddedTaxIncluded": False}]
    assert offer("", json_ld("Product", name="Desk lamp", offers={"priceSpecification": parts}))["price"] == "20.00"


def test_specifications_before_the_title_and_beside_it():
    table = '<div id="specification"><table><tr><td>Height</td><td>40 cm</td></tr></table></div>'
    page = f"<table><tr><td>Phone</td><td>555</td></tr></table>{table}<h1>L</h1><ul><li>Weight: 2 kg</li></ul><p>$9"
    item = read(page, "product").item
    assert item["name"] == "L"
    assert item["additionalProperty"] == [{"name": "height", "value": "40 cm"}, {"name": "weight", "value": "2 kg"}]


def test_specifications_in_rows_of_divs_and_in_lines():
    rows = "".join(f"<div><div>{name}</div><div>{len(name)} cm</div></div>" for name in ("Height", "Width", "Cord"))
    found = product(f"<p>$24.90</p><div>{rows}</div><p><b>Weight:</b> 1 kg<br><b>Socket:</b> E27</p>")
    assert {pair["name"]: pair["value"] for pair in found["additionalProperty"]} == {
        "height": "6 cm",
        "width": "5 cm",
        "cord": "4 cm",
        "weight": "1 kg",
        "socket": "E27",
    }


def test_a_description_that_is_left_open_does_not_take_in_other_products():
    cards = "".join(f'<li><a href="/{n}">Lamp {n}</a> ${n}.00</li>' for n in range(1, 4))
    assert product(f'<p>$24.90</p><div class="description"><p>{_TEXT}</p><ul>{cards}</ul>')["description"] == _TEXT


def test_a_block_of_links_is_no_description():
    links = '<a href="/more">Another of our many shops</a> ' * 9
    assert "description" not in product(f'<p>$24.90</p><div class="desc">{links}</div>')


def test_of_two_prices_alike_the_one_after_the_title_is_the_items():
    prices = '<p class="price">$26.50</p><h1>Desk lamp</h1><p>A</p><p>B</p><p class="price">$24.90</p>'
    assert read(prices, "product").item["offers"][0]["price"] == "24.90"


def test_the_picture_of_a_gallery_that_opens_in_a_pop_up():
    html = '<div class="image-popup"><img src="/lamp.jpg" alt="Desk lamp"></div><h1>Desk lamp</h1><p>$24.90</p>'
    assert read(html, "product", "https://shop.example/lamp").item["mainImage"] == "https://shop.example/lamp.jpg"
