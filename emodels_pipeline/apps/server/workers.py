"""Extraction in processes of its own, so that a page which hangs or crashes one fails only its query."""

import asyncio
from collections import deque
from collections.abc import Sequence
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from typing import NamedTuple

from emodels_pipeline.apps.server.errors import QueryError
from emodels_pipeline.apps.server.jobs import Job, ShapedItem, run_all
from emodels_pipeline.document import Page
from emodels_pipeline.processes import Pool

_ATTEMPTS = 2
# The trip to a worker costs a third of what reading a small page does, so those that wait go together.
_BATCH_PAGES = 8
_BATCH_BYTES = 2**15


class _Waiting(NamedTuple):
    job: Job
    page: Page
    answer: asyncio.Future[ShapedItem | QueryError]


class _Worker:
    """A pool of one process, so that killing it costs no other worker's query. It starts on first use."""

    def __init__(self, seconds: float) -> None:
        self.losses = 0
        self._seconds = seconds
        self._pool: Pool[[Sequence[tuple[Job, Page | None]]], list[ShapedItem | QueryError]] | None = None
        self._loaded: set[object] = set()

    async def answer(self, batch: list[_Waiting]) -> list[ShapedItem | QueryError]:
        if len(batch) > 1:
            with suppress(TimeoutError, BrokenProcessPool):
                return await self._run(batch)
        return [await self._answer_alone(waiting) for waiting in batch]

    async def _answer_alone(self, waiting: _Waiting) -> ShapedItem | QueryError:
        try:
            for _ in range(_ATTEMPTS):
                with suppress(BrokenProcessPool):
                    return (await self._run([waiting]))[0]
        except TimeoutError:
            return QueryError("deadline", f"Reading the page took more than {self._seconds:g} seconds.")
        except OSError as error:
            return QueryError("extraction", f"A worker cannot be started: {error}.")
        return QueryError("extraction", f"{_ATTEMPTS} workers died on this page, perhaps for lack of memory.")

    async def _run(self, batch: list[_Waiting]) -> list[ShapedItem | QueryError]:
        self._pool = self._pool or Pool(run_all, 1, fork=False)
        try:
            # Loading a model may mean downloading it, so the pages' time starts after that.
            for job, _, _ in batch:
                if (models := (job.page_type, job.version, bool(job.attributes))) not in self._loaded:
                    await asyncio.wrap_future(self._pool.submit([(job, None)]))
                    self._loaded.add(models)
            async with asyncio.timeout(self._seconds):
                return await asyncio.wrap_future(self._pool.submit([(job, page) for job, page, _ in batch]))
        except (TimeoutError, BrokenProcessPool):
            self.losses += 1
            self.stop()
            raise

    def stop(self) -> None:
        if self._pool:
            self._pool.kill()
        self._pool = None
        self._loaded.clear()


class WorkerPool:
    """They start only under load, since each holds its own copy of the models."""

    def __init__(self, count: int, seconds: float) -> None:
        self._all = [_Worker(seconds) for _ in range(count)]
        self._idle = self._all.copy()
        self._busy: dict[_Worker, asyncio.Task[None]] = {}
        self._waiting: deque[_Waiting] = deque()

    @property
    def losses(self) -> int:
        return sum(worker.losses for worker in self._all)

    async def extract(self, job: Job, page: Page) -> ShapedItem:
        waiting = _Waiting(job, page, asyncio.get_running_loop().create_future())
        self._waiting.append(waiting)
        if self._idle:
            worker = self._idle.pop()
            self._busy[worker] = asyncio.create_task(self._keep_busy(worker))
        if isinstance(answer := await waiting.answer, QueryError):
            raise answer
        return answer

    async def _keep_busy(self, worker: _Worker) -> None:
        try:
            while batch := self._next_batch():
                for waiting, answer in zip(batch, await worker.answer(batch), strict=True):
                    if not waiting.answer.cancelled():
                        waiting.answer.set_result(answer)
        finally:
            del self._busy[worker]
            self._idle.append(worker)

    def _next_batch(self) -> list[_Waiting]:
        """Pass over the pages whose clients have left."""
        batch: list[_Waiting] = []
        size = 0
        while self._waiting and len(batch) < _BATCH_PAGES:
            if batch and size + len(self._waiting[0].page.body) > _BATCH_BYTES:
                break
            if not (waiting := self._waiting.popleft()).answer.cancelled():
                batch.append(waiting)
                size += len(waiting.page.body)
        return batch

    def close(self) -> None:
        for task in self._busy.values():
            task.cancel()
        for worker in self._all:
            worker.stop()
