"""The project that the review page or an agent works on. Its settings are read again for each request."""

import threading
from pathlib import Path
from typing import cast

from emodels_pipeline.apps.correct import record_lineage
from emodels_pipeline.config.names import checked_name
from emodels_pipeline.config.settings import Settings, load_settings
from emodels_pipeline.crawling.corrections import TargetItems
from emodels_pipeline.errors import UsageError
from emodels_pipeline.extraction.corrections.correctable import Correctable
from emodels_pipeline.extraction.corrections.datasets import DatasetItems
from emodels_pipeline.models import registry
from emodels_pipeline.store.corrections import Kind
from emodels_pipeline.store.targets import all_targets


class Workspace:
    """Keeps each table, and so its model, from one request to the next. Models are used under `model_lock`."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder.absolute()
        self.model_lock = threading.Lock()
        self._lineage_lock = threading.Lock()
        self._unrecorded: set[Correctable] = set()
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

    def target(self, name: str) -> TargetItems:
        return cast(TargetItems, self.table("targets", name))

    def wrapper_path(self, name: str, *, is_new: bool = False) -> Path:
        try:
            path = self.folder / "wrappers" / f"{checked_name(name)}.json"
        except ValueError as error:
            raise UsageError(f"{error}.") from error
        if is_new and (path.exists() or name in all_targets(self.settings())):
            raise UsageError(f"There is a target {name} or a file wrappers/{path.name} already. Choose another name.")
        return path

    def record_lineage(self, table: Correctable) -> None:
        """One run covers all the corrections that were made while it waited for its turn."""
        self._unrecorded.add(table)
        with self._lineage_lock:
            if table in self._unrecorded:
                self._unrecorded.remove(table)
                record_lineage(table, self.folder)
