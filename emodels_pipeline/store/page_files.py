"""Fetched pages that wait to be labelled or read, in Parquet that any command also takes as an input."""

import hashlib
from collections.abc import Iterable, Iterator
from pathlib import Path

import pyarrow as pa

from emodels_pipeline.atomic import rename, scratch_folder
from emodels_pipeline.document.page import Page
from emodels_pipeline.store.formats import RowWriter, open_parquet, read_rows, schema_of

_SCHEMA = schema_of(
    {
        "url": pa.string(),
        "body": pa.large_binary(),
        "content_type": pa.string(),
        "status": pa.int32(),
        "fetched_at": pa.timestamp("us", "UTC"),
        "site": pa.string(),
    }
)


def write_pages(folder: Path, pages: Iterable[Page]) -> tuple[Path, int]:
    """Write a file named after its content, so that the same pages are kept once. Return it and their number."""
    with scratch_folder(folder) as temporary:
        draft = temporary / "pages.parquet"
        with RowWriter(draft, _SCHEMA) as rows:
            for page in pages:
                rows.append(vars(page))
        with draft.open("rb") as file:
            path = folder / f"{hashlib.file_digest(file, 'sha256').hexdigest()[:16]}.parquet"
        if not path.exists():
            rename(draft, path)
    return path, rows.count


def page_files(folder: Path) -> list[Path]:
    """List the files by when their first page was fetched, which a copy keeps, unlike a file's time."""
    return sorted(folder.glob("*.parquet"), key=lambda path: (_first_fetch(path), path.name))


def _first_fetch(path: Path) -> float:
    rows = next(open_parquet(path).iter_batches(1, columns=["fetched_at"], use_threads=False), None)
    time = rows.column(0)[0].as_py() if rows else None
    return time.timestamp() if time else 0.0


def read_page_file(path: Path) -> Iterator[Page]:
    return (Page(**row) for row in read_rows(path))
