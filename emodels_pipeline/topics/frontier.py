"""The links that a focused crawl has yet to follow, and how promising each is."""

import heapq
from collections.abc import Sequence
from itertools import count
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from w3lib.url import canonicalize_url

from emodels_pipeline.topics.relevance import Relevance
from emodels_pipeline.topics.scoring import ScoredPage
from emodels_pipeline.topics.text import words

# Encoding a link costs as much as a line of text, and an index page may have thousands.
MAX_SCORED_LINKS = 200
_MAX_LINK_WORDS = 20
# A link is promising for its own words, and for the page that it is on.
_OWN_SHARE = 0.6


class RatedLink(NamedTuple):
    url: str
    promise: float


class LinkQueue:
    """Hands out each URL once: the most promising first, and of equals the one found first."""

    def __init__(self) -> None:
        self._heap: list[tuple[float, int, str]] = []
        self._order = count()
        self._taken: set[str] = set()
        self._promises: dict[str, float] = {}

    def add(self, link: RatedLink) -> None:
        """A URL that is found again keeps its best promise."""
        key = canonicalize_url(link.url)
        if link.promise > self._promises.get(key, -1):
            self._promises[key] = link.promise
            heapq.heappush(self._heap, (-link.promise, next(self._order), link.url))

    def is_taken(self, url: str) -> bool:
        return canonicalize_url(url) in self._taken

    def mark_taken(self, url: str) -> None:
        self._taken.add(canonicalize_url(url))

    def take(self, number: int) -> list[RatedLink]:
        links: list[RatedLink] = []
        while self._heap and len(links) < number:
            promise, _, url = heapq.heappop(self._heap)
            if not self.is_taken(url):
                self.mark_taken(url)
                links.append(RatedLink(url, -promise))
        return links


def rate_links(
    links: Sequence[tuple[str, str]], page: ScoredPage, promise: float, relevance: Relevance
) -> list[RatedLink]:
    """Rate the links, each a URL and its text, of a page that was fetched for this promise."""
    # A section's index may say little itself, so it hands on some of the promise that led to it.
    inherited = 0.0 if page.other_language else max(page.score, min(promise, 1) / 2)
    in_text_first = sorted(links, key=lambda link: not link[1].strip() or link[1].strip() not in page.text)
    phrases = {link: phrase for link in in_text_first[:MAX_SCORED_LINKS] if (phrase := _phrase(*link))}
    own = dict(zip(phrases, relevance.of_phrases(list(phrases.values())), strict=True))
    return [RatedLink(link[0], _OWN_SHARE * own.get(link, 0) + (1 - _OWN_SHARE) * inherited) for link in links]


def _phrase(url: str, text: str) -> str:
    """Return a link's words. If they are as few as "Read more", its path's are added."""
    said = words(text)
    if len(said) < 3:
        path = words(unquote(urlsplit(url).path).removesuffix(".html").lower())
        plain = (word for word in path if len(word) > 2 and not any(map(str.isdigit, word)))
        said += [word for word in plain if word not in text.lower()]
    return " ".join(said[:_MAX_LINK_WORDS])
