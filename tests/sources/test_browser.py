"""Every connection here, allowed or not, is to a server of the test's own."""

import asyncio
import json
import shutil
import socket
from contextlib import suppress

import pytest

from emodels_pipeline.config.fetch import FetchSettings
from emodels_pipeline.document import Document, Page
from emodels_pipeline.sources import browser, guard, read_pages
from emodels_pipeline.sources.fetch import BackgroundDownloader, Downloader
from emodels_pipeline.sources.messages import DownloadError
from emodels_pipeline.sources.rendering import RenderChoice, is_empty_shell, url_template
from tests.commands import emodels
from tests.mockserver import MockServer, Reply, untrusted_tls

needs_chromium = pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")

SHELL = """<div id=root></div><noscript>Turn JavaScript on.</noscript><script>
fetch("/data").then((reply) => reply.text()).then((name) => root.innerHTML = `<h1>${name}</h1>`)</script>"""
FILLING = "Café mug, in blue, of half a litre"
ROWS = """<h1>All of our mugs, cups and glasses</h1><div id=list></div>%s<script>
let count = 0;
async function more(last) {
  await fetch("/data");
  if (count < last) list.insertAdjacentHTML("beforeend", `<p style="height: 900px">Row ${++count}</p>`);
}
more(1); %s</script>"""


@pytest.fixture
def site():
    with MockServer({"/data": FILLING, "*": SHELL}) as server:
        yield server


@pytest.fixture(scope="module")
def render():
    with BackgroundDownloader(FetchSettings(headers={"Authorization": "secret"})) as background:
        yield lambda url: background.start(background.downloader.download(url, render=True)).result()


def rows(page):
    return [line for line in Document(page).text.splitlines() if line.startswith("Row")]


@needs_chromium
def test_a_page_is_read_after_its_scripts_and_only_its_site_gets_the_headers(site, render):
    with MockServer({"/": Reply("", headers={"Content-Type": "text/javascript"})}) as other:
        site.routes["/old"] = f'<script src="{other.url()}"></script><script>location = "/new"</script>'
        site.routes["/data"] = Reply(status=302, headers={"Location": other.url("/data")})
        other.routes["/data"] = Reply(FILLING, headers={"Access-Control-Allow-Origin": "*"})
        page = render(site.url("/old"))
    assert (page.url, page.status, Document(page).text.splitlines()[0]) == (site.url("/new"), 200, FILLING)
    assert {request.headers["Authorization"] for request in site.requests if request.path == "/data"} == {"secret"}
    assert [request.headers["Authorization"] for request in other.requests] == [None, None]


@needs_chromium
@pytest.mark.parametrize("mode", ["open", "closed"])
def test_what_shadow_roots_show_is_read_in_its_place(site, render, mode):
    site.routes["/"] = f"""<x-card><b slot=price>$4</b><i slot=unused>No</i></x-card><p>After<script>
        document.querySelector("x-card").attachShadow({{mode: "{mode}"}}).innerHTML =
          "<style>h1 {{}}</style><h1>{FILLING}</h1><p><slot name=price>Sold out</slot></p>"</script>"""
    assert Document(render(site.url())).text.splitlines() == [FILLING, "$4", "After"]


@needs_chromium
def test_load_more_is_pressed_and_links_to_other_pages_are_not(site, render):
    buttons = '<button onclick="more(3)">Mehr laden</button><a href="/elsewhere">Show more</a>'
    site.routes["/"] = ROWS % (buttons, "")
    assert rows(render(site.url())) == ["Row 1", "Row 2", "Row 3"]
    assert "/elsewhere" not in [request.path for request in site.requests]


@needs_chromium
def test_endless_scrolling_stops_at_the_limit_and_says_so(site, render, monkeypatch, capsys):
    monkeypatch.setattr(browser, "MAX_LOADS", 3)
    site.routes |= {"/short": ROWS % ("", "onscroll = () => more(2)"), "/": ROWS % ("", "onscroll = () => more(99)")}
    assert len(rows(render(site.url("/short")))) == 2
    assert "still growing" not in capsys.readouterr().err
    assert 4 <= len(rows(render(site.url()))) < 99
    assert "still growing" in capsys.readouterr().err


@needs_chromium
def test_the_browsers_failures_have_the_downloaders_causes(site, render):
    site.routes["/loop"] = Reply(status=302, headers={"Location": "/loop"})
    with MockServer(tls=untrusted_tls()) as untrusted:
        for url, cause in ((untrusted.url(), "tls"), (site.url("/loop"), "redirects"), ("about:blank", "scheme")):
            with pytest.raises(DownloadError) as raised:
                render(url)
            assert raised.value.cause == cause


