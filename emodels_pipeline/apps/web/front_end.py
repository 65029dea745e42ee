"""What `review` and `serve` share: a socket, and the files that a browser loads, which hold no data."""

import socket
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from fastapi import FastAPI, Response
from fastapi.responses import HTMLResponse
from fastapi.staticfiles import StaticFiles

from emodels_pipeline.errors import EmodelsError

LOOPBACK = "127.0.0.1"

_STATIC = Path(__file__).with_name("static")
_PAGE_POLICY = "default-src 'self'; img-src data:; base-uri 'none'; frame-ancestors 'none'"
_FRAME_POLICY = "sandbox allow-same-origin; default-src 'none'; form-action 'none'; frame-ancestors 'self'"


@contextmanager
def listening(host: str, port: int, option: str = "--port") -> Iterator[tuple[socket.socket, str]]:
    """Yield a socket and its URL. Port 0 takes any free one."""
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        cause = str(error.strerror).partition(" (")[0]
        raise EmodelsError(f"Cannot listen on {host}:{port}: {cause}. Choose another with {option}.") from error
    with listener:
        # A reply is written in two pieces, and the second would otherwise wait 40 ms for the first's receipt.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        yield listener, f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"


def add_front_end(app: FastAPI, command: Literal["review", "serve"]) -> None:
    page = (_STATIC / "index.html").read_text(encoding="utf-8").format(command=command)
    headers = {"Content-Security-Policy": _PAGE_POLICY}
    app.get("/", include_in_schema=False)(lambda: HTMLResponse(page, headers=headers))
    app.get("/frame", include_in_schema=False)(_frame)
    app.mount("/static", StaticFiles(directory=_STATIC))


def _frame(remote: bool = False) -> Response:
    """The empty document in which a saved page is built. If `remote`, it may load styles, images and fonts."""
    sources = "data: http: https:" if remote else "data:"
    policy = f"{_FRAME_POLICY}; style-src 'unsafe-inline' {sources}; img-src {sources}; font-src {sources}"
    headers = {"Content-Security-Policy": policy, "Referrer-Policy": "no-referrer", "X-DNS-Prefetch-Control": "off"}
    return HTMLResponse("<!doctype html><title>Saved page</title>", headers=headers)
