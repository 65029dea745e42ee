"""The latest page of each URL of a target, and what was read from it.

A recrawl replaces a few pages among many and looks each one up by its URL, so this is SQLite and not Parquet. A crawl
adds its pages beside the stored ones, and they take their place in one step when it ends. Every other transaction is
short, so readers need no lock.
"""

import heapq
import json
import sqlite3
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass, fields
from datetime import UTC, datetime, timedelta
from enum import IntEnum
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from emodels_pipeline.atomic import make_folder
from emodels_pipeline.document.page import Page
from emodels_pipeline.document.result import Evidence, Proof, Result
from emodels_pipeline.errors import EmodelsError, disk_fault
from emodels_pipeline.store.bodies import content_hash
from emodels_pipeline.store.extracted import target_folder
from emodels_pipeline.store.manifests import check_version

# A crawl that was killed longer ago than this starts afresh, since its pages are stale.
RESUMABLE_FOR = timedelta(hours=12)

PAGES_FILE = "pages.sqlite"

_FORMAT = 1
_ROWS_AT_ONCE = 64
_BUSY_SECONDS = 600


class Generation(IntEnum):
    """A crawl keeps a page as `UNFINISHED` when it arrives, and as `NEW` once it is read."""

    STORED = 0
    NEW = 1
    UNFINISHED = 2


@dataclass
class Visit:
    """A fetch of `url`, which answered at `final_url`. `digest` names its body.

    `result` is the extractor's own, as JSON, if the page gave values; `reader` is that extractor's version. If the
    page stands for its item in the table, it has an `item_url`. A useful page gave an item or led to one.
    """

    url: str
    final_url: str
    site: str
    digest: str
    content_type: str
    fetched_at: datetime
    lastmod: str | None = None
    etag: str | None = None
    last_modified: str | None = None
    is_rendered: bool = False
    may_follow: bool = True
    reader: str = ""
    read_by: str = ""
    is_by_wrapper: bool = False
    result: str | None = None
    item_url: str | None = None
    is_useful: bool = False

    @classmethod
    def of(cls, url: str, page: Page, **others: Any) -> "Visit":
        fetched_at = page.fetched_at or datetime.now(UTC)
        return cls(url, page.url, page.site, content_hash(page.body), page.content_type, fetched_at, **others)

    def own_result(self) -> Result:
        line = json.loads(self.result or '{"item": {}, "evidence": {}}')
        return result_of(self.item_url or self.final_url, line["item"], line["evidence"])


def result_of(url: str, item: dict[str, Any], evidence: dict[str, Any]) -> Result:
    """Make a result again from its JSON."""
    return Result(url, item, lambda: {name: _proof(part) for name, part in evidence.items()})


def _proof(data: Any) -> Proof:
    if isinstance(data, dict):
        is_evidence = isinstance(data.get("text"), str)
        return Evidence(**data) if is_evidence else {name: _proof(part) for name, part in data.items()}
    return data and [_proof(part) for part in data]


class StoredReading(NamedTuple):
    """A page that shows an item, and the extractor's own result for it, under the item's URL."""

    page: Page
    result: Result
    read_by: str


_COLUMNS = [field.name for field in fields(Visit)]
_TABLES = f"""
    BEGIN IMMEDIATE;
    CREATE TABLE IF NOT EXISTS visits (generation, {", ".join(_COLUMNS)}, PRIMARY KEY (url, generation));
    CREATE INDEX IF NOT EXISTS item_urls ON visits (item_url) WHERE item_url IS NOT NULL;
    CREATE TABLE IF NOT EXISTS bodies (digest PRIMARY KEY, size, packed);
    CREATE TABLE IF NOT EXISTS missed (url PRIMARY KEY) WITHOUT ROWID;
    PRAGMA user_version = {_FORMAT};
    COMMIT;
"""
_UPSERT = (
    f"INSERT INTO visits VALUES (?{', ?' * len(_COLUMNS)}) ON CONFLICT DO UPDATE SET "
    f"{', '.join(f'{name} = excluded.{name}' for name in _COLUMNS)}"
)
_DROP_UNUSED_BODIES = "DELETE FROM bodies WHERE digest NOT IN (SELECT digest FROM visits)"


