"""What assets are given: the user's project, and MLflow."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Self

import dagster as dg
from pydantic import PrivateAttr

from emodels_pipeline.assets.instance import claim_run, subject_of
from emodels_pipeline.assets.links import Links
from emodels_pipeline.config.settings import Settings, load_settings
from emodels_pipeline.crawling.monitoring.health import Subject
from emodels_pipeline.models.tracking import Tracker, tracker
from emodels_pipeline.spiders.demo.project import demo_folder, running_demo


class Project(dg.ConfigurableResource):
    """The folder that holds `emodels.toml`. The file is read at each use, so an edit needs no restart."""

    folder: str
    on_workers: bool = False
    _demo: Settings | None = PrivateAttr(None)

    def settings(self) -> Settings:
        return self._demo or load_settings(Path(self.folder))

    @contextmanager
    def yield_for_execution(self, context: dg.InitResourceContext) -> Iterator[Self]:
        # A run outlives the workers that run its steps.
        if context.run and context.instance and not self.on_workers:
            claim_run(context.instance, context.run)
        subject = context.run and subject_of(context.run)
        with running_demo() if subject and self._is_demos(subject) else nullcontext() as self._demo:
            yield self

    def _is_demos(self, subject: Subject) -> bool:
        """The demo's sources, dataset and target can be run from any project that has none of the same name."""

        def names_it(folder: Path) -> bool:
            return subject.name in getattr(load_settings(folder), subject.kind, ())

        return names_it(demo_folder()) and (demo_folder().samefile(self.folder) or not names_it(Path(self.folder)))


class MLflow(dg.ConfigurableResource):
    """The MLflow at `$MLFLOW_TRACKING_URI`, or else the repository's own."""

    # Setting up the project claims the run, which the assets that use only MLflow need too.
    project: Project

    def connect(self) -> AbstractContextManager[Tracker]:
        return tracker()

    def tags(self, context: dg.AssetExecutionContext) -> dict[str, str]:
        """Return the tags that link an MLflow run to this Dagster run."""
        run_id = context.run.run_id
        url = Links.current().dagster_run(run_id)
        return {"dagster.run_id": run_id, "dagster.url": url, "mlflow.note.content": f"Trained by [this run]({url})."}
