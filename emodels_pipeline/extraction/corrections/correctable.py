"""Correcting a target or a dataset: from what a person set, to an entry in the log and its effects."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from typing import Any, ClassVar, NamedTuple

from emodels_pipeline.config.settings import Settings
from emodels_pipeline.document.align import Slice
from emodels_pipeline.errors import EmodelsError, PageError, UsageError
from emodels_pipeline.extraction import Extractor
from emodels_pipeline.extraction.corrections.items import Columns, ItemRow, PageItem, PageItems
from emodels_pipeline.extraction.corrections.places import locate
from emodels_pipeline.extraction.corrections.queue import Queued, queue
from emodels_pipeline.extraction.corrections.records import describe_use, store_records
from emodels_pipeline.extraction.corrections.report import CorrectionReport, differences
from emodels_pipeline.extraction.proofs import text_slice
from emodels_pipeline.store.corrections import Author, CorrectedPage, Correction, Kind, Log, LogEntry, SavedCopy
from emodels_pipeline.wrappers.examples import quote


class Edit(NamedTuple):
    """A value for one field of the item with a key, where the person saw the value `seen`.

    `picked` is a slice of the page's visible text, and `origin` names the line of a file.
    """

    key: str
    field: str
    value: Any
    seen: Any = None
    picked: Slice | None = None
    origin: str = ""


class OpenPage(NamedTuple):
    """A page's items as they were read, and the same ones as the table shows them."""

    own: PageItems
    shown: PageItems

    def item(self, key: str) -> tuple[PageItem, PageItem]:
        """Return an item as it was read, and as it is shown."""
        for index, shown in enumerate(self.shown.items):
            if shown.key == key:
                return self.own.items[index], shown
        raise PageError("the item is no longer on its stored page")


