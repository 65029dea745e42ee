"""Where a crawl's URLs come from: a file, or a site's sitemaps and links."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from emodels_pipeline.crawling.findings import Findings
from emodels_pipeline.crawling.frontier import Frontier
from emodels_pipeline.crawling.kinds import QueuedUrl
from emodels_pipeline.crawling.language import LanguageFilter, is_switch
from emodels_pipeline.crawling.links import declared_next, page_links
from emodels_pipeline.crawling.reading import Fetched
from emodels_pipeline.crawling.scope import CrawlScope, Patterns
from emodels_pipeline.crawling.sitemaps import Sitemaps
from emodels_pipeline.crawling.templates import LIST_SHARE, SitePage
from emodels_pipeline.crawling.urls import clean_url, on_host, shape_of
from emodels_pipeline.crawling.visits import Visitor
from emodels_pipeline.errors import UsageError
from emodels_pipeline.models.lists.model import next_page
from emodels_pipeline.sources import Failure
from emodels_pipeline.sources.inputs import read_urls
from emodels_pipeline.store.target_pages import PageStore

_MOST_REMEMBERED_LINKS = 10_000


def watched_urls(path: Path, patterns: Patterns) -> list[str]:
    """Read a file of URLs. A fault in it stops the crawl, which would otherwise take the lost pages for removed."""
    urls = []
    for entry in read_urls([str(path)]):
        if isinstance(entry, Failure):
            raise UsageError(entry.message)
        if (url := clean_url(entry)) is None:
            raise UsageError(f"{path}: {entry[:200]!r} is not a URL. It must start with http:// or https://.")
        urls.append(url)
    if not urls:
        raise UsageError(f"{path} lists no URLs. Write one on each line.")
    return [url for url in urls if patterns.wants_item(url)]


class Course:
    """Some URLs to ask for, and no others."""

    def __init__(self, frontier: Frontier, urls: Iterable[str] = ()) -> None:
        self.frontier = frontier
        for url in urls:
            frontier.require(url)

    def take(self, count: int) -> list[QueuedUrl]:
        return self.frontier.take_required(count)

    def follow(self, page: Fetched, known: SitePage, row_links: Sequence[str]) -> None:
        """Take up the links of a page that has been reported to the frontier."""

    def has_more(self) -> bool:
        return self.frontier.has_more()

    def is_belated(self, url: str) -> bool:
        """Tell whether the last crawl would have found a new page, but for a failure or a limit."""
        return False


class Walk(Course):
    """A site's sitemaps and links."""

    def __init__(
        self,
        frontier: Frontier,
        scope: CrawlScope,
        sitemaps: Sitemaps | None,
        visitor: Visitor,
        store: PageStore,
        findings: Findings,
        language: LanguageFilter,
    ) -> None:
        super().__init__(frontier)
        self._scope, self._sitemaps, self._visitor = scope, sitemaps, visitor
        self._store, self._findings, self._language = store, findings, language
        self._detail_shapes: set[str] = set()
        self._on_item_pages: set[str] = set()

    def take(self, count: int) -> list[QueuedUrl]:
        while self._sitemaps and self.frontier.wants_sitemap:
            self._read_sitemap(self._sitemaps)
        return self.frontier.take(count)

    def follow(self, page: Fetched, known: SitePage, row_links: Sequence[str]) -> None:
        queued, url = self.frontier[page.visit.url], page.visit.final_url
        # The rows of a list have what their own pages would give.
        for link in row_links:
            self.frontier.skip(link)
            self._detail_shapes.add(shape_of(link))
        if not page.visit.may_follow:
            return
        # Until its template is known, a page that seems an item may be a list all the same.
        cards = [teaser for teaser in known.teasers or () if teaser.is_card]
        is_confident = known.is_item and known.template.is_established
        queued.has_list = not is_confident and sum(card.share for card in cards) >= LIST_SHARE
        next_url = None if queued.is_item_page else self._next_url(page)
        if len(self._on_item_pages) > _MOST_REMEMBERED_LINKS:
            self._on_item_pages.clear()
        seen = self._on_item_pages if queued.is_item_page else None
        links = page_links(page.document, self._scope.origin, self._visitor.sessions, seen)
        if details := self._detail_shapes - {shape_of(url)}:
            links = (link for link in links if link.url == next_url or shape_of(link.url) not in details)
        listed = {card.url for card in cards if queued.has_list}
        wanted = (link for link in links if not (self._language.excludes(link.url) or is_switch(link.url, url)))
        marked = (link._replace(is_card=link.url in listed) for link in wanted)
        self.frontier.add_links(queued, url, marked, next_url, self._scope)

    def has_more(self) -> bool:
        return bool(self._sitemaps) or super().has_more()

    def is_belated(self, url: str) -> bool:
        queued: QueuedUrl | None = self.frontier[url]
        while queued and not self._store.get(queued.url):
            if self._store.was_missed(queued.url):
                return True
            queued = queued.parent
        return False

    def _next_url(self, page: Fetched) -> str | None:
        url = declared_next(page.document) or next_page(page.document)
        url = url and clean_url(url, self._visitor.sessions)
        return url and on_host(url, self._scope.origin)

    def _read_sitemap(self, sitemaps: Sitemaps) -> None:
        sitemap, entries = sitemaps.read_next()
        was_missed = self._store.was_missed(sitemap)
        for written, lastmod in entries:
            url = clean_url(written, self._visitor.sessions)
            if url := url and on_host(url, self._scope.origin):
                self._findings.listed += 1
                if self._scope.may_list(url) and not self._language.excludes(url):
                    self.frontier.add_listed(url, lastmod or None, sitemap)
                self._visitor.note_lastmod(url, lastmod)
                if was_missed:
                    self._findings.belated.add(url)
