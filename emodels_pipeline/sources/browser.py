"""Pages as their scripts leave them, from Chromium by way of Playwright."""

import asyncio
import os
import re
import shutil
import time
from contextlib import AsyncExitStack, suppress
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from emodels_pipeline.config.fetch import FetchSettings
from emodels_pipeline.errors import UsageError, split_userinfo
from emodels_pipeline.sources.guard import GuardProxy
from emodels_pipeline.sources.header_policy import HeaderPolicy
from emodels_pipeline.sources.messages import Cause, DownloadError, PageRequest, Reply, header, not_connected, timed_out
from emodels_pipeline.sources.warc_record import is_html
from emodels_pipeline.terminal import say

try:
    from playwright import async_api as playwright
except ImportError as error:
    raise UsageError("Rendering needs Playwright. Install it with: pip install 'emodels-pipeline[render]'") from error

TABS_AT_ONCE = 4
MAX_LOADS = 50

_POLL_SECONDS = 0.1
# A page is ready when it has neither changed nor waited for data for so long. A blank one may be on a timer.
_QUIET_SECONDS = 0.5
_QUIET_SECONDS_IF_BLANK = 2.0
_BLANK_LENGTH = 30
# Some pages never rest.
_MAX_SETTLE_SECONDS = 8.0
_MAX_IDLE_PRESSES = 3
_AWAITED = frozenset({"document", "script", "xhr", "fetch"})
_UNSEEN = ("Image", "Media", "Font")
_MORE = "|".join(
    (
        r"(load|show|view|see|display) (\d+ )?(more|next|older)",
        r"^more( (results|products|items|posts|articles|stories|jobs|comments|reviews))?$",
        r"(mehr|weitere) .*(laden|anzeigen)|^mehr (ergebnisse|produkte|artikel)$",
        r"(voir|afficher|charger) (plus|davantage)|plus de (résultats|produits)",
        r"(cargar|carregar|ver|mostrar) (más|mais)|(carica|mostra) (altr|di più)",
        r"meer (laden|tonen)|(laad|toon) meer|(visa|vis|ladda|hent) (fler|mer)|näytä lisää",
        r"(pokaż|załaduj) więcej|(načíst|zobrazit) (další|více)|daha fazla",
        r"(показать|загрузить) (ещ[её]|больше)|(加载|載入|查看|显示)更多|もっと(見る|みる)|さらに表示|더 ?보기",
    )
)
_PROGRAMS = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable")
# These keep every connection to TCP, where a proxy sees it. The builds of Chromium differ in the switch's name.
_SWITCHES = (
    "--disable-quic",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
)
# The first that Chromium's message matches gives the cause.
_CAUSES: dict[str, Cause] = {
    "ERR_NAME_": "dns",
    "ERR_CERT_|ERR_SSL_": "tls",
    "ERR_TOO_MANY_REDIRECTS": "redirects",
    "ERR_PROXY_": "proxy",
    "ERR_TUNNEL_": "tunnel",
    "ERR_UNSAFE_REDIRECT|ERR_UNKNOWN_URL_SCHEME": "scheme",
    "ERR_UNSAFE_PORT|invalid URL": "url",
    "ERR_CONNECTION_REFUSED|ERR_ADDRESS_|ERR_SOCKS_": "connection",
    "Download is starting": "file",
    "": "cut",
}


class Browser:
    """One Chromium, started on first use and again after a crash."""

    def __init__(self, settings: FetchSettings) -> None:
        if settings.public_only and settings.proxy:
            raise UsageError("The browser cannot use both `proxy` and `public_only` under [fetch]. Leave one out.")
        self._settings = settings
        self._tabs = asyncio.Semaphore(TABS_AT_ONCE)
        self._starting = asyncio.Lock()
        self._driver: playwright.Playwright | None = None
        self._chromium: playwright.Browser | None = None

    async def start(self) -> playwright.Browser:
        async with self._starting:
            self._driver = self._driver or await playwright.async_playwright().start()
            if not (self._chromium and self._chromium.is_connected()):
                self._chromium = await _launch(self._driver)
            return self._chromium

    async def close(self) -> None:
        if self._driver:
            await self._driver.stop()

    async def send(self, request: PageRequest, policy: HeaderPolicy) -> Reply:
        """Load the URL with fresh cookies, and load the rest of it. Raises `DownloadError`."""
        if not request.url.lower().startswith(("http://", "https://")):
            raise DownloadError(request.url, "scheme")
        async with self._tabs, AsyncExitStack() as stack:
            chromium = await self.start()
            guard = await stack.enter_async_context(GuardProxy()) if self._settings.public_only else None
            tab = Tab(request, policy)
            try:
                context = await chromium.new_context(
                    user_agent=self._settings.user_agent,
                    proxy=_proxy(request.proxy or self._settings.proxy, guard),
                    service_workers="block",
                    accept_downloads=False,
                )
                stack.push_async_callback(_close, context)
                await context.add_cookies(request.cookies)
                reply = await tab.read(context, self._settings.timeout)
            except (TimeoutError, playwright.TimeoutError) as error:
                raise timed_out(request.url, self._settings.timeout) from error
            except playwright.Error as error:
                if guard and (failure := guard.failures.get(urlsplit(tab.last_url).hostname or "")):
                    raise not_connected(request.url, failure) from error
                reason = error.message.partition("\n")[0].partition(" at http")[0].rpartition(": ")[2]
                cause = next(cause for sign, cause in _CAUSES.items() if re.search(sign, reason))
                raise DownloadError(request.url, cause, f"({reason})") from error
        request.check_size(reply.body)
        return reply


