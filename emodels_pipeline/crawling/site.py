"""One crawl of a target. It works in rounds: while one round of pages is read, the next is being downloaded."""

import json
import sys
from collections import Counter, deque
from collections.abc import Iterator, Sequence

from emodels_pipeline.config.targets import TargetSettings
from emodels_pipeline.crawling.auto_render import rendered_where_better
from emodels_pipeline.crawling.blanks import Blank, explain_blank
from emodels_pipeline.crawling.courses import Course, Walk, watched_urls
from emodels_pipeline.crawling.findings import Findings
from emodels_pipeline.crawling.frontier import Frontier
from emodels_pipeline.crawling.identity import ItemIndex
from emodels_pipeline.crawling.kinds import Lead
from emodels_pipeline.crawling.reading import BATCH_PAGES, Fetched, ReadingQueue, SiteReader, batches, canonical_on_host
from emodels_pipeline.crawling.rows import DistinctRows, same_state
from emodels_pipeline.crawling.scope import Scope
from emodels_pipeline.crawling.sitemaps import Sitemaps
from emodels_pipeline.crawling.urls import without_paging
from emodels_pipeline.crawling.visits import SAYS_GONE, Order, Visitor
from emodels_pipeline.errors import EmodelsError
from emodels_pipeline.sources.rendering import is_empty_shell
from emodels_pipeline.spiders.target import FORBIDDEN, Fetcher
from emodels_pipeline.store.extracted import Extraction
from emodels_pipeline.store.target_pages import Generation, PageStore
from emodels_pipeline.terminal import counted, say

_REFUSED = "it shows a refusal or an error in place of its content"
_ROUNDS_AT_ONCE = 2
_MOST_FAILURES_IN_A_ROW = 100
# Fewer items than this may well vanish in a day.
_MANY_ITEMS = 10
_FEW_EMPTIED = 2
_SHARE_EMPTIED = 0.1


