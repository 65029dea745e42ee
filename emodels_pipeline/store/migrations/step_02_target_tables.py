"""A crawl of release 0.1.0 stored only the items that it had just seen, with no history and no changes."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa

from emodels_pipeline.atomic import atomic_path
from emodels_pipeline.store.formats import RowWriter, read_rows, schema_of
from emodels_pipeline.store.locks import write_lock
from emodels_pipeline.store.migrations.files import read_json, write_json

_TIME = pa.timestamp("us", "UTC")
_ITEMS = schema_of(
    dict.fromkeys(("target", "url", "site", "item", "evidence", "read_by", "model"), pa.string())
    | {"model_version": pa.int32(), "extracted_at": _TIME}
    | dict.fromkeys(("key", "page_url", "visit", "digest", "reader"), pa.string())
)
_CHANGES = schema_of(
    dict.fromkeys(("target", "url", "change", "field", "before", "after"), pa.string()) | {"noticed_at": _TIME}
)


def pending(root: Path) -> list[Path]:
    return [target for target in sorted(root.glob("extracted/[!.]*/")) if _old_crawls(target)]


def apply(target: Path) -> None:
    """The manifests change last, and newest first, so that the crawls that are left are always the oldest ones."""
    with write_lock(target):
        crawls = _old_crawls(target)
        latest: dict[str, int] = {}
        for crawl in crawls:
            _write(crawl / "history.parquet", _ITEMS, _new_states(crawl, latest))
            _write(crawl / "changes.parquet", _CHANGES, ())
        for last in range(len(crawls))[-2:]:
            _write(crawls[last] / "items.parquet", _ITEMS, _latest_states(crawls[: last + 1]))
        for crawl in reversed(crawls):
            write_json(crawl / "extraction.json", read_json(crawl / "extraction.json") | {"format": 2})


def _old_crawls(target: Path) -> list[Path]:
    return [path.parent for path in sorted(target.glob("[!.]*/extraction.json")) if read_json(path).get("format") == 1]


def _items(crawl: Path) -> Iterator[dict[str, Any]]:
    for row in (row for path in crawl.glob("items.parquet") for row in read_rows(path)):
        yield row | dict.fromkeys(("key", "page_url", "visit"), row["url"]) | {"digest": "", "reader": ""}


def _new_states(crawl: Path, latest: dict[str, int]) -> Iterator[dict[str, Any]]:
    for row in _items(crawl):
        if latest.get(row["url"]) != hash(row["item"]):
            latest[row["url"]] = hash(row["item"])
            yield row


def _latest_states(crawls: list[Path]) -> Iterator[dict[str, Any]]:
    seen = set()
    for row in (row for crawl in reversed(crawls) for row in _items(crawl)):
        if row["url"] not in seen:
            seen.add(row["url"])
            yield row


def _write(path: Path, schema: pa.Schema, rows: Iterable[dict[str, Any]]) -> None:
    with atomic_path(path) as draft, RowWriter(draft, schema) as writer:
        for row in rows:
            writer.append(row)
