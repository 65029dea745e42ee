import json

import pytest

from tests.page_types.pages import json_ld, offer

PRICE = '<p class="price">€24,90</p>'
BUY = "<button>Add to cart</button>"

# In each language: sold out, discontinued, pre-order, in stock.
SAYINGS = {
    "en": ("Sorry, sold out!", "This product is no longer available.", "Pre-order now, ships in May", "Only 2 left"),
    "de": ("Derzeit nicht lieferbar", "Dieser Artikel ist nicht mehr erhältlich", "Jetzt vorbestellen", "Auf Lager"),
    "fr": ("Rupture de stock", "Ce produit n’est plus commercialisé", "Disponible en précommande", "En stock"),
    "es": ("Producto agotado", "Artículo descatalogado", "En preventa", "Disponible"),
    "it": ("Esaurito", "Prodotto fuori produzione", "Preordina ora", "Disponibilità immediata"),
    "pt": ("Produto esgotado", "Produto descontinuado", "Pré-venda", "Em estoque"),
    "nl": ("Tijdelijk uitverkocht", "Niet meer leverbaar", "Nu voorbestellen", "Op voorraad"),
    "sv": ("Slut i lager", "Produkten har utgått", "Förbeställ", "Finns i lager"),
    "pl": ("Brak w magazynie", "Produkt wycofany", "Przedsprzedaż", "Dostępny"),
    "tr": ("TÜKENDİ", "Bu ürün artık satışta değil", "Ön sipariş", "Stokta var"),
    "ru": ("Нет в наличии", "Снят с производства", "Предзаказ", "В наличии"),
    "ar": ("غير متوفر حاليا", "هذا المنتج غير متاح", "طلب مسبق", "متوفر"),
    "zh": ("暂时缺货", "该商品已停产", "预售中", "现货"),
    "ja": ("在庫切れです", "この商品は販売を終了しました", "予約受付中", "在庫あり"),
    "ko": ("일시 품절", "단종된 상품입니다", "예약 판매", "재고 있음"),
}
STATES = {"SoldOut": "OutOfStock", "Discontinued": "OutOfStock", "PreOrder": "InStock", "InStock": "InStock"}


def marked(*states):
    offers = [{"price": "24.90", "availability": f"https://schema.org/{state}"} for state in states]
    return json_ld("Product", name="Desk lamp", offers=offers)


@pytest.mark.parametrize("language", SAYINGS)
@pytest.mark.parametrize("markup", ["none", "right", "stale"])
def test_what_the_page_says(language, markup):
    for saying, (state, expected) in zip(SAYINGS[language], STATES.items(), strict=True):
        stale = "InStock" if expected == "OutOfStock" else "OutOfStock"
        head = {"none": "", "right": marked(state), "stale": marked(stale)}[markup]
        assert offer(f"{PRICE}<p>{saying}</p>", head)["availability"] == expected, saying


@pytest.mark.parametrize(
    ("state", "expected"), [*STATES.items(), ("OutOfStock", "OutOfStock"), ("BackOrder", "InStock")]
)
def test_markup_alone(state, expected):
    microdata = f'<p itemscope itemtype="https://schema.org/Offer"><link itemprop="availability" href="/{state}"></p>'
    meta = f'<meta property="product:availability" content="{state}">'
    for head in (marked(state), meta, microdata):
        assert offer(PRICE, head)["availability"] == expected


@pytest.mark.parametrize(
    "main",
    [
        "",
        '<p style="display: none">Out of stock</p>',
        "<select><option>S</option><option>M - Sold out</option></select>",
        '<ul class="swatches"><li>Red</li><li>Blue: sold out</li></ul>',
        "<p>If an item is out of stock, we refund you.</p>",
        "<p>Express delivery is not available.</p>",
        "<p>Is Discontinued By Manufacturer: No</p>",
        "<p>Sold out? Try our outlet.</p>",
        "<button disabled>Add to cart</button>",
        "<p>The fitting guide is temporarily unavailable.</p>",
        "<h3>Collection</h3><p>Not available for this item</p>",
        "<p>Die Ratenzahlung ist nicht verfügbar.</p>",
        "<table><tr><th>Dimmer</th><td>Currently unavailable</td></tr></table>",
        '<div style="display: none"><button>Add to cart</button></div>',
        '<input type="hidden" name="action" value="buy">',
        "<p>Notify me when the price drops</p>",
    ],
)
def test_what_says_nothing_of_the_stock(main):
    assert "availability" not in offer(PRICE + main)
    assert offer(PRICE + main + BUY)["availability"] == "InStock"


