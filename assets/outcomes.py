"""Copying how runs ended from Dagster's storage to the notes that `emodels status` reads, and to the webhook.

A command does it around its own run, and a sensor for all others. A cursor in that storage keeps each to one time.
"""

from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from typing import Final

import dagster as dg

from emodels_pipeline.assets.checks import ALERTING_CHECKS
from emodels_pipeline.assets.failures import failure_of
from emodels_pipeline.assets.instance import PARTITION_TAG, run_name, subject_of
from emodels_pipeline.assets.partitions import ASSET_PARTITIONS
from emodels_pipeline.assets.requests import ATTEMPT_TAG
from emodels_pipeline.config.settings import AlertSettings
from emodels_pipeline.crawling.monitoring.alerts import check_alert, failure_alert, target_alerts, waiting_alerts
from emodels_pipeline.crawling.monitoring.health import Health, Problem, Severity, Subject, health_folder, subjects
from emodels_pipeline.store.extracted import extractions
from emodels_pipeline.store.locks import write_lock

_ENDINGS: Final = (dg.DagsterEventType.RUN_SUCCESS, dg.DagsterEventType.RUN_FAILURE, dg.DagsterEventType.RUN_CANCELED)
_CHECKED_ASSETS = ("crawled_items", "extraction_records", "dataset", "extracted_items")
_RECENT_RUNS = 10
_RUNS_AT_ONCE = 1000


def note_outcomes(instance: dg.DagsterInstance, alerts: AlertSettings) -> None:
    """Bring the notes up to date, and if there is a webhook, leave it alerts about the runs that have ended since."""
    is_first = not health_folder().exists()
    with write_lock(health_folder()):
        kinds = {str(partitions.name) for partitions in ASSET_PARTITIONS.values()}
        known = {Subject(kind, name) for kind in kinds for name in instance.get_dynamic_partitions(kind)}
        # Deleting a partition in the UI dismisses its problems.
        for subject in set(subjects()) - known:
            subject.path.unlink()
        cursors = instance.run_storage.get_cursor_values({_cursor_name(ending) for ending in _ENDINGS})
        if is_first or not cursors:
            for subject in known:
                _note(instance, subject, AlertSettings())
        ended, cursors = _ended_runs(instance, cursors or _latest_cursors(instance))
        for run, time in ended:
            if alerts.webhook and (about := subject_of(run)) and about in known:
                if run.is_failure:
                    failure_alert(run.run_id, time, _failure(instance, run)).save()
                for _, problem in _failed_checks(instance, run.run_id, about):
                    if problem.what in ALERTING_CHECKS:
                        check_alert(run.run_id, time, problem).save()
        for subject in known.intersection(subject_of(run) for run, _ in ended):
            _note(instance, subject, alerts)
        instance.run_storage.set_cursor_values(cursors)


def send_alerts(alerts: AlertSettings) -> None:
    if alerts.webhook and waiting_alerts():
        from emodels_pipeline.crawling.monitoring.webhook import deliver

        deliver(alerts.webhook)


def _cursor_name(ending: dg.DagsterEventType) -> str:
    return f"emodels/noted/{ending.value}"


def _latest_cursors(instance: dg.DagsterInstance) -> dict[str, str]:
    """Runs from before the first note are no news."""
    last = {ending: instance.fetch_run_status_changes(ending, 1).records for ending in _ENDINGS}
    return {_cursor_name(ending): str(found[0].storage_id if found else 0) for ending, found in last.items()}


def _ended_runs(
    instance: dg.DagsterInstance, cursors: Mapping[str, str]
) -> tuple[list[tuple[dg.DagsterRun, datetime]], dict[str, str]]:
    """Return the runs that have ended since the cursors, each with its time, and the new cursors."""
    ended, moved = [], dict(cursors)
    for ending in _ENDINGS:
        since = dg.RunStatusChangeRecordsFilter(ending, after_storage_id=int(cursors[_cursor_name(ending)]))
        for record in instance.fetch_run_status_changes(since, _RUNS_AT_ONCE, ascending=True).records:
            moved[_cursor_name(ending)] = str(record.storage_id)
            if run := instance.get_run_by_id(record.run_id):
                ended.append((run, datetime.fromtimestamp(record.timestamp, UTC)))
    return ended, moved


def _note(instance: dg.DagsterInstance, subject: Subject, alerts: AlertSettings) -> None:
    until = Health.of(subject).noticed_until
    readings = extractions(subject.name) if subject.kind == "targets" else []
    for previous, extraction in zip([None, *readings], readings, strict=False):
        if until is None or extraction.time > until:
            until = extraction.time
            for alert in target_alerts(extraction, previous, alerts) if alerts.webhook else ():
                alert.save()
    problems = [*_standing_checks(instance, subject), *_failed_run(instance, subject)]
    Health(problems=problems, noticed_until=until).write(subject.path)


def _standing_checks(instance: dg.DagsterInstance, subject: Subject) -> Iterator[Problem]:
    """Yield the failed checks of each asset's last materialization."""
    for asset in (asset for asset in _CHECKED_ASSETS if ASSET_PARTITIONS[asset].name == subject.kind):
        wanted = dg.AssetRecordsFilter(dg.AssetKey(asset), asset_partitions=[subject.name])
        for record in instance.fetch_materializations(wanted, 1).records:
            failed = _failed_checks(instance, record.run_id, subject)
            yield from (problem for key, problem in failed if key == wanted.asset_key)


def _failed_checks(
    instance: dg.DagsterInstance, run_id: str, subject: Subject
) -> Iterator[tuple[dg.AssetKey, Problem]]:
    for entry in instance.all_logs(run_id, dg.DagsterEventType.ASSET_CHECK_EVALUATION):
        check = entry.get_dagster_event().asset_check_evaluation_data
        if not check.passed:
            severity: Severity = "warning" if check.severity == dg.AssetCheckSeverity.WARN else "error"
            problem = Problem(of=subject.name, what=check.check_name, why=check.description or "", severity=severity)
            yield check.asset_key, problem


def _failed_run(instance: dg.DagsterInstance, subject: Subject) -> Iterator[Problem]:
    finished = [dg.DagsterRunStatus.SUCCESS, dg.DagsterRunStatus.FAILURE]
    runs = instance.get_runs(dg.RunsFilter(tags={PARTITION_TAG: subject.name}, statuses=finished), limit=_RECENT_RUNS)
    last = next((run for run in runs if subject_of(run) == subject), None)
    if last and last.is_failure:
        yield _failure(instance, last)


def _failure(instance: dg.DagsterInstance, run: dg.DagsterRun) -> Problem:
    attempt = f", attempt {run.tags[ATTEMPT_TAG]}" if ATTEMPT_TAG in run.tags else ""
    return Problem(
        of=run.tags[PARTITION_TAG], what=f"{run_name(run)}{attempt}", why=str(failure_of(instance, run.run_id))
    )
