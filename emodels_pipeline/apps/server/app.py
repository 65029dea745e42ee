"""The HTTP routes, and what is refused before any query is read."""

import asyncio
import json
from collections.abc import AsyncIterator, Callable, Coroutine, Sequence
from contextlib import asynccontextmanager, closing
from typing import Any, NoReturn

from fastapi import APIRouter, Depends, FastAPI, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from emodels_pipeline.apps.server import autoextract, page
from emodels_pipeline.apps.server.access import check_access, is_loopback
from emodels_pipeline.apps.server.errors import REFUSALS, QueryError
from emodels_pipeline.apps.server.service import Limits, Service, page_types
from emodels_pipeline.apps.server.workers import WorkerPool
from emodels_pipeline.apps.server.zyte import protocol as zyte
from emodels_pipeline.apps.server.zyte.request import ZyteRequest
from emodels_pipeline.apps.web.front_end import add_front_end
from emodels_pipeline.autoextract.constants import API_MAX_BATCH
from emodels_pipeline.config.environment import installed_version
from emodels_pipeline.config.fetch import FetchSettings, RenderMode
from emodels_pipeline.sources.fetch import Downloader

_BEFORE_JSON = b"\xef\xbb\xbf \t\r\n"
_PROBLEM_TYPE = "application/problem+json"
_PROBLEM = {
    "description": "The request is refused, or the Zyte API's one page has failed.",
    "content": {_PROBLEM_TYPE: {"schema": zyte.ProblemDetails.model_json_schema()}},
}

_routes = APIRouter()


