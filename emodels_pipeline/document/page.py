"""A page as it was fetched, and a page with its labels."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache
from typing import TYPE_CHECKING, NamedTuple, Self, TypeAlias
from urllib.parse import urlsplit

from w3lib.encoding import html_to_unicode

if TYPE_CHECKING:
    from tldextract import TLDExtract

Value: TypeAlias = "str | list[Value] | dict[str, Value] | None"

_MARKDOWN = "text/markdown; charset=utf-8"


class Span(NamedTuple):
    """A slice of a page's markdown, in code points; `end` is exclusive."""

    start: int
    end: int


@cache
def _suffixes() -> "TLDExtract":
    from tldextract import TLDExtract

    return TLDExtract(suffix_list_urls=(), cache_dir=None, include_psl_private_domains=True)


def site_of(url: str) -> str:
    """Return the URL's registered domain, else its host without the port, else an empty string."""
    try:
        host = urlsplit(url).hostname or ""
    except ValueError:
        return ""
    return host and (_suffixes()(host).top_domain_under_public_suffix or host)


def stable_hash(text: str) -> int:
    """Return the text's SHA-256 as an integer, which is the same in every process."""
    return int.from_bytes(hashlib.sha256(text.encode(errors="replace")).digest())


@dataclass(frozen=True)
class Page:
    """A fetched page. Its `site` is the URL's unless one is given."""

    url: str
    body: bytes = field(repr=False)
    content_type: str = ""
    status: int = 200
    fetched_at: datetime | None = None
    site: str = ""

    def __post_init__(self) -> None:
        if not self.site:
            object.__setattr__(self, "site", site_of(self.url))

    @classmethod
    def from_html(cls, html: str, url: str = "", site: str = "") -> Self:
        return cls(url, html.encode(errors="replace"), "text/html; charset=utf-8", site=site)

    @classmethod
    def from_markdown(cls, markdown: str, url: str = "", site: str = "") -> Self:
        """Make a page of which only the markdown was kept, as in e-models' item files."""
        return cls(url, markdown.encode(errors="replace"), _MARKDOWN, site=site)

    @property
    def is_markdown(self) -> bool:
        return self.content_type == _MARKDOWN

    def decode(self) -> str:
        """Return the body as text, in the encoding that its BOM, its header or its `<meta>` declares."""
        return html_to_unicode(self.content_type, self.body)[1]


@dataclass(frozen=True)
class LabelledPage:
    """A page and one item on it. A label of None means "not on this page"; a missing one, unknown.

    `spans` has the places that are known: for a field, one for each string in its label, depth first.
    """

    page: Page
    labels: Mapping[str, Value]
    spans: Mapping[str, Sequence[Span | None]] = field(default_factory=dict)
    by_person: bool = False
