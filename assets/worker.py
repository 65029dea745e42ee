"""A cluster's worker: one process, which runs one step, or reads one batch of pages, at a time."""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from emodels_pipeline.assets.cluster import Workers, check_services
from emodels_pipeline.assets.instance import open_instance
from emodels_pipeline.broker import Queue, connect, renewing
from emodels_pipeline.config.settings import SETTINGS_FILE, ClusterSettings, load_settings
from emodels_pipeline.errors import EmodelsError, UsageError
from emodels_pipeline.extraction.sharing import TASK_NAME, read_offered

if TYPE_CHECKING:
    from redis import Redis

# A step that needs more memory than there is would otherwise kill one worker after another, for ever.
MOST_LOST_WORKERS = 3

_WEEK = 7 * 24 * 3600


def run_worker(queues: Sequence[Queue] = tuple(Queue), *, project: Path = Path()) -> None:
    """Run steps from these queues until this process is told to stop."""
    from celery import Task
    from dagster_celery.make_app import make_app
    from dagster_celery.tasks import create_task

    if not (settings := load_settings(project).cluster):
        raise UsageError(
            f"There is no [cluster] in {project.absolute() / SETTINGS_FILE}. Start in the project's folder."
        )
    cluster: ClusterSettings = settings
    with open_instance() as instance:
        check_services(cluster, instance)

    class Step(Task):  # type: ignore[misc]
        def __call__(self, *arguments: Any, **options: Any) -> Any:
            with connect(cluster) as redis, _holding(redis, self.request.id, cluster):
                return self.run(*arguments, **options)

    def read_batch(name: str) -> None:
        read_offered(name, cluster)

    if Queue.TRAINING not in queues:
        # There is such a worker for each core, and a model's sums come out the same in one thread.
        os.environ.setdefault("OMP_NUM_THREADS", "1")
    app = make_app(Workers(cluster).app_args())
    create_task(app, base=Step)
    app.task(read_batch, name=TASK_NAME, ignore_result=True)
    # Steps start processes of their own, which those of Celery's default pool may not.
    options = ["--pool=solo", "--without-gossip", "--without-mingle", "--without-heartbeat", "--loglevel=INFO"]
    app.worker_main(["--quiet", "worker", *options, f"--queues={','.join(queues)}", f"--hostname={os.getpid()}@%h"])


@contextmanager
def _holding(redis: "Redis", task_id: str, cluster: ClusterSettings) -> Iterator[None]:
    """Keep a step from being handed to another worker for as long as this one lives, however long the step takes."""
    key = f"emodels-deliveries-{task_id}"
    deliveries = redis.incr(key)
    redis.expire(key, _WEEK)
    if deliveries > MOST_LOST_WORKERS:
        raise EmodelsError(
            f"{MOST_LOST_WORKERS} workers were lost during this step. Check that they have enough memory."
        )
    with renewing(partial(_renew, redis, task_id), cluster):
        yield
    redis.delete(key)


def _renew(redis: "Redis", task_id: str) -> None:
    """Celery's transport keeps the messages in progress under `unacked`, and their times under `unacked_index`."""
    for tag, message in redis.hscan_iter("unacked"):
        if task_id.encode() in message:
            redis.zadd("unacked_index", {tag: time.time()}, xx=True)
