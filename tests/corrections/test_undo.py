"""An undone correction is gone, whatever was accepted or corrected after it."""

from unittest.mock import Mock

import pytest

from emodels_pipeline.config.settings import Settings
from emodels_pipeline.errors import UsageError
from emodels_pipeline.extraction.corrections.correctable import Edit
from emodels_pipeline.extraction.corrections.datasets import DatasetItems
from emodels_pipeline.extraction.corrections.queue import queue
from tests.corrections.shops import NAMES, crawled_list, crawled_shop, price, shipping
from tests.store.stores import crawl, row, sql

pytestmark = pytest.mark.usefixtures("one_spider")

PRICES, FEES = ([value(number) for number in range(len(NAMES))] for value in (price, shipping))


def save(table, url, **changes):
    """Send every value of a page, as the browser does."""
    rows = [one for one in table.rows() if url in (one.url, one.page_url)]
    edits = [Edit(one.key, name, changes.get(name, seen), seen) for one in rows for name, seen in one.values.items()]
    return table.correct(edits)


@pytest.mark.parametrize("number", [None, 1], ids=["the last", "by its number"])
def test_undo_restores_the_table_after_others_accepted_what_the_correction_gave(number):
    with crawled_shop() as shop:
        table = shop.table()
        save(table, shop.url(1), price=price(1))
        assert [str(save(table, shop.url(page)))[:9] for page in (2, 1)] == ["Accepted."] * 2
        report = table.undo(number)
        assert (report.corrected, report.others, shop.column("price")) == (1, 11, FEES)
        assert sql("SELECT DISTINCT labels->>'price' FROM records") == [(None,)]
        assert len(queue(table.rows(), table.log().active())) == len(NAMES)
        with pytest.raises(UsageError, match="no correction 1 left to undo"):
            table.undo(1)


def test_an_undo_that_was_killed_is_finished_by_the_next_and_takes_back_no_more(monkeypatch):
    with crawled_shop() as shop:
        shop.correct((3, "name", NAMES[3]))
        shop.correct((1, "price", price(1)))
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
            patch.setattr("emodels_pipeline.crawling.corrections.revise_items", Mock(side_effect=KeyboardInterrupt))
            shop.table().undo()
        assert shop.table().undo().others == 11
        assert (shop.column("name"), shop.column("price")) == (NAMES, FEES)
        assert shop.table().undo().changes[0].field == "name"


def test_what_was_undone_stays_undone_through_crawls_and_later_corrections():
    with crawled_shop() as shop:
        table = shop.table()
        save(table, shop.url(1), price=price(1))
        save(table, shop.url(2))
        table.undo()
        assert str(table.undo()).startswith("Undid the acceptance")
        shop.crawl()
        save(table, shop.url(4))
        save(table, shop.url(3), name=NAMES[3])
        shop.crawl()
        assert (shop.column("name"), shop.column("price")) == (NAMES, FEES)


def test_undo_says_so_if_another_correction_gives_the_same():
    with crawled_shop() as shop:
        table = shop.table()
        for page in (1, 2):
            table.correct([Edit(shop.url(page), "price", price(page), shipping(page))])
        assert str(table.undo(1)).endswith("No value changed, as later corrections or crawls give the same.")
        assert shop.column("price") == PRICES
        table.undo()
        assert shop.column("price") == FEES


def test_an_accepted_list_keeps_no_value_of_an_undone_correction():
    with crawled_list() as shop:
        table = shop.table()
        save(table, shop.url(1), price=price(1))
        save(table, shop.site.url("/page/2"))
        table.undo()
        ((labels,),) = sql("SELECT labels FROM records")
        assert (shop.column("price"), [record["price"] for record in labels["records"]]) == (FEES, FEES[6:])


def test_in_a_dataset_each_correction_of_one_page_is_undone_alone(repository):
    url = "https://a.example/mug"
    crawl(repository, "spider", [row(url) | {"labels": {"name": "Price", "price": "4.50"}}])
    table = DatasetItems("shop", Settings())
    save(table, url, name="Mug")
    save(table, url, price=None)
    table.undo(1)
    assert table.rows()[0].values == {"name": "Price", "price": None}
