"""The settings of downloads, and of the services that pages come from."""

from datetime import date
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field

from emodels_pipeline.config.section import Section, Texts, inputs_beside_settings

# Three times slower, but the smaller one hardly reads Kannada or Tamil.
TOPIC_ENCODER = "sentence-transformers/paraphrase-multilingual-mpnet-base-v2"

RenderMode = Literal["never", "auto", "always"]


class FetchSettings(Section):
    """How pages are downloaded."""

    user_agent: str = "emodels-pipeline"
    headers: dict[str, str] = {}
    proxy: str | None = None
    delay: float = Field(default=0.0, ge=0)
    timeout: float = Field(default=30.0, gt=0)

    def for_services(self, **changes: float) -> Self:
        """Return the settings for a search or an archive, less the headers: they may hold a site's credentials."""
        named = {name.lower(): value for name, value in self.headers.items()}
        return self.model_copy(
            update={"headers": {}, "user_agent": named.get("user-agent", self.user_agent), **changes}
        )


class CommonCrawlService(Section):
    """Where Common Crawl's servers are, and how gently they are asked."""

    index_url: str = "https://index.commoncrawl.org/"
    data_url: str = "https://data.commoncrawl.org/"
    max_retry: int = Field(default=30, ge=0)
    sleep_base: float = Field(default=1.3, gt=0, le=120)
    max_requests_per_second: float = Field(default=10, gt=0)


class CommonCrawlSettings(CommonCrawlService):
    """A query of Common Crawl's index."""

    urls: Texts
    match_type: Literal["exact", "prefix", "host", "domain"] = "prefix"
    since: date | None = None
    to: date | None = None
    limit: int | None = Field(default=None, gt=0)
    crawls: Texts = []


class TopicSettings(Section):
    """A focused crawl for pages about a topic."""

    name: str
    language: str | None = None
    examples: Texts = []
    encoder: str = TOPIC_ENCODER
    remove_english: bool = False
    per_word: bool = False
    start_urls: Annotated[Texts, AfterValidator(inputs_beside_settings)] = []
    search_url: str | None = None
    follow: Literal["none", "host", "any"] = "host"
    max_pages: int = Field(default=100, gt=0)
    threshold: float = Field(default=0.25, ge=-1, le=1)
    adaptive_threshold: bool = False
