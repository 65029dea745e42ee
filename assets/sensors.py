"""What happens by itself while the daemon runs. A tick on which nothing has changed opens no records.

A run is asked for once for each change, never two at a time, with a few retries. Dagster's `AutomationCondition` sees
only its own events, and so neither an edit of the settings nor `emodels forget`. Its `RetryPolicy` lives in the run's
process, so it ends with a kill, and would keep a command waiting.
"""

import re
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from logging import Logger
from typing import Any, TypeAlias

import dagster as dg

from emodels_pipeline.assets.instance import (
    ATTEMPT_TAG,
    CHANGE_TAG,
    PARTITION_TAG,
    UNFINISHED,
    UNREPORTED,
    fail_dead_runs,
)
from emodels_pipeline.assets.links import describe_model
from emodels_pipeline.assets.outcomes import report_outcomes
from emodels_pipeline.assets.partitions import CORRECTIONS, DATASETS, JOB_PARTITIONS, SOURCES, TARGETS
from emodels_pipeline.assets.resources import Project
from emodels_pipeline.config.settings import SETTINGS_FILE, Settings
from emodels_pipeline.crawling.monitoring.datasets import summarize
from emodels_pipeline.errors import UsageError
from emodels_pipeline.models import registry
from emodels_pipeline.models.tracking import aliased_run, tracker
from emodels_pipeline.store.batches import landed_fingerprint, live_batches
from emodels_pipeline.store.catalog import all_datasets, source_names
from emodels_pipeline.store.corrections import all_logs
from emodels_pipeline.store.extracted import last_extraction
from emodels_pipeline.store.landing import waiting_files
from emodels_pipeline.store.records import digest_of
from emodels_pipeline.store.targets import all_targets
from emodels_pipeline.terminal import counted

# For each partition, the request for its run, or the reason why there is none.
Answers: TypeAlias = Iterable[dg.RunRequest | str]
Finder: TypeAlias = Callable[[dg.DagsterInstance, Settings], Answers]

# e-models itself appends to its files in place, so a file must lie still for this long.
QUIET_SECONDS = 5
ATTEMPTS = 3
RETRY_SECONDS = 60
REASON_TAG = "emodels/reason"

_TICKING: dict[str, Any] = {"default_status": dg.DefaultSensorStatus.RUNNING, "minimum_interval_seconds": 15}
_NIGHTLY = "0 5 * * *"
_SCHEDULED = {
    "crawl": "Fetches the source {} and ingests its items.",
    "train": "Retrains {}, unless its records and settings are unchanged.",
    "extract": "Crawls the target {} and reads its items.",
}


def _busy_partitions(instance: dg.DagsterInstance, job: str) -> set[str]:
    """Return the partitions that have an unfinished run, of this job or of any other on the same partitions."""
    jobs = {name for name, partitions in JOB_PARTITIONS.items() if partitions == JOB_PARTITIONS[job]}
    runs = instance.get_runs(dg.RunsFilter(statuses=UNFINISHED))
    # A run that was launched from the asset graph belongs to none of our jobs.
    ours = (run for run in runs if run.job_name in jobs or run.job_name not in JOB_PARTITIONS)
    return {run.tags[PARTITION_TAG] for run in ours if PARTITION_TAG in run.tags}


def _request(
    instance: dg.DagsterInstance, job: str, partition: str, change: object, reason: str, config: Mapping[str, Any] = {}
) -> dg.RunRequest | str:
    """Return the request for the run that deals with a change, or the reason why there is none now."""
    if partition in _busy_partitions(instance, job):
        return f"{partition} has a run going on."
    key = f"{job}:{partition}:{digest_of(change)[:12]}"
    earlier = instance.get_run_records(dg.RunsFilter(tags={CHANGE_TAG: key}))
    statuses = {record.dagster_run.status for record in earlier}
    if dg.DagsterRunStatus.SUCCESS in statuses:
        return f"{partition} has had its run."
    if dg.DagsterRunStatus.CANCELED in statuses or len(earlier) >= ATTEMPTS:
        ending = "was cancelled" if dg.DagsterRunStatus.CANCELED in statuses else f"failed {ATTEMPTS} times"
        return f"The run of {partition} {ending}. It starts again at the next change, on its schedule, or by hand."
    if earlier and time.time() < (earlier[0].end_time or 0) + RETRY_SECONDS * len(earlier):
        return f"{partition} failed, and will be tried again shortly."
    instance.add_dynamic_partitions(str(JOB_PARTITIONS[job].name), [partition])
    attempt = len(earlier) + 1
    # A run key fires only once. One made from the last failed run is new even if other runs were deleted.
    return dg.RunRequest(
        run_key=f"{key}:{earlier[0].dagster_run.run_id if earlier else 1}",
        partition_key=partition,
        tags={CHANGE_TAG: key, ATTEMPT_TAG: f"{attempt} of {ATTEMPTS}", REASON_TAG: reason, **UNREPORTED},
        run_config=config,
    )