def create_app(
    fetch: FetchSettings, keys: Sequence[str], allow_private: bool, workers: int, limits: Limits, render: RenderMode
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
    app.get("/page/types", include_in_schema=False, dependencies=[Depends(check_access)])(page.choices)
    add_front_end(app, "serve")
    app.exception_handler(QueryError)(_report)
    app.exception_handler(HTTPException)(_refuse_route)
    _describe_body_and_key(app.openapi())
    return app


def _describe_body_and_key(document: dict[str, Any]) -> None:
    """The routes read these themselves, so FastAPI's OpenAPI document lacks them."""
    one = ZyteRequest.model_json_schema(ref_template="#/components/schemas/{model}")
    query = autoextract.UserQuery.model_json_schema()
    many = {"type": "array", "minItems": 1, "maxItems": API_MAX_BATCH, "items": query}
    key = {"type": "http", "scheme": "basic", "description": "The API key as the user name, and an empty password."}
    document["components"]["schemas"] |= one.pop("$defs")
    document["components"]["securitySchemes"] = {"apiKey": key}
    extract = document["paths"]["/v1/extract"]["post"]
    extract["requestBody"] = {"required": True, "content": {"application/json": {"schema": {"oneOf": [many, one]}}}}
    extract["security"] = document["paths"]["/v1/page-types"]["get"]["security"] = [{"apiKey": []}]


async def _report(request: Request, error: QueryError) -> Response:
    """Only in the Zyte API's protocol does a page fail with its request."""
    body = zyte.problem_body(error)
    status = body["status"]
    if error.reason in REFUSALS:
        request.app.state.service.refusals.labels(error.reason).inc()
        body = body if getattr(request.state, "is_object", False) else autoextract.problem_body(error)
    # A challenge makes a browser open its own password box over our page.
    challenge = status == 401 and "X-Requested-With" not in request.headers
    headers = {"WWW-Authenticate": 'Basic realm="emodels"'} if challenge else {}
    return Response(_json(body), status, headers, _PROBLEM_TYPE)


async def _refuse_route(request: Request, error: HTTPException) -> Response:
    problem = QueryError("unknown-uri", "There is nothing here. Send queries to /v1/extract.")
    if error.status_code == 405:
        problem = QueryError("method-not-allowed", f"This route does not take {request.method}.")
    response = await _report(request, problem)
    response.headers.update(error.headers or {})
    return response


def _json(content: object) -> str:
    """Keep to ASCII, since what is echoed may hold half of a surrogate pair."""
    return json.dumps(content, separators=(",", ":"))


@_routes.post(
    "/v1/extract", response_model=list[autoextract.QueryResult] | zyte.ZyteReply, responses={"default": _PROBLEM}
)
async def extract(request: Request) -> Response:
    """One object is a request of the Zyte API. An array is up to 100 queries of AutoExtract, each failing alone."""
    # A server with no key may still have a reverse proxy before it, which then tells the client's own address.
    may_relay = bool(request.app.state.keys) or is_loopback(request.client.host if request.client else "")

    def answer(service: Service, sent: Any) -> Coroutine[Any, Any, object]:
        return zyte.answer(service, sent, may_relay) if isinstance(sent, dict) else autoextract.answer(service, sent)

    return await _respond(request, answer)


@_routes.post("/page/extract", include_in_schema=False)
async def extract_for_page(request: Request) -> Response:
    return await _respond(request, page.answer)


async def _respond(request: Request, answer: Callable[[Service, Any], Coroutine[Any, Any, object]]) -> Response:
    """The request's body counts against the server's memory until it is answered."""
    body = bytearray()
    try:
        await _receive(request, body)
        result = await _unless_client_leaves(request, answer(request.app.state.service, _parse(body)))
        return Response(_json(result), media_type="application/json")
    except ClientDisconnect:
        return Response(status_code=400)
    except RecursionError as error:
        raise QueryError("malformed-request", "The request is nested too deeply.") from error
    finally:
        request.app.state.held_bytes -= len(body)


async def _receive(request: Request, body: bytearray) -> None:
    state, limits = request.app.state, request.app.state.limits
    try:
        async with asyncio.timeout(limits.request_seconds):
            async for chunk in request.stream():
                if not body:
                    _admit(request, chunk)
                body += chunk
                state.held_bytes += len(chunk)
                if len(body) > limits.request_bytes:
                    detail = f"A request may have {limits.request_bytes:,} bytes. Send smaller batches."
                    raise QueryError("request-too-large", detail)
                if state.held_bytes > limits.held_bytes:
                    raise QueryError("rate-limit-exceeded", "The server holds all that it can. Try again shortly.")
    except TimeoutError:
        raise QueryError("request-timeout", f"The request took over {limits.request_seconds:g} s to arrive.") from None


def _admit(request: Request, first_chunk: bytes) -> None:
    """Refuse a stranger before more is read. The first chunk tells in which protocol to say so."""
    request.state.is_object = first_chunk.lstrip(_BEFORE_JSON).startswith(b"{")
    check_access(request)
    if request.headers.get("Content-Type", "").partition(";")[0].strip().lower() != "application/json":
        raise QueryError("unrecognized-content-type", "The request's Content-Type must be application/json.")


def _parse(body: bytearray) -> Any:
    def refuse(name: str) -> NoReturn:
        raise ValueError(f"{name} is not a JSON value")

    try:
        return json.loads(body, parse_constant=refuse) if body.strip() else []
    except (ValueError, RecursionError) as error:
        raise QueryError("malformed-json", f"The request is not JSON: {error}.") from error


async def _unless_client_leaves(request: Request, work: Coroutine[Any, Any, object]) -> object:
    # Once the body is read, the only message left to come is the disconnection.
    answer, left = asyncio.create_task(work), asyncio.ensure_future(request.receive())
    left.add_done_callback(lambda _: answer.cancel())
    try:
        return await answer
    except asyncio.CancelledError:
        if left.done():
            raise ClientDisconnect from None
        raise
    finally:
        left.cancel()


@_routes.get("/v1/page-types", dependencies=[Depends(check_access)])
def list_page_types() -> list[str]:
    """The built-in page types, then the datasets that have a champion."""
    return list(page_types())


@_routes.get("/health")
async def health(request: Request) -> dict[str, str | int]:
    """Answers while the server runs, with the number of queries that it holds. It needs no key."""
    return {"status": "ok", "queued": request.app.state.service.queued}


@_routes.get("/metrics", response_class=Response)
async def metrics(request: Request) -> Response:
    """Counts and times, for Prometheus. It needs no key."""
    return Response(generate_latest(request.app.state.service.metrics), media_type=CONTENT_TYPE_LATEST)
