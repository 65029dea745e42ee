"""What happens by itself while the daemon runs. A tick on which nothing has changed opens no records."""

import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import dagster as dg

from emodels_pipeline.assets.instance import fail_dead_runs
from emodels_pipeline.assets.jobs import EXTRACT, INGEST, LEARN_WRAPPERS, TRAIN
from emodels_pipeline.assets.outcomes import note_outcomes, send_alerts
from emodels_pipeline.assets.partitions import CORRECTIONS, DATASETS, SOURCES, TARGETS
from emodels_pipeline.assets.requests import busy_partitions, request, split_answers
from emodels_pipeline.assets.resources import MLflow, Project
from emodels_pipeline.assets.training import champion, describe_champion
from emodels_pipeline.crawling.monitoring.datasets import summarize
from emodels_pipeline.models import registry
from emodels_pipeline.models.mlflow_files import aliased_run
from emodels_pipeline.store.batches import live_batches
from emodels_pipeline.store.catalog import all_datasets, source_names
from emodels_pipeline.store.corrections import all_logs
from emodels_pipeline.store.extracted import last_extraction
from emodels_pipeline.store.fingerprints import landed_fingerprint
from emodels_pipeline.store.landing import waiting_files
from emodels_pipeline.store.targets import all_targets
from emodels_pipeline.terminal import counted

# e-models itself appends to its files in place, so a file must lie still for this long.
QUIET_SECONDS = 5

_TICK_SECONDS = 15


def _sensor(job: Any = None) -> Callable[[Callable[..., dg.SensorResult]], dg.SensorDefinition]:
    """Declare a sensor that starts switched on. Unlike an asset, it would not take its docstring as its description."""

    def declare(tick: Callable[..., dg.SensorResult]) -> dg.SensorDefinition:
        status = dg.DefaultSensorStatus.RUNNING
        return dg.sensor(
            job=job, description=tick.__doc__, default_status=status, minimum_interval_seconds=_TICK_SECONDS
        )(tick)

    return declare


def _result(context: dg.SensorEvaluationContext, answers: list[dg.RunRequest | str]) -> dg.SensorResult:
    return dg.SensorResult(*split_answers(answers, context.log))


@_sensor()
def keep_in_step(context: dg.SensorEvaluationContext, project: Project, mlflow: MLflow) -> dg.SensorResult:
    """Adds new partitions, notes how runs have ended, tells the webhook, and follows MLflow's alias."""
    settings = project.settings()
    fail_dead_runs(context.instance)
    note_outcomes(context.instance, settings.alerts)
    send_alerts(settings.alerts)
    corrected = [log.source for log in all_logs()]
    sources = [name for name in source_names(settings) if name not in corrected]
    names = {SOURCES: sources, DATASETS: all_datasets(settings), TARGETS: all_targets(settings), CORRECTIONS: corrected}
    for partitions, keys in names.items():
        context.instance.add_dynamic_partitions(str(partitions.name), list(keys))
    news = []
    for dataset, version in registry.champions().items():
        # Importing MLflow takes seconds, so it is asked only if its own database file disagrees, or there is none.
        if aliased_run(dataset) != registry.model_version(dataset, version).run_id:
            with mlflow.connect() as tracker:
                if missing := registry.follow_alias(dataset, tracker):
                    news.append(f"MLflow lacked the {missing} of the champion of {dataset}, and has it again.")
                    context.log.warning(news[-1])
    events = list(_unrecorded_champions(context.instance, mlflow))
    news += [f"The champion of {event.partition} was changed in MLflow." for event in events]
    return dg.SensorResult(skip_reason=" ".join(news) or "All is in step.", asset_events=[*events])


def _unrecorded_champions(instance: dg.DagsterInstance, mlflow: MLflow) -> Iterator[dg.AssetMaterialization]:
    """Yield an event for each dataset whose `champion` asset shows another version than the one in use."""
    busy = busy_partitions(instance, TRAIN.name)
    for dataset, version in registry.champions().items():
        wanted = dg.AssetRecordsFilter(champion.key, asset_partitions=[dataset])
        shown = [record.asset_materialization for record in instance.fetch_materializations(wanted, 1).records]
        if dataset in busy or any(made and made.metadata["version"].value == version for made in shown):
            continue
        model = registry.model_version(dataset, version)
        with mlflow.connect() as tracker:
            metadata = describe_champion(model, "Chosen by moving the alias in MLflow.", tracker)
        tags = {"dagster/data_version": model.run_id}
        yield dg.AssetMaterialization(champion.key, metadata=metadata, partition=dataset, tags=tags)


