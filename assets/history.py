"""Deleting old runs from Dagster's history."""

import os
from collections.abc import Container
from datetime import datetime

import dagster as dg

from emodels_pipeline.assets.instance import MODEL_TAG, PARTITION_TAG, PROCESS_TAG, dagster_home, open_instance
from emodels_pipeline.config.environment import repository
from emodels_pipeline.store.removal import Removal

_RUNS_AT_ONCE = 1000


def prune_runs(cutoff: datetime, models: Container[str], removal: Removal) -> None:
    """Keep the runs that trained these models, and the last of each kind, which the assets and the sensors go by."""
    if not (os.environ.get("DAGSTER_HOME") or (repository() / "dagster").exists()):
        return
    with open_instance() as instance:
        seen, unused, cursor = set(), [], None
        while records := instance.get_run_records(dg.RunsFilter(), _RUNS_AT_ONCE, cursor=cursor):
            cursor = records[-1].dagster_run.run_id
            for record in records:
                run = record.dagster_run
                kind = run.job_name, frozenset(run.asset_selection or ()), run.tags.get(PARTITION_TAG), run.status
                # `$DAGSTER_HOME` may also hold other projects' runs.
                is_old = PROCESS_TAG in run.tags and run.is_finished and record.update_timestamp < cutoff
                if is_old and kind in seen and run.tags.get(MODEL_TAG) not in models:
                    unused.append(run.run_id)
                seen.add(kind)
        for run_id in unused:
            if not removal.dry_run:
                instance.delete_run(run_id)
            # Dagster leaves the run's emptied database, and its output.
            removal.path("Dagster's runs", dagster_home() / "history" / "runs" / f"{run_id}.db")
            removal.path("runs' output", dagster_home() / "storage" / run_id)
