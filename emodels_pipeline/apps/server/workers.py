"""Reading pages in processes of their own, so that one which hangs or crashes a worker fails only its query."""

import asyncio
from bisect import bisect
from collections.abc import Sequence
from concurrent.futures.process import BrokenProcessPool
from itertools import accumulate, islice
from typing import Any

from emodels_pipeline.apps.server.errors import QueryError
from emodels_pipeline.apps.server.jobs import Job, Shaped, run_all
from emodels_pipeline.document import Page
from emodels_pipeline.processes import Pool

# The trip to a worker costs a third of what reading a small page does, so those that wait go together.
_BATCH_PAGES = 8
_BATCH_BYTES = 2**15


class _Worker:
    """A pool of one process, so that killing it costs no other worker's query. It starts on first use."""

    def __init__(self, seconds: float) -> None:
        self.losses = 0
        self._seconds = seconds
        self._pool: Pool[Any, list[Shaped | QueryError]] | None = None
        self._loaded: set[object] = set()

    async def answer(self, batch: Sequence[tuple[Job, Page]], may_retry: bool = True) -> list[Shaped | QueryError]:
        try:
            return await self._run(batch)
        except (TimeoutError, BrokenProcessPool) as error:
            self.losses += 1
            self.stop()
            if len(batch) > 1:
                return [(await self.answer([alone]))[0] for alone in batch]
            if isinstance(error, TimeoutError):
                return [QueryError("deadline", f"Reading the page took more than {self._seconds:g} seconds.")]
            if may_retry:
                return await self.answer(batch, may_retry=False)
            return [QueryError("extraction", "2 workers died on this page, perhaps for lack of memory.")]
        except OSError as error:
            return [QueryError("extraction", f"A worker cannot be started: {error}.") for _ in batch]

    async def _run(self, batch: Sequence[tuple[Job, Page]]) -> list[Shaped | QueryError]:
        self._pool = self._pool or Pool(run_all, 1, fork=False)
        # Loading a model may mean downloading it, so the pages' time starts after that.
        for job, _ in batch:
            if (models := (job.page_type, job.version, bool(job.attributes))) not in self._loaded:
                await asyncio.wrap_future(self._pool.submit([(job, None)]))
                self._loaded.add(models)
        return await asyncio.wait_for(asyncio.wrap_future(self._pool.submit(batch)), self._seconds)

    def stop(self) -> None:
        if self._pool:
            self._pool.kill()
        self._pool, self._loaded = None, set()


class WorkerPool:
    """They start only under load, since each holds its own copy of the models."""

    def __init__(self, count: int, seconds: float) -> None:
        self.workers = [_Worker(seconds) for _ in range(count)]
        self._busy: dict[_Worker, asyncio.Task[None]] = {}
        self._waiting: dict[asyncio.Future[Shaped | QueryError], tuple[Job, Page]] = {}

    async def extract(self, job: Job, page: Page) -> Shaped:
        promise: asyncio.Future[Shaped | QueryError] = asyncio.Future()
        self._waiting[promise] = job, page
        if idle := next((worker for worker in self.workers if worker not in self._busy), None):
            self._busy[idle] = asyncio.create_task(self._keep_busy(idle))
        try:
            if isinstance(answer := await promise, QueryError):
                raise answer
            return answer
        finally:
            # Its client may have left.
            self._waiting.pop(promise, None)

    async def _keep_busy(self, worker: _Worker) -> None:
        try:
            while self._waiting:
                promises = list(islice(self._waiting, _BATCH_PAGES))
                sizes = list(accumulate(len(self._waiting[promise][1].body) for promise in promises))
                del promises[max(bisect(sizes, _BATCH_BYTES), 1) :]
                answers = await worker.answer(list(map(self._waiting.pop, promises)))
                for promise, answer in zip(promises, answers, strict=True):
                    if not promise.cancelled():
                        promise.set_result(answer)
        finally:
            del self._busy[worker]

    def close(self) -> None:
        for task in self._busy.values():
            task.cancel()
        for worker in self.workers:
            worker.stop()
