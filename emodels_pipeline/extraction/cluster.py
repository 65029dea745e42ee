"""Reading batches on a cluster's idle workers, as Celery tasks.

The sender reads any batch that no worker has begun, or that a worker fails or is lost with. So it needs no free
worker, and meets a batch's error itself.
"""

from collections.abc import Iterator, Sequence
from contextlib import chdir, contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

from celery import Celery, exceptions, states
from celery.result import AsyncResult
from pydantic import BaseModel, ConfigDict, TypeAdapter
from redis import RedisError

from emodels_pipeline.config.cluster import ClusterSettings, WorkerQueue
from emodels_pipeline.document import Document, Evidence, Page, Result
from emodels_pipeline.errors import EmodelsError
from emodels_pipeline.extraction.batch import Outcome, Reader
from emodels_pipeline.extraction.options import ExtractorOptions
from emodels_pipeline.extraction.template import Template
from emodels_pipeline.extraction.workers import Submit, Task, read_pages
from emodels_pipeline.terminal import counted, say

TASK_NAME = "emodels.read_batch"
# Fewer pages than this are read before a worker has loaded the model.
UNSHARED_PAGES = 200

# Steps come first.
_LOWEST_PRIORITY = 9
_OUTCOME = TypeAdapter(Outcome, config=ConfigDict(arbitrary_types_allowed=True))


class ReaderMessage(BaseModel):
    """How a worker builds the reader that is in use here. Relative paths start at `folder`."""

    options: ExtractorOptions
    wrappers: bool
    precision: float | None
    version: str
    folder: Path


class BatchMessage(BaseModel, ser_json_bytes="base64", val_json_bytes="base64"):
    pages: list[Page]
    templates: tuple[Template, ...]
    position: int | None


class Cluster:
    """The workers of a cluster, for one run of the extractor that these arguments of `options.build` give."""

    ahead = 16

    def __init__(
        self,
        settings: ClusterSettings,
        options: ExtractorOptions,
        *,
        wrappers: bool = True,
        precision: float | None = None,
    ) -> None:
        self._reader = ReaderMessage(
            options=options, wrappers=wrappers, precision=precision, version=options.version, folder=Path.cwd()
        )
        self._timeout = settings.worker_timeout
        self._celery = Celery(broker=settings.broker, backend=settings.broker, set_as_current=False)
        self._pages = self._pages_by_workers = 0
        self._has_failed = False

    @contextmanager
    def pool(self, read_here: Submit) -> Iterator[Submit]:
        with self._celery:
            yield partial(self._submit, read_here)
        if self._pages > UNSHARED_PAGES:
            say(f"The cluster's workers read {self._pages_by_workers:,} of the pages.")

    def collect(self, sent: AsyncResult) -> Outcome | None:
        """Wait for a batch's outcome, if a worker has begun it."""
        with self._doing_without(), suppress(exceptions.TimeoutError):
            if not self._has_failed and sent.state in (states.STARTED, states.SUCCESS):
                reply = sent.get(self._timeout, propagate=False, disable_sync_subtasks=False)
                if sent.successful():
                    sent.forget()
                    outcome = outcome_of(reply)
                    self._pages_by_workers += len(outcome.readings)
                    return outcome
        self.revoke(sent)
        return None

    def revoke(self, sent: AsyncResult) -> None:
        if not self._has_failed:
            with self._doing_without():
                sent.revoke()

    def _submit(
        self, read_here: Submit, documents: Sequence[Document], templates: tuple[Template, ...], position: int | None
    ) -> Task:
        own = read_here(documents, templates, position)
        self._pages += len(documents)
        with self._doing_without():
            # A revoked task stays in the queue, which would grow for as long as no worker is free.
            if self._pages > UNSHARED_PAGES and not self._has_failed and self._backlog() < 2 * self.ahead:
                batch = BatchMessage(pages=[one.page for one in documents], templates=templates, position=position)
                arguments = self._reader.model_dump_json(), batch.model_dump_json()
                sent = self._celery.send_task(
                    TASK_NAME, arguments, queue=WorkerQueue.WORK.value, priority=_LOWEST_PRIORITY
                )
                return _SentBatch(self, sent, own)
        return own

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


@dataclass(frozen=True)
class _SentBatch:
    cluster: Cluster
    sent: AsyncResult
    own: Task

    def result(self) -> Outcome:
        return self.cluster.collect(self.sent) or self.own.result()

    def cancel(self) -> None:
        self.cluster.revoke(self.sent)


def read_batch(reader_json: str, batch_json: str) -> Any:
    """The task. `outcome_of` reads its reply."""
    reader, batch = ReaderMessage.model_validate_json(reader_json), BatchMessage.model_validate_json(batch_json)
    say(f"Reading {counted(len(batch.pages), 'page')} with {reader.options.name}.")
    with chdir(reader.folder):
        outcome = read_pages(_reader(reader_json), batch.pages, batch.templates, batch.position)
    return _OUTCOME.dump_python(outcome._replace(held=()), mode="json", fallback=Result.as_json)


@lru_cache(maxsize=2)
def _reader(reader_json: str) -> Reader:
    wanted = ReaderMessage.model_validate_json(reader_json)
    if wanted.options.version != wanted.version:
        raise EmodelsError(f"{wanted.options.name} has changed, so the run reads this batch itself.")
    return wanted.options.build(wrappers=wanted.wrappers, precision=wanted.precision)._reader


def outcome_of(reply: Any) -> Outcome:
    readings, *rest = reply
    for reading in readings:
        line = reading["result"]
        reading["result"] = Result(line["url"], line.get("item"), _proof_of(line.get("evidence")), line.get("error"))
    return _OUTCOME.validate_python([readings, *rest])


def _proof_of(data: Any) -> Any:
    if not isinstance(data, dict):
        return data and [_proof_of(part) for part in data]
    # The proof of a field that is named `text` is never a string.
    if isinstance(data.get("text"), str):
        return Evidence(**data)
    return {name: _proof_of(part) for name, part in data.items()}
