"""Sending one batch, or any number of them over a few connections."""

import asyncio
import json
import os
from collections.abc import Awaitable, Iterator, Mapping
from contextlib import nullcontext, suppress
from itertools import filterfalse, islice
from time import perf_counter
from typing import Any, TypeAlias, TypeGuard

import aiohttp
from tenacity import AsyncRetrying, retry_never
from w3lib.http import basic_auth_header

from emodels_pipeline.autoextract.aio.retry import QueriesFailed, RetryFactory, is_billable, is_retriable
from emodels_pipeline.autoextract.apikey import NoApiKey
from emodels_pipeline.autoextract.constants import API_ENDPOINT, API_MAX_BATCH, API_TIMEOUT, ENV_VARIABLE
from emodels_pipeline.autoextract.request import Query, Request
from emodels_pipeline.autoextract.stats import AggStats, ResponseStats
from emodels_pipeline.config.environment import installed_version
from emodels_pipeline.errors import EmodelsError

__all__ = ["Result"]

Row: TypeAlias = dict[str, Any]

_USER_AGENT = f"emodels-pipeline/{installed_version()} aiohttp/{aiohttp.__version__}"
_NO_KEY = f"The server needs an API key. Pass api_key or --api-key, or set {ENV_VARIABLE}."


def parsed_json(text: str | bytes) -> Any:
    """Return None for what is not JSON."""
    with suppress(ValueError, RecursionError):
        return json.loads(text)


def is_row(row: object) -> TypeGuard[Row]:
    return isinstance(row, dict) and isinstance(row.get("query"), dict) and "userQuery" in row["query"]


