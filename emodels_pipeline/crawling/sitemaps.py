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
from emodels_pipeline.spiders.channel import FORBIDDEN
from emodels_pipeline.spiders.target import Fetcher

_MOST_SITEMAPS = 50_000


def read_sitemaps(
    declared: Sequence[str], origin: str, fetcher: Fetcher, findings: Findings
) -> Iterator[tuple[str, Iterator[SitemapEntry]]]:
    """Yield the URL and the pages of those that robots.txt names, or else of the one at the usual place."""
    waiting = deque(url if "://" in url else urljoin(f"{origin}/", url) for url in declared or ["sitemap.xml"])
    known: set[str] = set()
    while waiting and len(known) < _MOST_SITEMAPS:
        if not (url := clean_url(waiting.popleft())) or url in known:
            continue
        known.add(url)
        answer = fetcher.answer(fetcher.ask(url, allow_offsite=True, download_maxsize=MAX_SITEMAP_BYTES))
        fault, sitemap, status = fault_of(answer), None, answer.reply and answer.reply.status
        try:
            sitemap = read_sitemap(answer.reply.body) if answer.reply and not fault else None
        except PageError as error:
            fault = str(error).rstrip(".")
        findings.has_lost_sitemap |= sitemap is None
        # Sites refuse a file that they do not have in many ways, but one that fails may well have it.
        is_refused = fault == FORBIDDEN or (status and status < 500 and status not in BUSY_STATUSES)
        is_missing = fault in NOT_FOUND or (is_refused and not declared and len(known) == 1)
        if fault == FORBIDDEN and not is_missing:
            findings.doubt(f"the sitemap {url} was not read, since robots.txt forbids it")
        elif (fault and not is_missing) or (sitemap and not sitemap.is_whole):
            findings.note_fault(url, fault or "the sitemap is cut short")
        if sitemap and sitemap.is_index:
            waiting.extend(entry.url for entry in sitemap.entries)
        elif sitemap:
            yield url, sitemap.entries
