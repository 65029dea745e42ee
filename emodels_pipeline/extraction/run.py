"""One pass over a stream of pages: in order, in flat memory, and the same on any number of workers."""

from collections import Counter, deque
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from emodels_pipeline.document import Document, Page, Result
from emodels_pipeline.errors import UsageError
from emodels_pipeline.extraction.batch import Batch, Outcome, Reader, Reading
from emodels_pipeline.extraction.drift import Drift, DriftMonitor
from emodels_pipeline.extraction.grouping import WINDOW_PAGES, Group, groups
from emodels_pipeline.extraction.stored import WrapperStore
from emodels_pipeline.extraction.template import Template
from emodels_pipeline.extraction.workers import Submit, Task, pool
from emodels_pipeline.sources import Failure

_JOBS_PER_WORKER = 4


@dataclass
class _Job:
    group: Group
    position: int
    task: Task | None = None


class Run:
    """Iterate over it, once, for a `Reading` of each page. Afterwards it holds what it noticed and learned.

    A site's batch needs the templates that the batch before it leaves. Those seldom change, so later batches are
    started on the present ones, and started again if they do.
    """

    def __init__(
        self, reader: Reader, store: WrapperStore | None, pages: Iterable[Page | Failure], workers: int
    ) -> None:
        if workers < 1:
            raise UsageError(f"The number of workers must be at least 1, not {workers}.")
        self._reader = reader
        self._store = store
        self._templates: dict[str, tuple[Template, ...]] = {}
        self._positions: Counter[str] = Counter()
        self._monitor = DriftMonitor()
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

    def read_batch(self, documents: Sequence[Document], expected: Container[str] | None = None) -> list[Reading]:
        """Read some parsed pages of one site now, in this process, going on from what earlier ones have taught.

        Given the URLs that are `expected` to show an item, no other page that shows none counts towards drift.
        """
        if not documents:
            return []
        site = documents[0].page.site if self._reader.votes else ""
        position = self._advance(site, len(documents))
        outcome = self._reader.read(Batch(documents, self._templates.get(site, ()), position))
        watched = [one for one in outcome.readings if expected is None or one.is_item or one.result.url in expected]
        self._note(site, outcome._replace(readings=watched))
        return outcome.readings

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

    def _read(self, pages: Iterable[Page | Failure], workers: int) -> Iterator[Reading]:
        ahead = 0 if workers == 1 else _JOBS_PER_WORKER * workers
        with pool(self._reader, workers) as submit:
            for entry in groups(pages, self._reader.batch_pages, self._reader.votes):
                if isinstance(entry, Group):
                    self._add(entry, submit)
                else:
                    index, failure = entry
                    self._ready[index] = Reading(Result(failure.url, error=failure.message))
                yield from self._in_order()
                while self._jobs and (len(self._jobs) > ahead or len(self._ready) > WINDOW_PAGES):
                    self._finish_first(submit)
                    yield from self._in_order()
            while self._jobs:
                self._finish_first(submit)
                yield from self._in_order()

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

    def _note(self, site: str, outcome: Outcome) -> bool:
        """Take in what a batch has shown, and tell whether the site's templates have changed."""
        for reading in outcome.readings:
            self._monitor.see(site, reading)
        self._held = outcome.held
        if changed := outcome.templates != self._templates.get(site, ()):
            self._templates[site] = outcome.templates
        return changed

    def _add(self, group: Group, submit: Submit) -> None:
        site, learns = group.site, self._reader.learns
        job = _Job(group, self._advance(site, len(group.pages)))
        # A site's first batch nearly always changes its templates, so it is waited for.
        if not (learns and any(other.group.site == site and other.position == 0 for other in self._jobs)):
            self._start(job, submit)
        self._jobs.append(job)

    def _start(self, job: _Job, submit: Submit) -> None:
        if job.task:
            job.task.cancel()
        job.task = submit(job.group.pages, self._templates.get(job.group.site, ()), job.position)

    def _finish_first(self, submit: Submit) -> None:
        job = self._jobs.popleft()
        assert job.task, "only a job that is behind another waits"
        self._held = ()
        site, outcome = job.group.site, job.task.result()
        changed = self._note(site, outcome)
        for later in self._jobs:
            if later.group.site == site and (changed or not later.task):
                self._start(later, submit)
        self._ready.update(zip(job.group.indexes, outcome.readings, strict=True))
