"""Work that grows with the input is kept on disk, so that memory does not."""

import pickle
import sqlite3
import weakref
from collections.abc import Iterator
from typing import Generic, TypeVar, cast

T = TypeVar("T")


class ScratchTable(Generic[T]):
    """Any number of values for each key, in order, in a temporary file that has no name and goes with this object."""

    def __init__(self) -> None:
        self._database = sqlite3.connect("", check_same_thread=False)
        self._database.executescript("CREATE TABLE entries (key TEXT, value BLOB); CREATE INDEX keys ON entries (key)")
        weakref.finalize(self, self._database.close)

    def add(self, key: str, value: T) -> None:
        self._database.execute("INSERT INTO entries VALUES (?, ?)", (key, pickle.dumps(value)))

    def add_once(self, key: str, value: T) -> bool:
        """Add a value unless its key has one, and tell whether it did."""
        if is_new := key not in self:
            self.add(key, value)
        return is_new

    def values(self, key: str, step: int = 1) -> Iterator[T]:
        """Yield a key's values, or every `step`th of them."""
        rows = self._database.execute("SELECT value FROM entries WHERE key = ? ORDER BY rowid", (key,))
        return (cast(T, pickle.loads(value)) for number, (value,) in enumerate(rows) if number % step == 0)

    def count(self, key: str) -> int:
        return int(self._database.execute("SELECT count(*) FROM entries WHERE key = ?", (key,)).fetchone()[0])

    def __contains__(self, key: str) -> bool:
        return self._database.execute("SELECT 1 FROM entries WHERE key = ?", (key,)).fetchone() is not None

    def __iter__(self) -> Iterator[str]:
        """Yield the keys, in sorted order."""
        return (key for (key,) in self._database.execute("SELECT DISTINCT key FROM entries ORDER BY key"))
