"""The files that a browser loads. They hold no data, so both commands serve them."""

from pathlib import Path
from typing import Literal

from fastapi import FastAPI, Response
from fastapi.responses import HTMLResponse
from fastapi.staticfiles import StaticFiles

_STATIC = Path(__file__).with_name("static")
_PAGE_POLICY = "default-src 'self'; img-src data:; base-uri 'none'; frame-ancestors 'none'"
_FRAME_POLICY = "sandbox allow-same-origin; default-src 'none'; form-action 'none'; frame-ancestors 'self'"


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
