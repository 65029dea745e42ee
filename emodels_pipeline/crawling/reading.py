"""Reading a target's pages, a few at a time."""

import json
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from emodels_pipeline.config.environment import installed_version
from emodels_pipeline.config.settings import TargetSettings
from emodels_pipeline.crawling.rows import Rows
from emodels_pipeline.crawling.scope import may_give_item
from emodels_pipeline.document import Document
from emodels_pipeline.document.align import leaves
from emodels_pipeline.extraction import Extractor, Reading
from emodels_pipeline.extraction.batch import GROUP_BYTES, parse_error
from emodels_pipeline.extraction.options import ExtractorOptions
from emodels_pipeline.extraction.proofs import confidence_of
from emodels_pipeline.extraction.slot_reader import SlotReader, SlotTable
from emodels_pipeline.extraction.stored import digest
from emodels_pipeline.models import registry
from emodels_pipeline.store.extracted import COLUMNS_FILE, target_folder
from emodels_pipeline.store.manifests import Manifest
from emodels_pipeline.store.target_pages import Visit, result_of
from emodels_pipeline.store.targets import marked_parts

BATCH_PAGES = 64

_PAGES_PER_WAITING_BATCH = 4 * BATCH_PAGES
_MOST_WAITING_BATCHES = 8
_EARLY_PAGES = 100


class _StoredSlots(Manifest):
    table: SlotTable


@dataclass
class Fetched:
    """A page on its way through a crawl. Once it is read, `line` has its `item` and `evidence`, if it gave values."""

    visit: Visit
    document: Document
    old: Visit | None = None
    line: dict[str, Any] = field(default_factory=dict)
    seems_item: bool = False
    error: str | None = None


def batches(pages: Iterable[Fetched]) -> Iterator[list[Fetched]]:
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
        self.name, self.target, self.marks = name, target, marked_parts(name)
        choices = (target.model, target.page_type, target.wrapper, target.fields, target.schema_file, target.records)
        # With no extractor, the columns are for the crawl to find.
        self.options = ExtractorOptions(*choices) if any(choices) else None
        self.reads_all = False
        self._pages_read = 0
        self.early: set[str] = set()
        self.model_version = registry.champion(target.dataset).version if target.dataset else None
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

    def read(self, pages: list[Fetched]) -> list[Fetched]:
        """Give each page its result, unless its visit has one from this version already."""
        return self._start(pages)()

    def read_ahead(self, batches: Iterable[list[Fetched]]) -> Iterator[list[Fetched]]:
        """Yield each batch once it is read. Starting several at once gives a cluster's workers something to do.

        A crawl learns late from the pages that wait here, so they are kept few beside those that are done. That is the
        same on one machine, and so is the crawl.
        """
        started: deque[Callable[[], list[Fetched]]] = deque()
        for batch in batches:
            started.append(self._start(batch))
            yield from self._finish(started, min(self._pages_read // _PAGES_PER_WAITING_BATCH, _MOST_WAITING_BATCHES))
        yield from self._finish(started, 0)

    def _finish(self, started: deque[Callable[[], list[Fetched]]], left: int) -> Iterator[list[Fetched]]:
        while len(started) > left:
            yield (pages := started.popleft()())
            self._pages_read += len(pages)
            for page in pages:
                page.document.drop_derived()

    def _start(self, pages: list[Fetched]) -> Callable[[], list[Fetched]]:
        """Begin to `read`, and return the function that completes it. No page is parsed here until then."""
        unread = defaultdict(list)
        for page in pages:
            if not may_give_item(self.target, page.visit.final_url):
                page.visit.reader, page.visit.result = "", None
            elif page.visit.reader == self.version and not self.reads_all:
                page.line = json.loads(page.visit.result or "{}")
                page.seems_item = bool(page.old and page.old.item_url)
            else:
                unread[page.visit.site].append(page)
        # Only a page that had an item can show that a wrapper has lost it.
        expected = {page.document.url for page in pages if page.old and page.old.item_url}
        waits = [self.run.start_batch([page.document for page in batch], expected) for batch in unread.values()]

        def finish() -> list[Fetched]:
            for page in pages:
                page.error = parse_error(page.document)
            for batch, wait in zip(unread.values(), waits, strict=True):
                for page, reading in zip(batch, wait(), strict=True):
                    if not page.error:
                        self._note(page, reading)
            return pages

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

    def score(self, page: Fetched) -> float | None:
        """Return the extractor's opinion of a page, if it was asked: a probability, or how much of an item it found."""
        if not (line := page.line) or self.rows.field:
            return float(bool(line)) if page.visit.reader else None
        if "probability" in line["item"] and self.extractor.page_type:
            return float(line["item"]["probability"])
        result = result_of("", line["item"], line["evidence"])
        # One text counts once: on a speaker's own page, the title is the speaker.
        found = {text: name for name, value in reversed(result.item.items()) for text in leaves(value)[:1]}
        return sum((1 + confidence_of(result, name)) / 2 for name in found.values()) / len(result.item)

    def save_columns(self) -> None:
        if self.slots:
            _StoredSlots(table=self.slots).write(self._slots_file)

    def save_wrappers(self) -> list[Path]:
        return self.run.save_wrappers() if self.extractor.store else []
