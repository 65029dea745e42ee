import gzip
import time
from email.utils import formatdate
from itertools import pairwise, repeat

import pytest

from emodels_pipeline.config.fetch import FetchSettings
from emodels_pipeline.sources import Failure, read_labelled, read_pages
from emodels_pipeline.sources.retry import RetryPolicy, retry_after
from tests.mockserver import UNKNOWN_HOST, MockServer, Reply, in_turn, untrusted_tls


@pytest.fixture
def server():
    with MockServer({"/a": "<h1>A</h1>", "/b": "<h1>B</h1>"}) as server:
        yield server


@pytest.fixture
def no_waiting(monkeypatch):
    monkeypatch.setattr(RetryPolicy, "wait", lambda policy, state: 0)


def read(*inputs, **settings):
    entries = read_pages(inputs, FetchSettings(**settings))
    return [entry.message if isinstance(entry, Failure) else entry.decode() for entry in entries]


def redirect(location, **headers):
    return Reply(status=302, headers={"Location": location, **headers})


def sitemap(*urls, root="urlset", entry="url"):
    entries = "".join(f"<{entry}><loc> {url} </loc></{entry}>" for url in urls)
    return f'<?xml version="1.0"?>\n<!-- ours --><{root} xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">{entries}</{root}>'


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
        (Reply(status=302, headers={"Location": "ftp://127.0.0.1/"}), "not an http or https URL"),
        (Reply(b"<p>plain", headers={"Content-Encoding": "gzip"}), "damaged"),
        (Reply(status=503), "HTTP status 503"),
        (Reply(status=429, headers={"Retry-After": 7200}), "asks for a pause of 7,200 seconds"),
        (Reply(b"<p>cut", headers={"Content-Length": 100}), "cut short"),
        (Reply(repeat(b"x" * 10**6)), "larger than the limit"),
        (Reply(gzip.compress(b"x" * 21_000_000, 1), headers={"Content-Encoding": "gzip"}), "larger than the limit"),
    ],
)
def test_a_failed_download_costs_only_itself(server, no_waiting, reply, cause):
    server.routes["/bad"] = reply
    failure, page = read_pages([server.url("/bad"), server.url("/a")], FetchSettings(timeout=1 if reply.delay else 30))
    assert failure.url == server.url("/bad")
    assert cause in failure.message
    assert page.decode() == "<h1>A</h1>"


def test_a_host_that_throttles_is_left_alone_for_as_long_as_it_asks(server):
    def limited(request):
        tenth = server.requests[9].time if len(server.requests) > 9 else None
        return Reply(status=429, headers={"Retry-After": 1}) if tenth and request.time < tenth + 1 else request.path

    server.routes["*"] = limited
    paths = [f"/{number}" for number in range(40)]
    assert read(*map(server.url, paths)) == paths
    assert len(server.requests) <= 44


def test_a_host_that_only_throttles_is_given_up_on(server, no_waiting):
    server.routes["*"] = Reply(status=429)
    assert all("HTTP status 429" in line for line in read(*(server.url(f"/{number}") for number in range(40))))
    assert len(server.requests) <= 40 + 4 * 6


def test_a_passing_fault_is_retried(server, no_waiting):
    server.routes["/a"] = in_turn(Reply(status=502), Reply(b"<p>cut", headers={"Content-Length": 100}), "whole")
    assert read(server.url("/a")) == ["whole"]


def test_retry_after_may_be_a_date():
    assert 50 < retry_after(formatdate(time.time() + 60, usegmt=True)) <= 60
    assert [retry_after(text) for text in ("5", " 1.5", "", "soon", "-3", formatdate(0))] == [5, 1.5, 0, 0, 0, 0]


def test_cookies_last_for_one_download(server):
    gate = redirect("/gate", **{"Set-Cookie": "seen=a/b=; Path=/"})
    server.routes["/gate"] = lambda request: request.headers["Cookie"] or gate
    assert read(server.url("/gate"), server.url("/gate"), delay=0.01) == ["seen=a/b="] * 2
    assert len(server.requests) == 4


