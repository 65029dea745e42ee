"""Reading batches in this process, in a pool of others, or on a cluster."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from functools import partial
from typing import Protocol, TypeAlias

from emodels_pipeline.document import Document, Page
from emodels_pipeline.extraction.batch import Batch, Outcome, Reader
from emodels_pipeline.extraction.template import Template
from emodels_pipeline.processes import in_processes
from emodels_pipeline.sources.rendering import is_empty_shell

_BATCHES_PER_PROCESS = 4


class Task(Protocol):
    def result(self) -> Outcome: ...

    def cancel(self) -> object: ...


Submit: TypeAlias = Callable[[Sequence[Document], tuple[Template, ...], int | None], Task]


class Remote(Protocol):
    """Workers on other machines, which can use up to `ahead` batches that are started early."""

    ahead: int

    def pool(self, read_here: Submit) -> AbstractContextManager[Submit]: ...


# A number is of processes on this machine.
Workers: TypeAlias = int | Remote


def batches_ahead(workers: Workers) -> int:
    if isinstance(workers, int):
        return 0 if workers == 1 else _BATCHES_PER_PROCESS * workers
    return workers.ahead


def in_this_process(reader: Reader) -> Submit:
    return partial(_Deferred, reader)


@contextmanager
def pool(reader: Reader, workers: Workers) -> Iterator[Submit]:
    """Yield a function that starts to read a batch."""
    if not isinstance(workers, int):
        with workers.pool(in_this_process(reader)) as submit:
            yield submit
    elif workers == 1:
        yield in_this_process(reader)
    else:
        with in_processes(partial(read_pages, reader), workers) as start:
            yield lambda documents, *rest: start([document.page for document in documents], *rest)


def read_pages(reader: Reader, pages: Sequence[Page], templates: tuple[Template, ...], position: int | None) -> Outcome:
    """Read a batch for another process."""
    return _read(reader, Batch([Document(page) for page in pages], templates, position))


def _read(reader: Reader, batch: Batch) -> Outcome:
    outcome = reader.read(batch)
    readings = [
        reading
        if reading.is_item or reading.result.error
        else replace(reading, is_empty_shell=is_empty_shell(document))
        for reading, document in zip(outcome.readings, batch.documents, strict=True)
    ]
    return outcome._replace(readings=readings)


class _Deferred:
    """A task that runs in this process, when its result is asked for."""

    def __init__(
        self, reader: Reader, documents: Sequence[Document], templates: tuple[Template, ...], position: int | None
    ) -> None:
        self._run = partial(_read, reader, Batch(documents, templates, position, kept=True))

    def result(self) -> Outcome:
        return self._run()

    def cancel(self) -> None:
        pass
