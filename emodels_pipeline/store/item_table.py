"""Writing the next state of a target's table, against the one before it."""

import json
import sqlite3
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any

from emodels_pipeline.atomic import atomic_path
from emodels_pipeline.store import extracted
from emodels_pipeline.store.extracted import Change, Extraction, StoredItem
from emodels_pipeline.store.formats import RowWriter
from emodels_pipeline.terminal import json_line

# A query that began before a reading may still have the table of the one before it open.
_TABLES_KEPT = 2


class ItemTable:
    """`counts` has the number of items that were `added`, `changed` and `removed`."""

    def __init__(self, target: str, time: datetime, folder: Path, stack: ExitStack) -> None:
        self._target, self._time, self._folder = target, time, folder
        self._items = stack.enter_context(RowWriter(folder / extracted.ITEMS_FILE, extracted.ITEM_SCHEMA))
        self._history = stack.enter_context(RowWriter(folder / extracted.HISTORY_FILE, extracted.ITEM_SCHEMA))
        self._changes = stack.enter_context(RowWriter(folder / extracted.CHANGES_FILE, extracted.CHANGE_SCHEMA))
        self.counts: Counter[str] = Counter()
        self._keys: set[str] = set()
        # With no name, SQLite keeps this in a temporary file.
        self._before = stack.enter_context(closing(sqlite3.connect("")))
        self._before.executescript(
            "CREATE TABLE items (key PRIMARY KEY, visit, row); CREATE INDEX visits ON items (visit)"
        )
        rows = ((item.key, item.visit, json.dumps(item, default=str)) for item in extracted.current_items(target))
        self._before.executemany("INSERT OR IGNORE INTO items VALUES (?, ?, ?)", rows)

    def __contains__(self, key: str) -> bool:
        return key in self._keys

    def take_previous(self, key: str, visit: str | None = None) -> StoredItem | None:
        """Return an item's last state, found by its key or else by the URL that it was fetched from."""
        row = self._before.execute("DELETE FROM items WHERE key = ? RETURNING row", (key,)).fetchone()
        if row is None and visit is not None:
            row = self._before.execute("DELETE FROM items WHERE visit = ? RETURNING row", (visit,)).fetchone()
        return row and _item(row[0])

    def unseen(self) -> Iterator[StoredItem]:
        """Yield the items of the last state that have not been taken."""
        return (_item(row) for (row,) in self._before.execute("SELECT row FROM items ORDER BY rowid"))

    def put(self, item: StoredItem, *, is_new_state: bool) -> None:
        self._keys.add(item.key)
        self._items.append(row := item.as_row())
        if is_new_state:
            self._history.append(row)

    def report(self, url: str, change: str, fields: dict[str, tuple[Any, Any]] | None = None) -> None:
        """Record what the site did to an item. If it changed it, `fields` has the values before and after."""
        self.counts[change] += 1
        rows = [(name, *map(_normalised, values)) for name, values in (fields or {}).items()] or [(None, None, None)]
        for name, before, after in rows:
            self._changes.append(Change(self._target, url, change, name, before, after, self._time)._asdict())

    def describe(self, extraction: Extraction) -> None:
        extraction.write(self._folder / extracted.NOTE_FILE)


@contextmanager
def next_table(target: str, time: datetime) -> Iterator[ItemTable]:
    """Write one reading. Its tables and its note appear together, when the block ends."""
    with atomic_path(extracted.reading_folder(target, time)) as folder, ExitStack() as stack:
        folder.mkdir()
        yield ItemTable(target, time, folder, stack)
    for older in extracted.reading_folders(target)[:-_TABLES_KEPT]:
        (older / extracted.ITEMS_FILE).unlink(missing_ok=True)


def _item(row: str) -> StoredItem:
    item = StoredItem(*json.loads(row))
    return item._replace(extracted_at=datetime.fromisoformat(str(item.extracted_at)))


def _normalised(value: Any) -> str | None:
    if isinstance(value, str):
        return value.encode(errors="replace").decode()
    return None if value is None else json_line(value)
