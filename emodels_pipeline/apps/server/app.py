"""The HTTP routes, and what is refused before any query is read."""

import asyncio
import json
from collections.abc import AsyncIterator, Callable, Coroutine, Sequence
from contextlib import asynccontextmanager, closing
from typing import Any, NoReturn

from fastapi import APIRouter, FastAPI, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from emodels_pipeline.apps.server import autoextract, openapi, page
from emodels_pipeline.apps.server.access import check_access, may_relay
from emodels_pipeline.apps.server.errors import QueryError, RequestRefused
from emodels_pipeline.apps.server.jobs import Json, page_types
from emodels_pipeline.apps.server.limits import Limits
from emodels_pipeline.apps.server.service import Service
from emodels_pipeline.apps.server.workers import WorkerPool
from emodels_pipeline.apps.server.zyte import protocol as zyte
from emodels_pipeline.apps.web.front_end import add_front_end
from emodels_pipeline.config.environment import installed_version
from emodels_pipeline.config.fetch import FetchSettings, RenderMode
from emodels_pipeline.sources.fetch import Downloader

_PROBLEM_TYPE = "application/problem+json"
_BEFORE_JSON = b"\xef\xbb\xbf \t\r\n"

_routes = APIRouter()


def create_app(
    fetch: FetchSettings,
    keys: Sequence[str],
    allow_private: bool,
    workers: int,
    limits: Limits,
    render: RenderMode = "never",
) -> FastAPI:
    fetch = fetch.restricted(public_only=not allow_private)

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        async with Downloader(fetch) as downloader:
            with closing(WorkerPool(workers, limits.extraction_seconds)) as pool:
                app.state.service = Service(downloader, pool, limits, render)
                yield

    # FastAPI's own documentation pages load their scripts from a third party.
    app = FastAPI(title="emodels serve", version=installed_version(), lifespan=lifespan, docs_url=None, redoc_url=None)
    app.state.keys, app.state.limits, app.state.held_bytes = keys, limits, 0
    app.include_router(_routes)
    add_front_end(app, "serve")
    app.exception_handler(RequestRefused)(_refuse)
    app.exception_handler(QueryError)(_report_failure)
    app.exception_handler(404)(_refuse_path)
    app.exception_handler(405)(_refuse_method)
    openapi.describe(app)
    return app


async def _refuse(request: Request, problem: RequestRefused) -> Response:
    request.app.state.service.metrics.refusals.labels(problem.slug).inc()
    # A challenge makes a browser open its own password box over our page.
    challenge = problem.status == 401 and "X-Requested-With" not in request.headers
    headers = {"WWW-Authenticate": 'Basic realm="emodels"'} if challenge else {}
    protocol = zyte if getattr(request.state, "is_object", False) else autoextract
    return _json(protocol.problem_body(problem), problem.status, _PROBLEM_TYPE, headers)


async def _report_failure(_: Request, error: QueryError) -> Response:
    """Only in the Zyte API's protocol does a page fail with its request."""
    body = zyte.failure_body(error)
    return _json(body, body["status"], _PROBLEM_TYPE)


async def _refuse_path(request: Request, _: Exception) -> Response:
    return await _refuse(request, RequestRefused("unknown-uri", "There is nothing here. Send queries to /v1/extract."))


async def _refuse_method(request: Request, error: HTTPException) -> Response:
    response = await _refuse(
        request, RequestRefused("method-not-allowed", f"This route does not take {request.method}.")
    )
    response.headers.update(error.headers or {})
    return response


def _json(
    content: object, status: int = 200, media_type: str = "application/json", headers: dict[str, str] | None = None
) -> Response:
    """Keep to ASCII, since what is echoed may hold half of a surrogate pair."""
    return Response(json.dumps(content, separators=(",", ":")), status, headers, media_type)


@_routes.post("/v1/extract", **openapi.EXTRACT)
async def extract(request: Request) -> Response:
    """One object is a request of the Zyte API. An array is up to 100 queries of AutoExtract, each failing alone."""

    def answer(service: Service, sent: Any) -> Coroutine[Any, Any, object]:
        if isinstance(sent, dict):
            return zyte.answer(service, sent, may_relay(request))
        return autoextract.answer(service, sent)

    return await _respond(request, answer)