class Correctable(ABC):
    """A table of items with their pages. Its corrections join the `dataset`."""

    kind: ClassVar[Kind]

    def __init__(self, name: str, settings: Settings, dataset: str) -> None:
        self.name, self.settings, self.dataset = name, settings, dataset
        self._queued: tuple[Sequence[ItemRow], int, list[Queued]] | None = None

    @property
    @abstractmethod
    def extractor(self) -> Extractor | None:
        """What reads its pages, or could."""

    @property
    def columns(self) -> Columns:
        return Columns()

    @abstractmethod
    def rows(self) -> list[ItemRow]:
        """Return the same list for as long as nothing changes."""

    @abstractmethod
    def open(self, page_url: str) -> OpenPage:
        """Raises `PageError` if the page is not stored."""

    @abstractmethod
    def _labels(self, page: OpenPage) -> dict[str, Any]:
        """Return a `CorrectedPage`'s `item_class`, `labels` and `rows`, before any correction."""

    @abstractmethod
    def _rows_after(self, log: Log, rows: Sequence[ItemRow], edited: set[str]) -> Iterable[ItemRow]:
        """Return the rows as they would be if the log's last entry, which edits some keys, were stored."""

    def _with_overrides(self, log: Log, entry: LogEntry) -> LogEntry:
        return entry

    def _revise(self, entry: LogEntry, rows: Sequence[ItemRow], edited: set[str]) -> None:  # noqa: B027
        """Bring a table that is not made of records in step with the entry that has just been stored."""

    def _has_half_undone(self, log: Log) -> bool:
        """Tell whether the log ends with an undo that was killed before it had revised such a table."""
        return False

    def log(self) -> Log:
        return Log.read(self.kind, self.name)

    def queue(self) -> list[Queued]:
        rows, log = self.rows(), self.log()
        if self._queued is None or self._queued[0] is not rows or self._queued[1] != log.next_number:
            self._queued = rows, log.next_number, queue(rows, log.active())
        return self._queued[2]

    def row(self, key: str) -> ItemRow:
        """Find an item by its key or its URL."""
        if row := next((row for row in self.rows() if key in (row.key, row.url)), None):
            return row
        raise UsageError(f"{self.name} has no item {key}.")

    def item(self, key: str) -> PageItem:
        """Return an item on its page, as the table shows it."""
        row = self.row(key)
        return self.open(row.page_url).item(row.key)[1]

    def correct(self, edits: Sequence[Edit], *, dry_run: bool = False, by: Author = "person") -> CorrectionReport:
        """Apply the edits whose values are on their pages, and refuse the others."""
        with nullcontext(self.log()) if dry_run else Log.locked(self.kind, self.name) as log:
            if not dry_run and self._has_half_undone(log):
                self._carry_out_undo(log)
            before = self.rows()
            pages, refused = self._draft(edits, {row.key: row for row in before})
            if not pages:
                if log.entries and not dry_run:
                    # A run that was killed may have revised the table, and not stored the records.
                    store_records(log)
                return CorrectionReport(refused=refused)
            entry = LogEntry(number=log.next_number, pages=pages, by=by)
            edited = {one.item.key for one in entry.corrections()}
            # To accept changes nothing now. What was accepted is an example at the next correction.
            if corrected := len(entry.edits()):
                entry = self._with_overrides(log, entry)
            if dry_run:
                changes = differences(before, self._rows_after(log.with_entry(entry), before, edited), edited)
                return CorrectionReport(corrected, changes, refused, is_applied=False)
            # A run that was killed may have got as far as the log.
            if not (log.entries and log.entries[-1].pages == pages):
                log = log.append(entry)
            if corrected:
                self._revise(log.entries[-1], before, edited)
            store_records(log)
            changes = differences(before, self.rows(), edited) if corrected else []
            use = describe_use(self.dataset, self.settings, {page.saved.site for page in pages}) if corrected else ""
            return CorrectionReport(corrected, changes, refused, number=log.entries[-1].number, use=use)

    def undo(self, number: int | None = None) -> CorrectionReport:
        """Take back an entry of the log: by default the last that changed a value, or else the last that accepted."""
        with Log.locked(self.kind, self.name) as log:
            if self._has_half_undone(log):
                report = self._carry_out_undo(log)
                if number in (None, log.entries[-1].undoes):
                    return report
            entries = [entry for entry in log.in_force() if number in (None, entry.number)]
            if not entries:
                which = "correction" if number is None else f"correction {number} left"
                raise UsageError(f"{self.name} has no {which} to undo.")
            undone = max(entries, key=lambda entry: (bool(entry.edits()), entry.number))
            entry = self._with_overrides(log, LogEntry(number=log.next_number, undoes=undone.number))
            return self._carry_out_undo(log.append(entry))

    def _carry_out_undo(self, log: Log) -> CorrectionReport:
        earlier, entry = replace(log, entries=log.entries[:-1]), log.entries[-1]
        undone = next(one for one in earlier.entries if one.number == entry.undoes)
        before, edited = self.rows(), {one.item.key for one in undone.corrections()}
        # Values that were accepted because of it go too.
        overruled = {one.item.key for one in earlier.active() if one.correction.overrules}
        store_records(log)
        self._revise(entry, before, edited | overruled)
        return CorrectionReport(len(undone.edits()), differences(before, self.rows(), edited), undoes=undone.time)

    def _draft(self, edits: Sequence[Edit], rows: Mapping[str, ItemRow]) -> tuple[list[CorrectedPage], list[str]]:
        """Return the corrected pages, and a message for each edit that is refused."""
        by_page = defaultdict(list)
        for edit in edits:
            if edit.key not in rows:
                raise EmodelsError(f"{self.name} no longer has the item {edit.key}.")
            by_page[rows[edit.key].page_url].append(edit)
        pages, refused = [], []
        for page_url, own in by_page.items():
            page, corrections, faults = None, defaultdict(list), []
            for edit in own:
                try:
                    page = page or self.open(page_url)
                    item, correction = _correction(page, edit)
                    # A file's cell that turns out to be another spelling of the value says nothing about it.
                    if correction.is_edit or not edit.origin:
                        corrections[item].append(correction)
                except PageError as error:
                    faults.append(f"{edit.origin or rows[edit.key].url}, field {edit.field}: {error}.")
            refused += faults
            # A file's cells stand alone, but a page in the browser is saved whole or not at all.
            if page and corrections and (own[0].origin or not faults):
                items = [item.corrected(listed) for item, listed in corrections.items()]
                saved = SavedCopy.of(page.own.document.page)
                pages.append(CorrectedPage(saved=saved, items=items, **self._labels(page)))
        return pages, refused


def _correction(page: OpenPage, edit: Edit) -> tuple[PageItem, Correction]:
    (item, shown), value, seen = page.item(edit.key), edit.value or None, edit.seen or None
    # A file was compared with the table as it was read. An open page may be older.
    if not edit.origin and (now := shown.value(edit.field) or None) not in (seen, value):
        raise PageError(f"it has just been changed to {quote(now)}. Look at the page again")
    if value in (None, seen, item.value(edit.field)):
        return item, item.correction(edit.field, value, seen)
    picked = edit.picked and (edit.picked[0] - item.extent[0], edit.picked[1] - item.extent[0])
    if (found := locate(item.document, item.page.columns.type_of(edit.field), value, picked)) is None:
        where = "on the page" if item.row is None else "in this row of the page"
        raise PageError(f"{quote(value)} is not {where} {item.page.document.url}")
    return item, item.correction(edit.field, found[0], seen, picked and text_slice(item.document, found[1]))
