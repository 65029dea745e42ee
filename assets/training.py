"""For each dataset: its version, the model trained on that, the report, and the champion."""

import dagster as dg

from emodels_pipeline.assets.declaring import asset, check_result, on_all_of
from emodels_pipeline.assets.instance import CHANGE_TAG, MODEL_TAG
from emodels_pipeline.assets.links import describe_model, run_link
from emodels_pipeline.assets.resources import Project
from emodels_pipeline.config.settings import WorkerQueue
from emodels_pipeline.errors import EmodelsError, UsageError
from emodels_pipeline.models import registry
from emodels_pipeline.models.tracking import Tracker, tracker
from emodels_pipeline.store.catalog import dataset_settings

_ON_TRAINING_QUEUE = {"dagster-celery/queue": WorkerQueue.TRAINING.value}
_RECENT = 20


def _upstream_version(context: dg.AssetExecutionContext, asset: str) -> str:
    """Return the `version` that this run gave an asset or, if it did not make that asset, the latest."""
    wanted = dg.AssetRecordsFilter(dg.AssetKey(asset), asset_partitions=[context.partition_key])
    records = context.instance.fetch_materializations(wanted, limit=_RECENT).records
    for record in sorted(records, key=lambda record: record.run_id != context.run.run_id):
        if record.asset_materialization and "version" in record.asset_materialization.metadata:
            return str(record.asset_materialization.metadata["version"].value)
    raise EmodelsError(f"{context.partition_key} has no {asset} yet. Materialize that first, or run `emodels train`.")


@asset(
    deps=on_all_of("extraction_records", "corrections"),
    kinds={"duckdb", "parquet"},
    checks={"sites_in_one_split": "No site is in two splits."},
)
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
            "path": data.folder,
        },
        check_results=[check_result("sites_in_one_split", data.split_faults(), warn=data.known_sites_only)],
    )


@asset(deps=[dataset], kinds={"pytorch", "mlflow"}, output_required=False, op_tags=_ON_TRAINING_QUEUE)
def model(context: dg.AssetExecutionContext, project: Project) -> dg.MaterializeResult | None:
    """A ranker and a fine-tuned tagger, trained on a dataset version and registered in MLflow."""
    from emodels_pipeline.models.challenger import is_trained, train_challenger
    from emodels_pipeline.store.datasets import DatasetVersion

    data = DatasetVersion.load(context.partition_key, _upstream_version(context, "dataset"))
    settings = dataset_settings(data.name, project.settings())
    # A sensor and a schedule may both have seen the same change.
    if _is_requested(context.instance, context.run) and is_trained(data, settings):
        context.log.info("The last model was trained on this very version.")
        return None
    run_id, url = context.run.run_id, run_link(context.run)
    tags = {"dagster.run_id": run_id, "dagster.url": url, "mlflow.note.content": f"Trained by [this run]({url})."}
    with tracker() as mlflow:
        trained = train_challenger(data, settings, mlflow, tags)
        metadata = describe_model(trained, mlflow) | {"visible_only": trained.settings.visible_only}
    context.instance.add_run_tags(run_id, {MODEL_TAG: trained.run_id})
    return dg.MaterializeResult(data_version=dg.DataVersion(trained.run_id), metadata=metadata)


def _is_requested(instance: dg.DagsterInstance, run: dg.DagsterRun) -> bool:
    """Tell whether a sensor or a schedule asked for a run. One that a person repeats in the UI has the same tags."""
    if CHANGE_TAG not in run.tags or run.parent_run_id:
        return False
    done = dg.RunsFilter(tags={CHANGE_TAG: run.tags[CHANGE_TAG]}, statuses=[dg.DagsterRunStatus.SUCCESS])
    return not instance.get_runs_count(done)


@asset(deps=[model], kinds={"mlflow"}, op_tags=_ON_TRAINING_QUEUE)
def evaluation_report(context: dg.AssetExecutionContext, project: Project) -> dg.MaterializeResult:
    """One HTML page: a model's scores on the test sites, its worst mistakes, and how it compares with the champion."""
    from emodels_pipeline.models.evaluation.promotion import assess

    trained = registry.model_version(context.partition_key, int(_upstream_version(context, "model")))
    with tracker() as mlflow:
        assessment = assess(trained, mlflow)
        metadata = {"verdict": assessment.reason, **describe_model(trained, mlflow), **assessment.metrics}
    return dg.MaterializeResult(metadata=metadata | {"path": trained.report})


class PromoteOptions(dg.Config):
    """A version to make champion, whatever its scores."""

    version: int | None = None


@asset(deps=[evaluation_report], kinds={"mlflow"})
def champion(context: dg.AssetExecutionContext, config: PromoteOptions, project: Project) -> dg.MaterializeResult:
    """The model in use, which has the alias `champion` in MLflow. A challenger replaces it only if it is no worse."""
    name = context.partition_key
    if config.version is None and context.run.job_name == "promote":
        known = ", ".join(map(str, registry.model_versions(name))) or "none"
        raise UsageError(f"Give the version in the run's config, as ops.champion.config.version. Known: {known}.")
    with tracker() as mlflow:
        if config.version is None:
            challenger = registry.model_version(name, int(_upstream_version(context, "evaluation_report")))
            verdict = _settle(challenger, mlflow)
        else:
            registry.promote(registry.model_version(name, config.version), mlflow)
            verdict = "Promoted by hand."
        current = registry.champion(name)
        metadata = {"verdict": verdict, **describe_model(current, mlflow)}
    return dg.MaterializeResult(data_version=dg.DataVersion(current.run_id), metadata=metadata)


def _settle(challenger: registry.ModelVersion, mlflow: Tracker) -> str:
    """Act on the challenger's verdict, and return the sentence that explains the champion."""
    from emodels_pipeline.models.evaluation.promotion import settle

    settle(challenger, mlflow)
    assessment, in_use = challenger.assessment(), registry.champion(challenger.dataset).version
    if assessment and in_use == (challenger.version if assessment.promote else assessment.rival):
        return assessment.reason
    return f"Version {in_use} stays in use: it was chosen after version {challenger.version} was judged."
