import csv
import secrets
import shutil
from contextlib import nullcontext
from pathlib import Path
from urllib.parse import parse_qsl

import pytest

from emodels_pipeline.config.fetch import FetchSettings
from emodels_pipeline.config.settings import Settings, TargetSettings
from emodels_pipeline.crawling.targets import read_target
from emodels_pipeline.errors import EmodelsError, UsageError
from emodels_pipeline.spiders.cookies import read_cookies
from emodels_pipeline.spiders.target import fetching
from emodels_pipeline.store.extracted import extractions
from tests.commands import emodels
from tests.mockserver import MockServer, Reply

PASSWORD = "p&ss w0rd-é"
LOGIN = {"url": "/login", "fields": {"email": "bob@shop.test", "password": "${SHOP_PASSWORD}"}}
FORMS = """<form action=/search><input name=q></form>
<form action=/register method=post><input name=email><input name=name><input name=password type=password></form>
<form action=/session method=post enctype=multipart/form-data><input type=hidden name=token value={token}>
<input name=email><input name=password type=password><button name=do value=in>Enter</button></form>"""
HANDLER = """
from scrapy.http import Response

class Handler:
    lazy = True

    async def download_request(self, request):
        return Response(request.url, body=b"User-agent: *\\nDisallow: /private")

    async def close(self):
        pass
"""


class TradeShop(MockServer):
    """Members pay less. A session lasts for `lifetime` requests, and `guests` says what other visitors get."""

    def __init__(self, lifetime=1000, guests="links", refusal=None):
        self.lifetime, self.guests, self.refusal = lifetime, guests, refusal
        self.sessions = {}
        robots = "User-agent: *\nDisallow: /login\nDisallow: /session"
        super().__init__({"/robots.txt": robots, "/login": self._form, "/session": self._enter, "*": self._page})

    def count(self, path):
        return sum(request.path == path for request in self.requests)

    def _form(self, request):
        token = secrets.token_hex(4)
        return Reply(FORMS.format(token=token), headers={"Set-Cookie": f"id={token}"})

    def _enter(self, request):
        wanted = {"token": request.headers["Cookie"][3:], "email": "bob@shop.test", "password": PASSWORD, "do": "in"}
        if dict(parse_qsl(request.body.decode())) != wanted:
            return self.refusal or Reply(status=303, headers={"Location": "/login?failed=1"})
        self.sessions[cookie := f"id={secrets.token_hex(4)}"] = self.lifetime
        return Reply(status=303, headers={"Location": "/", "Set-Cookie": cookie})

    def _page(self, request):
        cookie = request.headers["Cookie"]
        left = self.sessions[cookie] = 0 if request.path == "/bye" else self.sessions.get(cookie, 0)
        self.sessions[cookie] -= 1
        is_member, number = left > 0, request.path.removeprefix("/product/")
        link = '<a href="/bye">Sign out</a>' if is_member else '<a href="/login">Sign in</a>'
        menu = f'<nav><a href="/">Home</a>{link * (self.guests == "links")}</nav>'
        if request.path == "/":
            return menu + "".join(f'<p><a href="/product/{n}">Mug {n}</a></p>' for n in range(1, 13))
        if not number.isdigit():
            return Reply(status=404)
        if self.guests == "redirect" and not is_member:
            return Reply(status=302, headers={"Location": "/login"})
        return (
            f"<title>Mug {number}</title>{menu}<main><h1>Mug {number}</h1><p class=price>"
            f"${number}.{'50' if is_member else '99'}</p><p>SKU: M-{number}00</p><button>Add to cart</button></main>"
        )


@pytest.fixture(autouse=True)
def password(monkeypatch):
    monkeypatch.setenv("SHOP_PASSWORD", PASSWORD)


def fetch_products(shop, **keys):
    with fetching(FetchSettings(), TargetSettings(url=shop.url(), records=True, **keys), Path("log")) as fetcher:
        tickets = [fetcher.ask(shop.url(f"/product/{number}")) for number in range(1, 13)]
        answers = list(map(fetcher.answer, tickets))
        fetcher.finish()
    return [answer.reply.page.decode() for answer in answers]