def _proxy(url: str | None, guard: GuardProxy | None) -> playwright.ProxySettings | None:
    if guard:
        # Chromium would otherwise reach loopback and link-local addresses directly.
        return {"server": guard.url, "bypass": "<-loopback>"}
    if not url:
        return None
    server, userinfo = split_userinfo(url)
    user, _, password = map(unquote, userinfo.partition(":"))
    return {"server": server, "username": user, "password": password}


async def _launch(driver: playwright.Playwright) -> playwright.Browser:
    """Start the Chromium that is on PATH, or else Playwright's own."""
    program = next(filter(None, map(shutil.which, _PROGRAMS)), None)
    launch = partial(driver.chromium.launch, executable_path=program, args=_SWITCHES, handle_sigint=False)
    # Root cannot have the sandbox, nor can some containers.
    if os.name != "posix" or os.geteuid() != 0:
        with suppress(playwright.Error):
            return await launch(chromium_sandbox=True)
    try:
        chromium = await launch(chromium_sandbox=False)
    except playwright.Error as error:
        raise UsageError(
            f"Chromium does not start ({error.message.splitlines()[0]}). "
            "Put `chromium` on PATH, or run: playwright install chromium"
        ) from error
    say("Chromium runs without its sandbox, which this user or container cannot have.")
    return chromium


async def _close(context: playwright.BrowserContext) -> None:
    with suppress(playwright.Error):
        await context.close()


