"""Dagster's storage, and keeping it truthful about runs whose process was killed."""

import logging
import os
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import dagster as dg
from dagster._core.remote_origin import RegisteredCodeLocationOrigin, RemoteJobOrigin, RemoteRepositoryOrigin

from emodels_pipeline.assets.partitions import ASSET_PARTITIONS, JOB_PARTITIONS
from emodels_pipeline.atomic import clear_scratch_below, rename, scratch_folder, write_text
from emodels_pipeline.config.environment import repository
from emodels_pipeline.crawling.monitoring.health import KILLED, Subject, is_dead, note_start, process_tag
from emodels_pipeline.errors import EmodelsError
from emodels_pipeline.store.locks import write_lock

LOCATION = "emodels"
PROCESS_TAG = "emodels/process"
PARTITION_TAG = "dagster/partition"
# On the runs that sensors and schedules launch: the change that they are for, and their turn.
CHANGE_TAG = "emodels/change"
ATTEMPT_TAG = "emodels/attempt"
MODEL_TAG = "mlflow/run_id"
REPORTED_TAG = "emodels/reported"
# On a run until the status and the webhook know how it has ended.
UNREPORTED = {REPORTED_TAG: "no"}
START_SECONDS = 180
UNFINISHED = [
    dg.DagsterRunStatus.QUEUED,
    dg.DagsterRunStatus.NOT_STARTED,
    dg.DagsterRunStatus.STARTING,
    dg.DagsterRunStatus.STARTED,
    dg.DagsterRunStatus.CANCELING,
]

# Capturing a step's output would hide the terminal from its progress bars.
_UNCAPTURED = {
    "compute_logs": {"module": "dagster.core.storage.noop_compute_log_manager", "class": "NoOpComputeLogManager"}
}

# Threads wait here, so that they do not report one another as other commands.
_opening = threading.Lock()
_log_handlers: dict[Path, Sequence[logging.Handler]] = {}


def dagster_home() -> Path:
    """Return `$DAGSTER_HOME`, or else the repository's own, which gets its settings on first use."""
    if home := os.environ.get("DAGSTER_HOME"):
        return Path(home).expanduser().absolute()
    settings = repository() / "dagster" / "dagster.yaml"
    if not settings.exists():
        write_text(settings, Path(__file__).with_name("dagster.yaml").read_text(encoding="utf-8"))
    return settings.parent


@contextmanager
def open_instance() -> Iterator[dg.DagsterInstance]:
    home = dagster_home()
    # Processes that race to create the databases crash in their migrations.
    with _opening, write_lock(repository() / "locks" / "dagster"):
        if not (home / "history").exists():
            _create_history(home)
        instance = _connect(home)
        instance.get_runs_count()
        instance.get_dynamic_partitions("")
        _configure_logging_once(instance, home)
    with instance:
        fail_dead_runs(instance)
        yield instance


def _create_history(home: Path) -> None:
    """Dagster never completes an event log that a kill or a full disk left half made."""
    with scratch_folder(home) as draft:
        with dg.DagsterInstance.local_temp(str(draft)) as instance:
            instance.get_runs_count()
            instance.get_dynamic_partitions("")
        rename(draft / "history", home / "history")


def _configure_logging_once(instance: dg.DagsterInstance, home: Path) -> None:
    """Dagster would do it anew as each run starts, which deadlocks with a run that is logging in another thread."""
    if home not in _log_handlers:
        _log_handlers[home] = instance.get_yaml_python_handlers()
    instance.get_yaml_python_handlers = lambda: _log_handlers[home]  # type: ignore[method-assign]


def _connect(home: Path) -> dg.DagsterInstance:
    try:
        return dg.DagsterInstance.local_temp(str(home), _UNCAPTURED)
    except ModuleNotFoundError as error:
        raise EmodelsError(
            f"{home / 'dagster.yaml'} needs the package {error.name}. For PostgreSQL, install "
            "the extra `cluster` and begin the address with postgresql+psycopg2://."
        ) from error
    except Exception as error:
        # Its package is optional.
        if type(error).__name__ != "DagsterPostgresException":
            raise
        cause = str(error.__cause__).partition("\n")[0]
        raise EmodelsError(f"PostgreSQL failed: {cause}. Check it, and {home / 'dagster.yaml'}.") from error


def claim_run(instance: dg.DagsterInstance, run: dg.DagsterRun) -> None:
    """Note that a run cannot end without this process."""
    instance.add_run_tags(run.run_id, {PROCESS_TAG: process_tag(), **UNREPORTED})
    if not run.remote_job_origin:
        _place_in_location(instance, run.run_id)
    if subject := subject_of(run):
        note_start(subject, run_name(run))


def _place_in_location(instance: dg.DagsterInstance, run_id: str) -> None:
    """The UI lists a command's run under its job only if it names a code location, which no public call gives it."""
    origin = RemoteRepositoryOrigin(RegisteredCodeLocationOrigin(LOCATION), "__repository__")
    instance.add_run_tags(run_id, {".dagster/repository": origin.get_label()})
    if run := instance.get_run_by_id(run_id):
        instance.run_storage.replace_job_origin(run, RemoteJobOrigin(origin, run.job_name))


def run_name(run: dg.DagsterRun) -> str:
    return f"{run.job_name} run" if run.job_name in JOB_PARTITIONS else "run from the asset graph"


def subject_of(run: dg.DagsterRun) -> Subject | None:
    """Return the source, dataset or target that a run is about."""
    # A run that was launched from the asset graph belongs to none of our jobs.
    assets = sorted(key.path[0] for key in run.asset_selection or ())
    partitions = JOB_PARTITIONS.get(run.job_name) or next(map(ASSET_PARTITIONS.get, assets), None)
    return Subject(str(partitions.name), run.tags[PARTITION_TAG]) if partitions and PARTITION_TAG in run.tags else None


def fail_dead_runs(instance: dg.DagsterInstance) -> None:
    """Clear up after killed runs, and fail them. Dagster would show them as running, and count them in its limits."""
    for record in instance.get_run_records(dg.RunsFilter(statuses=UNFINISHED)):
        # It may have finished in the meantime.
        if _is_killed(record) and (run := instance.get_run_by_id(record.dagster_run.run_id)) and not run.is_finished:
            clear_scratch_below(repository())
            instance.add_run_tags(run.run_id, UNREPORTED)
            instance.report_run_failed(run, KILLED)


def _is_killed(record: dg.RunRecord) -> bool:
    run = record.dagster_run
    if run.status == dg.DagsterRunStatus.QUEUED:
        return False
    # A run that is executed again from the UI starts with the tags of the first.
    if PROCESS_TAG in run.tags and run.status != dg.DagsterRunStatus.STARTING:
        return is_dead(run.tags[PROCESS_TAG])
    # The daemon was killed while it launched this one, so no process ever claimed it.
    return CHANGE_TAG in run.tags and time.time() - record.update_timestamp.timestamp() > START_SECONDS
