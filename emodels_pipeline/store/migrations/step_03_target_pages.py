"""Release 0.1.0 kept a target's last crawl in Parquet files under `pages/`. They move to `pages.sqlite`."""

import hashlib
import json
import sqlite3
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import pyarrow as pa

from emodels_pipeline.atomic import atomic_path, remove_folder
from emodels_pipeline.store.formats import read_rows
from emodels_pipeline.store.locks import write_lock
from emodels_pipeline.store.page_files import page_files

_TABLES = """
    PRAGMA user_version = 1;
    CREATE TABLE visits (
        generation, url, final_url, site, digest, content_type, fetched_at, lastmod, etag, last_modified, is_rendered,
        may_follow, reader, read_by, is_by_wrapper, result, item_url, is_useful, PRIMARY KEY (url, generation)
    );
    CREATE INDEX item_urls ON visits (item_url) WHERE item_url IS NOT NULL;
    CREATE TABLE bodies (digest PRIMARY KEY, size, packed);
    CREATE TABLE missed (url PRIMARY KEY) WITHOUT ROWID;
"""
_VISIT = """
    INSERT OR REPLACE INTO visits VALUES (
        0, :url, :url, :site, :digest, :content_type, :fetched_at, NULL, NULL, NULL, 0, 1, '', '', 0, NULL, NULL, 0
    )
"""
_ITEM = "UPDATE visits SET result = :result, item_url = url, read_by = :read_by, is_useful = 1 WHERE url = :url"


def pending(root: Path) -> list[Path]:
    return sorted(root.glob("extracted/[!.]*/pages/"))


def apply(pages: Path) -> None:
    target = pages.parent
    with write_lock(target):
        if not (target / "pages.sqlite").exists():
            with atomic_path(target / "pages.sqlite") as draft, closing(sqlite3.connect(draft)) as database, database:
                database.executescript(_TABLES)
                for page in (page for file in page_files(pages) for page in read_rows(file)):
                    _add_page(database, page)
                for table in sorted(target.glob("[!.]*/items.parquet"))[-1:]:
                    database.executemany(_ITEM, map(_with_result, read_rows(table)))
        remove_folder(pages)


def _add_page(database: sqlite3.Connection, page: dict[str, Any]) -> None:
    body, time = page["body"], page["fetched_at"] or datetime.now(UTC)
    digest, packed = hashlib.sha256(body).hexdigest()[:32], pa.Codec("zstd").compress(body, asbytes=True)
    database.execute("INSERT OR IGNORE INTO bodies VALUES (?, ?, ?)", (digest, len(body), packed))
    database.execute(_VISIT, page | {"digest": digest, "fetched_at": time.astimezone(UTC).isoformat()})


def _with_result(row: dict[str, Any]) -> dict[str, Any]:
    return row | {"result": json.dumps({part: json.loads(row[part]) for part in ("item", "evidence")})}
