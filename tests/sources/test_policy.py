"""One policy for headers, cookies and redirects: the same tests run over downloads, crawls and the browser."""

import shutil
from contextlib import ExitStack, contextmanager
from itertools import pairwise

import pytest

from emodels_pipeline.assets.commands import import_files
from emodels_pipeline.config.fetch import FetchSettings, SiteAccess
from emodels_pipeline.errors import PageError, UsageError
from emodels_pipeline.sources import Failure, read_pages
from emodels_pipeline.sources.fetch import BackgroundDownloader
from emodels_pipeline.sources.header_policy import HeaderPolicy
from emodels_pipeline.sources.inputs import expand_inputs
from emodels_pipeline.spiders.target import start_fetcher
from tests.mockserver import MockServer, Reply, in_turn, untrusted_tls

HEADERS = {"Authorization": "Bearer 1", "x-api-key": "2", "Cookie": "s=member", "Accept-Language": "de"}
PRIVATE = ("Authorization", "X-Api-Key", "Cookie")
PAGE = "<html><body><h1>Café mug, in blue, of half a litre</h1><div><p>$74.99</p></div></body></html>"
needs_chromium = pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")


def redirect(location, **headers):
    return Reply(status=302, headers={"Location": location, **headers})


@contextmanager
def client(kind, settings, named_urls):
    """Yield a function from a URL to its page's URL and text, or to a fault."""

    def download(url):
        try:
            page = background.start(background.downloader.download(url, "browser" in kind)).result()
        except PageError as error:
            return str(error)
        return page.url, page.decode()

    def crawl(url):
        answer = fetcher.answer(fetcher.ask(url.replace("bob:p%40ss@", ""), render="browser" in kind))
        return (answer.reply.url, answer.reply.page.decode()) if answer.reply else answer.fault

    if "crawl" in kind:
        with start_fetcher(settings, named_urls, SiteAccess(settings={"LOG_LEVEL": "CRITICAL"})) as fetcher:
            yield crawl
    else:
        with BackgroundDownloader(settings) as background:
            yield download


class World:
    """A client, the `site` and the `locked` one that it is given, and an `other`."""

    def __init__(self, kind, stack):
        self.kind = kind
        self.site, self.locked, self.other = (stack.enter_context(MockServer(host=f"127.0.0.{n}")) for n in (1, 2, 3))
        self.locked_url = self.locked.url().replace("://", "://bob:p%40ss@")
        self.get = stack.enter_context(client(kind, FetchSettings(headers=HEADERS), [self.site.url(), self.locked_url]))


KINDS = ["download", "crawl", *(pytest.param(kind, marks=needs_chromium) for kind in ("browser", "crawl's browser"))]


@pytest.fixture(scope="module", params=KINDS)
def shared_world(request):
    with ExitStack() as stack:
        yield World(request.param, stack)


@pytest.fixture
def world(shared_world):
    for server in (shared_world.site, shared_world.locked, shared_world.other):
        server.routes = {"/page": PAGE}
        server.requests.clear()
    return shared_world


def sent(server, path):
    return next(request.headers for request in server.requests if request.path == path)


def leaks(server):
    return [(request.path, name) for request in server.requests for name in PRIVATE if request.headers[name]]


def test_the_site_gets_every_header_through_its_own_redirects(world):
    world.site.routes["/old"] = redirect("/page")
    assert world.get(world.site.url("/old"))[0] == world.site.url("/page")
    assert {name: sent(world.site, "/page")[name] for name in HEADERS} == HEADERS


@pytest.mark.parametrize("how", ["status", "refresh"])
@pytest.mark.parametrize("host", ["127.0.0.1", "127.0.0.3"], ids=["another port", "another host"])
def test_no_private_header_follows_a_redirect_to_another_site(world, how, host):
    with MockServer({"/page": PAGE}, host) as other:
        refresh = f'<meta http-equiv=refresh content="0;url={other.url("/page")}">'
        world.site.routes["/away"] = redirect(other.url("/page")) if how == "status" else refresh
        assert world.get(world.site.url("/away"))[0] == other.url("/page")
    assert not leaks(other)
    assert sent(other, "/page")["Accept-Language"] == "de"


def test_the_headers_come_back_with_a_redirect_that_does(world):
    world.site.routes["/away"] = redirect(world.other.url("/back"))
    world.other.routes["/back"] = redirect(world.site.url("/page"))
    world.get(world.site.url("/away"))
    assert (sent(world.site, "/page")["X-Api-Key"], leaks(world.other)) == ("2", [])


