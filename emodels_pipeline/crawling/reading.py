"""Reading a target's pages a few at a time, and telling which of them show the same item."""

import json
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from statistics import fmean
from typing import Any

from emodels_pipeline.config.environment import installed_version
from emodels_pipeline.config.targets import TargetSettings
from emodels_pipeline.crawling.identity import Sighting, fingerprint
from emodels_pipeline.crawling.links import canonical_link
from emodels_pipeline.crawling.rows import OFFER, Rows, has_identifier, name_in
from emodels_pipeline.crawling.scope import Patterns
from emodels_pipeline.crawling.urls import address_of, on_host
from emodels_pipeline.document import Document
from emodels_pipeline.errors import PageError
from emodels_pipeline.extraction import Extractor, Reading
from emodels_pipeline.extraction.grouping import GROUP_BYTES
from emodels_pipeline.extraction.options import ExtractorOptions
from emodels_pipeline.extraction.proofs import confidence_of
from emodels_pipeline.extraction.slot_reader import SlotReader, SlotTable
from emodels_pipeline.extraction.stored import digest
from emodels_pipeline.models import registry
from emodels_pipeline.store.extracted import COLUMNS_FILE, target_folder
from emodels_pipeline.store.manifests import Manifest
from emodels_pipeline.store.target_pages import Generation, PageStore
from emodels_pipeline.store.targets import marked_parts
from emodels_pipeline.store.visit import Visit, result_of

BATCH_PAGES = 64

_PAGES_PER_WAITING_BATCH = 4 * BATCH_PAGES
_MOST_WAITING_BATCHES = 8
_EARLY_PAGES = 100
# Where a long text begins and ends is the reader's choice, so it is no sign that two items differ.
_LONGEST_COMPARED = 300


class _StoredSlots(Manifest):
    table: SlotTable


def target_options(target: TargetSettings) -> ExtractorOptions | None:
    """Return None if the target names no extractor, so that its columns are for the crawl to find."""
    fields = target.fields and ",".join(target.fields)
    choices = (target.model, target.page_type, target.wrapper, fields, target.schema_file, target.records)
    return ExtractorOptions(*choices) if any(choices) else None


@dataclass
class Fetched:
    """A page on its way through a crawl. Once it is read, `line` has its `item` and `evidence`, if it gave values.

    `score` then says, from 0 to 1, how much it looks like an item's page on its own. It is None if that was not asked.
    """

    visit: Visit
    document: Document
    old: Visit | None = None
    line: dict[str, Any] = field(default_factory=dict)
    score: float | None = None
    seems_item: bool = False
    error: str | None = None

    @property
    def is_unchanged(self) -> bool:
        return self.old is not None and self.old.digest == self.visit.digest


def stored_pages(store: PageStore, generation: Generation, urls: Iterable[str]) -> Iterator[Fetched]:
    visits = (store.get(url, generation) for url in urls)
    return (Fetched(visit, Document(store.page(visit))) for visit in visits if visit)


def batches(pages: Iterator[Fetched]) -> Iterator[list[Fetched]]:
    """Group pages so that few are parsed at a time."""
    batch, size = [], 0
    for page in pages:
        batch.append(page)
        size += len(page.document.page.body)
        if len(batch) >= BATCH_PAGES or size >= GROUP_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


