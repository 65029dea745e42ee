"""Everything that Dagster loads. `workspace.yaml` points here."""

from pathlib import Path

import dagster as dg

from emodels_pipeline.assets import corrections, repair, sources, targets, training
from emodels_pipeline.assets.jobs import JOBS
from emodels_pipeline.assets.resources import MLflow, Project
from emodels_pipeline.assets.schedules import build_schedules
from emodels_pipeline.assets.sensors import SENSORS
from emodels_pipeline.config.settings import load_settings


def build_definitions(folder: Path) -> dg.Definitions:
    """Return the definitions for the project in `folder`."""
    settings = load_settings(folder)
    project = Project(folder=str(folder.absolute()), on_workers=settings.cluster is not None)
    assets = dg.load_assets_from_modules([sources, repair, corrections, training, targets], group_name="emodels")
    resources: dict[str, object] = {"project": project, "mlflow": MLflow(project=project)}
    # A job's steps follow one another, and a process for each would cost seconds.
    executor = dg.in_process_executor
    if settings.cluster:
        from emodels_pipeline.assets import cluster, fan_out

        records = fan_out.extraction_records
        assets = [records if isinstance(a, dg.AssetsDefinition) and a.key == records.key else a for a in assets]
        resources["messages"] = fan_out.TextIOManager()
        executor = cluster.executor(settings.cluster)
    return dg.Definitions(
        assets=assets,
        jobs=JOBS,
        sensors=SENSORS,
        schedules=build_schedules(settings),
        resources=resources,
        executor=executor,
    )


def build_job(folder: str, name: str) -> dg.JobDefinition:
    """A worker calls this by name, to get the job that a command has started."""
    return build_definitions(Path(folder)).resolve_job_def(name)


@dg.definitions
def defs() -> dg.Definitions:
    return build_definitions(Path.cwd())
