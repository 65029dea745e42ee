"""The rule is tested as a function. Every connection here, allowed or not, is to a server of the test's own."""

import pytest

from emodels_pipeline.sources import guard
from emodels_pipeline.sources.guard import is_public
from tests.mockserver import UNKNOWN_HOST, MockServer, Reply, untrusted_tls
from tests.server.serving import MUG, serving

REFUSAL = "Extraction not permitted for this URL"


@pytest.mark.parametrize(
    "address",
    [
        *(
            "127.0.0.1",
            "127.9.9.9",
            "0.0.0.0",
            "10.1.2.3",
            "172.16.0.1",
            "172.31.255.255",
            "192.168.1.1",
            "169.254.3.4",
        ),
        *("100.64.0.1", "192.0.0.8", "198.18.0.1", "224.0.0.1", "240.0.0.1", "255.255.255.255"),
        *("::", "::1", "fe80::1", "fe80::1%eth0", "fc00::1", "fd12::1", "fec0::1", "ff02::1", "2001::1"),
        *("::ffff:127.0.0.1", "::ffff:10.0.0.1", "::127.0.0.1", "64:ff9b::10.0.0.1", "2002:7f00:1::"),
        *("", "localhost", "2130706433", "0x7f.1"),
    ],
)
def test_addresses_that_are_not_public(address):
    assert not is_public(address)


@pytest.mark.parametrize(
    "address", ["8.8.8.8", "172.32.0.1", "100.128.0.1", "2606:4700::1111", "::ffff:8.8.8.8", "64:ff9b::8.8.8.8"]
)
def test_public_addresses(address):
    assert is_public(address)


@pytest.fixture(scope="module")
def guarded():
    with serving(allow_private=False) as api:
        yield api


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_loopback_is_refused_before_any_request(guarded, site, host):
    row = guarded.ask(f"http://{host}:{site.port}/mug")
    assert row["error"] == REFUSAL
    assert "--allow-private" in row["detail"]
    assert not site.requests


def test_the_zyte_protocols_relay_is_guarded_too(guarded, site):
    reply = guarded.post({"url": site.url("/mug"), "httpResponseBody": True, "httpRequestMethod": "POST"})
    assert (reply.status_code, reply.json()["type"]) == (451, "/download/domain-forbidden")
    assert not site.requests


def test_failures_of_tls_and_dns_are_not_taken_for_private_addresses(guarded, site, monkeypatch):
    monkeypatch.setattr(guard, "is_public", lambda address: True)
    with MockServer(tls=untrusted_tls()) as untrusted:
        urls = [untrusted.url(), f"https://127.0.0.1:{site.port}/", f"http://{UNKNOWN_HOST}/"]
        errors = [guarded.ask(url)["error"] for url in urls]
        statuses = [guarded.post({"url": url, "product": True}).status_code for url in urls]
    assert errors == [*["Downloader error: SSLError"] * 2, "Downloader error: No response (network5)"]
    assert statuses == [521, 521, 421]


def test_a_redirect_is_judged_again(guarded, site, monkeypatch):
    verdicts = iter([True])
    monkeypatch.setattr(guard, "is_public", lambda address: next(verdicts, False))
    with MockServer({"/": Reply(status=302, headers={"Location": site.url("/mug")})}) as outside:
        assert guarded.ask(outside.url())["error"] == REFUSAL
        assert len(outside.requests) == 1
    assert not site.requests


def test_a_proxy_in_the_environment_is_not_used(site, monkeypatch):
    with MockServer({"*": MUG}) as proxy:
        monkeypatch.setenv("http_proxy", proxy.url())
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(guard, "is_public", lambda address: True)
        site.routes["/mug"] = Reply(status=410)
        with serving(allow_private=False) as api:
            assert api.ask(f"http://localhost:{site.port}/mug")["error"] == "Downloader error: http410"
        assert not proxy.requests


def test_a_url_that_a_client_names_gets_none_of_our_credentials():
    headers = {"Authorization": "ours", "cookie": "s=1", "X-Api-Key": "2", "Accept-Language": "de"}
    with MockServer({"/": MUG}) as named, serving(headers=headers) as api:
        api.post({"url": named.url(), "httpResponseBody": True})
    assert [named.requests[0].headers[name] for name in headers] == [None, None, None, "de"]
