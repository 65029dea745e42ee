"""For each dataset: its version, the model trained on that, the report, and the champion."""

from collections.abc import Iterator
from typing import Any

import dagster as dg

from emodels_pipeline.assets.checks import check_result, check_spec
from emodels_pipeline.assets.corrections import corrections
from emodels_pipeline.assets.failures import plain_failure
from emodels_pipeline.assets.instance import MODEL_TAG
from emodels_pipeline.assets.links import mlflow_link, report_link
from emodels_pipeline.assets.partitions import DATASETS
from emodels_pipeline.assets.requests import is_requested
from emodels_pipeline.assets.resources import MLflow, Project
from emodels_pipeline.assets.sources import extraction_records
from emodels_pipeline.config.cluster import WorkerQueue
from emodels_pipeline.errors import EmodelsError, UsageError
from emodels_pipeline.models import registry
from emodels_pipeline.models.registry import ModelVersion
from emodels_pipeline.models.tracking import Tracker
from emodels_pipeline.store.catalog import dataset_settings

PROMOTE_JOB = "promote"

_ON_TRAINING_QUEUE = {"dagster-celery/queue": WorkerQueue.TRAINING.value}

_RECENT = 20


def upstream_version(context: dg.AssetExecutionContext, asset: str) -> str:
    """Return the `version` that this run gave an asset or, if it did not make that asset, the latest."""
    wanted = dg.AssetRecordsFilter(dg.AssetKey(asset), asset_partitions=[context.partition_key])
    records = context.instance.fetch_materializations(wanted, limit=_RECENT).records
    for record in sorted(records, key=lambda record: record.run_id != context.run.run_id):
        if record.asset_materialization and "version" in record.asset_materialization.metadata:
            return str(record.asset_materialization.metadata["version"].value)
    raise EmodelsError(f"{context.partition_key} has no {asset} yet. Materialize that first, or run `emodels train`.")


def _links(model: ModelVersion, tracker: Tracker) -> dict[str, dg.MetadataValue]:
    run = tracker.run_path(registry.publish(model, tracker).run_id)
    links = {"report": report_link(model.dataset, model.version), "mlflow_run": mlflow_link(run)}
    return {name: dg.MetadataValue.url(link) for name, link in links.items()}


@dg.asset(
    deps=[
        dg.AssetDep(labels, partition_mapping=dg.AllPartitionMapping()) for labels in (extraction_records, corrections)
    ],
    partitions_def=DATASETS,
    kinds={"duckdb", "parquet"},
    check_specs=[check_spec("sites_in_one_split", "dataset", DATASETS, "No site is in two splits.")],
)
@plain_failure()
def dataset(context: dg.AssetExecutionContext, project: Project) -> dg.MaterializeResult:
    """The latest records of some item classes, split by site. One row is a record in train, validation or test."""
    from emodels_pipeline.store.datasets import build_dataset

    data = build_dataset(context.partition_key, dataset_settings(context.partition_key, project.settings()))
    return dg.MaterializeResult(
        data_version=dg.DataVersion(data.version),
        metadata={
            "version": data.version,
            "dagster/row_count": sum(data.counts.values()),
            **{f"{split}_records": count for split, count in data.counts.items()},
            **{f"{split}_sites": count for split, count in data.sites.items()},
            "known_sites_only": data.known_sites_only,
            "path": dg.MetadataValue.path(data.folder),
        },
        check_results=[check_result("sites_in_one_split", data.split_faults(), warn=data.known_sites_only)],
    )


