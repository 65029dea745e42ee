"""The pages of a target, sorted into templates, and the items that follow from that."""

import heapq
from collections.abc import Container, Iterator
from itertools import islice

from emodels_pipeline.crawling.identity import ItemIndex, Sighting
from emodels_pipeline.crawling.reading import Fetched, SiteReader, batches, canonical_on_host, stored_pages
from emodels_pipeline.crawling.templates import OpenTemplates, RivalTemplates, SitePage, SiteTemplates
from emodels_pipeline.crawling.urls import address_of
from emodels_pipeline.document.page import stable_hash
from emodels_pipeline.document.result import evidence_in
from emodels_pipeline.extraction.outline import common_parts, outline_of
from emodels_pipeline.extraction.slot_reader import SAMPLE_PAGES, shows_price
from emodels_pipeline.store.extracted import TemplateSummary
from emodels_pipeline.store.target_pages import Generation, PageStore
from emodels_pipeline.wrappers.contract import spread

# Whoever lists a page to be watched says that it shows an item.
_WATCHED = 1.5
_UNPRICED = 0.25
_COMPARED_LENGTH = 40
_MOST_SUMMARIES = 40
_EXAMPLES = 3


class Survey:
    """`pages` has each page by the URL that was asked for."""

    def __init__(self, reader: SiteReader) -> None:
        self._reader = reader
        self._sessions: frozenset[str] = frozenset()
        self.pages: dict[str, SitePage] = {}
        self._hosts: dict[str, SiteTemplates] = {}

    def add(self, page: Fetched, sessions: frozenset[str] = frozenset()) -> SitePage:
        visit, reader, self._sessions = page.visit, self._reader, sessions
        templates, score = self.templates_at(visit.url), page.score
        sighting = self._sighting(page)
        if reader.slots and sighting:
            # Until the columns are found, a page is known by its heading. Most sites that show prices are about those.
            texts = templates.own_texts(page.document)
            heading = outline_of(page.document).heading(texts) or next(iter(texts), None)
            sighting = sighting._replace(name=hash(heading.text)) if heading else sighting
            score = 1.0 if shows_price(page.document, texts) else _UNPRICED
        title = hash((outline_of(page.document).title, sighting and sighting.name))
        self.pages[visit.url] = added = SitePage(visit.url, visit.final_url, title, score, sighting)
        is_typed = reader.extractor.page_type or reader.slots
        proofs = () if is_typed or not sighting else visit.own_result().evidence.values()
        values = [shown.text[:_COMPARED_LENGTH] for proof in proofs for shown in islice(evidence_in(proof), 1)]
        templates.add(added, page.document, sessions, values)
        return added

    def read_items_again(self, store: PageStore, generation: Generation) -> None:
        """Now that the items' pages are known, read together those that the others can help with."""
        reader, items = self._reader, [page for page in self.pages.values() if page.is_item]
        urls = [page.url for page in items if reader.slots or page.url in reader.early]
        if reader.slots and items:
            distinct = {page.title: page.url for page in items}
            sample = stored_pages(store, generation, heapq.nsmallest(SAMPLE_PAGES, distinct.values(), key=stable_hash))
            others = [one.parts for one in self.templates_at(urls[0]).templates if not one.is_item]
            reader.use_slots(reader.slots.updated([page.document for page in sample], common_parts(others)))
        for batch in batches(stored_pages(store, generation, urls)):
            stale = [page for page in batch if not reader.slots or page.visit.reader != reader.version]
            for page in stale:
                page.visit.reader = ""
            reader.read(stale)
            for page in filter(lambda page: page.line, stale):
                store.put(page.visit, page.document.page, generation)
                self.pages[page.visit.url].sighting = self._sighting(page)
                page.document.drop_derived()
        reader.early.clear()

    def _sighting(self, page: Fetched) -> Sighting | None:
        if not page.line or self._reader.rows.field:
            return None
        return self._reader.sighting(page, canonical_on_host(page, self._sessions))

    def templates_at(self, url: str) -> SiteTemplates:
        """A crawl keeps to one host, wherever its start has redirected. A list of URLs may have many."""
        reader = self._reader
        origin = address_of(url).origin if reader.target.urls else ""
        if origin not in self._hosts:
            if reader.target.urls:
                self._hosts[origin] = SiteTemplates(reader.marks, _WATCHED)
            elif reader.extractor.page_type:
                self._hosts[origin] = SiteTemplates(reader.marks)
            else:
                self._hosts[origin] = (OpenTemplates if reader.slots else RivalTemplates)(reader.marks)
        return self._hosts[origin]

    def judge(self, *, only_if_due: bool = False, is_final: bool = False) -> bool:
        """Decide anew which templates show items, and tell whether that was done."""
        due = [templates for templates in self._hosts.values() if templates.is_due or not only_if_due]
        for templates in due:
            templates.judge(is_final=is_final)
        return bool(due)

    def item_urls(self, usual: Container[str]) -> Iterator[tuple[str, str]]:
        """Yield the page that stands for each item, and the item's URL. A list's page stands for its rows."""
        if self._reader.rows.field:
            return ((page.url, page.final_url) for page in self.pages.values() if page.score)
        return self.item_index().resolve(usual)

    def item_index(self) -> ItemIndex:
        items = ItemIndex()
        # An item's other pages are known by its first, which has the shortest URL.
        for page in sorted(self.pages.values(), key=lambda page: len(page.final_url)):
            if page.is_item and page.sighting:
                items.add(page.sighting)
            else:
                items.add_other_page(page.final_url)
        return items

    def summaries(self) -> list[TemplateSummary]:
        """Describe the largest templates."""
        summaries = []
        for template in (template for templates in self._hosts.values() for template in templates.templates):
            if urls := [page.url for page in template.pages if page.url in self.pages]:
                is_item = any(page.score for page in template.pages) if self._reader.rows.field else template.is_item
                summaries.append(TemplateSummary(len(urls), is_item, spread(urls, _EXAMPLES)))
        return sorted(summaries, key=lambda summary: -summary.pages)[:_MOST_SUMMARIES]
