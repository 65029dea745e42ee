"""The focused spider, which follows the links that promise most for a topic."""

import asyncio
import base64
import math
from collections.abc import AsyncIterator, Iterator, Sequence
from dataclasses import asdict
from datetime import UTC, datetime
from typing import Any
from urllib.parse import urlsplit

from scrapy import Request
from scrapy.exceptions import CloseSpider, DownloadCancelledError, DownloadTimeoutError
from scrapy.http import HtmlResponse, Response
from scrapy.linkextractors import LinkExtractor

from emodels_pipeline.config.fetch import FetchSettings, TopicSettings
from emodels_pipeline.document import Page
from emodels_pipeline.document.document import MAX_PAGE_BYTES
from emodels_pipeline.errors import PageError
from emodels_pipeline.sources import Failure
from emodels_pipeline.sources.downloads import status_fault
from emodels_pipeline.sources.fetch import REQUESTS_PER_HOST
from emodels_pipeline.spiders.polite import Forbidden, PoliteSpider
from emodels_pipeline.spiders.runner import Crawl
from emodels_pipeline.terminal import track
from emodels_pipeline.topics.frontier import Frontier, Lead, rate_links
from emodels_pipeline.topics.links import start_links
from emodels_pipeline.topics.scoring import ScoredPage, TopicScorer
from emodels_pipeline.topics.search import is_web_address
from emodels_pipeline.topics.settings import tidied
from emodels_pipeline.topics.sieve import FORBIDDEN, Outcome, Sieve, Skipped


class TopicSpider(PoliteSpider):
    """Yields an item for each link that it tries: a kept page, or why there is none.

    It works in small rounds. So each choice of links has all the scores so far, a crawl can be repeated exactly, and no
    download runs out of time while the encoder holds the processor.
    """

    name = "emodels_topic"
    custom_settings = {"COOKIES_ENABLED": False}  # noqa: RUF012 (Scrapy declares it as an instance variable)

    def __init__(self, topic: dict[str, Any], urls: Sequence[str]) -> None:
        super().__init__()
        self._topic = tidied(TopicSettings.model_validate(topic))
        self._scorer = TopicScorer(self._topic)
        self._sieve = Sieve(self._topic.threshold, self._topic.adaptive_threshold)
        self._links = LinkExtractor(unique=False)
        self._hosts = set(map(_host, urls))
        self._frontier = Frontier()
        for url in urls:
            self._frontier.add(Lead(url, math.inf))

    async def start(self) -> AsyncIterator[dict[str, Any]]:
        try:
            async for outcome in self._crawl():
                yield _as_item(outcome)
        except Exception as error:
            raise CloseSpider(f"{type(error).__name__}: {error}") from error

    async def _crawl(self) -> AsyncIterator[Outcome]:
        position, budget = 0, self._topic.max_pages
        while leads := self._frontier.take(min(REQUESTS_PER_HOST, budget)):
            replies = await asyncio.gather(*(self._download(lead.url) for lead in leads))
            budget -= sum(not isinstance(reply, Skipped) for reply in replies)
            for lead, reply in zip(leads, replies, strict=True):
                yield self._read(reply, lead, position, budget > 0) if isinstance(reply, Response) else reply
                position += 1

    def rate(self, links: Sequence[tuple[str, str]], page: ScoredPage, promise: float) -> list[Lead]:
        return rate_links(links, page, promise, self._scorer.relevance)

    async def _download(self, url: str) -> Response | Skipped | Failure:
        # Scrapy asks for English unless it is told otherwise.
        language = self._topic.language
        headers = {"Accept-Language": f"{language}, *;q=0.5"} if language else {}
        try:
            return await self.download(Request(url, headers=headers))
        except Forbidden:
            return Skipped(url, FORBIDDEN)
        except Exception as error:  # Each middleware and protocol has errors of its own.
            return Failure(url, f"{url} cannot be downloaded: {_explain(error)}.")

    def _read(self, response: Response, lead: Lead, position: int, goes_on: bool) -> Outcome:
        content_type = (response.headers.get("Content-Type") or b"").decode("latin-1")
        page = Page(response.url, response.body, content_type, response.status)
        if fault := status_fault(page):
            return Failure(lead.url, fault)
        if not isinstance(response, HtmlResponse):
            return Skipped(page.url, "not HTML")
        self._frontier.mark_taken(page.url)
        if lead.promise == math.inf:
            self._hosts.add(_host(page.url))
        try:
            scored = self._scorer.score(page)
        except PageError as error:
            return Failure(page.url, str(error))
        if goes_on and self._topic.follow != "none":
            for found in self.rate(self._new_links(response), scored, lead.promise):
                self._frontier.add(found)
        return self._sieve.sift(position, scored)

    def _new_links(self, response: HtmlResponse) -> list[tuple[str, str]]:
        links = (link for link in self._links.extract_links(response) if is_web_address(link.url) and not link.nofollow)
        allowed = (link for link in links if self._topic.follow == "any" or _host(link.url) in self._hosts)
        found = dict.fromkeys((link.url.partition("#")[0], link.text) for link in allowed)
        return [link for link in found if not self._frontier.is_taken(link[0])]


def crawl_topic(
    topic: TopicSettings, fetch: FetchSettings, spider: type[TopicSpider] = TopicSpider
) -> Iterator[Outcome]:
    """Yield what became of each link, as the crawl goes. Raises `EmodelsError` if the search or the crawl fails."""
    # A search finds the first pages, and leaves half of the budget to their links.
    searched = topic.max_pages if topic.follow == "none" else math.ceil(topic.max_pages / 2)
    links = start_links(topic, fetch, searched)
    arguments = {"topic": topic.model_dump(), "urls": [link for link in links if isinstance(link, str)]}
    # A link's fault is in its item and the spider's in its reason for closing, so the log has nothing to add.
    quiet = {"LOG_LEVEL": "CRITICAL"}
    with Crawl(f"{spider.__module__}.{spider.__name__}", arguments, fetch, settings=quiet, items=True) as crawl:
        yield from map(_from_item, track(crawl, f"Collecting {topic.name.strip()}", topic.max_pages))
    yield from (link for link in links if isinstance(link, Failure))


def topic_pages(topic: TopicSettings, fetch: FetchSettings) -> Iterator[Page | Failure]:
    """Yield the pages of a topic source, and a failure for each dead link."""
    for outcome in crawl_topic(topic, fetch):
        if not isinstance(outcome, Skipped):
            yield outcome.page if isinstance(outcome, ScoredPage) else outcome


def _host(url: str) -> str:
    return urlsplit(url).netloc.lower().removeprefix("www.")


def _explain(error: Exception) -> str:
    if isinstance(error, DownloadTimeoutError):
        return "it timed out (`timeout` under [fetch] sets the limit)"
    if isinstance(error, DownloadCancelledError):
        return f"it is larger than the limit of {MAX_PAGE_BYTES:,} bytes for a page"
    return str(error).rstrip(".") or type(error).__name__


def _as_item(outcome: Outcome) -> dict[str, Any]:
    if not isinstance(outcome, ScoredPage):
        return asdict(outcome)
    page = outcome.page
    body = base64.b64encode(page.body).decode()
    return {"url": page.url, "score": outcome.score, "text": outcome.text, "type": page.content_type, "body": body}


def _from_item(item: dict[str, Any]) -> Outcome:
    if "score" not in item:
        return Skipped(**item) if "reason" in item else Failure(**item)
    page = Page(item["url"], base64.b64decode(item["body"]), item["type"], fetched_at=datetime.now(UTC))
    return ScoredPage(page, item["text"], item["score"])
