"""The trained versions of each dataset's model, and which is its champion, readable without MLflow.

MLflow's registry is the authority. `tracking.py` keeps these files equal to it.
"""

import os
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import cast

from emodels_pipeline.config.datasets import ModelSettings
from emodels_pipeline.config.environment import repository
from emodels_pipeline.config.names import as_name
from emodels_pipeline.errors import unknown
from emodels_pipeline.store.formats import Manifest

ALIAS = "champion"

_CHAMPION_FILE = "champion.json"
_SETTLED_FILE = "settled.json"


def own_database() -> Path:
    return repository() / "mlflow" / "mlflow.db"


def tracking_uri() -> str:
    return os.environ.get("MLFLOW_TRACKING_URI") or f"sqlite:///{own_database()}"


def models_folder(dataset: str) -> Path:
    return repository() / "models" / as_name(dataset)


class Assessment(Manifest):
    """How a version did on the test pages, and on the validation pages against `rival`, the champion of the time."""

    rival: int | None
    promote: bool
    compared: bool
    reason: str
    metrics: dict[str, float]


class ModelVersion(Manifest):
    """One registered model. `recipe` is a digest of all that went into it: the data and the settings."""

    dataset: str
    version: int
    dataset_version: str
    recipe: str
    settings: ModelSettings
    run_id: str

    @property
    def folder(self) -> Path:
        """Where `Model.load` finds it. A version that is out of use is only in MLflow until it is fetched again."""
        return models_folder(self.dataset) / str(self.version)

    @property
    def report(self) -> Path:
        return repository() / "reports" / self.dataset / f"version-{self.version}.html"

    def save(self) -> None:
        self.write(models_folder(self.dataset) / f"{self.version}.json")

    def assessment(self) -> Assessment | None:
        path = self.report.with_suffix(".json")
        return Assessment.read(path) if path.exists() else None

    def save_assessment(self, assessment: Assessment) -> None:
        assessment.write(self.report.with_suffix(".json"))


class _Pointer(Manifest):
    version: int


def model_versions(dataset: str) -> list[int]:
    return sorted(int(path.stem) for path in models_folder(dataset).glob("*.json") if path.stem.isdecimal())


def model_version(dataset: str, version: int) -> ModelVersion:
    if version not in (known := model_versions(dataset)):
        raise unknown(f"version of {dataset}", str(version), map(str, known))
    return ModelVersion.read(models_folder(dataset) / f"{version}.json")


def champions() -> dict[str, int]:
    """Return the version in use for each dataset that has one."""
    paths = sorted((repository() / "models").glob(f"*/{_CHAMPION_FILE}"))
    return {path.parent.name: _Pointer.read(path).version for path in paths}


def find_champion(dataset: str) -> ModelVersion | None:
    version = champions().get(dataset)
    return None if version is None else model_version(dataset, version)


def _local_alias(dataset: str) -> int | None:
    """Read the alias straight from MLflow's database if that is a file: importing MLflow takes seconds."""
    if not tracking_uri().startswith("sqlite:///"):
        return None
    address = f"{Path(tracking_uri().removeprefix('sqlite:///')).absolute().as_uri()}?mode=ro"
    sql = "SELECT max(version) FROM registered_model_aliases WHERE name = ? AND alias = ?"
    try:
        with closing(sqlite3.connect(address, uri=True)) as database:
            return cast(int | None, database.execute(sql, (dataset, ALIAS)).fetchone()[0])
    except sqlite3.OperationalError:
        return None


def follow_local_alias(dataset: str) -> None:
    alias = _local_alias(dataset)
    if alias != champions().get(dataset) and alias in model_versions(dataset):
        from emodels_pipeline.models.tracking import tracker

        with tracker() as mlflow:
            mlflow.follow_alias(dataset)


def champion(dataset: str) -> ModelVersion:
    """Return the version in use. An alias that was moved on an MLflow server is followed by the daemon instead."""
    follow_local_alias(dataset)
    if found := find_champion(dataset):
        return found
    error = unknown("model", dataset, champions())
    raise type(error)(f"{error} `emodels train DATASET` makes one.")


def champion_folder(dataset: str) -> Path:
    return champion(dataset).folder


def set_champion(model: ModelVersion) -> None:
    _Pointer(version=model.version).write(models_folder(model.dataset) / _CHAMPION_FILE)


def last_settled(dataset: str) -> ModelVersion | None:
    """Return the last version whose training ran to its end, promoted or not."""
    path = models_folder(dataset) / _SETTLED_FILE
    return model_version(dataset, _Pointer.read(path).version) if path.exists() else None


def set_settled(model: ModelVersion) -> None:
    _Pointer(version=model.version).write(models_folder(model.dataset) / _SETTLED_FILE)
