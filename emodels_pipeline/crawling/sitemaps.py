"""Reading a site's sitemaps one at a time, as a crawl needs more URLs."""

from collections import deque
from collections.abc import Iterator, Sequence
from urllib.parse import urljoin

from emodels_pipeline.crawling.findings import Findings
from emodels_pipeline.crawling.urls import clean_url
from emodels_pipeline.crawling.visits import NOT_FOUND, fault_of
from emodels_pipeline.errors import PageError
from emodels_pipeline.sources.retry import BUSY_STATUSES
from emodels_pipeline.sources.sitemaps import MAX_SITEMAP_BYTES, SitemapEntry, read_sitemap
from emodels_pipeline.spiders.target import FORBIDDEN, Fetcher

_MOST_SITEMAPS = 50_000


class Sitemaps:
    """Those that robots.txt names, or else the one at the usual place."""

    def __init__(self, declared: Sequence[str], origin: str, fetcher: Fetcher, findings: Findings) -> None:
        self._fetcher, self._findings = fetcher, findings
        self._guess = None if declared else f"{origin}/sitemap.xml"
        self._waiting: deque[str] = deque()
        self._known: set[str] = set()
        for url in declared or [str(self._guess)]:
            self._add(urljoin(f"{origin}/", url) if "://" not in url else url)

    def __bool__(self) -> bool:
        return bool(self._waiting)

    def read_next(self) -> tuple[str, Iterator[SitemapEntry]]:
        """Return the next sitemap's URL, and the pages that it lists."""
        url = self._waiting.popleft()
        answer = self._fetcher.answer(self._fetcher.ask(url, any_host=True, max_bytes=MAX_SITEMAP_BYTES))
        fault, sitemap = fault_of(answer), None
        try:
            sitemap = read_sitemap(answer.reply.body) if answer.reply and not fault else None
        except PageError as error:
            fault = str(error).rstrip(".")
        if sitemap is None:
            self._note_lost(url, fault, answer.reply.status if answer.reply else None)
            return url, iter(())
        if not sitemap.is_whole:
            self._findings.note_fault(url, "the sitemap is cut short")
        if sitemap.is_index:
            for entry in sitemap.entries:
                self._add(entry.url)
        return url, sitemap.entries

    def _add(self, written: str) -> None:
        if (url := clean_url(written)) and url not in self._known and len(self._known) < _MOST_SITEMAPS:
            self._known.add(url)
            self._waiting.append(url)

    def _note_lost(self, url: str, fault: str | None, status: int | None) -> None:
        self._findings.has_lost_sitemap = True
        # Sites refuse a file that they do not have in many ways, but one that fails may well have it.
        is_refused = fault == FORBIDDEN or (status is not None and status < 500 and status not in BUSY_STATUSES)
        if not fault or fault in NOT_FOUND or (is_refused and url == self._guess):
            return
        if fault == FORBIDDEN:
            self._findings.doubt(f"the sitemap {url} was not read, since robots.txt forbids it")
        else:
            self._findings.note_fault(url, fault)
