import json

import pytest

from emodels_pipeline.config.fetch import FetchSettings
from emodels_pipeline.errors import EmodelsError, UsageError
from emodels_pipeline.sources.retry import RetryPolicy
from emodels_pipeline.topics.search import search_links
from tests.mockserver import MockServer, Reply, in_turn

FETCH = FetchSettings()


@pytest.fixture(autouse=True)
def no_waiting(monkeypatch):
    monkeypatch.setattr(RetryPolicy, "wait", lambda policy, state: 0)


def searxng(*urls, failed=()):
    return json.dumps({"query": "q", "results": [{"url": url} for url in urls], "unresponsive_engines": failed})


def wiki_search(request):
    """Like MediaWiki, this gives pages in no order, with their rank as `index`."""
    start = int(request.query.get("gsroffset", [0])[0])
    pages = [{"ns": 0, "index": start + i, "fullurl": f"https://wiki.example/{start + i}"} for i in (2, 1)]
    more = {"continue": {"gsroffset": 2, "continue": "gsroffset||"}} if start == 0 else {}
    return json.dumps({"batchcomplete": True, **more, "query": {"pages": pages}})


@pytest.mark.parametrize(
    ("article", "searched"),
    [({"langlinks": [{"lang": "hi", "title": "क्रिकेट"}]}, "क्रिकेट"), ({"missing": True}, "cricket")],
)
def test_wikipedia_translates_the_topic_if_it_can_and_pages_through(article, searched):
    english = json.dumps({"batchcomplete": True, "query": {"pages": [{"title": "Cricket", **article}]}})
    with MockServer({"/en/api.php": english, "/hi/api.php": wiki_search}) as server:
        links = search_links("cricket", "hi", server.url("/{language}/api.php"), 10, FETCH)
    assert links == [f"https://wiki.example/{rank}" for rank in (1, 2, 3, 4)]
    assert (server.requests[0].query["titles"], server.requests[0].query["lllang"]) == (["cricket"], ["hi"])
    assert [request.query["gsrsearch"] for request in server.requests[1:]] == [[searched]] * 2


def test_a_wiki_with_nothing_to_show_gives_no_links():
    with MockServer({"/api.php": '{"batchcomplete": true}'}) as server:
        assert search_links("xyzzy", None, server.url("/api.php"), 10, FETCH) == []


def test_searxng_is_read_until_it_repeats_itself_and_the_topic_stays_text():
    pages = {"1": ["http://a.example/", "magnet:?xt=1"], "2": ["http://a.example/", "http://b.example/"]}
    with MockServer({"/search": lambda request: searxng(*pages.get(request.query["pageno"][0], pages["2"]))}) as server:
        url = server.url("/search?categories=news")
        assert search_links("R&D #1", "kn", url, 10, FETCH) == ["http://a.example/", "http://b.example/"]
        assert len(server.requests) == 3
        assert search_links("R&D #1", "kn", url, 1, FETCH) == ["http://a.example/"]
        assert len(server.requests) == 4
    expected = {"categories": "news", "q": "R&D #1", "format": "json", "language": "kn", "pageno": "1"}
    assert server.requests[0].query == {name: [value] for name, value in expected.items()}


def test_a_busy_service_is_asked_again():
    replies = iter([Reply(status=429), Reply(status=503), searxng("http://a.example/")])
    with MockServer({"/": lambda _: next(replies)}) as server:
        assert search_links("cricket", None, server.url(), 1, FETCH) == ["http://a.example/"]


def test_a_wiki_that_is_too_busy_on_a_later_page_is_asked_again_and_never_gets_the_sites_headers():
    busy = '{"error": {"code": "cirrussearch-too-busy-error", "info": "Search is currently too busy."}}'
    fetch = FetchSettings(headers={"Authorization": "for our site", "User-Agent": "us"})
    with MockServer({"/api.php": in_turn(wiki_search, busy, wiki_search)}) as server:
        assert len(search_links("cricket", None, server.url("/api.php"), 10, fetch)) == 4
    assert {(sent.headers["Authorization"], sent.headers["User-Agent"]) for sent in server.requests} == {(None, "us")}


def test_a_search_that_fails_later_keeps_its_links_and_says_so(capsys):
    with MockServer({"/": in_turn(searxng("http://a.example/"), Reply(status=500))}) as server:
        assert search_links("cricket", None, server.url(), 10, FETCH) == ["http://a.example/"]
    assert "The search stopped early" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("path", "reply", "message"),
    [
        ("/", Reply(status=503), "The search failed: .* status 503"),
        ("/", Reply(status=403), "needs `json` under `search.formats`"),
        ("/", searxng(failed=[["brave", "CAPTCHA"]]), r"engines failed \(brave: CAPTCHA\)"),
        ("/", "<h1>Search</h1>", "does not answer as a search API"),
        ("/", "[]", "does not answer as a search API"),
        ("/api.php", "{}", "does not answer as a search API"),
        ("/api.php", '{"error": {"code": "busy", "info": "Search is too busy."}}', "answered: Search is too busy"),
    ],
)
def test_a_failed_search_is_an_error_and_never_an_empty_result(path, reply, message):
    with MockServer({path: reply}) as server, pytest.raises(EmodelsError, match=message):
        search_links("cricket", None, server.url(path), 10, FETCH)


def test_the_address_must_be_a_url():
    with pytest.raises(UsageError, match="'searxng' is not the address of a search API"):
        search_links("cricket", None, "searxng", 10, FETCH)
