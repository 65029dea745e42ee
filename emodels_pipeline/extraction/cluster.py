"""Reading batches on a cluster's idle workers, as Celery tasks.

The sender reads any batch that no worker has begun, or that a worker fails or is lost with. So it needs no free
worker, and meets a batch's error itself.
"""

from collections.abc import Iterator, Sequence
from contextlib import chdir, contextmanager, suppress
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

from celery import Celery, exceptions, states
from celery.result import AsyncResult
from pydantic import BaseModel, ConfigDict, TypeAdapter
from redis import RedisError

from emodels_pipeline.config.settings import ClusterSettings, WorkerQueue
from emodels_pipeline.document import Page, Result
from emodels_pipeline.errors import EmodelsError
from emodels_pipeline.extraction.batch import Outcome, Reader
from emodels_pipeline.extraction.options import ExtractorOptions
from emodels_pipeline.extraction.run import Submit, Task
from emodels_pipeline.extraction.template import Template
from emodels_pipeline.store.target_pages import result_of
from emodels_pipeline.terminal import counted, say

TASK_NAME = "emodels.read_batch"
# Fewer pages than this are read before a worker has loaded the model.
UNSHARED_PAGES = 200

# Steps come first.
_LOWEST_PRIORITY = 9
# A revoked task stays in the queue, which would grow for as long as no worker is free.
_LONGEST_QUEUE = 32
_OUTCOME = TypeAdapter(Outcome, config=ConfigDict(arbitrary_types_allowed=True))


class ReaderMessage(BaseModel):
    """How a worker builds the reader that is in use here. Relative paths start at `folder`."""

    options: ExtractorOptions
    version: str
    folder: Path


class BatchMessage(BaseModel, ser_json_bytes="base64", val_json_bytes="base64"):
    pages: Sequence[Page]
    templates: tuple[Template, ...]
    position: int | None


class Cluster:
    """The workers of a cluster, for one run of the extractor that some options build."""

    def __init__(self, settings: ClusterSettings, options: ExtractorOptions) -> None:
        self._reader = ReaderMessage(options=options, version=options.version, folder=Path.cwd()).model_dump_json()
        self._timeout = settings.worker_timeout
        self._celery = Celery(broker=settings.broker, backend=settings.broker, set_as_current=False)
        self._pages = self._pages_by_workers = 0
        self._has_failed = False

    def __enter__(self) -> Submit:
        return self._submit

    def __exit__(self, error: object, *_: object) -> None:
        self._celery.close()
        if self._pages > UNSHARED_PAGES and not error:
            say(f"The cluster's workers read {self._pages_by_workers:,} of the pages.")

    def _collect(self, sent: AsyncResult) -> Outcome | None:
        """Wait for a batch's outcome, if a worker has begun it."""
        with self._doing_without(), suppress(exceptions.TimeoutError):
            if not self._has_failed and sent.state in (states.STARTED, states.SUCCESS):
                reply = sent.get(self._timeout, propagate=False, disable_sync_subtasks=False)
                if sent.successful():
                    sent.forget()
                    outcome = outcome_of(reply)
                    self._pages_by_workers += len(outcome.readings)
                    return outcome
        self._revoke(sent)
        return None

    def _revoke(self, sent: AsyncResult) -> None:
        if not self._has_failed:
            with self._doing_without():
                sent.revoke()

    def _submit(self, pages: Sequence[Page], templates: tuple[Template, ...], position: int | None) -> Task | None:
        self._pages += len(pages)
        with self._doing_without():
            if self._pages > UNSHARED_PAGES and not self._has_failed and self._backlog() < _LONGEST_QUEUE:
                batch = BatchMessage(pages=pages, templates=templates, position=position).model_dump_json()
                routing = {"queue": WorkerQueue.WORK.value, "priority": _LOWEST_PRIORITY}
                sent = self._celery.send_task(TASK_NAME, (self._reader, batch), **routing)
                return Task(partial(self._collect, sent), partial(self._revoke, sent))
        return None

    def _backlog(self) -> int:
        with self._celery.pool.acquire(block=True) as connection:
            connection.ensure_connection(max_retries=0)
            return int(connection.default_channel.queue_declare(WorkerQueue.WORK.value).message_count)

    @contextmanager
    def _doing_without(self) -> Iterator[None]:
        try:
            yield
        except (RedisError, exceptions.OperationalError) as error:
            self._has_failed = True
            say(f"Warning: the broker failed, so the remaining pages are read here. {error}")


def read_batch(reader_json: str, batch_json: str) -> Any:
    """The task. `outcome_of` reads its reply."""
    reader, batch = ReaderMessage.model_validate_json(reader_json), BatchMessage.model_validate_json(batch_json)
    say(f"Reading {counted(len(batch.pages), 'page')} with {reader.options.name}.")
    with chdir(reader.folder):
        outcome = _reader(reader_json).read_sent(batch.pages, batch.templates, batch.position)
    return _OUTCOME.dump_python(outcome, mode="json", fallback=Result.as_json)


@lru_cache(maxsize=2)
def _reader(reader_json: str) -> Reader:
    wanted = ReaderMessage.model_validate_json(reader_json)
    if wanted.options.version != wanted.version:
        raise EmodelsError(f"{wanted.options.name} has changed, so the run reads this batch itself.")
    return wanted.options.build().reader


def outcome_of(reply: Any) -> Outcome:
    for reading in reply[0]:
        line = reading["result"]
        reading["result"] = Result(**line) if "error" in line else result_of(**line)
    return _OUTCOME.validate_python(reply)
