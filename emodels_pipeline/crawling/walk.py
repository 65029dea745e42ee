"""Finding a site's URLs, in its sitemaps and its links."""

import re
from collections import deque
from collections.abc import Iterable

from lxml.html import HtmlElement

from emodels_pipeline.crawling.findings import Findings
from emodels_pipeline.crawling.frontier import Frontier, QueuedUrl, Via
from emodels_pipeline.crawling.links import is_in_frame, is_nofollow, next_link, page_links
from emodels_pipeline.crawling.reading import Fetched
from emodels_pipeline.crawling.scope import CrawlScope, LanguageFilter
from emodels_pipeline.crawling.templates import SitePage
from emodels_pipeline.crawling.urls import address_of, clean_url, on_host, shape_of, without_paging
from emodels_pipeline.crawling.visits import NOT_FOUND, Visitor, fault_of
from emodels_pipeline.document.urls import absolute_url
from emodels_pipeline.errors import EmodelsError, PageError
from emodels_pipeline.extraction.outline import outline_of
from emodels_pipeline.sources.retry import BUSY_STATUSES
from emodels_pipeline.sources.sitemaps import MAX_SITEMAP_BYTES, Sitemap, read_sitemap
from emodels_pipeline.spiders.channel import FORBIDDEN
from emodels_pipeline.terminal import say

_MOST_REMEMBERED_LINKS = 10_000
_MOST_SITEMAPS = 50_000


