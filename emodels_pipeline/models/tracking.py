"""MLflow: a run for each training, a registered model for each dataset, and the alias `champion`."""

import logging
import os
import re
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING

from emodels_pipeline.atomic import atomic_path, scratch_folder
from emodels_pipeline.config.environment import repository
from emodels_pipeline.errors import EmodelsError
from emodels_pipeline.models import registry
from emodels_pipeline.models.registry import ALIAS, Assessment, ModelVersion, own_database, tracking_uri
from emodels_pipeline.store.locks import is_locked, write_lock

if TYPE_CHECKING:
    from mlflow import MlflowClient

# MLflow's own limits make a command wait for minutes on a server that is down.
_DEFAULTS = {
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "30",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_LOGGING_LEVEL": "WARNING",
}


def has_server() -> bool:
    return tracking_uri().startswith(("http://", "https://"))


def metric_name(name: str) -> str:
    """Return a `MEASURE` or a `MEASURE/FIELD` as MLflow accepts it. A user may call a field anything."""
    measure, slash, field = name.partition("/")
    return measure + slash + (re.sub(r"[^\w -]", "_", field)[:200] or "_") if slash else measure


@contextmanager
def tracker() -> Iterator["Tracker"]:
    """Connect to MLflow, and say so plainly if it fails inside the block."""
    for name, value in _DEFAULTS.items():
        os.environ.setdefault(name, value)
    from mlflow import MlflowClient
    from mlflow.exceptions import MlflowException

    # It would log the traceback of each error that it raises.
    logging.getLogger("mlflow.store.db.utils").setLevel(logging.CRITICAL)
    try:
        # Creating the database is many migrations, which survive neither a race nor a kill.
        with write_lock(repository() / "mlflow"):
            if tracking_uri() == f"sqlite:///{own_database()}" and not own_database().exists():
                with atomic_path(own_database()) as draft:
                    MlflowClient(f"sqlite:///{draft}").search_experiments()
            client = MlflowClient(tracking_uri(), tracking_uri())
            client.search_registered_models(max_results=1)
        yield Tracker(client)
    except MlflowException as error:
        raise EmodelsError(
            f"MLflow failed: {error.message}\nCheck that it is running and that MLFLOW_TRACKING_URI is right, then "
            "run the command again. The champion is unchanged."
        ) from error