class SiteCrawl:
    """Iterate over it for each page's URL. Afterwards the pages are in the store as `Generation.NEW`.

    `last` is the last crawl that asked for the same items.
    """

    def __init__(
        self, target: TargetSettings, reader: SiteReader, store: PageStore, fetcher: Fetcher, last: Extraction | None
    ) -> None:
        self._target, self._reader, self._store, self._fetcher, self._last = target, reader, store, fetcher, last
        self.findings = Findings()
        self._useful = store.useful_urls()
        self._items = ItemIndex()
        self._rows = DistinctRows()
        self._blanks: list[Lead] = []
        self._found = self._failures_in_a_row = 0
        self.visitor = Visitor(target, fetcher, store, last.trust if last else {})
        self._frontier = Frontier(self._items, self._useful)
        self._course = Course(self._frontier)

    def __iter__(self) -> Iterator[str]:
        if self._target.urls:
            self._course = Course(self._frontier, watched_urls(self._target.urls, self._reader.patterns))
        else:
            yield from self._start(str(self._target.url))
        yield from self._rounds()
        self._weigh_doubts()
        if not (self.findings.proves_absence or self._reader.rows.field or self._target.urls):
            # A crawl with gaps cannot say that an item is no longer listed, but its own page can say that it is gone.
            items = (url for url, is_item in self._useful.items() if is_item and self._last)
            self._course = Course(self._frontier, items)
            yield from self._rounds()
        self.findings.starved = sum(1 for _ in self._frontier.waiting())
        self.findings.unrecognised = [
            lead.url for lead in self._blanks if lead.kind.gives_items and not lead.is_fruitful
        ]
        self._store.set_item_urls(self._item_urls(), Generation.NEW)

    def save_pages(self, kept: set[str]) -> None:
        """End the crawl. The stored pages at the `kept` URLs stay, since their items do."""
        frontier, findings = self._frontier, self.findings
        missed = set(findings.failed)
        if not findings.proves_absence:
            unseen = (url for url, is_item in self._useful.items() if not is_item and url not in findings.gone)
            kept = kept | {url for url in unseen if not self._store.get(url, Generation.NEW)}
        if self._is_cut_short:
            missed.update(frontier.waiting())
        self._store.end_crawl(kept, frontier.fruitful(), missed)

    def _start(self, url: str) -> Iterator[str]:
        first, answer = self.visitor.first_page(url)
        if answer.crawl_delay >= 1:
            say(f"The site's robots.txt asks for {answer.crawl_delay:g} seconds between requests.")
        # A home page may redirect to one that looks like a category.
        is_category = self._target.scope == "category" and any(without_paging(first.visit.url)[1:])
        scope = Scope(first.visit.final_url, is_category, self._reader.patterns)
        sitemaps = (
            None if self._reader.rows.field else Sitemaps(answer.sitemaps, scope.origin, self._fetcher, self.findings)
        )
        self._course = Walk(self._frontier, scope, sitemaps, self.visitor, self._store, self.findings)
        self._frontier.start(first.visit.url)
        self._reader.read([first])
        yield from self._take_in([first])
        if not self.findings.pages:
            raise EmodelsError(f"{url} cannot be read: {next(iter(self.findings.failures), SAYS_GONE)}.")

    @property
    def _room(self) -> int:
        limit = self._target.max_pages
        return sys.maxsize if limit is None else limit - self.findings.pages

    @property
    def _is_cut_short(self) -> bool:
        return self._room <= 0 or self._failures_in_a_row >= _MOST_FAILURES_IN_A_ROW

    def _rounds(self) -> Iterator[str]:
        rounds: deque[list[Order]] = deque()
        reading = ReadingQueue(self._reader)
        while not self._is_cut_short:
            room = min(BATCH_PAGES, self._room - sum(map(len, rounds)) - len(reading))
            if len(rounds) < _ROUNDS_AT_ONCE and room > 0 and (leads := self._course.take(room)):
                rounds.append([self.visitor.order(lead.url, lead.lastmod) for lead in leads])
            elif rounds:
                for batch in batches(self._arrivals(rounds.popleft())):
                    reading.add(batch)
                    if reading.is_full:
                        yield from self._take_in(reading.pop())
            elif reading:
                yield from self._take_in(reading.pop())
            else:
                return
        while reading:
            yield from self._take_in(reading.pop())

    def _arrivals(self, orders: Sequence[Order]) -> Iterator[Fetched]:
        for order in orders:
            page = self.visitor.collect(order)
            if isinstance(page, str):
                self._note_fault(order.url, page)
            else:
                yield page

    def _take_in(self, pages: list[Fetched]) -> Iterator[str]:
        self.findings.unchanged += sum(page.is_unchanged for page in pages)
        for page in rendered_where_better(pages, self.visitor, self._reader):
            if page.error:
                self._note_fault(
                    page.visit.url, page.error.replace(f"The page {page.visit.final_url}", "it").rstrip(".")
                )
            elif page.line or self._accept_blank(page):
                self._accept(page)
            yield page.visit.url
        self._store.flush()

    def _accept_blank(self, page: Fetched) -> bool:
        url, blank = page.visit.url, explain_blank(page, self._store, self._reader)
        if blank is Blank.GONE:
            self._note_fault(url, SAYS_GONE)
        elif blank is Blank.REFUSED:
            self._note_fault(url, _REFUSED)
        elif blank is Blank.UNREAD and self._last:
            self.findings.held.add(url)
        elif blank is Blank.EMPTIED:
            self.findings.blank.add(url)
        elif not self._target.urls and self._reader.patterns.wants_item(page.visit.final_url):
            self._blanks.append(self._frontier[url])
        self.findings.itemless += bool(self._target.urls) and blank in (Blank.ORDINARY, Blank.EMPTIED)
        self.findings.shells += self._target.render == "never" and is_empty_shell(page.document)
        return blank not in (Blank.GONE, Blank.REFUSED)

    def _accept(self, page: Fetched) -> None:
        frontier, visit = self._frontier, page.visit
        self.findings.pages += 1
        self._failures_in_a_row = 0
        self._store.put(visit, page.document.page, Generation.NEW)
        lead, rows = frontier[visit.url], []
        if visit.final_url != visit.url:
            frontier.skip(visit.final_url)
        if page.line and not self._reader.rows.field:
            sighting = self._reader.sighting(page, canonical_on_host(page, self.visitor.sessions))
            item, is_new = self._items.add(sighting)
            self._found += is_new
            frontier.report_item(lead, item, is_new)
        else:
            rows = (
                self._reader.rows.split(visit.final_url, page.line["item"], page.line["evidence"]) if page.line else []
            )
            new_rows = len(list(self._rows.of(rows)))
            self._found += new_rows
            self._items.add_other_page(visit.final_url)
            frontier.report_rows(lead, new_rows)
        self._course.follow(page, [row.url for row in rows if row.item.get("url") == row.url])
        if page.line:
            self._compare_with_last_visit(page)

    def _compare_with_last_visit(self, page: Fetched) -> None:
        old = page.old
        if old is None and self._course.is_belated(page.visit.url):
            self.findings.belated.add(page.visit.url)
        if not (old and old.result and old.reader == page.visit.reader and old.digest != page.visit.digest):
            return
        if not same_state(json.loads(old.result)["item"], page.line["item"]):
            for url in self.visitor.caught_out(old, page.visit):
                self._frontier.retake(url)
                self.findings.pages -= 1
                self.findings.unchanged -= 1

    def _note_fault(self, url: str, fault: str) -> None:
        frontier, is_useful = self._frontier, url in self._useful
        is_harmless = not is_useful and bool(self._store.get(url) or self._store.was_missed(url))
        if self.findings.note_fault(url, fault, is_harmless=is_harmless):
            self._failures_in_a_row += 1
            frontier.report_failure(frontier[url])
            return
        frontier.report_rows(frontier[url], 0)
        if is_useful and fault == FORBIDDEN:
            self.findings.doubt("robots.txt now forbids pages that had items")
        elif is_useful and not self._useful[url]:
            self.findings.doubt("a page that led to items is linked to, but is not there")

    def _weigh_doubts(self) -> None:
        findings, last = self.findings, self._last
        if self._failures_in_a_row >= _MOST_FAILURES_IN_A_ROW:
            findings.doubt(f"it stopped after {self._failures_in_a_row:,} failures in a row")
        elif self._room <= 0 and self._course.has_more():
            findings.doubt(f"it stopped at the limit of {counted(findings.pages, 'page')}, which max_pages sets")
        elif not (self._found or findings.gone):
            findings.doubt("no page showed an item")
            findings.failures += Counter({"it is an empty shell": findings.shells})
        elif last and last.items - (left := self._found + len(findings.gone)) >= max(_MANY_ITEMS, left):
            findings.doubt(f"it found {counted(self._found, 'item')}, where the last crawl found {last.items:,}")
        if len(findings.blank) > max(_FEW_EMPTIED, _SHARE_EMPTIED * sum(self._useful.values())):
            findings.doubt(f"{len(findings.blank):,} pages that showed an item now show something else")
        if self.visitor.cut_short:
            findings.doubt(f"{counted(self.visitor.cut_short, 'list')} had no end within the limit of scrolling")
        if last and findings.has_lost_sitemap and findings.listed < last.listed:
            findings.doubt("a sitemap is no longer there")

    def _item_urls(self) -> Iterator[tuple[str, str]]:
        if not self._reader.rows.field:
            return self._items.resolve({url for url, is_item in self._useful.items() if is_item})
        return iter([(visit.url, visit.final_url) for visit in self._store.visits(Generation.NEW) if visit.result])
