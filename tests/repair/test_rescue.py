import json
import os
import shutil
import subprocess
import sys

import pytest

from emodels_pipeline.errors import FULL_INSTALL_ONLY, UsageError
from tests.formats.releases import emodels, restore
from tests.package import ROOT
from tests.repair.crawls import FILE, breaks_of, crawl
from tests.repair.shop import DICT, OLD, Shop, redesigned, write_spider
from tests.repair.test_mending import LIST

PRICE = "response.css('.price::text').get()"


def rescued(shop):
    crawled = crawl(shop, EMODELS_RESCUE=True)
    counts = {key.removeprefix("emodels/rescued/"): n for key, n in crawled.stats.items() if "rescued" in key}
    return sorted(crawled.items, key=repr), counts


@pytest.mark.parametrize(
    ("price", "counts"),
    [
        (PRICE, {"fields": 16}),
        (f"({PRICE} or '')[1:]", {"fields": 16}),
        (f"float({PRICE}[1:])", {"items": 8, "field/name": 8}),
    ],
)
def test_a_broken_field_and_a_page_that_raises_are_filled_in_the_spiders_spelling(price, counts):
    write_spider(DICT.replace(PRICE, price))
    sound, _ = rescued(Shop())
    breaks_of(Shop())
    assert rescued(redesigned("item")) == (sound, counts | {"field/price": 8, "field/sku": 8})


def test_the_rows_of_a_list_get_their_own_values():
    FILE.write_text(LIST % "item")
    sound, _ = rescued(Shop())
    breaks_of(Shop())
    assert rescued(Shop(OLD | {"card": OLD["card"].replace("b>", "i>")}))[0] == sound


def test_a_list_page_that_gives_no_row_is_read_by_a_model_once_that_has_been_noticed():
    FILE.write_text(LIST % "item")
    sound, _ = rescued(Shop())
    breaks_of(Shop())
    assert breaks_of(redesigned("card")) == {("no_items", "")}
    assert rescued(redesigned("card"))[0] == sound


def test_a_selector_that_works_is_left_alone_even_where_it_finds_nothing():
    write_spider()
    breaks_of(Shop())
    shop = Shop(prices={6: "<b>$99.00</b>"})
    assert rescued(shop) == (sorted(crawl(shop).items, key=repr), {})


def test_a_wrong_value_is_replaced_once_it_has_been_noticed():
    write_spider()
    breaks_of(Shop())
    shop = Shop(OLD | {"item": '<p class="price">$50.00 for delivery</p>' + OLD["item"]})
    assert breaks_of(shop) == {("wrong", "price")}
    assert rescued(shop)[0] == rescued(Shop())[0]


def test_a_folder_that_is_no_model_is_refused_at_once():
    write_spider()
    with pytest.raises(UsageError, match="EMODELS_RESCUE is nowhere"):
        crawl(Shop(), EMODELS_RESCUE="nowhere")


def test_a_damaged_model_is_named_once_and_costs_no_item(caplog):
    write_spider()
    breaks_of(Shop())
    (folder := FILE.with_name("model")).mkdir()
    (folder / "model.json").write_text("{")
    assert len(crawl(redesigned("item"), EMODELS_RESCUE="model").items) == 8
    assert caplog.text.count("was not rescued") == 1


def test_an_export_rescues_with_no_repository_and_no_heavy_package(repository):
    restore("0.2.0")
    write_spider(DICT.replace(PRICE, f"{PRICE} and float({PRICE}[1:])"))
    sound, _ = rescued(Shop())
    breaks_of(Shop())
    emodels("export", "shop", "-o", "model")
    shutil.rmtree(repository)
    script = f"""import json, sys
sys.modules.update(dict.fromkeys({[*FULL_INSTALL_ONLY]}))
from tests.repair import crawls, shop
print(json.dumps(crawls.crawl(shop.redesigned("item"), EMODELS_RESCUE="model").items))"""
    done = subprocess.run(
        [sys.executable, "-c", script], env=os.environ | {"PYTHONPATH": str(ROOT)}, capture_output=True
    )
    assert done.returncode == 0, done.stderr.decode()
    assert sorted(item["price"] for item in json.loads(done.stdout)) == sorted(item["price"] for item in sound)
