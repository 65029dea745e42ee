"""What was extracted from targets. Each reading has a folder, with a manifest and three tables.

`items.parquet` is the target's whole table, `history.parquet` has the rows of it that differ from before, and
`changes.parquet` what the site has changed. Only the last two readings keep their `items.parquet`.
"""

import json
import pickle
import sqlite3
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple, cast

import pyarrow as pa

from emodels_pipeline.atomic import atomic_path
from emodels_pipeline.document.page import stable_hash
from emodels_pipeline.store.coverage import Coverage
from emodels_pipeline.store.formats import TIME, RowWriter, is_whole, read_rows, schema_of, whole_files
from emodels_pipeline.store.manifests import Manifest
from emodels_pipeline.store.migrations import migrated_repository
from emodels_pipeline.terminal import counted, json_line, say

ITEM_SCHEMA = schema_of(
    dict.fromkeys(("target", "url", "site", "item", "evidence", "read_by", "model"), pa.string())
    | {"model_version": pa.int32(), "extracted_at": TIME}
    | dict.fromkeys(("key", "page_url", "visit", "digest", "reader"), pa.string())
)
CHANGE_SCHEMA = schema_of(
    dict.fromkeys(("target", "url", "change", "field", "before", "after"), pa.string()) | {"noticed_at": TIME}
)

ITEMS_FILE = "items.parquet"
HISTORY_FILE = "history.parquet"
CHANGES_FILE = "changes.parquet"
COLUMNS_FILE = "columns.json"

_MANIFEST = "extraction.json"
_DROPPED_FILE = "dropped.json"
_ROWS_AT_ONCE = 256
# A query that began before a reading may still have the table of the one before it open.
_TABLES_KEPT = 2


class StoredItem(NamedTuple):
    """One state of an item. `key` tells it from the target's other items, and is its URL unless it is a list's row.

    `page_url` is the URL of the page that it stands on, `visit` the one that was asked for to get that page, and
    `digest` names the page's body. Two states with the same `reader` were read by the same rules.
    """

    target: str
    url: str
    site: str
    item: dict[str, Any]
    evidence: dict[str, Any]
    read_by: str
    model: str | None
    model_version: int | None
    extracted_at: datetime
    key: str
    page_url: str
    visit: str
    digest: str
    reader: str

    @classmethod
    def of(cls, row: dict[str, Any]) -> "StoredItem":
        return cls(**row | {name: json.loads(row[name]) for name in ("item", "evidence")})

    def as_row(self) -> dict[str, Any]:
        texts = {name: json_line(getattr(self, name)) for name in ("item", "evidence")}
        return self._asdict() | texts


class Change(NamedTuple):
    """An item was `added` or `removed`, or one of its fields `changed`. A value that is not text is spelled in JSON."""

    target: str
    url: str
    change: str
    field: str | None
    before: str | None
    after: str | None
    noticed_at: datetime


class _Dropped(Manifest):
    """The keys that left the table, even with no change of the site. Only their hashes, so none needs erasing."""

    hashes: list[int] = []


class TemplateSummary(NamedTuple):
    """Some pages of a crawl that are built alike: their number, whether they give rows, and a few of their URLs."""

    pages: int
    is_item: bool
    examples: list[str]


