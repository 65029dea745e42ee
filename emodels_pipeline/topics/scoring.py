"""From a topic's settings and a page to the page's text and score."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TypeVar

from emodels_pipeline.config.fetch import TopicSettings
from emodels_pipeline.document import Document, Page
from emodels_pipeline.errors import PageError, UsageError
from emodels_pipeline.processes import ahead, in_processes
from emodels_pipeline.sources import Failure
from emodels_pipeline.terminal import say
from emodels_pipeline.topics.language import is_recognised, language_code, other_language, without_english
from emodels_pipeline.topics.relevance import Relevance
from emodels_pipeline.topics.text import main_text, words

T = TypeVar("T")

# Pages differ much in length, so the others need work while one worker has a long page.
_PAGES_AHEAD_PER_WORKER = 4


def topic_settings(name: str, **values: object) -> TopicSettings:
    """Take a command's or a function's arguments, of which None stands for the default."""
    given = {key: value for key, value in values.items() if value is not None}
    return TopicSettings.checked({"name": name, **given})


@dataclass(frozen=True)
class ScoredPage:
    """A page and its main text. One in another language than was asked for names it, and has the score 0."""

    page: Page
    text: str
    score: float
    other_language: str | None = None


class TopicScorer:
    """Scores pages for one `topic`, whose name is trimmed and whose language is a bare code."""

    def __init__(self, topic: TopicSettings) -> None:
        language = language_code(topic.language) if topic.language else None
        if not words(topic.name):
            raise UsageError("The topic is empty. Name it in a word or a few, such as 'cricket'.")
        if topic.remove_english and language == "en":
            raise UsageError("Removing English would leave nothing of pages in English. Give another language.")
        if language and not is_recognised(language):
            say(f"The language {language!r} cannot be told from others, so no page is left out for its language.")
        self.topic = topic.model_copy(update={"name": topic.name.strip(), "language": language})
        self.relevance = Relevance(self.topic.name, list(filter(words, topic.examples)), topic.encoder)

    def score(self, page: Page) -> ScoredPage:
        """Raises `PageError` if the page cannot be read."""
        text = main_text(Document(page))
        if self.topic.remove_english:
            text = without_english(text)
        if self.topic.language and (language := other_language(text, self.topic.language)):
            return ScoredPage(page, text, 0.0, language)
        score = self.relevance.per_word(text) if self.topic.per_word else self.relevance.of_text(text)
        # Further digits vary with the batch in which a passage is encoded.
        return ScoredPage(page, text, round(score, 4))

    def score_many(self, pages: Iterable[Page | T], workers: int = 1) -> Iterator[ScoredPage | Failure | T]:
        """Yield an answer for each page, in order. What is not a page, such as a `Failure`, is passed on."""
        if workers < 1:
            raise UsageError(f"The number of workers must be at least 1, not {workers}.")
        if workers == 1:
            yield from (self._try(page) for page in pages)
            return
        with in_processes(self._try, workers) as start:
            started = ((page, start(page)) for page in pages)
            yield from (answer.result() for _, answer in ahead(started, _PAGES_AHEAD_PER_WORKER * workers))

    def _try(self, page: Page | T) -> ScoredPage | Failure | T:
        if not isinstance(page, Page):
            return page
        try:
            return self.score(page)
        except PageError as error:
            return Failure(page.url, str(error))
