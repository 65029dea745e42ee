"""The application, what it refuses, and serving it on loopback."""

import socket
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles
from starlette.middleware.trustedhost import TrustedHostMiddleware

from emodels_pipeline.apps.review import new_target, saved_page, tables
from emodels_pipeline.apps.review.project import Project
from emodels_pipeline.errors import EmodelsError, UsageError, disk_fault
from emodels_pipeline.terminal import say

_HOST = "127.0.0.1"
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; base-uri 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


def create_app(folder: Path) -> FastAPI:
    """`folder` holds `emodels.toml`."""
    app = FastAPI(openapi_url=None)
    app.state.project = Project(folder)
    app.middleware("http")(_guard)
    # A web site can point a name of its own at 127.0.0.1, and would then be this page's origin.
    app.add_middleware(TrustedHostMiddleware, allowed_hosts=[_HOST, "localhost"])
    app.exception_handler(EmodelsError)(_refuse)
    app.exception_handler(OSError)(_refuse)
    app.get("/api/overview")(_overview)
    for routes in (saved_page.routes, new_target.routes, tables.routes):
        app.include_router(routes)
    app.mount("/", StaticFiles(directory=Path(__file__).with_name("static"), html=True))
    return app


def serve(port: int = 3001, *, project: Path = Path()) -> None:
    """Serve until the process is interrupted. Port 0 takes any free one."""
    app = create_app(project)
    app.state.project.settings()
    try:
        listener = socket.create_server((_HOST, port))
    except OSError as error:
        raise EmodelsError(f"Port {port} cannot be used: {error.strerror}. Choose another with --port.") from error
    with listener:
        say(f"Review your items at http://{_HOST}:{listener.getsockname()[1]}/ until you press Ctrl-C.")
        uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])


def _overview(project: tables.CurrentProject) -> dict[str, Any]:
    return project.overview()


async def _guard(request: Request, answer: Callable[[Request], Awaitable[Response]]) -> Response:
    """Browsers name the origin of every write, so one that has none comes from a program on this machine."""
    own = f"http://{request.headers['Host']}"
    if request.method not in ("GET", "HEAD") and request.headers.get("Origin", own) != own:
        return JSONResponse({"detail": "Only the review page itself may change anything."}, 403)
    response = await answer(request)
    for name, value in _HEADERS.items():
        response.headers.setdefault(name, value)
    return response


async def _refuse(_: Request, error: Exception) -> Response:
    return JSONResponse({"detail": disk_fault(error) or str(error)}, 400 if isinstance(error, UsageError) else 409)
