import asyncio
import gzip
import json
import multiprocessing
import re
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from operator import attrgetter

import psutil
import pytest
import requests
from prometheus_client.parser import text_string_to_metric_families

from emodels_pipeline.apps.server.jobs import Job
from emodels_pipeline.apps.server.listen import serve
from emodels_pipeline.apps.server.workers import WorkerPool
from emodels_pipeline.document import Page
from emodels_pipeline.errors import EmodelsError, UsageError
from tests.mockserver import Reply
from tests.server.serving import KEY, MUG, Api, closed_port, serving
from tests.server.shop import shop

JSON = {"Content-Type": "application/json"}


def products(*urls):
    return [{"url": url, "pageType": "product"} for url in urls]


def assert_problem(response, status, slug):
    assert response.status_code == status
    assert response.headers["Content-Type"] == "application/problem+json"
    assert response.json()["type"] == f"http://errors.xod.scrapinghub.com/{slug}.html"
    assert response.json()["title"]


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def queued(api):
    return requests.get(f"{api.url}/health", timeout=30).json()["queued"]


def test_a_result_echoes_its_query_and_has_the_item(api, site):
    query = {
        "url": site.url("/mug"),
        "pageType": "product",
        "meta": None,
        "articleBodyRaw": False,
        "mine": [1, "\ud83d"],
    }
    response = api.post([query])
    [row] = response.json()
    assert response.headers["Content-Type"] == "application/json"
    assert re.fullmatch(r"\d{13}-[0-9a-f]{16}", row["query"]["id"])
    assert row["query"]["userQuery"] == query
    assert row.keys() == {"query", "product", "webPage", "algorithmVersion"}
    assert row["product"]["offers"] == [{"price": "12.50", "currency": "$", "availability": "InStock"}]
    assert row["webPage"] == {"inLanguages": [{"code": "en"}]}


def test_custom_html_is_read_without_a_download(api, site):
    row = api.ask(site.url("/other"), customHtml=MUG + "\ud83d", fullHtml=True, evidence=True)
    sku = row["evidence"]["sku"]
    assert row["markdown"][sku["start"] : sku["end"]] == row["product"]["sku"] == "MUG-7"
    assert row["html"].startswith(MUG)
    assert not site.requests


def test_every_page_type_of_autoextract_is_served(api):
    names = ["productList", "articleList", "forumPosts", "comments", "reviews", "realEstate", "vehicle"]
    with shop() as store:
        rows = api.post([{"url": store.url("/garden"), "pageType": name} for name in names]).json()
    assert [row[name]["url"] for name, row in zip(names, rows, strict=True)] == [store.url("/garden")] * 7
    assert len(rows[0]["productList"]["products"]) == 5


def test_the_domain_is_the_registered_one(api):
    assert api.ask("unfetchable://www.shop.example.co.uk/a")["query"]["domain"] == "example.co.uk"


def test_an_articles_source_is_sent_unless_declined(api, site):
    html = f"<h1>Tides</h1><article><p class=lead>{'The sea rises and falls twice a day. ' * 9}</p></article>"
    article = {"pageType": "article", "customHtml": html}
    assert 'class="lead"' in api.ask(site.url(), **article)["article"]["articleBodyRaw"]
    assert "articleBodyRaw" not in api.ask(site.url(), articleBodyRaw=False, **article)["article"]