class SiteWalk:
    """Making one fetches the `first` page, which sets the language and the scope."""

    def __init__(self, visitor: Visitor, frontier: Frontier, findings: Findings, *, uses_sitemaps: bool) -> None:
        self._visitor, self._frontier, self._findings = visitor, frontier, findings
        url, self.language = str(visitor.target.url), LanguageFilter(visitor.target.language)
        first, answer = visitor.first_page(url)
        if translation := self.language.translation(first.document):
            first, _ = visitor.first_page(translation)
        self.language.start_at(first.document)
        if self.language.is_foreign(first.document):
            raise EmodelsError(f"{url} is not in the language {self.language.wanted}. Start at a page that is.")
        if is_nofollow(first.document) or not first.visit.may_follow:
            findings.doubt("the start page is marked nofollow, so none of its links was followed")
        if answer.crawl_delay >= 1:
            say(f"The site's robots.txt asks for {answer.crawl_delay:g} seconds between requests.")
        self.first, self._scope = first, CrawlScope(visitor.target, first.visit.final_url, self.language)
        findings.extent = "site" if self._scope.is_whole_host else "category"
        frontier.skip(first.visit.url, Via.START)
        self._guess = None if answer.sitemaps else f"{self._scope.origin}/sitemap.xml"
        self._sitemaps, self._known_sitemaps = deque[str](), set[str]()
        if uses_sitemaps:
            self._queue_sitemaps(answer.sitemaps or [str(self._guess)])
        self._detail_shapes: set[str] = set()
        self._on_item_pages: set[str] = set()

    def read_sitemaps(self) -> None:
        """Read the next ones, if the URLs from those before have run out or are pruned."""
        while self._sitemaps and not self._frontier.has_more(Via.SITEMAP):
            if sitemap := self._sitemap(url := self._sitemaps.popleft()):
                if sitemap.is_index:
                    self._queue_sitemaps(entry.url for entry in sitemap.entries)
                else:
                    self._add_listed(url, sitemap)

    def follow(self, page: Fetched, known: SitePage, row_links: Iterable[str]) -> None:
        """Take up the links of a page that has been reported to the frontier."""
        frontier, url = self._frontier, page.visit.final_url
        queued, cards = frontier.urls[page.visit.url], known.listed_urls()
        queued.has_list, kind = bool(cards), queued.kind
        if self._findings.is_comparable and self._is_belated(queued):
            self._findings.belated.add(queued.url)
        # The rows of a list have what their own pages would give.
        for link in row_links:
            frontier.skip(link)
            self._detail_shapes.add(shape_of(link))
        if not (page.visit.may_follow and (self._scope.contains(url) or kind.via in (Via.START, Via.PAGER))):
            return
        if len(self._on_item_pages) > _MOST_REMEMBERED_LINKS:
            self._on_item_pages.clear()
        seen, details = self._on_item_pages if queued.is_item_page else None, self._detail_shapes - {shape_of(url)}
        next_url = None if queued.is_item_page else self._on_site(next_link(page.document))
        for link, element in page_links(page.document, self._scope.origin, self._visitor.sessions, seen):
            is_detail = link != next_url and shape_of(link) in details
            if is_detail or not (frontier.see_link(queued, link) and self._scope.allows(link, url)):
                continue
            if link == next_url or without_paging(link) == without_paging(url):
                # The next pages of a facet stand where the facet does, and so are judged apart from a category's.
                frontier.add(link, Via.FILTER if kind.via is Via.FILTER else Via.PAGER, kind.place, queued)
            elif via := self._via(queued, url, link, element, is_card=link in cards):
                place = None if via is Via.ITEM_PAGE else outline_of(page.document).places.get(element)
                frontier.add(link, via, place and place.part, queued)
        frontier.see_next(queued, next_url or "")

    def _queue_sitemaps(self, urls: Iterable[str]) -> None:
        for written in urls:
            url = clean_url(absolute_url(written, f"{self._scope.origin}/") or "")
            if url and url not in self._known_sitemaps and len(self._known_sitemaps) < _MOST_SITEMAPS:
                self._known_sitemaps.add(url)
                self._sitemaps.append(url)

    def _sitemap(self, url: str) -> Sitemap | None:
        """Fetch one, or note why it is lost."""
        fetcher, findings = self._visitor.fetcher, self._findings
        answer = fetcher.answer(fetcher.ask(url, allow_offsite=True, download_maxsize=MAX_SITEMAP_BYTES))
        fault, status = fault_of(answer), answer.reply and answer.reply.status
        try:
            if answer.reply and not fault and (sitemap := read_sitemap(answer.reply.body)):
                if not sitemap.is_whole:
                    findings.note_fault(url, "the sitemap is cut short")
                return sitemap
        except PageError as error:
            fault = str(error).rstrip(".")
        findings.has_lost_sitemap = True
        # Sites refuse a file that they do not have in many ways, but one that fails may well have it.
        is_refused = fault == FORBIDDEN or (status and status < 500 and status not in BUSY_STATUSES)
        if fault == FORBIDDEN and url != self._guess:
            findings.doubt(f"the sitemap {url} was not read, since robots.txt forbids it")
        elif fault and fault not in NOT_FOUND and not (is_refused and url == self._guess):
            findings.note_fault(url, fault)
        return None

    def _add_listed(self, address: str, sitemap: Sitemap) -> None:
        was_missed, place = self._visitor.store.was_missed(address), re.sub(r"\d", "", address)
        for written, lastmod in sitemap.entries:
            if url := self._on_site(written):
                self._findings.listed += 1
                if self._scope.may_list(url):
                    self._frontier.add(url, Via.SITEMAP, place)
                if queued := self._frontier.urls.get(url):
                    queued.lastmod = lastmod or None
                self._visitor.note_lastmod(url, lastmod)
                if was_missed:
                    self._findings.belated.add(url)

    def _via(self, page: QueuedUrl, url: str, link: str, element: HtmlElement, *, is_card: bool) -> Via | None:
        """Say how a link stands on a page that answered at `url`, or return None if it is not to be followed."""
        if not self._scope.contains(link):
            return None if page.is_item_page or is_in_frame(element) else Via.OUTSIDE_CATEGORY
        address, own, shape = address_of(link), address_of(url), shape_of(link)
        if page.is_item_page:
            is_option = address.steps == own.steps and set(address.parameters) > set(own.parameters)
            return Via.COPY if is_option else Via.ITEM_PAGE
        # Where a parameter does the work of the path, it is in the shape.
        is_on_path = address.steps in (own.steps, without_paging(url).steps)
        if address.parameters and (shape == shape_of(url) if "?" in shape else is_on_path):
            return Via.CARD if is_card else Via.FILTER
        if page.kind.via is Via.START and "#" not in shape and (not address.parameters or "?" in shape):
            return Via.MENU
        return Via.CARD if is_card else Via.PAGE

    def _is_belated(self, queued: QueuedUrl | None) -> bool:
        """Tell whether the last crawl would have found a new page, but for a failure or a limit."""
        while queued and not self._visitor.store.get(queued.url):
            if self._visitor.store.was_missed(queued.url):
                return True
            queued = queued.parent
        return False

    def _on_site(self, written: str | None) -> str | None:
        url = written and clean_url(written, self._visitor.sessions)
        return url and on_host(url, self._scope.origin)