@_sensor(INGEST)
def ingest_landed_items(context: dg.SensorEvaluationContext, project: Project) -> dg.SensorResult:
    """Ingests the item files that land under items/, such as those of a plain `scrapy crawl`."""
    answers = []
    for source, paths in waiting_files(project.settings()).items():
        # The add-on's files are removed as soon as a run has ingested them.
        with suppress(FileNotFoundError):
            if not any(0 <= time.time() - path.stat().st_mtime < QUIET_SECONDS for path in paths):
                change = [landed_fingerprint(path) for path in paths]
                reason = f"{counted(len(paths), 'item file')} of {source} landed."
                answers.append(request(context.instance, INGEST.name, source, change, reason))
    return _result(context, answers)


@_sensor(TRAIN)
def retrain_on_change(context: dg.SensorEvaluationContext, project: Project) -> dg.SensorResult:
    """Retrains a dataset once for each real change of its records or its settings."""
    crawling = busy_partitions(context.instance, INGEST.name)
    unfinished = [batch for batch in live_batches() if batch.source in crawling]
    answers: list[dg.RunRequest | str] = []
    for name, dataset in all_datasets(project.settings()).items():
        if not dataset.retrain_on_change:
            continue
        if any(batch.holds(dataset.item_classes) for batch in unfinished):
            answers.append(f"{name} waits for its sources.")
        else:
            answers.append(request_training(context.instance, name, summarize(name, dataset).recipe))
    return _result(context, answers)


def request_training(
    instance: dg.DagsterInstance, dataset: str, recipe: str, occasion: object = None
) -> dg.RunRequest | str:
    """Ask for a training, unless the last one had this recipe. Each `occasion` has its own attempts."""
    last = registry.last_settled(dataset)
    if not recipe:
        return f"{dataset} has no records."
    if last and last.recipe == recipe:
        return f"{dataset} is unchanged."
    change = f"has changed since version {last.version} was trained" if last else "has records, and no model yet"
    return request(instance, TRAIN.name, dataset, [recipe, last and last.version, occasion], f"{dataset} {change}.")


@_sensor(LEARN_WRAPPERS)
def teach_on_promotion(context: dg.SensorEvaluationContext, project: Project) -> dg.SensorResult:
    """Has each new champion check its targets' wrappers, and learn those that are missing."""
    targets = all_targets(project.settings())
    return _result(
        context,
        [
            request(
                context.instance,
                LEARN_WRAPPERS.name,
                dataset,
                [version, names],
                f"Version {version} of {dataset} has yet to check the wrappers of {', '.join(names)}.",
            )
            for dataset, version in registry.champions().items()
            if (names := sorted(name for name, target in targets.items() if target.dataset == dataset))
        ],
    )


@_sensor(EXTRACT)
def extract_and_repair(context: dg.SensorEvaluationContext, project: Project) -> dg.SensorResult:
    """Reads a new target as soon as its extractor is ready, and repairs one whose wrappers have drifted."""
    settings, champions = project.settings(), registry.champions()
    answers: list[dg.RunRequest | str] = []
    for name, target in all_targets(settings).items():
        last = last_extraction(name)
        if target.dataset and target.dataset not in champions:
            answers.append(f"{name} waits for a champion of {target.dataset}.")
        # One that a command has made is crawled only when that is asked for.
        elif not last and name in settings.targets:
            change = target.model_dump(mode="json")
            answers.append(request(context.instance, EXTRACT.name, name, change, f"{name} was never read."))
        elif last and last.needs_repair:
            reason, config = f"The wrappers of {name} have drifted.", {"extracted_items": {"repair": True}}
            answers.append(request(context.instance, EXTRACT.name, name, last.time, reason, config))
    return _result(context, answers)


SENSORS = [keep_in_step, ingest_landed_items, retrain_on_change, teach_on_promotion, extract_and_repair]
