"""Sending one batch, or any number of them over a few connections."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Iterator, Mapping
from contextlib import AsyncExitStack
from functools import partial
from itertools import islice
from typing import Any

import aiohttp
from tenacity import AsyncRetrying

from emodels_pipeline.autoextract._batch import PendingQueries, Row, json_object
from emodels_pipeline.autoextract.aio.retry import RetryFactory
from emodels_pipeline.autoextract.constants import API_ENDPOINT, API_MAX_BATCH, API_TIMEOUT
from emodels_pipeline.autoextract.request import Query
from emodels_pipeline.autoextract.stats import AggStats, ResponseStats

__all__ = ["Result"]


class RequestError(aiohttp.ClientResponseError):
    """The reply's status was 400 or above."""

    def __init__(self, *args: Any, response_content: bytes = b"", **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.response_content = response_content

    def error_data(self) -> dict[str, Any]:
        """Return the reply's JSON object, or an empty one if it has none."""
        return json_object(self.response_content) or {}

    def __str__(self) -> str:
        data = self.error_data()
        return f"HTTP {self.status}: {data.get('detail') or data.get('title') or self.message}"


class Result(list[Row]):
    """A batch's results, with tenacity's statistics and those of each attempt."""

    def __init__(self, rows: list[Row], retry_stats: dict[str, Any], response_stats: list[ResponseStats]) -> None:
        super().__init__(rows)
        self.retry_stats = retry_stats
        self.response_stats = response_stats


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
    batch = PendingQueries(query, api_key, max_query_error_retries if handle_retries else 0, agg_stats)
    # A tenacity object holds the state of one call, and the caller's may be in use by others.
    policy = retrying.copy() if retrying else RetryFactory().build()
    async with AsyncExitStack() as stack:
        session = session or await stack.enter_async_context(create_session())
        send = partial(_send, batch, session, endpoint or API_ENDPOINT, {**batch.headers("aiohttp"), **(headers or {})})
        with batch.all_attempts():
            await (policy(send) if handle_retries else send())
    return Result(batch.rows, policy.statistics, batch.attempts)


async def _send(batch: PendingQueries, session: aiohttp.ClientSession, endpoint: str, headers: dict[str, str]) -> None:
    with batch.attempt() as attempt:
        async with session.post(endpoint, json=batch.pending, headers=headers) as response:
            attempt.record_headers(response.status)
            body = await response.read()
            attempt.record_body()
        if response.status >= 400:
            attempt.error = body
            raise RequestError(
                response.request_info,
                response.history,
                status=response.status,
                message=response.reason or "",
                headers=response.headers,
                response_content=body,
            )
        rows = batch.read_reply(body, endpoint)
    batch.settle(rows)


def request_parallel_as_completed(
    query: Query,
    api_key: str | None = None,
    *,
    endpoint: str | None = None,
    session: aiohttp.ClientSession | None = None,
    batch_size: int = 1,
    n_conn: int = 1,
    agg_stats: AggStats | None = None,
    max_query_error_retries: int = 0,
    headers: Mapping[str, str] | None = None,
    retrying: AsyncRetrying | None = None,
) -> Iterator[Awaitable[Result]]:
    """Return an awaitable for each batch, in the order that they finish. `query` is read as they are taken."""
    if not 1 <= batch_size <= API_MAX_BATCH or n_conn < 1:
        raise ValueError(f"batch_size must be from 1 to {API_MAX_BATCH}, and n_conn at least 1.")
    send = partial(
        request_raw,
        api_key=api_key,
        endpoint=endpoint,
        session=session,
        agg_stats=agg_stats,
        max_query_error_retries=max_query_error_retries,
        headers=headers,
        retrying=retrying,
    )
    queries = iter(query)
    return _as_completed(send, iter(lambda: list(islice(queries, batch_size)), []), n_conn)


def _as_completed(
    send: Callable[[Query], Coroutine[None, None, Result]], batches: Iterator[Query], n_conn: int
) -> Iterator[Awaitable[Result]]:
    # The semaphore matters only to a caller who takes awaitables faster than it awaits them.
    connections = asyncio.Semaphore(n_conn)
    running: set[asyncio.Task[Result]] = set()
    finished: asyncio.Queue[asyncio.Task[Result]] = asyncio.Queue()

    async def send_in_turn(batch: Query) -> Result:
        async with connections:
            return await send(batch)

    async def next_result() -> Result:
        task = await finished.get()
        running.discard(task)
        return task.result()

    owed = 0
    for batch in batches:
        task = asyncio.create_task(send_in_turn(batch))
        task.add_done_callback(finished.put_nowait)
        running.add(task)
        owed += 1
        if owed == n_conn:
            owed -= 1
            yield next_result()
    for _ in range(owed):
        yield next_result()
