import os
from pathlib import Path

import pytest

from emodels_pipeline.config.settings import Settings
from emodels_pipeline.crawling.monitoring.status import damaged_files, status
from emodels_pipeline.errors import EmodelsError
from emodels_pipeline.store.catalog import dataset_settings
from emodels_pipeline.store.datasets import build_dataset
from emodels_pipeline.store.extracted import current_items, last_extraction, next_table
from tests.crawling.shop import Shop, crawl, save_wrapper
from tests.formats.releases import restore
from tests.store.stores import add, row, sql

ITEMS = "SELECT target, url, item FROM items ORDER BY target, url"


def cut(path):
    os.truncate(path, path.stat().st_size // 2)
    return path


@pytest.mark.parametrize("tables", [1, 2])
@pytest.mark.parametrize("damage", [cut, os.remove])
def test_a_lost_table_is_named_and_rebuilt_from_the_history(repository, capsys, damage, tables):
    restore("0.2.0")
    before = sql(ITEMS)
    paths = sorted(repository.glob("extracted/new/*/items.parquet"))[-tables:]
    for path in paths:
        damage(path)
    assert sql(ITEMS) == before
    assert f"{paths[-1]} is damaged or missing" in capsys.readouterr().err
    assert sorted(("new", item.url, item.item) for item in current_items("new")) == before[-14:]
    assert status().is_failing
    assert [(problem["of"], str(paths[-1]) in problem["why"]) for problem in status().problems] == [("new", True)]


@pytest.mark.parametrize("tables", [1, 2])
def test_a_rebuilt_table_follows_the_items_that_were_dropped_or_moved_with_no_change(repository, tables):
    restore("0.2.0")
    _dropped, moved, *others = current_items("new")
    with next_table("new") as table:
        for item in [moved._replace(key="https://moved.test/", url="https://moved.test/"), *others]:
            table.put(item, is_new_state=False)
        table.describe(last_extraction("new").model_copy(update={"time": table.time}))
    before = sql(ITEMS)
    for path in sorted(repository.glob("extracted/new/*/items.parquet"))[-tables:]:
        cut(path)
    assert sql(ITEMS) == before


@pytest.mark.parametrize("file", ["history.parquet", "changes.parquet", "extraction.json"])
def test_a_targets_damaged_file_stops_no_query_of_another(repository, capsys, file):
    restore("0.2.0")
    path = cut(max(repository.glob(f"extracted/new/*/{file}")))
    assert sql("SELECT count(*) FROM history WHERE target <> 'new'") == [(14,)]
    assert f"{path} is damaged" in capsys.readouterr().err


def test_damaged_records_are_left_out_of_a_query_but_not_of_a_dataset(repository):
    add("one", [row("http://a.test/")])
    (batch,) = add("two", [row("http://b.test/")]).batches
    path = cut(batch.folder / "records.parquet")
    assert sql("SELECT url FROM records") == [("http://a.test/",)]
    assert [problem.of for problem in damaged_files()] == ["two"]
    with pytest.raises(EmodelsError, match=f"{path} is damaged"):
        build_dataset("shop", dataset_settings("shop", Settings()))


def test_a_target_whose_table_is_damaged_is_crawled_as_usual(repository):
    with Shop(6) as shop:
        save_wrapper(shop, Path("shop.json"))
        crawl(shop)
        cut(max(repository.glob("extracted/shop/*/items.parquet")))
        shop.products[1].price = "9.99"
        extraction = crawl(shop)
    assert (extraction.items, extraction.added, extraction.changed, extraction.removed) == (6, 0, 1, 0)
    assert list(damaged_files()) == []