@pytest.mark.parametrize(
    ("fields", "error"),
    [
        ({"url": None}, "malformed url"),
        ({"url": "shop/a"}, "malformed url"),
        ({"url": "http://"}, "malformed url"),
        ({"url": "http://[::1"}, "malformed url"),
        ({"url": "http://127.0.0.1:port/"}, "malformed url"),
        ({"url": "ftp://127.0.0.1/a"}, "non-HTTP schemas are not allowed"),
        ({"url": "/" + "😀" * 2048}, "URL cannot be longer than 4096 UTF-16 characters"),
        ({"pageType": "../recipe"}, "unknown page type"),
        ({"pageType": None}, "malformed query: pageType: Field required"),
        ({"meta": 7}, "malformed query: meta: Input should be a valid string"),
        ({"customHtml": "x" * 2_000_001}, "malformed query: customHtml: String should have at most 2000000 characters"),
        ({"customHtml": ""}, "Downloader error: No visible elements"),
    ],
)
def test_a_bad_query_fails_alone(api, site, fields, error):
    good = {"url": site.url(), "pageType": "product", "customHtml": MUG}
    bad, other = api.post([good | fields, good]).json()
    assert bad["error"] == error
    assert bad["query"]["userQuery"] == good | fields
    assert other["product"]["name"] == "Blue mug"


def test_a_bad_page_fails_alone(api, site):
    site.routes |= {
        "/busy": Reply(status=503),
        "/loop": Reply(status=302, headers={"Location": "/loop"}),
        "/bomb": Reply(gzip.compress(b" " * 21_000_000, 1), headers={"Content-Encoding": "gzip"}),
        "/cut": Reply("<h1>", headers={"Content-Length": 99}),
        "/pdf": b"%PDF-1.7",
        "/deep": "<div>" * 3000,
    }
    with closed_port() as nowhere:
        paths = ("/gone", "/busy", "/loop", "/bomb", "/cut", "/pdf", "/deep", "/mug")
        rows = api.post(products(nowhere, *map(site.url, paths))).json()
    assert [row.get("error") for row in rows] == [
        "Downloader error: No response (network5)",
        "Downloader error: http404",
        "Downloader error: http503",
        "Downloader error: TooManyRedirects",
        "Downloader error: PageTooLarge",
        "Downloader error: No response (network5)",
        "Extraction failed",
        "Extraction failed",
        None,
    ]
    assert "not a web page" in rows[6]["detail"]


@pytest.mark.parametrize(
    ("body", "status", "slug"),
    [
        ("[{", 400, "malformed-json"),
        ('[{"url": NaN}]', 400, "malformed-json"),
        pytest.param("[" * 100_000, 400, "malformed-json", id="deep"),
        ("", 400, "empty-request"),
        ("[]", 400, "empty-request"),
        ('"x"', 400, "malformed-request"),
        ('["x"]', 400, "malformed-request"),
        pytest.param(json.dumps([{}] * 101), 413, "queries-limit-reached", id="many"),
    ],
)
def test_a_bad_request_is_refused(api, body, status, slug):
    assert_problem(requests.post(api.endpoint, body, headers=JSON, auth=(KEY, ""), timeout=30), status, slug)


def test_wrong_routes_methods_and_content_types(api):
    assert_problem(requests.get(f"{api.url}/v2", timeout=30), 404, "unknown-uri")
    assert_problem(requests.get(api.endpoint, timeout=30), 405, "method-not-allowed")
    assert_problem(requests.post(api.endpoint, "[]", auth=(KEY, ""), timeout=30), 415, "unrecognized-content-type")


def test_the_key_is_checked(api, site):
    for options in ({"key": None}, {"key": "wröng"}, {"key": None, "headers": {"Authorization": "Basic %%é"}}):
        assert_problem(api.post(products(site.url("/mug")), **options), 401, "unauthorized")
    assert_problem(requests.get(f"{api.url}/v1/page-types", timeout=30), 401, "unauthorized")
    assert not site.requests


def test_without_keys_any_client_on_this_machine_is_served_but_not_under_another_name():
    with serving(keys=()) as api:
        assert api.post([{}], key=None).status_code == api.post([{}], key="any").status_code == 200
        assert_problem(api.post([{}], headers={"Host": "shop.example"}), 401, "unauthorized")


def test_health_and_openapi_need_no_key(api):
    assert requests.get(f"{api.url}/health", timeout=30).json() == {"status": "ok", "queued": 0}
    route = requests.get(f"{api.url}/openapi.json", timeout=30).json()["paths"]["/v1/extract"]["post"]
    array, single = route["requestBody"]["content"]["application/json"]["schema"]["oneOf"]
    assert (array["items"]["required"], single["required"]) == (["url", "pageType"], ["url"])
    assert route["security"] == [{"apiKey": []}]


