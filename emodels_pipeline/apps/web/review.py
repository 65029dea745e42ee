"""The application of `emodels review`, what it refuses, and serving it on loopback."""

from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.responses import JSONResponse
from starlette.middleware.trustedhost import TrustedHostMiddleware

from emodels_pipeline.apps.web import new_target, tables, targets
from emodels_pipeline.apps.web.front_end import LOOPBACK, add_front_end, listening
from emodels_pipeline.apps.workspace import Workspace
from emodels_pipeline.errors import EmodelsError, UsageError, disk_fault
from emodels_pipeline.models import registry
from emodels_pipeline.store.catalog import all_datasets
from emodels_pipeline.store.extracted import last_extraction
from emodels_pipeline.store.spider_history import Repair, broken_spiders
from emodels_pipeline.store.targets import all_targets
from emodels_pipeline.terminal import say

_HEADERS = {
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


def create_app(folder: Path) -> FastAPI:
    """`folder` holds `emodels.toml`."""
    app = FastAPI(openapi_url=None)
    app.state.workspace = Workspace(folder)
    app.middleware("http")(_guard)
    # A web site can point a name of its own at 127.0.0.1, and would then be this page's origin.
    app.add_middleware(TrustedHostMiddleware, allowed_hosts=[LOOPBACK, "localhost"])
    app.exception_handler(EmodelsError)(_refuse)
    app.exception_handler(OSError)(_refuse)
    app.get("/api/overview")(_overview)
    app.get("/api/spiders/{name}")(_spider)
    for routes in (new_target.routes, targets.routes, tables.routes):
        app.include_router(routes)
    add_front_end(app, "review")
    return app


def serve(port: int) -> None:
    """Serve until the process is interrupted."""
    app = create_app(Path())
    app.state.workspace.settings()
    with listening(LOOPBACK, port) as (listener, address):
        say(f"Review your items at {address}/ until you press Ctrl-C.")
        uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])


def _overview(workspace: tables.CurrentWorkspace) -> dict[str, Any]:
    settings, champions = workspace.settings(), registry.champions()
    known = sorted(all_targets(settings).items())
    return {
        "targets": [{"name": name, "url": target.url, "last": last_extraction(name)} for name, target in known],
        "datasets": [{"name": name, "champion": champions.get(name)} for name in all_datasets(settings)],
        "spiders": [{"name": name, "faults": list(map(str, breaks))} for name, breaks in broken_spiders().items()],
    }


def _spider(name: str) -> dict[str, Any]:
    """A patch that was proposed for other breaks is not shown."""
    breaks = broken_spiders().get(name, [])
    repair = Repair.of(name) if breaks else None
    return {
        "faults": [{"text": str(found), "examples": found.examples} for found in breaks],
        "repair": repair if repair and list(map(str, repair.breaks)) == list(map(str, breaks)) else None,
    }


async def _guard(request: Request, answer: Callable[[Request], Awaitable[Response]]) -> Response:
    """Browsers name the origin of every write, so one that has none comes from a program on this machine."""
    own = f"http://{request.headers['Host']}"
    if request.method not in ("GET", "HEAD") and request.headers.get("Origin", own) != own:
        return JSONResponse({"detail": "Only the review page itself may change anything."}, 403)
    response = await answer(request)
    response.headers.update(_HEADERS)
    return response


async def _refuse(_: Request, error: Exception) -> Response:
    return JSONResponse({"detail": disk_fault(error) or str(error)}, 400 if isinstance(error, UsageError) else 409)
