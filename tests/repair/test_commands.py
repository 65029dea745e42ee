"""A break from end to end: the crawl, the check, the alert, the rescue and the patch."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from emodels_pipeline.assets import commands
from emodels_pipeline.config.settings import Settings
from emodels_pipeline.crawling.erase import erase_site
from emodels_pipeline.crawling.repair import propose_repair
from emodels_pipeline.store.landing import all_landed
from emodels_pipeline.store.scrape_files import landed_scrape_files
from emodels_pipeline.store.spider_history import Repair, broken_spiders, history_folder
from tests.assets.projects import launch, status_rows, tick, write_settings
from tests.mockserver import MockServer
from tests.repair.crawls import FILE, breaks_of, crawl
from tests.repair.shop import DICT, Shop, price_of, redesigned, write_spider
from tests.store.stores import sql

ONLY_PRICE = "\n".join(line for line in DICT.splitlines() if "sku" not in line)


@pytest.fixture
def server():
    Path("scrapy.cfg").write_text("[settings]\ndefault = shop_settings\n")
    Path("shop_settings.py").write_text("SPIDER_MODULES = ['shop_spider']\n")
    with MockServer({"/hook": "", "*": lambda request: server.shop(f"http://shop{request.target}")}) as server:
        server.shop = Shop()
        write_spider(ONLY_PRICE, server.url(""))
        write_settings(f'[sources.shop]\nspider = "shop"\nrescue = true\n[alerts]\nwebhook = "{server.url("/hook")}"')
        yield server


def alerts(server):
    return [json.loads(request.body) for request in server.requests if request.path == "/hook"]


def emodels(*arguments):
    return subprocess.run([sys.executable, "-m", "emodels_pipeline", *arguments], capture_output=True, text=True)


def test_a_break_fails_a_check_alerts_once_is_rescued_and_is_mended(server):
    assert not commands.crawl("shop").is_faulty
    server.shop, before = redesigned("item", prices={2: "$99.00"}), FILE.read_text()
    assert [commands.crawl("shop").is_faulty for _ in range(2)] == [True, True]

    (alert,) = alerts(server)
    assert (alert["event"], alert["of"]) == ("drift", "shop")
    assert "price has gone empty in parse_item" in alert["text"]
    assert "gives nothing in place of '$" in alert["text"]
    assert "A patch is ready: emodels repair shop" in alert["text"]
    assert [row[:2] for row in status_rows("Failing")] == [("shop", "spider_holds")]
    prices = "SELECT value FROM fields WHERE field = 'price' AND labelled_by = '{}' ORDER BY url"
    assert sql(prices.format("selector")) == [(price_of(number),) for number in range(8)]
    assert sql(prices.format("model")) == [(server.shop.values(number)["price"],) for number in range(8)]

    requests, done = len(server.requests), emodels("repair", "shop", "--apply")
    assert (done.returncode, done.stdout, len(server.requests)) == (0, Repair.of("shop").diff, requests)
    assert "price: 4 of 4 right" in done.stderr
    assert FILE.read_text() == before.replace("'.price::text'", "'.amount::text'")
    assert not commands.crawl("shop").is_faulty


def test_the_sensor_checks_a_plain_crawl_against_what_is_expected(server):
    write_settings('[sources.shop]\nspider = "shop"\nexpect = {min_items = 9, required = ["price"]}')
    crawl(Shop(prices={3: ""}))
    os.utime(*landed_scrape_files(), (0, 0))
    (request,) = tick("ingest_landed_items").run_requests
    (check,) = (check for check in launch("ingest", request).get_asset_check_evaluations() if not check.passed)
    assert (check.check_name, check.description) == (
        "meets_expectations",
        "at least 9 items are expected, and it found 8; price is required, and is missing from 1 of 8 items",
    )


def test_the_sensor_notices_a_plain_crawl_that_no_longer_gives_any_item(server):
    for shop in (Shop(), redesigned("card")):
        crawl(shop)
        os.utime(*landed_scrape_files(), (0, 0))
        (request,) = tick("ingest_landed_items").run_requests
        result = launch("ingest", request)
    assert [check.check_name for check in result.get_asset_check_evaluations() if not check.passed] == ["spider_holds"]
    assert "+++ b/shop_spider.py" in result.asset_materializations_for_node("spider_repair")[0].metadata["diff"].value
    tick("keep_in_step")
    assert "parse no longer finds its links to parse_item" in alerts(server)[0]["text"]

    assert emodels("repair", "shop", "--accept").returncode == 0
    assert broken_spiders() == {}
    erase_site("127.0.0.1", Settings())
    assert not history_folder("shop").exists()


def test_a_repair_saves_no_labels_and_is_not_confused_by_what_the_spider_prints(monkeypatch):
    write_spider(ONLY_PRICE)
    breaks_of(Shop())
    breaks_of(redesigned("item"))
    write_spider(
        "        from emodels_pipeline.scrapyutils import ExtractItemLoader\n"
        "        ExtractItemLoader({}, response=response).add_css('name', 'h1::text').load_item()\n"
        f"        __import__('atexit').register(print, 'Goodbye')\n{ONLY_PRICE}"
    )
    monkeypatch.setenv("EMODELS_SAVE_EXTRACT_ITEMS", "1")
    assert ".amount::text" in propose_repair("shop", Settings(), Path()).diff
    assert all_landed() == []
