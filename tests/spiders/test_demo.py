from collections import Counter

import pytest
from scrapy.http import HtmlResponse

from emodels_pipeline.document import Document
from emodels_pipeline.document.align import align
from emodels_pipeline.spiders.demo import NEW_SHOP, REDESIGNED_SHOP, SHOPS
from emodels_pipeline.spiders.demo.spiders import ShopSpider
from emodels_pipeline.store.records import bucket_of
from emodels_pipeline.store.views import bucket_splits


@pytest.mark.parametrize("spider", ShopSpider.__subclasses__())
def test_a_shops_spider_gives_its_labels(spider):
    (shop,) = (shop for shop in SHOPS if shop.site == spider.site)
    for labelled in shop.pages(6):
        response = HtmlResponse(labelled.page.url, body=labelled.page.body)
        (item,) = spider().parse_product(response)
        assert item == labelled.labels


@pytest.mark.parametrize("shop", [*SHOPS, NEW_SHOP, REDESIGNED_SHOP], ids=lambda shop: shop.template or shop.name)
def test_every_label_is_visible(shop):
    for labelled in shop.pages(6):
        assert all(align(Document(labelled.page), dict(labelled.labels)))


def test_no_two_templates_have_the_same_structure():
    shops = [*SHOPS, NEW_SHOP, REDESIGNED_SHOP]
    trees = [Document(shop.pages(4)[0].page).tree for shop in shops]
    paths = [{tuple(parent.tag for parent in element.iterancestors()) for element in tree.iter()} for tree in trees]
    assert len(set(map(frozenset, paths))) == len(shops)


def test_the_redesign_keeps_the_urls_and_the_products():
    for before, after in zip(NEW_SHOP.pages(3), REDESIGNED_SHOP.pages(3), strict=True):
        assert (before.page.url, before.labels) == (after.page.url, after.labels)
        assert before.page.body != after.page.body


def test_the_shops_fill_all_three_splits():
    splits = Counter(bucket_splits((70, 10, 20))[bucket_of(shop.site)] for shop in SHOPS)
    assert splits == {"train": 9, "validation": 2, "test": 3}
