"""Turning a source's inputs into batches of records. Doing it again changes nothing."""

import glob
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from itertools import groupby
from pathlib import Path
from typing import TypeAlias

from emodels_pipeline.config.settings import Settings
from emodels_pipeline.config.sources import SourceSettings
from emodels_pipeline.document.document import Document
from emodels_pipeline.document.page import LabelledPage, Page
from emodels_pipeline.document.schema_org import labels_from_markup
from emodels_pipeline.errors import EmodelsError, PageError, UsageError
from emodels_pipeline.sources import Failure, read_labelled, read_pages
from emodels_pipeline.store.batches import BatchWriter, StoredBatch, source_folder, stored_batches
from emodels_pipeline.store.item_files import NewerFormat, is_item_file, read_item_file
from emodels_pipeline.store.landing import landed_fingerprint, waiting_files
from emodels_pipeline.store.locks import write_lock
from emodels_pipeline.store.page_files import page_files, read_page_file
from emodels_pipeline.store.records import IMPORT, SCHEMA_ORG, Record, digest_of
from emodels_pipeline.terminal import say, track

# Labels pages by a routes file, and says who labelled each.
Router: TypeAlias = Callable[[Iterable[Page | Failure], Path], Iterator[tuple[LabelledPage, str] | Failure]]


_JSON_ENDING = re.compile(r"\.(jl|jsonl?|ndjson)(\.gz)?$", re.IGNORECASE)
_PAGE_ENDING = re.compile(r"\.[sx]?html?(\.gz)?$", re.IGNORECASE)


@dataclass
class Ingested:
    """The batches that hold what was read, those of them that were not there before, and the pages without labels."""

    batches: list[StoredBatch] = field(default_factory=list)
    added: list[StoredBatch] = field(default_factory=list)
    unlabelled: int = 0

    @property
    def new(self) -> int:
        return sum(batch.records for batch in self.added)

    def include(self, other: "Ingested") -> None:
        self.batches += other.batches
        self.added += other.added
        self.unlabelled += other.unlabelled


@dataclass(frozen=True)
class Share:
    """The inputs of one batch, for another process to read. It is the `number`th of a reading that `started` then."""

    inputs: list[str]
    started: datetime
    number: int


def pages_folder(source: str) -> Path:
    return source_folder(source) / "pages"


def _matches(pattern: str) -> list[str]:
    if "://" in pattern or Path(pattern).exists():
        return [pattern]
    return sorted(glob.glob(pattern, recursive=True))  # noqa: PTH207 (the pattern is absolute)


def expand_inputs(patterns: Iterable[str]) -> list[str]:
    """Return the files, folders and URLs that are named, with `*` expanded. One that is missing is an error."""
    names = []
    for pattern in patterns:
        if not (matches := _matches(pattern)):
            raise UsageError(f"There is no file or folder {pattern}. A URL must start with http:// or https://.")
        names += matches
    return names


def ingest(
    name: str, source: SourceSettings | None, settings: Settings, router: Router, shares: Mapping[str, Ingested] = {}
) -> Ingested:
    """Store what is new among a source's item files, its inputs and its fetched pages: a batch for each file.

    `shares` has what other processes have just read, by its first input.
    """
    source = source or SourceSettings(spider=name)
    with write_lock(source_folder(name)):
        reader = _Reader(name, source, settings, router)
        for path in waiting_files(settings).get(name, []):
            landed_at = datetime.fromtimestamp(path.stat().st_mtime, UTC)
            items = _items(path, source.item_class if source.spider else None)
            reader.store(str(path), landed_fingerprint(path), items, landed_at)
        for inputs in _inputs(name, source):
            if inputs[0] in shares:
                reader.ingested.include(shares[inputs[0]])
            else:
                reader.store_unless_known(inputs)
        return reader.ingested


def unread_shares(name: str, source: SourceSettings | None, settings: Settings, router: Router) -> list[Share]:
    """Divide the inputs that `ingest` would read."""
    source, started = source or SourceSettings(spider=name), datetime.now(UTC)
    reader = _Reader(name, source, settings, router)
    unread = (inputs for inputs in _inputs(name, source) if reader.fingerprint(inputs) not in reader.settled)
    return [Share(inputs, started, number) for number, inputs in enumerate(unread)]


def ingest_share(
    name: str, source: SourceSettings | None, settings: Settings, router: Router, share: Share
) -> Ingested:
    """Store a share while others are being stored. Whichever ends first, a later input displaces an earlier one."""
    reader = _Reader(name, source or SourceSettings(spider=name), settings, router, share.started)
    reader.store_unless_known(share.inputs, share.started + timedelta(microseconds=share.number))
    return reader.ingested