def test_request_sizes_are_limited_alone_and_together(site):
    site.routes["/slow"] = Reply(status=404, delay=60)
    with serving(request_bytes=1000, held_bytes=1500, timeout=2) as api, ThreadPoolExecutor() as pool:
        assert_problem(api.post([{"meta": "x" * 1000}]), 413, "request-too-large")
        held = pool.submit(api.ask, site.url("/slow"), meta="x" * 800)
        wait_until(lambda: site.requests)
        assert_problem(api.post([{"meta": "x" * 800}]), 429, "rate-limit-exceeded")
        assert held.result()["error"] == "Downloader error: GlobalTimeoutError"
        assert api.post([{"meta": "x" * 800}]).status_code == 200


def test_a_request_that_stalls_is_dropped():
    with serving(keys=(), request_seconds=0.1) as api, socket.socket() as client:
        client.settimeout(30)
        client.connect(("127.0.0.1", int(api.url.rpartition(":")[2])))
        client.sendall(b"POST /v1/extract HTTP/1.1\r\nHost: localhost\r\n")
        client.sendall(b"Content-Type: application/json\r\nContent-Length: 9\r\n\r\n[")
        assert client.recv(100).startswith(b"HTTP/1.1 408")


@pytest.mark.parametrize("before", [b"", b"GET /health HTTP/1.1\r\nHost: localhost\r\n\r\n"], ids=["first", "later"])
def test_a_client_that_stalls_in_its_headers_is_closed_however_it_dribbles(before):
    with (
        serving(request_seconds=0.5) as api,
        socket.create_connection(("127.0.0.1", int(api.url.rpartition(":")[2]))) as client,
    ):
        client.sendall(before)
        received = b""
        while before and not received.endswith(b"}"):
            received += client.recv(1000)
        client.sendall(b"POST /v1/extract HTTP/1.1\r\nX-Slow: ")

        def is_closed():
            try:
                client.sendall(b"a")
            except ConnectionError:
                return True

        wait_until(is_closed)


def test_a_slow_answer_is_not_taken_for_a_stall(site):
    site.routes["/slow"] = Reply(status=404, delay=2)
    with serving(request_seconds=1) as api:
        assert api.ask(site.url("/slow"))["error"] == "Downloader error: http404"


def test_metrics_count_queries_by_outcome_and_need_no_key(api, site):
    def count(name, **labels):
        families = text_string_to_metric_families(requests.get(f"{api.url}/metrics", timeout=30).text)
        samples = (sample for family in families for sample in family.samples)
        return sum(
            sample.value for sample in samples if sample.name == name and labels.items() <= sample.labels.items()
        )

    def counts():
        return [
            count("emodels_queries_total", protocol="autoextract", page_type="product", outcome="item"),
            count("emodels_queries_total", protocol="zyte", page_type="none", outcome="http_4xx"),
            count("emodels_stage_seconds_count", stage="download"),
            count("emodels_refused_requests_total", problem="unauthorized"),
        ]

    before = counts()
    api.ask(site.url("/mug"))
    api.post({"url": site.url("/gone"), "httpResponseBody": True})
    api.post([], key="wrong")
    assert [now - then for now, then in zip(counts(), before, strict=True)] == [1, 1, 2, 1]


def test_queries_wait_for_their_domain_and_are_refused_only_when_the_queue_is_full(site):
    release = threading.Event()
    site.routes["/held"] = lambda request: release.wait(60) and Reply(status=404)
    with serving(queued_queries=6, downloads_per_domain=2) as api, ThreadPoolExecutor() as pool:
        batch = pool.submit(api.post, products(*[site.url("/held")] * 5))
        wait_until(lambda: len(site.requests) == 2 and queued(api) == 5)
        other, refused = api.post(products(f"http://localhost:{site.port}/gone", site.url("/held"))).json()
        assert other["error"] == "Downloader error: http404"
        assert refused["error"] == "Domain 127.0.0.1 is occupied, please retry in 5.0 seconds"
        assert len(site.requests) == 3
        release.set()
        assert [row["error"] for row in batch.result().json()] == ["Downloader error: http404"] * 5


