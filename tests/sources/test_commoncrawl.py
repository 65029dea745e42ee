import gzip
import json
from datetime import date
from itertools import pairwise

import pytest

from emodels_pipeline.config.fetch import CommonCrawlSettings, FetchSettings
from emodels_pipeline.errors import EmodelsError, UsageError
from emodels_pipeline.sources import Failure
from emodels_pipeline.sources.commoncrawl import read_commoncrawl
from tests.archives import SLOW_DOWN, Capture, CommonCrawl
from tests.mockserver import Reply

URLS = [f"http://shop.test/{name}" for name in "abcde"]


@pytest.fixture
def server():
    captures = [Capture(url, f"<h1>{url}</h1>") for url in URLS[:4]]
    with CommonCrawl([*captures, Capture(URLS[4], timestamp="20210105120000")]) as server:
        yield server


def pages(server, fetch=None, **settings):
    query = CommonCrawlSettings(**{"urls": ["shop.test"]} | server.settings | settings)
    return read_commoncrawl(query, fetch or FetchSettings())


def outline(entries):
    return ["failure" if isinstance(entry, Failure) else entry.url for entry in entries]


def test_every_page_of_every_crawl_is_read_by_byte_range(server):
    found = list(pages(server, FetchSettings(user_agent="us", headers={"Authorization": "for our site"})))
    assert outline(found) == URLS
    assert found[0].body == b"<h1>http://shop.test/a</h1>"
    assert server.asked("/0.warc.gz")[0].headers["Range"].startswith("bytes=6-")
    assert server.asked("showNumPages")[0].query["matchType"] == ["prefix"]
    assert {(asked.headers["User-Agent"], asked.headers["Authorization"]) for asked in server.requests} == {
        ("us", None)
    }


def test_duplicates_errors_and_other_types_are_counted_and_never_fetched(capsys):
    captures = [Capture(URLS[0], "<p>New"), Capture(URLS[0], "<p>Old", "20201201000000"), Capture(URLS[1], status=404)]
    with CommonCrawl([*captures, Capture(URLS[2], mime="image/png")]) as server:
        assert [page.body for page in pages(server)] == [b"<p>New"]
        assert len(server.asked(".warc.gz")) == 1
    assert "3 skipped (duplicate: 1, not HTML: 1, status 404: 1)" in capsys.readouterr().err


def test_copies_of_a_page_under_other_schemes_and_www_are_one_page():
    with CommonCrawl([Capture(f"{start}shop.test/a") for start in ("https://", "http://", "https://www.")]) as server:
        assert outline(pages(server)) == ["https://shop.test/a"]


def test_the_index_is_asked_once_a_second_by_default(server):
    list(
        read_commoncrawl(
            CommonCrawlSettings(urls=URLS[:1], limit=1, index_url=server.url(), data_url=server.url()), FetchSettings()
        )
    )
    assert server.asked("page=0")[0].time - server.asked("collinfo")[0].time > 1.5


def test_crawls_are_chosen_by_their_dates_and_the_last_day_counts(server):
    assert outline(pages(server, since=date(2021, 1, 1), to=date(2021, 1, 5))) == URLS[4:]
    assert not server.asked("2024-10")
    query = server.asked("page=0")[0].query
    assert (query["from"], query["to"]) == (["20210101000000"], ["20210105235959"])


def test_an_open_start_is_not_sent_and_a_limit_stops_the_paging(server):
    assert outline(pages(server, limit=2)) == URLS[:2]
    assert ["from" in request.query for request in server.asked("page=")] == [False]


def test_a_page_with_no_captures_is_not_the_end():
    captures = [Capture(URLS[0], timestamp="20240221000000"), Capture(URLS[1])]
    with CommonCrawl(captures, page_size=1) as server:
        assert outline(pages(server, since=date(2024, 3, 1))) == [URLS[1]]
        assert outline(pages(server, urls=["other.test"])) == []