def _launching(job: str) -> Callable[[Finder], dg.SensorDefinition]:
    """Declare a sensor that asks for runs of a job."""

    def declare(find: Finder) -> dg.SensorDefinition:
        def tick(context: dg.SensorEvaluationContext, project: Project) -> list[dg.RunRequest] | dg.SkipReason:
            return _requests(find(context.instance, project.settings()), context.log)

        return dg.sensor(job, name=find.__name__, description=find.__doc__, **_TICKING)(tick)

    return declare


def _requests(answers: Answers, log: Logger) -> list[dg.RunRequest] | dg.SkipReason:
    requests, reasons = [], []
    for answer in answers:
        if isinstance(answer, str):
            reasons.append(answer)
        else:
            log.info(answer.tags[REASON_TAG])
            requests.append(answer)
    return requests or dg.SkipReason(" ".join(reasons) or "Nothing has changed.")


@dg.sensor(description="Adds partitions, notes how runs ended, tells the webhook, and follows MLflow.", **_TICKING)
def keep_in_step(context: dg.SensorEvaluationContext, project: Project) -> dg.SensorResult:
    instance, settings = context.instance, project.settings()
    fail_dead_runs(instance)
    report_outcomes(instance, settings.alerts)
    corrected = [log.source for log in all_logs()]
    sources = [name for name in source_names(settings) if name not in corrected]
    names = {SOURCES: sources, DATASETS: all_datasets(settings), TARGETS: all_targets(settings), CORRECTIONS: corrected}
    for partitions, keys in names.items():
        instance.add_dynamic_partitions(str(partitions.name), list(keys))
    news = []
    for dataset, version in registry.champions().items():
        # Importing MLflow takes seconds, so it is asked only if its own database file disagrees, or there is none.
        if aliased_run(dataset) != registry.model_version(dataset, version).run_id:
            with tracker() as mlflow:
                if missing := registry.follow_alias(dataset, mlflow):
                    news.append(f"MLflow lacked the {missing} of the champion of {dataset}, and has it again.")
                    context.log.warning(news[-1])
    events = list(_unrecorded_champions(instance))
    news += [f"The champion of {event.partition} was changed in MLflow." for event in events]
    return dg.SensorResult(skip_reason=" ".join(news) or "All is in step.", asset_events=[*events])


def _unrecorded_champions(instance: dg.DagsterInstance) -> Iterator[dg.AssetMaterialization]:
    """Yield an event for each dataset whose `champion` asset shows another version than the one in use."""
    busy = _busy_partitions(instance, "train")
    for dataset, version in registry.champions().items():
        wanted = dg.AssetRecordsFilter(dg.AssetKey("champion"), asset_partitions=[dataset])
        shown = [record.asset_materialization for record in instance.fetch_materializations(wanted, 1).records]
        if dataset in busy or any(made and made.metadata["version"].value == version for made in shown):
            continue
        model = registry.model_version(dataset, version)
        with tracker() as mlflow:
            metadata = {"verdict": "Chosen by moving the alias in MLflow.", **describe_model(model, mlflow)}
        tags = {"dagster/data_version": model.run_id}
        yield dg.AssetMaterialization("champion", metadata=metadata, partition=dataset, tags=tags)


@_launching("ingest")
def ingest_landed_items(instance: dg.DagsterInstance, settings: Settings) -> Answers:
    """Ingests the item files that land under items/, such as those of a plain `scrapy crawl`."""
    for source, paths in waiting_files(settings).items():
        # The add-on's files are removed as soon as a run has ingested them.
        with suppress(FileNotFoundError):
            if not any(0 <= time.time() - path.stat().st_mtime < QUIET_SECONDS for path in paths):
                change = [landed_fingerprint(path) for path in paths]
                yield _request(instance, "ingest", source, change, f"{counted(len(paths), 'file')} of {source} landed.")


