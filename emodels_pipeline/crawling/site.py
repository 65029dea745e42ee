"""One crawl of a target. It works in rounds: while one round of pages is read, the next is being downloaded."""

import json
import sys
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence

from emodels_pipeline.config.targets import TargetSettings
from emodels_pipeline.crawling.auto_render import rendered_where_better
from emodels_pipeline.crawling.courses import Course, Walk, watched_urls
from emodels_pipeline.crawling.findings import Findings
from emodels_pipeline.crawling.frontier import Frontier
from emodels_pipeline.crawling.identity import ItemIndex
from emodels_pipeline.crawling.language import LanguageFilter
from emodels_pipeline.crawling.links import is_nofollow
from emodels_pipeline.crawling.reading import BATCH_PAGES, Fetched, ReadingQueue, SiteReader, batches
from emodels_pipeline.crawling.rows import DistinctRows, same_state
from emodels_pipeline.crawling.scope import CrawlScope
from emodels_pipeline.crawling.sitemaps import Sitemaps
from emodels_pipeline.crawling.survey import Survey
from emodels_pipeline.crawling.templates import SitePage
from emodels_pipeline.crawling.urls import clean_url, without_paging
from emodels_pipeline.crawling.visits import SAYS_GONE, Order, Visitor
from emodels_pipeline.crawling.walls import Absence, WallFinder, stated_absence
from emodels_pipeline.errors import EmodelsError
from emodels_pipeline.sources.rendering import is_empty_shell
from emodels_pipeline.spiders.target import FORBIDDEN, Fetcher
from emodels_pipeline.store.extracted import Extraction
from emodels_pipeline.store.target_pages import Generation, PageStore
from emodels_pipeline.terminal import counted, say

