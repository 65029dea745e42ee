"""MLflow: a run for each training, a registered model for each dataset, and the alias `champion`.

Two things are done to its database directly. The alias is read from it because importing its client takes seconds,
which every `extract` would pay. Paths are corrected in it because it stores them absolute, and no call changes them.
"""

import json
import logging
import os
import re
import sqlite3
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import quote

from emodels_pipeline.atomic import atomic_path, scratch_folder
from emodels_pipeline.config.environment import installed_version, repository
from emodels_pipeline.errors import EmodelsError, needing_full_install
from emodels_pipeline.store.locks import write_lock

if TYPE_CHECKING:
    from mlflow import MlflowClient

ALIAS = "champion"
# On a version that was copied from another registry: the id of the run that trained it there.
ORIGIN_TAG = "original_run_id"

_ALIASED_RUN = """
    SELECT coalesce(tags.value, run_id)
    FROM registered_model_aliases AS aliases
    JOIN model_versions AS versions USING (name, version)
    LEFT JOIN model_version_tags AS tags ON (tags.name, tags.version, key) = (versions.name, versions.version, ?)
    WHERE aliases.name = ? AND alias = ?
"""
_PATH_COLUMNS = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
)
# MLflow's own limits make a command wait for minutes on a server that is down.
_DEFAULTS = {
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "30",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_LOGGING_LEVEL": "WARNING",
}
# Without it, MLflow's UI opens an experiment at its traces, of which there are none.
_EXPERIMENT_TAGS = {"mlflow.experimentKind": "custom_model_development"}


class Registered(NamedTuple):
    """A model in the MLflow in use. Its number and its run differ from ours if it was trained under another."""

    version: int
    run_id: str


def metric_name(name: str) -> str:
    """Return a `MEASURE` or a `MEASURE/FIELD` as MLflow accepts it. A user may call a field anything."""
    measure, slash, field = name.partition("/")
    return measure + slash + (re.sub(r"[^\w -]", "_", field)[:200] or "_") if slash else measure


def own_database() -> Path:
    return repository() / "mlflow" / "mlflow.db"


def own_artifacts() -> Path:
    return repository() / "mlflow" / "artifacts"


def tracking_uri() -> str:
    return os.environ.get("MLFLOW_TRACKING_URI") or f"sqlite:///{own_database()}"


def has_server() -> bool:
    return tracking_uri().startswith(("http://", "https://"))


def aliased_run(dataset: str) -> str | None:
    """Return the id of the run whose model has the alias, if MLflow's database is a file."""
    if tracking_uri().startswith("sqlite:///"):
        path = Path(tracking_uri().removeprefix("sqlite:///"))
        with suppress(sqlite3.OperationalError), _connect(path, "ro") as database:
            for (run_id,) in database.execute(_ALIASED_RUN, (ORIGIN_TAG, dataset, ALIAS)):
                return str(run_id)
    return None


def relocate() -> None:
    """Correct the absolute paths in the repository's own database, if the repository was copied or moved."""
    here = f"{own_artifacts().as_uri()}/"
    # There may be no database yet, or it may be read-only.
    with suppress(sqlite3.OperationalError), _connect(own_database(), "rw") as database, database:
        locations = database.execute("SELECT artifact_location FROM experiments").fetchall()
        roots = {"".join(location.rpartition("/mlflow/artifacts/")[:2]) for (location,) in locations}
        for former in (root for root in roots - {here} if root.startswith("file:")):
            for table, column in _PATH_COLUMNS:
                database.execute(f"UPDATE {table} SET {column} = replace({column}, ?, ?)", (former, here))


def _connect(path: Path, mode: str) -> closing[sqlite3.Connection]:
    return closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode={mode}", uri=True))


