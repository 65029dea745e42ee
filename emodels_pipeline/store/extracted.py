"""What was extracted from targets: a file of items and a note for each reading of a crawl."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

import pyarrow as pa

from emodels_pipeline.atomic import atomic_path
from emodels_pipeline.config.environment import repository
from emodels_pipeline.document.result import Result
from emodels_pipeline.store.formats import Manifest, RowWriter, schema_of

SCHEMA = schema_of(
    {
        "target": pa.string(),
        "url": pa.string(),
        "site": pa.string(),
        "item": pa.string(),
        "evidence": pa.string(),
        "read_by": pa.string(),
        "model": pa.string(),
        "model_version": pa.int32(),
        "extracted_at": pa.timestamp("us", "UTC"),
    }
)

_ITEMS_FILE = "items.parquet"
_NOTE_FILE = "extraction.json"


class Extraction(Manifest):
    """One reading of a target's pages. A `repair` reads again the pages in which the one before it found drift."""

    target: str
    model: str
    model_version: int
    time: datetime
    repair: bool
    pages: int
    items: int
    by_wrapper: int
    failed: int
    drifts: list[str]
    unrepaired: int

    @property
    def needs_repair(self) -> bool:
        return bool(self.drifts) and not self.repair

    def __str__(self) -> str:
        counts = f"{self.items:,} items from {self.pages:,} pages, {self.by_wrapper:,} of them read by a wrapper alone"
        return f"Target {self.target}: {counts}." + (f" {self.failed:,} pages failed." if self.failed else "")


def target_folder(target: str) -> Path:
    return repository() / "extracted" / target


def item_files() -> list[Path]:
    """List the files for DuckDB, which knows nothing of their format's version. Their notes have the same."""
    notes = sorted(target_folder("").glob(f"*/[!.]*/{_NOTE_FILE}"))
    return [note.with_name(_ITEMS_FILE) for note in notes if Extraction.read(note)]


def last_extraction(target: str) -> Extraction | None:
    path = max(target_folder(target).glob(f"[!.]*/{_NOTE_FILE}"), default=None)
    return Extraction.read(path) if path else None


class ItemWriter:
    def __init__(self, rows: RowWriter, folder: Path, shared: dict[str, object]) -> None:
        self._rows, self._folder, self._shared = rows, folder, shared

    def append(self, result: Result, site: str, read_by: str) -> None:
        line = result.as_json()
        texts = {name: json.dumps(line[name], ensure_ascii=False) for name in ("item", "evidence")}
        self._rows.append({**self._shared, **texts, "url": result.url, "site": site, "read_by": read_by})

    def describe(self, extraction: Extraction) -> None:
        extraction.write(self._folder / _NOTE_FILE)


@contextmanager
def item_writer(target: str, model: str, model_version: int, time: datetime) -> Iterator[ItemWriter]:
    """Write one extraction. Its items and its note appear together, when the block ends."""
    shared = {"target": target, "model": model, "model_version": model_version, "extracted_at": time}
    with atomic_path(target_folder(target) / f"{time.astimezone(UTC):%Y%m%dT%H%M%S%f}") as folder:
        folder.mkdir()
        with RowWriter(folder / _ITEMS_FILE, SCHEMA) as rows:
            yield ItemWriter(rows, folder, shared)
