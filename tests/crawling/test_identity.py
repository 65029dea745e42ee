import pytest

from emodels_pipeline.crawling.identity import ItemIndex, Sighting
from emodels_pipeline.document import Page
from emodels_pipeline.store.target_pages import Visit

HOST = "http://a.test"


def sighting(url, canonical=None, **values):
    return Sighting.of(Visit.of(url, Page(url, url.encode())), values, canonical)


def item_urls(*pages, lists=(), usual=()):
    """Each page is its path, its canonical path, and its item's name and price."""
    sightings = [
        sighting(HOST + path, link and HOST + link, name=name, price=price) for path, link, name, price in pages
    ]
    index = ItemIndex(sightings, [HOST + path for path in lists])
    return sorted(url.removeprefix(HOST) for _, url in index.resolve({HOST + path for path in usual}))


def test_copies_go_under_their_canonical_url():
    pages = [("/sale/1", "/mug", "Mug", "4"), ("/view?id=1", "/mug", "Mug", "4"), ("/mug?ref=a", "/mug", "Mug", None)]
    assert item_urls(*pages) == ["/mug"]


def test_variants_that_share_a_canonical_link_keep_their_own_prices():
    sizes = [(f"/mug?size={size}", "/mug", "Mug", price) for size, price in zip("sml", "456", strict=True)]
    assert item_urls(*sizes, ("/mug", "/mug", "Mug", "5")) == ["/mug", "/mug?size=l", "/mug?size=s"]


def test_the_pages_of_one_story_are_one_item():
    assert item_urls(("/story/", None, "Fog", None), ("/story/2/", "/story/2/", "Fog", None)) == ["/story/"]


@pytest.mark.parametrize(
    ("canonical", "second"), [("/", "Mug"), ("/mugs", "Mug"), ("/view", "Cup"), ("/view?id=1", "Cup")]
)
def test_a_wrong_canonical_link_merges_nothing(canonical, second):
    pages = [("/view?id=1", canonical, "Mug", "4"), ("/view?id=2", canonical, second, "5")]
    assert item_urls(*pages, lists=["/mugs"]) == ["/view?id=1", "/view?id=2"]


def test_one_product_under_several_categories_keeps_the_url_that_it_had():
    pages = [("/kitchen/mug", None, "Mug", "4"), ("/sale/mug", None, "Mug", None)]
    assert item_urls(*pages) == ["/sale/mug"]
    assert item_urls(*pages, usual=["/kitchen/mug"]) == ["/kitchen/mug"]


@pytest.mark.parametrize(
    "pages",
    [
        [("/mugs/red", None, "Mug", "4"), ("/mugs/blue", None, "Mug", "4")],
        [("/view.php?id=1", None, "Mug", "4"), ("/view.php?id=2", None, "Mug", "4")],
        [("/men/shirt", None, "Shirt", "4"), ("/women/shirt", None, "Shirt", "5")],
    ],
)
def test_items_that_only_look_alike_stay_apart(pages):
    assert len(item_urls(*pages)) == 2
