import pytest

from emodels_pipeline.crawling import walk
from emodels_pipeline.sources.sitemaps import read_sitemap
from tests.crawling.shop import Product, crawl, items
from tests.mockserver import MockServer, Reply

URL = "https://shop.test/?id=1&copy=2"
ESCAPED = URL.replace("&", "&amp;")


@pytest.mark.parametrize(
    "body",
    [
        f"<urlset><url><loc>{URL}</loc></url></urlset>",
        f"<urlset><url><loc><![CDATA[{URL}]]></loc></url></urlset>",
        f'\ufeff\n<!DOCTYPE urlset [<!ENTITY a "b">]><urlset><url><loc>{ESCAPED}</loc></url></urlset>',
        f'<urlset xmlns:i="i"><url><i:image><i:loc>a.jpg</i:loc></i:image><loc>{URL}</loc></url></urlset>',
        f"<rss><channel><link>/</link><image><url>a.png</url></image><item><link>{URL}</link></item></channel></rss>",
        f'<feed xmlns="a"><link href="/"/><entry><link rel="edit" href="/e"/><link href="{ESCAPED}"/></entry></feed>',
        f'<rdf:RDF xmlns:rdf="r" xmlns="s"><item><title>A&nbsp;B</title><link>{ESCAPED}</link></item></rdf:RDF>',
    ],
)
def test_each_spelling_of_a_sitemap_gives_its_url(body):
    sitemap = read_sitemap(body.encode())
    assert ([entry.url for entry in sitemap.entries], sitemap.is_whole) == ([URL], True)


def test_a_url_that_a_cut_goes_through_is_left_out():
    sitemap = read_sitemap(f"<urlset><url><loc>{URL}</loc></url><url><loc>https://shop.test/produ".encode())
    assert ([entry.url for entry in sitemap.entries], sitemap.is_whole) == ([URL], False)


def test_a_sitemap_on_another_host_is_read(open_shop, one_spider):
    shop = open_shop(4)
    shop.products[9] = Product("Hidden No. 9", "9.50", "mugs", is_listed=False)
    with MockServer({"/map": f"<urlset><url><loc>{shop.product_url(9)}</loc></url></urlset>"}, "127.0.0.2") as other:
        shop.routes["/robots.txt"] = f"Sitemap: {other.url('/map')}"
        assert crawl(shop).complete
    assert shop.product_url(9) in items()


def test_no_more_sitemaps_wait_than_will_be_read(open_shop, one_spider, monkeypatch):
    shop, waiting, read = open_shop(4), [], walk.SiteWalk._sitemap
    entries = "".join(f"<sitemap><loc>/map-{number // 2}</loc></sitemap>" for number in range(20))
    shop.routes["/sitemap.xml"] = f"<sitemapindex>{entries}</sitemapindex>"
    monkeypatch.setattr(walk, "_MOST_SITEMAPS", 3)
    monkeypatch.setattr(walk.SiteWalk, "_sitemap", lambda self, url: waiting.extend(self._sitemaps) or read(self, url))
    crawl(shop)
    assert (shop.paths("/map-"), waiting) == (["/map-0", "/map-1"], [shop.url("/map-1")])


@pytest.mark.parametrize(("status", "is_complete"), [(500, False), (403, True)])
def test_a_sitemap_that_fails_makes_the_crawl_incomplete(open_shop, one_spider, status, is_complete):
    shop = open_shop(4)
    shop.routes["/sitemap.xml"] = Reply(status=status)
    assert crawl(shop).complete == is_complete


def test_a_validator_stays_with_its_url(open_shop, one_spider):
    shop, dated = open_shop(6), {"Last-Modified": "Wed, 01 Jan 2020 00:00:00 GMT"}

    def product(number):
        def route(request):
            return Reply(status=304) if request.headers["If-Modified-Since"] else Reply(pages[number], headers=dated)

        return route

    pages = {number: shop.product_page(number) for number in shop.products}
    shop.routes |= {f"/product/item-{number}": product(number) for number in shop.products}
    crawl(shop)
    shop.products[3].price = "1.50"
    pages["older"] = shop.product_page(3)
    shop.routes |= {"/product/item-3": Reply(status=301, headers={"Location": "/older"}), "/older": product("older")}
    crawl(shop)
    conditional = {request.path for request in shop.requests if request.headers["If-Modified-Since"]}
    assert ("/product/item-3" in conditional, "/older" in conditional) == (True, False)
    prices = {item["price"] for item in items().values()}
    assert ("$1.50" in prices, "$13.50" in prices) == (True, False)