class PageStore:
    """What is put is written at the next `flush`."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._db = connection
        self._codec = pa.Codec("zstd")

    def get(self, url: str, generation: Generation = Generation.STORED) -> Visit | None:
        return next(self._select("url = ? AND generation = ?", url, generation), None)

    def visits(self, generation: Generation = Generation.STORED) -> Iterator[Visit]:
        return self._select("generation = ?", generation)

    def item_visits(self, generation: Generation = Generation.STORED, url: str | None = None) -> Iterator[Visit]:
        """Yield the pages that stand for items, or for the one with this URL."""
        shown = "generation = ? AND result IS NOT NULL AND"
        if url is None:
            return self._select(f"{shown} +item_url IS NOT NULL", generation)
        return self._select(f"{shown} item_url = ?", generation, url)

    def item_sample(self, generation: Generation, count: int, site: str | None = None) -> list[Visit]:
        """Return some of the pages that stand for items: from all over the site, and much the same in each crawl."""
        rows = self._db.execute(
            "SELECT url FROM visits WHERE generation = ? AND item_url NOT NULL AND site = coalesce(?, site)",
            (generation, site),
        )
        urls = heapq.nsmallest(count, (url for (url,) in rows), key=lambda url: zlib.crc32(url.encode()))
        return [visit for url in urls if (visit := self.get(url, generation))]

    def page(self, visit: Visit) -> Page:
        row = self._db.execute("SELECT size, packed FROM bodies WHERE digest = ?", (visit.digest,)).fetchone()
        if row is None:
            raise EmodelsError(f"A crawl has just replaced the page {visit.url}. Try again.")
        body = self._codec.decompress(row[1], row[0], asbytes=True)
        return Page(visit.final_url, body, visit.content_type, fetched_at=visit.fetched_at, site=visit.site)

    def put(self, visit: Visit, page: Page, generation: Generation) -> None:
        if not self._db.execute("SELECT 1 FROM bodies WHERE digest = ?", (visit.digest,)).fetchone():
            packed = self._codec.compress(page.body, asbytes=True)
            self._db.execute("INSERT INTO bodies VALUES (?, ?, ?)", (visit.digest, len(page.body), packed))
        cells = {**vars(visit), "fetched_at": visit.fetched_at.astimezone(UTC).isoformat()}
        # An update keeps the row's place, so that a walk over the pages does not meet it again.
        self._db.execute(_UPSERT, (generation, *cells.values()))

    def drop(self, url: str, generation: Generation) -> None:
        self._db.execute("DELETE FROM visits WHERE url = ? AND generation = ?", (url, generation))

    def flush(self) -> None:
        self._db.commit()

    def useful_urls(self) -> dict[str, bool]:
        """Return the URLs of the stored pages that gave an item or led to one, and whether each stands for an item."""
        rows = self._db.execute(
            "SELECT url, item_url NOT NULL FROM visits WHERE generation = 0 AND (is_useful OR item_url NOT NULL)"
        )
        return {url: bool(is_item) for url, is_item in rows}

    def shared_etags(self) -> list[str]:
        """Return the ETags that the site gives to different pages, and which so say nothing of a page's content."""
        shared = (
            "SELECT etag FROM visits WHERE etag IS NOT NULL GROUP BY generation, etag HAVING count(DISTINCT digest) > 1"
        )
        return [etag for (etag,) in self._db.execute(shared)]

    def was_missed(self, url: str) -> bool:
        """Tell whether the last crawl knew of a URL, but none has read it."""
        return self._db.execute("SELECT 1 FROM missed WHERE url = ?", (url,)).fetchone() is not None

    def set_item_urls(self, pages: Iterable[tuple[str, str]], generation: Generation) -> None:
        with self._db:
            self._db.execute(
                "UPDATE visits SET item_url = NULL WHERE generation = ? AND item_url NOT NULL", (generation,)
            )
            rows = ((item_url, url, generation) for url, item_url in pages)
            self._db.executemany("UPDATE visits SET item_url = ? WHERE url = ? AND generation = ?", rows)

    def begin_crawl(self) -> int:
        """Return how many pages a killed crawl has left for this one."""
        with self._db:
            self._db.execute("UPDATE OR REPLACE visits SET generation = 2 WHERE generation = 1")
            last, count = self._db.execute(
                "SELECT max(fetched_at), count(*) FROM visits WHERE generation = 2"
            ).fetchone()
            if count and datetime.now(UTC) - datetime.fromisoformat(last) > RESUMABLE_FOR:
                self._db.execute("DELETE FROM visits WHERE generation = 2")
                return 0
        return int(count)

    def end_crawl(self, kept: Iterable[str], useful: Iterable[str], missed: Iterable[str]) -> None:
        """Make the new pages the stored ones. At the URLs that are `kept`, the stored ones stay."""
        with self._db:
            self._db.executemany("UPDATE visits SET is_useful = 1 WHERE url = ? AND generation = 1", zip(useful))
            self._db.executemany(
                "UPDATE OR REPLACE visits SET generation = 1 WHERE url = ? AND generation = 0", zip(kept)
            )
            self._db.execute("DELETE FROM visits WHERE generation <> 1")
            self._db.execute("UPDATE visits SET generation = 0")
            self._db.execute(_DROP_UNUSED_BODIES)
            self._db.execute("DELETE FROM missed")
            self._db.executemany("INSERT OR IGNORE INTO missed VALUES (?)", zip(missed))
            self._db.execute("DELETE FROM missed WHERE url IN (SELECT url FROM visits)")

    def sites(self) -> list[tuple[str, str]]:
        """Return each URL with its site, in whichever generation it is."""
        return self._db.execute("SELECT url, site FROM visits UNION SELECT url, '' FROM missed").fetchall()

    def erase(self, urls: Sequence[str]) -> None:
        """Delete pages, and leave no trace of them in the file."""
        with self._db:
            for table in ("visits", "missed"):
                self._db.executemany(f"DELETE FROM {table} WHERE url = ?", zip(urls))
            self._db.execute(_DROP_UNUSED_BODIES)
        self._db.execute("VACUUM")

    def _select(self, condition: str, *values: object) -> Iterator[Visit]:
        """Read a few rows at a time, since an open cursor would keep a writer waiting."""
        sql = f"SELECT rowid, * FROM visits WHERE {condition} AND rowid > ? ORDER BY rowid LIMIT {_ROWS_AT_ONCE}"
        last = 0
        while rows := self._db.execute(sql, (*values, last)).fetchall():
            for last, _, *cells in rows:  # noqa: B007 (the next query starts after it)
                visit = Visit(*cells)
                visit.fetched_at = datetime.fromisoformat(cells[_COLUMNS.index("fetched_at")])
                yield visit


