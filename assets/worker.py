"""A cluster's worker: one process, which runs one step, or reads one batch of pages, at a time."""

import os
import threading
from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta
from pathlib import Path
from typing import Any

from emodels_pipeline.assets.cluster import ClusterExecutor, check_services, connect

# isort: split
from celery import Task
from celery.exceptions import Ignore
from dagster_celery.make_app import make_app
from dagster_celery.tasks import create_task
from redis import RedisError
from redis.lock import Lock

from emodels_pipeline.assets.instance import open_instance
from emodels_pipeline.config.cluster import ClusterSettings, WorkerQueue
from emodels_pipeline.config.settings import SETTINGS_FILE, load_settings
from emodels_pipeline.errors import EmodelsError, UsageError
from emodels_pipeline.extraction.cluster import TASK_NAME, read_batch

# A step that needs more memory than there is would otherwise kill one worker after another, for ever.
MOST_LOST_WORKERS = 3


def run_worker(queues: Sequence[WorkerQueue], *, project: Path = Path()) -> None:
    """Run steps from these queues until this process is told to stop."""
    if not (cluster := load_settings(project).cluster):
        raise UsageError(
            f"There is no [cluster] in {project.absolute() / SETTINGS_FILE}. Start in the project's folder."
        )
    with open_instance() as instance:
        check_services(cluster, instance)
    if WorkerQueue.TRAINING not in queues:
        # There is such a worker for each core, and a model's sums come out the same in one thread.
        os.environ.setdefault("OMP_NUM_THREADS", "1")
    app = make_app(ClusterExecutor(cluster).app_args())  # type: ignore[no-untyped-call]
    create_task(app, base=_StepTask, cluster=cluster, max_retries=None)
    # The sender reads a batch whose worker is lost.
    app.task(read_batch, name=TASK_NAME, track_started=True, acks_late=False)
    # Steps start processes of their own, which those of Celery's default pool may not.
    options = ["--pool=solo", "--without-gossip", "--without-mingle", "--without-heartbeat", "--loglevel=INFO"]
    app.worker_main(["--quiet", "worker", *options, f"--queues={','.join(queues)}", f"--hostname={os.getpid()}@%h"])


class _StepTask(Task):  # type: ignore[misc]
    """Celery delivers a task again after `worker_timeout`, whether its worker is lost or only busy.

    So a living worker keeps a lock on its step, and the other tries again until the step is done or the lock expires.
    """

    cluster: ClusterSettings

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        if self.AsyncResult(self.request.id).ready():
            raise Ignore
        name, timeout = f"emodels-step-{self.request.id}", self.cluster.worker_timeout
        with connect(self.cluster) as redis:
            # It is left to expire, since Celery stores the result only after this call.
            lock = redis.lock(name, timeout, thread_local=False)
            if not lock.acquire(blocking=False):
                raise self.retry(countdown=timeout / 4)
            redis.set(f"{name}-starts", 0, ex=timedelta(weeks=1), nx=True)
            if redis.incr(f"{name}-starts") > MOST_LOST_WORKERS:
                raise EmodelsError(
                    f"{MOST_LOST_WORKERS} workers were lost during this step. Check that they have enough memory."
                )
            done = threading.Event()
            threading.Thread(target=_renew, args=(lock, timeout / 4, done), daemon=True).start()
            try:
                return self.run(*arguments, **options)
            finally:
                done.set()


def _renew(lock: Lock, seconds: float, done: threading.Event) -> None:
    while not done.wait(seconds):
        with suppress(RedisError):
            lock.reacquire()