_FAULTS = {Absence.GONE: SAYS_GONE, Absence.WALL: "it shows a refusal or an error in place of its content"}
_ROUNDS_AT_ONCE = 2
_MOST_FAILURES_IN_A_ROW = 100
# Fewer items than this may well vanish in a day.
_MANY_ITEMS = 10
_FEW_MOVED = 2
_SHARE_MOVED = 0.1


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
        self._language = LanguageFilter(target.language)
        self._new_rows = self._failures_in_a_row = 0
        self.survey = Survey(reader)
        self.visitor = Visitor(target, fetcher, store, last.trust if last else {})
        self._frontier = Frontier(self._items, self._useful)
        self._course = Course(self._frontier)

    def __iter__(self) -> Iterator[str]:
        if self._target.urls:
            self.findings.extent = "list"
            self._course = Course(self._frontier, watched_urls(self._target.urls, self._reader.patterns))
        else:
            yield from self._start(str(self._target.url))
        yield from self._rounds()
        self._weigh_doubts(self._settle())
        if not (self.findings.proves_absence or self._reader.rows.field or self._target.urls):
            # A crawl with gaps cannot say that an item is no longer listed, but its own page can say that it is gone.
            items = (url for url, is_item in self._useful.items() if is_item and self._last)
            self._course = Course(self._frontier, items)
            yield from self._rounds()
            self._settle()
        self.findings.starved = sum(1 for _ in self._frontier.waiting())

    def save_pages(self, kept: set[str]) -> None:
        """End the crawl. The stored pages at the `kept` URLs stay, since their items do."""
        frontier, findings = self._frontier, self.findings
        missed = set(findings.failed)
        if not findings.proves_absence:
            unseen = (url for url, is_item in self._useful.items() if not is_item and url not in findings.gone)
            kept = kept | {url for url in unseen if not self._store.get(url, Generation.NEW)}
        if not findings.proves_absence:
            missed.update(frontier.waiting())
        self._store.end_crawl(kept, frontier.productive(), missed)

    def _start(self, url: str) -> Iterator[str]:
        first, answer = self.visitor.first_page(url)
        if translation := self._language.translation(first.document):
            first, _ = self.visitor.first_page(translation)
        self._language.start_at(first.document)
        if self._language.is_foreign(first.document):
            raise EmodelsError(f"{url} is not in the language {self._language.wanted}. Start at a page that is.")
        if is_nofollow(first.document) or not first.visit.may_follow:
            self.findings.doubt("the start page is marked nofollow, so none of its links was followed")
        if answer.crawl_delay >= 1:
            say(f"The site's robots.txt asks for {answer.crawl_delay:g} seconds between requests.")
        # A home page may redirect to one that looks like a category.
        is_category = self._target.scope == "category" and any(without_paging(clean_url(url) or url)[1:])
        scope = CrawlScope(first.visit.final_url, is_category, self._reader.patterns)
        self.findings.extent = "site" if scope.is_whole_host else "category"
        sitemaps = (
            None if self._reader.rows.field else Sitemaps(answer.sitemaps, scope.origin, self._fetcher, self.findings)
        )
        self._course = Walk(self._frontier, scope, sitemaps, self.visitor, self._store, self.findings, self._language)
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
            if len(rounds) < _ROUNDS_AT_ONCE and room > 0 and (urls := self._course.take(room)):
                rounds.append([self.visitor.order(queued.url, queued.lastmod) for queued in urls])
            elif rounds:
                for batch in batches(self._arrivals(rounds.popleft())):
                    reading.add(batch)
                    if reading.is_full:
                        yield from self._take_in(reading.pop())
            elif reading:
                yield from self._take_in(reading.pop())
            elif not self._judge():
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
        accepted = list(filter(self._admit, rendered_where_better(pages, self.visitor, self._reader)))
        surveyed = [self.survey.add(page, self.visitor.sessions) for page in accepted]
        has_judged = self.survey.judge(only_if_due=True)
        for page, known in zip(accepted, surveyed, strict=True):
            self._accept(page, known)
        if has_judged:
            self._report_items(self.survey.pages.values())
        self._store.flush()
        return (page.visit.url for page in pages)

    def _admit(self, page: Fetched) -> bool:
        """Tell whether a page is one of the site's in the crawl's language, and note why if it is not."""
        url = page.visit.url
        if page.error:
            self._note_fault(url, page.error.replace(f"The page {page.visit.final_url}", "it").rstrip("."))
        elif not page.seems_item and (absence := stated_absence(page.document)):
            self._note_fault(url, _FAULTS[absence])
        elif not self._target.urls and self._language.is_foreign(page.document):
            self.findings.foreign += not self._language.excludes(page.visit.final_url)
            self._frontier.report_rows(self._frontier[url], 0)
        else:
            return True
        return False

    def _accept(self, page: Fetched, known: SitePage) -> None:
        frontier, visit = self._frontier, page.visit
        self.findings.pages += 1
        self.findings.shells += not page.seems_item and self._target.render == "never" and is_empty_shell(page.document)
        self._failures_in_a_row = 0
        self._store.put(visit, page.document.page, Generation.NEW)
        if visit.final_url != visit.url:
            frontier.skip(visit.final_url)
        rows = []
        if page.line and self._reader.rows.field:
            rows = self._reader.rows.split(visit.final_url, page.line["item"], page.line["evidence"])
        new_rows = len(list(self._rows.of(rows)))
        self._new_rows += new_rows
        frontier.report_rows(frontier[visit.url], new_rows)
        self._report_items([known])
        self._course.follow(page, known, [row.url for row in rows if row.item.get("url") == row.url])
        if page.line:
            self._compare_with_last_visit(page)

    def _judge(self) -> bool:
        """Decide on the templates once nothing is left to ask for, and tell whether that has found more to do."""
        self.survey.judge()
        return self._report_items(self.survey.pages.values()) or self._frontier.revive(self.survey.item_index())

    def _report_items(self, pages: Iterable[SitePage]) -> bool:
        """Tell the frontier of the pages whose templates show items, and return whether some were news to it."""
        has_news = False
        for page in pages:
            queued = self._frontier[page.url]
            if not (page.is_item and page.sighting):
                queued.item = None
            elif queued.item is None:
                self._frontier.report_item(queued, *self._items.add(page.sighting))
                has_news = True
        return has_news

    def _settle(self) -> int:
        """Decide for good which pages are items and which are walls, and return the number of items."""
        findings, survey = self.findings, self.survey
        survey.judge(is_final=True)
        findings.unrecognised.clear()
        in_a_row = self._failures_in_a_row
        for url, absence in WallFinder(survey, self._frontier, self._store, self._reader).absences():
            if absence in _FAULTS:
                self._note_fault(url, _FAULTS[absence])
                self._store.drop(url, Generation.NEW)
                del survey.pages[url]
                findings.pages -= 1
            elif absence is Absence.MOVED:
                findings.moved.add(url)
            elif self._last and self._useful.get(url):
                findings.held.add(url)
            elif not self._target.urls:
                findings.unrecognised.append(url)
        self._failures_in_a_row = in_a_row
        if self._target.urls and not self._reader.rows.field:
            findings.itemless = sum(not page.is_item and url not in findings.held for url, page in survey.pages.items())
        survey.read_items_again(self._store, Generation.NEW)
        items = list(survey.item_urls({url for url, is_item in self._useful.items() if is_item}))
        self._store.set_item_urls(items, Generation.NEW)
        return self._new_rows if self._reader.rows.field else len(items)

    def _compare_with_last_visit(self, page: Fetched) -> None:
        old = page.old
        if old is None and self._course.is_belated(page.visit.url):
            self.findings.belated.add(page.visit.url)
        if not (
            old and old.item_url and old.result and old.reader == page.visit.reader and old.digest != page.visit.digest
        ):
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

    def _weigh_doubts(self, found: int) -> None:
        findings, last = self.findings, self._last
        if self._failures_in_a_row >= _MOST_FAILURES_IN_A_ROW:
            findings.doubt(f"it stopped after {self._failures_in_a_row:,} failures in a row")
        elif self._room <= 0 and self._course.has_more():
            findings.doubt(f"it stopped at the limit of {counted(findings.pages, 'page')}, which max_pages sets")
        elif not (found or findings.gone):
            findings.doubt("no page showed an item")
            findings.failures += Counter({"it is an empty shell": findings.shells})
        elif last and last.items - (left := found + len(findings.gone)) >= max(_MANY_ITEMS, left):
            findings.doubt(f"it found {counted(found, 'item')}, where the last crawl found {last.items:,}")
        if neglected := self._frontier.neglected():
            findings.doubt(f"it left {counted(neglected, 'URL')} of a kind that had given items, but no longer did")
        if len(findings.moved) > max(_FEW_MOVED, _SHARE_MOVED * sum(self._useful.values())):
            findings.doubt(f"{len(findings.moved):,} pages that showed an item now lead to a list")
        if self.visitor.cut_short:
            findings.doubt(f"{counted(self.visitor.cut_short, 'list')} had no end within the limit of scrolling")
        if last and findings.has_lost_sitemap and findings.listed < last.listed:
            findings.doubt("a sitemap is no longer there")