@contextmanager
def tracker() -> Iterator["Tracker"]:
    """Connect to MLflow, and say so plainly if it fails inside the block."""
    for name, value in _DEFAULTS.items():
        os.environ.setdefault(name, value)
    with needing_full_install():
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
            relocate()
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
            artifacts = None if has_server() else (own_artifacts() / dataset).as_uri()
            experiment_id = self.client.create_experiment(dataset, artifacts, _EXPERIMENT_TAGS)
        return str(self.client.create_run(experiment_id, tags=dict(tags)).info.run_id)

    @contextmanager
    def failing(self, run_id: str) -> Iterator[None]:
        """Mark the run as failed if the block raises, unless it had ended before."""
        from mlflow.exceptions import MlflowException

        try:
            yield
        except BaseException:
            with suppress(MlflowException):
                if self.client.get_run(run_id).info.status == "RUNNING":
                    self.finish(run_id, "FAILED")
            raise

    def open_runs(self, dataset: str, tags: Mapping[str, str]) -> list[str]:
        """Return the unfinished runs that have these tags."""
        experiment = self.client.get_experiment_by_name(dataset)
        if not experiment:
            return []
        runs = self.client.search_runs([experiment.experiment_id], "attributes.status = 'RUNNING'")
        return [run.info.run_id for run in runs if tags.items() <= run.data.tags.items()]

    def tag_run(self, run_id: str, tags: Mapping[str, str]) -> None:
        for name, value in tags.items():
            self.client.set_tag(run_id, name, value)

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

    def replace_in_tags(self, run_id: str, old: str, new: str) -> None:
        tags = self.client.get_run(run_id).data.tags
        self.tag_run(run_id, {name: value.replace(old, new) for name, value in tags.items() if old in value})

    def finish(self, run_id: str, status: str = "FINISHED") -> None:
        self.client.set_terminated(run_id, status)

    def run_path(self, run_id: str) -> str:
        """Return the run's address within MLflow's UI."""
        return f"#/experiments/{self.client.get_run(run_id).info.experiment_id}/runs/{run_id}"

    def runs_path(self) -> str:
        """Return the address, within MLflow's UI, of the list of every dataset's runs."""
        ids = [found.experiment_id for found in self.client.search_experiments() if found.name != "Default"]
        if len(ids) > 1:
            return f"#/compare-experiments/s?experiments={quote(json.dumps(ids))}"
        return f"#/experiments/{ids[0]}/runs" if ids else "#/experiments"

    def register(self, dataset: str, run_id: str, folder: Path, tags: Mapping[str, str], lowest: int) -> int:
        """Log a model's folder to the run, and return its number in the dataset's registered model."""
        from mlflow.pyfunc import save_model

        with scratch_folder(folder.parent) as temporary:
            logging.getLogger("mlflow.pyfunc").setLevel(logging.ERROR)
            save_model(
                temporary / "model",
                python_model=str(Path(__file__).with_name("mlflow_model.py")),
                artifacts={"model": str(folder)},
                pip_requirements=[f"emodels-pipeline=={installed_version()}"],
            )
            self.client.log_artifacts(run_id, str(temporary))
        if not self.client.search_registered_models(f"name = '{dataset}'"):
            self.client.create_registered_model(dataset, description=f"Reads the fields of the dataset {dataset}.")
        source = f"{self.client.get_run(run_id).info.artifact_uri}/model"
        # A new registry counts from 1 again, and must skip the numbers that the repository has given out.
        while (version := int(self.client.create_model_version(dataset, source, run_id, dict(tags)).version)) < lowest:
            self.client.delete_model_version(dataset, str(version))
        return version

    def registered(self, dataset: str) -> dict[str, Registered]:
        """Return the versions by the run that trained them. On a shared server, some are other repositories'."""
        return {
            found.tags.get(ORIGIN_TAG, found.run_id): Registered(int(found.version), found.run_id)
            for found in self.client.search_model_versions(f"name = '{dataset}'")
            if found.run_id is not None
        }

    def aliased_version(self, dataset: str) -> int | None:
        found = self.client.search_registered_models(f"name = '{dataset}'")
        return int(found[0].aliases[ALIAS]) if found and ALIAS in found[0].aliases else None

    def set_alias(self, dataset: str, version: int) -> None:
        self.client.set_registered_model_alias(dataset, ALIAS, str(version))
