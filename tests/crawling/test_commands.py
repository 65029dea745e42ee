import csv
import json
import shutil
from pathlib import Path

import pytest
from typer.testing import CliRunner

from emodels_pipeline.apps.cli import build_app
from emodels_pipeline.config.settings import Settings
from emodels_pipeline.crawling.erase import erase_site
from emodels_pipeline.errors import UsageError
from emodels_pipeline.store.extracted import COLUMNS_FILE
from emodels_pipeline.store.target_pages import stored_readings
from emodels_pipeline.store.targets import all_targets
from tests.crawling.shop import crawl, items
from tests.mockserver import Reply
from tests.store.stores import sql


def run(*arguments):
    return CliRunner().invoke(build_app(), arguments, catch_exceptions=False)


def test_a_url_gives_a_table_and_then_its_changes(open_shop, one_spider):
    shop = open_shop(8)
    first = run("crawl", shop.url(), "--wrapper", "shop.json", "-o", "products.csv", "--columns", "url,price")
    with Path("products.csv").open() as file:
        assert {row["url"]: row["price"] for row in csv.DictReader(file)}[shop.product_url(1)] == "$11.50"
    assert (first.exit_code, first.stdout) == (0, "")
    assert "8 items" in first.stderr
    assert "failed" not in first.stderr

    shop.products[1].price = "2.00"
    shop.routes |= {f"/product/item-{number}": Reply(status=403) for number in range(3, 8)}
    second = run("crawl", shop.url(), "--wrapper", "shop.json")
    assert second.exit_code == 3
    assert "the check count_holds failed" in second.stderr
    assert [list(json.loads(line)) for line in second.stdout.splitlines()] == [["url", "item", "evidence"]] * 8

    (name,) = all_targets(Settings())
    (change,) = map(json.loads, run("changes", name, "--format", "jsonl", "--since", "1h").stdout.splitlines())
    assert list(change.values())[:6] == [name, shop.product_url(1), "changed", "price", "$11.50", "$2.00"]
    assert run("changes", shop.url(), "--format", "jsonl", "--since", "2999-01-01").stdout == ""


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["crawl", "http://127.0.0.1/", "--fields", "a", "--page-type", "product"], "exactly one of"),
        (["crawl", "shop.example", "--page-type", "product"], "is no URL"),
        (["crawl", "http://127.0.0.1/", "--records", "--include", "("], "not a regular expression"),
        (["crawl", "http://127.0.0.1/", "--records", "--render", "yes"], "'never', 'auto' or 'always'"),
        (["crawl", "http://127.0.0.1/", "--records", "-o", "a.xls"], "that format is not written"),
        (["changes", "shop"], "Unknown target 'shop'"),
        (["changes", "shop", "--since", "soon"], "is not a time"),
    ],
)
def test_wrong_usage_is_refused_before_any_request(arguments, message):
    with pytest.raises(UsageError, match=message):
        run(*arguments)


def test_an_erased_site_leaves_the_others_of_a_target(open_shop, repository):
    shop = open_shop(2)
    other = shop.product_url(1).replace("127.0.0.1", "localhost")
    Path("urls.txt").write_text(f"{shop.product_url(0)}\n{other}\n")
    crawl(shop, urls="urls.txt")
    (columns := repository / "extracted/shop" / COLUMNS_FILE).write_text("a caption of either site")

    erase_site("localhost", Settings())
    assert not columns.exists()
    assert [reading.result.url for reading in stored_readings("shop")] == [*items()] == [shop.product_url(0)]
    assert sql("SELECT count(*) FROM history") == [(1,)]
    assert b"localhost" not in (repository / "extracted/shop/pages.sqlite").read_bytes()

    erase_site("127.0.0.1", Settings())
    assert not (repository / "extracted/shop").exists()


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
def test_auto_renders_only_the_templates_that_need_it(open_shop):
    shop = open_shop(4)
    shell = '<div id="root"></div><script>document.getElementById("root").outerHTML = {}</script>'
    for number in shop.products:
        shop.routes[f"/product/item-{number}"] = shell.format(json.dumps(shop.product_page(number)))
    assert crawl(shop, render="auto").items == 4
    assert len(shop.paths("/product/")) < 8
    assert shop.paths("/about") == ["/about"]