class RequestError(aiohttp.ClientResponseError):
    """The reply's status was 400 or above."""

    def __init__(self, *args: Any, response_content: bytes = b"", **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.response_content = response_content

    def error_data(self) -> dict[str, Any]:
        """Return the reply's JSON object, or an empty one if it has none."""
        return data if isinstance(data := parsed_json(self.response_content), dict) else {}

    def __str__(self) -> str:
        data = self.error_data()
        return f"HTTP {self.status}: {data.get('detail') or data.get('title') or self.message}"


class Result(list[Row]):
    """A batch's results, with tenacity's statistics and those of each attempt."""

    retry_stats: dict[str, Any]
    response_stats: list[ResponseStats]


def create_session(
    connection_pool_size: int = 100, disable_cert_validation: bool = False, **kwargs: Any
) -> aiohttp.ClientSession:
    """Return a session that outwaits the server's own time limit."""
    kwargs.setdefault("timeout", aiohttp.ClientTimeout(API_TIMEOUT + 60, sock_read=API_TIMEOUT + 30, sock_connect=10))
    if "connector" not in kwargs:
        kwargs["connector"] = aiohttp.TCPConnector(limit=connection_pool_size, ssl=not disable_cert_validation)
    return aiohttp.ClientSession(**kwargs)


async def request_raw(
    query: Query,
    api_key: str | None = None,
    endpoint: str | None = None,
    *,
    handle_retries: bool = True,
    max_query_error_retries: int = 0,
    session: aiohttp.ClientSession | None = None,
    agg_stats: AggStats | None = None,
    headers: Mapping[str, str] | None = None,
    retrying: AsyncRetrying | None = None,
) -> Result:
    """Send up to 100 queries, and return a result for each, in any order. A query that failed has an `error`."""
    pending = [entry.as_dict() if isinstance(entry, Request) else entry for entry in query]
    key = api_key or os.environ.get(ENV_VARIABLE) or os.environ.get("ZYTE_AUTOEXTRACT_KEY")
    login = {"Authorization": basic_auth_header(key, "", encoding="utf-8").decode()} if key else {}
    headers = {"User-Agent": _USER_AGENT, **login, **(headers or {})}
    # A tenacity object holds the state of one call, and the caller's may be in use by others.
    policy = (retrying or RetryFactory().build()).copy() if handle_retries else AsyncRetrying(retry=retry_never)
    result, final, stats, started = Result(), list[Row](), agg_stats or AggStats(), perf_counter()
    result.response_stats, query_retries = [], max_query_error_retries if handle_retries else 0

    async def attempt(client: aiohttp.ClientSession) -> None:
        nonlocal query_retries
        result.response_stats.append(timing := ResponseStats(perf_counter() - started))
        with stats.counting(timing):
            rows = await _post(client, endpoint or API_ENDPOINT, headers, pending, timing)
        stats.n_query_responses += len(rows)
        stats.n_billable_query_responses += sum(map(is_billable, rows))
        final.extend(filterfalse(is_retriable, rows))
        failed = list(filter(is_retriable, rows))
        result[:], pending[:] = final + failed, [row["query"]["userQuery"] for row in failed]
        if failed and query_retries > 0:
            query_retries -= 1
            raise QueriesFailed([str(row["error"]) for row in failed])

    stats.n_input_queries += len(pending)
    try:
        async with nullcontext(session) if session else create_session() as client:
            await policy(attempt, client)
    except Exception as error:
        # Once every query has a result, a retry that fails leaves those results standing.
        if not result:
            stats.n_fatal_errors += 1
            if not key and isinstance(error, RequestError) and error.status == 401:
                raise NoApiKey(_NO_KEY) from error
            raise
    stats.n_results += 1
    stats.n_extracted_queries += sum("error" not in row for row in result)
    result.retry_stats = policy.statistics
    return result


async def _post(
    session: aiohttp.ClientSession, url: str, headers: Mapping[str, str], queries: list[Row], timing: ResponseStats
) -> list[Row]:
    started = perf_counter()
    async with session.post(url, json=queries, headers=headers) as response:
        timing.status, timing.time_connect = response.status, perf_counter() - started
        body = await response.read()
    timing.time_total = perf_counter() - started
    timing.time_read = timing.time_total - timing.time_connect
    if response.status >= 400:
        timing.error = body
        reply = {"status": response.status, "message": response.reason or "", "headers": response.headers}
        raise RequestError(response.request_info, response.history, response_content=body, **reply)
    rows = parsed_json(body)
    if not (isinstance(rows, list) and len(rows) == len(queries) and all(map(is_row, rows))):
        raise EmodelsError(f"{url} did not answer with one result for each query. Check the endpoint.")
    return rows


def request_parallel_as_completed(
    query: Query,
    api_key: str | None = None,
    *,
    batch_size: int = 1,
    n_conn: int = 1,
    **options: Any,
) -> Iterator[Awaitable[Result]]:
    """Return an awaitable for each batch, in the order that they finish. `query` is read as they are taken.

    The `options` are those of `request_raw`.
    """
    if not 1 <= batch_size <= API_MAX_BATCH or n_conn < 1:
        raise ValueError(f"batch_size must be from 1 to {API_MAX_BATCH}, and n_conn at least 1.")
    # The semaphore matters only to a caller who takes awaitables faster than it awaits them.
    queries, connections = iter(query), asyncio.Semaphore(n_conn)
    running: set[asyncio.Task[Result]] = set()
    finished: asyncio.Queue[asyncio.Task[Result]] = asyncio.Queue()

    async def send(batch: Query) -> Result:
        async with connections:
            return await request_raw(batch, api_key, **options)

    async def next_result() -> Result:
        running.discard(task := await finished.get())
        return task.result()

    def results() -> Iterator[Awaitable[Result]]:
        sent = 0
        while batch := list(islice(queries, batch_size)):
            running.add(task := asyncio.create_task(send(batch)))
            task.add_done_callback(finished.put_nowait)
            if (sent := sent + 1) >= n_conn:
                yield next_result()
        for _ in range(min(sent, n_conn - 1)):
            yield next_result()

    return results()