def holding(*secrets):
    files = (path for path in Path().rglob("*") if path.is_file())
    return [path for path in files if any(secret.encode() in path.read_bytes() for secret in secrets)]


def test_prices_behind_a_login_become_a_table_and_the_password_is_kept_nowhere():
    with TradeShop(lifetime=8) as shop:
        Path("emodels.toml").write_text(f"""[targets.shop]
            url = "{shop.url()}"
            fields = ["name", "price"]
            login = {{url = "/login", fields = {{email = "bob@shop.test", password = "${{SHOP_PASSWORD}}"}}}}""")
        result = emodels("crawl", "shop", "-o", "mugs.csv", "-s", "CONCURRENT_REQUESTS=2", "-s", "LOG_LEVEL=DEBUG")
    with Path("mugs.csv").open(encoding="utf-8-sig") as file:
        assert {row["price"].lstrip("$") for row in csv.DictReader(file)} == {f"{n}.50" for n in range(1, 13)}
    assert (shop.count("/session") > 1, shop.count("/bye")) == (True, 0)
    assert "w0rd" not in result.stdout + result.stderr
    assert not holding("w0rd")


def test_a_command_uses_cookies_settings_and_a_urls_password_and_stores_no_secret():
    with TradeShop() as shop:
        shop.sessions["id=c00kie"] = 1000
        Path("cookies.txt").write_text("\ufeff#HttpOnly_127.0.0.1\tFALSE\t/\tFALSE\t0\tid\tc00kie\r\n")
        options = ["--fields", "name,price", "--cookies", "cookies.txt", "-s", "USER_AGENT=me", "-s", "API_KEY=k3y!"]
        result = emodels("crawl", shop.url().replace("://", "://bob:w0rd@"), *options)
    assert (result.stdout.count('"price": "') == 12 and ".99" not in result.stdout, shop.count("/bye")) == (True, 0)
    sent = {(request.headers["User-Agent"], request.headers["Authorization"]) for request in shop.requests}
    assert sent == {("me", "Basic Ym9iOncwcmQ=")}
    assert "w0rd" not in result.stdout + result.stderr
    assert holding("w0rd", "Ym9iOncwcmQ", "c00kie", "k3y!") == [Path("cookies.txt")]


@pytest.mark.parametrize("guests", ["redirect", "no sign"])
def test_a_session_that_expires_is_renewed_and_no_guests_page_gets_through(guests):
    with TradeShop(lifetime=8, guests=guests) as shop:
        assert all(".50" in page for page in fetch_products(shop, login=LOGIN))
    assert shop.count("/session") > 1


@pytest.mark.parametrize(
    ("refusal", "cause"),
    [
        (None, "the site showed its form again"),
        (Reply(status=403), "the site answered with status 403"),
        (Reply('{"error": 1}', headers={"Content-Type": "application/json"}), "the site shows the same pages"),
    ],
)
def test_a_login_that_fails_is_tried_once_and_fails_the_crawl(monkeypatch, refusal, cause):
    monkeypatch.setenv("SHOP_PASSWORD", "wrong")
    with TradeShop(refusal=refusal) as shop, pytest.raises(EmodelsError, match=f"/login failed: {cause}"):
        fetch_products(shop, login=LOGIN)
    assert shop.count("/session") == 1


def test_sessions_that_end_at_once_fail_the_crawl():
    with TradeShop(lifetime=2) as shop, pytest.raises(EmodelsError, match="its sessions end at once"):
        fetch_products(shop, login=LOGIN)
    assert shop.count("/session") == 8


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
def test_the_browser_is_logged_in_too():
    with TradeShop() as shop:
        target = TargetSettings(url=f"http://localhost:{shop.port}/", records=True, login=LOGIN)
        with fetching(FetchSettings(), target, Path("log")) as fetcher:
            assert b"$1.50" in fetcher.answer(fetcher.ask(f"{target.url}product/1", render=True)).reply.body


