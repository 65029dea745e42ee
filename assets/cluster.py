"""Celery's workers, and running steps on them. Imported only for a worker, or if the settings have a `[cluster]`."""

import os
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import timedelta
from pathlib import Path
from typing import Any

import dagster as dg

from emodels_pipeline.assets.instance import claim_run, dagster_home, open_instance
from emodels_pipeline.config.settings import SETTINGS_FILE, ClusterSettings, WorkerQueue, load_settings
from emodels_pipeline.errors import EmodelsError, UsageError
from emodels_pipeline.models.tracking import has_server

try:
    from celery import Task
    from celery.exceptions import Ignore
    from dagster_celery.executor import CeleryExecutor
    from dagster_celery.make_app import make_app
    from dagster_celery.tasks import create_task
    from dagster_postgres import PostgresRunStorage
    from redis import Redis, RedisError
    from redis.lock import Lock
except ImportError as error:
    raise EmodelsError(
        "[cluster] needs more packages. Install this one with its extra: pip install '.[cluster]'"
    ) from error

# A step that needs more memory than there is would otherwise kill one worker after another, for ever.
MOST_LOST_WORKERS = 3
_CONNECT_SECONDS = 10


@contextmanager
def connect(cluster: ClusterSettings) -> Iterator[Redis]:
    timeouts = {"socket_connect_timeout": _CONNECT_SECONDS, "socket_timeout": _CONNECT_SECONDS}
    try:
        with Redis.from_url(cluster.broker, **timeouts) as redis:
            yield redis
    except RedisError as error:
        raise EmodelsError(f"The broker failed: {error} Check that Redis runs, and `broker` in [cluster].") from error


def _check_services(cluster: ClusterSettings, instance: dg.DagsterInstance) -> None:
    """Refuse to go on with SQLite, which machines cannot share, or without the broker."""
    if not isinstance(instance.run_storage, PostgresRunStorage):
        raise UsageError(
            f"[cluster] needs PostgreSQL behind Dagster. Add this to {Path(dagster_home(), 'dagster.yaml')}:\n"
            "storage:\n  postgres:\n    postgres_url: postgresql+psycopg2://USER:PASSWORD@HOST/DATABASE"
        )
    if not has_server():
        raise UsageError("[cluster] needs an MLflow server. Set MLFLOW_TRACKING_URI to its address on every machine.")
    with connect(cluster) as redis:
        redis.ping()


class ClusterExecutor(CeleryExecutor):
    """The broker's address is no part of the run's config, since the UI shows that."""

    def __init__(self, cluster: ClusterSettings) -> None:
        self._cluster = cluster
        retries = CeleryExecutor.for_cli().retries
        super().__init__(retries, cluster.broker, cluster.broker, config_source=cluster.celery_options)  # type: ignore[no-untyped-call]

    def execute(self, plan_context: Any, execution_plan: Any) -> Iterator[dg.DagsterEvent]:
        claim_run(plan_context.instance, plan_context.dagster_run)
        _check_services(self._cluster, plan_context.instance)
        # dagster-celery declares its one task anew for each step.
        warnings.filterwarnings("ignore", "Task name 'execute_plan' is already registered")
        yield from super().execute(plan_context, execution_plan)  # type: ignore[no-untyped-call]


def executor(cluster: ClusterSettings) -> dg.ExecutorDefinition:
    return dg.ExecutorDefinition(
        "celery",
        requirements=dg.multiple_process_executor_requirements(),
        executor_creation_fn=lambda _: ClusterExecutor(cluster),
    )


def run_worker(queues: Sequence[WorkerQueue]) -> None:
    """Run steps, or read batches of pages, one at a time, until this process is told to stop."""
    from emodels_pipeline.extraction.cluster import TASK_NAME, read_batch

    if not (cluster := load_settings().cluster):
        raise UsageError(f"There is no [cluster] in {Path.cwd() / SETTINGS_FILE}. Start in the project's folder.")
    with open_instance() as instance:
        _check_services(cluster, instance)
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
