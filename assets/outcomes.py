"""Copying how runs ended from Dagster's storage to the notes that `emodels status` reads, and to the webhook.

A command does it around its own run, and a sensor for all others. A tag on each run keeps that to one time.
"""

from collections.abc import Iterator

import dagster as dg

from emodels_pipeline.assets.checks import ALERTING_CHECKS
from emodels_pipeline.assets.failures import failure_of
from emodels_pipeline.assets.instance import PARTITION_TAG, REPORTED_TAG, UNREPORTED, run_name, subject_of
from emodels_pipeline.assets.partitions import ASSET_PARTITIONS
from emodels_pipeline.assets.requests import ATTEMPT_TAG
from emodels_pipeline.config.settings import AlertSettings
from emodels_pipeline.crawling.monitoring.alerts import Alert, check_alert, failure_alert, target_alerts, waiting_alerts
from emodels_pipeline.crawling.monitoring.health import Health, Problem, Severity, Subject, health_folder, subjects
from emodels_pipeline.store.extracted import extractions
from emodels_pipeline.store.locks import write_lock

_FINISHED = [dg.DagsterRunStatus.SUCCESS, dg.DagsterRunStatus.FAILURE, dg.DagsterRunStatus.CANCELED]
_CHECKED_ASSETS = ("crawled_items", "extraction_records", "dataset", "extracted_items")
_RECENT_RUNS = 10


def note_outcomes(instance: dg.DagsterInstance, alerts: AlertSettings) -> None:
    """Bring the notes up to date, and if there is a webhook, leave it alerts about the runs that have ended since."""
    is_first = not health_folder().exists()
    with write_lock(health_folder()):
        kinds = {str(partitions.name) for partitions in ASSET_PARTITIONS.values()}
        known = {Subject(kind, name) for kind in kinds for name in instance.get_dynamic_partitions(kind)}
        # Deleting a partition in the UI dismisses its problems.
        for subject in set(subjects()) - known:
            subject.path.unlink()
        for subject in known if is_first else ():
            _note(instance, subject, AlertSettings())
        for record in instance.get_run_records(dg.RunsFilter(statuses=_FINISHED, tags=UNREPORTED), ascending=True):
            if (about := subject_of(record.dagster_run)) and about in known:
                for alert in _run_alerts(instance, record, about) if alerts.webhook else ():
                    alert.save()
                _note(instance, about, alerts)
            instance.add_run_tags(record.dagster_run.run_id, {REPORTED_TAG: "yes"})


def send_alerts(alerts: AlertSettings) -> None:
    if alerts.webhook and waiting_alerts():
        from emodels_pipeline.crawling.monitoring.webhook import deliver

        deliver(alerts.webhook)


def _run_alerts(instance: dg.DagsterInstance, record: dg.RunRecord, subject: Subject) -> Iterator[Alert]:
    run, time = record.dagster_run, record.update_timestamp
    if run.is_failure:
        yield failure_alert(run.run_id, time, _failure(instance, run))
    for _, problem in _failed_checks(instance, run.run_id, subject):
        if problem.what in ALERTING_CHECKS:
            yield check_alert(run.run_id, time, problem)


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
