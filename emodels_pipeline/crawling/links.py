"""Where a page points: its links, and the URL that it calls its own."""

import re
import string
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from urllib.parse import quote, urljoin

from lxml.html import HtmlElement
from w3lib.encoding import html_to_unicode

from emodels_pipeline.crawling.urls import address_of, clean_url, on_host
from emodels_pipeline.document import Document
from emodels_pipeline.document.urls import base_url
from emodels_pipeline.models.lists.model import next_page
from emodels_pipeline.spiders.logout import logs_out

_NOFOLLOW = re.compile(r"\b(?:nofollow|none)\b", re.IGNORECASE)
_REFRESH = re.compile(r"""url\s*=\s*['"]?([^'"]+)""", re.IGNORECASE)
_ROOTED = ("/", "http://", "https://")
_FRAME_TAGS = frozenset(("nav", "header", "footer", "aside"))


def page_links(
    document: Document, origin: str, sessions: frozenset[str] = frozenset(), seen: set[str] | None = None
) -> Iterator[tuple[str, HtmlElement]]:
    """Yield the links to one host that a robot may follow, with clean URLs.

    Most links are on every page of a site. Those that are in `seen` are passed over, and the others are added to it.
    """
    if is_nofollow(document):
        return
    for element in document.tree.iter("a", "area", "link", "frame", "iframe", "meta"):
        href, rel = _reference(element), element.get("rel", "").lower()
        if (seen is not None and href in seen) or "nofollow" in rel or (element.tag == "link" and rel != "next"):
            continue
        if seen is not None and href.startswith(_ROOTED):
            seen.add(href)
        url = link_url(document, element, sessions)
        if (url := url and on_host(url, origin)) and not logs_out(element):
            yield url, element


def linked_urls(document: Document) -> set[str]:
    return {url for url, _ in page_links(document, address_of(document.url).origin)}


def is_in_frame(link: HtmlElement) -> bool:
    """Tell whether a link stands in what surrounds a page's content. A card may have a header of its own."""
    around = list(link.iterancestors("main", "article", *_FRAME_TAGS))
    return bool(around) and around[-1].tag in _FRAME_TAGS


def link_url(document: Document, element: HtmlElement | None, sessions: frozenset[str] = frozenset()) -> str | None:
    """Return the clean URL that a link, a frame or a refresh leads to."""
    if element is None or not (href := _reference(element)) or href[0] == "#":
        return None
    base = document.derived(base_url)
    if "?" in href and not href.isascii():
        # A browser sends a query in the page's encoding, and a path in UTF-8.
        path, _, query = href.partition("?")
        href = f"{path}?{quote(query, string.punctuation, document.derived(_encoding), 'xmlcharrefreplace')}"
    # Links from the root are the same on every page, so they are cleaned once.
    return _resolve("/".join(base.split("/")[:3]) if href.startswith(_ROOTED) else base, href, sessions)


def _reference(element: HtmlElement) -> str:
    if element.tag != "meta":
        return (element.get("href") or element.get("src") or "").strip()
    refresh = element.get("http-equiv", "").lower() == "refresh" and _REFRESH.search(element.get("content", ""))
    return refresh[1] if refresh else ""


def _encoding(document: Document) -> str:
    encoding: str = html_to_unicode(document.page.content_type, document.page.body)[0]
    return "utf-8" if encoding.startswith("utf") else encoding


def is_nofollow(document: Document) -> bool:
    robots = (meta for meta in document.tree.iter("meta") if meta.get("name", "").lower() == "robots")
    return any(forbids_following(meta.get("content", "")) for meta in robots)


def next_link(document: Document) -> str | None:
    links = document.tree.iter("link", "a")
    declared = next((link for link in links if link.get("rel", "").lower() == "next"), None)
    return link_url(document, declared) or next_page(document)


def forbids_following(directives: str) -> bool:
    """Read a robots `<meta>` or an `X-Robots-Tag` header. A directive with a colon is a limit or another robot's."""
    return any(_NOFOLLOW.search(directive) for directive in directives.split(",") if ":" not in directive)


def canonical_link(document: Document, sessions: frozenset[str] = frozenset()) -> str | None:
    """Return the page's canonical URL, unless that is on another host, as a syndicated story's is."""
    links = (link for link in document.tree.iter("link") if "canonical" in link.get("rel", "").lower().split())
    url = link_url(document, next(links, None), sessions)
    return url and on_host(url, address_of(document.url).origin)


@lru_cache(maxsize=4096)
def _resolve(base: str, href: str, sessions: frozenset[str]) -> str | None:
    with suppress(ValueError):
        return clean_url(urljoin(base, href), sessions)
    return None
