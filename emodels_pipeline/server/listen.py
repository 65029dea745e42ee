"""Starting the server."""

import socket
from collections.abc import Sequence

import uvicorn

from emodels_pipeline.config.settings import load_settings
from emodels_pipeline.errors import EmodelsError, UsageError
from emodels_pipeline.processes import core_count
from emodels_pipeline.server.access import is_loopback
from emodels_pipeline.server.app import create_app
from emodels_pipeline.server.limits import Limits
from emodels_pipeline.terminal import say

# Each worker holds its own models, so more would cost a laptop its memory.
_MOST_WORKERS = 4


def serve(
    host: str = "127.0.0.1",
    port: int = 8000,
    api_keys: Sequence[str] = (),
    allow_private: bool = False,
    workers: int | None = None,
) -> None:
    """Answer queries until the process is interrupted. Port 0 takes any free one."""
    fetch = load_settings().fetch
    if not all(key.strip() and key.isascii() for key in api_keys):
        raise UsageError("An API key must be ASCII text, and not empty. Check --api-key.")
    if not (api_keys or is_loopback(host)):
        raise UsageError(f"Other machines could reach a server on {host!r}. Give it an --api-key.")
    if fetch.proxy and not allow_private:
        raise UsageError(
            "Behind the proxy under [fetch], the server cannot see which address a URL leads to. "
            "Have the proxy refuse private addresses, and add --allow-private."
        )
    app = create_app(fetch, api_keys, allow_private, workers or min(core_count(), _MOST_WORKERS), Limits())
    # Clients keep idle connections for 15 seconds. Closing sooner would race with their next request.
    config = uvicorn.Config(app, log_level="warning", timeout_keep_alive=75, timeout_graceful_shutdown=10)
    with _listen(host, port) as listener:
        # A reply is written in two pieces, and the second would otherwise wait 40 ms for the first's receipt.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        address = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
        say(f"Serving {address}/v1/extract. Try it in a browser at {address}/")
        uvicorn.Server(config).run([listener])


def _listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise EmodelsError(
            f"Cannot listen on {host}:{port}: {error.strerror}. Try another --host or --port."
        ) from error