def test_a_password_in_a_url_is_used_for_its_host_and_never_shown(world):
    world.locked.routes |= {
        "/": redirect("/page"),
        "/away": redirect(world.other.url("/page")),
        "/loop": redirect("/loop"),
    }
    assert world.get(world.locked_url)[0] == world.locked.url("/page")
    assert sent(world.locked, "/page")["Authorization"] == "Basic Ym9iOnBAc3M="
    world.get(world.locked_url + "away")
    assert not leaks(world.other)
    fault = world.get(world.locked_url + "loop")
    assert "redirects more than 10 times" in fault
    assert "bob" not in fault


def test_a_page_that_is_cut_short_is_fetched_again_and_else_fails(world):
    start = PAGE[: PAGE.index("4.99")].encode()
    world.site.routes["/once"] = in_turn(Reply([start]), PAGE)
    assert "$74.99" in world.get(world.site.url("/once"))[1]
    world.site.routes["/always"] = Reply(start, headers={"Content-Length": len(PAGE)})
    assert "the answer is cut short" in world.get(world.site.url("/always"))


def test_a_whole_page_needs_neither_a_length_nor_optional_end_tags(world):
    world.site.routes["/page"] = Reply([PAGE.removesuffix("</body></html>").encode()])
    assert "$74.99" in world.get(world.site.url("/page"))[1]


def test_a_dropped_connection_is_one_line(world):
    def drop(request):
        raise ConnectionResetError

    world.site.routes["/drop"] = drop
    fault = world.get(world.site.url("/drop"))
    assert "the answer is cut short or damaged" in fault
    assert "\n" not in fault


def test_certificates_are_verified(world):
    with MockServer(tls=untrusted_tls()) as untrusted:
        assert "TLS failed" in world.get(untrusted.url())
    assert not untrusted.requests


def test_the_sites_cookies_join_the_users_and_renew_them(world):
    world.site.routes["/one"] = redirect("/two", **{"Set-Cookie": "seen=a/b=; Path=/"})
    world.site.routes["/two"] = redirect("/page", **{"Set-Cookie": "s=renewed; Path=/"})
    world.get(world.site.url("/one"))
    assert sent(world.site, "/two")["Cookie"] == "s=member; seen=a/b="
    assert sent(world.site, "/page")["Cookie"] == "s=renewed; seen=a/b="


def test_robots_txt_and_the_scope_hold_at_every_hop_of_a_crawl(world):
    if "crawl" not in world.kind:
        pytest.skip("a download is asked for by a person")
    with MockServer({"/robots.txt": redirect(world.other.url("/rules"))}) as site:
        world.other.routes["/rules"] = "User-agent: *\nDisallow: /private"
        ways = {"/a": "/private", "/b": world.other.url("/page"), "/c": "/excluded", "/d": "/logout"}
        site.routes |= {path: redirect(target) for path, target in ways.items()}
        site.routes["/script"] = '<script>location = "/private"</script>'
        is_rendered, settings = "browser" in world.kind, FetchSettings(headers=HEADERS)
        with start_fetcher(settings, [site.url()], SiteAccess(), ["127.0.0.1"], ["excluded"]) as fetcher:
            tickets = [fetcher.ask(site.url(path), render=is_rendered) for path in [*ways, *["/script"] * is_rendered]]
            faults = [fetcher.answer(ticket).fault.split()[0] for ticket in tickets]
    assert faults == ["Forbidden", "it", "it", "it", *["Forbidden"] * is_rendered]
    assert not {request.path for request in site.requests} & set(ways.values())
    assert ([request.path for request in world.other.requests], leaks(world.other)) == (["/rules"], [])


@pytest.mark.parametrize("kind", ["download", "crawl"])
def test_no_gap_is_under_the_delay(kind):
    with MockServer({"/old": redirect("/new"), "*": PAGE}) as site, client(kind, FetchSettings(delay=0.2), []) as get:
        for path in ("/a", "/old", "/b", "/c"):
            get(site.url(path))
    assert min(later.time - earlier.time for earlier, later in pairwise(site.requests)) >= 0.2


@pytest.mark.parametrize("kind", KINDS)
def test_the_address_guard_refuses_loopback(kind):
    with MockServer() as site, client(kind, FetchSettings(public_only=True), []) as get:
        assert "loopback, private or link-local" in get(site.url())
    assert not site.requests


