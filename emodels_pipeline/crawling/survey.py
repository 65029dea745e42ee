"""The pages of a target, sorted into templates, and the items that follow from that."""

import heapq
from collections.abc import Container
from dataclasses import replace

from emodels_pipeline.crawling.changes import changed_fields, stored_state
from emodels_pipeline.crawling.identity import ItemIndex, Sighting
from emodels_pipeline.crawling.links import canonical_link
from emodels_pipeline.crawling.reading import Fetched, SiteReader, batches
from emodels_pipeline.crawling.templates import Scoring, SitePage, SiteTemplates
from emodels_pipeline.crawling.urls import address_of
from emodels_pipeline.document import Document
from emodels_pipeline.document.page import stable_hash
from emodels_pipeline.extraction.outline import common_parts, outline_of
from emodels_pipeline.extraction.slot_reader import SAMPLE_PAGES, shows_price
from emodels_pipeline.store.extracted import TemplateSummary
from emodels_pipeline.store.target_pages import Generation, PageStore
from emodels_pipeline.wrappers.contract import spread

_UNPRICED = 0.25
# After so many pairs of pages that do differ, a site is taken to have variants, and no more are compared.
_MOST_VARIANTS_COMPARED = 8
_MOST_SUMMARIES = 40
_EXAMPLES = 3


class Survey:
    """`pages` has each page by the URL that was asked for. `sessions` are the parameters that mean nothing."""

    def __init__(self, reader: SiteReader) -> None:
        self.reader = reader
        self.pages: dict[str, SitePage] = {}
        self.sessions: frozenset[str] = frozenset()
        self._hosts: dict[str, SiteTemplates] = {}

    def add(self, page: Fetched) -> SitePage:
        visit, outline = page.visit, outline_of(page.document)
        site, score, sighting = self._site_at(visit.url), self.reader.score(page), self._sighting(page)
        if self.reader.slots and sighting:
            # Until the columns are found, a page is known by its heading. Most sites that show prices are about those.
            texts = site.own_texts(page.document)
            heading = outline.heading(texts) or next(iter(texts), None)
            sighting = sighting._replace(name=hash(heading.text)) if heading else sighting
            score = 1.0 if shows_price(page.document, texts) else _UNPRICED
        title = hash((outline.title, sighting and sighting.name))
        self.pages[visit.url] = added = SitePage(visit.url, visit.final_url, title, score, sighting)
        site.add(added, page.document, self.sessions)
        return added

    def judge(self, *, only_if_due: bool = False, is_final: bool = False) -> bool:
        """Decide anew which templates show items, and tell whether that was done."""
        due = [site for site in self._hosts.values() if site.is_due or not only_if_due]
        for site in due:
            site.judge(is_final=is_final)
        return bool(due)

    def settle(self, store: PageStore, generation: Generation, usual: Container[str]) -> int:
        """Mark the stored page that stands for each item, and return their number. A list's stands for its rows."""
        self._read_items_again(store, generation)
        if self.reader.rows.field:
            items = [(page.url, page.final_url) for page in self.pages.values() if page.score]
        else:
            self._reconcile(store, generation)
            items = list(self.item_index().resolve(usual))
        store.set_item_urls(items, generation)
        return len(items)

    def item_index(self) -> ItemIndex:
        # An item's other pages are known by its first, which has the shortest URL.
        pages = sorted(self.pages.values(), key=lambda page: len(page.final_url))
        sightings = [page.sighting for page in pages if page.sighting and page.is_item]
        return ItemIndex(sightings, (page.final_url for page in pages if not page.is_item))

    def summaries(self) -> list[TemplateSummary]:
        """Describe the largest templates."""
        summaries = []
        for template in (template for site in self._hosts.values() for template in site.templates):
            if urls := [page.url for page in template.pages if page.url in self.pages]:
                is_item = any(page.score for page in template.pages) if self.reader.rows.field else template.is_item
                summaries.append(TemplateSummary(len(urls), is_item, spread(urls, _EXAMPLES)))
        return sorted(summaries, key=lambda summary: -summary.pages)[:_MOST_SUMMARIES]

    def _read_items_again(self, store: PageStore, generation: Generation) -> None:
        """Now that the items' pages are known, read together those that the others can help with."""
        reader, items = self.reader, [page for page in self.pages.values() if page.is_item]
        if reader.slots and items:
            urls = heapq.nsmallest(SAMPLE_PAGES, {page.title: page.url for page in items}.values(), key=stable_hash)
            sample = [Document(store.page(visit)) for url in urls if (visit := store.get(url, generation))]
            others = [template.parts for template in items[0].template.site.templates if not template.is_item]
            reader.use_slots(reader.slots.updated(sample, common_parts(others)))
        visits = (store.get(page.url, generation) for page in items if reader.slots or page.url in reader.early)
        stale = (visit for visit in visits if visit and not (reader.slots and visit.reader == reader.version))
        pages = (Fetched(replace(visit, reader=""), Document(store.page(visit))) for visit in stale)
        for batch in reader.read_ahead(batches(pages)):
            for page in filter(lambda page: page.line, batch):
                store.put(page.visit, page.document.page, generation)
                self.pages[page.visit.url].sighting = self._sighting(page)
        reader.early.clear()

    def _reconcile(self, store: PageStore, generation: Generation) -> None:
        """Two copies of a page may be read differently, as where it has two codes. Then the pages decide."""
        variants = 0
        for first, second in self.item_index().disputes():
            visits = filter(None, (store.get(sighting.page, generation) for sighting in (first, second)))
            states = (stored_state(store, visit, self.reader.rows) for visit in visits)
            if set(changed_fields(*states)).isdisjoint(first.differences(second)):
                self.pages[second.page].sighting = second._replace(values=first.values)
            elif (variants := variants + 1) >= _MOST_VARIANTS_COMPARED:
                return

    def _sighting(self, page: Fetched) -> Sighting | None:
        if not page.line or (rows := self.reader.rows).field:
            return None
        item, canonical = page.line["item"], canonical_link(page.document, self.sessions)
        return Sighting.of(page.visit, rows.values(item), canonical, rows.own_key(item))

    def _site_at(self, url: str) -> SiteTemplates:
        """A crawl keeps to one host, wherever its start has redirected. A list of URLs may have many."""
        reader = self.reader
        origin = address_of(url).origin if reader.target.urls else ""
        if origin not in self._hosts:
            scoring: Scoring = "open" if reader.slots else "fields"
            if origin or reader.extractor.page_type:
                scoring = "watched" if origin else "probability"
            self._hosts[origin] = SiteTemplates(reader.marks, scoring)
        return self._hosts[origin]
