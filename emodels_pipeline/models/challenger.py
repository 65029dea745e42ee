"""Training a dataset version into a registered model, which then has to prove itself against the champion."""

import shutil
import uuid
from collections.abc import Mapping

from emodels_pipeline.atomic import remove_folder, rename, scratch_folder
from emodels_pipeline.config.settings import DatasetSettings, ModelSettings
from emodels_pipeline.models import registry
from emodels_pipeline.models.registry import ModelVersion
from emodels_pipeline.models.tracking import Tracker
from emodels_pipeline.store.datasets import DatasetVersion
from emodels_pipeline.store.locks import write_lock
from emodels_pipeline.store.manifests import Manifest
from emodels_pipeline.store.records import digest_of

_ATTEMPT_TAG = "emodels.attempt"


class _Attempt(Manifest):
    """The mark on the last training's run, which tells it from other repositories' runs on the same server."""

    mark: str


def model_settings(data: DatasetVersion, dataset: DatasetSettings) -> ModelSettings:
    """Labels that came from markup must teach a model to read the page, not to copy the markup."""
    settings = {name: getattr(dataset, name) for name in ModelSettings.model_fields}
    return ModelSettings.model_validate(settings | {"visible_only": dataset.visible_only or data.from_markup})


def recipe(data: DatasetVersion, dataset: DatasetSettings) -> str:
    """Return a digest of all that decides what training gives."""
    return digest_of(data.version, model_settings(data, dataset).model_dump(exclude_defaults=True))[:12]


def is_trained(data: DatasetVersion, dataset: DatasetSettings) -> bool:
    """Say whether the dataset's last finished training had this data and these settings."""
    last = registry.last_settled(data.name)
    return last is not None and last.recipe == recipe(data, dataset)


def train_challenger(
    data: DatasetVersion, dataset: DatasetSettings, tracker: Tracker, tags: Mapping[str, str]
) -> ModelVersion:
    """Train and register a version. Its MLflow run stays open for the evaluation. A killed training resumes."""
    from emodels_pipeline.models.training import train_model

    home, settings = registry.models_folder(data.name), model_settings(data, dataset)
    with write_lock(home), scratch_folder(home) as temporary:
        registry.follow_alias(data.name, tracker)
        newest = next(reversed(registry.all_versions(data.name)), None)
        # If the last command was killed after its training, only the evaluation is left to do.
        if newest and newest.recipe == recipe(data, dataset) and newest.run_id in tracker.open_runs(data.name, {}):
            tracker.tag_run(newest.run_id, tags)
            shutil.rmtree(home / "checkpoints", ignore_errors=True)
            return newest
        run_id = start_run(data.name, tracker, tags)
        with tracker.failing(run_id):
            facts = {"dataset": data.name, "dataset_version": data.version, "split": ",".join(map(str, data.split))}
            tracker.log(run_id, parameters=facts | {f"{split}_records": count for split, count in data.counts.items()})
            folder = temporary / "model"
            parameters = train_model(
                data.pages("train"),
                data.pages("validation"),
                settings,
                folder,
                log=lambda name, value, step: tracker.log_point(run_id, name, value, step),
                checkpoints=home / "checkpoints" / recipe(data, dataset),
            )
            tracker.log(run_id, parameters=settings.model_dump(exclude_none=True) | parameters)
            model = ModelVersion(
                dataset=data.name,
                version=tracker.register(data.name, run_id, folder, facts, lowest=newest.version + 1 if newest else 1),
                dataset_version=data.version,
                recipe=recipe(data, dataset),
                settings=settings,
                run_id=run_id,
            )
            tracker.tag_run(run_id, {"mlflow.runName": model.title})
            remove_folder(model.folder)
            rename(folder, model.folder)
            model.save()
        shutil.rmtree(home / "checkpoints", ignore_errors=True)
    return model


def start_run(dataset: str, tracker: Tracker, tags: Mapping[str, str]) -> str:
    """Mark the last training's run as killed if it was left open, and start the next. The caller holds the lock."""
    path = registry.models_folder(dataset) / "attempt.json"
    if path.exists():
        for run_id in tracker.open_runs(dataset, {_ATTEMPT_TAG: _Attempt.read(path).mark}):
            tracker.finish(run_id, "KILLED")
    attempt = _Attempt(mark=uuid.uuid4().hex)
    attempt.write(path)
    return tracker.start_run(dataset, {**tags, _ATTEMPT_TAG: attempt.mark, "mlflow.runName": f"{dataset}, no version"})