class Extraction(Manifest):
    """One reading of a target's pages, and its report. A `repair` reads the stored pages again, without a crawl.

    `items` counts those that it saw, and `kept` those that stay in the table from earlier crawls. `gaps` says why it
    may not have seen its whole `extent`: the site, a category or a list of URLs. Crawls with the same `selection` asked
    for the same items, and so can be compared.
    """

    FORMAT = 2

    target: str
    model: str | None
    model_version: int | None
    time: datetime
    repair: bool
    pages: int
    items: int
    by_wrapper: int
    failed: int
    drifts: list[str]
    unrepaired: int
    extractor: str = ""
    selection: str = ""
    extent: str = "site"
    is_revision: bool = False
    requests: int = 0
    unchanged: int = 0
    not_found: int = 0
    forbidden: int = 0
    starved: int = 0
    listed: int = 0
    failures: dict[str, int] = {}
    kept: int = 0
    coverage: dict[str, Coverage] = {}
    count_collapse: str | None = None
    fill_collapses: list[str] = []
    added: int = 0
    changed: int = 0
    removed: int = 0
    gaps: list[str] = []
    warnings: list[str] = []
    templates: list[TemplateSummary] = []
    trust: dict[str, bool] = {}

    @property
    def needs_repair(self) -> bool:
        return bool(self.drifts) and not self.repair

    @property
    def is_crawl(self) -> bool:
        return not (self.repair or self.is_revision)

    @property
    def complete(self) -> bool:
        return not self.gaps

    @property
    def collapses(self) -> list[str]:
        return [*filter(None, [self.count_collapse]), *self.fill_collapses]

    @property
    def fill_rates(self) -> dict[str, float]:
        return {field: coverage.share for field, coverage in self.coverage.items()}

    @property
    def folder(self) -> Path:
        return reading_folder(self.target, self.time)

    def __str__(self) -> str:
        return "\n".join(self._report())

    def _report(self) -> Iterator[str]:
        counts = f"{counted(self.items, 'item')} from {counted(self.pages, 'page')}"
        by_wrapper = f", {self.by_wrapper:,} of them read by a wrapper alone" if self.by_wrapper else ""
        yield f"Target {self.target}: {counts}{by_wrapper}."
        if self.requests:
            others = {
                "unchanged since the last crawl": self.unchanged,
                "not found": self.not_found,
                "forbidden by robots.txt": self.forbidden,
            }
            parts = [f"{counted(count, 'page')} {how}" for how, count in others.items() if count]
            yield f"Requests: {'; '.join([f'{self.requests:,}', *parts])}."
        if rates := [f"{field} {_percent(rate)}" for field, rate in self.fill_rates.items()]:
            yield f"Filled: {', '.join(rates)}."
        if self.failed:
            causes = "; ".join(f"{count:,}: {cause}" for cause, count in self.failures.items())
            yield f"{counted(self.failed, 'page')} failed" + (f" ({causes})." if causes else ".")
        if self.added or self.changed or self.removed:
            changes = f"{self.added:,} added, {self.changed:,} changed, {self.removed:,} removed"
            yield f"Items: {changes}. `emodels changes {self.target}` lists them."
        yield from (f"Warning: {warning}." for warning in self.warnings)
        if self.gaps:
            yield f"Warning: the crawl did not see the whole {self.extent}: {'; '.join(self.gaps)}."
        elif self.requests:
            left = f", but for {counted(self.starved, 'URL')} of kinds that gave no new items" if self.starved else ""
            yield f"The crawl saw the whole {self.extent}{left}."
        if self.kept:
            yield f"The table also keeps {counted(self.kept, 'item')} from earlier crawls."


def _percent(share: float) -> str:
    """Say 100% and 0% only if that is so."""
    return f"{share if share in (0, 1) else min(max(share, 0.01), 0.99):.0%}"


def target_folder(target: str) -> Path:
    return migrated_repository() / "extracted" / target


def reading_folder(target: str, time: datetime) -> Path:
    """The time is in UTC."""
    return target_folder(target) / f"{time:%Y%m%dT%H%M%S%f}"


def reading_folders(target: str) -> list[Path]:
    """List a target's readings, oldest first."""
    return sorted(path.parent for path in target_folder(target).glob(f"[!.]*/{_MANIFEST}"))


def extractions(target: str) -> list[Extraction]:
    return [Extraction.read(folder / _MANIFEST) for folder in reading_folders(target)]


def last_extraction(target: str) -> Extraction | None:
    folders = reading_folders(target)
    return Extraction.read(folders[-1] / _MANIFEST) if folders else None


def current_items(target: str) -> Iterator[StoredItem]:
    if not (folders := reading_folders(target)):
        return iter(())
    path = folders[-1] / ITEMS_FILE
    return map(StoredItem.of, read_rows(path, _ROWS_AT_ONCE) if is_whole(path) else rebuilt_items(folders))


def rebuilt_items(folders: list[Path]) -> list[dict[str, Any]]:
    """Replay a target's history in place of its last table: from the table before that, or else from the start."""
    say(f"Warning: {folders[-1] / ITEMS_FILE} is damaged or missing, so its rows are rebuilt from the history.")
    rows = {}
    if len(folders) > 1 and is_whole(before := folders[-2] / ITEMS_FILE):
        rows, folders = {row["key"]: row for row in read_rows(before)}, folders[-1:]
    for folder in folders:
        removed = {row["url"] for row in read_rows(folder / CHANGES_FILE) if row["change"] == "removed"}
        dropped = set(_Dropped.read_or_empty(folder / _DROPPED_FILE).hashes)
        rows = {key: row for key, row in rows.items() if row["url"] not in removed and stable_hash(key) not in dropped}
        rows |= {row["key"]: row for row in read_rows(folder / HISTORY_FILE)}
    return list(rows.values())


