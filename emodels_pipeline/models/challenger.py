"""Training a dataset version into a registered model, which then has to prove itself against the champion."""

import shutil
from collections.abc import Mapping

from emodels_pipeline.atomic import scratch_folder
from emodels_pipeline.config.datasets import DatasetSettings, ModelSettings
from emodels_pipeline.models.registry import ModelVersion, last_settled, model_version, model_versions, models_folder
from emodels_pipeline.models.tracking import Tracker, discard_copy
from emodels_pipeline.store.datasets import DatasetVersion, describe_dataset
from emodels_pipeline.store.locks import write_lock
from emodels_pipeline.store.records import digest_of


def model_settings(data: DatasetVersion, dataset: DatasetSettings) -> ModelSettings:
    """Labels that came from markup must teach a model to read the page, not to copy the markup."""
    settings = {name: getattr(dataset, name) for name in ModelSettings.model_fields}
    return ModelSettings.model_validate(settings | {"visible_only": dataset.visible_only or data.from_markup})


def recipe(data: DatasetVersion, dataset: DatasetSettings) -> str:
    """Return a digest of all that decides what training gives."""
    return digest_of(data.version, model_settings(data, dataset).model_dump(exclude_defaults=True))[:12]


def current_recipe(name: str, dataset: DatasetSettings) -> str:
    """Return the recipe that a training would have now, which is empty if there are no records."""
    data = describe_dataset(name, dataset)
    return recipe(data, dataset) if any(data.counts.values()) else ""


def is_trained(data: DatasetVersion, dataset: DatasetSettings) -> bool:
    """Say whether the dataset's last finished training had this data and these settings."""
    last = last_settled(data.name)
    return last is not None and last.recipe == recipe(data, dataset)


def train_challenger(
    data: DatasetVersion, dataset: DatasetSettings, tracker: Tracker, tags: Mapping[str, str]
) -> ModelVersion:
    """Train and register a version. Its MLflow run stays open for the evaluation. A killed training resumes."""
    from emodels_pipeline.models.training import train_model

    home, settings = models_folder(data.name), model_settings(data, dataset)
    with write_lock(home), scratch_folder(home) as temporary:
        tracker.follow_alias(data.name)
        # If the last command was killed after its training, only the evaluation is left to do.
        newest = model_version(data.name, versions[-1]) if (versions := model_versions(data.name)) else None
        if newest and newest.recipe == recipe(data, dataset) and tracker.resume_run(newest, tags):
            shutil.rmtree(home / "checkpoints", ignore_errors=True)
            return newest
        tracker.end_abandoned_runs(data.name)
        run_id = tracker.start_run(data.name, tags)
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
                version=tracker.register(data.name, run_id, folder, facts),
                dataset_version=data.version,
                recipe=recipe(data, dataset),
                settings=settings,
                run_id=run_id,
            )
            discard_copy(model)
            folder.replace(model.folder)
            model.save()
        shutil.rmtree(home / "checkpoints", ignore_errors=True)
    return model
