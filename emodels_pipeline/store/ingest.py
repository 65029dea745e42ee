"""Turning a source's inputs into batches of records. Doing it again changes nothing."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from itertools import groupby
from pathlib import Path
from typing import TypeAlias

from emodels_pipeline.config.settings import Settings, SourceSettings
from emodels_pipeline.document.document import Document
from emodels_pipeline.document.page import LabelledPage, Page
from emodels_pipeline.document.schema_org import labels_from_markup
from emodels_pipeline.errors import EmodelsError, PageError
from emodels_pipeline.sources import Failure, read_labelled, read_pages
from emodels_pipeline.sources.files import JSON_ENDINGS, PAGE_ENDINGS, as_path, ending_of, is_remote
from emodels_pipeline.sources.inputs import matching
from emodels_pipeline.sources.rows import is_url
from emodels_pipeline.store.batches import BatchWriter, StoredBatch, input_fingerprint, source_folder
from emodels_pipeline.store.bodies import page_files, read_page_file
from emodels_pipeline.store.item_files import ItemLine, NewerFormat, is_item_file, read_item_file
from emodels_pipeline.store.labelling.report import Report
from emodels_pipeline.store.landing import landed_fingerprint, remove_ingested_scrapes, waiting_files
from emodels_pipeline.store.locks import write_lock
from emodels_pipeline.store.records import IMPORT, SCHEMA_ORG, SELECTOR, Record
from emodels_pipeline.store.scrape_files import is_scrape_file
from emodels_pipeline.store.scrapes import Scraped, crawled_pages, joined_pages, loaded_pages, scraped_records
from emodels_pipeline.store.verdicts import Judge, judged_files
from emodels_pipeline.terminal import say, track

# Labels pages by a routes file, and says who labelled each.
PageLabeller: TypeAlias = Callable[[Iterable[Page | Failure], Path], Iterator[tuple[LabelledPage, str] | Failure]]
Entries: TypeAlias = Iterator[Record | Failure | Report]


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

    @property
    def time(self) -> datetime:
        """Its batch's time, by which a later input displaces an earlier one, whichever ends first."""
        return self.started + timedelta(microseconds=self.number)


def pages_folder(source: str) -> Path:
    return source_folder(source) / "pages"


def ingest(
    name: str,
    source: SourceSettings | None,
    settings: Settings,
    router: PageLabeller,
    shares: Mapping[str, Ingested] = {},
    judge: Judge | None = None,
) -> Ingested:
    """Store what is new among a source's item files, its inputs and its fetched pages: a batch for each file.

    `shares` has what other processes have just read, by its first input.
    """
    with write_lock(source_folder(name)):
        reader = SourceReader(name, source, settings, router)
        reader.store_landed(judge)
        for inputs in reader.inputs():
            if inputs[0] in shares:
                reader.ingested.include(shares[inputs[0]])
            else:
                reader.store_unless_known(inputs)
        return reader.ingested


def _lines(path: Path) -> Iterator[ItemLine | Failure]:
    for entry in read_item_file(path):
        # A batch would mark the file as ingested, also for the release that can read it.
        if isinstance(entry, NewerFormat):
            raise EmodelsError(entry.message)
        yield entry


