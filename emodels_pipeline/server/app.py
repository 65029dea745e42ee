"""The HTTP routes, and what is refused before any query is read."""

import asyncio
import base64
import hashlib
import json
import re
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, closing
from importlib.metadata import version
from importlib.resources import files
from typing import Any

from fastapi import APIRouter, Depends, FastAPI, Request, Response
from fastapi.responses import HTMLResponse, JSONResponse
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from emodels_pipeline.autoextract._batch import Row
from emodels_pipeline.config.fetch import FetchSettings
from emodels_pipeline.server import openapi
from emodels_pipeline.server.access import check_access
from emodels_pipeline.server.answers import page_types
from emodels_pipeline.server.limits import Limits
from emodels_pipeline.server.protocol import Problem, read_request
from emodels_pipeline.server.service import Service
from emodels_pipeline.server.workers import Workers
from emodels_pipeline.sources.fetch import Downloader
from emodels_pipeline.sources.retry import RetryPolicy

_routes = APIRouter()


def create_app(fetch: FetchSettings, keys: Sequence[str], allow_private: bool, workers: int, limits: Limits) -> FastAPI:
    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        async with Downloader(fetch, RetryPolicy({}), guarded=not allow_private) as downloader:
            with closing(Workers(workers, limits.extraction_seconds)) as pool:
                app.state.service = Service(downloader, pool, limits)
                yield

    # FastAPI's own documentation pages load their scripts from a third party.
    app = FastAPI(
        title="emodels serve", version=version("emodels-pipeline"), lifespan=lifespan, docs_url=None, redoc_url=None
    )
    app.state.keys, app.state.limits, app.state.held_bytes = keys, limits, 0
    app.include_router(_routes)
    app.exception_handler(Problem)(_refuse)
    app.exception_handler(404)(_refuse_path)
    app.exception_handler(405)(_refuse_method)
    return app


async def _refuse(request: Request, problem: Problem) -> Response:
    # A challenge makes a browser open its own password box over our page.
    challenge = problem.status == 401 and "X-Requested-With" not in request.headers
    headers = {"WWW-Authenticate": 'Basic realm="emodels"'} if challenge else {}
    return JSONResponse(problem.body, problem.status, headers, "application/problem+json")


async def _refuse_path(request: Request, _: Exception) -> Response:
    return await _refuse(request, Problem("unknown-uri", "There is nothing here. Send queries to /v1/extract."))


async def _refuse_method(request: Request, error: HTTPException) -> Response:
    response = await _refuse(request, Problem("method-not-allowed", f"This route does not take {request.method}."))
    response.headers.update(error.headers or {})
    return response


@_routes.post("/v1/extract", dependencies=[Depends(check_access)], **openapi.EXTRACT)
async def extract(request: Request) -> Response:
    """Extract up to 100 pages. A page that fails has an `error` in its result, and the status is still 200."""
    if request.headers.get("Content-Type", "").partition(";")[0].strip().lower() != "application/json":
        raise Problem("unrecognized-content-type", "The request's Content-Type must be application/json.")
    try:
        async with _body(request) as body:
            rows = await _answer_all(request, read_request(body))
        return Response(json.dumps(rows, separators=(",", ":")), media_type="application/json")
    except ClientDisconnect:
        return Response(status_code=400)
    except RecursionError as error:
        raise Problem("malformed-request", "The request is nested too deeply.") from error


@asynccontextmanager
async def _body(request: Request) -> AsyncIterator[bytearray]:
    """Yield the request's body, which counts against the server's memory until the block ends."""
    state, body = request.app.state, bytearray()
    limits: Limits = state.limits
    try:
        try:
            async with asyncio.timeout(limits.request_seconds):
                async for chunk in request.stream():
                    body += chunk
                    state.held_bytes += len(chunk)
                    _check_size(len(body), state.held_bytes, limits)
        except TimeoutError:
            raise Problem("request-timeout", f"The request took over {limits.request_seconds:g} s to arrive.") from None
        yield body
    finally:
        state.held_bytes -= len(body)


def _check_size(size: int, held: int, limits: Limits) -> None:
    if size > limits.request_bytes:
        raise Problem("request-too-large", f"A request may have {limits.request_bytes:,} bytes. Send smaller batches.")
    if held > limits.held_bytes:
        raise Problem("rate-limit-exceeded", "The server holds as many requests as it can. Try again shortly.")


async def _answer_all(request: Request, queries: list[Row]) -> list[Row]:
    """Answer the queries together, and give them up if the client leaves."""
    service: Service = request.app.state.service
    rows = asyncio.gather(*map(service.answer, queries))
    # Once the body is read, the only message left to come is the disconnection.
    left = asyncio.ensure_future(request.receive())
    try:
        waits: list[asyncio.Future[Any]] = [rows, left]
        await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
        if not rows.done():
            raise ClientDisconnect
        return rows.result()
    finally:
        left.cancel()
        if rows.cancel():
            await asyncio.gather(rows, return_exceptions=True)


@_routes.get("/v1/page-types", dependencies=[Depends(check_access)])
def list_page_types() -> list[str]:
    """The built-in page types, then the datasets that have a champion."""
    return list(page_types())


@_routes.get("/health")
async def health(request: Request) -> dict[str, str | int]:
    """Answers while the server runs, with the number of queries that it holds. It needs no key."""
    return {"status": "ok", "queued": request.app.state.service.queued}


@_routes.get("/", include_in_schema=False)
def home() -> Response:
    html = files(__package__).joinpath("page.html").read_text(encoding="utf-8")
    allowed = "".join(
        f"{tag}-src 'sha256-{base64.b64encode(hashlib.sha256(code.encode()).digest()).decode()}'; "
        for tag, code in re.findall(r"<(script|style)>(.*?)</\1>", html, re.DOTALL)
    )
    policy = f"default-src 'none'; {allowed}connect-src 'self'; frame-ancestors 'none'"
    return HTMLResponse(html, headers={"Content-Security-Policy": policy})
