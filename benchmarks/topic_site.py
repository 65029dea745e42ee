"""A generated site with mixed topics, and the breadth-first spider that the focused one is compared with."""

import random
from collections import Counter
from collections.abc import Mapping, Sequence
from html import escape

from emodels_pipeline.config.fetch import FetchSettings, TopicSettings
from emodels_pipeline.topics.crawl import TopicCrawl
from emodels_pipeline.topics.scoring import ScoredPage
from tests.mockserver import MockServer

LINKS_PER_PAGE = 10
RELATED_LINKS = 3
HEADLINE_WORDS = 8


class BreadthFirstCrawl(TopicCrawl):
    def rate(self, links: Sequence[tuple[str, str]], page: ScoredPage, promise: float) -> list[float]:
        return [0.0] * len(links)


class Site:
    """A page for each sentence, with two more on its topic. Some links are to its topic, the others to any page."""

    def __init__(self, rows: Sequence[Mapping[str, str]], headlines: bool) -> None:
        chance = random.Random(0)
        self._topics = {f"/{number}": row["topic"] for number, row in enumerate(rows)}
        texts = {path: escape(row["text"]) for path, row in zip(self._topics, rows, strict=True)}
        labels = {
            path: " ".join(text.split()[:HEADLINE_WORDS]) if headlines else "More" for path, text in texts.items()
        }

        def page(paragraphs: list[str], links: list[str]) -> str:
            anchors = "".join(f'<li><a href="{path}">{labels[path]}</a></li>' for path in links)
            return f"<article><p>{'</p><p>'.join(paragraphs)}</p></article><nav><ul>{anchors}</ul></nav>"

        self._routes = {"/": page(["Welcome."], chance.sample(list(texts), LINKS_PER_PAGE))}
        for path, topic in self._topics.items():
            related = [other for other in texts if self._topics[other] == topic and other != path]
            links = chance.sample(related, RELATED_LINKS) + chance.sample(list(texts), LINKS_PER_PAGE - RELATED_LINKS)
            chance.shuffle(links)
            self._routes[path] = page([texts[other] for other in (path, *chance.sample(related, 2))], links)

    def crawl(self, topic: str, budget: int, kind: type[TopicCrawl]) -> tuple[Counter[str], Counter[str]]:
        """Return how many pages of each true topic the spider fetched, and how many it kept."""
        with MockServer(self._routes) as server:
            settings = TopicSettings(name=topic, start_urls=[server.url()], max_pages=budget)
            outcomes = list(kind(settings, FetchSettings()).outcomes())
        kept = [
            outcome.page.url.removeprefix(server.url("")) for outcome in outcomes if isinstance(outcome, ScoredPage)
        ]
        return self._count([request.path for request in server.requests]), self._count(kept)

    def _count(self, paths: Sequence[str]) -> Counter[str]:
        return Counter(self._topics[path] for path in paths if path in self._topics)
