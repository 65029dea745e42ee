"""A target's items as a table to correct."""

import json
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any

from emodels_pipeline.config.section import as_name
from emodels_pipeline.config.settings import Settings
from emodels_pipeline.crawling.reading import SiteReader
from emodels_pipeline.crawling.targets import revise_items
from emodels_pipeline.document import Document, Result
from emodels_pipeline.document.result import evidence_in
from emodels_pipeline.errors import PageError, UsageError
from emodels_pipeline.extraction import Extractor
from emodels_pipeline.extraction.corrections.correctable import Correctable, OpenPage
from emodels_pipeline.extraction.corrections.files import FileEdits, read_edits
from emodels_pipeline.extraction.corrections.items import Columns, ItemRow, PageItem, PageItems
from emodels_pipeline.extraction.corrections.overlay import Overlay
from emodels_pipeline.extraction.corrections.overrides import with_overrides
from emodels_pipeline.store.catalog import all_datasets
from emodels_pipeline.store.corrections import Log, LogEntry
from emodels_pipeline.store.extracted import StoredItem, current_items, extractions, item_history, reading_folders
from emodels_pipeline.store.target_pages import result_of, stored_readings
from emodels_pipeline.store.targets import find_target
from emodels_pipeline.terminal import track
from emodels_pipeline.wrappers.contract import spread

# How many of a site's other items show whether the extractor is mostly right.
_SAMPLE_ITEMS = 10


