from itertools import pairwise

import pytest

from emodels_pipeline.config.fetch import FetchSettings
from emodels_pipeline.config.targets import TargetSettings
from emodels_pipeline.errors import EmodelsError
from emodels_pipeline.spiders.demo import NEW_SHOP
from emodels_pipeline.spiders.demo.server import serve_shops
from emodels_pipeline.spiders.target import target_pages
from tests.mockserver import MockServer, Reply


def crawl(url, fetch=None, **target):
    return list(target_pages(TargetSettings(url=url, model="products", **target), FetchSettings(**fetch or {})))


def links(*targets):
    return "".join(f'<a href="{target}">link</a>' for target in targets)


def test_keeps_to_the_host_robots_txt_and_the_fetch_settings():
    with MockServer() as other, MockServer() as server:
        server.routes = {
            "/robots.txt": "User-agent: acme-bot\nDisallow: /private\nCrawl-delay: 0.1\n",
            "/start": Reply(status=302, headers={"Location": "/"}),
            "/": links("/a#top", "/a", "/private/x", "/gone", "/data", "http://[bad", other.url("/elsewhere"))
            + '<a rel="nofollow" href="/log-out">Leave</a>',
            "/a": Reply("<p>café</p>".encode("cp1252"), headers={"Content-Type": "text/html; charset=cp1252"}),
            "/data": Reply(b"%PDF-1.7\x00", headers={"Content-Type": "application/pdf"}),
        }
        pages = crawl(server.url("/start"), {"user_agent": "acme-bot", "headers": {"x-team": "7"}}, site="acme")

    assert [(page.url, page.site) for page in pages] == [(server.url("/"), "acme"), (server.url("/a"), "acme")]
    assert pages[1].decode() == "<p>café</p>"
    assert sorted(request.path for request in server.requests) == ["/", "/a", "/data", "/gone", "/robots.txt", "/start"]
    assert {(request.headers["User-Agent"], request.headers["X-Team"]) for request in server.requests} == {
        ("acme-bot", "7")
    }
    assert sum(later.time - earlier.time for earlier, later in pairwise(server.requests)) >= 0.4
    assert not other.requests


def test_stops_at_max_pages_and_goes_through_the_proxy():
    with serve_shops() as server:
        server.publish(NEW_SHOP, 40)
        pages = crawl(NEW_SHOP.url, {"proxy": server.proxy}, max_pages=7)

    assert len({page.url for page in pages}) == len(pages) == 7
    assert {page.site for page in pages} == {NEW_SHOP.site}


@pytest.mark.parametrize(
    ("routes", "cause"),
    [
        ({}, "status 404"),
        ({"/robots.txt": "User-agent: *\nDisallow: /\n", "/": "<p>Hello</p>"}, "Forbidden by robots.txt"),
        ({"/": Reply(delay=60)}, "took longer than 0.2 seconds"),
        ({"/": Reply(status=302, headers={"Location": "/"})}, "in a circle"),
    ],
)
def test_an_unreadable_first_page_fails_the_crawl(routes, cause):
    with MockServer(routes) as server, pytest.raises(EmodelsError, match=f"{server.url()} cannot be read: .*{cause}"):
        crawl(server.url(), {"timeout": 0.2})
