import gzip
from itertools import pairwise, repeat

import pytest

from emodels_pipeline.config.fetch import FetchSettings
from emodels_pipeline.sources import fetch, read_labelled, read_pages
from tests.mockserver import MockServer, Reply


@pytest.fixture
def server():
    with MockServer({"/a": "<h1>A</h1>", "/b": "<h1>B</h1>"}) as server:
        yield server


def test_a_list_of_urls_keeps_its_order_whatever_answers_first(server, tmp_path):
    server.routes["/a"] = Reply("<h1>A</h1>", delay=0.2)
    (tmp_path / "urls.txt").write_text(f"\ufeffURL\r\n{server.url('/a')} \r\n\r\n# later\r\n{server.url('/b')}")
    assert [page.decode() for page in read_pages(["urls.txt"], FetchSettings())] == ["<h1>A</h1>", "<h1>B</h1>"]


def test_a_table_without_pages_downloads_them(server, tmp_path):
    (tmp_path / "a.csv").write_text(f'url,site,name,tags,item.url\n{server.url("/a")},mine,\'=A,"[""x""]",/a\n')
    (found,) = read_labelled(["a.csv"], FetchSettings())
    assert (found.page.decode(), found.page.site) == ("<h1>A</h1>", "mine")
    assert found.labels == {"name": "=A", "tags": ["x"], "url": "/a"}


def test_the_row_of_a_page_that_failed_labels_nothing(server, tmp_path):
    (tmp_path / "a.csv").write_text(f"url,name,error\n{server.url('/a')},,timed out\n")
    assert next(read_labelled(["a.csv"], FetchSettings())).labels == {}


def test_a_page_has_its_headers_encoding_and_its_last_url(server):
    server.routes["/old"] = Reply(status=301, headers={"Location": "/new"})
    server.routes["/new"] = Reply("Москва".encode("koi8-r"), headers={"Content-Type": "text/html; charset=koi8-r"})
    (page,) = read_pages([server.url("/old")], FetchSettings())
    assert (page.url, page.decode()) == (server.url("/new"), "Москва")


def test_the_settings_apply(server):
    settings = FetchSettings(user_agent="mine", headers={"x-key": "1"}, proxy=server.url(), delay=0.1)
    assert len(list(read_pages([server.url("/a"), server.url("/b")], settings))) == 2
    assert [request.target for request in server.requests] == [server.url("/a"), server.url("/b")]
    assert (server.requests[0].headers["User-Agent"], server.requests[0].headers["X-Key"]) == ("mine", "1")
    assert all(later.time - earlier.time >= 0.1 for earlier, later in pairwise(server.requests))


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (Reply("<h1>Not found</h1>", 404), "HTTP status 404"),
        (Reply(delay=60), "timed out after 1 seconds"),
        (Reply(status=302, headers={"Location": "/bad"}), "redirects more than 10 times"),
        (Reply(b"<p>cut", headers={"Content-Length": 100}), "cut short"),
        (Reply(repeat(b"x" * 1000)), "larger than the limit"),
        (Reply(gzip.compress(b"x" * 10**6), headers={"Content-Encoding": "gzip"}), "larger than the limit"),
    ],
)
def test_a_failed_download_costs_only_itself(server, monkeypatch, reply, cause):
    monkeypatch.setattr(fetch, "MAX_PAGE_BYTES", 10_000)
    server.routes["/bad"] = reply
    failure, page = read_pages([server.url("/bad"), server.url("/a")], FetchSettings(timeout=1))
    assert failure.url == server.url("/bad")
    assert cause in failure.message
    assert page.decode() == "<h1>A</h1>"
