"""Release 0.1.0 knew an input by its file's time. Its batches also get the fingerprint of their input's content."""

import json
from collections.abc import Iterator
from datetime import datetime
from itertools import product
from pathlib import Path
from typing import Any

from emodels_pipeline.config.environment import items_folder
from emodels_pipeline.store.batches import input_fingerprint
from emodels_pipeline.store.landing import landed_fingerprint
from emodels_pipeline.store.migrations.files import read_json, write_json
from emodels_pipeline.store.records import digest_of


def pending(root: Path) -> list[Path]:
    return [path for path in sorted(root.glob("records/*/[!.]*/batch.json")) if _missing_fingerprints(path)]


def apply(path: Path) -> None:
    batch = json.loads(path.read_bytes())
    write_json(path, batch | {"rewritten_inputs": [*batch.get("rewritten_inputs", ()), *_missing_fingerprints(path)]})


def _missing_fingerprints(path: Path) -> set[str]:
    if not (batch := read_json(path)):
        return set()
    old = batch["name"].partition("-")[0]
    source = read_json(path.parent.with_name("source.json")).get("settings", {})
    return {*_of_item_file(batch, old), *_of_import(batch, old, source)} - set(batch.get("rewritten_inputs", ()))


def _of_item_file(batch: dict[str, Any], old: str) -> Iterator[str]:
    """The batch's time is when its file was modified."""
    name, modified = Path(batch["input"]).name, int(datetime.fromisoformat(batch["time"]).timestamp())
    for path in (folder / name for folder in items_folder().glob("*/")):
        if path.is_file() and digest_of(path.parent.name, name, path.stat().st_size, modified)[:16] == old:
            yield landed_fingerprint(path)


def _of_import(batch: dict[str, Any], old: str, source: dict[str, Any]) -> Iterator[str]:
    """The batch does not say which settings labelled it, so the likely ones are tried."""
    name, path = batch["input"], Path(batch["input"])
    parts = sorted(path.rglob("*")) if path.is_dir() else [path]
    states = [(name, [(part.name, part.stat().st_size, part.stat().st_mtime_ns) for part in parts if part.exists()])]
    for item_class, markup in product({None, *batch["coverage"]}, {None, source.get("schema_org")}):
        if digest_of(states, (item_class, markup, None))[:16] == old:
            yield input_fingerprint([name], (item_class, markup, "url", []))
