"""Page bodies, each stored once and found by its hash."""

import hashlib
import uuid
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import pyarrow as pa

from emodels_pipeline.atomic import make_folder, rename
from emodels_pipeline.errors import EmodelsError
from emodels_pipeline.scratch import ScratchTable
from emodels_pipeline.store.formats import RowWriter, open_parquet, schema_of
from emodels_pipeline.store.migrations import migrated_repository

_SCHEMA = schema_of({"hash": pa.string(), "body": pa.large_binary()})
# Reading one body unpacks its whole row group.
_GROUP_BYTES = 2**21
# Pruning may move a body to another file while it is being looked for.
_LOOKUPS = 3


def bodies_folder() -> Path:
    return migrated_repository() / "bodies"


def content_hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]


def body_writer(path: Path) -> RowWriter:
    return RowWriter(path, _SCHEMA, _GROUP_BYTES)


def body_files() -> list[Path]:
    return sorted(bodies_folder().glob("[!.]*.parquet"))


def add_body_file(written: Path) -> Path:
    """Move a file that `body_writer` has finished into the store."""
    make_folder(bodies_folder())
    return rename(written, bodies_folder() / f"{uuid.uuid4().hex}.parquet")


class Bodies:
    """The store's bodies. Its index of them is on disk."""

    def __init__(self) -> None:
        self._places = ScratchTable[tuple[str, int]]()
        self._indexed: set[str] = set()
        self._open = lru_cache(maxsize=8)(open_parquet)
        # A dataset asks for a site's pages together, and those were mostly stored together.
        self._group = lru_cache(maxsize=8)(self._read_group)
        self.refresh()

    def refresh(self) -> None:
        """Take in the files that were added since. If some were removed, as pruning does, start again."""
        names = {path.name for path in body_files()}
        if not self._indexed <= names:
            self._places, self._indexed = ScratchTable(), set()
        for name in names - self._indexed:
            with suppress(FileNotFoundError):
                file = self._open(bodies_folder() / name)
                for group in range(file.num_row_groups):
                    for body_hash in file.read_row_group(group, ["hash"], use_threads=False)["hash"].to_pylist():
                        self._places.add(str(body_hash), (name, group))
            self._indexed.add(name)

    def _read_group(self, name: str, group: int) -> dict[str, bytes]:
        columns = self._open(bodies_folder() / name).read_row_group(group, use_threads=False).to_pydict()
        return dict(zip(columns["hash"], columns["body"], strict=True))

    def __contains__(self, body_hash: str) -> bool:
        return body_hash in self._places

    def __getitem__(self, body_hash: str) -> bytes:
        for _ in range(_LOOKUPS):
            for place in self._places.values(body_hash):
                with suppress(FileNotFoundError):
                    return self._group(*place)[body_hash]
            self.refresh()
        raise EmodelsError(f"The body {body_hash} is missing from {bodies_folder()}. Restore that folder.")