class Tab:
    """One page: waiting for its scripts, pressing "load more", and scrolling to its end.

    `last_url` is the last that the page set out for, whether or not it got there.
    """

    def __init__(self, request: PageRequest, policy: HeaderPolicy) -> None:
        self.last_url = request.url
        self._request, self._policy = request, policy
        self._refused_url = ""
        self._response: playwright.Response | None = None
        self._pending: set[playwright.Request] = set()
        self._may_leave = True

    async def read(self, context: playwright.BrowserContext, seconds: float) -> Reply:
        """Loading may take `seconds`, and so may loading more."""
        self._page = page = await context.new_page()
        await page.add_init_script(path=Path(__file__).with_suffix(".js"))
        page.on("request", self._started)
        page.on("response", self._answered)
        page.on("requestfinished", self._ended)
        page.on("requestfailed", self._ended)
        await self._intercept()
        try:
            return await self._read(seconds)
        except playwright.Error:
            if not self._refused_url:
                raise
            return Reply(self._request.url, 302, [("Location", self._refused_url)], b"")

    async def _read(self, seconds: float) -> Reply:
        async with asyncio.timeout(seconds):
            first = await self._page.goto(self._request.url, wait_until="domcontentloaded", timeout=0)
            if first and not is_html(first.headers.get("content-type", "")):
                return Reply(first.url, first.status, [*first.headers.items()], await first.body())
        # This limit is for a script that never yields.
        async with asyncio.timeout(2 * (seconds + _MAX_SETTLE_SECONDS)):
            await self._settle()
            if self._page.url.startswith("chrome-error:") or not (response := self._response):
                raise playwright.Error("the page led to one that failed")
            self._may_leave = False
            headers = [(pair["name"], pair["value"]) for pair in await response.headers_array()]
            if (await response.http_version()).upper().startswith("HTTP/1"):
                Reply(response.url, response.status, headers, await response.body()).unless_cut()
            url = self._page.url
            screenshot = await self._screenshot()
            html, has_more = await self._load_rest(time.monotonic() + seconds)
        headers = [pair for pair in headers if pair[0].lower() not in ("content-type", "content-encoding")]
        headers.append(("content-type", "text/html; charset=utf-8"))
        return Reply(url, response.status, headers, html.encode(errors="replace"), screenshot, has_more)

    async def _screenshot(self) -> bytes | None:
        if not self._request.screenshot:
            return None
        with suppress(playwright.TimeoutError):
            await self._page.wait_for_load_state("load", timeout=1000 * _MAX_SETTLE_SECONDS)
        return await self._page.screenshot(type=self._request.screenshot, full_page=self._request.full_page)

    async def _load_rest(self, deadline: float) -> tuple[str, bool]:
        """Return the fullest HTML, and whether there was more."""
        page = self._page
        html, lines = await page.evaluate("emodels.html()"), _lines(await page.evaluate("emodels.text()"))
        loads = idle_presses = 0
        while loads <= MAX_LOADS and time.monotonic() < deadline and len(html) < self._request.max_bytes / 2:
            pressed = idle_presses < _MAX_IDLE_PRESSES and await page.evaluate("emodels.pressMore", _MORE)
            if not (pressed or await page.evaluate("emodels.scroll()")):
                return html, False
            now = _lines(await self._settle())
            # The page has put other content in the place of its own, as a list does that keeps only the rows in view.
            if len(set(lines) - set(now)) > max(len(set(lines)) / 4, 3):
                return html, True
            if len(now) > len(lines):
                loads += 1
            elif pressed:
                idle_presses += 1
                await page.evaluate("emodels.giveUpButton()")
            html, lines = await page.evaluate("emodels.html()"), now
        return html, True

    async def _settle(self) -> str:
        """Wait until the page is ready, and return its text."""
        text, started = "", time.monotonic()
        changed = started
        while (now := time.monotonic()) - started < _MAX_SETTLE_SECONDS:
            try:
                latest = await self._page.evaluate("emodels.text()")
            except playwright.Error as error:
                if "navigat" not in error.message:
                    raise
                latest = ""
            # A countdown or a carousel changes the text for ever, but seldom the number of its lines.
            if self._pending or latest.count("\n") != text.count("\n") or (len(text) < _BLANK_LENGTH <= len(latest)):
                changed = now
            text = latest
            if now - changed >= (_QUIET_SECONDS if len(text) >= _BLANK_LENGTH else _QUIET_SECONDS_IF_BLANK):
                break
            await asyncio.sleep(_POLL_SECONDS)
        else:
            # What has been open for so long is a stream, and need not be waited for again.
            self._pending.clear()
        return text

    def _is_main(self, request: playwright.Request) -> bool:
        with suppress(playwright.Error):  # A window that is being opened has no frame yet.
            return request.is_navigation_request() and request.frame == self._page.main_frame
        return False

    def _started(self, request: playwright.Request) -> None:
        if self._is_main(request):
            self.last_url = request.url
        if request.resource_type in _AWAITED:
            self._pending.add(request)

    def _answered(self, response: playwright.Response) -> None:
        if self._is_main(response.request):
            self._response = response

    async def _ended(self, request: playwright.Request) -> None:
        self._pending.discard(request)
        # Chromium would wait for ever for the rest of a page that is cut short.
        if self._response and request == self._response.request and request.failure not in (None, "net::ERR_ABORTED"):
            await self._page.close()

    async def _intercept(self) -> None:
        """Playwright's own routes miss redirects, and would keep a request's added headers through them."""
        session = await self._page.context.new_cdp_session(self._page)
        main_frame = (await session.send("Page.getFrameTree"))["frameTree"]["frame"]["id"]

        async def decide(paused: dict[str, Any]) -> None:
            kind, request, reply = paused["resourceType"], paused["request"], {"requestId": paused["requestId"]}
            is_leaving = kind == "Document" and paused["frameId"] == main_frame
            with suppress(playwright.Error):  # The tab may have been closed meanwhile.
                if (is_leaving and not self._may_leave) or (kind in _UNSEEN and not self._request.screenshot):
                    await session.send("Fetch.failRequest", reply | {"errorReason": "Aborted"})
                elif is_leaving and not self._request.may_visit(request["url"]):
                    self._refused_url = request["url"]
                    await self._page.close()
                else:
                    await session.send("Fetch.continueRequest", reply | self._headers_of(request))

        session.on("Fetch.requestPaused", decide)
        await session.send("Fetch.enable")

    def _headers_of(self, request: dict[str, Any]) -> dict[str, Any]:
        own = self._policy.headers_for(request["url"], header(request["headers"], "Cookie"))
        headers = {name: value for name, value in request["headers"].items() if name.title() not in own} | own
        return {"headers": [{"name": name, "value": value} for name, value in headers.items()]} if own else {}


def _lines(text: str) -> list[str]:
    return [line for line in text.splitlines() if line.strip()]
