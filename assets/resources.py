"""What assets are given: the user's project, and MLflow."""

from contextlib import AbstractContextManager
from pathlib import Path

import dagster as dg

from emodels_pipeline.assets.instance import claim_run
from emodels_pipeline.assets.links import Links
from emodels_pipeline.config.settings import Settings, load_settings
from emodels_pipeline.models.tracking import Tracker, tracker


class Project(dg.ConfigurableResource):
    """The folder that holds `emodels.toml`. The file is read at each use, so an edit needs no restart."""

    folder: str
    on_workers: bool = False

    def settings(self) -> Settings:
        return load_settings(Path(self.folder))

    def setup_for_execution(self, context: dg.InitResourceContext) -> None:
        # A run outlives the workers that run its steps.
        if context.run and context.instance and not self.on_workers:
            claim_run(context.instance, context.run.run_id)


class MLflow(dg.ConfigurableResource):
    """The MLflow at `$MLFLOW_TRACKING_URI`, or else the repository's own."""

    def connect(self) -> AbstractContextManager[Tracker]:
        return tracker()

    def tags(self, context: dg.AssetExecutionContext) -> dict[str, str]:
        """Return the tags that link an MLflow run to this Dagster run."""
        run_id = context.run.run_id
        url = Links.current().dagster_run(run_id)
        return {"dagster.run_id": run_id, "dagster.url": url, "mlflow.note.content": f"Trained by [this run]({url})."}