def test_crawls_by_name(server):
    assert outline(pages(server, crawls=["cc-main-2020-50"])) == URLS[4:]
    assert outline(pages(server, crawls=[server.url("/CC-MAIN-2020-50-index")])) == URLS[4:]
    with pytest.raises(UsageError, match=r"Unknown crawl 'CC-MAIN-1999'\. Known: CC-MAIN-2020-50, CC-MAIN-2024-10"):
        list(pages(server, crawls=["CC-MAIN-1999"]))


def test_a_wildcard_replaces_the_match_type(server):
    assert outline(pages(server, urls=["shop.test/*"], match_type="exact")) == URLS
    assert not server.asked("matchType")


@pytest.mark.parametrize("place", ["showNumPages", "page=1", "/2.warc.gz"])
@pytest.mark.parametrize(
    "fault",
    [
        SLOW_DOWN,
        Reply(status=429),
        Reply(status=403),
        Reply(b'{"urlkey": ', 206, {"Content-Length": 500}),
        Reply([b'{"urlkey": '], 206),
    ],
)
def test_a_busy_server_or_a_cut_body_is_asked_again(server, place, fault):
    server.faults[place] = [fault, fault]
    assert outline(pages(server)) == URLS
    assert server.faults[place] == []


def test_requests_keep_to_the_rate_and_wait_as_long_as_they_are_told(server):
    server.faults["page=0"] = [Reply(status=503, headers={"Retry-After": 1})]
    assert outline(pages(server, max_requests_per_second=20, limit=2)) == URLS[:2]
    ((refused, repeated),) = pairwise(server.asked("page=0"))
    assert repeated.time - refused.time >= 1
    assert server.requests[-1].time - refused.time >= 1.1


@pytest.mark.parametrize("fault", [SLOW_DOWN, Reply("Not found", 404), Reply("<h1>Sign in</h1>"), Reply(status=400)])
def test_an_index_page_that_keeps_failing_is_an_error_and_the_next_run_goes_on(server, fault):
    server.faults["page=1"] = [fault] * 3
    found = []
    with pytest.raises(EmodelsError, match=r"index failed at .*page=1"):
        found.extend(pages(server))
    assert outline(found) == URLS[:2]
    server.faults.clear()
    assert outline(pages(server)) == URLS
    assert len(server.asked("/0.warc.gz")) == len(server.asked("collinfo")) == 1


@pytest.mark.parametrize(
    ("fault", "cause"),
    [(Reply("Gone", 404), "answered 404"), (SLOW_DOWN, "answered 503"), (Reply(b"whole file"), "byte ranges")],
)
def test_a_dead_link_costs_that_page_only(server, fault, cause):
    server.faults["/1.warc.gz"] = [fault] * 3
    found = list(pages(server))
    assert outline(found) == [URLS[0], "failure", *URLS[2:]]
    assert found[1].url == URLS[1]
    assert cause in found[1].message


def test_a_damaged_capture_is_not_cached(server):
    name = "/crawl-data/CC-MAIN-2024-10/1.warc.gz"
    sound, server.files[name] = server.files[name], server.files[name][:40] + b"?" + server.files[name][41:]
    assert outline(pages(server))[1] == "failure"
    server.files[name] = sound
    assert outline(pages(server)) == URLS


def test_a_data_server_that_is_down_stops_the_run():
    with CommonCrawl([Capture(f"http://shop.test/{n}") for n in range(40)], page_size=40) as server:
        server.faults[".warc.gz"] = [SLOW_DOWN] * 40
        with pytest.raises(EmodelsError, match="failed for 20 captures in a row"):
            list(pages(server, max_retry=0))


def test_a_reply_past_the_limit_is_refused(server, monkeypatch):
    monkeypatch.setattr("emodels_pipeline.sources.commoncrawl.MAX_REPLY_BYTES", 10_000)
    server.faults["page=0"] = [
        Reply(gzip.compress(json.dumps("a" * 20_000).encode()), 200, {"Content-Encoding": "gzip"})
    ]
    with pytest.raises(EmodelsError, match="larger than the limit of 10,000 bytes"):
        list(pages(server))
