import asyncio
import itertools
import json
import ssl
from concurrent.futures import ThreadPoolExecutor

import aiohttp
import pytest
import requests
import trustme
from tenacity import RetryCallState, Retrying, retry_if_exception_type, stop_after_attempt, wait_none

from emodels_pipeline.autoextract import ArticleRequest, JobPostingRequest, ProductRequest, Request, aio, sync
from emodels_pipeline.autoextract.aio.retry import QueriesFailed, RetryFactory, is_billable, is_retriable
from emodels_pipeline.autoextract.apikey import NoApiKey
from emodels_pipeline.autoextract.stats import AggStats
from emodels_pipeline.errors import EmodelsError
from tests.mockserver import MockServer, Reply, in_turn
from tests.server.serving import KEY, answering, closed_port, sent_urls

ABC = [ProductRequest(url, meta=f"of {url}") for url in "abc"]


class Hasty(RetryFactory):
    throttling_wait = network_error_wait = server_error_wait = wait_none()
    retriable_query_error_wait = unreachable_wait = wait_none()
    throttling_stop = server_error_stop = stop_after_attempt(5)


@pytest.fixture(params=["sync", "asyncio"])
def send(request):
    if request.param == "sync":
        return lambda *arguments, **options: sync.request_raw(*arguments, retrying=Hasty().build_sync(), **options)
    return lambda *arguments, **options: asyncio.run(aio.request_raw(*arguments, retrying=Hasty().build(), **options))


def errors_by_meta(rows):
    return {row["query"]["userQuery"]["meta"]: row.get("error") for row in rows}


def test_requests_as_dicts():
    assert Request("u", "t").as_dict() == {"url": "u", "pageType": "t", "articleBodyRaw": False}
    assert JobPostingRequest("u", "m", None).as_dict() == {"url": "u", "pageType": "jobPosting", "meta": "m"}
    extra = {"articleBodyRaw": None, "url": "v", "x": 1}
    assert ArticleRequest("u", extra=extra).as_dict() == {"url": "v", "pageType": "article", "x": 1}


def test_only_the_query_that_timed_out_is_retried(send, site):
    site.routes["/"] = in_turn(answering({"b": "query timed out"}), answering())
    rows = send(ABC, KEY, site.url(), max_query_error_retries=1)
    assert errors_by_meta(rows) == {"of a": None, "of b": None, "of c": None}
    assert sent_urls(site) == [["a", "b", "c"], ["b"]]


@pytest.mark.parametrize("retries", [0, 2])
def test_errors_are_returned_when_the_retries_are_spent(send, site, retries):
    site.routes["/"] = answering({"a": "Proxy error: banned", "b": "malformed url"})
    rows = send(ABC, KEY, site.url(), max_query_error_retries=retries)
    assert errors_by_meta(rows) == {"of a": "Proxy error: banned", "of b": "malformed url", "of c": None}
    assert sent_urls(site)[1:] == [["a"]] * retries


def test_a_refused_retry_keeps_the_earlier_results(send, site):
    site.routes["/"] = in_turn(answering({"b": "query timed out"}), Reply(status=403))
    rows = send(ABC, KEY, site.url(), max_query_error_retries=3)
    assert errors_by_meta(rows) == {"of a": None, "of b": "query timed out", "of c": None}


def test_throttling_server_faults_and_broken_replies_are_retried(send, site):
    cut = Reply("[", headers={"Content-Length": 9})
    site.routes["/"] = in_turn(Reply(status=429), Reply(status=503), cut, answering())
    assert len(send(ABC, KEY, site.url())) == 3


@pytest.mark.parametrize(
    ("status", "options", "attempts"), [(429, {}, 5), (400, {}, 1), (503, {"handle_retries": False}, 1)]
)
def test_giving_up_raises_the_servers_error(send, site, status, options, attempts):
    site.routes["/"] = Reply(status=status)
    with pytest.raises((aio.RequestError, requests.HTTPError), match=str(status)):
        send(ABC, KEY, site.url(), **options)
    assert len(site.requests) == attempts


def test_an_unreachable_endpoint_is_given_up(send):
    with closed_port() as url, pytest.raises((aiohttp.ClientConnectorError, requests.ConnectionError)):
        send(ABC, KEY, url)


def test_another_kind_of_server_is_not_retried(send, site):
    with pytest.raises(EmodelsError, match="Check the endpoint"):
        send(ABC, KEY, site.url("/mug"))
    assert len(site.requests) == 1


def test_the_key_comes_from_the_environment(send, api, monkeypatch):
    with pytest.raises(NoApiKey, match="SCRAPINGHUB_AUTOEXTRACT_KEY"):
        send(ABC, None, api.endpoint)
    monkeypatch.setenv("SCRAPINGHUB_AUTOEXTRACT_KEY", KEY)
    assert len(send(ABC, None, api.endpoint)) == 3


def test_a_request_error_has_the_problem(api):
    with pytest.raises(aio.RequestError) as raised:
        asyncio.run(aio.request_raw(ABC * 34, KEY, api.endpoint))
    assert raised.value.status == 413
    assert raised.value.error_data()["type"].endswith("/queries-limit-reached.html")


def test_the_blocking_client_raises_the_errors_of_requests_even_inside_an_event_loop(api):
    async def notebook():
        sync.request_raw(ABC * 34, KEY, api.endpoint)

    with pytest.raises(requests.HTTPError) as raised:
        asyncio.run(notebook())
    assert raised.value.response.status_code == 413
    assert raised.value.response.json()["type"].endswith("/queries-limit-reached.html")


