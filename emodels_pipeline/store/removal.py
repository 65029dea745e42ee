"""Deleting stored files and rows, or only counting what that would delete. The caller holds the removal lock."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from emodels_pipeline.atomic import atomic_path, remove_folder, scratch_folder
from emodels_pipeline.scratch import ScratchTable
from emodels_pipeline.store.batches import RECORDS_FILE, StoredBatch, batch_folders
from emodels_pipeline.store.bodies import add_body_file, bodies_folder, body_files, body_writer
from emodels_pipeline.store.datasets import stored_versions
from emodels_pipeline.store.formats import RowWriter, open_parquet, read_rows
from emodels_pipeline.store.splits import SPLITS
from emodels_pipeline.terminal import track

KeyRow = Mapping[str, Any]
Keep = Callable[[KeyRow], bool]

# All that a `Keep` may look at.
_KEYS = ("url", "site", "body_hash", "visit_id", "hash")


def key_rows(path: Path) -> Iterator[KeyRow]:
    """Yield the columns that identify each row of a Parquet file."""
    file = open_parquet(path)
    for rows in file.iter_batches(4096, columns=[key for key in _KEYS if key in file.schema_arrow.names]):
        yield from rows.to_pylist()


class Removal:
    """`counts` says how much of each kind has gone. A file's `freed` bytes are reckoned by its share of rows."""

    def __init__(self, dry_run: bool = False) -> None:
        self.dry_run = dry_run
        self.counts: Counter[str] = Counter()
        self.freed = 0
        # A dry run leaves the rows that it would delete, so their references to bodies are discounted.
        self._released = ScratchTable[None]()

    def path(self, kind: str, path: Path) -> None:
        """Delete a file or a folder. A folder loses its name first, so that half of one is never seen."""
        if not (path.exists() or path.is_symlink()):
            return
        files = [part for part in (path, *path.rglob("*")) if part.is_file() and not part.is_symlink()]
        self.counts[kind] += 1
        self.freed += sum(file.stat().st_size for file in files)
        if self.dry_run:
            for file in (file for file in files if file.suffix == ".parquet"):
                self._release(key_rows(file))
        elif path.is_dir() and not path.is_symlink():
            remove_folder(path)
        else:
            path.unlink()

    def rows(self, kind: str, path: Path, keep: Keep) -> int:
        """Write a Parquet file again with only the rows to keep, and return how many went."""
        removed = self._count(kind, path, keep)
        if removed and self.dry_run:
            self._release(row for row in key_rows(path) if not keep(row))
        elif removed:
            with atomic_path(path) as draft, RowWriter(draft, open_parquet(path).schema_arrow) as writer:
                _copy(path, writer, keep)
        return removed

    def records(self, batch: StoredBatch, keep: Keep) -> StoredBatch:
        """The batch's manifest stays even if no record does, so that its input is not taken for a new one."""
        path = batch.folder / RECORDS_FILE
        total = open_parquet(path).metadata.num_rows
        left = total - self.rows("records", path, keep)
        if left == batch.records:
            return batch
        # These quote the pages.
        smaller = batch.model_copy(update={"records": left, "failures": [], "report": None})
        if not self.dry_run:
            smaller.save()
        return smaller

    def unused_bodies(self) -> None:
        """Delete the bodies that no record and no dataset version refers to."""
        used = ScratchTable[None]()
        files = [folder / RECORDS_FILE for folder in batch_folders()]
        for path in [*files, *(version.file(split) for version in stored_versions() for split in SPLITS)]:
            for row in key_rows(path):
                used.add(row["body_hash"], None)

        def keep(row: KeyRow) -> bool:
            return used.count(row["hash"]) > self._released.count(row["hash"])

        for path in track(body_files(), "Looking for unused bodies"):
            if self._count("page bodies", path, keep) and not self.dry_run:
                # Under a new name, by which a reader notices that its index is out of date.
                with scratch_folder(bodies_folder()) as temporary:
                    with body_writer(draft := temporary / path.name) as writer:
                        _copy(path, writer, keep)
                    if writer.count:
                        add_body_file(draft)
                path.unlink()

    def _count(self, kind: str, path: Path, keep: Keep) -> int:
        verdicts = Counter(map(keep, key_rows(path)))
        if removed := verdicts[False]:
            self.counts[kind] += removed
            self.freed += path.stat().st_size * removed // verdicts.total()
        return removed

    def _release(self, rows: Iterator[KeyRow]) -> None:
        for row in rows:
            if "body_hash" in row:
                self._released.add(row["body_hash"], None)

    def __str__(self) -> str:
        amounts = ", ".join(f"{kind}: {count:,}" for kind, count in self.counts.items())
        if not amounts:
            return "There is nothing to delete."
        return f"{'Would delete' if self.dry_run else 'Deleted'} about {self.freed / 1e6:,.1f} MB ({amounts})."


def _copy(path: Path, writer: RowWriter, keep: Keep) -> None:
    for row in filter(keep, read_rows(path)):
        writer.append(row)
