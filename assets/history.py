"""Deleting runs from Dagster's history: old ones, and those that quote pages which were erased."""

import os
from collections.abc import Container, Iterator
from datetime import datetime
from typing import Any

import dagster as dg

from emodels_pipeline.assets.instance import MODEL_TAG, PROCESS_TAG, dagster_home, open_instance, subject_of
from emodels_pipeline.config.environment import repository
from emodels_pipeline.crawling.erase import Erasure
from emodels_pipeline.crawling.traces import names_site
from emodels_pipeline.store.removal import Removal

_RUNS_AT_ONCE = 1000
# Dagster keeps these copies of a deleted run's events, and has no call that removes one run's.
_COPIES = (
    "DELETE FROM asset_check_executions WHERE run_id = '{}'",
    "UPDATE asset_keys SET last_materialization = NULL "
    "WHERE replace(last_materialization, '{}', '') <> last_materialization",
)


def prune_runs(cutoff: datetime, models: Container[str], removal: Removal) -> None:
    """Keep the runs that trained these models, and the last of each kind, which the assets and the sensors go by."""
    if not (os.environ.get("DAGSTER_HOME") or (repository() / "dagster").exists()):
        return
    with open_instance() as instance:
        seen = set()
        for run, time in list(_finished_runs(instance)):
            kind = run.job_name, frozenset(run.asset_selection or ()), subject_of(run), run.status
            if time < cutoff and kind in seen and run.tags.get(MODEL_TAG) not in models:
                _delete(instance, run.run_id, removal)
            seen.add(kind)


def erase_runs(erasure: Erasure) -> None:
    """Delete the runs of the sources and targets that have lost pages, and any other that names an erased site."""
    with open_instance() as instance:
        for run, _ in list(_finished_runs(instance)):
            events = repr(instance.all_logs(run.run_id)) if erasure.sites else ""
            if subject_of(run) in erasure.subjects or names_site(events.replace("\\n", " "), erasure.sites):
                _delete(instance, run.run_id, erasure)
        for subject in erasure.subjects:
            instance.delete_dynamic_partition(*subject)


def _finished_runs(instance: dg.DagsterInstance) -> Iterator[tuple[dg.DagsterRun, datetime]]:
    """Yield ours, the latest first. `$DAGSTER_HOME` may also hold other projects' runs."""
    cursor = None
    while records := instance.get_run_records(dg.RunsFilter(), _RUNS_AT_ONCE, cursor=cursor):
        cursor = records[-1].dagster_run.run_id
        for record in records:
            if PROCESS_TAG in record.dagster_run.tags and record.dagster_run.is_finished:
                yield record.dagster_run, record.update_timestamp


def _delete(instance: dg.DagsterInstance, run_id: str, removal: Removal) -> None:
    if not removal.dry_run:
        storage: Any = instance.event_log_storage
        with storage.index_connection() as connection:
            for statement in _COPIES:
                connection.exec_driver_sql(statement.format(run_id))
        instance.delete_run(run_id)
    # Dagster leaves the run's emptied database, and its output.
    removal.path("Dagster's runs", dagster_home() / "history" / "runs" / f"{run_id}.db")
    removal.path("runs' output", dagster_home() / "storage" / run_id)
