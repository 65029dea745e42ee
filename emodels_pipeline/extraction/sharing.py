"""Offering batches to a cluster's idle workers.

An offer is a key in Redis, and a message that names it. A worker takes the batch, holds a key that expires unless it is
renewed, and leaves the outcome. Whoever made the offer reads any batch that no worker holds. So it needs no free
worker, loses nothing with one, and meets a batch's error itself.
"""

import pickle
import uuid
from collections.abc import Iterator, Sequence
from contextlib import chdir, contextmanager
from dataclasses import dataclass, field
from functools import lru_cache, partial
from pathlib import Path
from typing import cast

from celery import Celery
from celery.exceptions import OperationalError
from redis import RedisError

from emodels_pipeline.broker import Queue, connect, renewing
from emodels_pipeline.config.settings import ClusterSettings
from emodels_pipeline.document import Document
from emodels_pipeline.errors import EmodelsError
from emodels_pipeline.extraction.batch import Outcome, Reader
from emodels_pipeline.extraction.options import ExtractorOptions
from emodels_pipeline.extraction.template import Template
from emodels_pipeline.extraction.workers import Submit, Task, read_pages
from emodels_pipeline.terminal import counted, say

TASK_NAME = "emodels.read_batch"
# Fewer pages than this are read before a worker has loaded the model.
UNSHARED_PAGES = 200

_KEPT_SECONDS = 3600
# Steps come first.
_LOWEST_PRIORITY = 9


@dataclass(frozen=True)
class _Recipe:
    """How a worker builds the reader that is in use here. Relative paths start at `folder`."""

    options: ExtractorOptions
    wrappers: bool
    precision: float | None
    version: str
    folder: Path


class _Keys:
    def __init__(self, name: str) -> None:
        self.name = name
        self.batch, self.held, self.outcome = (f"emodels-{part}-{name}" for part in ("batch", "held", "outcome"))


@dataclass(eq=False)
class _Offer:
    """A batch that a worker may take. `own` reads it in this process."""

    cluster: "Cluster"
    own: Task
    keys: _Keys = field(default_factory=lambda: _Keys(uuid.uuid4().hex))
    outcome: Outcome | None = None

    def result(self) -> Outcome:
        self.cluster.wait_for(self)
        self.cancel()
        return self.outcome or self.own.result()

    def cancel(self) -> None:
        self.cluster.withdraw(self)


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
        self._recipe = _Recipe(options, wrappers, precision, options.version, Path.cwd())
        self._redis = connect(settings)
        self._celery = Celery(broker=settings.broker, set_as_current=False)
        self._offers: list[_Offer] = []
        self._pages = self._pages_by_workers = 0
        self._has_failed = False

    @contextmanager
    def pool(self, read_here: Submit) -> Iterator[Submit]:
        with self._redis, self._celery:
            try:
                yield partial(self._submit, read_here)
            finally:
                for offer in list(self._offers):
                    self.withdraw(offer)
        if self._pages > UNSHARED_PAGES:
            say(f"The cluster's workers read {self._pages_by_workers:,} of the pages.")

    def wait_for(self, offer: _Offer) -> None:
        """Return once the offer has its outcome, or is this process's to read."""
        with self._doing_without():
            if offer.outcome or self._has_failed or self._take_back(offer):
                return
            if not self._redis.exists(offer.keys.outcome):
                self._read_another()
            while not (offer.outcome or self._take_back(offer)):
                if answer := self._redis.blpop([offer.keys.outcome], timeout=1):
                    offer.outcome = pickle.loads(cast(bytes, answer[1]))
                    self._pages_by_workers += len(offer.outcome.readings)

    def withdraw(self, offer: _Offer) -> None:
        self._offers.remove(offer)
        if not self._has_failed:
            with self._doing_without():
                self._redis.delete(offer.keys.batch, offer.keys.outcome)

    def _submit(
        self, read_here: Submit, documents: Sequence[Document], templates: tuple[Template, ...], position: int | None
    ) -> Task:
        own = read_here(documents, templates, position)
        self._pages += len(documents)
        if self._pages <= UNSHARED_PAGES or self._has_failed:
            return own
        self._offers.append(offer := _Offer(self, own))
        batch = pickle.dumps((self._recipe, [document.page for document in documents], templates, position))
        with self._doing_without():
            self._redis.set(offer.keys.batch, batch, ex=_KEPT_SECONDS)
            self._celery.send_task(TASK_NAME, [offer.keys.name], queue=Queue.WORK.value, priority=_LOWEST_PRIORITY)
        return offer

    def _take_back(self, offer: _Offer) -> bool:
        """Succeed unless a living worker has the batch, or has read it."""
        self._redis.delete(offer.keys.batch)
        return not self._redis.exists(offer.keys.held, offer.keys.outcome)

    def _read_another(self) -> None:
        """Use the time that a worker takes."""
        if spare := next((offer for offer in self._offers if not offer.outcome and self._take_back(offer)), None):
            spare.outcome = spare.own.result()

    @contextmanager
    def _doing_without(self) -> Iterator[None]:
        try:
            yield
        except (RedisError, OperationalError) as error:
            self._has_failed = True
            say(f"Warning: the broker failed, so the remaining pages are read here. {error}")


def read_offered(name: str, settings: ClusterSettings) -> None:
    """Read a batch as a worker, unless its offer has been taken back."""
    keys, timeout = _Keys(name), settings.worker_timeout
    with connect(settings) as redis:
        batch, is_holder = redis.pipeline().getdel(keys.batch).set(keys.held, "", ex=timeout, nx=True).execute()
        try:
            if batch:
                with renewing(partial(redis.expire, keys.held, timeout), settings):
                    outcome = pickle.dumps(_read(batch))
                redis.pipeline().rpush(keys.outcome, outcome).expire(keys.outcome, _KEPT_SECONDS).execute()
        finally:
            # Celery delivers a message again if its batch takes long.
            if is_holder:
                redis.delete(keys.held)


def _read(batch: bytes) -> Outcome:
    recipe, pages, templates, position = pickle.loads(batch)
    say(f"Reading {counted(len(pages), 'page')} with {recipe.options.name}.")
    with chdir(recipe.folder):
        return read_pages(_reader(recipe), pages, templates, position)


@lru_cache(maxsize=2)
def _reader(recipe: _Recipe) -> Reader:
    if recipe.options.version != recipe.version:
        raise EmodelsError(f"{recipe.options.name} has changed, so the run reads this batch itself.")
    return recipe.options.build(wrappers=recipe.wrappers, precision=recipe.precision)._reader
