"""The focused crawl, which follows the links that promise most for a topic."""

import heapq
import math
from collections.abc import Iterator, Sequence
from itertools import starmap, tee
from operator import itemgetter
from urllib.parse import unquote, urlsplit

from scrapy.http import HtmlResponse
from scrapy.linkextractors import LinkExtractor
from w3lib.url import canonicalize_url

from emodels_pipeline.config.fetch import FetchSettings, SiteAccess, TopicSettings
from emodels_pipeline.document import Page
from emodels_pipeline.errors import EmodelsError, split_userinfo
from emodels_pipeline.sources import Failure
from emodels_pipeline.sources.downloads import status_fault
from emodels_pipeline.sources.fetch import REQUESTS_PER_HOST
from emodels_pipeline.sources.inputs import read_urls
from emodels_pipeline.spiders.channel import FORBIDDEN, FetchResult
from emodels_pipeline.spiders.logout import is_logout_url
from emodels_pipeline.spiders.target import Fetcher, start_fetcher
from emodels_pipeline.terminal import say, track
from emodels_pipeline.topics.scoring import ScoredPage, TopicScorer
from emodels_pipeline.topics.search import WIKIPEDIA, is_web_address, search_links
from emodels_pipeline.topics.sieve import Outcome, Sieve, SkippedLink
from emodels_pipeline.topics.text import words

# Encoding a link costs as much as a line of text, and an index page may have thousands.
_MAX_SCORED_LINKS = 200
_MAX_LINK_WORDS = 20
# A link is promising for its own words, and for the page that it is on.
_OWN_SHARE = 0.6
_FORBIDDEN = "forbidden by robots.txt"
# A link's fault is in its outcome, so the log has nothing to add.
_ACCESS = SiteAccess(settings={"COOKIES_ENABLED": False, "LOG_LEVEL": "CRITICAL"})


class TopicCrawl:
    """It works in small rounds, so each choice of links has all the scores so far and a crawl can be repeated."""

    def __init__(self, topic: TopicSettings, fetch: FetchSettings) -> None:
        self._scorer = TopicScorer(topic)
        self._topic, self._fetch, self._budget = self._scorer.topic, fetch, topic.max_pages
        # Each link that waits and its promise, and those that were taken, by their canonical URLs.
        self._queue: dict[str, tuple[str, float]] = {}
        self._taken: set[str] = set()
        self._hosts: set[str] = set()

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

    def rate(self, links: Sequence[tuple[str, str]], page: ScoredPage, promise: float) -> list[float]:
        """Return the promise of each link, a URL and its text, of a page that was fetched for this promise."""
        # A section's index may say little itself, so it hands on some of the promise that led to it.
        inherited = 0.0 if page.other_language else max(page.score, min(promise, 1) / 2)
        in_text_first = sorted(links, key=lambda link: not link[1].strip() or link[1].strip() not in page.text)
        phrases = {link: phrase for link in in_text_first[:_MAX_SCORED_LINKS] if (phrase := _phrase(*link))}
        own = dict(zip(phrases, self._scorer.relevance.of_phrases(list(phrases.values())), strict=True))
        return [_OWN_SHARE * own.get(link, 0) + (1 - _OWN_SHARE) * inherited for link in links]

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
                self._take(link, math.inf)
        waiting = [(link, math.inf) for link in starts]
        while size := min(REQUESTS_PER_HOST, self._budget):
            best = () if waiting else heapq.nlargest(size, self._queue.values(), key=itemgetter(1))
            links, waiting = [*waiting[:size], *starmap(self._take, best)], waiting[size:]
            if not links:
                return
            tickets = {link: fetcher.ask(link) for link, _ in links if isinstance(link, str)}
            for link, promise in links:
                page = link if isinstance(link, Failure) else _page_of(link, fetcher.answer(tickets[link]))
                self._budget -= not (isinstance(page, SkippedLink) and page.reason == _FORBIDDEN)
                yield promise, page

    def _take(self, url: str, promise: float) -> tuple[str, float]:
        self._taken.add(key := canonicalize_url(url))
        self._queue.pop(key, None)
        if promise == math.inf:
            self._hosts.add(_host(url))
        return url, promise

    def _follow(self, scored: ScoredPage, promise: float) -> None:
        page = scored.page
        self._take(page.url, promise)
        if self._topic.follow == "none" or not self._budget:
            return
        response = HtmlResponse(page.url, headers={"Content-Type": page.content_type}, body=page.body)
        found = LinkExtractor(unique=False).extract_links(response)
        distinct = dict.fromkeys((link.url.partition("#")[0], link.text) for link in found if not link.nofollow)
        links = [link for link in distinct if self._is_wanted(link[0])]
        for (url, _), own in zip(links, self.rate(links, scored, promise), strict=True):
            # A URL that is found again keeps its best promise.
            key = canonicalize_url(url)
            self._queue[key] = max(self._queue.get(key, (url, own)), (url, own), key=itemgetter(1))

    def _is_wanted(self, url: str) -> bool:
        if not is_web_address(url) or is_logout_url(url) or canonicalize_url(url) in self._taken:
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


def _phrase(url: str, text: str) -> str:
    """Return a link's words. If they are as few as "Read more", its path's are added."""
    said = words(text)
    if len(said) < 3:
        path = words(unquote(urlsplit(url).path).removesuffix(".html").lower())
        plain = (word for word in path if len(word) > 2 and not any(map(str.isdigit, word)))
        said += [word for word in plain if word not in text.lower()]
    return " ".join(said[:_MAX_LINK_WORDS])


def _host(url: str) -> str:
    return urlsplit(url).netloc.lower().removeprefix("www.")