def _inputs(name: str, source: SourceSettings) -> Iterator[list[str]]:
    yield from _groups([match for pattern in source.files or () for match in _matches(pattern)])
    yield from ([str(path)] for path in page_files(pages_folder(name)))


def _groups(inputs: Sequence[str]) -> Iterator[list[str]]:
    """Yield each input alone, but single pages all together."""
    for are_pages, run in groupby(inputs, lambda name: "://" in name or bool(_PAGE_ENDING.search(name))):
        names = list(run)
        yield from [names] if are_pages else ([name] for name in names)


def _state(name: str) -> object:
    """Return what changes when an input on the disk does."""
    paths = [] if "://" in name else sorted(Path(name).rglob("*")) if Path(name).is_dir() else [Path(name)]
    return name, [(path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in paths if path.exists()]


def _items(path: Path, item_class: str | None) -> Iterator[Record | Failure]:
    for entry in read_item_file(path):
        # A batch would mark the file as ingested, also for the release that can read it.
        if isinstance(entry, NewerFormat):
            raise EmodelsError(entry.message)
        yield entry if isinstance(entry, Failure) else Record.from_item(entry, item_class)


class _Reader:
    def __init__(
        self, name: str, source: SourceSettings, settings: Settings, router: Router, before: datetime | None = None
    ) -> None:
        self.name, self.source, self.fetch, self.router = name, source, settings.fetch, router
        self.writer = BatchWriter(name, before)
        earlier = [batch for batch in stored_batches(name) if not before or batch.time < before]
        self.known = {batch.name for batch in earlier}
        # What was downloaded or failed may read differently today, and so may whatever plug-ins label.
        settled = (b for b in earlier if b.records and not (b.downloaded or b.failed or source.routes))
        self.settled = {batch.name.partition("-")[0]: batch for batch in settled}
        self.ingested = Ingested()

    def store(
        self, origin: str, fingerprint: str, entries: Iterable[Record | Failure], crawled_at: datetime | None = None
    ) -> None:
        shown = track(map(_reported, entries), f"Reading {Path(origin).name}")
        batch = self.writer.write(origin, fingerprint, shown, crawled_at)
        self.ingested.batches.append(batch)
        if batch.name not in self.known:
            self.ingested.added.append(batch)

    def fingerprint(self, inputs: list[str]) -> str:
        labelling = self.source.item_class, self.source.schema_org, self.source.routes
        return digest_of(list(map(_state, inputs)), labelling)[:16]

    def store_unless_known(self, inputs: list[str], time: datetime | None = None) -> None:
        if (fingerprint := self.fingerprint(inputs)) in self.settled:
            self.ingested.batches.append(self.settled[fingerprint])
        else:
            read = self.fetched_pages if Path(inputs[0]).parent == pages_folder(self.name) else self.labelled_inputs
            self.store(inputs[0], fingerprint, read(inputs), time)

    def labelled_inputs(self, inputs: list[str]) -> Iterator[Record | Failure]:
        if self.source.schema_org or self.source.routes:
            return self._label(read_pages(inputs, self.fetch))
        if (path := Path(inputs[0])).is_file() and _JSON_ENDING.search(path.name) and is_item_file(path):
            return _items(path, self.source.item_class)
        entries = read_labelled(inputs, self.fetch)
        return self._records(entry if isinstance(entry, Failure) else (entry, IMPORT) for entry in entries)

    def fetched_pages(self, inputs: list[str]) -> Iterator[Record | Failure]:
        return self._label(read_page_file(Path(inputs[0])))

    def _label(self, pages: Iterable[Page | Failure]) -> Iterator[Record | Failure]:
        if self.source.routes:
            return self._records(self.router(pages, self.source.routes))
        return self._records(
            page if isinstance(page, Failure) else (LabelledPage(page, {}), SCHEMA_ORG) for page in pages
        )

    def _records(self, entries: Iterable[tuple[LabelledPage, str] | Failure]) -> Iterator[Record | Failure]:
        markup, item_class = self.source.schema_org, self.source.item_class or self.name
        for entry in entries:
            if isinstance(entry, Failure):
                yield entry
                continue
            labelled, labelled_by = entry
            document = Document(labelled.page)
            try:
                if labels := labels_from_markup(document, markup) if markup else labelled.labels:
                    yield Record.aligned(document, labels, item_class, labelled_by)
                else:
                    self.ingested.unlabelled += 1
            except PageError as error:
                yield Failure(document.url, str(error))


def _reported(entry: Record | Failure) -> Record | Failure:
    if isinstance(entry, Failure):
        say(entry.message)
    return entry
