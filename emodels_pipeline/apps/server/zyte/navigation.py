"""The ways onward from a page: its subcategories, its menus, and its place among the pages of a list."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple
from urllib.parse import parse_qsl, urlsplit

from lxml.html import HtmlElement

from emodels_pipeline.apps.server.jobs import Json
from emodels_pipeline.document import Document, Proof
from emodels_pipeline.document.page import site_of
from emodels_pipeline.document.urls import link_key, linked_url
from emodels_pipeline.document.vocabulary import hints
from emodels_pipeline.extraction.proofs import text_slice
from emodels_pipeline.fields.money import amounts

_MAX_LINKS = 2000
_MAX_DEPTH = 40
_CARD_LEVELS = 6
# A sum in a longer text is part of a sentence.
_PRICE_LENGTH = 25
# The nearest ancestor whose tag, role or name matches puts a link in that region.
_REGIONS = {
    "breadcrumbs": re.compile(r"bread ?crumb|crumbs"),
    "pagination": re.compile(r"\b(?:pagination|pager|paging|page numbers)\b"),
    "navigationFooter": re.compile(r"\b(?:footer|contentinfo)\b"),
    "navigationSidebar": re.compile(r"\b(?:aside|side ?bar|complementary)\b"),
    "navigationHeader": re.compile(
        r"^header\b|\b(?:(?:site|main|global) (?:header|nav|menu)|masthead|navbar)\b|^div header$"
    ),
}
_CATEGORY = re.compile(r"categor|kategor|subcat|collection|department|rubri[kq]|\bsections?\b|\btopics?\b|catalog")
_NO_CATEGORY = re.compile(
    r"(?i)(?<![a-z])(?:cart|basket|checkout|warenkorb|panier|account|log-?(?:in|out)|sign-?(?:in|up)|register|wishlist|compare"
    r"|search|contact|about|privacy|terms|cookies?|faq|help|shipping|returns|impressum|newsletter|feed|rss)(?![a-z])"
    r"|\.(?:jpe?g|png|gif|webp|svg|pdf|zip|xml)$"
)
_PAGE_NUMBER = re.compile(
    r"(?i)(?:[?&](?:p|pg|page|paged|pagina|seite)=|[/_-](?:page|pagina|seite)[/_-]?)(\d{1,6})(?!\d)"
)
_INDEX = re.compile(r"(?:/index)?(?:\.\w{2,5})?/?$")


class _Link(NamedTuple):
    url: str
    name: str
    region: str | None
    # The words of its nearest ancestors' names.
    context: str


def _links(document: Document) -> Iterator[_Link]:
    for element in islice(document.tree.iterfind(".//a[@href]"), _MAX_LINKS):
        if not element.attrib["href"].startswith("#") and (url := linked_url(document, element.attrib["href"])):
            ancestors = [up for up in islice(element.iterancestors(), _MAX_DEPTH) if up.tag not in ("body", "html")]
            context = " ".join(map(hints, [element, *ancestors[:4]]))
            yield _Link(url.partition("#")[0], _name(element), _region(ancestors), context)


def _name(link: HtmlElement) -> str:
    pictured = next((image.get("alt", "") for image in link.iter("img")), "")
    return " ".join((link.text_content().strip() or link.get("title") or pictured).split())


def _region(ancestors: list[HtmlElement]) -> str | None:
    tags = {element.tag for element in ancestors}
    for element in ancestors:
        described = f"{element.tag!s} {hints(element)} {element.get('role', '')} {element.get('aria-label', '')}"
        region = next((name for name, signs in _REGIONS.items() if signs.search(described.strip().lower())), None)
        # An article has a header and a footer of its own.
        if region and not (region in ("navigationHeader", "navigationFooter") and tags & {"article", "main"}):
            return region
    return "navigationHeader" if "nav" in tags and not tags & {"article", "main"} else None


def menus(document: Document) -> dict[str, list[Json]]:
    """Return the links of the header, the footer, the sidebars and the pager."""
    found: dict[str, dict[str, Json]] = {region: {} for region in _REGIONS if region != "breadcrumbs"}
    for link in _links(document):
        if link.region in found:
            found[link.region].setdefault(link.url, {"name": link.name, "url": link.url})
    return {region: list(links.values()) for region, links in found.items()}


def subcategories(document: Document, items: Sequence[str], next_url: str | None) -> list[Json]:
    """Return the links that may lead to narrower lists. Their `probability` only puts them in order."""
    links = list(_links(document))
    above = [link.url for link in links if link.region == "breadcrumbs"]
    taken = {link_key(url) for url in (document.url, next_url or "", *items, *above)}
    # An item that has a path to itself has its colours and sizes there too.
    item_paths = Counter(urlsplit(url).path for url in items)
    found: dict[str, Json] = {}
    for link in links:
        is_taken = link_key(link.url) in taken or item_paths[urlsplit(link.url).path] == 1
        if link.name and not is_taken and (rank := _category_rank(link, document, bool(items))):
            taken.add(link_key(link.url))
            found[link.url] = {"url": link.url, "name": link.name, "metadata": {"probability": rank}}
    return list(found.values())


def _category_rank(link: _Link, document: Document, has_items: bool) -> float:
    if link.region in ("pagination", "navigationFooter") or _PAGE_NUMBER.search(link.url):
        return 0
    if site_of(link.url) != site_of(document.url):
        return 0
    here, there = _folder(document.url), _folder(link.url)
    if _NO_CATEGORY.search(urlsplit(link.url).path.removeprefix(here)) or here.startswith(f"{there}/"):
        return 0
    is_named = bool(_CATEGORY.search(f"{link.context} {there.removeprefix(here).lower()}"))
    if here == there:
        # Other parameters sort or filter the same list.
        parameters = set(parse_qsl(urlsplit(link.url).query)) - set(parse_qsl(urlsplit(document.url).query))
        return 0.5 * any(re.search(r"(?i)cat|^path$|^c$", name) for name, _ in parameters)
    if not here:
        return 0.8 if is_named else 0.5
    if there.startswith(f"{here}/"):
        return 0.9
    if link.region is None and (is_named or not has_items):
        return 0.6 if is_named else 0.2
    return 0


def _folder(url: str) -> str:
    return _INDEX.sub("", _PAGE_NUMBER.sub("", urlsplit(url).path))


def priced_links(document: Document) -> list[Json]:
    """Return the blocks with a price and one link, as rows. A category's last page may have too few to be a list."""
    rows: dict[str, Json] = {}
    shown = (document.nodes[document.node_at(amount.start)] for amount in amounts(document) if amount.currency)
    for element in islice((node.element for node in shown if len(node.text) <= _PRICE_LENGTH), _MAX_LINKS):
        for block in islice((element, *element.iterancestors()), _CARD_LEVELS):
            links = [link for link in islice(block.iter("a"), 10) if link.get("href", "#")[:1] not in "#?"]
            urls = {
                url
                for link in links
                if (url := linked_url(document, link.attrib["href"])) and not _NO_CATEGORY.search(urlsplit(url).path)
            }
            if len(urls) == 1 and block.find(".//h1") is None and _region([block, *block.iterancestors()][:-2]) is None:
                rows.setdefault(urls.pop(), {"name": max(map(_name, links), key=len), "probability": 0.5})
            if links:
                break
    return [{"url": url, **row} for url, row in rows.items() if link_key(url) != link_key(document.url)]


def category_name(document: Document) -> str | None:
    headings = (" ".join(heading.text_content().split()) for heading in document.tree.iter("h1"))
    return next(filter(None, headings), None)


def page_number(url: str, next_url: str | None) -> int | None:
    """Return the number that the URL states, or 1 if the next page is the second."""
    if own := _PAGE_NUMBER.search(url):
        return int(own[1]) or None
    following = _PAGE_NUMBER.search(next_url or "")
    return 1 if following and int(following[1]) == 2 else None


def holder_path(document: Document, proof: Proof) -> str | None:
    """Return the XPath of the smallest element that holds a value."""
    if not (shown := text_slice(document, proof)):
        return None
    table = document.table
    return table.xpath(table.holders(table.nodes_at([shown[0]]), table.nodes_at([shown[1] - 1]))[0])
