"""Running a job from a command, in the same Dagster storage that the UI shows."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import dagster as dg

from emodels_pipeline.assets.definitions import build_job
from emodels_pipeline.assets.instance import PARTITION_TAG, PROCESS_TAG, open_instance
from emodels_pipeline.assets.outcomes import failure_of, report_outcomes
from emodels_pipeline.assets.partitions import JOB_PARTITIONS
from emodels_pipeline.assets.resources import withholding
from emodels_pipeline.config.settings import load_settings
from emodels_pipeline.crawling.monitoring.datasets import summarize
from emodels_pipeline.crawling.monitoring.health import health_folder, process_tag
from emodels_pipeline.errors import UsageError
from emodels_pipeline.store.catalog import all_datasets
from emodels_pipeline.terminal import say

# If one of these fails, the command exits with status 3.
_FAULTING_CHECKS = ("meets_expectations", "spider_holds")


def run_job(
    name: str, partition: str, project: Path, config: Mapping[str, Any] = {}, withheld: Mapping[str, Any] = {}
) -> tuple[dict[str, dict[str, Any]], bool]:
    """Materialize one partition. Return each asset's metadata, and whether one of the `_FAULTING_CHECKS` failed.

    An asset's error is raised as it is. Dagster keeps `config`, which is by asset, and not `withheld`.
    """
    settings, partitions = load_settings(project), str(JOB_PARTITIONS[name].name)
    ops = {asset: {"config": values} for asset, values in config.items()}
    run_config = {"ops": ops, "loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}
    with open_instance() as instance, withholding(withheld, settings) as tags:
        if not health_folder().exists():
            report_outcomes(instance, settings.alerts)
        is_new = not instance.has_dynamic_partition(partitions, partition)
        instance.add_dynamic_partitions(partitions, [partition])
        tags |= {PARTITION_TAG: partition, PROCESS_TAG: process_tag()}
        try:
            result = _execute(str(project.absolute()), name, bool(settings.cluster), instance, run_config, tags)
        except dg.DagsterExecutionInterruptedError:
            raise KeyboardInterrupt from None
        except UsageError:
            # A mistyped name is no partition.
            if is_new:
                instance.delete_dynamic_partition(partitions, partition)
            raise
        finally:
            report_outcomes(instance, settings.alerts)
    if name != "extract":
        # So that `emodels status` need not.
        for dataset in all_datasets(settings).items():
            summarize(*dataset)
    failed = [check for check in result.get_asset_check_evaluations() if not check.passed]
    for check in failed:
        say(f"Warning: the check {check.check_name} failed for {partition}: {check.description}")
    made = (event.step_materialization_data.materialization for event in result.get_asset_materialization_events())
    facts = {asset.asset_key.path[-1]: {key: entry.value for key, entry in asset.metadata.items()} for asset in made}
    return facts, any(check.check_name in _FAULTING_CHECKS for check in failed)


def _execute(
    folder: str, name: str, on_workers: bool, instance: dg.DagsterInstance, config: dict[str, Any], tags: dict[str, str]
) -> dg.ExecuteInProcessResult | dg.JobExecutionResult:
    if on_workers:
        arguments: Any = (folder, name)  # Dagster's annotation allows only one.
        job = dg.build_reconstructable_job(build_job.__module__, build_job.__name__, arguments, None, folder)
        say("Waiting for the cluster's workers, whose logs have the details. `emodels worker` starts one.")
        if not (result := dg.execute_job(job, instance, config, tags)).success:
            raise failure_of(instance, result.run_id)
        return result
    try:
        return build_job(folder, name).execute_in_process(config, instance, tags[PARTITION_TAG], tags=tags)
    except dg.Failure as failure:
        error = failure.__context__ or failure
    # Outside the handler, so that it keeps its own causes.
    raise error
