"""A crawl of release 0.1.0 stored only the items that it had just seen, with no history and no changes."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from emodels_pipeline.store.extracted import CHANGE_SCHEMA, ITEM_SCHEMA
from emodels_pipeline.store.formats import read_rows, write_rows
from emodels_pipeline.store.locks import write_lock
from emodels_pipeline.store.migrations.files import read_json, write_json


def pending(root: Path) -> list[Path]:
    return [target for target in sorted(root.glob("extracted/[!.]*/")) if _old_crawls(target)]


def apply(target: Path) -> None:
    """The manifests change last, and newest first, so that the crawls that are left are always the oldest ones."""
    with write_lock(target):
        crawls = _old_crawls(target)
        latest: dict[str, int] = {}
        for crawl in crawls:
            write_rows(crawl / "history.parquet", ITEM_SCHEMA, _new_states(crawl, latest))
            write_rows(crawl / "changes.parquet", CHANGE_SCHEMA, ())
        for last in range(len(crawls))[-2:]:
            write_rows(crawls[last] / "items.parquet", ITEM_SCHEMA, _latest_states(crawls[: last + 1]))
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
