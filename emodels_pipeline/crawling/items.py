"""Making a target's next table from its pages' results, and telling which differences are the site's."""

import json
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache
from statistics import median_low
from typing import Any

from emodels_pipeline.crawling.changes import ItemState, changed_fields, is_shown
from emodels_pipeline.crawling.findings import Findings
from emodels_pipeline.crawling.reading import SiteReader
from emodels_pipeline.crawling.rows import SIBLING_MARK, DistinctRows, Row, same_state
from emodels_pipeline.document import Document
from emodels_pipeline.document.result import name_in
from emodels_pipeline.extraction.boilerplate import SAMPLE_PAGES, Boilerplate
from emodels_pipeline.extraction.corrections.overlay import Overlay
from emodels_pipeline.store.corrections import Log
from emodels_pipeline.store.coverage import Coverage, find_collapses
from emodels_pipeline.store.extracted import Extraction, ItemTable, StoredItem
from emodels_pipeline.store.target_pages import Generation, PageStore, Visit, result_of
from emodels_pipeline.terminal import counted

_FEWEST_LOST_ITEMS = 3


class TableUpdate:
    """Fills a `table`. Only with a crawl's `findings` can a difference be the site's."""

    def __init__(
        self, reader: SiteReader, store: PageStore, table: ItemTable, findings: Findings | None = None
    ) -> None:
        self._reader, self._store, self._table, self._findings = reader, store, table, findings
        self._rows, self._distinct = reader.rows, DistinctRows()
        self._filled: Counter[str] = Counter()
        self._items = self._by_wrapper = self._kept = 0
        self._boilerplate = lru_cache(maxsize=16)(self._site_boilerplate)
        # The rows of a list come one after another.
        self._document = lru_cache(maxsize=2)(self._stored_document)

    @property
    def coverage(self) -> dict[str, Coverage]:
        return {name: Coverage(filled, self._items) for name, filled in self._filled.items()}

    def add_crawled(self, keeps_unseen: bool) -> set[str]:
        """Add a crawl's items, and remove or keep those that it did not see. Return the pages of the kept ones."""
        findings, is_list, kept = self._findings, bool(self._rows.field), set()
        assert findings
        self._add(self._store.item_visits(Generation.NEW))
        for item in self._table.unseen():
            page, is_held = self._document(item.visit, Generation.NEW), item.visit in findings.held
            if item.visit in findings.gone and not is_list:
                self._table.report(item.url, "removed")
            elif page and not (is_list or is_held or item.visit in findings.moved):
                continue  # Its page is now known for another item's, or the extractor has changed.
            elif is_held or (keeps_unseen and not findings.proves_absence):
                self._keep(item)
                kept.update([] if page and is_list and not is_held else [item.visit])
            elif findings.is_comparable and not (is_list and self._shows(page, item, self._page_of(item))):
                self._table.report(item.url, "removed")
        return kept

    def add_stored(self, urls: set[str] | None = None) -> None:
        """Add the items of the stored pages, or of some. Those whose pages are not among them stay as they are."""
        for url in [None] if urls is None else sorted(urls):
            self._add(self._store.item_visits(url=url))
        for item in self._table.unseen():
            visit = self._store.get(item.visit)
            if not (visit and item.digest in ("", visit.digest) and (urls is None or item.page_url in urls)):
                self._keep(item)
                self._count(item)

    def report(self, earlier: list[Extraction]) -> dict[str, Any]:
        """Return the items' part of an `Extraction`, with what has collapsed since `earlier` crawls."""
        reader, items, drifts = self._reader, self._items, self._reader.run.drifts
        fills = find_collapses({"": self.coverage}, [{"": crawl.coverage} for crawl in earlier])
        usual = median_low(crawl.items for crawl in earlier) if earlier else 0
        has_collapsed = usual - items >= max(items, _FEWEST_LOST_ITEMS)
        return {
            "time": self._table.time,
            "extractor": reader.options.name if reader.options else "slots",
            "model": reader.target.dataset,
            "model_version": reader.model_version,
            "items": items,
            "by_wrapper": self._by_wrapper,
            "kept": self._kept,
            "coverage": self.coverage,
            "drifts": [str(drift) for drift in drifts],
            "unrepaired": sum(not drift.repaired for drift in drifts),
            "count_collapse": f"{counted(items, 'item')}, down from {usual:,}" if has_collapsed else None,
            "fill_collapses": [f"{one.field} is filled in {one.now:.0%}, down from {one.before:.0%}" for one in fills],
            **self._table.counts,
        }

    def _add(self, visits: Iterable[Visit]) -> None:
        """Add the items of some pages, with the corrections laid over what the extractor read."""
        overlay = Overlay(Log.read("targets", self._reader.name), self._rows.columns)
        is_typed = (self._reader.extractor.page_type or self._reader.slots) and not self._rows.field
        for visit in visits:
            document, line = Document(self._store.page(visit)), json.loads(visit.result or "")
            read = result_of(visit.item_url or "", line["item"], line["evidence"])
            own = self._boilerplate(visit.site).removed_from(read) if is_typed else read
            corrected = overlay.apply(document, own)
            shown = line if corrected is read else corrected.as_json()
            rows = self._rows.split(own.url, shown["item"], shown["evidence"])
            if self._rows.field:
                # A row is known by what the extractor read, so that it keeps its URL when it is corrected.
                known = self._distinct.of(self._rows.split(own.url, own.item, {}))
                rows = [rows[row.place]._replace(key=row.key, url=row.url) for row in known]
            is_steady = corrected is own and (visit.is_by_wrapper or self._rows.field)
            for row in rows:
                if row.key not in self._table:
                    self._add_row(row, visit, f"{visit.reader} {visit.read_by}" if is_steady else "", document)

    def _site_boilerplate(self, site: str) -> Boilerplate:
        visits = self._store.item_sample(Generation.NEW if self._findings else Generation.STORED, SAMPLE_PAGES, site)
        return Boilerplate([(Document(self._store.page(visit)), visit.own_result().item) for visit in visits])

    def _keep(self, item: StoredItem) -> None:
        self._kept += 1
        self._table.put(item, is_new_state=False)

    def _add_row(self, row: Row, visit: Visit, rules: str, page: Document) -> None:
        item = StoredItem(
            *(self._reader.name, row.url, visit.site, row.item, row.evidence, visit.read_by),
            *(self._reader.target.dataset, self._reader.model_version, self._table.time),
            *(row.key, visit.item_url or "", visit.url, visit.digest, rules),
        )
        previous = self._table.take_previous(row.key, None if self._rows.field else visit.url)
        is_new_state = previous is None or not same_state(previous.item, item.item)
        self._table.put(item, is_new_state=is_new_state)
        self._count(item)
        self._by_wrapper += visit.is_by_wrapper
        if not (is_new_state and self._findings):
            return
        if previous is None:
            is_news = self._findings.is_comparable and visit.url not in self._findings.belated
            # It may have stood on its page the last time too, and been overlooked.
            if is_news and not self._shows(self._document(visit.url), item, page):
                self._table.report(item.url, "added")
        elif previous.digest != item.digest:
            before, after = self._state(previous, self._page_of(previous)), self._state(item, page)
            if values := {name: (before.values[name], after.values[name]) for name in changed_fields(before, after)}:
                self._table.report(item.url, "changed", values)

    def _count(self, item: StoredItem) -> None:
        self._items += 1
        for name, value in self._rows.values(item.item).items():
            self._filled[name] += value not in (None, "", [])

    def _shows(self, page: Document | None, item: StoredItem, own_page: Document | None) -> bool:
        state = self._state(item, own_page)
        if page is None:
            return False
        if SIBLING_MARK in item.key:
            texts = [(name, text) for name, text in state.values.items() if isinstance(text, str) and "://" not in text]
            return all(is_shown(state._replace(values={name: text}), page) for name, text in texts)
        # A row's other values may be its neighbours' too.
        name = self._rows.field and name_in(item.item)
        return is_shown(state._replace(values={"name": name}) if name else state, page)

    def _state(self, item: StoredItem, page: Document | None) -> ItemState:
        values = self._rows.values(item.item)
        if self._rows.has_variants:
            values["variants"] = item.item.get("variants")
        steady = (name for name in values if item.reader and self._is_steady(item, name))
        return ItemState(values, item.item, item.evidence, page, dict.fromkeys(steady, item.reader))

    def _is_steady(self, item: StoredItem, name: str) -> bool:
        """Only a wrapper, or a model within a list's rows, reads the same place each time.

        A page type weighs some columns anew on each page, even where a wrapper reads the rest.
        """
        proof = self._rows.columns.part_of(item.evidence, name)
        return bool(self._rows.field) or not isinstance(proof, dict) or proof.get("by", "wrapper") == "wrapper"

    def _page_of(self, item: StoredItem) -> Document | None:
        """Return the page that an earlier state was read from, if it is still stored."""
        visit = self._store.get(item.visit)
        return self._document(item.visit) if visit and item.digest in ("", visit.digest) else None

    def _stored_document(self, url: str, generation: Generation = Generation.STORED) -> Document | None:
        visit = self._store.get(url, generation)
        return Document(self._store.page(visit)) if visit else None
