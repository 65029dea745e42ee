"""Which sources and datasets there are, in the settings or only in the store, and what is forgotten of a source."""

from datetime import datetime
from pathlib import Path
from typing import Any

from emodels_pipeline.config.section import as_name
from emodels_pipeline.config.settings import DatasetSettings, Settings, SourceSettings
from emodels_pipeline.errors import unknown
from emodels_pipeline.store.batches import batch_folders, forgotten, set_forgotten, source_folder, stored_batches
from emodels_pipeline.store.locks import write_lock
from emodels_pipeline.store.manifests import Remembered
from emodels_pipeline.store.migrations import migrated_repository

_SOURCE_FILE = "source.json"
_DATASET_FILE = "dataset.json"


class _DatasetManifest(Remembered):
    options: dict[str, Any] = {}


def dataset_folder(dataset: str) -> Path:
    return migrated_repository() / "datasets" / dataset


def source_names(settings: Settings) -> list[str]:
    return sorted({*settings.sources, *(folder.parent.name for folder in batch_folders())})


def find_source(name: str, settings: Settings) -> SourceSettings | None:
    """Return how a source gets its pages. That is not known of one whose item files simply landed."""
    if name in settings.sources:
        return settings.sources[name]
    path = source_folder(name) / _SOURCE_FILE
    return SourceSettings.model_validate(Remembered.read(path).settings) if path.exists() else None


def remember_source(name: str, source: SourceSettings) -> None:
    Remembered(settings=source.model_dump(mode="json", exclude_defaults=True)).write(source_folder(name) / _SOURCE_FILE)


def forget(source: str, settings: Settings, since: datetime | None = None, *, undo: bool = False) -> int:
    """Leave out, or take back, the crawls and imports that ended since a time. Return how many records that moved.

    Where a page was also crawled earlier, that record counts again. So do the source's later crawls.
    """
    if source not in (known := source_names(settings)):
        raise unknown("source", source, known)
    with write_lock(source_folder(source)):
        before = forgotten(source)
        batches = stored_batches(source)
        chosen = {batch.name for batch in batches if since is None or batch.time >= since}
        after = before - chosen if undo else before | chosen
        set_forgotten(source, after)
    return sum(batch.records for batch in batches if batch.name in before ^ after)


def all_datasets(settings: Settings) -> dict[str, DatasetSettings]:
    """Return every dataset, with the options of its last `emodels train`, which automatic retraining keeps to."""
    stored = {path.parent.name: _DatasetManifest.read(path) for path in dataset_folder("").glob(f"*/{_DATASET_FILE}")}
    tables = {name: manifest.settings for name, manifest in stored.items()}
    tables |= {name: dataset.model_dump(exclude_defaults=True) for name, dataset in settings.datasets.items()}
    joined = {item_class for table in tables.values() for item_class in table.get("item_classes", ())}
    classes = sorted({item_class for batch in stored_batches() for item_class in batch.coverage})
    tables = {as_name(item_class): {} for item_class in classes if item_class not in joined} | tables
    datasets = {}
    for name, table in sorted(tables.items()):
        own = [item_class for item_class in classes if as_name(item_class) == name]
        members = {"item_classes": sorted({*table.get("item_classes", ()), *own})}
        options = stored[name].options if name in stored else {}
        datasets[name] = DatasetSettings.model_validate(table | options | members)
    return datasets


def dataset_settings(name: str, settings: Settings) -> DatasetSettings:
    datasets = all_datasets(settings)
    if name not in datasets:
        raise unknown("dataset", name, datasets)
    return datasets[name]


def remembered_options(name: str) -> dict[str, Any]:
    return _DatasetManifest.read_or_empty(dataset_folder(name) / _DATASET_FILE).options


def remember_dataset(name: str, settings: Settings, options: dict[str, Any]) -> None:
    """Keep a command's options, and the dataset's settings for commands that are run from another folder."""
    DatasetSettings.checked(options)
    table = _DatasetManifest.read_or_empty(path := dataset_folder(name) / _DATASET_FILE).settings
    if name in settings.datasets:
        table = settings.datasets[name].model_dump(mode="json", exclude_defaults=True)
    _DatasetManifest(settings=table, options=options).write(path)
