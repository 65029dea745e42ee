"""Correcting a target or a dataset: from what a person set, to an entry in the log and its effects."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import nullcontext
from typing import Any, ClassVar, NamedTuple

from emodels_pipeline.config.settings import Settings
from emodels_pipeline.document.align import Slice
from emodels_pipeline.errors import EmodelsError, PageError, UsageError
from emodels_pipeline.extraction import Extractor
from emodels_pipeline.extraction.corrections.items import Item, PageItems, Row
from emodels_pipeline.extraction.corrections.outcome import Outcome, differences
from emodels_pipeline.extraction.corrections.places import locate
from emodels_pipeline.extraction.corrections.records import describe_use, store_records
from emodels_pipeline.extraction.proofs import text_slice
from emodels_pipeline.store.corrections import CorrectedItem, CorrectedPage, Correction, Entry, Kind, Log, SavedCopy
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

    def index_of(self, key: str) -> int:
        keys = [item.key for item in self.shown.items]
        if key not in keys:
            raise PageError("the item is no longer on its stored page")
        return keys.index(key)


class Labels(NamedTuple):
    """What a page's records are made of, before any correction: see `CorrectedPage`."""

    item_class: str
    labels: list[dict[str, Any]]
    rows: str | None = None


class Correctable(ABC):
    """A table of items with their pages."""

    kind: ClassVar[Kind]

    def __init__(self, name: str, settings: Settings) -> None:
        self.name, self.settings = name, settings

    @property
    @abstractmethod
    def dataset(self) -> str:
        """The dataset that its corrections join."""

    @property
    @abstractmethod
    def extractor(self) -> Extractor | None:
        """What reads its pages, or could."""

    @abstractmethod
    def rows(self) -> list[Row]: ...

    @abstractmethod
    def open(self, page_url: str) -> OpenPage:
        """Raises `PageError` if the page is not stored."""

    @abstractmethod
    def _labels(self, page: OpenPage) -> Labels: ...

    @abstractmethod
    def _rows_after(self, log: Log, rows: Sequence[Row], edited: set[str]) -> Iterable[Row]:
        """Return the rows as they would be if the log's last entry, which edits some keys, were stored."""

    def _with_overrides(self, log: Log, entry: Entry) -> Entry:
        return entry

    def _revise(self, entry: Entry, rows: Sequence[Row], edited: set[str]) -> None:  # noqa: B027
        """Bring a table that is not made of records in step with the entry that has just been stored."""

    def log(self) -> Log:
        return Log.read(self.kind, self.name)

    def correct(self, edits: Sequence[Edit], *, dry_run: bool = False) -> Outcome:
        """Apply the edits whose values are on their pages, and refuse the others."""
        with nullcontext(self.log()) if dry_run else Log.locked(self.kind, self.name) as log:
            before = self.rows()
            pages, made, refused = self._draft(edits, {row.key: row for row in before})
            if not pages:
                if log.entries and not dry_run:
                    # A run that was killed may have revised the table, and not stored the records.
                    store_records(log)
                return Outcome(refused=refused)
            entry, edited = Entry(number=log.next_number, pages=pages), {edit.key for edit in made}
            # To accept changes nothing now. What was accepted is an example at the next correction.
            if corrected := sum(edit.value != (edit.seen or None) for edit in made):
                entry = self._with_overrides(log, entry)
            if dry_run:
                changes = differences(before, self._rows_after(log.with_entry(entry), before, edited), edited)
                return Outcome(corrected, changes, refused, is_applied=False)
            # A run that was killed may have got as far as the log.
            if log.entries and log.entries[-1].pages == pages:
                entry = log.entries[-1]
            else:
                log = log.append(entry)
            if corrected:
                self._revise(entry, before, edited)
            store_records(log)
            changes = differences(before, self.rows(), edited)
            use = describe_use(self.dataset, self.settings, {page.saved.site for page in pages})
            return Outcome(corrected, changes, refused, number=entry.number, use=use)

    def undo(self, number: int | None = None) -> Outcome:
        """Take back an entry of the log, by default the last that is in force."""
        with Log.locked(self.kind, self.name) as log:
            entries = [entry for entry in log.in_force() if number in (None, entry.number)]
            if not entries:
                raise UsageError(f"{self.name} has no correction to undo.")
            undone = entries[-1]
            entry = Entry(number=log.next_number, undoes=undone.number)
            if undone.taught:
                entry = self._with_overrides(log, entry)
            items = [item for page in undone.pages for item in page.items]
            before, edited = self.rows(), {item.key for item in items}
            log = log.append(entry)
            self._revise(entry, before, edited)
            store_records(log)
            corrected = sum(correction.is_change for item in items for correction in item.corrections)
            return Outcome(corrected, differences(before, self.rows(), edited), undoes=undone.time)

    def _draft(
        self, edits: Sequence[Edit], rows: Mapping[str, Row]
    ) -> tuple[list[CorrectedPage], list[Edit], list[str]]:
        """Return the corrected pages, the edits that they hold, and a message for each edit that is refused."""
        by_page = defaultdict(list)
        for edit in edits:
            if edit.key not in rows:
                raise EmodelsError(f"{self.name} no longer has the item {edit.key}.")
            by_page[rows[edit.key].page_url].append(edit)
        pages, made, refused = [], [], []
        for page_url, own in by_page.items():
            page, corrections = None, defaultdict(list)
            for edit in own:
                try:
                    page = page or self.open(page_url)
                    index = page.index_of(edit.key)
                    if not (edit.origin or _is_current(edit, page.shown.items[index])):
                        continue
                    correction = _correction(item := page.own.items[index], edit)
                    # A file's cell that turns out to be another spelling of the value says nothing about it.
                    if not (edit.origin and correction.value == edit.seen):
                        corrections[item].append(correction)
                        made.append(edit._replace(value=correction.value))
                except PageError as error:
                    refused.append(f"{edit.origin or rows[edit.key].url}, field {edit.field}: {error}.")
            if page and corrections:
                pages.append(_corrected_page(page, self._labels(page), corrections))
        return pages, made, refused


def _is_current(edit: Edit, shown: Item) -> bool:
    """Tell whether the person saw the value that stands. To accept one that another has just corrected is nothing."""
    now = shown.value(edit.field) or None
    if now in (edit.seen or None, edit.value or None):
        return True
    if edit.value == edit.seen:
        return False
    raise PageError(f"it has just been changed to {quote(now)}. Look at the page again")


def _correction(item: Item, edit: Edit) -> Correction:
    was, value = item.value(edit.field), edit.value or None
    picked = edit.picked and (edit.picked[0] - item.extent[0], edit.picked[1] - item.extent[0])
    if value is not None and value != was:
        found = locate(item.document, item.page.columns.type_of(edit.field), value, picked)
        if found is None:
            where = "on the page" if item.row is None else "in this row of the page"
            raise PageError(f"{quote(value)} is not {where} {item.page.document.url}")
        value, picked = found[0], picked and text_slice(item.document, found[1])
    else:
        picked = None
    return item.correction(edit.field, value, picked)


def _corrected_page(page: OpenPage, labels: Labels, corrections: Mapping[Item, list[Correction]]) -> CorrectedPage:
    items = [
        CorrectedItem(
            key=item.key,
            row=item.row,
            part=None if item.row is None else SavedCopy.of(item.document.page),
            corrections=own,
        )
        for item, own in corrections.items()
    ]
    return CorrectedPage(saved=SavedCopy.of(page.own.document.page), items=items, **labels._asdict())
