"""Running steps on Celery workers. Imported only if the settings have a `[cluster]` table."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import dagster as dg

from emodels_pipeline.assets.instance import claim_run, dagster_home
from emodels_pipeline.config.cluster import ClusterSettings
from emodels_pipeline.errors import EmodelsError, UsageError
from emodels_pipeline.models.mlflow_files import has_server

try:
    from dagster_celery.executor import CeleryExecutor
    from dagster_postgres import PostgresRunStorage
    from redis import Redis, RedisError
except ImportError as error:
    raise EmodelsError(
        "[cluster] needs more packages. Install this one with its extra: pip install '.[cluster]'"
    ) from error

_CONNECT_SECONDS = 10


@contextmanager
def connect(cluster: ClusterSettings) -> Iterator[Redis]:
    timeouts = {"socket_connect_timeout": _CONNECT_SECONDS, "socket_timeout": _CONNECT_SECONDS}
    try:
        with Redis.from_url(cluster.broker, **timeouts) as redis:
            yield redis
    except RedisError as error:
        raise EmodelsError(f"The broker failed: {error} Check that Redis runs, and `broker` in [cluster].") from error


def check_services(cluster: ClusterSettings, instance: dg.DagsterInstance) -> None:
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
        check_services(self._cluster, plan_context.instance)
        # dagster-celery declares its one task anew for each step.
        warnings.filterwarnings("ignore", "Task name 'execute_plan' is already registered")
        yield from super().execute(plan_context, execution_plan)  # type: ignore[no-untyped-call]


def executor(cluster: ClusterSettings) -> dg.ExecutorDefinition:
    return dg.ExecutorDefinition(
        "celery",
        requirements=dg.multiple_process_executor_requirements(),
        executor_creation_fn=lambda _: ClusterExecutor(cluster),
    )
