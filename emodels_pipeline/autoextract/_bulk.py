"""The command line's run: a stream of queries in, one row out for each."""

import asyncio
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import islice

import aiohttp

from emodels_pipeline.autoextract._batch import ReplyError, Row
from emodels_pipeline.autoextract._files import unanswered
from emodels_pipeline.autoextract.aio import RequestError, create_session, request_raw
from emodels_pipeline.autoextract.aio.retry import fault_of, logger
from emodels_pipeline.autoextract.apikey import NoApiKey
from emodels_pipeline.autoextract.stats import AggStats
from emodels_pipeline.errors import EmodelsError

# The server refused these queries; the next ones may fare better.
_BATCH_STATUSES = (400, 413, 422)
_UNSENT_AT_ONCE = 100


@dataclass
class BulkRun:
    """Sends queries over several connections. After a failure that all would share, the rest get rows unsent."""

    endpoint: str
    api_key: str | None
    n_conn: int
    batch_size: int
    max_query_error_retries: int
    disable_cert_validation: bool
    stats: AggStats = field(default_factory=AggStats)
    stopped_by: str | None = None

    async def run(self, queries: Iterator[Row], write: Callable[[list[Row]], None]) -> None:
        reading = asyncio.Lock()

        async def next_batch() -> list[Row]:
            # The input may be a slow pipe, which must not hold up the requests in flight.
            async with reading:
                size = _UNSENT_AT_ONCE if self.stopped_by else self.batch_size
                return await asyncio.to_thread(list, islice(queries, size))

        async def work(session: aiohttp.ClientSession) -> None:
            while batch := await next_batch():
                write(await self._send(batch, session))

        async with create_session(self.n_conn, self.disable_cert_validation) as session:
            await asyncio.gather(*(work(session) for _ in range(self.n_conn)))

    async def _send(self, queries: list[Row], session: aiohttp.ClientSession) -> list[Row]:
        if self.stopped_by:
            return [unanswered(query, f"Not sent. {self.stopped_by}") for query in queries]
        try:
            return await request_raw(
                queries,
                self.api_key,
                self.endpoint,
                session=session,
                agg_stats=self.stats,
                max_query_error_retries=self.max_query_error_retries,
            )
        except (aiohttp.ClientError, TimeoutError, EmodelsError) as error:
            cause = str(error) or type(error).__name__
            if not (isinstance(error, RequestError) and error.status in _BATCH_STATUSES):
                self._stop(self._explain(error, cause))
            elif len(queries) > 1:
                # The batch may be too large, or hold one query that spoils it.
                self.stats.n_input_queries -= len(queries)
                return [row for query in queries for row in await self._send([query], session)]
            else:
                logger.error("The server refused a query. %s", cause)
            return [unanswered(query, cause) for query in queries]

    def _stop(self, reason: str) -> None:
        if not self.stopped_by:
            self.stopped_by = reason
            logger.error("Error: %s", reason)

    def _explain(self, error: Exception, cause: str) -> str:
        if isinstance(error, NoApiKey | ReplyError):
            return cause
        if isinstance(error, RequestError) and error.status in (401, 403):
            return f"{self.endpoint} refused the API key (HTTP {error.status}). Check --api-key."
        if fault_of(error) == "unreachable":
            return f"{self.endpoint} cannot be reached: {cause}. Start `emodels serve`, or check --api-endpoint."
        return f"Requests to {self.endpoint} fail ({cause}). Check the server and --api-endpoint."
