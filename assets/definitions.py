"""Everything that Dagster loads. `workspace.yaml` points here."""

from pathlib import Path

import dagster as dg

from emodels_pipeline.assets import sources, targets, training
from emodels_pipeline.assets.partitions import JOBS
from emodels_pipeline.assets.resources import Project
from emodels_pipeline.assets.schedules import build_schedules
from emodels_pipeline.assets.sensors import SENSORS
from emodels_pipeline.config.settings import load_settings


def build_definitions(folder: Path) -> dg.Definitions:
    """Return the definitions for the project in `folder`."""
    settings = load_settings(folder)
    assets = dg.load_assets_from_modules([sources, training, targets])
    project = Project(folder=str(folder.absolute()), on_workers=settings.cluster is not None)
    resources: dict[str, object] = {"project": project}
    # A job's steps follow one another, and a process for each would cost seconds.
    executor = dg.in_process_executor
    if settings.cluster:
        from emodels_pipeline.assets import cluster, fan_out

        records = fan_out.extraction_records
        assets = [records if isinstance(a, dg.AssetsDefinition) and a.key == records.key else a for a in assets]
        resources["messages"] = fan_out.TextIOManager()
        executor = cluster.executor(settings.cluster)
    return dg.Definitions(assets, build_schedules(settings), SENSORS, JOBS, resources, executor)


def build_job(folder: str, name: str) -> dg.JobDefinition:
    """A worker calls this by name, to get the job that a command has started."""
    return build_definitions(Path(folder)).resolve_job_def(name)


@dg.definitions
def defs() -> dg.Definitions:
    return build_definitions(Path.cwd())
