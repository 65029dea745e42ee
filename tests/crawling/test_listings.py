import pytest

from emodels_pipeline.config.targets import TargetSettings
from emodels_pipeline.crawling.reading import Fetched, SiteReader
from emodels_pipeline.document import Document, Page
from emodels_pipeline.models.page_types import extract_page
from emodels_pipeline.store.visit import Visit
from tests.page_types.pages import json_ld


def are_items(*bodies, page_type="product"):
    """Read pages in the order given, as a crawl with the page type does."""
    reader = SiteReader(TargetSettings(url="https://shop.example/", page_type=page_type))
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


def probability(body, page_type):
    return extract_page(Document(Page.from_html(body, "https://shop.example/things")), page_type).item["probability"]


def test_a_category_whose_markup_calls_it_a_product_is_no_item():
    cards = "".join(
        f'<li class="product"><a href="/grill-{n}"><img src="/{n}.jpg"><h3>Charcoal grill, model {n}</h3></a>'
        f'<span class="price">${100 + 7 * n}.00</span></li>'
        for n in range(24)
    )
    markup = json_ld("Product", name="Grills", offers={"availability": "InStock"})
    body = f"<title>Grills</title>{markup}<h1>Grills</h1><ul>{cards}</ul>"
    assert probability(body, "product") > 0.5
    assert are_items(body) == [False]


def test_a_job_boards_list_is_no_posting():
    cards = "".join(
        f'<li class="job"><h3><a href="/jobs/{n}">Senior engineer, team {n}</a></h3><p>Company: Firm {n}</p>'
        f"<p>Location: Town {n}</p><p>Full-time</p><time>{n + 1} May 2024</time><a href='/apply/{n}'>Apply</a></li>"
        for n in range(20)
    )
    about = "<p>Salary: varies</p><p>Location: anywhere</p><p>Company: any</p><h2>Benefits</h2><h2>Requirements</h2>"
    body = f"<title>Engineering jobs</title><h1>Engineering jobs</h1>{about}<ul>{cards}</ul>"
    assert probability(body, "jobPosting") > 0.5
    assert are_items(body, page_type="jobPosting") == [False]


def test_a_price_and_a_code_make_a_product_whatever_its_probability():
    markup = '<meta property="og:type" content="article">'
    body = f"{markup}<title>鵝肉鬆</title><h1>鵝肉鬆</h1><p>$250</p><p>SKU: M672965</p>"
    body += f"<p>{'很好吃的鵝肉鬆' * 9}</p>" * 30
    assert probability(body, "product") < 0.5
    assert are_items(body) == [True]
