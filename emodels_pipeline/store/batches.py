"""Batches: what one reading of one input added to a source. It appears whole, and only removal changes it.

An input is recognised by its content, since file times are lost by a copy, and changed by a touch.
"""

import hashlib
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from pydantic import ConfigDict

from emodels_pipeline.atomic import rename, scratch_folder
from emodels_pipeline.scratch import ScratchTable
from emodels_pipeline.sources.failure import Failure
from emodels_pipeline.store.bodies import BODY_SCHEMA, Bodies, file_hash, new_body_file
from emodels_pipeline.store.coverage import Collapse, Coverage, find_collapses
from emodels_pipeline.store.formats import SMALL_GROUP_BYTES, RowWriter, read_rows
from emodels_pipeline.store.labelling.report import Report
from emodels_pipeline.store.locks import removal_lock
from emodels_pipeline.store.manifests import Manifest
from emodels_pipeline.store.migrations import migrated_repository
from emodels_pipeline.store.records import SCHEMA, SELECTOR, Record, digest_of

RECORDS_FILE = "records.parquet"

_MANIFEST = "batch.json"
_FAILURES_KEPT = 20


def source_folder(source: str) -> Path:
    return migrated_repository() / "records" / source


def input_fingerprint(inputs: Sequence[str], labelling: object) -> str:
    """Identify files and folders, and the settings that they are labelled with. Other inputs count by name."""
    digest = hashlib.sha256()
    for name in inputs:
        digest.update(os.fsencode(name if "://" in name else Path(name).name))
        for path in () if "://" in name else filter(Path.is_file, [Path(name), *sorted(Path(name).rglob("*"))]):
            digest.update(os.fsencode(path.relative_to(name)))
            with suppress(OSError):  # Reading it will say why.
                digest.update(bytes.fromhex(file_hash(path)))
    return digest_of(digest.hexdigest(), labelling)[:16]


class StoredBatch(Manifest):
    """`name` is the input's fingerprint, a dash, and a digest of what was read.

    `report` says what a spider's items taught. `rewritten_inputs` are the input's other fingerprints.
    """

    model_config = ConfigDict(frozen=False)

    source: str
    name: str
    input: str
    time: datetime
    records: int = 0
    downloaded: bool = False
    unaligned: int = 0
    failed: int = 0
    failures: list[str] = []
    coverage: dict[str, dict[str, Coverage]] = {}
    collapses: list[Collapse] = []
    report: Report | None = None
    rewritten_inputs: tuple[str, ...] = ()

    @property
    def fingerprint(self) -> str:
        return self.name.partition("-")[0]

    @property
    def content(self) -> str:
        return self.name.split("-")[1]

    @property
    def folder(self) -> Path:
        return source_folder(self.source) / self.name

    def save(self) -> None:
        self.write(self.folder / _MANIFEST)

    def holds(self, item_classes: Iterable[str]) -> bool:
        return not self.coverage.keys().isdisjoint(item_classes)

    def sound_coverage(self) -> dict[str, dict[str, Coverage]]:
        """Return the coverage of the fields that have not collapsed, by which later batches are judged."""
        broken = {(collapse.item_class, collapse.field) for collapse in self.collapses}
        return {
            item_class: {name: coverage for name, coverage in fields.items() if (item_class, name) not in broken}
            for item_class, fields in self.coverage.items()
        }

    def misplaced_spans(self) -> Iterator[str]:
        """Name the stored spans that differ from their text."""
        for row in read_rows(self.folder / RECORDS_FILE, 64, ["url", "markdown", "parts"]):
            spanned = (part for part in row["parts"] if part["start"] is not None)
            fields = {part["field"] for part in spanned if row["markdown"][part["start"] : part["end"]] != part["text"]}
            yield from (f"{row['url'] or self.input}: {field}" for field in sorted(fields))


class _Forgotten(Manifest):
    batches: list[str] = []


def batch_folders(source: str = "*") -> list[Path]:
    return sorted(path.parent for path in source_folder("").glob(f"{source}/[!.]*/{_MANIFEST}"))


def stored_batches(source: str = "*") -> list[StoredBatch]:
    """Return the batches of one source or of all, oldest first, forgotten or not."""
    batches = (StoredBatch.read(folder / _MANIFEST) for folder in batch_folders(source))
    return sorted(batches, key=lambda batch: batch.time)


def forgotten_file(source: str) -> Path:
    return source_folder(source) / "forgotten.json"


def forgotten(source: str) -> set[str]:
    return set(_Forgotten.read_or_empty(forgotten_file(source)).batches)


def set_forgotten(source: str, names: Iterable[str]) -> None:
    _Forgotten(batches=sorted(names)).write(forgotten_file(source))


def live_batches(source: str = "*") -> list[StoredBatch]:
    batches = stored_batches(source)
    left_out = {name: forgotten(name) for name in {batch.source for batch in batches}}
    return [batch for batch in batches if batch.name not in left_out[batch.source]]