def test_a_targets_own_handlers_and_middlewares_leave_robots_txt_in_force():
    Path("own.py").write_text(HANDLER)
    settings = {"DOWNLOAD_HANDLERS": {"http": "own.Handler"}, "DOWNLOADER_MIDDLEWARES": {}, "ROBOTSTXT_OBEY": False}
    with MockServer() as site:
        with fetching(FetchSettings(), TargetSettings(url=site.url(), records=True, settings=settings)) as fetcher:
            allowed, forbidden = (fetcher.answer(fetcher.ask(site.url(path))) for path in ("/a", "/private"))
        assert not site.requests
    assert (allowed.reply.status, forbidden.fault) == (200, "Forbidden by robots.txt")


def test_a_password_is_not_posted_to_another_site():
    with TradeShop() as shop, MockServer(host="127.0.0.2") as other:
        shop.routes["/login"] = FORMS.replace("/session", other.url())
        with pytest.raises(EmodelsError, match="would send the password to"):
            fetch_products(shop, login=LOGIN)
    assert not other.requests


@pytest.mark.parametrize("guests", ["links", "no sign"])
def test_a_session_from_a_cookie_header_that_ends_fails_the_crawl(guests):
    shop = TradeShop(guests=guests)
    shop.sessions["id=1"] = 5 if guests == "links" else 14
    with shop, pytest.raises(EmodelsError, match=r"session at .* has ended"):
        fetch_products(shop, headers={"Cookie": "id=1"})


@pytest.mark.parametrize(("lifetime", "fault"), [(1000, None), (6, "has ended"), (0, "same pages as to a guest")])
def test_cookies_let_no_guests_page_through_where_no_link_logs_out(lifetime, fault):
    Path("cookies.txt").write_text("127.0.0.1\tFALSE\t/\tFALSE\t0\tid\t1")
    with TradeShop(guests="no sign") as shop, pytest.raises(EmodelsError, match=fault) if fault else nullcontext():
        shop.sessions["id=1"] = lifetime
        assert all(".50" in page for page in fetch_products(shop, cookies="cookies.txt"))


def test_a_cookie_header_that_changes_no_page_fails_nothing():
    with TradeShop(guests="no sign") as shop:
        assert len(fetch_products(shop, headers={"Cookie": "consent=yes"})) == 12


def test_cookies_that_have_died_since_the_last_crawl_change_no_price():
    with TradeShop() as shop:
        shop.sessions["id=1"] = 1000
        target = {"url": shop.url(), "fields": ["name", "price"], "headers": {"Cookie": "id=1"}}
        settings = Settings.model_validate({"targets": {"shop": target}})
        assert read_target("shop", settings).items == 12
        shop.sessions.clear()
        with pytest.raises(EmodelsError, match=r"session at .* has ended"):
            read_target("shop", settings)
    assert len(list(extractions("shop"))) == 1


def test_only_the_sites_live_cookies_are_read():
    lines = [".shop.test\tTRUE\t/\tTRUE\t\ta\t", "bank.test FALSE / FALSE 0 b 2", "shop.test\tFALSE\t/\tFALSE\t9\tc\t3"]
    Path("cookies.txt").write_text("\n".join(["# Netscape HTTP Cookie File", "", *lines]))
    assert read_cookies(Path("cookies.txt"), ["shop.test"]) == [
        ("https://shop.test/", "a=; Path=/; Domain=.shop.test; Secure")
    ]
    with pytest.raises(UsageError, match=r"has no cookie for other\.test"):
        read_cookies(Path("cookies.txt"), ["other.test"])
    Path("cookies.txt").write_text('[{"name": "a", "value": "s3cret"}]')
    with pytest.raises(UsageError, match=r"line 1 is not a cookie\. Export them in the Netscape format\.$"):
        read_cookies(Path("cookies.txt"), ["shop.test"])
