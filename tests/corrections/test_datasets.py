import pytest

from emodels_pipeline.config.settings import DatasetSettings, Settings
from emodels_pipeline.crawling.monitoring.datasets import summarize
from emodels_pipeline.document import LabelledPage, Page
from emodels_pipeline.extraction.corrections.correctable import Edit
from emodels_pipeline.extraction.corrections.datasets import DatasetItems
from emodels_pipeline.models.sampling import PAGES_PER_SITE, TrainingSample
from emodels_pipeline.store.datasets import build_dataset
from emodels_pipeline.store.records import bucket_of
from emodels_pipeline.store.views import SPLITS, bucket_splits
from tests.store.stores import crawl, row, sql

SHOP = DatasetSettings(item_classes=["shop"])
SITES = [f"shop{number}.example" for number in range(20)]
SPLIT_OF = {site: bucket_splits(SHOP.split)[bucket_of(site)] for site in SITES}


def mislabelled(site):
    return row(f"https://{site}/mug") | {"labels": {"name": "Price", "price": "4.50"}}


@pytest.mark.parametrize(("split", "use"), [("train", "trains its model."), ("test", "evaluates its model, and does")])
def test_a_person_outranks_the_spider_and_is_told_what_the_site_is_used_for(repository, split, use):
    crawl(repository, "spider", map(mislabelled, SITES))
    site = next(site for site in SITES if SPLIT_OF[site] == split)
    url, recipe = f"https://{site}/mug", summarize("shop", SHOP).recipe
    table = DatasetItems("shop", Settings())
    assert f"in the dataset shop, where {site} {use}" in str(table.correct([Edit(url, "name", "Mug", "Price")]))
    assert summarize("shop", SHOP).recipe != recipe

    crawl(repository, "spider", map(mislabelled, SITES))
    labels = f"SELECT labelled_by, labels FROM records WHERE url = '{url}'"
    assert sql(labels) == [("person", {"name": "Mug", "price": "4.50"})]
    version = build_dataset("shop", SHOP)
    assert [one.page.url for part in SPLITS for one in version.pages(part) if one.by_person] == [url]

    table.undo()
    assert sql(labels) == [("selector", {"name": "Price", "price": "4.50"})]
    assert summarize("shop", SHOP).recipe == recipe


def test_the_other_items_of_a_corrected_page_stay(repository):
    html = "<li><b>Mug</b> <i>4.50</i> <u>0.99</u><li><b>Cup</b> <i>3.50</i> <u>0.79</u>"
    items = [{"name": "Mug", "price": "4.50"}, {"name": "Cup", "price": "0.79"}]
    crawl(repository, "spider", [{"url": "https://a.example/", "html": html, "labels": item} for item in items])
    table = DatasetItems("shop", Settings())
    table.correct([Edit(table.rows()[1].key, "price", "3.50", "0.79")])
    assert [one.values for one in table.rows()] == [items[0], {"name": "Cup", "price": "3.50"}]


def test_sampling_never_drops_a_persons_page():
    pages = [
        LabelledPage(Page.from_html("<p>Mug", f"https://a.example/{number}"), {"name": "Mug"}, by_person=number >= 50)
        for number in range(50 + 2 * PAGES_PER_SITE)
    ]
    sample = list(TrainingSample(pages, limit=5))
    assert [one.by_person for one in sample] == [False] * 5 + [True] * 2 * PAGES_PER_SITE
