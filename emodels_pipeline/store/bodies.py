"""Page bodies, each stored once and found by its hash."""

import hashlib
import uuid
from functools import lru_cache
from pathlib import Path

import pyarrow as pa

from emodels_pipeline.config.environment import repository
from emodels_pipeline.errors import EmodelsError
from emodels_pipeline.store.formats import RowWriter, open_parquet, schema_of

_SCHEMA = schema_of({"hash": pa.string(), "body": pa.large_binary()})
# Reading one body unpacks its whole row group.
_GROUP_BYTES = 2**21


def bodies_folder() -> Path:
    return repository() / "bodies"


def content_hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]


def body_writer(path: Path) -> RowWriter:
    return RowWriter(path, _SCHEMA, _GROUP_BYTES)


class Bodies:
    """The bodies that were in the store when this was made."""

    def __init__(self) -> None:
        self._places: dict[str, tuple[Path, int]] = {}
        self._open = lru_cache(maxsize=8)(open_parquet)
        # A dataset asks for a site's pages together, and those were mostly stored together.
        self._group = lru_cache(maxsize=8)(self._read_group)
        for path in bodies_folder().glob("[!.]*.parquet"):
            self._index(path)

    def _index(self, path: Path) -> None:
        file = self._open(path)
        for group in range(file.num_row_groups):
            hashes = file.read_row_group(group, ["hash"], use_threads=False)["hash"]
            self._places.update(dict.fromkeys(map(str, hashes.to_pylist()), (path, group)))

    def _read_group(self, path: Path, group: int) -> dict[str, bytes]:
        columns = self._open(path).read_row_group(group, use_threads=False).to_pydict()
        return dict(zip(columns["hash"], columns["body"], strict=True))

    def adopt(self, written: Path) -> None:
        """Move a file that `body_writer` has finished into the store."""
        bodies_folder().mkdir(exist_ok=True)
        self._index(written.replace(bodies_folder() / f"{uuid.uuid4().hex}.parquet"))

    def __contains__(self, body_hash: str) -> bool:
        return body_hash in self._places

    def __getitem__(self, body_hash: str) -> bytes:
        if body_hash not in self._places:
            raise EmodelsError(f"The body {body_hash} is missing from {bodies_folder()}. Restore that folder.")
        return self._group(*self._places[body_hash])[body_hash]
