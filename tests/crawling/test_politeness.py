import time
from itertools import pairwise

import pytest

from emodels_pipeline.errors import EmodelsError
from emodels_pipeline.store.target_pages import stored_readings
from tests.crawling.shop import crawl, items
from tests.mockserver import MockServer, Reply


def links(*targets):
    return "".join(f'<a href="{target}">link</a>' for target in targets)


def test_keeps_to_the_host_robots_txt_and_the_fetch_settings(open_shop):
    shop = open_shop()
    shop.products[1].name = "Café cup"
    with MockServer() as other, MockServer() as old_host:
        old_host.routes["/"] = Reply(status=301, headers={"Location": shop.url()})
        shop.routes |= {
            "/robots.txt": "User-agent: acme-bot\nDisallow: /private\nCrawl-delay: 0.2\n",
            "/": links("/a#top", "/a", "/b", "/c", "/private/x", "/data", "http://[bad", other.url("/elsewhere"))
            + '<a rel="nofollow" href="/leave">Leave</a>',
            "/a": Reply(shop.product_page(1).replace("href", "id").encode("cp1252"), headers=CP1252),
            "/b": '<meta name="ROBOTS" content="noindex, nofollow">' + shop._frame("B", links("/behind-b")),
            "/c": Reply(shop._frame("C", links("/behind-c")), headers={"X-Robots-Tag": "nofollow"}),
            "/data": Reply(b"%PDF-1.7\x00", headers={"Content-Type": "application/pdf"}),
        }
        account = crawl(old_host, fetch={"user_agent": "acme-bot", "headers": {"x-team": "7"}}, site="acme")

    assert sorted(shop.paths()) == ["/", "/a", "/b", "/c", "/data", "/robots.txt", "/sitemap.xml"]
    assert {(request.headers["User-Agent"], request.headers["X-Team"]) for request in shop.requests} == {
        ("acme-bot", None)
    }
    assert sum(later.time - earlier.time for earlier, later in pairwise(shop.requests)) >= 1.1
    assert not other.requests
    assert (account.pages, account.forbidden, account.failed) == (4, 1, 0)
    assert [(page.site, result.item["name"]) for page, result, _ in stored_readings("shop")] == [("acme", "Café cup")]


CP1252 = {"Content-Type": "text/html; charset=cp1252"}


def test_retry_after_pauses_the_whole_crawl(open_shop, one_spider):
    shop, refused = open_shop(), []

    def throttling(request):
        if len(shop.requests) == 10 or (refused and time.monotonic() < refused[0] + 1):
            refused.append(time.monotonic())
            return Reply(status=429, headers={"Retry-After": 1})
        return shop.page(request)

    shop.routes["*"] = throttling
    assert crawl(shop).failed == 0
    assert len(items()) == 20
    assert 1 <= len(refused) <= 4


def test_no_more_than_four_requests_are_under_way(open_shop, one_spider):
    shop, under_way, counts = open_shop(40, sitemap=True), set(), []

    def slow(request):
        under_way.add(request.target)
        counts.append(len(under_way))
        time.sleep(0.02)
        under_way.remove(request.target)
        return shop.page(request)

    shop.routes["*"] = slow
    assert crawl(shop).items == 40
    assert max(counts) <= 4


@pytest.mark.parametrize(
    ("routes", "cause"),
    [
        ({"/": Reply(status=403)}, "it answered with status 403"),
        ({"/robots.txt": "User-agent: *\nDisallow: /\n"}, "Forbidden by robots.txt"),
        ({"/robots.txt": Reply(status=503)}, "robots.txt answered with HTTP status 503, which forbids the whole site"),
        ({"/": Reply(status=302, headers={"Location": "/"})}, "it redirects more than 10 times"),
        ({"/": "<title>Just a moment...</title>"}, "it shows a refusal"),
    ],
)
def test_an_unreadable_first_page_fails_the_crawl(open_shop, one_spider, routes, cause):
    shop = open_shop()
    shop.routes |= routes
    with pytest.raises(EmodelsError, match=f"{shop.url()} cannot be read: {cause}"):
        crawl(shop)
    assert set(shop.paths()) <= {"/", "/robots.txt"}