def test_ten_redirects_are_followed(server):
    server.routes |= {f"/{left}": redirect(f"/{left - 1}") for left in range(1, 12)} | {"/0": "there"}
    ten, eleven = read(server.url("/10"), server.url("/11"))
    assert ten == "there"
    assert "more than 10 times" in eleven


def test_x_gzip_is_unpacked(server):
    server.routes["/a"] = Reply(gzip.compress(b"<h1>A</h1>"), headers={"Content-Encoding": "x-gzip"})
    assert read(server.url("/a")) == ["<h1>A</h1>"]


@pytest.mark.parametrize(
    ("html", "is_followed"),
    [
        ('<meta http-equiv="Refresh" content="0; URL=b">', True),
        ('<meta http-equiv=refresh content="1800;url=/b">', False),
        ('<meta http-equiv=refresh content="5">', False),
        ('<noscript><meta http-equiv=refresh content="0;url=/b"></noscript>', False),
    ],
)
def test_a_meta_refresh_is_followed_if_it_is_a_redirect(server, html, is_followed):
    server.routes["/a"] = html
    assert read(server.url("/a")) == ["<h1>B</h1>" if is_followed else html]


def test_escapes_are_sent_as_they_are_and_only_what_must_be_is_escaped(server):
    server.routes |= {"/old": redirect("/x%2Cy?sig=%3D%2C&q=a b"), "*": lambda request: request.target}
    targets = read(server.url("/a%2Cb?sig=x%2Cy%2F%7E"), server.url("/old"), server.url("/café?q=a b#part"))
    assert targets == ["/a%2Cb?sig=x%2Cy%2F%7E", "/x%2Cy?sig=%3D%2C&q=a%20b", "/caf%C3%A9?q=a%20b"]


def test_a_url_may_be_normalised_as_people_type_it(server):
    server.routes["*"] = lambda request: f"{request.target} {request.headers['Authorization']}"
    spellings = (f"HTTP://LocalHost:{server.port}/x/../y", f"http://me:a%40b@127.0.0.1:{server.port}?q=1")
    assert read(*spellings) == ["/y None", "/?q=1 Basic bWU6YUBi"]


def test_failures_of_tls_and_dns_are_named(server):
    with MockServer(tls=untrusted_tls()) as untrusted:
        certificate, plain, unknown = read(
            untrusted.url(), f"https://127.0.0.1:{server.port}/", f"http://{UNKNOWN_HOST}/"
        )
    assert "TLS failed" in certificate
    assert "issuer certificate" in certificate
    assert "TLS failed" in plain
    assert "name is unknown" in unknown


def test_a_sitemap_gives_its_pages_in_order_even_if_its_index_lists_itself(server):
    index = [server.url(path) for path in ("/1.xml.gz", "/sitemap.xml", "/2.xml", "/3.txt")]
    server.routes |= {
        "/sitemap.xml": sitemap(*index, root="sitemapindex", entry="sitemap"),
        "/1.xml.gz": gzip.compress(sitemap(server.url("/b"), server.url("/a")).encode()),
        "/3.txt": f"{server.url('/b')}\r\n",
    }
    b, a, missing, again = read(server.url("/sitemap.xml"))
    assert (b, a, again) == ("<h1>B</h1>", "<h1>A</h1>", "<h1>B</h1>")
    assert "/2.xml answered with HTTP status 404" in missing


def test_a_saved_sitemap_is_read_and_one_that_is_cut_says_so(server, tmp_path):
    (tmp_path / "map.xml").write_text("\ufeff\n" + sitemap(server.url("/a")).removesuffix("</urlset>"))
    assert read("map.xml") == ["<h1>A</h1>", "map.xml is cut short. The URLs before the cut were read."]
