"""One pass over a stream of pages: in order, in flat memory, and the same on any number of workers."""

from collections import Counter, deque
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from emodels_pipeline.document import Document, Page, Result
from emodels_pipeline.errors import UsageError
from emodels_pipeline.extraction.batch import Reader, Reading
from emodels_pipeline.extraction.drift import Drift, DriftMonitor
from emodels_pipeline.extraction.grouping import VOTE_PAGES, WINDOW_PAGES, Group, groups
from emodels_pipeline.extraction.stored import WrapperStore
from emodels_pipeline.extraction.template import Template
from emodels_pipeline.extraction.workers import Task, Workers, batches_ahead, in_this_process, pool
from emodels_pipeline.sources import Failure


@dataclass
class _Job:
    site: str
    documents: Sequence[Document]
    position: int
    expected: Container[str] | None
    task: Task | None = None
    readings: list[Reading] | None = None


class Run:
    """Iterate over it, once, for a `Reading` of each page. Afterwards it holds what it noticed and learned.

    A site's batch needs the templates that the batch before it leaves. Those seldom change, so later batches are
    started on the present ones, and started again if they do. Unless it `teaches`, a run only uses stored ones.
    """

    def __init__(
        self,
        reader: Reader,
        store: WrapperStore | None,
        pages: Iterable[Page | Failure],
        workers: Workers,
        *,
        teaches: bool = True,
    ) -> None:
        if isinstance(workers, int) and workers < 1:
            raise UsageError(f"The number of workers must be at least 1, not {workers}.")
        self._reader = reader
        self._store = store
        self._teaches = teaches
        self._templates: dict[str, tuple[Template, ...]] = {}
        self._positions: Counter[str] = Counter()
        self._monitor = DriftMonitor()
        self._submit = in_this_process(reader)
        self._jobs: deque[_Job] = deque()
        self._ready: dict[int, Reading] = {}
        self._next = 0
        self._held: Sequence[Result] = ()
        self._readings = self._read(pages, workers)

    def __iter__(self) -> Iterator[Reading]:
        return self._readings

    @property
    def drifts(self) -> list[Drift]:
        """The wrappers that have broken on the pages read so far."""
        return self._monitor.drifts(self._templates)

    @property
    def can_save(self) -> bool:
        return self._store is not None

    @contextmanager
    def using(self, workers: Workers) -> Iterator[None]:
        """Have these workers read the batches that are started in the block."""
        before = self._submit
        try:
            with pool(self._reader, workers) as self._submit:
                yield
        finally:
            self._submit = before

    def start_batch(
        self, documents: Sequence[Document], expected: Container[str] | None = None
    ) -> Callable[[], list[Reading]]:
        """Add some pages of one site to the run, and return a function that waits for their readings.

        Given the URLs that are `expected` to show an item, no other page that shows none counts towards drift.
        """
        site = documents[0].page.site if self._reader.votes else ""
        job = _Job(site, documents, self._advance(site, len(documents)), expected)
        # A site's first batch nearly always changes its templates, so it is waited for.
        may_change = self._teaches and self._reader.learns
        if not (may_change and any(other.site == site and other.position == 0 for other in self._jobs)):
            self._start(job)
        self._jobs.append(job)
        return partial(self._wait_for, job)

    def save_wrappers(self) -> list[Path]:
        """Store what was learned and noticed for each named site, and return the wrapper files that are new."""
        if self._store is None:
            raise UsageError("Only a model stores wrappers, and only while wrappers are in use.")
        drifts = self.drifts
        return [
            path
            for site, templates in self._templates.items()
            if site
            for path in self._store.save(site, templates, [drift for drift in drifts if drift.site == site])
        ]

    def _read(self, pages: Iterable[Page | Failure], workers: Workers) -> Iterator[Reading]:
        started: deque[tuple[list[int], Callable[[], list[Reading]]]] = deque()

        def finish_first() -> Iterator[Reading]:
            indexes, wait = started.popleft()
            self._ready.update(zip(indexes, wait(), strict=True))
            return self._in_order()

        size = self._reader.batch_pages if self._teaches else VOTE_PAGES
        with self.using(workers):
            for entry in groups(pages, size, self._reader.votes):
                if isinstance(entry, Group):
                    started.append((entry.indexes, self.start_batch([Document(page) for page in entry.pages])))
                else:
                    index, failure = entry
                    self._ready[index] = Reading(Result(failure.url, error=failure.message))
                yield from self._in_order()
                while started and (len(started) > batches_ahead(workers) or len(self._ready) > WINDOW_PAGES):
                    yield from finish_first()
            while started:
                yield from finish_first()

    def _in_order(self) -> Iterator[Reading]:
        while self._next in self._ready:
            self._next += 1
            yield self._ready.pop(self._next - 1)

    def _advance(self, site: str, count: int) -> int:
        """Return how many of a site's pages came before these. Its first ones load its stored templates."""
        position = self._positions[site]
        if self._reader.learns:
            self._positions[site] += count
            if position == 0 and self._store and (stored := self._store.load(site)):
                self._templates[site] = stored
        return position

    def _start(self, job: _Job) -> None:
        if job.task:
            job.task.cancel()
        position = job.position if self._teaches else None
        job.task = self._submit(job.documents, self._templates.get(job.site, ()), position)

    def _wait_for(self, job: _Job) -> list[Reading]:
        while job.readings is None:
            self._finish_first()
        return job.readings

    def _finish_first(self) -> None:
        job = self._jobs.popleft()
        assert job.task, "only a job that is behind another waits"
        self._held = ()
        outcome = job.task.result()
        job.readings, self._held = outcome.readings, outcome.held
        for reading in outcome.readings:
            if job.expected is None or reading.is_item or reading.result.url in job.expected:
                self._monitor.see(job.site, reading)
        if changed := outcome.templates != self._templates.get(job.site, ()):
            self._templates[job.site] = outcome.templates
        for later in self._jobs:
            if later.site == job.site and (changed or not later.task):
                self._start(later)
