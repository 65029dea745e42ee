"""Running steps on Celery workers. Imported only if the settings have a `[cluster]` table."""

import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import dagster as dg

from emodels_pipeline.assets.instance import claim_run, dagster_home
from emodels_pipeline.broker import Queue, connect
from emodels_pipeline.config.settings import ClusterSettings
from emodels_pipeline.errors import EmodelsError, UsageError
from emodels_pipeline.models.mlflow_files import has_server

try:
    from dagster_celery.executor import CeleryExecutor
    from dagster_postgres import PostgresRunStorage
    from redis import RedisError
except ImportError as error:
    raise EmodelsError(
        "[cluster] needs more packages. Install this one with its extra: pip install '.[cluster]'"
    ) from error


def check_services(cluster: ClusterSettings, instance: dg.DagsterInstance) -> None:
    """Refuse to go on with SQLite, which machines cannot share, or without the broker."""
    if not isinstance(instance.run_storage, PostgresRunStorage):
        raise UsageError(
            f"[cluster] needs PostgreSQL behind Dagster. Add this to {Path(dagster_home(), 'dagster.yaml')}:\n"
            "storage:\n  postgres:\n    postgres_url: postgresql+psycopg2://USER:PASSWORD@HOST/DATABASE"
        )
    if not has_server():
        raise UsageError("[cluster] needs an MLflow server. Set MLFLOW_TRACKING_URI to its address on every machine.")
    try:
        with connect(cluster) as redis:
            redis.ping()
    except RedisError as error:
        raise EmodelsError(f"The broker failed: {error} Check that Redis runs, and `broker` in [cluster].") from error


class Workers(CeleryExecutor):
    """A step stays with the broker until it is done, so that another worker gets it if its own is lost."""

    def __init__(self, cluster: ClusterSettings) -> None:
        self._cluster = cluster
        options = {
            "task_default_queue": Queue.WORK.value,
            "task_acks_late": True,
            "task_reject_on_worker_lost": True,
            "worker_prefetch_multiplier": 1,
            "broker_connection_retry_on_startup": True,
            "broker_transport_options": {
                "visibility_timeout": cluster.worker_timeout,
                "unacked_mutex_expire": cluster.worker_timeout,
                "unacked_restore_interval": cluster.worker_timeout / 4,
                "unacked_restore_throttle": 1,
            },
        }
        retries = CeleryExecutor.for_cli().retries
        super().__init__(retries, cluster.broker, cluster.broker, config_source=options)  # type: ignore[no-untyped-call]

    def execute(self, plan_context: Any, execution_plan: Any) -> Iterator[dg.DagsterEvent]:
        claim_run(plan_context.instance, plan_context.dagster_run)
        check_services(self._cluster, plan_context.instance)
        # dagster-celery declares its one task anew for each step.
        warnings.filterwarnings("ignore", "Task name 'execute_plan' is already registered")
        yield from super().execute(plan_context, execution_plan)  # type: ignore[no-untyped-call]


def executor(cluster: ClusterSettings) -> dg.ExecutorDefinition:
    """The broker's address is no part of the run's config, since the UI shows that."""
    return dg.ExecutorDefinition(
        "celery",
        requirements=dg.multiple_process_executor_requirements(),
        executor_creation_fn=lambda _: Workers(cluster),
    )
