"""Deleting what nothing in use needs, beside whatever else is running."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path

from emodels_pipeline.assets.history import prune_runs
from emodels_pipeline.atomic import clear_scratch_below
from emodels_pipeline.config.environment import items_folder, repository
from emodels_pipeline.config.settings import Settings
from emodels_pipeline.errors import UsageError
from emodels_pipeline.models import registry, tracking
from emodels_pipeline.models.registry import ModelVersion
from emodels_pipeline.models.tracking import tracker
from emodels_pipeline.scratch import ScratchTable
from emodels_pipeline.store.batches import StoredBatch, forgotten, forgotten_file, source_folder, stored_batches
from emodels_pipeline.store.catalog import all_datasets
from emodels_pipeline.store.corrections import all_logs
from emodels_pipeline.store.datasets import DatasetVersion, describe_dataset, stored_versions
from emodels_pipeline.store.ingest import pages_folder
from emodels_pipeline.store.landing import landed_by_batch
from emodels_pipeline.store.locks import is_locked, removal_lock, write_lock
from emodels_pipeline.store.removal import Removal, key_rows
from emodels_pipeline.store.views import SPLITS, latest_records
from emodels_pipeline.terminal import say

# MLflow copies an artifact under this name, and never clears what a killed process has left.
MLFLOW_DRAFT = ".artifact.uploading."

_UNITS = {"s": 1, "min": 60, "h": 3600, "d": 86_400, "w": 7 * 86_400, "mo": 30 * 86_400, "y": 365 * 86_400}
_UNIT_WORDS = "seconds secs minutes mins hours days weeks months years"
# A run that is going on may still read or write files of this age.
_RUNNING = timedelta(days=1)
_MEMORY = "1GB"


def parse_age(text: str) -> timedelta:
    """Read an age such as `30d` or `2 weeks`. A number alone is days, and `m` alone could be minutes or months."""
    if match := re.fullmatch(r"(\d{1,4}(?:\.\d+)?) *([a-z]*)", text.strip().lower()):
        word = match[2] or "d"
        units = (seconds for unit, seconds in _UNITS.items() if word.startswith(unit))
        if (seconds := next(units, None)) and any(full.startswith(word) for full in _UNIT_WORDS.split()):
            return timedelta(seconds=float(match[1]) * seconds)
    raise UsageError(f"{text!r} is not an age. Write a number and one of {', '.join(_UNITS)}, as in 30d.")


def prune(settings: Settings, age: timedelta, *, dry_run: bool = False) -> Removal:
    """Delete what has been out of use for `age`. Nothing that a query, a dataset or a champion gives is changed."""
    now, removal = datetime.now(UTC), Removal(dry_run)
    cutoff = now - min(age, now - datetime.fromtimestamp(0, UTC))
    names = sorted(path.name for path in (repository() / "models").glob("[!.]*/"))
    gone = [model for name in names for model in _prune_models(name, cutoff, removal)]
    with removal_lock(exclusive=True):
        models = [model for name in names for model in registry.all_versions(name) if model not in gone]
        _prune_crawls(cutoff, _prune_datasets(settings, models, cutoff, removal), removal)
        removal.unused_bodies()
    prune_runs(cutoff, {model.run_id for model in models}, removal)
    for kind, path in _passing_files():
        if _is_older(path, min(cutoff, now - _RUNNING)):
            removal.path(kind, path)
    if not dry_run:
        clear_scratch_below(repository())
    return removal


def _is_older(path: Path, cutoff: datetime) -> bool:
    """A copy of the repository has new file times, which only makes it keep more."""
    return all(part.lstat().st_mtime < cutoff.timestamp() for part in (path, *path.rglob("*")))


def _prune_models(dataset: str, cutoff: datetime, removal: Removal) -> list[ModelVersion]:
    """Keep the versions that have a folder, as the champion and the one before it do, the last, and their rivals."""
    home = registry.models_folder(dataset)
    if is_locked(home):
        say(f"The models of {dataset} are busy, so they are left as they are.")
        return []
    with write_lock(home):
        if (home / "checkpoints").exists() and _is_older(home / "checkpoints", cutoff):
            removal.path("checkpoints", home / "checkpoints")
        models = registry.all_versions(dataset)
        pointed = (registry.find_champion(dataset), registry.last_settled(dataset), *models[-1:])
        used = [model for model in models if model.folder.exists() or model in pointed]
        rivals = {assessment.rival for model in used if (assessment := model.assessment())}
        unused = [model for model in models if model not in used and model.version not in rivals]
        return _delete_models([model for model in unused if _is_older(_note(model), cutoff)], removal)


def _note(model: ModelVersion) -> Path:
    return registry.models_folder(model.dataset) / f"{model.version}.json"


def _delete_models(models: list[ModelVersion], removal: Removal) -> list[ModelVersion]:
    """Delete those that have no alias in MLflow. Their runs stay, with the metrics and the report."""
    if not models:
        return []
    dataset, deleted = models[0].dataset, []
    with tracker() as mlflow:
        registered = mlflow.registered(dataset)
        aliases = mlflow.client.get_registered_model(dataset).aliases if registered else {}
        for model in models:
            twin = registered.get(model.run_id)
            if twin and twin.version in map(int, aliases.values()):
                continue
            if twin and not removal.dry_run:
                mlflow.client.delete_model_version(dataset, str(twin.version))
            for folder in tracking.own_artifacts().glob(f"*/{model.run_id}/artifacts/model"):
                removal.path("models in MLflow", folder)
            removal.path("model versions", _note(model))
            deleted.append(model)
    return deleted


def _prune_datasets(
    settings: Settings, models: list[ModelVersion], cutoff: datetime, removal: Removal
) -> list[DatasetVersion]:
    """Return the versions that stay: the current ones, and those that a model was or is being trained on."""
    datasets, kept = all_datasets(settings), []
    used = {(model.dataset, model.dataset_version) for model in models}
    used |= {(name, describe_dataset(name, dataset).version) for name, dataset in datasets.items()}
    for version in stored_versions():
        is_busy = is_locked(home) if (home := registry.models_folder(version.name)).exists() else False
        if is_busy or (version.name, version.version) in used or not _is_older(version.folder, cutoff):
            kept.append(version)
        else:
            removal.path("dataset versions", version.folder)
    return kept


def _prune_crawls(cutoff: datetime, versions: list[DatasetVersion], removal: Removal) -> None:
    """Delete the records that were replaced or forgotten before the cutoff, so `forget` works on anything since."""
    # A forgotten record that a model learned from stays, so that erasing its source can still name that model.
    taught = ScratchTable[None]()
    for row in (row for version in versions for split in SPLITS for row in key_rows(version.file(split))):
        taught.add(row["body_hash"], None)
    batches, landed = stored_batches(), landed_by_batch() if items_folder().is_relative_to(repository()) else {}
    for source in sorted({batch.source for batch in batches} - {log.source for log in all_logs()}):
        old, left_out = [b for b in batches if b.source == source and b.time < cutoff], forgotten(source)
        current = _current_visits([batch for batch in old if batch.name not in left_out])
        for batch in old:
            if batch.name not in left_out:
                smaller = removal.records(batch, lambda row, visits=current: row["visit_id"] in visits)  # type: ignore[misc]
            elif _is_older(forgotten_file(source), cutoff):
                smaller = removal.records(batch, lambda row: row["body_hash"] in taught)
            else:
                continue
            if smaller.records < batch.records and batch.folder in landed:
                removal.path("item files", landed[batch.folder])
            if batch.records and not smaller.records and Path(batch.input).parent.name == "pages":
                removal.path("files of fetched pages", pages_folder(source) / Path(batch.input).name)


def _current_visits(batches: list[StoredBatch]) -> ScratchTable[None]:
    visits = ScratchTable[None]()
    with latest_records(batches, _MEMORY) as connection:
        connection.execute("SELECT DISTINCT visit_id FROM latest")
        while rows := connection.fetchmany(4096):
            for (visit,) in rows:
                visits.add(visit, None)
    return visits


def _passing_files() -> Iterator[tuple[str, Path]]:
    yield from (("caches", path) for path in (repository() / "cache").glob("*/*"))
    yield from (("unfinished uploads", path) for path in tracking.own_artifacts().rglob(f"{MLFLOW_DRAFT}*"))
    for path in source_folder("").glob("*/logs/*.log"):
        if path.resolve() != (path.parent.parent / "crawl.log").resolve():
            yield "crawl logs", path
