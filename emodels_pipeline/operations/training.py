"""Training and promoting models. `project` is the folder that holds `emodels.toml`."""

from dataclasses import dataclass
from pathlib import Path

from emodels_pipeline.config.settings import load_settings
from emodels_pipeline.models import registry
from emodels_pipeline.models.registry import Assessment, ModelVersion
from emodels_pipeline.operations.launch import HERE, command_lock, run_job
from emodels_pipeline.store import catalog


@dataclass(frozen=True)
class Training:
    """The version that was trained, how it did, and the version that is champion now."""

    model: ModelVersion
    assessment: Assessment
    champion: int


def train(
    dataset: str,
    *,
    split: tuple[int, int, int] | None = None,
    base_model: str | None = None,
    visible_only: bool = False,
    project: Path = HERE,
) -> Training:
    """Build the dataset, train, report and promote. Automatic retraining keeps to the options, if they work."""
    settings = load_settings(project)
    catalog.dataset_settings(dataset, settings)
    if base_model and Path(base_model).expanduser().is_dir():
        base_model = str(Path(base_model).expanduser().absolute())
    options = {"split": split, "base_model": base_model, "visible_only": visible_only}
    with command_lock("train", dataset):
        former = catalog.remembered_options(dataset)
        catalog.remember_dataset(dataset, settings, {name: value for name, value in options.items() if value})
        try:
            made = run_job("train", dataset, project)
        except Exception:
            catalog.remember_dataset(dataset, settings, former)
            raise
    model = registry.model_version(dataset, made["model"]["version"])
    assessment = model.assessment()
    assert assessment
    return Training(model, assessment, made["champion"]["version"])


def promote(dataset: str, version: int, *, project: Path = HERE) -> None:
    """Make any version champion."""
    catalog.dataset_settings(dataset, load_settings(project))
    registry.model_version(dataset, version)
    run_job("promote", dataset, project, {"champion": {"version": version}})
