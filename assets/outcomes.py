"""Copying how runs ended from Dagster's storage to the manifests that `emodels status` reads, and to the webhook.

A command does it around its own run, and a sensor for all others. A tag on each run keeps that to one time.
"""

import re
from collections.abc import Iterator

import dagster as dg

from emodels_pipeline.assets.instance import ATTEMPT_TAG, PARTITION_TAG, REPORTED_TAG, UNREPORTED, run_name, subject_of
from emodels_pipeline.assets.partitions import ASSET_PARTITIONS
from emodels_pipeline.config.settings import AlertSettings
from emodels_pipeline.crawling.monitoring.alerts import Alert, check_alert, failure_alert, target_alerts, waiting_alerts
from emodels_pipeline.crawling.monitoring.health import Health, Problem, Severity, Subject, health_folder, subjects
from emodels_pipeline.errors import EmodelsError, UsageError
from emodels_pipeline.store.extracted import extractions
from emodels_pipeline.store.locks import write_lock

_ENDED = [dg.DagsterRunStatus.SUCCESS, dg.DagsterRunStatus.FAILURE]
_RECENT_RUNS = 10


def report_outcomes(instance: dg.DagsterInstance, alerts: AlertSettings) -> None:
    """Bring the status up to date and, if there is a webhook, tell it about the runs that have ended since."""
    is_first = not health_folder().exists()
    unreported = dg.RunsFilter(statuses=[*_ENDED, dg.DagsterRunStatus.CANCELED], tags=UNREPORTED)
    with write_lock(health_folder()):
        kinds = {str(partitions.name) for partitions in ASSET_PARTITIONS.values()}
        known = {Subject(kind, name) for kind in kinds for name in instance.get_dynamic_partitions(kind)}
        # Deleting a partition in the UI dismisses its problems.
        for subject in set(subjects()) - known:
            subject.path.unlink()
        for subject in known if is_first else ():
            _update_status(instance, subject, AlertSettings())
        for record in instance.get_run_records(unreported, ascending=True):
            if (about := subject_of(record.dagster_run)) and about in known:
                for alert in _run_alerts(instance, record) if alerts.webhook else ():
                    alert.save()
                _update_status(instance, about, alerts)
            instance.add_run_tags(record.dagster_run.run_id, {REPORTED_TAG: "yes"})
    if alerts.webhook and waiting_alerts():
        from emodels_pipeline.crawling.monitoring.webhook import deliver

        deliver(alerts.webhook)


def _run_alerts(instance: dg.DagsterInstance, record: dg.RunRecord) -> Iterator[Alert]:
    """The other checks have alerts of their own, such as a spider's break, which is sent with its patch."""
    run, time = record.dagster_run, record.update_timestamp
    if run.is_failure:
        yield failure_alert(run.run_id, time, _failure(instance, run))
    for _, problem in _failed_checks(instance, run.run_id, run.tags[PARTITION_TAG]):
        if problem.what == "meets_expectations":
            yield check_alert(run.run_id, time, problem)


def _update_status(instance: dg.DagsterInstance, subject: Subject, alerts: AlertSettings) -> None:
    until = Health.read_or_empty(subject.path).noticed_until
    readings = extractions(subject.name) if subject.kind == "targets" else []
    for previous, extraction in zip([None, *readings], readings, strict=False):
        if until is None or extraction.time > until:
            until = extraction.time
            for alert in target_alerts(extraction, previous, alerts) if alerts.webhook else ():
                alert.save()
    Health(problems=list(_problems(instance, subject)), noticed_until=until).write(subject.path)


def _problems(instance: dg.DagsterInstance, subject: Subject) -> Iterator[Problem]:
    """Yield the failed checks of each asset's last materialization, and the last run if it failed."""
    for asset in (asset for asset, partitions in ASSET_PARTITIONS.items() if partitions.name == subject.kind):
        wanted = dg.AssetRecordsFilter(dg.AssetKey(asset), asset_partitions=[subject.name])
        for record in instance.fetch_materializations(wanted, 1).records:
            failed = _failed_checks(instance, record.run_id, subject.name)
            yield from (problem for key, problem in failed if key == wanted.asset_key)
    runs = instance.get_runs(dg.RunsFilter(tags={PARTITION_TAG: subject.name}, statuses=_ENDED), limit=_RECENT_RUNS)
    last = next((run for run in runs if subject_of(run) == subject), None)
    if last and last.is_failure:
        yield _failure(instance, last)


def _failed_checks(instance: dg.DagsterInstance, run_id: str, name: str) -> Iterator[tuple[dg.AssetKey, Problem]]:
    for entry in instance.all_logs(run_id, dg.DagsterEventType.ASSET_CHECK_EVALUATION):
        check = entry.get_dagster_event().asset_check_evaluation_data
        if not check.passed:
            why = check.description or ""
            severity: Severity = "warning" if check.severity == dg.AssetCheckSeverity.WARN else "error"
            yield check.asset_key, Problem(of=name, what=check.check_name, why=why, severity=severity)


def _failure(instance: dg.DagsterInstance, run: dg.DagsterRun) -> Problem:
    what = f"{run_name(run)}, attempt {run.tags[ATTEMPT_TAG]}" if ATTEMPT_TAG in run.tags else run_name(run)
    return Problem(of=run.tags[PARTITION_TAG], what=what, why=str(failure_of(instance, run.run_id)))


def failure_of(instance: dg.DagsterInstance, run_id: str) -> EmodelsError:
    """Return the error that a run failed with."""
    kinds = {dg.DagsterEventType.STEP_FAILURE, dg.DagsterEventType.RUN_FAILURE}
    events = [entry.get_dagster_event() for entry in instance.all_logs(run_id, kinds)]
    for event in events:
        if failure := getattr(event.event_specific_data, "user_failure_data", None):
            return (UsageError if failure.metadata["wrong_request"].value else EmodelsError)(failure.description)
        # A run that was marked as failed from outside has only a message.
        if error := getattr(event.event_specific_data, "error", None):
            if "Interrupt" in str(error.cls_name):
                return EmodelsError("It was interrupted.")
            cause = error.cause if error.cause and str(error.cls_name).startswith("Dagster") else error
            # Of a step that no worker would run, Dagster quotes the worker's whole traceback.
            message = cause.message.partition("Traceback (most recent call last):")[0]
            message = re.sub(r"^(emodels_pipeline|dagster)[\w.]+: ", "", message).strip()
            return (UsageError if cause.cls_name == UsageError.__name__ else EmodelsError)(message)
    return EmodelsError(" ".join(event.message or "" for event in events))
