"""Reading pages in processes of their own, so that one which hangs or crashes a worker fails only its query."""

import asyncio
from bisect import bisect
from collections.abc import Callable, Sequence
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass
from functools import cached_property, lru_cache
from heapq import nlargest
from itertools import accumulate, islice
from statistics import mean
from typing import Any, NamedTuple, TypeAlias

from emodels_pipeline.apps.server.errors import QueryError
from emodels_pipeline.document import Document, Page, Result
from emodels_pipeline.errors import EmodelsError
from emodels_pipeline.extraction import Extractor
from emodels_pipeline.extraction.proofs import confidence_of
from emodels_pipeline.fields.field import Field
from emodels_pipeline.fields.schema import Schema
from emodels_pipeline.models.page_types import PAGE_TYPES
from emodels_pipeline.processes import Pool
from emodels_pipeline.sources.rendering import EMPTY_SHELL, is_empty_shell

Json: TypeAlias = dict[str, Any]
Attributes: TypeAlias = tuple[tuple[str, Field], ...]
# A protocol's fields for a page, and whether that shows an item.
Shaped: TypeAlias = tuple[Json, bool]

# In place of a page type: the page's main list, whatever its rows are. No dataset can have this name.
RECORDS = "@records"
# The trip to a worker costs a third of what reading a small page does, so those that wait go together.
_BATCH_PAGES = 8
_BATCH_BYTES = 2**15


@dataclass(frozen=True)
class ExtractedPage:
    """What was read, for a protocol to put in its own shape. `version` is a champion's, and None for a page type."""

    document: Document
    result: Result
    shows_item: bool
    version: int | None
    attributes: Json

    @property
    def item(self) -> Json:
        """A model's item gets a page type's form. Half of its fields may be optional, so the better half counts."""
        if self.version is None:
            return dict(self.result.item)
        confidences = [confidence_of(self.result, name) for name in self.result.item]
        better_half = nlargest((len(confidences) + 1) // 2, confidences)
        values = {name: value for name, value in self.result.item.items() if value}
        return {"url": self.result.url, **values, "probability": round(mean(better_half or [0.0]), 4)}

    @cached_property
    def warning(self) -> Json:
        """The field that tells a client of a page that needs a browser."""
        return {"warning": f"The page {EMPTY_SHELL}"} if not self.shows_item and is_empty_shell(self.document) else {}


class Job(NamedTuple):
    """What to read in a page. `attributes` are fields to find besides the page type's. `shape` must pickle."""

    page_type: str
    shape: Callable[[ExtractedPage], Json]
    attributes: Attributes = ()
    version: int | None = None


def _run_all(batch: Sequence[tuple[Job, Page | None]]) -> list[Shaped | QueryError]:
    """This runs in a worker. A job with no page only loads what it needs."""
    return [_run(job, page) for job, page in batch]


def _run(job: Job, page: Page | None) -> Shaped | QueryError:
    try:
        extractor = _extractor(job.page_type, job.version)
        finder = _attribute_finder(job.attributes) if job.attributes else None
        if page is None:
            return {}, False
        reading = extractor.read(document := Document(page))
        if reading.result.error is not None:
            return QueryError("unreadable", reading.result.error)
        attributes = finder.extract(document).item if finder else {}
        extraction = ExtractedPage(document, reading.result, reading.is_item, job.version, attributes)
        return job.shape(extraction), reading.is_item
    except Exception as error:
        return QueryError("extraction", str(error) if isinstance(error, EmodelsError) else repr(error))


@lru_cache(maxsize=len(PAGE_TYPES) + 8)
def _extractor(page_type: str, version: int | None) -> Extractor:
    if page_type == RECORDS:
        return Extractor.for_records(wrappers=False)
    return Extractor.for_page_type(page_type) if version is None else Extractor.load(page_type)


@lru_cache(maxsize=8)
def _attribute_finder(attributes: Attributes) -> Extractor:
    return Extractor.for_schema(Schema(dict(attributes)), wrappers=False)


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
        self._pool = self._pool or Pool(_run_all, 1, fork=False)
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
