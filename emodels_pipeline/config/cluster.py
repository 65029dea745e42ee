"""`[cluster]`."""

from enum import StrEnum
from typing import Annotated, Any

from pydantic import AfterValidator, Field

from emodels_pipeline.config.section import Section


class WorkerQueue(StrEnum):
    WORK = "work"
    TRAINING = "training"


def _redis_address(url: str) -> str:
    scheme, _, address = url.strip().partition("://")
    if scheme.lower() not in ("redis", "rediss") or not address:
        raise ValueError("give the address of a Redis server, as in redis://host:6379/0")
    # Without this, Celery's broker would accept any certificate.
    if scheme.lower() == "rediss" and "ssl_cert_reqs=" not in address:
        address += f"{'&' if '?' in address else '?'}ssl_cert_reqs=required"
    return f"{scheme.lower()}://{address}"


class ClusterSettings(Section):
    """Runs steps on workers, which may be on several machines."""

    broker: Annotated[str, AfterValidator(_redis_address)]
    worker_timeout: int = Field(default=60, ge=4)

    @property
    def celery_options(self) -> dict[str, Any]:
        """A step stays with the broker until it is done, so that another worker gets it if its own is lost."""
        return {
            "task_default_queue": WorkerQueue.WORK.value,
            "task_acks_late": True,
            "task_reject_on_worker_lost": True,
            "worker_prefetch_multiplier": 1,
            "broker_connection_retry_on_startup": True,
            "broker_transport_options": {
                "visibility_timeout": self.worker_timeout,
                "unacked_mutex_expire": self.worker_timeout,
                "unacked_restore_interval": self.worker_timeout / 4,
                "unacked_restore_throttle": 1,
            },
        }