class BatchWriter:
    """Adds batches to a source, and judges their coverage by its earlier ones: all, or those from `before` a time."""

    def __init__(self, source: str, before: datetime | None = None) -> None:
        self._source = source
        self.earlier = [batch for batch in stored_batches(source) if not before or batch.time < before]
        self._forgotten = forgotten(source)
        self._history = [batch.sound_coverage() for batch in self.earlier if batch.name not in self._forgotten]
        self._bodies = Bodies()

    def filled_fields(self) -> set[str]:
        """Name the fields to which earlier batches gave values."""
        classes = (fields for coverage in self._history for fields in coverage.values())
        return {name for fields in classes for name, coverage in fields.items() if coverage.filled}

    def standing(self, origin: str, matches: Callable[[StoredBatch], bool]) -> StoredBatch | None:
        """Return the last batch that matches, unless the input has held something else since then."""
        found = next(filter(matches, reversed(self.earlier)), None)
        if found is None or found.name in self._forgotten:
            return found
        later = (batch for batch in self.earlier if batch.time > found.time and batch.name not in self._forgotten)
        return None if any(batch.input == origin for batch in later) else found

    def write(
        self,
        origin: str,
        fingerprint: str,
        entries: Iterable[Record | Failure | Report],
        crawled_at: datetime | None = None,
        *,
        by_content: bool = False,
    ) -> StoredBatch:
        """Store what was read from `origin`, unless an equal batch is there: `by_content`, of any fingerprint."""
        # As `atomic_path` does, but the name is known only at the end.
        with removal_lock(), scratch_folder(source_folder(self._source)) as scratch:
            batch = StoredBatch(source=self._source, name="", input=origin, time=crawled_at or datetime.now(UTC))
            (staged := scratch / "batch").mkdir()
            with (
                RowWriter(staged / RECORDS_FILE, SCHEMA) as rows,
                RowWriter(new_bodies := scratch / "bodies", BODY_SCHEMA, SMALL_GROUP_BYTES) as bodies,
            ):
                batch.name = f"{fingerprint}-{self._fill(batch, entries, rows, bodies)}"
            if by_content and (equal := self.standing(origin, lambda other: other.content == batch.content)):
                return equal
            if by_content and any(other.name == batch.name for other in self.earlier):
                batch.name += f"-{len(self.earlier)}"
            if not (batch.report and batch.report.is_judged):
                batch.collapses = find_collapses(batch.coverage, self._history)
            if not batch.folder.exists():
                # Bodies first: no record is ever visible without its body.
                if bodies.count:
                    rename(new_bodies, new_body_file())
                batch.write(staged / _MANIFEST)
                rename(staged, batch.folder)
            # Crawls follow one another, whereas the files of one import are no standard for each other.
            if crawled_at:
                self._history.append(batch.sound_coverage())
            return StoredBatch.read(batch.folder / _MANIFEST)

    def _fill(
        self, batch: StoredBatch, entries: Iterable[Record | Failure | Report], rows: RowWriter, bodies: RowWriter
    ) -> str:
        """Write the records and their new bodies, count them in the manifest, and return their digest."""
        self._bodies.refresh()
        started, content = datetime.now(UTC), hashlib.sha256()
        seen, visits = ScratchTable[None](), ScratchTable[None]()
        for record in _records_among(entries, batch):
            page, row = record.labelled.page, record.as_row(Path(batch.input).name)
            # A spider may cut one page into several responses. Anywhere else, another body is another fetch.
            fetch = None if record.labelled_by == SELECTOR else row["body_hash"]
            visit = digest_of(batch.source, batch.input, started, row["page_id"], fetch)
            if not seen.add_once(f"{visit}{row['digest']}", None):
                continue
            fetched_at = page.fetched_at and page.fetched_at.replace(tzinfo=page.fetched_at.tzinfo or UTC)
            place = {"source": batch.source, "visit_id": visit, "position": visits.count(visit), "row": rows.count}
            visits.add(visit, None)
            rows.append(row | place | {"fetched_at": fetched_at or batch.time, "stored_at": batch.time})
            if row["body_hash"] not in self._bodies and seen.add_once(row["body_hash"], None):
                bodies.append({"hash": row["body_hash"], "body": page.body})
            content.update(f"{row['digest']}{fetched_at}".encode())
            batch.records += 1
            batch.downloaded |= bool(fetched_at and fetched_at >= started)
            batch.unaligned += sum("value" in part and "start" not in part for part in row["parts"])
            fields = batch.coverage.setdefault(record.item_class, {})
            for name, has_value in {part["field"]: "value" in part for part in row["parts"]}.items():
                filled, labelled = fields.get(name, Coverage())
                fields[name] = Coverage(filled + has_value, labelled + 1)
        return digest_of(content.hexdigest(), batch.failed)[:16]


def _records_among(entries: Iterable[Record | Failure | Report], batch: StoredBatch) -> Iterator[Record]:
    """Note the failures and the report in the manifest."""
    for entry in entries:
        if isinstance(entry, Report):
            batch.report = entry
        elif isinstance(entry, Failure):
            batch.failed += 1
            batch.failures = [*batch.failures, entry.message][:_FAILURES_KEPT]
        else:
            yield entry
