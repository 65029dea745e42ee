"""Starting the server."""

import asyncio
from collections.abc import Sequence
from typing import Any

import uvicorn
from fastapi import FastAPI
from uvicorn.protocols.http.auto import AutoHTTPProtocol

from emodels_pipeline.apps.server.access import is_loopback
from emodels_pipeline.apps.server.app import create_app
from emodels_pipeline.apps.server.service import Limits
from emodels_pipeline.apps.web.front_end import listening
from emodels_pipeline.config.fetch import FetchSettings, RenderMode
from emodels_pipeline.config.settings import load_settings
from emodels_pipeline.errors import UsageError
from emodels_pipeline.processes import core_count
from emodels_pipeline.sources.fetch import Downloader
from emodels_pipeline.terminal import say

# Each worker holds its own models, so more would cost a laptop its memory.
_MOST_WORKERS = 4


def serve(
    host: str = "127.0.0.1",
    port: int = 8000,
    api_keys: Sequence[str] = (),
    allow_private: bool = False,
    workers: int | None = None,
    render: RenderMode = "never",
) -> None:
    """Answer queries until the process is interrupted. Port 0 takes any free one."""
    fetch = load_settings().fetch
    if not all(key.strip() and key.isascii() for key in api_keys):
        raise UsageError("An API key must be ASCII text, and not empty. Check --api-key.")
    if not (api_keys or is_loopback(host)):
        raise UsageError(f"Other machines could reach a server on {host!r}. Give it an --api-key.")
    if render != "never":
        asyncio.run(_check_browser(fetch))
    app = create_app(fetch, api_keys, allow_private, workers or min(core_count(), _MOST_WORKERS), Limits(), render)
    with listening(host, port) as (listener, address):
        say(f"Serving {address}/v1/extract. Try it in a browser at {address}/")
        http_server(app).run([listener])


async def _check_browser(fetch: FetchSettings) -> None:
    async with Downloader(fetch) as downloader:
        await downloader.browser.start()


def http_server(app: FastAPI) -> uvicorn.Server:
    connection = type("Connection", (_Connection,), {"seconds": app.state.limits.request_seconds})
    # Clients keep idle connections for 15 seconds. Closing sooner would race with their next request.
    timeouts: dict[str, Any] = {"timeout_keep_alive": 75, "timeout_graceful_shutdown": 10}
    return uvicorn.Server(uvicorn.Config(app, http=connection, ws="none", log_level="warning", **timeouts))


class _Connection(AutoHTTPProtocol):  # type: ignore[misc, valid-type]
    """Closes a connection whose request's headers take over `seconds`. Uvicorn itself would wait for ever."""

    seconds: float
    _timer: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        super().connection_made(transport)
        self._watch()

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        self._watch()

    def _watch(self) -> None:
        # The cycle is the latest request whose headers have come.
        if self.cycle is None or self.cycle.response_complete:
            self._timer = self._timer or asyncio.get_running_loop().call_later(self.seconds, self.transport.close)
        elif self._timer:
            self._timer.cancel()
            self._timer = None
