"""Extraction in processes of its own, so that a page which hangs or crashes one fails only its query."""

import asyncio
import multiprocessing
import os
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from queue import LifoQueue

from emodels_pipeline.autoextract._batch import Row
from emodels_pipeline.errors import EmodelsError
from emodels_pipeline.processes import follow_parent
from emodels_pipeline.server.answers import Job, answer, load_extractor
from emodels_pipeline.server.protocol import QueryError

_LOADED = "loaded"


def _work(server: Connection) -> None:
    """Answer jobs until the server ends."""
    follow_parent()
    # The workers already fill the cores. The models' libraries read this when they are loaded.
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    try:
        while True:
            server.send(_outcome(server.recv(), server))
    except (EOFError, ConnectionError):
        return


def _outcome(job: Job, server: Connection) -> Row | QueryError:
    try:
        extractor = load_extractor(job.query.pageType, job.version)
        server.send(_LOADED)
        return answer(extractor, job)
    except QueryError as error:
        return error
    except EmodelsError as error:
        return QueryError("Extraction failed", str(error))
    except Exception as error:
        return QueryError("Extraction failed", f"{type(error).__name__}: {error}")


class _Worker:
    """One process, started on first use and again after it was lost."""

    def __init__(self) -> None:
        self._process: BaseProcess | None = None

    def run(self, job: Job, seconds: float) -> Row | QueryError:
        if not (self._process and self._process.is_alive()):
            self._start()
        try:
            self._pipe.send(job)
            # Loading a model may mean downloading it, so a page's time starts after that.
            outcome: Row | QueryError | str = self._pipe.recv()
            if isinstance(outcome, str) and self._pipe.poll(seconds):
                outcome = self._pipe.recv()
        except (EOFError, OSError):
            self.stop()
            return QueryError("Extraction failed", "The worker died on this page, perhaps for lack of memory.")
        if isinstance(outcome, str):
            self.stop()
            return QueryError("query timed out", f"Reading the page took more than {seconds:g} seconds.")
        return outcome

    def _start(self) -> None:
        context = multiprocessing.get_context("spawn")
        self._pipe, theirs = context.Pipe()
        process = context.Process(target=_work, args=(theirs,), daemon=True)
        with theirs:
            process.start()
        self._process = process

    def stop(self) -> None:
        if process := self._process:
            process.kill()
            process.join()


class Workers:
    """A pool that grows only under load, since each worker holds its own copy of the models."""

    def __init__(self, count: int, seconds: float) -> None:
        self._seconds = seconds
        self._all = [_Worker() for _ in range(count)]
        self._idle: LifoQueue[_Worker] = LifoQueue()
        for worker in self._all:
            self._idle.put(worker)
        self._threads = ThreadPoolExecutor(count, "extraction")

    async def extract(self, job: Job) -> Row:
        outcome = await asyncio.get_running_loop().run_in_executor(self._threads, self._run, job)
        if isinstance(outcome, QueryError):
            raise outcome
        return outcome

    def _run(self, job: Job) -> Row | QueryError:
        worker = self._idle.get()
        try:
            return worker.run(job, self._seconds)
        finally:
            self._idle.put(worker)

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        for worker in self._all:
            worker.stop()
