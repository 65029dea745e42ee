"""scrapinghub-autoextract 0.6.1, unmodified, against our server."""

import asyncio
import json
import subprocess
import sys
from importlib.metadata import version

import pytest
import requests
from autoextract import ProductRequest, aio, sync
from autoextract.aio.retry import RetryFactory
from autoextract.stats import AggStats
from tenacity import wait_none

from tests.mockserver import Reply, in_turn
from tests.server.serving import KEY, MUG, serving

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:autoextract")


class Hasty(RetryFactory):
    retriable_query_error_wait = wait_none()


def test_it_is_the_release_that_users_have():
    assert version("scrapinghub-autoextract") == "0.6.1"


def test_sync(api, site):
    urls = [site.url("/mug"), site.url("/gone"), "mug"]
    mug, gone, malformed = sync.request_batch(urls, "product", KEY, api.endpoint)
    assert mug["product"]["offers"][0]["price"] == "12.50"
    assert (gone["error"], malformed["error"]) == ("Downloader error: http404", "malformed url")
    with pytest.raises(requests.HTTPError, match="401"):
        sync.request_raw([ProductRequest(urls[0])], "wrong", api.endpoint)


def test_asyncio(api, site):
    stats = AggStats()

    async def rows():
        queries = [ProductRequest(site.url("/mug"))] * 5 + [ProductRequest("ftp://127.0.0.1/")]
        async with aio.create_session() as session:
            options = {"endpoint": api.endpoint, "session": session, "batch_size": 2, "n_conn": 2, "agg_stats": stats}
            return [
                row for result in aio.request_parallel_as_completed(queries, KEY, **options) for row in await result
            ]

    assert sum("product" in row for row in asyncio.run(rows())) == 5
    assert (stats.n_attempts, stats.n_query_responses, stats.n_billable_query_responses) == (3, 6, 5)


def test_asyncio_request_errors(api):
    async def problem(queries, key):
        async with aio.create_session() as session:
            with pytest.raises(aio.RequestError) as raised:
                await aio.request_raw(queries, key, api.endpoint, session=session)
        return raised.value.status, raised.value.error_data()["type"].rpartition("/")[2]

    assert asyncio.run(problem([ProductRequest("a")], "wrong")) == (401, "unauthorized.html")
    assert asyncio.run(problem([ProductRequest("a")] * 101, KEY)) == (413, "queries-limit-reached.html")


def test_of_ok_timeout_ok_only_the_second_is_retried(site):
    site.routes |= {"/a": MUG, "/b": in_turn(Reply(delay=60), MUG), "/c": MUG}
    queries = [ProductRequest(site.url(f"/{name}"), meta=name) for name in "abc"]

    async def result(endpoint):
        async with aio.create_session() as session:
            options = {"session": session, "max_query_error_retries": 1, "retrying": Hasty().build()}
            return await aio.request_raw(queries, KEY, endpoint, **options)

    with serving(timeout=2) as api:
        rows = asyncio.run(result(api.endpoint))
    assert {row["query"]["userQuery"]["meta"]: row["product"]["sku"] for row in rows} == dict.fromkeys("abc", "MUG-7")
    assert sorted(request.path for request in site.requests) == ["/a", "/b", "/b", "/c"]


def test_command_line(api, site, tmp_path):
    site.routes["/flaky"] = in_turn(Reply(status=503), MUG)
    (tmp_path / "urls.txt").write_text("\n".join(map(site.url, ("/mug", "/flaky", "/gone"))))
    options = ["-t", "product", "--api-key", KEY, "--api-endpoint", api.endpoint, "--max-query-error-retries", "1"]
    done = subprocess.run([sys.executable, "-m", "autoextract", "urls.txt", *options], capture_output=True, check=True)
    rows = [json.loads(line) for line in done.stdout.splitlines()]
    assert sorted(row.get("error") or row["product"]["name"] for row in rows) == [
        "Blue mug",
        "Blue mug",
        "Downloader error: http404",
    ]
