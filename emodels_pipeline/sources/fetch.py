"""The one downloader: the `[fetch]` settings, each host's turn and retries, over plain HTTP or through a browser."""

import asyncio
import sys
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Self, TypeVar
from urllib.parse import urlsplit
from weakref import WeakValueDictionary

from tenacity import RetryCallState, stop_after_attempt

from emodels_pipeline.config.fetch import FetchSettings, expanded
from emodels_pipeline.document.page import Page
from emodels_pipeline.errors import split_userinfo
from emodels_pipeline.sources.header_policy import HeaderPolicy
from emodels_pipeline.sources.messages import DownloadError, PageRequest, Reply
from emodels_pipeline.sources.retry import PAGE_RETRIES, RetryPolicy, Unavailable, fault_of, last_error, unless_busy
from emodels_pipeline.terminal import say

if TYPE_CHECKING:
    from emodels_pipeline.sources.browser import Browser
    from emodels_pipeline.sources.http_client import HttpClient

T = TypeVar("T")

REQUESTS_PER_HOST = 4
# A shorter wait is not worth a message.
_NOTABLE_SECONDS = 2


class _Host:
    """When one host may be asked. It is forgotten once nobody waits for it."""

    def __init__(self, name: str, slots: int) -> None:
        self.name = name
        self.slots = asyncio.Semaphore(slots)
        self._not_before = 0.0

    @property
    def pause(self) -> float:
        return self._not_before - asyncio.get_running_loop().time()

    def put_off(self, seconds: float) -> None:
        if seconds > max(self.pause, 0):
            loop = asyncio.get_running_loop()
            self._not_before = loop.time() + seconds
            loop.call_later(seconds, lambda: self)  # This keeps the host known until then.


class Downloader:
    """Use it with `async with`."""

    def __init__(self, settings: FetchSettings, retries: RetryPolicy = PAGE_RETRIES) -> None:
        self._given = settings
        self._retries = retries
        self._hosts: WeakValueDictionary[str, _Host] = WeakValueDictionary()
        # These have throttled a request to its last attempt. Until they serve one, the others are not retried.
        self._blocking: set[str] = set()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        for name in vars(self).keys() & {"_http", "browser"}:
            await getattr(self, name).close()

    @cached_property
    def _settings(self) -> FetchSettings:
        return self._given.model_copy(update=expanded(self._given.model_dump()))

    @cached_property
    def _http(self) -> "HttpClient":
        from emodels_pipeline.sources.http_client import HttpClient

        return HttpClient(self._settings)

    @cached_property
    def browser(self) -> "Browser":
        from emodels_pipeline.sources.browser import Browser

        return Browser(self._settings)

    async def download(self, url: str, render: bool = False, named_url: str = "") -> Page:
        """Return the page under its last URL. Raises `PageError` if there is none, or if the site stays busy."""
        reply = await self.fetch(PageRequest(url, follow_refresh=True, render=render, named_url=named_url), unless_busy)
        if reply.has_more:
            say(f"{reply.url} was still growing when the browser stopped scrolling it, so it is not whole.")
        return reply.page

    async def send(self, request: PageRequest) -> Reply:
        """Make one attempt, and return its reply whatever the status. Raises `DownloadError`."""
        host = self._host(request.url)
        async with host.slots:
            return await self._attempt(request, host)

    async def fetch(self, request: PageRequest, read: Callable[[Reply], T]) -> T:
        """Return what `read` makes of the reply. It may raise `Unavailable` to ask for another."""
        host = self._host(request.url)
        async with host.slots:
            stop = stop_after_attempt(1) if host.name in self._blocking else self._retries.stop
            try:
                async for attempt in self._retries.retrying(stop=stop, before_sleep=partial(_back_off, host)):
                    with attempt:
                        result = read(await self._attempt(request, host))
            except Unavailable as error:
                if error.fault == "throttling":
                    self._blocking.add(host.name)
                raise
        self._blocking.discard(host.name)
        return result

    def _host(self, url: str) -> _Host:
        try:
            name = urlsplit(split_userinfo(url)[0]).netloc.lower()
        except ValueError as error:
            raise DownloadError(url, "url") from error
        return self._hosts.setdefault(name, _Host(name, 1 if self._settings.delay else REQUESTS_PER_HOST))

    async def _attempt(self, request: PageRequest, host: _Host) -> Reply:
        """The time limit starts only when the host's turn has come."""
        try:
            policy = HeaderPolicy(self._settings.headers | dict(request.headers), [request.named_url or request.url])
        except ValueError as error:
            raise DownloadError(request.url, "url") from error
        while host.pause > 0:
            await asyncio.sleep(host.pause)
        host.put_off(request.interval)
        try:
            client = self.browser if request.render else self._http
            return await client.send(replace(request, url=split_userinfo(request.url)[0]), policy)
        finally:
            host.put_off(self._settings.delay)


def _back_off(host: _Host, state: RetryCallState) -> None:
    """A host that throttles one request is left alone by the others too."""
    error, seconds = last_error(state), state.upcoming_sleep
    if seconds >= _NOTABLE_SECONDS and host.pause <= 0:
        say(f"{host.name}: {str(error).rstrip('.')}. Trying again in {seconds:.0f} s.")
    if fault_of(error) == "throttling":
        host.put_off(seconds)


class BackgroundDownloader:
    """A `Downloader` for code that is not async, to use with `with`. Leaving cancels the downloads that still run."""

    def __init__(self, settings: FetchSettings, retries: RetryPolicy = PAGE_RETRIES) -> None:
        self.downloader = Downloader(settings, retries)
        self._thread = threading.Thread(target=self._run, name="downloads", daemon=True)
        self._stop = asyncio.Event()

    def start(self, work: Coroutine[Any, Any, T]) -> Future[T]:
        """The thread starts only now, so that workers can be forked before it."""
        if self._thread.ident is None:
            self._loop = asyncio.new_event_loop()
            self._thread.start()
        return asyncio.run_coroutine_threadsafe(work, self._loop)

    def fetch(self, request: PageRequest, read: Callable[[Reply], T]) -> Future[T]:
        return self.start(self.downloader.fetch(request, read))

    def _run(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._stop.wait())
            runner.run(self.downloader.__aexit__())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        # An abandoned generator gets here as the interpreter exits, when the thread no longer runs.
        if self._thread.is_alive() and not sys.is_finalizing():
            self._loop.call_soon_threadsafe(self._stop.set)
            self._thread.join()
