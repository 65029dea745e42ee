"""Downloading pages with the `[fetch]` settings, within limits on time and size."""

import asyncio
import sys
import threading
from collections.abc import AsyncIterator, Callable, Iterator
from concurrent.futures import Future
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from datetime import UTC, datetime
from typing import Self
from urllib.parse import urlsplit
from weakref import WeakValueDictionary

import aiohttp

from emodels_pipeline.config.fetch import FetchSettings
from emodels_pipeline.document.document import MAX_PAGE_BYTES
from emodels_pipeline.document.page import Page
from emodels_pipeline.errors import PageError

REQUESTS_PER_HOST = 4
MAX_REDIRECTS = 10
# Real sites send security policies and cookies longer than aiohttp's default of 8 kB.
_MAX_HEADER_BYTES = 2**16


class Downloader:
    """An HTTP client to use with `async with`. A `connector` decides which addresses it may reach."""

    def __init__(self, settings: FetchSettings, connector: aiohttp.BaseConnector | None = None) -> None:
        self._settings = settings
        self._connector = connector
        self._hosts: WeakValueDictionary[str, asyncio.Semaphore] = WeakValueDictionary()

    async def __aenter__(self) -> Self:
        headers = {name.title(): value for name, value in self._settings.headers.items()}
        self._session = aiohttp.ClientSession(
            connector=self._connector or aiohttp.TCPConnector(limit=0),
            headers={"User-Agent": self._settings.user_agent} | headers,
            timeout=aiohttp.ClientTimeout(total=self._settings.timeout),
            # With cookies, what a page shows would depend on the order of the downloads.
            cookie_jar=aiohttp.DummyCookieJar(),
            # A proxy from the environment would hide the real address from the caller's connector.
            trust_env=self._connector is None,
            max_line_size=_MAX_HEADER_BYTES,
            max_field_size=_MAX_HEADER_BYTES,
        )
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._session.close()

    async def download(self, url: str) -> Page:
        """Return the page, whatever its status, under its URL after redirects.

        Raises `PageError`, whose `__cause__` is the client's own error if there was one.
        """
        try:
            async with (
                self._turn(urlsplit(url).netloc.lower()),
                self._session.get(url, proxy=self._settings.proxy, max_redirects=MAX_REDIRECTS) as response,
            ):
                body = await _read_body(url, response)
        except (TimeoutError, aiohttp.ClientError, OSError, ValueError) as error:
            raise PageError(f"{url} cannot be downloaded: {self._explain(error)}.") from error
        final_url = str(response.url) if response.history else url
        return Page(final_url, body, response.headers.get("Content-Type", ""), response.status, datetime.now(UTC))

    @asynccontextmanager
    async def _turn(self, host: str) -> AsyncIterator[None]:
        """Wait until the host may be asked again. The time limit starts only then."""
        delay = self._settings.delay
        slots = self._hosts.setdefault(host, asyncio.Semaphore(1 if delay else REQUESTS_PER_HOST))
        await slots.acquire()
        try:
            yield
        finally:
            asyncio.get_running_loop().call_later(delay, slots.release)

    def _explain(self, error: Exception) -> str:
        if isinstance(error, TimeoutError):
            return f"it timed out after {self._settings.timeout:g} seconds (`timeout` under [fetch] sets the limit)"
        if isinstance(error, aiohttp.TooManyRedirects):
            return f"it redirects more than {MAX_REDIRECTS} times"
        if isinstance(error, aiohttp.ClientHttpProxyError):
            return f"the proxy answered with status {error.status}"
        if isinstance(error, aiohttp.InvalidURL | aiohttp.NonHttpUrlClientError):
            return "it is not a valid http or https URL, or it redirects to one that is not"
        if isinstance(error, aiohttp.ClientPayloadError):
            return "the answer is cut short or damaged"
        return str(error).rstrip(".") or type(error).__name__


async def _read_body(url: str, response: aiohttp.ClientResponse) -> bytes:
    """Read the body, counting it as it unpacks, since neither its header nor its packed size can be trusted."""
    body = bytearray()
    async for chunk in response.content.iter_chunked(2**16):
        body += chunk
        if len(body) > MAX_PAGE_BYTES:
            raise PageError(f"{url} is larger than the limit of {MAX_PAGE_BYTES:,} bytes for a page.")
    return bytes(body)


@contextmanager
def background_downloads(settings: FetchSettings) -> Iterator[Callable[[str], Future[Page]]]:
    """Yield a function that starts a download, for code that is not async. Leaving cancels those still running."""
    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever, name="downloads", daemon=True)
    stack = AsyncExitStack()

    async def finish() -> None:
        running = asyncio.all_tasks() - {asyncio.current_task()}
        for task in running:
            task.cancel()
        await asyncio.gather(*running, return_exceptions=True)
        await stack.aclose()

    thread.start()
    try:
        downloader = asyncio.run_coroutine_threadsafe(stack.enter_async_context(Downloader(settings)), loop).result()
        yield lambda url: asyncio.run_coroutine_threadsafe(downloader.download(url), loop)
    finally:
        # An abandoned generator gets here as the interpreter exits, when the thread no longer runs.
        if not sys.is_finalizing():
            asyncio.run_coroutine_threadsafe(finish(), loop).result()
            loop.call_soon_threadsafe(loop.stop)
            thread.join()
            loop.close()