def test_the_blocking_client_serves_several_threads_with_one_policy(site):
    site.routes["/"], policy = in_turn(Reply(status=503), answering()), Hasty().build_sync()
    with ThreadPoolExecutor(3) as pool:
        jobs = [pool.submit(sync.request_raw, [query], KEY, site.url(), retrying=policy) for query in ABC]
    assert [errors_by_meta(job.result()) for job in jobs] == [{"of a": None}, {"of b": None}, {"of c": None}]


def test_the_blocking_client_trusts_the_certificates_that_requests_does(monkeypatch, tmp_path):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    with MockServer({"/": answering()}, tls=context) as server:
        with pytest.raises(requests.exceptions.SSLError):
            sync.request_raw(ABC, KEY, server.url(), handle_retries=False)
        monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(tmp_path / "ca.pem"))
        assert len(sync.request_raw(ABC, KEY, server.url())) == 3


def test_the_blocking_client_takes_a_policy_about_the_errors_of_requests(site):
    site.routes["/"] = in_turn(Reply(status=404), answering())
    policy = Retrying(retry=retry_if_exception_type(requests.HTTPError), stop=stop_after_attempt(2))
    assert len(sync.request_raw(ABC, KEY, site.url(), retrying=policy)) == 3


def test_the_blocking_client_refuses_an_asyncio_policy(site):
    with pytest.raises(TypeError, match="build_sync"):
        sync.request_raw(ABC, KEY, site.url(), retrying=Hasty().build())


def test_a_factory_may_override_its_wait_and_its_stop(site):
    class Twice(RetryFactory):
        def wait(self, retry_state):
            return 0

        def stop(self, retry_state):
            return retry_state.attempt_number == 2

    site.routes["/"] = Reply(status=429)
    with pytest.raises(aio.RequestError):
        asyncio.run(aio.request_raw(ABC, KEY, site.url(), retrying=Twice().build()))
    assert len(site.requests) == 2


def test_a_batch_comes_back_in_order(site):
    site.routes["/"] = answering()
    urls = [f"u{number}" for number in range(12)]
    assert [row["query"]["userQuery"]["url"] for row in sync.request_batch(urls, "product", KEY, site.url())] == urls
    with pytest.raises(ValueError, match="at most 100"):
        sync.request_batch(urls * 9, "product", KEY, site.url())


def test_statistics(site):
    site.routes["/"] = in_turn(Reply(status=429), Reply(status=500), answering({"a": "malformed url"}))
    stats = AggStats()
    result = asyncio.run(aio.request_raw(ABC, KEY, site.url(), agg_stats=stats, retrying=Hasty().build()))
    assert [attempt.status for attempt in result.response_stats] == [429, 500, 200]
    assert result.retry_stats["attempt_number"] == stats.n_attempts == 3
    assert (stats.throttle_ratio(), stats.error_ratio(), stats.success_ratio()) == (1 / 3, 1 / 3, 2 / 3)
    assert (stats.n_results, stats.n_query_responses, stats.n_billable_query_responses) == (1, 3, 2)
    assert stats.time_total_stats.mean() >= stats.time_connect_stats.mean() > 0


def test_parallel_requests_read_their_input_as_they_go(site):
    site.routes["/"] = in_turn(Reply(status=503), answering())
    numbers = itertools.count()

    async def first_results():
        queries = (ProductRequest(str(number)) for number in numbers)
        options = {"batch_size": 2, "n_conn": 3, "headers": {"X-Team": "blue"}, "retrying": Hasty().build()}
        results = aio.request_parallel_as_completed(queries, KEY, endpoint=site.url(), **options)
        return [await result for result in itertools.islice(results, 5)]

    assert [len(result) for result in asyncio.run(first_results())] == [2] * 5
    assert next(numbers) == 2 * (5 + 3 - 1)
    assert {request.headers["X-Team"] for request in site.requests} == {"blue"}


def test_parallel_requests_answer_every_query_once(site):
    site.routes["/"] = answering()

    async def all_rows():
        results = aio.request_parallel_as_completed(ABC * 3, KEY, endpoint=site.url(), batch_size=2, n_conn=2)
        return [row for result in await asyncio.gather(*results) for row in result]

    assert sorted(row["query"]["userQuery"]["url"] for row in asyncio.run(all_rows())) == sorted("abc" * 3)
    assert sorted(len(json.loads(request.body)) for request in site.requests) == [1, 2, 2, 2, 2]


@pytest.mark.parametrize(
    ("error", "shortest", "longest"),
    [
        (aio.RequestError(None, (), status=429), 20, 40),
        (aio.RequestError(None, (), status=502), 3, 8),
        (QueriesFailed(["query timed out", "Domain a is occupied, please retry in 61.5 seconds"]), 61.5, 61.5),
        (QueriesFailed(["Domain a is occupied, please retry in some seconds"]), 300, 300),
    ],
)
def test_the_first_wait(error, shortest, longest):
    state = RetryCallState(RetryFactory().build(), None, (), {})
    state.set_exception((type(error), error, None))
    assert shortest <= RetryFactory().wait(state) <= longest


@pytest.mark.parametrize(
    ("error", "retriable", "billable"),
    [
        ("Downloader error: http503", True, True),
        ("downloader error: No response (network301)", True, True),
        ("Proxy error: connect_timeout", True, True),
        ("Domain a.com is occupied, please retry in 2.5 seconds", True, False),
        ("Downloader error: http404", False, True),
        ("Proxy error: domain_forbidden", False, True),
        ("Extraction not permitted for this URL", False, False),
    ],
)
def test_query_errors(error, retriable, billable):
    assert (is_retriable({"error": error}), is_billable({"error": error})) == (retriable, billable)
