"""Deleting stored files and rows, or only counting what that would delete. The caller holds the removal lock."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from emodels_pipeline.atomic import remove_folder
from emodels_pipeline.scratch import ScratchTable
from emodels_pipeline.store.batches import RECORDS_FILE, StoredBatch, batch_folders
from emodels_pipeline.store.bodies import body_files, new_body_file
from emodels_pipeline.store.datasets import stored_versions
from emodels_pipeline.store.formats import open_parquet, read_rows, write_rows
from emodels_pipeline.store.views import SPLITS
from emodels_pipeline.terminal import track

KeyRow = Mapping[str, Any]
Keep = Callable[[KeyRow], bool]


def key_rows(path: Path) -> Iterator[KeyRow]:
    """Yield those of a file's columns that identify a row. They are all that a `Keep` may look at."""
    return read_rows(path, 4096, ["url", "site", "body_hash", "visit_id", "hash"])


class Removal:
    """`counts` says how much of each kind has gone. A file's `freed` bytes are reckoned by its share of rows."""

    def __init__(self, dry_run: bool = False) -> None:
        self.dry_run = dry_run
        self.counts: Counter[str] = Counter()
        self.freed = 0
        # A dry run leaves what it would delete, but that holds on to no body.
        self._gone: set[Path] = set()
        self._kept_rows: dict[Path, Keep] = {}

    def path(self, kind: str, path: Path) -> None:
        """Delete a file or a folder. A folder loses its name first, so that half of one is never seen."""
        if not (path.exists() or path.is_symlink()):
            return
        files = [part for part in (path, *path.rglob("*")) if part.is_file() and not part.is_symlink()]
        self.counts[kind] += 1
        self.freed += sum(file.stat().st_size for file in files)
        if self.dry_run:
            self._gone.update(files)
        elif path.is_dir() and not path.is_symlink():
            remove_folder(path)
        else:
            path.unlink()

    def rows(self, kind: str, path: Path, keep: Keep, new_name: Path | None = None) -> int:
        """Write a Parquet file again with only the rows to keep, and return their number."""
        verdicts = Counter(map(keep, key_rows(path)))
        if not (removed := verdicts[False]):
            return verdicts[True]
        self.counts[kind] += removed
        self.freed += path.stat().st_size * removed // verdicts.total()
        if self.dry_run:
            self._kept_rows[path] = keep
        elif verdicts[True] or not new_name:
            write_rows(new_name or path, open_parquet(path).schema_arrow, filter(keep, read_rows(path)))
        if new_name and not self.dry_run:
            path.unlink()
        return verdicts[True]

    def records(self, batch: StoredBatch, keep: Keep) -> StoredBatch:
        """The batch's manifest stays even if no record does, so that its input is not taken for a new one."""
        if (left := self.rows("records", batch.folder / RECORDS_FILE, keep)) == batch.records:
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
        files += (version.file(split) for version in stored_versions() for split in SPLITS)
        for path in set(files) - self._gone:
            for row in filter(self._kept_rows.get(path), key_rows(path)):
                used.add(row["body_hash"], None)
        for path in track(body_files(), "Looking for unused bodies"):
            self.rows("page bodies", path, lambda row: row["hash"] in used, new_body_file())

    def __str__(self) -> str:
        amounts = ", ".join(f"{kind}: {count:,}" for kind, count in self.counts.items())
        if not amounts:
            return "There is nothing to delete."
        return f"{'Would delete' if self.dry_run else 'Deleted'} about {self.freed / 1e6:,.1f} MB ({amounts})."