def item_history(target: str) -> Iterator[StoredItem]:
    """Yield each distinct state of each item, oldest first."""
    for path in whole_files(folder / HISTORY_FILE for folder in reading_folders(target)):
        yield from map(StoredItem.of, read_rows(path, _ROWS_AT_ONCE))


def changes_of(extraction: Extraction) -> Iterator[Change]:
    for path in whole_files([extraction.folder / CHANGES_FILE]):
        yield from (Change(**row) for row in read_rows(path, _ROWS_AT_ONCE))


class ItemTable:
    """Writes a table's next state against its last. `counts` has the items `added`, `changed` and `removed`."""

    def __init__(self, target: str, time: datetime, folder: Path, stack: ExitStack) -> None:
        self._target, self.time, self._folder = target, time, folder
        self._items = stack.enter_context(RowWriter(folder / ITEMS_FILE, ITEM_SCHEMA))
        self._history = stack.enter_context(RowWriter(folder / HISTORY_FILE, ITEM_SCHEMA))
        self._changes = stack.enter_context(RowWriter(folder / CHANGES_FILE, CHANGE_SCHEMA))
        self.counts: Counter[str] = Counter()
        self._keys: set[str] = set()
        # With no name, SQLite keeps this in a temporary file.
        self._before = stack.enter_context(closing(sqlite3.connect("")))
        self._before.executescript("CREATE TABLE items (key PRIMARY KEY, visit, row); CREATE INDEX at ON items (visit)")
        rows = ((item.key, item.visit, pickle.dumps(item)) for item in current_items(target))
        self._before.executemany("INSERT OR IGNORE INTO items VALUES (?, ?, ?)", rows)
        self._earlier_keys = {key for (key,) in self._before.execute("SELECT key FROM items")}

    def __contains__(self, key: str) -> bool:
        return key in self._keys

    def take_previous(self, key: str, visit: str | None = None) -> StoredItem | None:
        """Return an item's last state, found by its key or else by the URL that it was fetched from."""
        row = self._before.execute("DELETE FROM items WHERE key = ? RETURNING row", (key,)).fetchone()
        if row is None and visit is not None:
            row = self._before.execute("DELETE FROM items WHERE visit = ? RETURNING row", (visit,)).fetchone()
        return cast(StoredItem, pickle.loads(row[0])) if row else None

    def unseen(self) -> Iterator[StoredItem]:
        """Yield the items of the last state that have not been taken."""
        return (pickle.loads(row) for (row,) in self._before.execute("SELECT row FROM items ORDER BY rowid"))

    def put(self, item: StoredItem, *, is_new_state: bool) -> None:
        self._keys.add(item.key)
        self._items.append(row := item.as_row())
        if is_new_state or item.key not in self._earlier_keys:
            self._history.append(row)

    def report(self, url: str, change: str, fields: dict[str, tuple[Any, Any]] | None = None) -> None:
        """Record what the site did to an item. If it changed it, `fields` has the values before and after."""
        self.counts[change] += 1
        rows = [(name, *map(_normalised, values)) for name, values in (fields or {}).items()] or [(None, None, None)]
        for name, before, after in rows:
            self._changes.append(Change(self._target, url, change, name, before, after, self.time)._asdict())

    def describe(self, extraction: Extraction) -> None:
        extraction.write(self._folder / _MANIFEST)
        if dropped := self._earlier_keys - self._keys:
            _Dropped(hashes=sorted(map(stable_hash, dropped))).write(self._folder / _DROPPED_FILE)


@contextmanager
def next_table(target: str) -> Iterator[ItemTable]:
    """Write one reading. Its tables and its manifest appear together, when the block ends."""
    time = datetime.now(UTC)
    with atomic_path(reading_folder(target, time)) as folder, ExitStack() as stack:
        folder.mkdir()
        yield ItemTable(target, time, folder, stack)
    for older in reading_folders(target)[:-_TABLES_KEPT]:
        (older / ITEMS_FILE).unlink(missing_ok=True)


def _normalised(value: Any) -> str | None:
    if isinstance(value, str):
        return value.encode(errors="replace").decode()
    return None if value is None else json_line(value)