@_routes.post("/page/extract", include_in_schema=False)
async def extract_for_page(request: Request) -> Response:
    return await _respond(request, page.answer)


async def _respond(request: Request, answer: Callable[[Service, Any], Coroutine[Any, Any, object]]) -> Response:
    try:
        async with _body(request) as body:
            return _json(await _unless_client_leaves(request, answer(request.app.state.service, _parse(body))))
    except ClientDisconnect:
        return Response(status_code=400)
    except RecursionError as error:
        raise RequestRefused("malformed-request", "The request is nested too deeply.") from error


@asynccontextmanager
async def _body(request: Request) -> AsyncIterator[bytearray]:
    """Yield the request's body, which counts against the server's memory until the block ends."""
    state, body = request.app.state, bytearray()
    limits: Limits = state.limits
    try:
        try:
            async with asyncio.timeout(limits.request_seconds):
                async for chunk in request.stream():
                    if not body:
                        _admit(request, chunk)
                    body += chunk
                    state.held_bytes += len(chunk)
                    _check_size(len(body), state.held_bytes, limits)
        except TimeoutError:
            raise RequestRefused(
                "request-timeout", f"The request took over {limits.request_seconds:g} s to arrive."
            ) from None
        yield body
    finally:
        state.held_bytes -= len(body)


def _admit(request: Request, first_chunk: bytes) -> None:
    """Refuse a stranger before more is read. The first chunk tells in which protocol to say so."""
    request.state.is_object = first_chunk.lstrip(_BEFORE_JSON).startswith(b"{")
    check_access(request)
    if request.headers.get("Content-Type", "").partition(";")[0].strip().lower() != "application/json":
        raise RequestRefused("unrecognized-content-type", "The request's Content-Type must be application/json.")


def _check_size(size: int, held: int, limits: Limits) -> None:
    if size > limits.request_bytes:
        raise RequestRefused(
            "request-too-large", f"A request may have {limits.request_bytes:,} bytes. Send smaller batches."
        )
    if held > limits.held_bytes:
        raise RequestRefused("rate-limit-exceeded", "The server holds as many requests as it can. Try again shortly.")


def _parse(body: bytearray) -> Any:
    def refuse(name: str) -> NoReturn:
        raise ValueError(f"{name} is not a JSON value")

    try:
        return json.loads(body, parse_constant=refuse) if body.strip() else []
    except (ValueError, RecursionError) as error:
        raise RequestRefused("malformed-json", f"The request is not JSON: {error}.") from error


async def _unless_client_leaves(request: Request, work: Coroutine[Any, Any, object]) -> object:
    answer = asyncio.create_task(work)
    # Once the body is read, the only message left to come is the disconnection.
    left = asyncio.ensure_future(request.receive())
    try:
        waits: list[asyncio.Future[Any]] = [answer, left]
        await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
        if not answer.done():
            raise ClientDisconnect
        return answer.result()
    finally:
        left.cancel()
        if answer.cancel():
            await asyncio.gather(answer, return_exceptions=True)


@_routes.get("/v1/page-types")
def list_page_types(request: Request) -> list[str]:
    """The built-in page types, then the datasets that have a champion."""
    check_access(request)
    return list(page_types())


@_routes.get("/page/types", include_in_schema=False)
def list_page_types_for_page(request: Request) -> Json:
    check_access(request)
    return page.choices()


@_routes.get("/health")
async def health(request: Request) -> dict[str, str | int]:
    """Answers while the server runs, with the number of queries that it holds. It needs no key."""
    return {"status": "ok", "queued": request.app.state.service.queued}


@_routes.get("/metrics", response_class=Response)
async def metrics(request: Request) -> Response:
    """Counts and times, for Prometheus. It needs no key."""
    return Response(generate_latest(request.app.state.service.metrics.registry), media_type=CONTENT_TYPE_LATEST)
