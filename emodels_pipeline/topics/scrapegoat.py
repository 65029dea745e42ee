"""Scrapegoat's two functions, with its arguments and files. Their `settings` are those of `TopicSettings`."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from emodels_pipeline.config.settings import load_settings
from emodels_pipeline.errors import EmodelsError, PageError
from emodels_pipeline.sources import Failure, read_pages
from emodels_pipeline.terminal import say
from emodels_pipeline.topics.crawl import TopicCrawl
from emodels_pipeline.topics.folder import save_texts
from emodels_pipeline.topics.language import language_code
from emodels_pipeline.topics.scoring import TopicScorer, topic_settings


def getLinkData(url: str, topic: str, language: str = "en", **settings: object) -> tuple[str, np.float64] | None:
    """Return a page's main text and its score, whatever its language. On a failure, say why and return None."""
    try:
        language_code(language)
        page = next(read_pages([url], load_settings().fetch), Failure(url, f"{url} holds no page."))
        if isinstance(page, Failure):
            raise PageError(page.message)
        scored = TopicScorer(topic_settings(topic, **settings)).score(page)
    except EmodelsError as error:
        say(f"Error: {error}")
        return None
    return scored.text, np.float64(scored.score)


def generateData(
    topic: str,
    language: str = "en",
    folder_path: str | Path | None = None,
    adaptive_threshold: bool = True,
    threshold: float = 0.25,
    n_links: int = 100,
    *,
    links: Sequence[str] = (),
    workers: int = 1,
    **settings: object,
) -> None:
    """Score up to `n_links` pages, and save the texts that are above the threshold as numbered files."""
    settings |= {"language": language, "adaptive_threshold": adaptive_threshold, "threshold": threshold}
    checked = topic_settings(topic, max_pages=n_links, follow="none", start_urls=links, **settings)
    outcomes = TopicCrawl(checked, load_settings().fetch).outcomes(workers)
    for outcome in save_texts(outcomes, Path(folder_path or "data").expanduser()):
        if isinstance(outcome, Failure):
            say(outcome.message)
