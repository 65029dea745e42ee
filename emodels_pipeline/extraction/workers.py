"""Reading batches in this process or in a pool of others."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Protocol, TypeAlias

from emodels_pipeline.document import Document, Page
from emodels_pipeline.extraction.batch import Batch, Outcome, Reader
from emodels_pipeline.extraction.template import Template
from emodels_pipeline.processes import in_processes
from emodels_pipeline.sources.rendering import is_empty_shell


class Task(Protocol):
    def result(self) -> Outcome: ...

    def cancel(self) -> object: ...


Submit: TypeAlias = Callable[[Sequence[Page], tuple[Template, ...], int], Task]


@contextmanager
def pool(reader: Reader, workers: int) -> Iterator[Submit]:
    """Yield a function that starts to read a batch."""
    if workers == 1:
        yield partial(_Deferred, reader)
    else:
        with in_processes(partial(_read, reader), workers) as submit:
            yield submit


def _read(
    reader: Reader, pages: Sequence[Page], templates: tuple[Template, ...], position: int, kept: bool = False
) -> Outcome:
    documents = [Document(page) for page in pages]
    outcome = reader.read(Batch(documents, templates, position, kept))
    readings = [
        reading
        if reading.is_item or reading.result.error
        else replace(reading, is_empty_shell=is_empty_shell(document))
        for reading, document in zip(outcome.readings, documents, strict=True)
    ]
    return outcome._replace(readings=readings)


class _Deferred:
    """A task that runs in this process, when its result is asked for."""

    def __init__(self, reader: Reader, pages: Sequence[Page], templates: tuple[Template, ...], position: int) -> None:
        self._run = partial(_read, reader, pages, templates, position, kept=True)

    def result(self) -> Outcome:
        return self._run()

    def cancel(self) -> None:
        pass
