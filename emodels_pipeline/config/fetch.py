"""The settings of downloads, and of the services that pages come from."""

import os
import re
from datetime import date, datetime
from typing import Any, Literal, Self

from pydantic import Field

from emodels_pipeline.config.section import Locations, Section, SettingsPath, Texts
from emodels_pipeline.errors import UsageError

# Three times slower, but the smaller one hardly reads Kannada or Tamil.
TOPIC_ENCODER = "sentence-transformers/paraphrase-multilingual-mpnet-base-v2"

RenderMode = Literal["never", "auto", "always"]

# These say what is asked for, and nothing about who asks.
PUBLIC_HEADERS = frozenset({"Accept", "Accept-Encoding", "Accept-Language", "Content-Type", "Range", "User-Agent"})


def expanded(value: Any) -> Any:
    """Replace each `${NAME}` in a setting's texts. It is done at their use, so other commands need no secret."""
    if isinstance(value, dict):
        return {key: expanded(part) for key, part in value.items()}
    if isinstance(value, list):
        return [expanded(part) for part in value]
    return re.sub(r"\$\{(\w+)\}", _variable, value) if isinstance(value, str) else value


def _variable(match: re.Match[str]) -> str:
    if not (value := os.environ.get(match[1])):
        raise UsageError(f"The settings use {match[0]}. Set the environment variable {match[1]}.")
    return value


class FetchSettings(Section):
    """How pages are downloaded."""

    user_agent: str = "emodels-pipeline"
    headers: dict[str, str] = {}
    proxy: str | None = None
    delay: float = Field(default=0.0, ge=0)
    timeout: float = Field(default=30.0, gt=0)
    public_only: bool = False

    def with_headers(self, headers: dict[str, str]) -> Self:
        return self.model_copy(update={"headers": self.headers | headers})

    def restricted(self, *, public_only: bool, anonymous: bool = True) -> Self:
        """Return the settings for URLs that a client or an agent names. If `anonymous`, no header tells who asks."""
        if public_only and self.proxy:
            raise UsageError(
                "Behind the proxy under [fetch], the server cannot see which address a URL leads to. "
                "Have the proxy refuse private addresses, and add --allow-private."
            )
        headers = {name: text for name, text in self.headers.items() if not anonymous or name.title() in PUBLIC_HEADERS}
        return self.model_copy(update={"headers": headers, "public_only": public_only or self.public_only})

    def for_services(self, **changes: float) -> Self:
        """Return the settings for a search or an archive, less the headers: they may hold a site's credentials."""
        named = {name.lower(): value for name, value in self.headers.items()}
        return self.model_copy(
            update={"headers": {}, "user_agent": named.get("user-agent", self.user_agent), **changes}
        )


class LoginSettings(Section):
    """The page that has a site's login form, and what to fill in."""

    url: str
    fields: dict[str, str] = Field(min_length=1, repr=False)


class SiteAccess(Section):
    """How a crawl gets into its site. What may hold a secret is left out of every dump, and so of every file."""

    cookies: SettingsPath | None = None
    headers: dict[str, str] = Field(default={}, exclude=True, repr=False)
    login: LoginSettings | None = Field(default=None, exclude=True)
    settings: dict[str, Any] = Field(default={}, exclude=True, repr=False)
    userinfo: str = Field(default="", exclude=True, repr=False)

    @property
    def secrets(self) -> dict[str, Any]:
        """What a dump leaves out, as JSON."""
        login = self.login and self.login.model_dump()
        values = {"headers": self.headers, "login": login, "settings": self.settings, "userinfo": self.userinfo}
        return {name: value for name, value in values.items() if value}


class CommonCrawlSettings(Section):
    """A query of Common Crawl's index, where its servers are, and how gently they are asked.

    Both times are inclusive. A crawl is an id, such as CC-MAIN-2025-33, or its index's URL; none means all.
    """

    urls: Texts
    match_type: Literal["exact", "prefix", "host", "domain"] = "prefix"
    since: date | datetime | None = None
    to: date | datetime | None = None
    limit: int | None = Field(default=None, gt=0)
    crawls: Texts = []
    index_url: str = "https://index.commoncrawl.org/"
    data_url: str = "https://data.commoncrawl.org/"
    max_retry: int = Field(default=30, ge=0)
    sleep_base: float = Field(default=1.3, gt=0, le=120)
    max_requests_per_second: float = Field(default=10, gt=0)


class TopicSettings(Section):
    """A focused crawl for pages about a topic."""

    name: str
    language: str | None = None
    examples: Texts = []
    encoder: str = TOPIC_ENCODER
    remove_english: bool = False
    per_word: bool = False
    start_urls: Locations = []
    search_url: str | None = None
    follow: Literal["none", "host", "any"] = "host"
    max_pages: int = Field(default=100, gt=0)
    threshold: float = Field(default=0.25, ge=-1, le=1)
    adaptive_threshold: bool = False