class SourceReader:
    """A source with no settings is one whose item files simply land. Only the batches from `before` a time count."""

    def __init__(
        self,
        name: str,
        source: SourceSettings | None,
        settings: Settings,
        router: PageLabeller,
        before: datetime | None = None,
    ) -> None:
        self.name, self.settings, self.fetch, self.router = name, settings, settings.fetch, router
        self.source = source or SourceSettings(spider=name)
        self.writer = BatchWriter(name, before)
        self.known = {batch.name for batch in self.writer.earlier}
        self.ingested = Ingested()

    def store_landed(self, judge: Judge | None = None) -> None:
        """Store the item files that wait. The caller holds the source's lock."""
        source = self.source if self.source.spider else SourceSettings(spider=self.name)
        for path, verdict in judged_files(waiting_files(self.settings).get(self.name, []), judge).items():
            read = self._scraped(crawled_pages(path), source) if is_scrape_file(path) else self._items(path, source)
            entries = self._shown(path.name, verdict.believed(read))
            landed_at = datetime.fromtimestamp(path.stat().st_mtime, UTC)
            self._add(self.writer.write(str(path), landed_fingerprint(path), entries, landed_at))
        remove_ingested_scrapes()

    def inputs(self) -> Iterator[list[str]]:
        """Yield the inputs of each batch."""
        files = [match for pattern in self.source.files or () for match in matching(pattern)]
        for are_joint, run in groupby(files, self._is_joint):
            names = list(run)
            yield from [names] if are_joint else ([name] for name in names)
        yield from ([str(path)] for path in page_files(pages_folder(self.name)))

    def _is_joint(self, name: str) -> bool:
        """Single pages share a batch. So do all the inputs of a feed, whose items may be of any of their pages."""
        return bool(self.source.items) or is_url(name) or ending_of(Path(name)) in PAGE_ENDINGS

    def unread_shares(self) -> list[Share]:
        """Divide the inputs that `ingest` would read."""
        started = datetime.now(UTC)
        unread = (inputs for inputs in self.inputs() if not self.settled(inputs, self.fingerprint(inputs)))
        return [Share(inputs, started, number) for number, inputs in enumerate(unread)]

    def store_unless_known(self, inputs: list[str], time: datetime | None = None) -> None:
        fingerprint = self.fingerprint(inputs)
        if not (batch := self.settled(inputs, fingerprint)):
            entries = self._shown(Path(inputs[0]).name, self._read(inputs))
            batch = self.writer.write(inputs[0], fingerprint, entries, time, by_content=True)
        self._add(batch)

    def fingerprint(self, inputs: list[str]) -> str:
        feed = [self.source.items] if self.source.items else []
        labelling = self.source.item_class, self.source.schema_org, self.source.url_field, self.source.exclude_fields
        return input_fingerprint([*inputs, *feed], labelling)

    def settled(self, inputs: list[str], fingerprint: str) -> StoredBatch | None:
        """Return the batch that reading the inputs again would give, if that is sure."""
        # What is elsewhere, or failed, may read differently today, and so may whatever plug-ins label.
        if self.source.routes or any("://" in name for name in [*inputs, self.source.items or ""]):
            return None
        batch = self.writer.standing(inputs[0], lambda old: fingerprint in (old.fingerprint, *old.rewritten_inputs))
        return batch if batch and batch.records and not (batch.downloaded or batch.failed) else None

    def _add(self, batch: StoredBatch) -> None:
        self.ingested.batches.append(batch)
        if batch.name not in self.known:
            self.ingested.added.append(batch)

    def _shown(self, name: str, entries: Entries) -> Entries:
        for entry in track(entries, f"Reading {name}"):
            if isinstance(entry, Failure):
                say(entry.message)
            yield entry.without(self.source.exclude_fields) if isinstance(entry, Record) else entry

    def _read(self, inputs: list[str]) -> Entries:
        source = self.source
        if Path(inputs[0]).parent == pages_folder(self.name):
            return self._label(read_page_file(Path(inputs[0])))
        if source.items:
            return self._scraped(
                joined_pages(read_pages(inputs, self.fetch), as_path(source.items), source.url_field), source
            )
        if source.schema_org or source.routes:
            return self._label(read_pages(inputs, self.fetch))
        path = Path() if is_url(inputs[0]) else as_path(inputs[0])
        if is_scrape_file(path) and not is_remote(path):
            return self._scraped(crawled_pages(path), source)
        if ending_of(path) in JSON_ENDINGS and path.is_file() and is_item_file(path):
            return self._items(path, source)
        entries = read_labelled(inputs, self.fetch)
        return self._records(entry if isinstance(entry, Failure) else (entry, IMPORT) for entry in entries)

    def _items(self, path: Path, source: SourceSettings) -> Entries:
        """A loader's lines are records as they stand, unless the add-on saw their items leave the pipelines."""
        first = next((entry for entry in _lines(path) if isinstance(entry, ItemLine)), None)
        if first and first.others is not None:
            return self._scraped(loaded_pages(lambda: _lines(path)), source)
        return (
            line if isinstance(line, Failure) else Record.from_item(line, source.item_class) for line in _lines(path)
        )

    def _scraped(self, pages: Iterable[Scraped], source: SourceSettings) -> Entries:
        labelled_by = IMPORT if source.items else SELECTOR
        return scraped_records(pages, self.name, source, labelled_by, self.writer.filled_fields())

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
