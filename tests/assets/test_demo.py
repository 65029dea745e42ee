import re

from emodels_pipeline.apps import demo
from emodels_pipeline.assets.instance import open_instance
from emodels_pipeline.assets.partitions import ASSET_PARTITIONS
from emodels_pipeline.config.settings import Settings
from emodels_pipeline.spiders.demo import NEW_SHOP, SHOPS, project
from emodels_pipeline.store.query import query
from tests.assets.projects import materialize


def test_the_demo_tells_its_whole_story_twice(monkeypatch, capsys):
    """With fewer shops, and a ranker that has no reader, so that it is quick."""
    monkeypatch.setattr(project, "SHOPS", [*SHOPS[:3], SHOPS[-1]])
    monkeypatch.setattr(project, "PRODUCTS_OF_NEW_SHOP", 24)
    monkeypatch.setattr(project, "READER_STEPS", 0)

    for version in (1, 2):
        report = demo.run_demo()
        before, after = capsys.readouterr().err.split("4. The shop is redesigned")
        assert f"demo_products, version {version}" in report.read_text()
        assert "drifted" not in before
        assert "A new version was learned." in after
        assert re.search(r"24 items from 2\d pages, 2\d of them read by a wrapper alone", after)
        assert '+            "price": amount(response.css(".pdp-price::text").get()),' in after
        assert after.count("spider_holds failed") == 1
        assert "12 of the page's 12 rows" in after

    with open_instance() as instance:
        assert {key.path[0] for key in instance.all_asset_keys()} == ASSET_PARTITIONS.keys()
    # As the UI would, from a folder that is not the demo's.
    crawled, ingested = materialize("demo_northwind", "crawled_items", "extraction_records")
    assert (crawled["items"], ingested["records"]) == (12, 12)
    assert materialize(project.TARGET, "extracted_items")[0]["items"] == 24

    with query("SELECT count(*) FROM records", Settings()) as (_, rows):
        assert list(rows) == [[4 * 12]]
    with query("SELECT url, item->>'price' FROM items", Settings()) as (_, rows):
        assert dict(rows) == {labelled.page.url: labelled.labels["price"] for labelled in NEW_SHOP.pages(24)}
