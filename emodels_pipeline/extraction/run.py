"""One pass over a stream of pages: in order, in flat memory, and the same on any number of workers."""

from collections import Counter, deque
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeAlias

from emodels_pipeline.document import Document, Page, Result
from emodels_pipeline.errors import UsageError
from emodels_pipeline.extraction.batch import VOTE_PAGES, WINDOW_PAGES, Batch, Outcome, Reader, Reading, groups
from emodels_pipeline.extraction.drift import Drift, DriftMonitor
from emodels_pipeline.extraction.stored import WrapperStore
from emodels_pipeline.extraction.template import Template
from emodels_pipeline.processes import in_processes
from emodels_pipeline.sources import Failure

_BATCHES_PER_PROCESS, _BATCHES_PER_CLUSTER = 4, 16


class Task(NamedTuple):
    """A batch that a worker was given. Whatever has no task, or no result, is read in this process."""

    result: Callable[[], Outcome | None]
    cancel: Callable[[], object]


Submit: TypeAlias = Callable[[Sequence[Page], tuple[Template, ...], int | None], Task | Future[Outcome] | None]
# A number of processes on this machine, or a cluster.
Workers: TypeAlias = int | AbstractContextManager[Submit]


@dataclass
class _Job:
    site: str
    documents: Sequence[Document]
    position: int | None
    expected: Container[str] | None
    task: Task | Future[Outcome] | None = None
    readings: list[Reading] | None = None


class Run:
    """Iterate over it, once, for a `Reading` of each page. Afterwards it holds what it noticed and learned.

    A site's batch needs the templates that the batch before it leaves. Those seldom change, so later batches are
    started on the present ones, and started again if they do.
    """

    def __init__(
        self,
        reader: Reader,
        store: WrapperStore | None,
        pages: Iterable[Page | Failure],
        workers: Workers,
        saving: bool,
    ) -> None:
        if isinstance(workers, int) and workers < 1:
            raise UsageError(f"The number of workers must be at least 1, not {workers}.")
        self._reader, self._store = reader, store
        self._teaches = saving or not reader.teaches_only_to_save
        self._templates: dict[str, tuple[Template, ...]] = {}
        self._positions: Counter[str] = Counter()
        self._monitor = DriftMonitor()
        self._submit: Submit | None = None
        self._jobs: deque[_Job] = deque()
        self._held: list[Result] = []
        self._readings = self._read(pages, workers)

    def __iter__(self) -> Iterator[Reading]:
        return self._readings

    @property
    def drifts(self) -> list[Drift]:
        """The wrappers that have broken on the pages read so far."""
        return list(self._monitor.drifts(self._templates))

    @contextmanager
    def using(self, workers: Workers) -> Iterator[None]:
        """Have these workers read the batches that are started in the block."""
        pool: AbstractContextManager[Submit | None] = nullcontext()
        if workers != 1:
            pool = in_processes(self._reader.read_sent, workers) if isinstance(workers, int) else workers
        with pool as self._submit:
            yield
        self._submit = None

    def start_batch(
        self, documents: Sequence[Document], expected: Container[str] | None = None
    ) -> Callable[[], list[Reading]]:
        """Add some pages of one site to the run, and return a function that waits for their readings.

        Given the URLs that are `expected` to show an item, no other page that shows none counts towards drift.
        """
        site = documents[0].page.site if self._reader.votes else ""
        job = _Job(site, documents, self._positions[site] if self._teaches else None, expected)
        if self._store:
            if not self._positions[site] and (stored := self._store.load(site)):
                self._templates[site] = stored
            self._positions[site] += len(documents)
        # A site's first batch nearly always changes its templates, so it is waited for.
        if not (job.position and any(other.site == site and other.position == 0 for other in self._jobs)):
            self._start(job)
        self._jobs.append(job)
        return partial(self._wait_for, job)

    def save_wrappers(self) -> list[Path]:
        """Store what was learned and noticed for each named site, and return the wrapper files that are new."""
        if self._store is None:
            raise UsageError("Only a model stores wrappers, and only while wrappers are in use.")
        drifts, new = self.drifts, []
        for site in filter(None, self._templates):
            new += self._store.save(site, self._templates[site], [drift for drift in drifts if drift.site == site])
        return new

    def _read(self, pages: Iterable[Page | Failure], workers: Workers) -> Iterator[Reading]:
        started: deque[tuple[dict[int, Document], Callable[[], list[Reading]]]] = deque()
        ready: dict[int, Reading] = {}
        turn = 0

        def in_order(most_started: int) -> Iterator[Reading]:
            nonlocal turn
            while turn in ready or (started and (len(started) > most_started or len(ready) > WINDOW_PAGES)):
                if turn in ready:
                    yield ready.pop(turn)
                    turn += 1
                else:
                    documents, wait = started.popleft()
                    ready.update(zip(documents, wait(), strict=True))
                    for document in documents.values():
                        document.drop_derived()

        ahead = _BATCHES_PER_PROCESS * workers if isinstance(workers, int) else _BATCHES_PER_CLUSTER
        with self.using(workers):
            for entry in groups(pages, self._reader.batch_pages if self._teaches else VOTE_PAGES, self._reader.votes):
                if isinstance(entry, dict):
                    documents = {index: Document(page) for index, page in entry.items()}
                    started.append((documents, self.start_batch(list(documents.values()))))
                else:
                    index, failure = entry
                    ready[index] = Reading(Result(failure.url, error=failure.message))
                yield from in_order(ahead if self._submit else 0)
            yield from in_order(0)

    def _start(self, job: _Job) -> None:
        if job.task:
            job.task.cancel()
        pages = [document.page for document in job.documents]
        job.task = self._submit(pages, self._templates.get(job.site, ()), job.position) if self._submit else None

    def _wait_for(self, job: _Job) -> list[Reading]:
        while job.readings is None:
            self._finish(self._jobs.popleft())
        return job.readings

    def _finish(self, job: _Job) -> None:
        self._held, before = [], self._templates.get(job.site, ())
        outcome = job.task.result() if job.task else None
        job.readings, templates = outcome or self._reader.read(Batch(job.documents, before, job.position, self._held))
        for reading in job.readings:
            if job.expected is None or reading.is_item or reading.result.url in job.expected:
                self._monitor.see(job.site, reading)
        if templates != before:
            self._templates[job.site] = templates
        for later in self._jobs:
            if later.site == job.site and (templates != before or (job.position == 0 and later.position)):
                self._start(later)
