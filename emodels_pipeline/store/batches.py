"""Batches: what one reading of one input added to a source. It appears whole, and only removal changes it."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Any

from emodels_pipeline.atomic import rename, scratch_folder
from emodels_pipeline.scratch import ScratchTable
from emodels_pipeline.sources.failure import Failure
from emodels_pipeline.store.bodies import Bodies, add_body_file, body_writer
from emodels_pipeline.store.coverage import ByField, Collapse, Coverage, find_collapses
from emodels_pipeline.store.formats import RowWriter, open_parquet
from emodels_pipeline.store.labelling.report import Report
from emodels_pipeline.store.locks import removal_lock
from emodels_pipeline.store.manifests import Manifest
from emodels_pipeline.store.migrations import migrated_repository
from emodels_pipeline.store.records import SCHEMA, SELECTOR, Record, digest_of, misplaced_fields

RECORDS_FILE = "records.parquet"

_MANIFEST = "batch.json"
_FORGOTTEN_FILE = "forgotten.json"
_FAILURES_KEPT = 20


def source_folder(source: str) -> Path:
    return migrated_repository() / "records" / source


class StoredBatch(Manifest):
    """`name` is the input's fingerprint, a dash, and a digest of what was read.

    `report` says what a spider's items taught. `rewritten_inputs` are the input's other fingerprints.
    """

    source: str
    name: str
    input: str
    time: datetime
    records: int
    downloaded: bool
    unaligned: int
    failed: int
    failures: list[str]
    coverage: dict[str, dict[str, Coverage]]
    collapses: list[Collapse]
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
        file = open_parquet(self.folder / RECORDS_FILE)
        for rows in file.iter_batches(64, columns=["url", "markdown", "parts"], use_threads=False):
            for row in rows.to_pylist():
                for field in misplaced_fields(row["markdown"], row["parts"]):
                    yield f"{row['url'] or self.input}: {field}"


class _Forgotten(Manifest):
    batches: list[str]


def batch_folders(source: str = "*") -> list[Path]:
    return sorted(path.parent for path in source_folder("").glob(f"{source}/[!.]*/{_MANIFEST}"))


def stored_batches(source: str = "*") -> list[StoredBatch]:
    """Return the batches of one source or of all, oldest first, forgotten or not."""
    return sorted(
        (StoredBatch.read(folder / _MANIFEST) for folder in batch_folders(source)), key=lambda batch: batch.time
    )


def forgotten_file(source: str) -> Path:
    return source_folder(source) / _FORGOTTEN_FILE


def forgotten(source: str) -> set[str]:
    path = forgotten_file(source)
    return set(_Forgotten.read(path).batches) if path.exists() else set()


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

    @cached_property
    def _bodies(self) -> Bodies:
        return Bodies()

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
        with removal_lock(), scratch_folder(source_folder(self._source)) as temporary:
            self._bodies.refresh()
            draft = _Draft(self._source, origin, crawled_at, self._bodies)
            (staged := temporary / "batch").mkdir()
            new_bodies = temporary / "bodies.parquet"
            with RowWriter(staged / RECORDS_FILE, SCHEMA) as rows, body_writer(new_bodies) as bodies:
                for entry in entries:
                    draft.add(entry, rows, bodies)
            batch = draft.finish(fingerprint, self._history)
            if by_content and (equal := self.standing(origin, lambda other: other.content == batch.content)):
                return equal
            if by_content and any(other.name == batch.name for other in self.earlier):
                batch = batch.model_copy(update={"name": f"{batch.name}-{len(self.earlier)}"})
            if not batch.folder.exists():
                # Bodies first: no record is ever visible without its body.
                if bodies.count:
                    add_body_file(new_bodies)
                batch.write(staged / _MANIFEST)
                rename(staged, batch.folder)
            # Crawls follow one another, whereas the files of one import are no standard for each other.
            if crawled_at:
                self._history.append(batch.sound_coverage())
            return StoredBatch.read(batch.folder / _MANIFEST)


class _Draft:
    """A batch while it is being read. What it remembers of each record is on disk."""

    def __init__(self, source: str, origin: str, time: datetime | None, stored_bodies: Bodies) -> None:
        self.source, self.origin = source, origin
        self.started = datetime.now(UTC)
        self.time = time or self.started
        self.stored_bodies = stored_bodies
        self.new_bodies, self.seen, self.visits = ScratchTable[None](), ScratchTable[None](), ScratchTable[None]()
        self.content = hashlib.sha256()
        self.coverage: dict[str, dict[str, Coverage]] = {}
        self.failures: list[str] = []
        self.report: Report | None = None
        self.records = self.failed = self.unaligned = 0
        self.downloaded = False

    def add(self, entry: Record | Failure | Report, rows: RowWriter, bodies: RowWriter) -> None:
        if isinstance(entry, Report):
            self.report = entry
            return
        if isinstance(entry, Failure):
            self.failed += 1
            self.failures += [entry.message][: _FAILURES_KEPT - len(self.failures)]
            return
        page, row = entry.labelled.page, entry.as_row(Path(self.origin).name)
        # A spider may cut one page into several responses. Anywhere else, another body is another fetch.
        fetch = None if entry.labelled_by == SELECTOR else row["body_hash"]
        visit = digest_of(self.source, self.origin, self.started, row["page_id"], fetch)
        if (identity := f"{visit}{row['digest']}") in self.seen:
            return
        self.seen.add(identity, None)
        fetched_at = page.fetched_at and page.fetched_at.replace(tzinfo=page.fetched_at.tzinfo or UTC)
        place = {"source": self.source, "visit_id": visit, "position": self.visits.count(visit), "row": rows.count}
        self.visits.add(visit, None)
        rows.append(row | place | {"fetched_at": fetched_at or self.time, "stored_at": self.time})
        self.records += 1
        if row["body_hash"] not in self.stored_bodies and row["body_hash"] not in self.new_bodies:
            self.new_bodies.add(row["body_hash"], None)
            bodies.append({"hash": row["body_hash"], "body": page.body})
        self.content.update(f"{row['digest']}{fetched_at}".encode())
        self.downloaded |= bool(fetched_at and fetched_at >= self.started)
        self._count(entry.item_class, row["parts"])

    def _count(self, item_class: str, parts: list[dict[str, Any]]) -> None:
        self.unaligned += sum("value" in part and "start" not in part for part in parts)
        fields = self.coverage.setdefault(item_class, {})
        for name, has_value in {part["field"]: "value" in part for part in parts}.items():
            filled, labelled = fields.get(name, Coverage())
            fields[name] = Coverage(filled + has_value, labelled + 1)

    def finish(self, fingerprint: str, history: Sequence[ByField]) -> StoredBatch:
        return StoredBatch(
            source=self.source,
            name=f"{fingerprint}-{digest_of(self.content.hexdigest(), self.failed)[:16]}",
            input=self.origin,
            time=self.time,
            records=self.records,
            downloaded=self.downloaded,
            unaligned=self.unaligned,
            failed=self.failed,
            failures=self.failures,
            coverage=self.coverage,
            collapses=[] if self.report and self.report.is_judged else find_collapses(self.coverage, history),
            report=self.report,
        )
