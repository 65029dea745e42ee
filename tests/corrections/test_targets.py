import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest.mock import patch

import dagster as dg
import pytest

from emodels_pipeline.assets.instance import open_instance
from emodels_pipeline.config.settings import load_settings
from emodels_pipeline.crawling.targets import read_target
from emodels_pipeline.errors import UsageError
from emodels_pipeline.extraction.corrections.correctable import Edit
from emodels_pipeline.store.corrections import erase_site
from emodels_pipeline.store.extracted import changes_of, current_items, last_extraction
from emodels_pipeline.store.query import query
from tests.commands import emodels
from tests.corrections.shops import (
    NAMES,
    SPECIAL,
    Shop,
    crawled_list,
    crawled_shop,
    list_page,
    price,
    product_page,
    shipping,
    shop_routes,
)
from tests.mockserver import MockServer

pytestmark = pytest.mark.usefixtures("one_spider")

NUMBERS = range(len(NAMES))
PRICES, FEES = [price(number) for number in NUMBERS], [shipping(number) for number in NUMBERS]


@pytest.fixture
def shop():
    with crawled_shop() as shop:
        yield shop


def records():
    with query("SELECT url, item_class, labelled_by, labels FROM records ORDER BY url", load_settings()) as (_, rows):
        return list(rows)


def test_one_correction_fills_the_other_gaps_and_can_be_undone(shop):
    gaps = [None if number in SPECIAL else name for number, name in enumerate(NAMES)]
    assert shop.column("name") == gaps
    requests = len(shop.site.requests)

    planned = shop.correct((3, "name", NAMES[3]), dry_run=True)
    assert str(planned) == "Would correct 1 value, and 2 other items would change. Nothing was stored."
    assert (shop.column("name"), records()) == (gaps, [])

    outcome = shop.correct((3, "name", NAMES[3]))
    assert outcome.changes == planned.changes
    assert str(outcome).startswith("Corrected 1 value, and 2 other items changed. The records are in the dataset shop")
    assert (shop.column("name"), len(shop.site.requests)) == (NAMES, requests)
    assert NAMES[11] in Path("shop.csv").read_text()
    assert records() == [[shop.url(3), "shop", "person", {"name": NAMES[3]}]]
    readers = {item.url: item.evidence["name"]["by"] for item in current_items("shop")}
    assert [readers[shop.url(number)] for number in (0, 3, 7)] == ["wrapper", "person", "corrections"]
    assert not list(changes_of(last_extraction("shop")))

    assert shop.table().undo().others == 2
    assert (shop.column("name"), records()) == (gaps, [])
    with pytest.raises(UsageError, match="no correction to undo"):
        shop.table().undo()
    assert shop.correct((3, "name", NAMES[3])).others == 2


def test_a_correction_survives_a_recrawl_and_a_repair_and_reads_the_new_price(shop):
    shop.correct((1, "price", price(1)), (2, "sku", ""))
    yesterdays = Path("yesterday.csv")
    yesterdays.write_bytes(Path("shop.csv").read_bytes())
    shop.site.routes["/p/1"] = product_page(1, now="9.00", was=price(1))
    changes = [(change.url, change.field, change.before, change.after) for change in changes_of(shop.crawl())]
    assert changes == [(shop.url(1), "price", price(1), "9.00")]
    read_target("shop", load_settings(), repair=True)
    assert shop.column("price") == [PRICES[0], "9.00", *PRICES[2:]]
    assert shop.column("sku")[1:4] == ["KT-101", None, "KT-303"]
    found = shop.table().edits_in(yesterdays)
    assert (found.edits, found.outdated) == ([], 1)


def test_corrections_of_one_page_make_one_record_and_go_with_their_site(shop):
    shop.correct((3, "name", NAMES[3]))
    shop.correct((3, "price", price(3)))
    assert [labels for *_, labels in records()] == [{"name": NAMES[3], "price": price(3)}]
    shop.table().undo(1)
    assert [labels for *_, labels in records()] == [{"price": price(3)}]
    assert (shop.column("name")[3], shop.column("price")) == (None, PRICES)
    assert erase_site("127.0.0.1") == 2
    assert not shop.table().log().active()