class TargetItems(Correctable):
    kind = "targets"

    def __init__(self, name: str, settings: Settings) -> None:
        self._target = target = find_target(name, settings)
        super().__init__(name, settings, target.dataset or as_name(target.page_type or name))
        self._kept: tuple[Path, list[ItemRow]] | None = None

    @property
    def extractor(self) -> Extractor:
        return self._reader.extractor

    @property
    def columns(self) -> Columns:
        return self._reader.rows.columns

    @cached_property
    def _reader(self) -> SiteReader:
        return SiteReader(self.name, self._target)

    def rows(self) -> list[ItemRow]:
        if not (readings := reading_folders(self.name)):
            raise UsageError(f"{self.name} has no items yet. Run `emodels crawl {self.name}` first.")
        if self._kept is None or self._kept[0] != readings[-1]:
            if self._kept and not extractions(self.name)[-1].is_revision:
                # A crawl may have found other columns.
                vars(self).pop("_reader", None)
            self._kept = readings[-1], list(map(self._row, current_items(self.name)))
        return self._kept[1]

    def history(self, key: str) -> dict[datetime, ItemRow]:
        """Return an item's states, by the time of the crawl that found each. A correction replaces the last."""
        crawls = {report.time for report in extractions(self.name) if report.is_crawl}
        states: dict[datetime, ItemRow] = {}
        for state in item_history(self.name):
            if key in (state.key, state.url):
                time = state.extracted_at if state.extracted_at in crawls else max(states, default=state.extracted_at)
                states[time] = self._row(state)
        return states

    def edits_in(self, path: Path) -> FileEdits:
        rows, history = self.rows(), defaultdict(list)
        now = {row.url: row.values for row in rows}
        edits = (one for entry in self.log().undone() for one in entry.edits())
        undone = {(one.item.key, one.correction.field, json.dumps(one.correction.value)) for one in edits}
        for state in item_history(self.name):
            values = self._reader.rows.values(state.item)
            # What a person set and then undid is no state of the site's, and can be set again.
            taken_back = [name for name, value in values.items() if (state.key, name, json.dumps(value)) in undone]
            history[state.url].append(values | {name: now.get(state.url, values).get(name) for name in taken_back})
        return read_edits(path, rows, history, self._reader.rows.values)

    def open(self, page_url: str) -> OpenPage:
        if (own := next(self._pages([page_url]), None)) is None:
            raise PageError("its page is no longer stored. Crawl the target again")
        shown = Overlay(self.log(), own.columns).apply(own.document, own.result)
        keys = self._keys_in_table(own, {row.key for row in self.rows() if row.page_url == page_url}, shown)
        return OpenPage(own, PageItems(own.document, shown, replace(own.columns, keys=lambda _: keys)))

    def _keys_in_table(self, page: PageItems, known: Container[str], shown: Result) -> list[str]:
        """Return the key of each item of a page. A row's link may be taken by a row of another page."""
        split = self._reader.rows.split
        if not page.columns.rows:
            return [row.key for row in split(shown.url, shown.item, {})]
        rows = zip(page.items, split(page.result.url, page.result.item, {}), strict=True)
        return [
            next((key for key in (item.key, *row.aliases()) if key in known and key != row.key), item.key)
            for item, row in rows
        ]

    def _row(self, item: StoredItem) -> ItemRow:
        values, proofs = self._reader.rows.values(item.item), result_of(item.url, item.item, item.evidence).evidence
        found = {name: list(evidence_in(self.columns.part_of(proofs, name))) for name in values}
        confidences = {name: min(at.confidence for at in evidence) for name, evidence in found.items() if evidence}
        read_by = {name: evidence[0].by for name, evidence in found.items() if evidence}
        disputes = {"": "the wrapper and the model disagree"} if item.read_by.endswith(" and model") else {}
        return ItemRow(item.key, item.url, item.page_url, item.site, values, confidences, read_by, disputes)

    def _rows_of(self, result: Result, site: str) -> list[ItemRow]:
        rows = self._reader.rows
        split = rows.split(result.url, result.item, {})
        return [ItemRow(row.key, row.url, result.url, site, rows.values(row.item)) for row in split]

    def _pages(self, urls: Iterable[str] | None) -> Iterator[PageItems]:
        for page, result, _ in stored_readings(self.name, urls):
            yield PageItems(Document(page), result, self.columns)

    def _labels(self, page: OpenPage) -> dict[str, Any]:
        """Of one item, only what the person set is a label. A list's record needs all its rows."""
        classes = known.item_classes if (known := all_datasets(self.settings).get(self.dataset)) else []
        item_class = classes[0] if classes else self.dataset
        if not (rows := page.shown.columns.rows):
            return {"item_class": item_class, "labels": [{}]}
        labels = [
            {name: value for name in ("url", *row.values) if isinstance(value := item.value(name), str)}
            for item, row in zip(page.shown.items, self._rows_of(page.shown.result, ""), strict=True)
        ]
        return {"item_class": item_class, "labels": labels, "rows": "records" if self._target.page_type else rows}

    def _with_overrides(self, log: Log, entry: LogEntry) -> LogEntry:
        return with_overrides(log, entry, self.columns, self._sample)

    def _sample(self, site: str, corrected: Container[str]) -> list[PageItem]:
        rows = spread([row for row in self.rows() if row.site == site and row.key not in corrected], _SAMPLE_ITEMS)
        keys = {row.key for row in rows}
        return [item for page in self._pages(row.page_url for row in rows) for item in page.items if item.key in keys]

    def _rows_after(self, log: Log, rows: Sequence[ItemRow], edited: set[str]) -> Iterable[ItemRow]:
        urls, overlay = _affected_pages(log.entries[-1], rows, edited), Overlay(log, self.columns)
        before, after = defaultdict(list), {}
        for row in rows:
            before[row.page_url].append(row)
        for page in track(self._pages(urls), f"Reading {self.name}", len(urls)):
            shown, known = overlay.apply(page.document, page.result), {row.key for row in before[page.result.url]}
            keys = self._keys_in_table(page, known, shown)
            new = zip(keys, self._rows_of(shown, page.document.page.site), strict=True)
            after[shown.url] = [row._replace(key=key) for key, row in new if key in known or not page.columns.rows]
        return [row for url, own in before.items() for row in after.get(url, own)]

    def _has_half_undone(self, log: Log) -> bool:
        return any(last.undoes and last.time > extractions(self.name)[-1].time for last in log.entries[-1:])

    def _revise(self, entry: LogEntry, rows: Sequence[ItemRow], edited: set[str]) -> None:
        urls = _affected_pages(entry, rows, edited)
        is_all = len(urls) == len({row.page_url for row in rows})
        revise_items(self.name, self.settings, None if is_all else urls, self._reader)


def _affected_pages(entry: LogEntry, rows: Sequence[ItemRow], edited: set[str]) -> list[str]:
    """Return the pages that an entry is about, and all those of the sites that learned from it."""
    return list(dict.fromkeys(row.page_url for row in rows if row.key in edited or row.site in entry.taught))
