"""What happens by itself while the daemon runs. A tick on which nothing has changed opens no records."""

import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, TypeAlias

import dagster as dg

from emodels_pipeline.assets.instance import fail_dead_runs
from emodels_pipeline.assets.links import describe_model
from emodels_pipeline.assets.outcomes import report_outcomes
from emodels_pipeline.assets.partitions import CORRECTIONS, DATASETS, SOURCES, TARGETS
from emodels_pipeline.assets.requests import Answers, busy_partitions, request, request_training, tick_result
from emodels_pipeline.assets.resources import Project
from emodels_pipeline.config.settings import Settings
from emodels_pipeline.crawling.monitoring.datasets import summarize
from emodels_pipeline.models import registry
from emodels_pipeline.models.tracking import aliased_run, tracker
from emodels_pipeline.store.batches import live_batches
from emodels_pipeline.store.catalog import all_datasets, source_names
from emodels_pipeline.store.corrections import all_logs
from emodels_pipeline.store.extracted import last_extraction
from emodels_pipeline.store.landing import landed_fingerprint, waiting_files
from emodels_pipeline.store.targets import all_targets
from emodels_pipeline.terminal import counted

Finder: TypeAlias = Callable[[dg.DagsterInstance, Settings], Answers]

# e-models itself appends to its files in place, so a file must lie still for this long.
QUIET_SECONDS = 5

_TICKING: dict[str, Any] = {"default_status": dg.DefaultSensorStatus.RUNNING, "minimum_interval_seconds": 15}


def _launching(job: str) -> Callable[[Finder], dg.SensorDefinition]:
    """Declare a sensor that asks for runs of a job."""

    def declare(find: Finder) -> dg.SensorDefinition:
        def tick(context: dg.SensorEvaluationContext, project: Project) -> list[dg.RunRequest] | dg.SkipReason:
            return tick_result(find(context.instance, project.settings()), context.log)

        return dg.sensor(job, name=find.__name__, description=find.__doc__, **_TICKING)(tick)

    return declare


@dg.sensor(description="Adds partitions, updates the status, tells the webhook, and follows MLflow.", **_TICKING)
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
    busy = busy_partitions(instance, "train")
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
                yield request(instance, "ingest", source, change, f"{counted(len(paths), 'file')} of {source} landed.")


@_launching("train")
def retrain_on_change(instance: dg.DagsterInstance, settings: Settings) -> Answers:
    """Retrains a dataset once for each real change of its records or its settings."""
    crawling = busy_partitions(instance, "ingest")
    unfinished = [batch for batch in live_batches() if batch.source in crawling]
    for name, dataset in all_datasets(settings).items():
        if not dataset.retrain_on_change:
            continue
        if any(batch.holds(dataset.item_classes) for batch in unfinished):
            yield f"{name} waits for its sources."
        else:
            yield request_training(instance, name, summarize(name, dataset).recipe)


@_launching("learn_wrappers")
def teach_on_promotion(instance: dg.DagsterInstance, settings: Settings) -> Answers:
    """Has each new champion check its targets' wrappers, and learn those that are missing."""
    targets = all_targets(settings)
    for dataset, version in registry.champions().items():
        if names := sorted(name for name, target in targets.items() if target.dataset == dataset):
            reason = f"Version {version} of {dataset} has yet to check the wrappers of {', '.join(names)}."
            yield request(instance, "learn_wrappers", dataset, [version, names], reason)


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
            yield request(instance, "extract", name, target.model_dump(mode="json"), f"{name} was never read.")
        elif last and last.needs_repair:
            config = {"ops": {"extracted_items": {"config": {"repair": True}}}}
            yield request(instance, "extract", name, last.time, f"The wrappers of {name} have drifted.", config)


SENSORS = [keep_in_step, ingest_landed_items, retrain_on_change, teach_on_promotion, extract_and_repair]