@pytest.mark.parametrize(
    "main",
    [
        "<p>Almost sold out!</p>",
        "<p>Currently out of stock.</p><button>Pre-order</button>",
        f'<span class="badge">Sold out</span>{BUY}',
        "<p>10 in stock</p>",
        "<p>Availability: 940</p>",
        "<p>Availability: Pre-Order</p>",
        "<p>Back in stock!</p>",
        '<button aria-label="Add to cart: Desk lamp with a linen shade and a braided cable"></button>',
        pytest.param("<p>A fact</p>" * 150 + BUY, id="a far button"),
        "<p>Only 3 left in stock - order soon</p>",
    ],
)
def test_still_on_offer(main):
    assert offer(PRICE + main)["availability"] == "InStock"


@pytest.mark.parametrize(
    "main",
    [
        "<button disabled>Sold out</button>",
        '<button class="add-to-cart">Sold out</button>',
        '<input type="submit" value="Sold out" disabled>',
        f'<p class="stock">Out of stock</p>{BUY}',
        "<p>Currently unavailable.</p><button disabled>Add to cart</button>",
        "<p>Out of stock - notify me when it is back in stock</p>",
        "<button>Email me when back in stock</button>",
        "<table><tr><th>Availability</th><td>Not in stock</td></tr></table>",
        "<p>This model has been discontinued by the manufacturer.</p>",
        "<p>0 in stock</p>",
        "<p>0 pieces in stock</p>",
        f"<ul><li>Availability: Out Of Stock</li></ul>{BUY}",
        f"<dl><dt>Lagerbestand</dt><dd>0</dd></dl>{BUY}",
        "<p>¡Muy pronto volverá a estar en stock!</p><button>Avísame</button>",
        "<p>Back in stock soon</p>",
        '<img src="/button.gif" alt="Sold Out">',
        '<input type="image" src="/button.gif" alt="Sold Out">',
        '<button aria-label="Sold out"></button>',
        "<table><tr><th>Product</th><td>Not available</td></tr></table>",
        f"<p>Brand: Arco | Code: A-90 | Status: Temporarily unavailable</p>{BUY}",
        "<p>Sorry, this item is not available online.</p>",
        "<p>Dieser Artikel ist derzeit nicht verfügbar.</p>",
        "<p>Ce produit n'est pas disponible actuellement.</p>",
    ],
)
def test_not_on_offer(main):
    assert offer(PRICE + main)["availability"] == "OutOfStock"


def test_one_variant_in_stock_is_enough():
    assert offer(PRICE, marked("OutOfStock", "InStock"))["availability"] == "InStock"


def test_a_live_button_outweighs_markup_that_says_out_of_stock():
    assert offer(PRICE + BUY, marked("OutOfStock"))["availability"] == "InStock"
    assert offer(PRICE + '<button id="addToCart">Ychwanegu</button>', marked("OutOfStock"))["availability"] == "InStock"
    assert offer(PRICE + BUY + "<p>Sold out</p>", marked("OutOfStock"))["availability"] == "OutOfStock"


def scripted(*flags):
    data = {"id": 7, "title": "Desk lamp", "variants": [{"available": flag} for flag in flags]}
    return f'<script type="application/json" id="data">{json.dumps(data)}</script>'


@pytest.mark.parametrize(
    ("main", "head", "expected"),
    [
        (BUY, scripted(False, False), "OutOfStock"),
        (BUY, scripted(False, True), "InStock"),
        (BUY, scripted(False) + marked("OutOfStock"), "OutOfStock"),
        (BUY, scripted(False) + marked("InStock"), "InStock"),
        ("<button disabled>Add to cart</button>", scripted(False) + marked("InStock"), "OutOfStock"),
        ("<p>Ready to ship</p><button disabled>Sold out</button>", scripted(False), "OutOfStock"),
        (f"""<form data-variants='[{{"in_stock": false}}, {{"in_stock": false}}]'>{BUY}</form>""", "", "OutOfStock"),
    ],
    ids=range(7),
)
def test_the_variants_in_a_script_count_where_the_page_leaves_a_doubt(main, head, expected):
    assert offer(PRICE + main, head)["availability"] == expected


def test_a_disabled_button_bears_out_a_far_notice_against_stale_markup():
    main = PRICE + "<p>A fact</p>" * 55 + "<p>Sold out</p><button disabled>Add to cart</button>"
    assert offer(main, marked("InStock"))["availability"] == "OutOfStock"


@pytest.mark.parametrize(("state", "expected"), [("", None), ("price--sold-out", "OutOfStock")])
def test_of_a_templates_badges_only_the_one_that_is_seen_counts(state, expected):
    badges = '<span class="badge badge-sale">Sale</span> <span class="badge badge-sold-out">Sold out</span>'
    assert offer(f'<div class="price {state}">{PRICE}{badges}</div>').get("availability") == expected