@needs_chromium
def test_auto_renders_only_the_pages_that_need_it(site):
    site.routes["/static"] = f"<h1>{FILLING}</h1>"
    pages = read_pages([site.url("/static"), site.url("/p/1")], FetchSettings(), render="auto", shows_item=_shows_mug)
    assert [_shows_mug(page) for page in pages] == [True, True]
    assert sorted(request.path for request in site.requests if "icon" not in request.path) == [
        *("/data", "/p/1", "/p/1", "/static")
    ]


def _shows_mug(page):
    return FILLING in Document(page).text


EVERY_WAY_OUT = """<h1>A page that tries each way to another server</h1>
<script src="{url}script"></script><link rel=stylesheet href="{url}style"><iframe src="{url}frame"></iframe>
<script>
fetch("/bounce", {{mode: "no-cors"}});
navigator.sendBeacon("{url}beacon");
new WebSocket("{url}socket".replace("http", "ws"));
new Worker(URL.createObjectURL(new Blob(['fetch("{url}worker", {{mode: "no-cors"}})'])));
open("{url}window");
const peer = new RTCPeerConnection({{iceServers: [{{urls: "stun:127.0.0.1:{udp}"}}]}});
peer.createDataChannel("a");
peer.setLocalDescription();
fetch("/slow");
</script>"""


@needs_chromium
@pytest.mark.parametrize("guarded", [False, True])
def test_the_guard_covers_every_request_of_the_browser(site, monkeypatch, guarded):
    monkeypatch.setattr(guard, "is_public", lambda address: address == "127.0.0.2")

    async def visit(public):
        async with Downloader(FetchSettings(public_only=guarded)) as downloader:
            assert "each way" in (await downloader.download(public.url(), render=True)).decode()
            for url in (public.url("/bounce"), public.url("/leave"), f"http://localhost:{site.port}/")[: 3 * guarded]:
                with pytest.raises(DownloadError, match="loopback, private"):
                    await downloader.download(url, render=True)

    site.routes["*"] = ""
    with MockServer(host="127.0.0.2") as public, socket.socket(type=socket.SOCK_DGRAM) as udp:
        udp.bind(("127.0.0.1", 0))
        public.routes = {
            "/": EVERY_WAY_OUT.format(url=site.url(), udp=udp.getsockname()[1]),
            "/bounce": Reply(status=302, headers={"Location": site.url("/redirect")}),
            "/leave": f'<script>location = "{site.url()}"</script>',
            "/slow": Reply(delay=2),
        }
        asyncio.run(visit(public))
        with suppress(BlockingIOError):
            assert not udp.recv(100, socket.MSG_DONTWAIT)
    ways = {"/script", "/style", "/frame", "/redirect", "/beacon", "/socket", "/worker", "/window"}
    assert {request.path for request in site.requests} - {"/favicon.ico"} == (set() if guarded else ways)


@pytest.mark.parametrize(
    ("html", "is_shell"),
    [
        (SHELL, True),
        (f"<nav>{'<a href=/>Menu entry</a> ' * 40}</nav><div id=app>Loading…</div><script src=a.js></script>", True),
        (f"<div id=app><h1>Mug</h1><p>{'A fine mug. ' * 20}</p></div><script src=a.js></script>", False),
        ("<h1>Mug</h1><script type=application/ld+json>{}</script>", False),
        ("", False),
    ],
)
def test_empty_shells(html, is_shell):
    assert is_empty_shell(Document(Page.from_html(html))) == is_shell


def test_auto_remembers_for_each_template_whether_rendering_helps():
    choice, plain = RenderChoice("auto"), Page.from_html("<h1>Help</h1>")
    products, help_pages = url_template("http://shop.test/p/1?a=/b"), url_template("http://shop.test/help/returns")
    assert not choice.renders_first(products)
    choice.record(products, True)
    assert choice.renders_first(url_template("http://shop.test/p/blue-mug/"))
    for _ in range(3):
        assert choice.worth_rendering(help_pages, plain, shows_item=False)
        choice.record(help_pages, False)
    assert not choice.renders_first(help_pages)
    assert not choice.worth_rendering(help_pages, plain, shows_item=False)
    assert choice.worth_rendering(help_pages, Page.from_html(SHELL), shows_item=False)


@needs_chromium
def test_extract_names_an_empty_shell_and_renders_it_when_asked(site):
    site.routes["/data"] = "Blue mug</h1><p class=price>$12.50</p><p>In stock</p><button>Add to cart</button>"
    command = ("extract", site.url("/mug"), "--page-type", "product", "--workers", "1")
    assert "empty shell" in emodels(*command).stderr
    assert json.loads(emodels(*command, "--render", "auto").stdout)["item"]["offers"][0]["price"] == "12.50"