@needs_chromium
def test_a_crawls_browser_uses_the_proxy_that_a_middleware_chooses(tmp_path):
    def relay(request):
        is_known = request.headers["Proxy-Authorization"] == "Basic Ym9iOnBAc3M="
        return PAGE if is_known else Reply(status=407, headers={"Proxy-Authenticate": 'Basic realm="proxy"'})

    with MockServer() as site, MockServer({"*": relay}) as proxy:
        address = proxy.url("").replace("://", "://bob:p%40ss@")
        (tmp_path / "chooser.py").write_text(
            f"class Chooser:\n    def process_request(self, request): request.meta['proxy'] = {address!r}"
        )
        access = SiteAccess(settings={"DOWNLOADER_MIDDLEWARES": {"chooser.Chooser": 350}})
        with start_fetcher(FetchSettings(), [site.url()], access) as fetcher:
            assert "$74.99" in fetcher.answer(fetcher.ask(site.url("/page"), render=True)).reply.page.decode()
    assert not site.requests


def test_a_crawl_does_not_drop_a_middlewares_proxy_for_the_guard(tmp_path):
    with MockServer() as site:
        (tmp_path / "chooser.py").write_text(
            f"class Chooser:\n    def process_request(self, request): request.meta['proxy'] = {site.url()!r}"
        )
        access = SiteAccess(settings={"DOWNLOADER_MIDDLEWARES": {"chooser.Chooser": 350}})
        with start_fetcher(FetchSettings(public_only=True), [site.url()], access) as fetcher:
            assert "proxy cannot be used" in fetcher.answer(fetcher.ask(site.url())).fault
    assert not site.requests


def test_the_browser_does_not_drop_the_proxy_for_the_guard():
    with MockServer() as site, pytest.raises(UsageError, match="both `proxy` and `public_only`"):
        list(read_pages([site.url()], FetchSettings(proxy=site.url(), public_only=True), render="always"))
    assert not site.requests


@pytest.mark.parametrize(
    ("named", "url", "is_trusted"),
    [
        ("http://shop.test/", "https://www.SHOP.test:443/a", True),
        ("https://www.café.test/", "https://xn--caf-dma.test/", True),
        ("https://shop.test/", "http://shop.test/", False),
        ("https://shop.test/", "https://cdn.shop.test/", False),
        ("https://shop.test/", "https://shop.test:8443/", False),
        ("https://shop.test/", "https://shop.test@other.test/", False),
    ],
)
def test_which_urls_are_the_named_site(named, url, is_trusted):
    assert bool(HeaderPolicy({"X-Key": "1"}, [named]).headers_for(url)) == is_trusted


def test_a_sitemap_passes_its_credentials_only_to_its_own_host():
    with MockServer({"/a": PAGE}) as site, MockServer({"/b": PAGE}) as other:
        site.routes["/map.txt"] = "\n".join([site.url("/a"), other.url("/b"), site.url("/gone")])
        named = site.url("/map.txt").replace("://", "://bob:s3#cret@")
        *pages, failure = read_pages([named], FetchSettings(headers={"X-Api-Key": "2"}))
    assert ([page.url for page in pages], type(failure)) == ([site.url("/a"), other.url("/b")], Failure)
    assert (sent(site, "/a")["Authorization"], leaks(other)) == ("Basic Ym9iOnMzI2NyZXQ=", [])
    assert "cret" not in repr(failure)


def test_a_source_cannot_store_a_password_among_its_inputs():
    with pytest.raises(UsageError, match=r"^http://shop\.test/a has a password"):
        expand_inputs(["http://bob:pw@shop.test/a"])
    with pytest.raises(UsageError, match=r"^memory://feeds/a\.jl has a password"):
        import_files([], dataset="shop", items="memory://bob:pw@feeds/a.jl")


def test_a_header_may_come_from_the_environment(monkeypatch):
    settings = FetchSettings(headers={"X-Key": "key ${SHOP_KEY}"})
    with MockServer({"/": PAGE}) as site:
        with pytest.raises(UsageError, match="Set the environment variable SHOP_KEY"):
            list(read_pages([site.url()], settings))
        monkeypatch.setenv("SHOP_KEY", "7\n")
        list(read_pages([site.url()], settings))
    assert [request.headers["X-Key"] for request in site.requests] == ["key 7"]
