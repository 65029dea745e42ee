"""Stored wrappers: `wrappers/NAME/SITE/` holds each version as a plain wrapper file, and numbered states.

The last state says which wrappers are in use. It is written after them, and no file is changed or removed.
NAME is a dataset's. Any other extractor's starts with `@`, as no dataset's can.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from pydantic import BaseModel

from emodels_pipeline.config.environment import repository
from emodels_pipeline.config.section import as_name
from emodels_pipeline.document.page import stable_hash
from emodels_pipeline.extraction.drift import Drift
from emodels_pipeline.extraction.template import FieldBaseline, Template
from emodels_pipeline.fields.field import Field
from emodels_pipeline.store.locks import write_lock
from emodels_pipeline.store.manifests import Manifest
from emodels_pipeline.wrappers import load


class _Entry(BaseModel):
    """A template. Its baselines are stored under the key `habits`."""

    number: int
    version: int
    file: str
    url_pattern: str
    habits: dict[str, FieldBaseline]
    parts: tuple[int, ...] = ()


class _State(Manifest):
    site: str
    saved_at: datetime
    fields: str
    templates: list[_Entry]
    drifts: list[Drift]


class StoredWrapper(NamedTuple):
    name: str
    path: Path


@dataclass(frozen=True)
class StoredSite:
    """A site's wrappers, newest first, and the drift that the last run to save them noticed."""

    dataset: str
    site: str
    templates: list[StoredWrapper]
    drifts: list[Drift]
    saved_at: datetime


def stored_sites(dataset: str | None = None) -> list[StoredSite]:
    """List the sites that have wrappers, for one dataset or for all."""
    sites = []
    for folder in sorted(repository().glob("wrappers/*/*/")):
        if dataset in (None, folder.parent.name) and (path := _last_state(folder)):
            state = _State.read(path)
            wrappers = [StoredWrapper(f"t{one.number}-v{one.version}", folder / one.file) for one in state.templates]
            sites.append(StoredSite(folder.parent.name, state.site, wrappers, state.drifts, state.saved_at))
    return sites


class WrapperStore:
    """The stored wrappers of one extractor. Those taught for other fields than it has now are not used.

    A site that has none here takes those that were `shipped` in an exported model's folder.
    """

    def __init__(self, name: str, types: Mapping[str, Field], shipped: Path | None = None) -> None:
        self._folder, self._shipped = repository() / "wrappers" / name, shipped
        self._fields = digest({name: [kind.kind, kind.is_list, kind.normalised] for name, kind in types.items()})

    def load(self, site: str) -> tuple[Template, ...]:
        for folder in (self._folder, self._shipped) if site else ():
            path = folder and _last_state(folder / _folder_name(site))
            if path and (templates := _templates(path, path.stat().st_mtime_ns, self._fields)):
                return templates
        return ()

    def save(self, site: str, templates: Sequence[Template], drifts: list[Drift]) -> list[Path]:
        """Write a state if anything has changed, and return the wrapper files that are new."""
        folder, entries, now = self._folder / _folder_name(site), list(map(_entry, templates)), datetime.now(UTC)
        state = _State(site=site, saved_at=now, fields=self._fields, templates=entries, drifts=drifts)
        with write_lock(folder):
            if (last := _last_state(folder)) and _State.read(last).model_copy(update={"saved_at": now}) == state:
                return []
            files = {folder / entry.file: template for entry, template in zip(entries, templates, strict=True)}
            new = [path for path in files if not path.exists()]
            for path in new:
                files[path].wrapper.save(path)
            state.write(folder / f"state-{int(last.stem.removeprefix('state-')) + 1 if last else 1:06}.json")
        return new


def _folder_name(site: str) -> str:
    name = as_name(site)
    return site if name == site.lower() == site else f"{name}-{digest(site)}"


def digest(data: object) -> str:
    return f"{stable_hash(json.dumps(data, sort_keys=True)):064x}"[:8]


def _last_state(folder: Path) -> Path | None:
    return max(folder.glob("state-" + "[0-9]" * 6 + ".json"), default=None)


def _entry(template: Template) -> _Entry:
    # Two runs at once may each learn a version of the same name.
    file = f"{template.name}-{digest(template.wrapper.as_json())}.json"
    return _Entry.model_validate(vars(template) | {"file": file, "habits": template.baselines})


@lru_cache(maxsize=256)
def _templates(path: Path, _modified: int, fields: str) -> tuple[Template, ...]:
    state = _State.read(path)
    stored = (
        Template(load(path.with_name(one.file)), one.habits, one.url_pattern, one.parts, one.number, one.version)
        for one in (state.templates if state.fields == fields else ())
    )
    # A field with no baseline cannot be checked, so its template is taught afresh.
    return tuple(template for template in stored if template.baselines.keys() == template.wrapper.fields.keys())