@pytest.mark.parametrize(
    "step", ["crawling.corrections.revise_items", "extraction.corrections.correctable.store_records"]
)
def test_a_correction_that_was_cut_short_is_finished_by_giving_it_again(shop, step):
    with patch(f"emodels_pipeline.{step}", side_effect=KeyboardInterrupt), pytest.raises(KeyboardInterrupt):
        shop.correct((3, "name", NAMES[3]))
    shop.correct((3, "name", NAMES[3]))
    assert (shop.column("name"), len(records()), len(shop.table().log().entries)) == (NAMES, 1, 1)


def test_two_people_at_once_lose_nothing(shop):
    edits = [Edit(shop.url(3), "name", NAMES[3]), Edit(shop.url(1), "price", price(1), shipping(1))]
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda edit: shop.table().correct([edit]), edits))
    assert (shop.column("name"), shop.column("price")) == (NAMES, PRICES)

    # A third person has had the page open all the while.
    for value in (shipping(1), "101"):
        edits = [Edit(shop.url(1), "name", NAMES[1], NAMES[1]), Edit(shop.url(1), "price", value, shipping(1))]
        report = shop.table().correct(edits)
        assert str(report) == "Nothing was corrected. Refused: 1."
        assert 'it has just been changed to "11.50"' in report.refused[0]
    assert shop.column("price") == PRICES


def test_a_page_types_item_is_corrected_by_its_flat_columns():
    def page(number):
        return product_page(number).replace("<ul>", f"<p>Liked by buyers: <q>4.{number}</q></p><ul>")

    with MockServer(shop_routes() | {f"/p/{number}": page(number) for number in NUMBERS}) as site:
        (shop := Shop(site)).crawl()
    cells = {"url": shop.url(1), "price": shipping(1), "rating": 4.1, "name": None}
    Path("fixes.jsonl").write_text(json.dumps(cells))
    table = shop.table()
    assert "in the dataset product" in str(table.correct(table.edits_in(Path("fixes.jsonl")).edits))
    items = {item.url: item for item in current_items("shop")}
    corrected, other = items[shop.url(1)], items[shop.url(2)]
    assert ("name" in corrected.item, other.item["name"]) == (False, NAMES[2])
    assert (other.item["offers"][0]["price"], other.item["aggregateRating"]) == (shipping(2), {"ratingValue": 4.2})
    assert other.evidence["offers"][0]["price"]["by"] == "corrections"
    assert not shop.table().edits_in(Path("shop.csv")).edits


def test_one_row_of_a_list_teaches_the_others_on_every_page():
    with crawled_list() as shop:
        assert shop.column("price") == FEES
        assert "is not in this row of the page" in shop.correct((1, "price", price(2))).refused[0]
        planned = shop.correct((1, "price", price(1)), dry_run=True)
        assert planned.others == shop.correct((1, "price", price(1))).others == len(NAMES) - 1
        assert shop.column("price") == PRICES
        assert [item.evidence["price"]["text"].lstrip("$") for item in current_items("shop")] == PRICES
        ((*_, labels),) = records()
        assert labels["records"][1] == {"name": NAMES[1], "url": shop.url(1), "price": price(1)}
        shop.site.routes["/"] = list_page(reversed(range(6)), raise_by=20)
        shop.crawl()
        assert shop.column("price")[:6] == [price(number + 20) for number in range(6)]


def test_the_command_applies_what_it_can_and_leaves_lineage(shop):
    lines = [{"url": shop.url(3), "name": NAMES[3]}, {"url": shop.url(4), "sku": "XY-1"}]
    Path("fixes.jsonl").write_text("\n".join(map(json.dumps, lines)))
    done = emodels("correct", "shop", "fixes.jsonl")
    assert done.returncode == 3, done.stderr
    assert f'fixes.jsonl, line 2, field sku: "XY-1" is not on the page {shop.url(4)}.' in done.stderr
    assert "both trains and evaluates" in done.stderr
    assert f'{shop.url(7)}  name: null -> "{NAMES[7]}"' in done.stdout
    with open_instance() as instance:
        made = instance.get_latest_materialization_event(dg.AssetKey("corrections")).asset_materialization
    assert (made.partition, made.metadata["corrected_values"].value) == ("corrections-shop", 1)
