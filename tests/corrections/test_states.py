"""A corrected stock value goes on following the page."""

import pytest

from emodels_pipeline.document import LabelledPage, Page
from emodels_pipeline.extraction.corrections.correctable import Edit
from emodels_pipeline.fields.field import Field
from emodels_pipeline.store.extracted import changes_of
from emodels_pipeline.wrappers import learn
from tests.corrections.shops import NAMES, Shop, shop_routes
from tests.mockserver import MockServer

pytestmark = pytest.mark.usefixtures("one_spider")

FOOTNOTE = "<aside><small>Sold out</small> means that we have ordered more.</aside>"


def page(number, stock, note=""):
    lines = ["Brand: Acme"] * (number % 2) + [f"Code: KT-{number}"] + ["Points: 100"] * (number % 3 == 0)
    facts = "".join(f"<li>{line}</li>" for line in [*lines, f"Availability: {stock}"])
    return f"<html lang=en><body>{note}<h1>{NAMES[number]}</h1><ul>{facts}</ul><button id=cart>Add to cart</button>"


def button_wrapper():
    """It takes the cart button, which every page has, for the stock."""
    labelled = [LabelledPage(Page.from_html(page(n, "")), {"name": NAMES[n], "stock": "InStock"}) for n in (0, 1)]
    return learn(labelled, "dom", types={"stock": Field("availability", normalised=True)})


@pytest.mark.parametrize(("usual", "note"), [("In Stock", ""), ("In Stock", FOOTNOTE), ("2-3 Days", "")])
def test_a_restocked_item_and_others_that_sell_out_are_seen(usual, note):
    def pages(*sold_out):
        return {f"/p/{n}": page(n, "Out Of Stock" if n in sold_out else usual, note) for n in range(len(NAMES))}

    with MockServer(shop_routes() | pages(1)) as site:
        (shop := Shop(site, button_wrapper())).crawl()
        report = shop.table().correct([Edit(shop.url(1), "stock", "OutOfStock", "InStock")])
        assert (report.corrected, report.others) == (1, 0)
        site.routes |= pages(3, 4)
        changes = {(change.url, change.after) for change in changes_of(shop.crawl())}
    assert changes == {(shop.url(1), "InStock"), (shop.url(3), "OutOfStock"), (shop.url(4), "OutOfStock")}
