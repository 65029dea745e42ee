"""Sending one batch, or any number of them over a few connections."""

import asyncio
import json
import os
from collections.abc import Awaitable, Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from itertools import filterfalse, islice
from time import perf_counter
from typing import Any, TypeAlias, TypeGuard, TypeVar

import aiohttp
from tenacity import AsyncRetrying, BaseRetrying, retry_never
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
_Policy = TypeVar("_Policy", bound=BaseRetrying)

_USER_AGENT = f"emodels-pipeline/{installed_version()}"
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


class Batch:
    """Some queries over all their attempts. The two clients differ only in how they post the `pending` ones."""

    def __init__(
        self,
        query: Query,
        api_key: str | None,
        endpoint: str | None,
        handle_retries: bool = True,
        max_query_error_retries: int = 0,
        agg_stats: AggStats | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        self.pending = [entry.as_dict() if isinstance(entry, Request) else entry for entry in query]
        self._key = key = api_key or os.environ.get(ENV_VARIABLE) or os.environ.get("ZYTE_AUTOEXTRACT_KEY")
        login = {"Authorization": basic_auth_header(key, "", encoding="utf-8").decode()} if key else {}
        self.url, self.headers = endpoint or API_ENDPOINT, {"User-Agent": _USER_AGENT, **login, **(headers or {})}
        self._handle_retries, self._query_retries = handle_retries, max_query_error_retries
        self.result, self._stats, self._started = Result(), agg_stats or AggStats(), perf_counter()
        self.result.response_stats = []

    @contextmanager
    def all_attempts(self, policy: _Policy) -> Iterator[_Policy]:
        """Count the outcome. Once every query has a result, a retry that fails leaves those results standing."""
        # A tenacity object holds the state of one call, and the caller's may be in use by others.
        policy = policy.copy() if self._handle_retries else policy.copy(retry=retry_never)
        self._stats.n_input_queries += len(self.pending)
        try:
            yield policy
        except Exception as error:
            if not self.result:
                self._stats.n_fatal_errors += 1
                if not self._key and any(timing.status == 401 for timing in self.result.response_stats):
                    raise NoApiKey(_NO_KEY) from error
                raise
        self._stats.n_results += 1
        self._stats.n_extracted_queries += sum("error" not in row for row in self.result)
        self.result.retry_stats = policy.statistics

    @contextmanager
    def attempt(self) -> Iterator[ResponseStats]:
        """Count the attempt that the block makes, and then ask for another if some queries are worth it."""
        self.result.response_stats.append(timing := ResponseStats(perf_counter() - self._started))
        self._stats.n_attempts += 1
        try:
            yield timing
        except Exception as error:
            timing.error = timing.error or error
            self._stats.n_429 += timing.status == 429
            self._stats.n_errors += timing.status != 429
            raise
        finally:
            self._stats.time_connect_stats.push(timing.time_connect)
            self._stats.time_total_stats.push(timing.time_total)
        if self.pending and self._query_retries > 0:
            self._query_retries -= 1
            raise QueriesFailed([str(row["error"]) for row in filter(is_retriable, self.result)])

    def settle(self, reply: bytes) -> None:
        """Keep a reply's results in place of the failures that they answer."""
        rows = parsed_json(reply)
        if not (isinstance(rows, list) and len(rows) == len(self.pending) and all(map(is_row, rows))):
            raise EmodelsError(f"{self.url} did not answer with one result for each query. Check the endpoint.")
        self._stats.n_query_responses += len(rows)
        self._stats.n_billable_query_responses += sum(map(is_billable, rows))
        self.result[:] = [*filterfalse(is_retriable, self.result), *rows]
        self.pending = [row["query"]["userQuery"] for row in filter(is_retriable, rows)]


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
    session: aiohttp.ClientSession | None = None,
    retrying: AsyncRetrying | None = None,
    **options: Any,
) -> Result:
    """Send up to 100 queries, and return a result for each, in any order. The `options` are those of `Batch`."""
    batch = Batch(query, api_key, endpoint, **options)
    async with nullcontext(session) if session else create_session() as client:
        with batch.all_attempts(retrying or RetryFactory().build()) as policy:
            await policy(_post, client, batch)
    return batch.result


async def _post(session: aiohttp.ClientSession, batch: Batch) -> None:
    with batch.attempt() as timing:
        started = perf_counter()
        async with session.post(batch.url, json=batch.pending, headers=batch.headers) as response:
            timing.status, timing.time_connect = response.status, perf_counter() - started
            body = await response.read()
        timing.time_total = perf_counter() - started
        timing.time_read = timing.time_total - timing.time_connect
        if response.status >= 400:
            timing.error = body
            reply = {"status": response.status, "message": response.reason or "", "headers": response.headers}
            raise RequestError(response.request_info, response.history, response_content=body, **reply)
        batch.settle(body)


def request_parallel_as_completed(
    query: Query, api_key: str | None = None, *, batch_size: int = 1, n_conn: int = 1, **options: Any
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
