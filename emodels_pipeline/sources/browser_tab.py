"""One page in the browser: waiting for its scripts, pressing "load more", and scrolling to its end."""

import asyncio
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from playwright import async_api as playwright

from emodels_pipeline.sources.header_policy import HeaderPolicy
from emodels_pipeline.sources.messages import PageRequest, Reply, header
from emodels_pipeline.sources.warc_record import is_html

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

_SCRIPT = Path(__file__).with_suffix(".js")


class Tab:
    """`last_url` is the last that the page set out for, whether or not it got there."""

    def __init__(self, page: playwright.Page, request: PageRequest, policy: HeaderPolicy) -> None:
        self.last_url = request.url
        self._page = page
        self._request = request
        self._policy = policy
        self._refused_url = ""
        self._response: playwright.Response | None = None
        self._pending: set[playwright.Request] = set()
        self._may_leave = True

    @classmethod
    async def open(cls, context: playwright.BrowserContext, request: PageRequest, policy: HeaderPolicy) -> Self:
        page = await context.new_page()
        await page.add_init_script(path=_SCRIPT)
        tab = cls(page, request, policy)
        page.on("request", tab._started)
        page.on("response", tab._answered)
        page.on("requestfinished", tab._ended)
        page.on("requestfailed", tab._failed)
        await tab._intercept()
        return tab

    async def read(self, seconds: float) -> Reply:
        """Loading may take `seconds`, and so may loading more."""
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

    def _ended(self, request: playwright.Request) -> None:
        self._pending.discard(request)

    async def _failed(self, request: playwright.Request) -> None:
        self._ended(request)
        # Chromium would wait for ever for the rest of a page that is cut short.
        if self._response and request == self._response.request and request.failure != "net::ERR_ABORTED":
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
