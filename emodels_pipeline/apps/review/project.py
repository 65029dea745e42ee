"""The targets and datasets of the project that the page serves. Its settings are read again on each request."""

import threading
from pathlib import Path
from typing import Any

from emodels_pipeline.apps.correct import record_lineage
from emodels_pipeline.config.settings import Settings, load_settings
from emodels_pipeline.crawling.corrections import TargetItems
from emodels_pipeline.extraction.corrections.correctable import Correctable
from emodels_pipeline.extraction.corrections.datasets import DatasetItems
from emodels_pipeline.models import registry
from emodels_pipeline.store.catalog import all_datasets
from emodels_pipeline.store.corrections import Kind
from emodels_pipeline.store.extracted import last_extraction
from emodels_pipeline.store.targets import all_targets


class Project:
    """Keeps each table, and so its model, from one request to the next. Models are used under `model_lock`."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder.absolute()
        self.model_lock = threading.Lock()
        self._lineage_lock = threading.Lock()
        self._tables: dict[tuple[Kind, str], tuple[object, Correctable]] = {}

    def settings(self) -> Settings:
        return load_settings(self.folder)

    def table(self, kind: Kind, name: str) -> Correctable:
        settings = self.settings()
        state = settings, all_targets(settings).get(name), registry.champions()
        if (kept := self._tables.get((kind, name))) is None or kept[0] != state:
            table = TargetItems(name, settings) if kind == "targets" else DatasetItems(name, settings)
            kept = self._tables[kind, name] = state, table
        return kept[1]

    def overview(self) -> dict[str, Any]:
        settings, champions = self.settings(), registry.champions()
        targets = []
        for name, target in sorted(all_targets(settings).items()):
            last = last_extraction(name)
            account = {"items": last.items + last.kept, "time": last.time} if last else {}
            targets.append({"name": name, "url": target.url, **account})
        datasets = [{"name": name, "champion": champions.get(name)} for name in all_datasets(settings)]
        return {"targets": targets, "datasets": datasets}

    def record_lineage(self, table: Correctable) -> None:
        with self._lineage_lock:
            record_lineage(table, self.folder)
