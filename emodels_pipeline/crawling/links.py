"""Where a page points: its links, and the URL that it calls its own."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import urljoin

from lxml.html import HtmlElement

from emodels_pipeline.crawling.urls import clean_url, on_host
from emodels_pipeline.document import Document
from emodels_pipeline.fields.url import base_url

_NOFOLLOW = re.compile(r"\b(?:nofollow|none)\b", re.IGNORECASE)
_DIGITS = re.compile(r"\d+")
_FRAME_TAGS = frozenset(("nav", "header", "footer", "aside"))
_PLACE_DEPTH = 3


class Link(NamedTuple):
    url: str
    element: HtmlElement

    @property
    def place(self) -> str:
        """What the links of one menu, or of one list's cards, have in common."""
        steps: list[str] = []
        element: HtmlElement | None = self.element
        while element is not None and len(steps) < _PLACE_DEPTH:
            steps.append(".".join([str(element.tag), *element.get("class", "").split()[:1]]))
            element = element.getparent()
        return _DIGITS.sub("", " ".join(reversed(steps)))

    @property
    def is_in_frame(self) -> bool:
        """Whether it stands in what surrounds a page's content. A card may have a header of its own."""
        tags = [element.tag for element in self.element.iterancestors()]
        outermost = next((tag for tag in reversed(tags) if tag in _FRAME_TAGS or tag in ("main", "article")), None)
        return outermost in _FRAME_TAGS


def page_links(
    document: Document, origin: str, sessions: frozenset[str] = frozenset(), seen: set[str] | None = None
) -> Iterator[Link]:
    """Yield the links to one host that a robot may follow, with clean URLs.

    Most links are on every page of a site. Those that are in `seen` are passed over, and the others are added to it.
    """
    for meta in document.tree.iter("meta"):
        if meta.get("name", "").lower() == "robots" and forbids_following(meta.get("content", "")):
            return
    base = base_url(document)
    # Links from the root are the same on every page, so they are cleaned once.
    root = "/".join(base.split("/")[:3])
    for element in document.tree.iter("a", "area", "link"):
        href = element.get("href", "").strip()
        if seen is not None and href in seen:
            continue
        rel, is_rooted = element.get("rel", "").lower(), href.startswith(("/", "http://", "https://"))
        if not href or href[0] == "#" or "nofollow" in rel or (element.tag == "link" and rel != "next"):
            continue
        if seen is not None and is_rooted:
            seen.add(href)
        url = _resolve(root if is_rooted else base, href, sessions)
        if url := url and on_host(url, origin):
            yield Link(url, element)


def declared_next(document: Document) -> str | None:
    for element in document.tree.iter("link", "a"):
        if element.get("rel", "").lower() == "next" and (href := element.get("href", "").strip()):
            return _resolve(base_url(document), href, frozenset())
    return None


def forbids_following(directives: str) -> bool:
    """Read a robots `<meta>` or an `X-Robots-Tag` header. A directive with a colon is a limit or another robot's."""
    return any(_NOFOLLOW.search(directive) for directive in directives.split(",") if ":" not in directive)


def canonical_link(document: Document, sessions: frozenset[str] = frozenset()) -> str | None:
    for link in document.tree.iter("link"):
        if "canonical" in link.get("rel", "").lower().split() and (href := link.get("href", "").strip()):
            return _resolve(base_url(document), href, sessions)
    return None


@lru_cache(maxsize=4096)
def _resolve(base: str, href: str, sessions: frozenset[str]) -> str | None:
    with suppress(ValueError):
        return clean_url(urljoin(base, href), sessions)
    return None
