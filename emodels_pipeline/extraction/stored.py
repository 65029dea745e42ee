"""Stored wrappers: `wrappers/DATASET/SITE/` holds each version as a plain wrapper file, and numbered notes.

The last note says which wrappers are in use. It is written after them, and no file is changed or removed.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path

from pydantic import BaseModel

from emodels_pipeline.config.environment import repository
from emodels_pipeline.config.names import as_name
from emodels_pipeline.document.page import stable_hash
from emodels_pipeline.extraction.drift import Drift
from emodels_pipeline.extraction.habits import Habit
from emodels_pipeline.extraction.template import Template
from emodels_pipeline.fields.field import Field
from emodels_pipeline.store.formats import Manifest
from emodels_pipeline.store.locks import write_lock
from emodels_pipeline.wrappers import load


class _Entry(BaseModel):
    number: int
    version: int
    file: str
    url_pattern: str
    habits: dict[str, Habit]


class _State(Manifest):
    site: str
    saved_at: datetime
    fields: str
    templates: list[_Entry]
    drifts: list[Drift]


@dataclass(frozen=True)
class StoredWrapper:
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
    folders = (folder for folder in sorted(_root().glob("*/*/")) if dataset in (None, folder.parent.name))
    return [_describe(note) for folder in folders if (note := _last_note(folder))]


def _describe(note: Path) -> StoredSite:
    state = _State.read(note)
    wrappers = [StoredWrapper(f"t{e.number}-v{e.version}", note.with_name(e.file)) for e in state.templates]
    return StoredSite(note.parent.parent.name, state.site, wrappers, state.drifts, state.saved_at)


class Shelf:
    """The stored wrappers of one dataset. Those taught for other fields than its champion has now are not used."""

    def __init__(self, dataset: str, types: Mapping[str, Field]) -> None:
        self._folder = _root() / as_name(dataset)
        self._fields = _digest({name: [kind.kind, kind.is_list, kind.normalised] for name, kind in types.items()})

    def load(self, site: str) -> tuple[Template, ...]:
        note = _last_note(self._site_folder(site)) if site else None
        return _templates(note, note.stat().st_mtime_ns, self._fields) if note else ()

    def save(self, site: str, templates: Sequence[Template], drifts: Sequence[Drift]) -> list[Path]:
        """Write a note if anything has changed, and return the wrapper files that are new."""
        folder = self._site_folder(site)
        entries = [_entry(template) for template in templates]
        with write_lock(folder):
            last = _last_note(folder)
            old = _State.read(last) if last else None
            if old and (old.fields, old.templates, old.drifts) == (self._fields, entries, list(drifts)):
                return []
            files = {folder / entry.file: template for entry, template in zip(entries, templates, strict=True)}
            new = [path for path in files if not path.exists()]
            for path in new:
                files[path].wrapper.save(path)
            state = _State(
                site=site, saved_at=datetime.now(UTC), fields=self._fields, templates=entries, drifts=[*drifts]
            )
            state.write(folder / f"state-{int(last.stem.removeprefix('state-')) + 1 if last else 1:06}.json")
        return new

    def _site_folder(self, site: str) -> Path:
        name = as_name(site)
        return self._folder / (site if name == site.lower() == site else f"{name}-{_digest(site)}")


def _root() -> Path:
    return repository() / "wrappers"


def _digest(data: object) -> str:
    return f"{stable_hash(json.dumps(data, sort_keys=True)):064x}"[:8]


def _last_note(folder: Path) -> Path | None:
    return max(folder.glob("state-" + "[0-9]" * 6 + ".json"), default=None)


def _entry(template: Template) -> _Entry:
    # Two runs at once may each learn a version of the same name.
    file = f"{template.name}-{_digest(template.wrapper.as_json())}.json"
    return _Entry(
        number=template.number,
        version=template.version,
        file=file,
        url_pattern=template.url_pattern,
        habits=dict(template.habits),
    )


@lru_cache(maxsize=256)
def _templates(note: Path, _modified: int, fields: str) -> tuple[Template, ...]:
    state = _State.read(note)
    return tuple(
        Template(entry.number, entry.version, load(note.with_name(entry.file)), entry.habits, entry.url_pattern)
        for entry in (state.templates if state.fields == fields else ())
    )