def page_store(target: str) -> AbstractContextManager[PageStore]:
    make_folder(target_folder(target))
    return page_store_at(target_folder(target) / PAGES_FILE)


@contextmanager
def page_store_at(path: Path | None = None) -> Iterator[PageStore]:
    """Open or make a store. With no path, it is in a temporary file."""
    try:
        with closing(sqlite3.connect(path or "", timeout=_BUSY_SECONDS)) as connection:
            if path and (version := connection.execute("PRAGMA user_version").fetchone()[0]):
                check_version(path, version, _FORMAT)
            else:
                connection.executescript(_TABLES)
            yield PageStore(connection)
    except sqlite3.DatabaseError as error:
        if type(error) is not sqlite3.DatabaseError or disk_fault(error):
            raise
        raise EmodelsError(f"{path} is damaged ({error}). Restore it from a backup, or remove it.") from error


def stored_readings(target: str, urls: Iterable[str] | None = None) -> Iterator[StoredReading]:
    """Yield the pages of all a target's items, or of those with these URLs. A list's URL is that of its page."""
    if not target_folder(target).is_dir():
        return
    with page_store(target) as store:
        for url in [None] if urls is None else dict.fromkeys(urls):
            for visit in store.item_visits(url=url):
                yield StoredReading(store.page(visit), visit.own_result(), visit.read_by)
