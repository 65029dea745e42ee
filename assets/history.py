"""Deleting runs from Dagster's history: old ones, and those that quote pages which are being erased."""

import os
from collections.abc import Collection, Container, Iterator
from datetime import datetime
from typing import Any

import dagster as dg

from emodels_pipeline.assets.instance import MODEL_TAG, PROCESS_TAG, dagster_home, open_instance, subject_of
from emodels_pipeline.config.environment import repository
from emodels_pipeline.crawling.erase import RunHistory, names_site
from emodels_pipeline.crawling.monitoring.health import Subject
from emodels_pipeline.store.removal import Removal

_RUNS_AT_ONCE = 1000
# On a run from before its events go, since they are what shows that it names a site.
_ERASING_TAG = "emodels/erasing"
# Deleting a run leaves its checks' results, and each asset's copy of its last materialization. The only public call
# that clears those, `wipe_assets`, takes every partition's history along. pyproject.toml pins these tables' release.
_COPIES = (
    "DELETE FROM asset_check_executions WHERE run_id = '{}'",
    "UPDATE asset_keys SET last_materialization = NULL, last_run_id = NULL, cached_status_data = NULL "
    "WHERE replace(last_materialization, '{}', '') <> last_materialization",
)


def has_history() -> bool:
    return bool(os.environ.get("DAGSTER_HOME")) or (repository() / "dagster").exists()


def prune_runs(cutoff: datetime, models: Container[str], removal: Removal) -> None:
    """Keep the runs that trained these models, and the last of each kind, which the assets and the sensors go by."""
    if not has_history():
        return
    with open_instance() as instance:
        seen = set()
        for run, time in list(_finished_runs(instance)):
            kind = run.job_name, frozenset(run.asset_selection or ()), subject_of(run), run.status
            if time < cutoff and kind in seen and run.tags.get(MODEL_TAG) not in models:
                _delete(instance, run.run_id, removal)
            seen.add(kind)


class DagsterHistory(RunHistory):
    def erase_runs_of(self, subject: Subject, removal: Removal) -> None:
        with open_instance() as instance:
            for run, _ in list(_finished_runs(instance)):
                if subject_of(run) == subject:
                    _delete(instance, run.run_id, removal)
            instance.delete_dynamic_partition(*subject)

    def erase_runs_naming(self, sites: Collection[str], removal: Removal) -> None:
        with open_instance() as instance:
            for run, _ in list(_finished_runs(instance)):
                events = repr(instance.all_logs(run.run_id)).replace("\\n", " ")
                if _ERASING_TAG in run.tags or names_site(events, sites):
                    instance.add_run_tags(run.run_id, {_ERASING_TAG: "yes"})
                    _delete(instance, run.run_id, removal)


def _finished_runs(instance: dg.DagsterInstance) -> Iterator[tuple[dg.DagsterRun, datetime]]:
    """Yield ours, the latest first. `$DAGSTER_HOME` may also hold other projects' runs."""
    cursor = None
    while records := instance.get_run_records(dg.RunsFilter(), _RUNS_AT_ONCE, cursor=cursor):
        cursor = records[-1].dagster_run.run_id
        for record in records:
            if PROCESS_TAG in record.dagster_run.tags and record.dagster_run.is_finished:
                yield record.dagster_run, record.update_timestamp


def _delete(instance: dg.DagsterInstance, run_id: str, removal: Removal) -> None:
    """The run itself goes last, so that it is found again after a kill. `instance.delete_run` starts with it."""
    removal.counts["Dagster's runs"] += 1
    if not removal.dry_run:
        events: Any = instance.event_log_storage
        with events.index_connection() as connection:
            for statement in _COPIES:
                connection.exec_driver_sql(statement.format(run_id))
        events.delete_events(run_id)
    # Dagster leaves the run's emptied database, and its output.
    for path in (dagster_home() / "history" / "runs" / f"{run_id}.db", dagster_home() / "storage" / run_id):
        removal.path("runs' files", path)
    if not removal.dry_run:
        instance.run_storage.delete_run(run_id)
