"""Stored pages: each record's body, once, by its hash, and the pages that a source has fetched but not yet labelled."""

import hashlib
import uuid
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import pyarrow as pa

from emodels_pipeline.atomic import rename, scratch_folder
from emodels_pipeline.document.page import Page
from emodels_pipeline.errors import EmodelsError
from emodels_pipeline.scratch import ScratchTable
from emodels_pipeline.store.formats import TIME, open_parquet, read_rows, schema_of, write_rows
from emodels_pipeline.store.migrations import migrated_repository

BODY_SCHEMA = schema_of({"hash": pa.string(), "body": pa.large_binary()})

# Any command takes such a file as an input.
_PAGE_SCHEMA = schema_of(
    dict.fromkeys(("url", "site", "content_type"), pa.string())
    | {"body": pa.large_binary(), "status": pa.int32(), "fetched_at": TIME}
)
# Pruning may move a body to another file while it is being looked for.
_LOOKUPS = 3


def content_hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]


def file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def body_files() -> list[Path]:
    return sorted(migrated_repository().glob("bodies/[!.]*.parquet"))


def new_body_file() -> Path:
    """No name is used twice, so a reader can tell by the names alone whether its index is out of date."""
    return migrated_repository() / "bodies" / f"{uuid.uuid4().hex}.parquet"


class Bodies:
    """The store's bodies. Its index of them is on disk."""

    def __init__(self) -> None:
        self._places = ScratchTable[tuple[Path, int]]()
        self._indexed: set[Path] = set()
        self._open = lru_cache(maxsize=8)(open_parquet)
        # A dataset asks for a site's pages together, and those were mostly stored together.
        self._group = lru_cache(maxsize=8)(self._read_group)

    def refresh(self) -> None:
        """Take in the files that were added since. If some were removed, as pruning does, start again."""
        if not self._indexed <= (paths := set(body_files())):
            self._places, self._indexed = ScratchTable(), set()
        for path in paths - self._indexed:
            with suppress(FileNotFoundError):
                file = self._open(path)
                for group in range(file.num_row_groups):
                    for body_hash in file.read_row_group(group, ["hash"], use_threads=False)["hash"].to_pylist():
                        self._places.add(str(body_hash), (path, group))
        self._indexed = paths

    def _read_group(self, path: Path, group: int) -> dict[str, bytes]:
        columns = self._open(path).read_row_group(group, use_threads=False).to_pydict()
        return dict(zip(columns["hash"], columns["body"], strict=True))

    def __contains__(self, body_hash: str) -> bool:
        """Tell whether it was there at the last `refresh`."""
        return body_hash in self._places

    def __getitem__(self, body_hash: str) -> bytes:
        for _ in range(1 + _LOOKUPS):
            for place in self._places.values(body_hash):
                with suppress(FileNotFoundError):
                    return self._group(*place)[body_hash]
            self.refresh()
        raise EmodelsError(f"The body {body_hash} is missing from {new_body_file().parent}. Restore that folder.")


def write_pages(folder: Path, pages: Iterable[Page]) -> tuple[Path, int]:
    """Write a file named after its content, so that the same pages are kept once. Return it and their number."""
    with scratch_folder(folder) as scratch:
        count = write_rows(draft := scratch / "pages.parquet", _PAGE_SCHEMA, map(vars, pages))
        return rename(draft, folder / f"{file_hash(draft)[:16]}.parquet"), count


def page_files(folder: Path) -> list[Path]:
    """List the files by when their first page was fetched, which a copy keeps, unlike a file's time."""
    return sorted(folder.glob("*.parquet"), key=lambda path: (_first_fetch(path), path.name))


def _first_fetch(path: Path) -> float:
    time = next(read_rows(path, 1, ["fetched_at"]), {}).get("fetched_at")
    return time.timestamp() if time else 0.0


def read_page_file(path: Path) -> Iterator[Page]:
    return (Page(**row) for row in read_rows(path))