class SiteReader:
    """A target's extractor, with what it has learned in this run.

    One `version` does not read a page twice, unless it `reads_all`. The `early` pages came before the model had
    taught a wrapper for them, and perhaps too few at a time to vote.
    """

    def __init__(self, name: str, target: TargetSettings) -> None:
        self.target = target
        self.marks = marked_parts(name)
        self.options = target_options(target)
        self.reads_all = False
        self.early: set[str] = set()
        self.dataset = target.dataset
        self.model_version = registry.champion(self.dataset).version if self.dataset else None
        self.patterns = Patterns(target.include, target.exclude)
        self.slots: SlotTable | None = None
        self._slots_file = target_folder(name) / COLUMNS_FILE
        if self.options:
            self._use(self.options.build(), self.options.version)
        else:
            self.use_slots(_StoredSlots.read(self._slots_file).table if self._slots_file.exists() else SlotTable())

    def use_slots(self, slots: SlotTable) -> None:
        self.slots = slots
        self._use(Extractor(SlotReader(slots)), digest([repr(slots.columns), sorted(slots.alignment.constants)]))

    def _use(self, extractor: Extractor, version: str) -> None:
        self.extractor, self.version = extractor, f"{installed_version()} {version}"
        self.rows = Rows(extractor, self.target, is_open=self.slots is not None)
        self.run = extractor.run([])
        self._columns: dict[str, None] = {}

    def read(self, pages: Sequence[Fetched]) -> None:
        """Give each page its result, unless its visit has one from this version already."""
        self.start(pages)()

    def start(self, pages: Sequence[Fetched]) -> Callable[[], None]:
        """Begin to `read`, and return the function that completes it. No page is parsed here until then."""
        unread = []
        for page in pages:
            if not self.patterns.wants_item(page.visit.final_url):
                page.visit.reader, page.visit.result = "", None
            elif page.visit.reader == self.version and not self.reads_all:
                page.line = json.loads(page.visit.result or "{}")
                page.seems_item = bool(page.old and page.old.item_url)
            else:
                unread.append(page)
        started = []
        for _, alike in groupby(sorted(unread, key=_site), _site):
            batch = list(alike)
            # Only a page that had an item can show that a wrapper has lost it.
            expected = {page.document.url for page in batch if page.old and page.old.item_url}
            started.append((batch, self.run.start_batch([page.document for page in batch], expected)))

        def finish() -> None:
            for page in pages:
                page.error = _parse_error(page.document)
            for batch, wait in started:
                for page, reading in zip(batch, wait(), strict=True):
                    if not page.error:
                        self._note(page, reading)
            for page in pages:
                page.score = self._score(page.line) if page.visit.reader else None

        return finish

    def _note(self, page: Fetched, reading: Reading) -> None:
        page.error = reading.result.error
        # Whether a page is an item's is for its template to say, however little it looks like one alone.
        has_values = reading.is_item or (not self.rows.field and reading.result.evidence)
        page.line = reading.result.as_json() if has_values else {}
        page.visit.result = json.dumps(page.line) if page.line else None
        page.seems_item = reading.is_item
        page.visit.reader, page.visit.read_by = self.version, reading.by
        page.visit.is_by_wrapper = reading.by_wrapper_alone
        if page.line and not (reading.by_wrapper_alone or self.extractor.page_type) and len(self.early) < _EARLY_PAGES:
            self.early.add(page.visit.url)

    def _score(self, line: dict[str, Any]) -> float:
        """Return the extractor's opinion of a page: a page type's probability, or else how much of an item it found."""
        if not line or self.rows.field:
            return float(bool(line))
        if "probability" in line["item"] and self.extractor.page_type:
            return float(line["item"]["probability"])
        result = result_of("", line["item"], line["evidence"])
        return fmean(bool(value) * (1 + confidence_of(result, name)) / 2 for name, value in result.item.items())

    def sighting(self, page: Fetched, canonical: str | None) -> Sighting:
        """Describe the item that a page shows, for telling it from others."""
        values = self.rows.values(page.line["item"])
        self._columns |= dict.fromkeys(values)
        content = fingerprint(_comparable(values.get(name)) for name in self._columns)
        name = name_in(values) or content.rstrip(b"\0")
        url, is_identified = page.visit.final_url, has_identifier(values)
        key = self.rows.own_key(page.line["item"])
        offer = fingerprint([key, *(_comparable(values.get(name)) for name in self._columns if OFFER.search(name))])
        # A shop may give two products one code, and then their canonical links tell them apart.
        own = (content.rstrip(b"\0"), canonical) if is_identified else page.visit.digest
        identity = address_of(url).origin, key or own
        return Sighting(page.visit.url, url, canonical, hash(name), content, offer, hash(identity))

    def save_columns(self) -> None:
        if self.slots:
            _StoredSlots(table=self.slots).write(self._slots_file)

    def save_wrappers(self) -> list[Path]:
        return self.run.save_wrappers() if self.run.can_save else []


class ReadingQueue:
    """Batches that are being read, in order. Several at once give a cluster's workers something to do.

    A crawl learns late from the pages that wait here, so they are kept few beside those that are done. That is the
    same on one machine, and so is the crawl.
    """

    def __init__(self, reader: SiteReader) -> None:
        self._reader = reader
        self._batches: deque[tuple[list[Fetched], Callable[[], None]]] = deque()
        self._popped: list[Fetched] = []
        self._done = 0

    def __len__(self) -> int:
        """Count the pages."""
        return sum(len(pages) for pages, _ in self._batches)

    @property
    def is_full(self) -> bool:
        return len(self._batches) > min(self._done // _PAGES_PER_WAITING_BATCH, _MOST_WAITING_BATCHES)

    def add(self, pages: list[Fetched]) -> None:
        self._batches.append((pages, self._reader.start(pages)))

    def pop(self) -> list[Fetched]:
        """Return the first batch, once it is read. The caller is then done with the one before it."""
        for page in self._popped:
            page.document.drop_derived()
        self._popped, finish = self._batches.popleft()
        finish()
        self._done += len(self._popped)
        return self._popped


def canonical_on_host(page: Fetched, sessions: frozenset[str] = frozenset()) -> str | None:
    """Return the page's canonical URL, unless that is on another host, as a syndicated story's is."""
    url = page.visit.final_url
    canonical = canonical_link(page.document, sessions)
    canonical = canonical and on_host(canonical, address_of(url).origin)
    return url if canonical == url else canonical


def _parse_error(document: Document) -> str | None:
    try:
        document.tree  # noqa: B018 (it raises if the page cannot be parsed)
    except PageError as error:
        return str(error)
    return None


def _site(page: Fetched) -> str:
    return page.visit.site


def _comparable(value: object) -> str | None:
    is_short = isinstance(value, str | int | float) and len(str(value)) <= _LONGEST_COMPARED
    return str(value) if is_short else None
