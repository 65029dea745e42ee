"""One crawl of a target. It works in rounds: while one round of pages is read, the next is being downloaded."""

import json
import sys
from collections import deque
from collections.abc import Iterable, Iterator
from typing import Any

from emodels_pipeline.crawling.findings import Findings
from emodels_pipeline.crawling.frontier import Frontier
from emodels_pipeline.crawling.reading import BATCH_PAGES, Fetched, SiteReader, batches
from emodels_pipeline.crawling.rows import DistinctRows, same_state
from emodels_pipeline.crawling.scope import watched_urls
from emodels_pipeline.crawling.survey import Survey
from emodels_pipeline.crawling.templates import SitePage
from emodels_pipeline.crawling.visits import SAYS_GONE, Arrival, Visitor
from emodels_pipeline.crawling.walk import SiteWalk
from emodels_pipeline.crawling.walls import MOVED, UNREAD, WallFinder, stated_absence
from emodels_pipeline.errors import EmodelsError
from emodels_pipeline.sources.rendering import is_empty_shell
from emodels_pipeline.spiders.channel import FORBIDDEN
from emodels_pipeline.spiders.target import Fetcher
from emodels_pipeline.store.extracted import Extraction
from emodels_pipeline.store.target_pages import Generation, PageStore
from emodels_pipeline.terminal import counted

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

    def __init__(self, reader: SiteReader, store: PageStore, fetcher: Fetcher, last: Extraction | None) -> None:
        self._target, self._reader, self._store, self._last = reader.target, reader, store, last
        self.findings = Findings(is_comparable=last is not None)
        self._useful = store.useful_urls()
        self._item_urls = [url for url, is_item in self._useful.items() if is_item]
        self._visitor = Visitor(reader.target, fetcher, store, last.trust if last else {})
        self._frontier, self._survey, self._rows = Frontier(self._useful), Survey(reader), DistinctRows()
        self._walk: SiteWalk | None = None
        self._shells: list[str] = []
        self._failures_in_a_row = 0
        self._has_given_up = False

    def __iter__(self) -> Iterator[str]:
        findings, is_list = self.findings, bool(self._reader.rows.field)
        if self._target.urls:
            self._frontier.require(watched_urls(self._target))
        else:
            self._walk = SiteWalk(self._visitor, self._frontier, findings, uses_sitemaps=not is_list)
            self._survey.sessions = self._visitor.sessions
            yield from self._take_in(self._reader.read([self._walk.first]))
            if not findings.pages:
                cause = next(iter(findings.failed.values()), SAYS_GONE)
                raise EmodelsError(f"{self._target.url} cannot be read: {cause}.")
        yield from self._rounds()
        found, unread = self._settle()
        self._weigh_doubts(found)
        if self._last and self._walk and not (findings.proves_absence or is_list):
            # A crawl with gaps cannot say that an item is no longer listed, but its own page can say that it is gone.
            self._frontier.require(self._item_urls)
            yield from self._rounds()
            _, unread = self._settle()
        self._warn(unread)

    def report(self) -> dict[str, Any]:
        """Return its part of an `Extraction`."""
        pruned, trust = len(self._frontier.waiting()), self._visitor.freshness.trust
        return self.findings.report() | {"starved": pruned, "trust": trust, "templates": self._survey.summaries()}

    def save_pages(self, kept: set[str]) -> None:
        """End the crawl. The stored pages at the `kept` URLs stay, since their items do."""
        missed = set(self.findings.failed)
        if not self.findings.proves_absence:
            lists = self._useful.keys() - self._item_urls - self.findings.gone
            kept = kept | {url for url in lists if not self._store.get(url, Generation.NEW)}
            missed.update(queued.url for queued in self._frontier.waiting())
        self._store.end_crawl(kept, (url for url, one in self._frontier.urls.items() if one.is_productive), missed)

    @property
    def _room(self) -> int:
        """How many more pages may be asked for."""
        limit = 0 if self._failures_in_a_row >= _MOST_FAILURES_IN_A_ROW else self._target.max_pages
        return sys.maxsize if limit is None else limit - self.findings.pages - len(self._frontier.in_flight)

    def _has_more(self) -> bool:
        if self._walk:
            self._walk.read_sitemaps()
        return self._frontier.has_more()

    def _rounds(self) -> Iterator[str]:
        while self._room > 0:
            for pages in self._reader.read_ahead(self._batches()):
                yield from self._take_in(pages)
            if not self._has_more():
                # Nothing is left to ask for, unless the templates' verdicts find more.
                self._survey.judge()
                self._report_items(self._survey.pages.values())
                self._frontier.revive(self._survey.item_index())
                if not self._has_more():
                    return

    def _batches(self) -> Iterator[list[Fetched]]:
        """Download, until the frontier has no more URLs or must first hear of the pages that are being read."""
        rounds: deque[dict[str, Arrival]] = deque()
        while self._failures_in_a_row < _MOST_FAILURES_IN_A_ROW:
            room = min(BATCH_PAGES, self._room) if len(rounds) < _ROUNDS_AT_ONCE else 0
            if room > 0 and self._has_more() and (taken := self._frontier.take(room)):
                rounds.append({queued.url: self._visitor.order(queued.url, queued.lastmod) for queued in taken})
            elif rounds:
                yield from batches(self._arrivals(rounds.popleft()))
            else:
                return
        # The URLs in `rounds` stay in flight, so the pages that are still being read must not let the crawl go on.
        self._has_given_up = True

    def _arrivals(self, orders: dict[str, Arrival]) -> Iterator[Fetched]:
        for url, arrival in orders.items():
            if isinstance(page := arrival(), str):
                self._note_fault(url, page)
            else:
                yield page

    def _take_in(self, pages: list[Fetched]) -> Iterator[str]:
        self.findings.unchanged += sum(page.old is not None and page.old.digest == page.visit.digest for page in pages)
        accepted = list(filter(self._admit, self._visitor.rendered_where_better(pages, self._reader)))
        surveyed = [self._survey.add(page) for page in accepted]
        has_judged = self._survey.judge(only_if_due=True)
        for page, known in zip(accepted, surveyed, strict=True):
            self._accept(page, known)
        if has_judged:
            self._report_items(self._survey.pages.values())
        self._store.flush()
        return (page.visit.url for page in pages)

    def _admit(self, page: Fetched) -> bool:
        """Tell whether a page is one of the site's in the crawl's language, and note why if it is not."""
        url = page.visit.url
        if page.error:
            self._note_fault(url, page.error.replace(f"The page {page.visit.final_url}", "it").rstrip("."))
        elif not page.seems_item and (absence := stated_absence(page.document)):
            self._note_fault(url, absence)
        elif self._walk and self._walk.language.is_foreign(page.document):
            warning = "came in another language, and gave no row. Use --language all to keep them"
            self.findings.warnings[warning] += not self._walk.language.excludes(page.visit.final_url)
            self._frontier.report(self._frontier.urls[url])
        else:
            return True
        return False

    def _accept(self, page: Fetched, known: SitePage) -> None:
        visit = page.visit
        self.findings.pages += 1
        if not self._has_given_up:
            self._failures_in_a_row = 0
        if not page.seems_item and self._target.render == "never" and is_empty_shell(page.document):
            self._shells.append(visit.url)
        self._store.put(visit, page.document.page, Generation.NEW)
        if visit.final_url != visit.url:
            self._frontier.skip(visit.final_url)
        is_list = page.line and self._reader.rows.field
        rows = self._reader.rows.split(visit.final_url, page.line["item"], page.line["evidence"]) if is_list else []
        self._frontier.report(self._frontier.urls[visit.url], len(list(self._rows.of(rows))))
        self._report_items([known])
        if self._walk:
            self._walk.follow(page, known, [row.url for row in rows if row.item.get("url") == row.url])
        self._check_validators(page)

    def _report_items(self, pages: Iterable[SitePage]) -> None:
        """Tell the frontier of the pages whose templates show items."""
        for page in pages:
            queued = self._frontier.urls[page.url]
            if not (page.is_item and page.sighting):
                queued.item = None
            elif queued.item is None:
                self._frontier.report_item(queued, page.sighting)

    def _check_validators(self, page: Fetched) -> None:
        """If an item has changed though a validator has not, ask again for the pages that were spared on its word."""
        old, visit = page.old, page.visit
        if not (old and old.item_url and old.result and page.line and old.reader == visit.reader):
            return
        if old.digest != visit.digest and not same_state(json.loads(old.result)["item"], page.line["item"]):
            for url in self._visitor.freshness.see_change(old, visit):
                self._frontier.urls[url].is_taken = False
                self._frontier.require([url])
                self.findings.pages -= 1
                self.findings.unchanged -= 1

    def _settle(self) -> tuple[int, list[str]]:
        """Decide for good which pages are items or walls. Return the number of items, and the pages that lack one."""
        findings, survey, in_a_row, unread = self.findings, self._survey, self._failures_in_a_row, []
        survey.judge(is_final=True)
        for url, absence in WallFinder(survey, self._frontier, self._store).absences():
            if absence == MOVED:
                findings.moved.add(url)
            elif absence != UNREAD:
                self._note_fault(url, absence)
                self._store.drop(url, Generation.NEW)
                del survey.pages[url]
                findings.pages -= 1
            elif self._last and self._useful.get(url):
                findings.held.add(url)
            else:
                unread.append(url)
        self._failures_in_a_row = in_a_row
        items = survey.settle(self._store, Generation.NEW, set(self._item_urls))
        return len(self._rows.keys) if self._reader.rows.field else items, unread

    def _note_fault(self, url: str, fault: str) -> None:
        findings, is_useful = self.findings, url in self._useful
        is_harmless = not is_useful and bool(self._store.get(url) or self._store.was_missed(url))
        findings.note_fault(url, fault, is_harmless=is_harmless)
        if url in findings.failed:
            self._failures_in_a_row += 1
            self._frontier.report_failure(self._frontier.urls[url])
            return
        self._frontier.report(self._frontier.urls[url])
        if is_useful and fault == FORBIDDEN:
            findings.doubt("robots.txt now forbids pages that had items")
        elif is_useful and not self._useful[url]:
            findings.doubt("a page that led to items is linked to, but is not there")

    def _weigh_doubts(self, found: int) -> None:
        findings, last = self.findings, self._last
        if self._failures_in_a_row >= _MOST_FAILURES_IN_A_ROW:
            findings.doubt(f"it stopped after {self._failures_in_a_row:,} failures in a row")
        elif self._room <= 0 and self._has_more():
            findings.doubt(f"it stopped at the limit of {counted(findings.pages, 'page')}, which max_pages sets")
        elif not (found or findings.gone):
            findings.doubt("no page showed an item")
            findings.failed |= dict.fromkeys(self._shells, "it is an empty shell")
        elif last and last.items - (left := found + len(findings.gone)) >= max(_MANY_ITEMS, left):
            findings.doubt(f"it found {counted(found, 'item')}, where the last crawl found {last.items:,}")
        if neglected := self._frontier.neglected():
            findings.doubt(f"it left {counted(neglected, 'URL')} of a kind that had given items, but no longer did")
        if len(findings.moved) > max(_FEW_MOVED, _SHARE_MOVED * len(self._item_urls)):
            findings.doubt(f"{len(findings.moved):,} pages that showed an item now lead to a list")
        if self._visitor.cut_short:
            findings.doubt(f"{counted(self._visitor.cut_short, 'list')} had no end within the limit of scrolling")
        if last and findings.has_lost_sitemap and findings.listed < last.listed:
            findings.doubt("a sitemap is no longer there")

    def _warn(self, unread: list[str]) -> None:
        warnings, held = self.findings.warnings, self.findings.held
        if self._walk and unread:
            warnings[f"showed no item, though others at such URLs do. One is {min(unread)}"] = len(unread)
        elif not (self._walk or self._reader.rows.field):
            itemless = {url for url, page in self._survey.pages.items() if not page.is_item}
            warnings["on the list showed no item"] = len(itemless - held)
        warnings["still showed an item that could not be read, which stays as it was"] = len(held)
        warnings["came as an empty shell that scripts fill in. Try --render auto"] = len(self._shells)
