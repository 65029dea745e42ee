"""The project that a person or an agent corrects. Its settings are read again for each request."""

import threading
from collections.abc import Iterable
from pathlib import Path
from typing import cast

from emodels_pipeline.config.fetch import FetchSettings
from emodels_pipeline.config.section import checked_name
from emodels_pipeline.config.settings import Settings, load_settings
from emodels_pipeline.crawling.corrections import TargetItems
from emodels_pipeline.document import Page
from emodels_pipeline.errors import EmodelsError, UsageError, unknown
from emodels_pipeline.extraction.corrections.correctable import Correctable
from emodels_pipeline.extraction.corrections.datasets import DatasetItems
from emodels_pipeline.fields.field import Field
from emodels_pipeline.fields.registry import TYPES
from emodels_pipeline.fields.schema import Schema
from emodels_pipeline.models import registry
from emodels_pipeline.sources import Failure, read_pages
from emodels_pipeline.sources.rows import is_url
from emodels_pipeline.store.corrections import Kind
from emodels_pipeline.store.targets import all_targets, target_name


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
        """Find a target by its name or its URL. What is stored goes by the table's own `name`."""
        return cast(TargetItems, self.table("targets", target_name(name, self.settings())))

    def wrapper_path(self, name: str, *, is_new: bool = False) -> Path:
        try:
            path = self.folder / "wrappers" / f"{checked_name(name)}.json"
        except ValueError as error:
            raise UsageError(f"{error}.") from error
        if is_new and (path.exists() or name in all_targets(self.settings())):
            raise UsageError(f"There is a target {name} or a file wrappers/{path.name} already. Choose another name.")
        return path

    def record_lineage(self, table: Correctable) -> None:
        """Materialize the corrections' asset, once their effect shows. One run covers all that wait for it."""
        from emodels_pipeline.assets.launch import run_job

        self._unrecorded.add(table)
        with self._lineage_lock:
            if table in self._unrecorded:
                self._unrecorded.remove(table)
                run_job("correct", table.log().source, self.folder)


def web_address(text: str) -> str:
    if not is_url(url := text.strip()):
        raise UsageError(f"{url!r} is not a web address. It must start with http:// or https://.")
    return url


def download(url: str, fetch: FetchSettings, render: bool) -> Page:
    page = next(read_pages([web_address(url)], fetch, render="always" if render else "never"), None)
    if page is None or isinstance(page, Failure):
        raise EmodelsError(page.message if page else f"{url} has no page.")
    return page


def typed_fields(names: str | Iterable[str]) -> dict[str, Field]:
    """Read `name,price:price`, and return the fields that have a type. Here a colon always starts one."""
    schema = Schema.parse(names)
    if mistyped := [name for name in schema if ":" in name]:
        raise unknown("type", mistyped[0].rpartition(":")[2].strip(), TYPES)
    return {name: field for name, field in schema.items() if field.normalised}
