"""The URLs that a sitemap, or an index of sitemaps, lists."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from emodels_pipeline.errors import PageError
from emodels_pipeline.sources.messages import unpack

# The protocol's own limit.
MAX_SITEMAP_BYTES = 50 * 2**20

_SITEMAP_START = rb"(?:\s*(?:<\?[^>]*>|<!--(?:(?!-->)[\s\S])*-->))*\s*<(?:\w+:)?(?:urlset|sitemapindex)\b"
_SITEMAP_END = re.compile(rb"(urlset|sitemapindex)(\s*|[^<>]*/)>")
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
    return re.search(r"(?i)^[^?#]*(\.(xml|gz|txt)|/sitemap/?)($|[?#])", url) is not None


def read_sitemap(body: bytes) -> Sitemap | None:
    """Read XML or a URL on each line, gzipped or not. Return None for anything else. Raises `PageError`."""
    try:
        body = unpack(body, "gzip", MAX_SITEMAP_BYTES) if body.startswith(_GZIP) else body
    except ValueError:
        return None
    start = body[:4096].removeprefix(_BOM)
    is_xml = re.match(_SITEMAP_START, start)
    if not (is_xml or re.match(rb"(?i)\s*https?://\S+[ \t]*([\r\n]|$)", start)):
        return None
    if len(body) > MAX_SITEMAP_BYTES:
        raise PageError(f"the sitemap is larger than the limit of {MAX_SITEMAP_BYTES:,} bytes.")
    if not is_xml:
        lines = body.decode("utf-8-sig", "replace").splitlines()
        return Sitemap(SitemapEntry(line.strip()) for line in lines if line.strip())
    from scrapy.utils import sitemap

    parsed = sitemap.Sitemap(body.removeprefix(_BOM).lstrip())
    entries = (SitemapEntry(entry["loc"], entry.get("lastmod", "")) for entry in parsed if entry["loc"])
    return Sitemap(entries, parsed.type == "sitemapindex", _SITEMAP_END.search(body[-4096:]) is not None)
