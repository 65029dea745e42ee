"""What a crawl and the spider that downloads for it tell each other."""

from typing import NamedTuple

from pydantic import BaseModel

from emodels_pipeline.config.fetch import FetchSettings, LoginSettings
from emodels_pipeline.sources.messages import Reply

FORBIDDEN = "Forbidden by robots.txt"
OFF_SITE = "it redirects to another site, or to a URL that is excluded"


class SpiderPlan(BaseModel):
    """The spider's arguments. `cookies` are pairs of a URL and a `Set-Cookie`."""

    channel: int
    fetch: FetchSettings
    start: str
    allowed_domains: list[str]
    cookies: list[tuple[str, str]]
    has_cookies: bool
    login: LoginSettings | None


class FetchResult(NamedTuple):
    """A reply, or else the `fault`. With it comes what the robots.txt of its host says, if that was asked for.

    There is a `doubt` as long as no page has shown that the crawl is logged in.
    """

    reply: Reply | None = None
    fault: str = ""
    is_html: bool = False
    sitemaps: tuple[str, ...] = ()
    crawl_delay: float = 0.0
    warning: str = ""
    doubt: str = ""
    is_fatal: bool = False
