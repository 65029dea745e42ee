import pytest

from emodels_pipeline.crawling.identity import ItemIndex, Sighting, fingerprint

HOST = "http://a.test"


def item_urls(*pages, lists=(), usual=()):
    """Each page is its path, its canonical path, and its item's name and price."""
    index = ItemIndex()
    for path in lists:
        index.add_other_page(HOST + path)
    for path, canonical, name, price in pages:
        url = HOST + path
        index.add(Sighting(url, url, canonical and HOST + canonical, hash(name), fingerprint([name, price]), hash(url)))
    return sorted(url.removeprefix(HOST) for _, url in index.resolve({HOST + path for path in usual}))


def test_copies_and_variants_go_under_their_canonical_url():
    pages = [("/sale/1", "/mug", "Mug", "4"), ("/view?id=1", "/mug", "Mug", "4"), ("/mug?size=l", "/mug", "Mug", "5")]
    assert item_urls(*pages) == ["/mug"]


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
