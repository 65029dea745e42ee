"""The trained versions of each dataset's model, and which is its champion, readable without MLflow.

MLflow's alias is the authority on the champion. A version is matched to MLflow's by the id of its run, never by its
number: a server may be shared with other repositories, or be newer than this one.
"""

import shutil
from pathlib import Path

from emodels_pipeline.atomic import remove_folder, rename, scratch_folder
from emodels_pipeline.config.section import as_name
from emodels_pipeline.config.settings import ModelSettings
from emodels_pipeline.errors import unknown
from emodels_pipeline.models import tracking
from emodels_pipeline.models.tracking import Registered, Tracker, tracker
from emodels_pipeline.store.locks import is_locked, write_lock
from emodels_pipeline.store.manifests import Manifest
from emodels_pipeline.store.migrations import migrated_repository
from emodels_pipeline.store.migrations.models import upgraded_model

_CHAMPION_FILE = "champion.json"
_SETTLED_FILE = "settled.json"


def models_folder(dataset: str) -> Path:
    return migrated_repository() / "models" / as_name(dataset)


class Assessment(Manifest):
    """How a version did on the test pages, and on the validation pages against `rival`, the champion of the time."""

    rival: int | None = None
    promote: bool = True
    compared: bool = False
    reason: str
    metrics: dict[str, float] = {}  # noqa: RUF012 (pydantic copies it)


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
    def title(self) -> str:
        return f"{self.dataset}, version {self.version}"

    @property
    def facts(self) -> dict[str, str]:
        return {"Dataset version": self.dataset_version, "MLflow run": self.run_id}

    @property
    def report(self) -> Path:
        return migrated_repository() / "reports" / self.dataset / f"version-{self.version}.html"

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
    paths = sorted((migrated_repository() / "models").glob(f"*/{_CHAMPION_FILE}"))
    return {path.parent.name: _Pointer.read(path).version for path in paths}


def find_champion(dataset: str) -> ModelVersion | None:
    version = champions().get(dataset)
    return None if version is None else model_version(dataset, version)


def champion(dataset: str) -> ModelVersion:
    """Return the version in use. An alias that was moved on an MLflow server is followed by the daemon instead."""
    follow_local_alias(dataset)
    if found := find_champion(dataset):
        upgraded_model(found.folder)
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


def is_settled(model: ModelVersion) -> bool:
    """Say whether a version's verdict has been acted on, or a later version's has."""
    last = last_settled(model.dataset)
    return last is not None and last.version >= model.version


def fetch(model: ModelVersion, mlflow: Tracker) -> Path:
    """Return the model's folder, copying it from MLflow if it is not there."""
    if not model.folder.exists():
        with scratch_folder(model.folder.parent) as temporary:
            # The repository's own artifacts are still there after a move to a server.
            if own := next(tracking.own_artifacts().glob(f"*/{model.run_id}/artifacts/model/artifacts/*"), None):
                copy = shutil.copytree(own, temporary / "model")
            else:
                registered = mlflow.registered(model.dataset).get(model.run_id, model)
                artifacts = mlflow.client.download_artifacts(registered.run_id, "model/artifacts", str(temporary))
                (copy,) = Path(artifacts).iterdir()
            rename(copy, model.folder)
    return upgraded_model(model.folder)


def publish(model: ModelVersion, mlflow: Tracker) -> Registered:
    """Return a version's place in MLflow, copying it there if it was trained under another or was deleted."""
    if found := mlflow.registered(model.dataset).get(model.run_id):
        return found
    folder, tags = fetch(model, mlflow), {tracking.ORIGIN_TAG: model.run_id}
    run_id = mlflow.start_run(model.dataset, tags | {"mlflow.runName": model.title})
    with mlflow.failing(run_id):
        if assessment := model.assessment():
            mlflow.log(run_id, assessment.metrics, model.settings.model_dump(exclude_none=True))
        if model.report.exists():
            mlflow.client.log_artifact(run_id, str(model.report))
        version = mlflow.register(model.dataset, run_id, folder, tags, lowest=model.version)
    mlflow.finish(run_id)
    return Registered(version, run_id)


def promote(model: ModelVersion, mlflow: Tracker) -> None:
    """Make a version the champion. Until the last step the old one is in use, and after it the new one loads."""
    with write_lock(models_folder(model.dataset)):
        former = champions().get(model.dataset)
        fetch(model, mlflow)
        mlflow.set_alias(model.dataset, publish(model, mlflow).version)
        set_champion(model)
        # A process may still be loading the former champion. Older ones stay in MLflow.
        registered = mlflow.registered(model.dataset)
        for other in all_versions(model.dataset):
            if other.version < model.version and other.version != former and other.run_id in registered:
                remove_folder(other.folder)


def follow_alias(dataset: str, mlflow: Tracker) -> str | None:
    """Adopt the champion that someone chose in MLflow itself, unless another process is busy with this model.

    If MLflow lacks the champion or its alias, that is no choice against it. Put it back, and return what was missing.
    """
    if is_locked(models_folder(dataset)):
        return None
    with write_lock(models_folder(dataset)):
        current, registered = find_champion(dataset), mlflow.registered(dataset)
        ours = {registered[m.run_id].version: m for m in all_versions(dataset) if m.run_id in registered}
        aliased = mlflow.aliased_version(dataset)
        if (chosen := ours.get(aliased or 0)) and chosen != current:
            promote(chosen, mlflow)
        elif current and not (aliased and current.run_id in registered):
            promote(current, mlflow)
            return "alias" if current.run_id in registered else "version"
    return None


def follow_local_alias(dataset: str) -> None:
    """Do the same if MLflow's database is a file, and import MLflow only if the alias has moved."""
    tracking.relocate()
    run_id, current = tracking.aliased_run(dataset), find_champion(dataset)
    if run_id is None or (current and current.run_id == run_id):
        return
    if any(model.run_id == run_id for model in all_versions(dataset)):
        with tracker() as mlflow:
            follow_alias(dataset, mlflow)


def all_versions(dataset: str) -> list[ModelVersion]:
    return [ModelVersion.read(models_folder(dataset) / f"{version}.json") for version in model_versions(dataset)]
