import shutil
from pathlib import Path

import pytest

from emodels_pipeline.crawling import site
from emodels_pipeline.crawling.targets import revise_items
from emodels_pipeline.store.extracted import item_history
from emodels_pipeline.store.target_pages import stored_readings
from tests.crawling.shop import Product, changes, crawl, items, save_wrapper, settings_for
from tests.formats.releases import RELEASES
from tests.mockserver import Reply
from tests.store.stores import sql

pytestmark = pytest.mark.usefixtures("one_spider")


def test_edits_and_removals_are_reported_and_shown_in_the_views(open_shop):
    shop = open_shop()
    assert changes(crawl(shop)) == set()
    shop.products[1].price = "9.99"
    shop.products[2].is_listed = False
    shop.routes["/product/item-3"] = Reply(status=404)
    shop.routes["/product/item-4"] = "<h1>Sorry, product not found</h1>"
    shop.products[20] = Product("Jade bowl", "5.00", "mugs")

    account = crawl(shop, output="shop.csv")

    removed = {(f"item-{number}", "removed") for number in (2, 3, 4)}
    assert changes(account) == {("item-1", "changed", "price", "$11.50", "$9.99"), ("item-20", "added"), *removed}
    assert (account.added, account.changed, account.removed, account.failed) == (1, 1, 3, 0)
    assert len(Path("shop.csv").read_text().splitlines()) == 1 + 18
    assert sql("SELECT (SELECT count(*) FROM items), (SELECT count(*) FROM history)") == [(18, 22)]
    assert sql("SELECT field, before, after FROM changes WHERE change = 'changed'") == [("price", "$11.50", "$9.99")]
    assert len(list(item_history("shop"))) == 22
    assert {reading.result.url for reading in stored_readings("shop")} == items().keys()


def test_an_outage_removes_nothing_but_what_is_gone(open_shop):
    shop = open_shop()
    crawl(shop)
    shop.routes |= {
        "/category/mugs": Reply(status=403),
        "/product/item-1": "<p>Een ogenblik geduld</p>",
        "/product/item-3": Reply(status=403),
    }
    del shop.products[2]
    account = crawl(shop)
    assert changes(account) == {("item-2", "removed")}
    assert (account.failed, account.kept, account.complete, len(items())) == (3, 2, False, 19)

    shop.routes = {"*": shop.page}
    shop.products[3].price = "1.00"
    assert changes(crawl(shop)) == {("item-3", "changed", "price", "$13.50", "$1.00")}


def test_what_a_failure_hid_from_the_first_crawl_is_not_added_later(open_shop):
    shop = open_shop()
    shop.routes["/category/mugs"] = Reply(status=403)
    assert crawl(shop).items == 10
    del shop.routes["/category/mugs"]
    assert changes(crawl(shop)) == set()
    assert len(items()) == 20


def test_a_redesign_and_a_new_wrapper_are_not_the_sites_changes(open_shop):
    shop = open_shop()
    crawl(shop)
    shop.is_redesigned = True
    account = crawl(shop)
    assert changes(account) == set()
    assert (len(items()), account.count_collapse) == (20, "0 items, down from 20")

    save_wrapper(shop, Path("shop.json"), name=lambda product: product.name, price=lambda product: product.price)
    shop.products[5].price = "7.25"
    assert changes(crawl(shop)) == {("item-5", "changed", "price", "$15.50", "7.25")}
    assert items()[shop.product_url(6)]["price"] == "16.50"


def test_stored_pages_are_read_again_without_a_request(open_shop):
    shop = open_shop(6)
    crawl(shop)
    save_wrapper(shop, Path("shop.json"), name=lambda product: product.name, price=lambda product: product.price)
    account = crawl(shop, repair=True)
    assert (shop.requests, changes(account), account.items) == ([], set(), 6)
    assert items()[shop.product_url(0)]["price"] == "10.50"

    revise_items("shop", settings_for(shop), [shop.product_url(1)])
    assert (len(items()), len(list(item_history("shop")))) == (6, 12)


def test_lastmod_and_etags_spare_the_pages_that_have_not_changed(open_shop):
    shop = open_shop(sitemap=True, etags=True)
    crawl(shop)
    assert crawl(shop).unchanged == 19
    assert len(shop.paths("/product/")) == 20

    shop.products[4] = Product("Jade bowl", "14.50", "mugs", lastmod="2020-02-02")
    assert changes(crawl(shop)) == {("item-4", "changed", "name", "Ember No. 4", "Jade bowl")}
    assert len(shop.paths("/product/")) == 2
    assert len(items()) == 20


def test_a_validator_that_is_caught_out_is_not_relied_on(open_shop):
    shop = open_shop(etags=lambda number: f'"{number}"')
    crawl(shop)
    for product in shop.products.values():
        product.price = "1.00"
    account = crawl(shop)
    assert (account.changed, account.unchanged, account.trust) == (20, 0, {"ETag": False})


def test_an_interrupted_crawl_resumes(open_shop, monkeypatch):
    shop = open_shop(30, sitemap=True)
    read = site.SiteCrawl._take_in

    def interrupted(self, pages):
        yield from read(self, pages)
        if self.findings.pages > 10:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(site.SiteCrawl, "_take_in", interrupted)
        with pytest.raises(KeyboardInterrupt):
            crawl(shop)
    assert items() == {}
    assert crawl(shop).items == 30
    assert len(shop.paths("/product/")) <= 20


def test_the_first_releases_items_and_pages_carry_over(open_shop, repository):
    shutil.copytree(RELEASES / "0.1.0/repository/extracted/new", repository / "extracted/shop")
    for note in repository.glob("extracted/shop/*/extraction.json"):
        note.write_text(note.read_text().replace('"new"', '"shop"'))
    old = items()
    assert {reading.result.url: reading.result.item for reading in stored_readings("shop")} == old
    assert len(old) == 14

    shop = open_shop(4)
    assert changes(crawl(shop)) == set()
    assert sql("SELECT (SELECT count(*) FROM items WHERE target = 'shop'), (SELECT count(*) FROM history)") == [(4, 18)]
