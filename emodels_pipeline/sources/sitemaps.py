"""The URLs that a sitemap, an index of sitemaps, or an RSS or Atom feed lists."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from io import BytesIO
from typing import NamedTuple

from lxml import etree

from emodels_pipeline.errors import PageError
from emodels_pipeline.sources.messages import unpack

# The protocol's own limit.
MAX_SITEMAP_BYTES = 50 * 2**20

_PROLOG = rb"(?:\s*(?:<\?[^>]*>|<!--(?:(?!-->)[\s\S])*-->|<!DOCTYPE[^>\[]*(?:\[[^\]]*\]\s*)?>))*\s*"
_ROOT = re.compile(_PROLOG + rb"<(?:\w+:)?(urlset|sitemapindex|rss|feed|RDF)\b")
# Many sitemaps are pasted together from URLs. A parser would drop what follows each bare `&`.
_BARE_AMPERSAND = re.compile(rb"(<!\[CDATA\[[^\]]*)|&(?!(?:amp|lt|gt|quot|apos|#\d+|#x[\da-fA-F]+);)")
_ENTRIES = ("{*}url", "{*}sitemap", "{*}item", "{*}entry")
_GZIP = b"\x1f\x8b"
_BOM = b"\xef\xbb\xbf"


class SitemapEntry(NamedTuple):
    url: str
    lastmod: str = ""


@dataclass(frozen=True)
class Sitemap:
    """Its entries can be read once. One that is not whole still has those before the cut."""

    entries: Iterator[SitemapEntry]
    is_index: bool = False
    is_whole: bool = True


def may_be_sitemap(url: str) -> bool:
    """Judge by the address alone."""
    return re.search(r"(?i)^[^?#]*([./](xml|gz|txt|rss|atom)|/(sitemap|feed))/?($|[?#])", url) is not None


def read_sitemap(body: bytes) -> Sitemap | None:
    """Read XML or a URL on each line, gzipped or not. Return None for anything else. Raises `PageError`."""
    try:
        body = unpack(body, "gzip", MAX_SITEMAP_BYTES) if body.startswith(_GZIP) else body
    except ValueError:
        return None
    start = body[:4096].removeprefix(_BOM)
    root = _ROOT.match(start)
    if not (root or re.match(rb"(?i)\s*https?://\S+[ \t]*([\r\n]|$)", start)):
        return None
    if len(body) > MAX_SITEMAP_BYTES:
        raise PageError(f"the sitemap is larger than the limit of {MAX_SITEMAP_BYTES:,} bytes.")
    if not root:
        lines = body.decode("utf-8-sig", "replace").splitlines()
        return Sitemap(SitemapEntry(line.strip()) for line in lines if line.strip())
    is_whole = re.search(rb"(</(\w+:)?%b\s*|<%b[^<>]*/)>" % (root[1], root[1]), body[-4096:]) is not None
    # A URL that the cut went through would be another page's.
    xml = body[: body.rfind(b">") + 1].removeprefix(_BOM).lstrip()
    xml = _BARE_AMPERSAND.sub(lambda match: match[1] or b"&amp;", xml)
    return Sitemap(_entries(xml), root[1] == b"sitemapindex", is_whole)


def _entries(xml: bytes) -> Iterator[SitemapEntry]:
    with suppress(etree.XMLSyntaxError):
        for _, entry in etree.iterparse(BytesIO(xml), tag=_ENTRIES, recover=True, resolve_entities=False):
            links = (link for link in entry.iterchildren("{*}link") if link.get("rel") in (None, "alternate"))
            url = entry.findtext("{*}loc") or next((link.get("href") or link.text for link in links), None)
            if url and url.strip():
                yield SitemapEntry(url.strip(), (entry.findtext("{*}lastmod") or "").strip())
            entry.clear()
