import pytest

from emodels_pipeline.config.targets import TargetSettings
from emodels_pipeline.crawling.reading import Fetched, SiteReader
from emodels_pipeline.document import Document, Page
from emodels_pipeline.store.visit import Visit


def are_items(*bodies):
    """Read pages in the order given, as a crawl with the page type does."""
    reader = SiteReader(TargetSettings(url="https://shop.example/", page_type="product"))
    pages = [Page.from_html(body, f"https://shop.example/things-{n}-of-ours.html") for n, body in enumerate(bodies)]
    fetched = [Fetched(Visit.of(page.url, page), Document(page)) for page in pages]
    reader.read(fetched)
    return [bool(page.line) for page in fetched]


def category(*names):
    cards = "".join(
        f'<div class="card"><h3><a href="/{n}.html">{name}</a></h3><b>$9.99</b><a href="/cart?add={n}">Buy</a></div>'
        for n, name in enumerate(names)
    )
    return f"<title>Travel</title><h1>Travel</h1><div>{cards}</div>"


@pytest.mark.parametrize("cards", [1, 2, 3])
def test_a_category_of_a_few_products_is_no_item(cards):
    assert are_items(category(*["Atlas of the northern seas"] * cards)) == [False]


def test_a_category_that_shows_no_prices_is_no_item():
    assert are_items(category(*["Atlas of the northern seas"] * 12).replace("$9.99", "")) == [False]


def test_a_lists_last_page_is_known_by_its_heading():
    assert are_items(category(*["Atlas of the northern seas"] * 12), category("Rome")) == [False, False]


def test_other_sellers_offers_do_not_make_a_product_a_list():
    sellers = "".join(
        f'<div class="offer"><a href="/seller/{n}">Seller</a> <span class="price">$2{n}.00</span></div>'
        for n in range(3)
    )
    own = "<p>Remark</p>" * 3 + '<p class="price">$21.00</p><button>Add to cart</button>'
    assert are_items(f"<title>Oak lamp</title><h1>Oak lamp</h1><div>{sellers}</div>{own}") == [True]


def test_a_link_to_the_brand_beside_the_price_is_no_card():
    box = '<div><a href="/arco">Arco Ltd</a> <b class="price">$21.00</b></div><button>Add to cart</button>'
    assert are_items(f"<title>Oak desk lamp</title><h1>Oak desk lamp</h1>{box}") == [True]