class Tracker:
    """The fluent API keeps one run for the whole process, so everything here goes through a client."""

    def __init__(self, client: "MlflowClient") -> None:
        self.client = client

    def start_run(self, dataset: str, tags: Mapping[str, str]) -> str:
        if experiment := self.client.get_experiment_by_name(dataset):
            if experiment.lifecycle_stage != "active":
                self.client.restore_experiment(experiment.experiment_id)
            experiment_id = experiment.experiment_id
        else:
            artifacts = None if has_server() else (repository() / "mlflow" / "artifacts" / dataset).as_uri()
            experiment_id = self.client.create_experiment(dataset, artifacts)
        return str(self.client.create_run(experiment_id, tags=dict(tags)).info.run_id)

    @contextmanager
    def failing(self, run_id: str) -> Iterator[None]:
        """Mark the run as failed if the block raises."""
        from mlflow.exceptions import MlflowException

        try:
            yield
        except BaseException:
            with suppress(MlflowException):
                self.client.set_terminated(run_id, "FAILED")
            raise

    def resume_run(self, model: ModelVersion, tags: Mapping[str, str]) -> bool:
        """Take over a version's run if it was left open, and say whether it was."""
        from mlflow.entities import RunTag

        if model.run_id not in self._open_runs(model.dataset):
            return False
        self.client.log_batch(model.run_id, tags=[RunTag(name, value) for name, value in tags.items()])
        return True

    def end_abandoned_runs(self, dataset: str) -> None:
        """Mark as killed the runs that were left unfinished. The caller must be the dataset's only trainer."""
        for run_id in self._open_runs(dataset):
            self.client.set_terminated(run_id, "KILLED")

    def _open_runs(self, dataset: str) -> list[str]:
        experiment = self.client.get_experiment_by_name(dataset)
        runs = (
            self.client.search_runs([experiment.experiment_id], "attributes.status = 'RUNNING'") if experiment else []
        )
        return [run.info.run_id for run in runs]

    def log(self, run_id: str, metrics: Mapping[str, float] = {}, parameters: Mapping[str, object] = {}) -> None:
        from mlflow.entities import Metric, Param

        now = int(time.time() * 1000)
        self.client.log_batch(
            run_id,
            metrics=[Metric(name, value, now, 0) for name, value in metrics.items()],
            params=[Param(name, str(value)) for name, value in parameters.items()],
        )

    def log_point(self, run_id: str, curve: str, value: float, step: int) -> None:
        self.client.log_metric(run_id, metric_name(curve), value, step=step)

    def log_assessment(self, model: ModelVersion, assessment: Assessment) -> None:
        self.log(model.run_id, assessment.metrics)
        self.client.log_artifact(model.run_id, str(model.report))
        for name, value in {"verdict": assessment.reason, "compared": str(assessment.compared).lower()}.items():
            self.client.set_model_version_tag(model.dataset, str(model.version), name, value)

    def finish(self, run_id: str) -> None:
        self.client.set_terminated(run_id)

    def run_path(self, run_id: str) -> str:
        """Return the run's address within MLflow's UI."""
        return f"#/experiments/{self.client.get_run(run_id).info.experiment_id}/runs/{run_id}"

    def register(self, dataset: str, run_id: str, folder: Path, tags: Mapping[str, str]) -> int:
        """Log a model's folder to the run, and return its version in the dataset's registered model."""
        from mlflow.pyfunc import save_model

        with scratch_folder(folder.parent) as temporary:
            logging.getLogger("mlflow.pyfunc").setLevel(logging.ERROR)
            save_model(
                temporary / "model",
                python_model=str(Path(__file__).with_name("mlflow_model.py")),
                artifacts={"model": str(folder)},
                pip_requirements=[f"emodels-pipeline=={metadata.version('emodels-pipeline')}"],
            )
            self.client.log_artifacts(run_id, str(temporary))
        if not self.client.search_registered_models(f"name = '{dataset}'"):
            self.client.create_registered_model(dataset, description=f"Reads the fields of the dataset {dataset}.")
        source = f"{self.client.get_run(run_id).info.artifact_uri}/model"
        # A new registry counts from 1 again, and must skip the numbers that the repository has given out.
        last = max(registry.model_versions(dataset), default=0)
        while (version := int(self.client.create_model_version(dataset, source, run_id, dict(tags)).version)) <= last:
            self.client.delete_model_version(dataset, str(version))
        return version

    def fetch(self, model: ModelVersion) -> Path:
        """Return the model's folder, copying it from MLflow if it is not there."""
        if not model.folder.exists():
            with scratch_folder(model.folder.parent) as temporary:
                artifacts = self.client.download_artifacts(model.run_id, "model/artifacts", str(temporary))
                (folder,) = Path(artifacts).iterdir()
                folder.replace(model.folder)
        return model.folder

    def promote(self, model: ModelVersion) -> None:
        """Make a version the champion. Until the last step the old one is in use, and after it the new one loads."""
        with write_lock(registry.models_folder(model.dataset)):
            former = registry.champions().get(model.dataset)
            self.fetch(model)
            self.client.set_registered_model_alias(model.dataset, ALIAS, str(model.version))
            registry.set_champion(model)
            # A process may still be loading the former champion. Older ones stay in MLflow.
            for version in registry.model_versions(model.dataset):
                if version < model.version and version != former:
                    discard_copy(registry.model_version(model.dataset, version))

    def follow_alias(self, dataset: str) -> None:
        """Adopt the champion that someone chose in MLflow itself, unless another process is busy with this model."""
        if is_locked(registry.models_folder(dataset)):
            return
        for registered in self.client.search_registered_models(f"name = '{dataset}'"):
            version = int(registered.aliases.get(ALIAS, 0))
            if version in registry.model_versions(dataset) and version != registry.champions().get(dataset):
                self.promote(registry.model_version(dataset, version))


def discard_copy(model: ModelVersion) -> None:
    """Remove a version's local folder in one step, so that half of one is never taken for the whole."""
    if model.folder.exists():
        with scratch_folder(model.folder.parent) as temporary:
            model.folder.replace(temporary / "model")
