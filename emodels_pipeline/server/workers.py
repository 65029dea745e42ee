"""Extraction in processes of its own, so that a page which hangs or crashes one fails only its query."""

import asyncio
from concurrent.futures.process import BrokenProcessPool

from emodels_pipeline.autoextract._batch import Row
from emodels_pipeline.errors import EmodelsError
from emodels_pipeline.processes import Pool
from emodels_pipeline.server.answers import Job, answer, load_extractor
from emodels_pipeline.server.protocol import QueryError


def _outcome(job: Job, load_only: bool) -> Row:
    try:
        extractor = load_extractor(job.query.pageType, job.version)
        return {} if load_only else answer(extractor, job)
    except QueryError:
        raise
    except Exception as error:
        raise QueryError("Extraction failed", str(error) if isinstance(error, EmodelsError) else repr(error)) from None


class _Worker:
    """A pool of one process, so that killing it costs no other query. It starts on first use."""

    def __init__(self) -> None:
        self._pool: Pool[[Job, bool], Row] | None = None
        self._loaded: set[object] = set()

    async def run(self, job: Job, seconds: float) -> Row:
        self._pool = self._pool or Pool(_outcome, 1, fork=False)
        try:
            # Loading a model may mean downloading it, so a page's time starts after that.
            if (key := (job.query.pageType, job.version)) not in self._loaded:
                await asyncio.wrap_future(self._pool.submit(job, True))
                self._loaded.add(key)
            return await asyncio.wait_for(asyncio.wrap_future(self._pool.submit(job, False)), seconds)
        except (TimeoutError, BrokenProcessPool):
            self.stop()
            raise

    def stop(self) -> None:
        if self._pool:
            self._pool.kill()
        self._pool = None
        self._loaded.clear()


class Workers:
    """They start only under load, since each holds its own copy of the models."""

    def __init__(self, count: int, seconds: float) -> None:
        self._seconds = seconds
        self._all = [_Worker() for _ in range(count)]
        self._idle: asyncio.LifoQueue[_Worker] = asyncio.LifoQueue()
        for worker in self._all:
            self._idle.put_nowait(worker)

    async def extract(self, job: Job) -> Row:
        worker = await self._idle.get()
        # A worker stays busy with its page even if the client has left.
        return await asyncio.shield(self._run(worker, job))

    async def _run(self, worker: _Worker, job: Job) -> Row:
        try:
            for _ in range(2):
                try:
                    return await worker.run(job, self._seconds)
                except BrokenProcessPool:
                    continue
            raise QueryError("Extraction failed", "Two workers died on this page, perhaps for lack of memory.")
        except TimeoutError:
            raise QueryError("query timed out", f"Reading the page took more than {self._seconds:g} seconds.") from None
        finally:
            self._idle.put_nowait(worker)

    def close(self) -> None:
        for worker in self._all:
            worker.stop()
