"""Pages as their scripts leave them, from Chromium by way of Playwright."""

import asyncio
import os
import re
import shutil
from contextlib import AsyncExitStack, suppress
from functools import partial
from urllib.parse import unquote, urlsplit

from emodels_pipeline.config.fetch import FetchSettings
from emodels_pipeline.errors import UsageError
from emodels_pipeline.sources.guard_proxy import GuardProxy
from emodels_pipeline.sources.header_policy import HeaderPolicy
from emodels_pipeline.sources.messages import (
    Cause,
    DownloadError,
    PageRequest,
    Reply,
    check_size,
    not_connected,
    timed_out,
)
from emodels_pipeline.terminal import say

try:
    from playwright import async_api as playwright
except ImportError as error:
    raise UsageError("Rendering needs Playwright. Install it with: pip install 'emodels-pipeline[render]'") from error

from emodels_pipeline.sources.browser_tab import Tab

TABS_AT_ONCE = 4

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
            tab = None
            try:
                context = await chromium.new_context(
                    user_agent=self._settings.user_agent,
                    proxy=self._proxy(guard),
                    service_workers="block",
                    accept_downloads=False,
                )
                stack.push_async_callback(_close, context)
                await context.add_cookies(request.cookies)
                tab = await Tab.open(context, request, policy)
                reply = await tab.read(self._settings.timeout)
            except (TimeoutError, playwright.TimeoutError) as error:
                raise timed_out(request.url, self._settings.timeout) from error
            except playwright.Error as error:
                if guard and tab and (failure := guard.failures.get(urlsplit(tab.last_url).hostname or "")):
                    raise not_connected(request.url, failure) from error
                raise _explain(request.url, error.message) from error
        check_size(request, reply.body)
        return reply

    def _proxy(self, guard: GuardProxy | None) -> playwright.ProxySettings | None:
        if guard:
            # Chromium would otherwise reach loopback and link-local addresses directly.
            return {"server": guard.url, "bypass": "<-loopback>"}
        if not self._settings.proxy:
            return None
        parts = urlsplit(self._settings.proxy)
        return {
            "server": f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}",
            "username": unquote(parts.username or ""),
            "password": unquote(parts.password or ""),
        }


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


def _explain(url: str, message: str) -> DownloadError:
    reason = message.partition("\n")[0].partition(" at http")[0].rpartition(": ")[2]
    return DownloadError(url, next(cause for sign, cause in _CAUSES.items() if re.search(sign, reason)), f"({reason})")
