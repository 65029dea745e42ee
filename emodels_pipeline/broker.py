"""A cluster's Redis, and the queues from which its workers take their work."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from enum import StrEnum
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from redis import Redis

    from emodels_pipeline.config.settings import ClusterSettings

_CONNECT_SECONDS = 10
_RENEWALS_PER_TIMEOUT = 4


class Queue(StrEnum):
    WORK = "work"
    TRAINING = "training"


def connect(cluster: "ClusterSettings") -> "Redis":
    from redis import Redis

    return Redis.from_url(cluster.broker, socket_connect_timeout=_CONNECT_SECONDS, socket_timeout=_CONNECT_SECONDS)


@contextmanager
def renewing(renew: Callable[[], object], cluster: "ClusterSettings") -> Iterator[None]:
    """Keep a worker's hold on some work for as long as the block lasts, and the worker lives."""
    from redis import RedisError

    def repeat() -> None:
        while not done.wait(cluster.worker_timeout / _RENEWALS_PER_TIMEOUT):
            with suppress(RedisError):
                renew()

    done = threading.Event()
    thread = threading.Thread(target=repeat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