@dg.asset(
    deps=[dataset],
    partitions_def=DATASETS,
    kinds={"pytorch", "mlflow"},
    output_required=False,
    op_tags=_ON_TRAINING_QUEUE,
)
def model(context: dg.AssetExecutionContext, project: Project, mlflow: MLflow) -> Iterator[dg.MaterializeResult]:
    """A ranker and a fine-tuned tagger, trained on a dataset version and registered in MLflow."""
    from emodels_pipeline.models.challenger import is_trained, train_challenger
    from emodels_pipeline.store.datasets import DatasetVersion

    with plain_failure():
        data = DatasetVersion.load(context.partition_key, upstream_version(context, "dataset"))
        settings = dataset_settings(data.name, project.settings())
        # A sensor and a schedule may both have seen the same change.
        if is_requested(context.instance, context.run) and is_trained(data, settings):
            context.log.info("The last model was trained on this very version.")
            return
        with mlflow.connect() as tracker:
            trained = train_challenger(data, settings, tracker, mlflow.tags(context))
            links = _links(trained, tracker)
    context.instance.add_run_tags(context.run.run_id, {MODEL_TAG: trained.run_id})
    yield dg.MaterializeResult(
        data_version=dg.DataVersion(trained.run_id),
        metadata={
            "version": trained.version,
            "mlflow_run": links["mlflow_run"],
            "dataset_version": data.version,
            "visible_only": trained.settings.visible_only,
            "mlflow_run_id": trained.run_id,
        },
    )


@dg.asset(deps=[model], partitions_def=DATASETS, kinds={"mlflow"}, op_tags=_ON_TRAINING_QUEUE)
@plain_failure()
def evaluation_report(context: dg.AssetExecutionContext, mlflow: MLflow) -> dg.MaterializeResult:
    """One HTML page: a model's scores on the test sites, its worst mistakes, and how it compares with the champion."""
    from emodels_pipeline.models.evaluation.promotion import assess

    trained = registry.model_version(context.partition_key, int(upstream_version(context, "model")))
    with mlflow.connect() as tracker:
        assessment, links = assess(trained, tracker), _links(trained, tracker)
    facts: dict[str, Any] = {"verdict": assessment.reason, **links, "version": trained.version}
    return dg.MaterializeResult(metadata=facts | assessment.metrics | {"path": dg.MetadataValue.path(trained.report)})


class PromoteOptions(dg.Config):
    """A version to make champion, whatever its scores."""

    version: int | None = None


@dg.asset(deps=[evaluation_report], partitions_def=DATASETS, kinds={"mlflow"})
@plain_failure()
def champion(context: dg.AssetExecutionContext, config: PromoteOptions, mlflow: MLflow) -> dg.MaterializeResult:
    """The model in use, which has the alias `champion` in MLflow. A challenger replaces it only if it is no worse."""
    name = context.partition_key
    if config.version is None and context.run.job_name == PROMOTE_JOB:
        known = ", ".join(map(str, registry.model_versions(name))) or "none"
        raise UsageError(f"Give the version in the run's config, as ops.champion.config.version. Known: {known}.")
    with mlflow.connect() as tracker:
        if config.version is None:
            verdict = _settle(
                registry.model_version(name, int(upstream_version(context, "evaluation_report"))), tracker
            )
        else:
            registry.promote(registry.model_version(name, config.version), tracker)
            verdict = "Promoted by hand."
        current = registry.champion(name)
        metadata = describe_champion(current, verdict, tracker)
    return dg.MaterializeResult(data_version=dg.DataVersion(current.run_id), metadata=metadata)


def _settle(challenger: ModelVersion, tracker: Tracker) -> str:
    """Act on the challenger's verdict, and return the sentence that explains the champion."""
    from emodels_pipeline.models.evaluation.promotion import settle

    settle(challenger, tracker)
    assessment, in_use = challenger.assessment(), registry.champion(challenger.dataset).version
    if assessment and in_use == (challenger.version if assessment.promote else assessment.rival):
        return assessment.reason
    return f"Version {in_use} stays in use: it was chosen after version {challenger.version} was judged."


def describe_champion(model: ModelVersion, verdict: str, tracker: Tracker) -> dict[str, Any]:
    links = _links(model, tracker)
    return {"verdict": verdict, **links, "version": model.version, "dataset_version": model.dataset_version}
