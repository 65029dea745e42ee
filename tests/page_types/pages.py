import json

from emodels_pipeline.document import Document, Page
from emodels_pipeline.models.page_types import PAGE_TYPES

URL = "https://shop.example/things/lamp"


def json_ld(kind, **properties):
    return f'<script type="application/ld+json">{json.dumps({"@type": kind, **properties})}</script>'


def read(html, page_type, url=URL):
    return PAGE_TYPES[page_type].read(Document(Page.from_html(html, url)))


def in_a_shop(main, head=""):
    """Put a product's block among the things that a shop's page also has."""
    return f"""<html><head><title>Desk lamp | Lumen</title>{head}</head><body>
    <header><p>Free shipping over $50</p><a href="/cart">Cart $0.00</a></header>
    <main><h1>Desk lamp</h1>{main}</main>
    <ul><li><a href="/a">Floor lamp</a><p class="price">$89.00</p><p>Sold out</p><p>SKU: FL-1</p></li>
    <li><a href="/b">Bulb</a><p class="price">$4.00</p><p>In stock</p><button>Add to cart</button></li></ul>
    <footer>Item no. 55501 of the trade register</footer></body></html>"""


def product(main, head="", url=URL):
    return read(in_a_shop(main, head), "product", url).item


def offer(main, head=""):
    return product(main, head).get("offers", [{}])[0]
