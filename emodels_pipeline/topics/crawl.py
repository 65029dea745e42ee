"""The focused crawl, which follows the links that promise most for a topic."""

import math
from collections.abc import Iterator, Sequence
from itertools import tee
from urllib.parse import urlsplit

from scrapy.http import HtmlResponse
from scrapy.linkextractors import LinkExtractor

from emodels_pipeline.config.fetch import FetchSettings, SiteAccess, TopicSettings
from emodels_pipeline.document import Page
from emodels_pipeline.errors import EmodelsError, split_userinfo
from emodels_pipeline.sources import Failure
from emodels_pipeline.sources.downloads import status_fault
from emodels_pipeline.sources.fetch import REQUESTS_PER_HOST
from emodels_pipeline.sources.inputs import read_urls
from emodels_pipeline.spiders.logout import is_logout_url
from emodels_pipeline.spiders.target import FORBIDDEN, Fetcher, FetchResult, start_fetcher
from emodels_pipeline.terminal import say, track
from emodels_pipeline.topics.frontier import LinkQueue, RatedLink, rate_links
from emodels_pipeline.topics.scoring import ScoredPage, TopicScorer, tidied
from emodels_pipeline.topics.search import WIKIPEDIA, is_web_address, search_links
from emodels_pipeline.topics.sieve import Outcome, Sieve, SkippedLink

_FORBIDDEN = "forbidden by robots.txt"
# A link's fault is in its outcome, so the log has nothing to add.
_ACCESS = SiteAccess(settings={"COOKIES_ENABLED": False, "LOG_LEVEL": "CRITICAL"})


class TopicCrawl:
    """It works in small rounds, so each choice of links has all the scores so far and a crawl can be repeated."""

    def __init__(self, topic: TopicSettings, fetch: FetchSettings) -> None:
        self._topic, self._fetch = tidied(topic), fetch
        self._scorer = TopicScorer(topic)
        self._queue = LinkQueue()
        self._hosts: set[str] = set()
        self._budget = topic.max_pages

    def outcomes(self, workers: int = 1) -> Iterator[Outcome]:
        """Yield what became of each link, as the crawl goes. Raises `EmodelsError` if the search or the crawl fails."""
        topic = self._topic
        own = [_checked(link) for link in read_urls(topic.start_urls)]
        starts = self._with_search(own)
        sieve = Sieve(topic.threshold, topic.adaptive_threshold)
        # Scrapy asks for English unless it is told otherwise.
        fetch = self._fetch.with_headers({"Accept-Language": f"{topic.language}, *;q=0.5"} if topic.language else {})
        with start_fetcher(fetch, [link for link in own if isinstance(link, str)], _ACCESS) as fetcher:
            downloads, twins = tee(self._downloads(fetcher, starts))
            scores = self._scorer.score_many((page for _, page in twins), workers)
            pairs = track(zip(scores, downloads, strict=True), f"Collecting {topic.name}", topic.max_pages)
            for position, (outcome, (promise, _)) in enumerate(pairs):
                if isinstance(outcome, ScoredPage):
                    self._follow(outcome, promise)
                yield sieve.sift(position, outcome) if isinstance(outcome, ScoredPage) else outcome

    def rate(self, links: Sequence[tuple[str, str]], page: ScoredPage, promise: float) -> list[RatedLink]:
        return rate_links(links, page, promise, self._scorer.relevance)

    def _with_search(self, own: Sequence[str | Failure]) -> list[str | Failure]:
        """With no links of the topic's own and no search, Wikipedia is searched."""
        topic = self._topic
        links = [split_userinfo(link)[0] if isinstance(link, str) else link for link in own]
        if topic.search_url or not topic.start_urls:
            # A search leaves half of the budget to the links of the pages that it finds.
            limit = topic.max_pages if topic.follow == "none" else math.ceil(topic.max_pages / 2)
            links += search_links(topic.name, topic.language, topic.search_url or WIKIPEDIA, limit, self._fetch)
        if not (links := list(dict.fromkeys(links))):
            raise EmodelsError(f"There are no links to start from for {topic.name!r}. Give other words, or URLs.")
        if len(links) > topic.max_pages:
            say(f"There are {len(links)} links to start from, but the limit is {topic.max_pages}. The rest are left.")
        return links

    def _downloads(
        self, fetcher: Fetcher, starts: Sequence[str | Failure]
    ) -> Iterator[tuple[float, Page | SkippedLink | Failure]]:
        """Yield each link's promise and its page: the start links in their order, and then the best of the others."""
        for link in starts:
            if isinstance(link, str):
                self._queue.mark_taken(link)
                self._hosts.add(_host(link))
        waiting: Sequence[tuple[str | Failure, float]] = [(link, math.inf) for link in starts]
        while size := min(REQUESTS_PER_HOST, self._budget):
            links, waiting = waiting[:size] or self._queue.take(size), waiting[size:]
            if not links:
                return
            tickets = {link: fetcher.ask(link) for link, _ in links if isinstance(link, str)}
            for link, promise in links:
                page = link if isinstance(link, Failure) else _page_of(link, fetcher.answer(tickets[link]))
                self._budget -= not (isinstance(page, SkippedLink) and page.reason == _FORBIDDEN)
                yield promise, page

    def _follow(self, scored: ScoredPage, promise: float) -> None:
        page = scored.page
        self._queue.mark_taken(page.url)
        if promise == math.inf:
            self._hosts.add(_host(page.url))
        if self._topic.follow == "none" or not self._budget:
            return
        response = HtmlResponse(page.url, headers={"Content-Type": page.content_type}, body=page.body)
        found = LinkExtractor(unique=False).extract_links(response)
        links = dict.fromkeys((link.url.partition("#")[0], link.text) for link in found if not link.nofollow)
        for link in self.rate([link for link in links if self._is_wanted(link[0])], scored, promise):
            self._queue.add(link)

    def _is_wanted(self, url: str) -> bool:
        if not is_web_address(url) or is_logout_url(url) or self._queue.is_taken(url):
            return False
        return self._topic.follow == "any" or _host(url) in self._hosts


def topic_pages(topic: TopicSettings, fetch: FetchSettings) -> Iterator[Page | Failure]:
    """Yield the pages of a topic source, and a failure for each dead link."""
    for outcome in TopicCrawl(topic, fetch).outcomes():
        if not isinstance(outcome, SkippedLink):
            yield outcome.page if isinstance(outcome, ScoredPage) else outcome


def _checked(link: str | Failure) -> str | Failure:
    if isinstance(link, Failure) or is_web_address(link):
        return link
    return Failure(link, f"{link[:200]!r} is not a URL. Write it as https://host/path.")


def _page_of(url: str, answer: FetchResult) -> Page | SkippedLink | Failure:
    if answer.fault == FORBIDDEN:
        return SkippedLink(url, _FORBIDDEN)
    if not answer.reply:
        return Failure(url, f"{url} cannot be downloaded: {answer.fault}.")
    if fault := status_fault(answer.reply.page):
        return Failure(url, fault)
    return answer.reply.page if answer.is_html else SkippedLink(answer.reply.url, "not HTML")


def _host(url: str) -> str:
    return urlsplit(url).netloc.lower().removeprefix("www.")