@_launching("train")
def retrain_on_change(instance: dg.DagsterInstance, settings: Settings) -> Answers:
    """Retrains a dataset once for each real change of its records or its settings."""
    crawling = _busy_partitions(instance, "ingest")
    unfinished = [batch for batch in live_batches() if batch.source in crawling]
    for name, dataset in all_datasets(settings).items():
        if not dataset.retrain_on_change:
            continue
        if any(batch.holds(dataset.item_classes) for batch in unfinished):
            yield f"{name} waits for its sources."
        else:
            yield _request_training(instance, name, summarize(name, dataset).recipe)


def _request_training(
    instance: dg.DagsterInstance, dataset: str, recipe: str, occasion: object = None
) -> dg.RunRequest | str:
    """Ask for a training, unless the last one had this recipe. Each `occasion` has its own attempts."""
    last = registry.last_settled(dataset)
    if not recipe:
        return f"{dataset} has no records."
    if last and last.recipe == recipe:
        return f"{dataset} is unchanged."
    change = f"has changed since version {last.version} was trained" if last else "has records, and no model yet"
    return _request(instance, "train", dataset, [recipe, last and last.version, occasion], f"{dataset} {change}.")


@_launching("learn_wrappers")
def teach_on_promotion(instance: dg.DagsterInstance, settings: Settings) -> Answers:
    """Has each new champion check its targets' wrappers, and learn those that are missing."""
    targets = all_targets(settings)
    for dataset, version in registry.champions().items():
        if names := sorted(name for name, target in targets.items() if target.dataset == dataset):
            reason = f"Version {version} of {dataset} has yet to check the wrappers of {', '.join(names)}."
            yield _request(instance, "learn_wrappers", dataset, [version, names], reason)


@_launching("extract")
def extract_and_repair(instance: dg.DagsterInstance, settings: Settings) -> Answers:
    """Reads a new target as soon as its extractor is ready, and repairs one whose wrappers have drifted."""
    champions = registry.champions()
    for name, target in all_targets(settings).items():
        last = last_extraction(name)
        if target.dataset and target.dataset not in champions:
            yield f"{name} waits for a champion of {target.dataset}."
        # One that a command has made is crawled only when that is asked for.
        elif not last and name in settings.targets:
            yield _request(instance, "extract", name, target.model_dump(mode="json"), f"{name} was never read.")
        elif last and last.needs_repair:
            config = {"ops": {"extracted_items": {"config": {"repair": True}}}}
            yield _request(instance, "extract", name, last.time, f"The wrappers of {name} have drifted.", config)


SENSORS = [keep_in_step, ingest_landed_items, retrain_on_change, teach_on_promotion, extract_and_repair]


def build_schedules(settings: Settings) -> list[dg.ScheduleDefinition]:
    """Return one for each source, dataset and target that has one in the settings. Times are in UTC."""
    schedules = [_schedule("train", None, _NIGHTLY)]
    for job, table in (("crawl", settings.sources), ("train", settings.datasets), ("extract", settings.targets)):
        schedules += [_schedule(job, name, entry.schedule.strip()) for name, entry in table.items() if entry.schedule]
    return schedules


def _schedule(job: str, partition: str | None, cron: str) -> dg.ScheduleDefinition:
    """With no partition, the schedule is for every dataset that has none of its own."""

    def tick(context: dg.ScheduleEvaluationContext, project: Project) -> list[dg.RunRequest] | dg.SkipReason:
        instance, now = context.instance, context.scheduled_execution_time
        if partition and job != "train":
            answers = [_request(instance, job, partition, now, f"The schedule of {partition}, {cron}, is due.")]
        else:
            answers = [
                _request_training(instance, name, summarize(name, dataset).recipe, now)
                for name, dataset in all_datasets(project.settings()).items()
                if name == partition or not (partition or dataset.schedule)
            ]
        return _requests(answers, context.log)

    # Dagster's names are ASCII words, so two of ours may come to the same.
    word = re.sub(r"\W", "_", partition or "", flags=re.ASCII)
    name = f"{job}_{word}" if word == partition else f"{job}_{word}_{digest_of(partition)[:6]}"
    try:
        return dg.schedule(
            cron,
            name=name if partition else "nightly_training",
            job_name=job,
            default_status=dg.DefaultScheduleStatus.RUNNING,
            description=_SCHEDULED[job].format(partition or "each dataset that has no schedule of its own"),
        )(tick)
    except dg.DagsterInvalidDefinitionError as error:
        raise UsageError(
            f"{SETTINGS_FILE}: the schedule of {partition}, {cron!r}, is not in cron's form. "
            'Give minute, hour, day, month and weekday, as in "0 3 * * *".'
        ) from error
