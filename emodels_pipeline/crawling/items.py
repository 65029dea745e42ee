"""Making a target's next table from its pages' results, and telling which differences are the site's."""

import json
from collections import Counter
from collections.abc import Iterable
from datetime import datetime
from functools import lru_cache
from typing import Any

from emodels_pipeline.crawling.changes import PageText, State, changed_fields, is_shown
from emodels_pipeline.crawling.findings import Findings
from emodels_pipeline.crawling.reading import SiteReader
from emodels_pipeline.crawling.rows import SIBLING_MARK, DistinctRows, Row, name_in, same_state
from emodels_pipeline.document import Document
from emodels_pipeline.extraction.boilerplate import SAMPLE_PAGES, Boilerplate
from emodels_pipeline.extraction.corrections.overlay import Overlay
from emodels_pipeline.store.coverage import Coverage
from emodels_pipeline.store.extracted import StoredItem
from emodels_pipeline.store.item_table import ItemTable
from emodels_pipeline.store.target_pages import Generation, PageStore
from emodels_pipeline.store.visit import Visit, result_of


class TableUpdate:
    """Fills an `ItemTable`. Only with a crawl's `findings` can a difference be the site's.

    Unless the crawl `is_comparable` with the last, it is where comparing starts: no item counts as added.
    """

    def __init__(
        self,
        name: str,
        time: datetime,
        table: ItemTable,
        store: PageStore,
        reader: SiteReader,
        findings: Findings | None = None,
        is_comparable: bool = False,
    ) -> None:
        self._name, self._time, self._table, self._store, self._reader = name, time, table, store, reader
        self._findings, self._is_comparable = findings, is_comparable
        self._rows, self._distinct = reader.rows, DistinctRows()
        self._filled: Counter[str] = Counter()
        self._old_page: tuple[str, PageText] | None = None
        self._boilerplate = lru_cache(maxsize=16)(self._site_boilerplate)
        self.items = self.by_wrapper = self.kept = 0
        self.kept_visits: set[str] = set()

    @property
    def coverage(self) -> dict[str, Coverage]:
        return {name: Coverage(filled, self.items) for name, filled in self._filled.items()}

    def add(self, visits: Iterable[Visit]) -> None:
        """Add the items of some pages, with the corrections laid over what the extractor read."""
        overlay = Overlay.load(self._name, self._rows.columns)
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
            reader, page = f"{visit.reader} {visit.read_by}" if is_steady else "", PageText.of(document)
            for row in rows:
                if row.key not in self._table:
                    self._add_row(row, visit, reader, page)

    def _site_boilerplate(self, site: str) -> Boilerplate:
        visits = self._store.item_sample(Generation.NEW if self._findings else Generation.STORED, SAMPLE_PAGES, site)
        return Boilerplate([(Document(self._store.page(visit)), visit.own_result().item) for visit in visits])

    def settle_crawl(self, keeps_unseen: bool) -> None:
        """Remove or keep the items that the crawl did not see."""
        findings = self._findings
        assert findings
        is_list = bool(self._rows.field)
        for item in self._table.unseen():
            visit = self._store.get(item.visit, Generation.NEW)
            if item.visit in findings.gone and not is_list:
                self._table.report(item.url, "removed")
            elif visit and not is_list and item.visit not in findings.held and item.visit not in findings.moved:
                continue  # Its page is now known for another item's, or the extractor has changed.
            elif item.visit in findings.held or (keeps_unseen and not findings.proves_absence):
                self._keep(item)
                if visit is None or not is_list or item.visit in findings.held:
                    self.kept_visits.add(item.visit)
            elif self._is_comparable and not (is_list and visit and self._is_still_shown(item, visit)):
                self._table.report(item.url, "removed")

    def settle_reading(self, urls: set[str] | None = None) -> None:
        """Keep the items that were not read again, because their pages are not stored or are not among `urls`."""
        for item in self._table.unseen():
            visit = self._store.get(item.visit)
            was_read = visit and item.digest in ("", visit.digest) and (urls is None or item.page_url in urls)
            if not was_read:
                self._keep(item)

    def _keep(self, item: StoredItem) -> None:
        self.kept += 1
        self._table.put(item, is_new_state=False)
        if self._findings is None:
            self._count(item.item)

    def _add_row(self, row: Row, visit: Visit, reader: str, page: PageText) -> None:
        item = StoredItem(
            *(self._name, row.url, visit.site, row.item, row.evidence, visit.read_by),
            *(self._reader.dataset, self._reader.model_version, self._time),
            *(row.key, visit.item_url or "", visit.url, visit.digest, reader),
        )
        previous = self._table.take_previous(row.key, None if self._rows.field else visit.url)
        is_new_state = previous is None or not same_state(previous.item, item.item)
        self._table.put(item, is_new_state=is_new_state)
        self._count(item.item)
        self.by_wrapper += visit.is_by_wrapper
        if is_new_state and self._findings:
            self._report(previous, item, page, self._findings)

    def _count(self, item: dict[str, Any]) -> None:
        self.items += 1
        for name, value in self._rows.values(item).items():
            self._filled[name] += value not in (None, "", [])

    def _report(self, previous: StoredItem | None, item: StoredItem, page: PageText, findings: Findings) -> None:
        if previous is None:
            is_news = self._is_comparable and item.visit not in findings.belated
            if is_news and not self._was_overlooked(item, page):
                self._table.report(item.url, "added")
        elif previous.digest != item.digest:
            before = self._state(previous, self._stored_page(previous.visit, previous.digest))
            after = self._state(item, page)
            if fields := changed_fields(before, after):
                values = {name: (before.values[name], after.values[name]) for name in fields}
                self._table.report(item.url, "changed", values)

    def _was_overlooked(self, item: StoredItem, page: PageText) -> bool:
        """Tell whether a new item stood on its page the last time too."""
        old = self._stored_page(item.visit, "")
        return old.document is not None and self._shows(old, item, self._state(item, page))

    def _is_still_shown(self, item: StoredItem, visit: Visit) -> bool:
        state = self._state(item, self._stored_page(item.visit, item.digest))
        return self._shows(PageText.of(Document(self._store.page(visit))), item, state)

    def _shows(self, page: PageText, item: StoredItem, state: State) -> bool:
        if SIBLING_MARK in item.key:
            return all(is_shown(state._replace(values={name: value}), page) for name, value in _texts(state).items())
        if self._rows.field:
            # Its other values may be its neighbours' too.
            name = name_in(item.item)
            state = state._replace(values={"name": name}) if name else state
        return is_shown(state, page)

    def _state(self, item: StoredItem, page: PageText) -> State:
        values = self._rows.values(item.item) | (
            {"variants": item.item.get("variants")} if self._rows.has_variants else {}
        )
        steady = (name for name in values if item.reader and self._is_steady(item, name))
        return State(values, item.item, item.evidence, page, dict.fromkeys(steady, item.reader))

    def _is_steady(self, item: StoredItem, name: str) -> bool:
        """Only a wrapper, or a model within a list's rows, reads the same place each time.

        A page type weighs some columns anew on each page, even where a wrapper reads the rest.
        """
        proof = self._rows.columns.part_of(item.evidence, name)
        return bool(self._rows.field) or not isinstance(proof, dict) or proof.get("by", "wrapper") == "wrapper"

    def _stored_page(self, url: str, digest: str) -> PageText:
        """Return the page that the last crawl got from a URL, if it has that digest or none is asked for."""

        def load() -> Document | None:
            visit = self._store.get(url)
            return Document(self._store.page(visit)) if visit and digest in ("", visit.digest) else None

        # The rows of a list come one after another.
        if self._old_page is None or self._old_page[0] != url + digest:
            self._old_page = url + digest, PageText(load)
        return self._old_page[1]


def _texts(state: State) -> dict[str, str]:
    return {name: value for name, value in state.values.items() if isinstance(value, str) and "://" not in value}
