"""Release 0.1.0 kept a target's last crawl in Parquet files under `pages/`. They move to `pages.sqlite`."""

import json
from pathlib import Path

from emodels_pipeline.atomic import atomic_path, remove_folder
from emodels_pipeline.store.bodies import page_files, read_page_file
from emodels_pipeline.store.formats import read_rows
from emodels_pipeline.store.locks import write_lock
from emodels_pipeline.store.target_pages import PAGES_FILE, Generation, PageStore, Visit, page_store_at


def pending(root: Path) -> list[Path]:
    return sorted(root.glob("extracted/[!.]*/pages/"))


def apply(pages: Path) -> None:
    with write_lock(pages.parent):
        if not (path := pages.with_name(PAGES_FILE)).exists():
            with atomic_path(path) as draft, page_store_at(draft) as store:
                _fill(store, pages)
        remove_folder(pages)


def _fill(store: PageStore, pages: Path) -> None:
    for page in (page for file in page_files(pages) for page in read_page_file(file)):
        store.put(Visit.of(page.url, page), page, Generation.STORED)
    for row in (row for table in sorted(pages.parent.glob("[!.]*/items.parquet"))[-1:] for row in read_rows(table)):
        if visit := store.get(row["url"]):
            visit.result = json.dumps({part: json.loads(row[part]) for part in ("item", "evidence")})
            visit.item_url, visit.read_by, visit.is_useful = visit.url, row["read_by"], True
            store.put(visit, store.page(visit), Generation.STORED)
    store.flush()
