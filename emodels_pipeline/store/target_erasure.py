"""Deleting one site's pages and items from every target, as a takedown requires."""

from collections.abc import Iterator
from pathlib import Path

from emodels_pipeline.document.page import site_of
from emodels_pipeline.store.extracted import COLUMNS_FILE, target_folder
from emodels_pipeline.store.locks import write_lock
from emodels_pipeline.store.removal import KeyRow, Removal, key_rows
from emodels_pipeline.store.target_pages import page_store


def page_urls() -> Iterator[str]:
    for folder in _target_folders():
        with page_store(folder.name) as store:
            yield from (url for url, _ in store.sites())


def erase_site(site: str, removal: Removal) -> list[str]:
    """Return the targets that had nothing else, and went whole. One that watches other sites too keeps theirs."""
    gone = []
    for folder in _target_folders():
        with write_lock(folder):
            _erase(site, folder, removal)
        gone += [] if folder.exists() else [folder.name]
    return gone


def _target_folders() -> list[Path]:
    return sorted(target_folder("").glob("[!.]*/"))


def _erase(site: str, folder: Path, removal: Removal) -> None:
    def is_other(row: KeyRow) -> bool:
        return site not in (row.get("site"), site_of(row["url"]))

    tables = sorted(folder.glob("[!.]*/*.parquet"))
    verdicts = {is_other(row) for path in tables for row in key_rows(path)}
    with page_store(folder.name) as store:
        pages = {url: is_other({"url": url, "site": named}) for url, named in store.sites()}
        verdicts.update(pages.values())
        if verdicts == {True, False}:
            erased = [url for url, is_kept in pages.items() if not is_kept]
            removal.counts["target pages"] += len(erased)
            if not removal.dry_run:
                store.erase(erased)
            for path in tables:
                removal.rows("items", path, is_other)
            removal.path("logs", folder / "crawl.log")
            # Its columns are named after the pages' captions. The next crawl finds the other sites' again.
            removal.path("lists of columns", folder / COLUMNS_FILE)
    if verdicts == {False}:
        removal.path("targets", folder)