def test_a_query_has_a_time_limit(site):
    site.routes["/slow"] = Reply(delay=60)
    with serving(query_seconds=0.2) as api:
        assert api.ask(site.url("/slow"))["error"] == "query timed out"


def test_the_queries_of_a_client_that_left_are_dropped(api, site):
    site.routes["/slow"] = Reply(delay=600)
    with pytest.raises(requests.Timeout):
        requests.post(api.endpoint, json=products(*[site.url("/slow")] * 50), auth=(KEY, ""), timeout=1)
    wait_until(lambda: queued(api) == 0)
    assert len(site.requests) <= 4


def test_a_client_that_left_does_not_spoil_the_batch_of_its_pages():
    async def answers():
        with closing(WorkerPool(1, 60)) as workers:
            job = Job("product", attrgetter("result.item"))
            pages = [Page.from_html(MUG.replace("MUG-7", f"MUG-{number}")) for number in range(3)]
            tasks = [asyncio.create_task(workers.extract(job, page)) for page in (*pages, Page("", b"%PDF-1.7"))]
            await asyncio.sleep(0.01)
            tasks.pop(1).cancel()
            return await asyncio.gather(*tasks, return_exceptions=True)

    (first, _), (third, _), failure = asyncio.run(answers())
    assert (first["sku"], third["sku"], failure.reason) == ("MUG-0", "MUG-2", "unreadable")


def test_a_page_that_hangs_fails_alone_and_the_query_of_a_killed_worker_is_run_again(site):
    site.routes["/huge"] = "<p><b>$1</b></p>" * 1_000_000
    others = set(multiprocessing.active_children())
    with serving(extraction_seconds=4) as api, ThreadPoolExecutor() as pool:
        assert api.ask(site.url("/huge"))["error"] == "query timed out"
        assert "product" in api.ask(site.url("/mug"))
        [worker] = set(multiprocessing.active_children()) - others
        psutil.Process(worker.pid).suspend()
        interrupted = pool.submit(api.ask, site.url("/mug"))
        wait_until(lambda: len(site.requests) == 3)
        worker.kill()
        assert interrupted.result()["product"]["sku"] == "MUG-7"
        assert "emodels_lost_workers 2" in requests.get(f"{api.url}/metrics", timeout=30).text
    assert set(multiprocessing.active_children()) <= others


def test_it_does_not_start_where_it_would_be_unsafe(tmp_path, site):
    with pytest.raises(UsageError, match="Give it an --api-key"):
        serve(host="192.0.2.1", port=0)
    with pytest.raises(UsageError, match="not empty"):
        serve(port=0, api_keys=[""])
    (tmp_path / "emodels.toml").write_text(f'[fetch]\nproxy = "{site.url()}"')
    with pytest.raises(UsageError, match="add --allow-private"):
        serve(port=0)


def test_a_port_in_use_is_named(site):
    with pytest.raises(EmodelsError, match=f"Cannot listen on 127.0.0.1:{site.port}"):
        serve(port=site.port)


def test_the_command_serves_and_leaves_no_worker_when_killed(site):
    command = [sys.executable, "-m", "emodels_pipeline", "serve", "--port", "0", "--api-key", KEY, "--allow-private"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            api = Api(re.search(r"http://127\.0\.0\.1:\d+", server.stderr.readline())[0])
            assert api.ask(site.url("/mug"))["product"]["sku"] == "MUG-7"
        finally:
            server.kill()
        # The workers share this pipe, so it ends only when they have.
        assert "Traceback" not in server.communicate(timeout=60)[1]
