"""A callback's pages beside those of its last sound run, and what they should give, by that history and by a model."""

import re
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from difflib import SequenceMatcher
from functools import cache, cached_property
from html import unescape
from statistics import median
from urllib.parse import urljoin, urlsplit

from w3lib.url import safe_url_string

from emodels_pipeline.document import Document, Page
from emodels_pipeline.document.align import find
from emodels_pipeline.document.error_page import is_error_page
from emodels_pipeline.document.structured import plain_text
from emodels_pipeline.document.values import NUMBER
from emodels_pipeline.errors import EmodelsError, PageError
from emodels_pipeline.scrapyutils.opinion import ModelValue, SecondOpinion, product_reader, value_key, without_caption
from emodels_pipeline.store.labelling.values import page_key
from emodels_pipeline.store.scrape_files import unpack
from emodels_pipeline.store.spider_history import CallbackRun, SampledPage
from emodels_pipeline.terminal import say

_WALL_COPIES = 3
_WALL_SHARE_OF_TEXT = 0.15
_STRUCK = "ancestor-or-self::*[self::s or self::del or self::strike or contains(@style, 'line-through')]"


class Snapshot:
    """A sampled page, and what the callback gave for it."""

    def __init__(self, sampled: SampledPage, html: str = "") -> None:
        self.url, self.items, self.links, self.error = sampled.url, sampled.items, sampled.links, sampled.error
        self.html = html or unpack(sampled.packed)
        self.document = Document(Page.from_html(self.html, self.url))
        self.values, self.shows = sampled.values, cache(self._shows)

    def _shows(self, text: str) -> bool:
        """Tell whether a reader sees a value, and not only struck out."""
        nodes, places = self.document.nodes, find(self.document, without_caption(plain_text(text)))
        return any(not nodes[self.document.node_at(start)].element.xpath(_STRUCK) for start, _ in places)

    def mentions(self, text: str) -> bool:
        """Tell whether a value is anywhere in the source, as a picture's address is."""
        return self.shows(text) or (len(text) > 3 and (text if " " in text else _url_tail(text)) in self._source)

    def places(self, value: str) -> set[tuple[str, str]]:
        """Describe each place of a value by the elements around it, without and with its caption."""
        document, places = self.document, set()
        for start, _ in find(document, without_caption(plain_text(value))):
            element = document.nodes[document.node_at(start)].element
            path = " ".join(f"{above.tag!s}.{above.get('class')}" for above in [element, *element.iterancestors()][:4])
            caption = document.text[max(start - 30, 0) : start].strip().rpartition("\n")[2]
            places |= {(re.sub(r"\d", "", path), text) for text in ("", caption)}
        return places

    @cached_property
    def _source(self) -> str:
        return unescape(self.html)

    @cached_property
    def anchors(self) -> dict[str, set[str]]:
        """The texts of the links to each URL."""
        texts: dict[str, set[str]] = {}
        base = urljoin(self.url, self.document.tree.xpath("string(//base/@href)"))
        for link in self.document.tree.xpath("//a[@href]"):
            if not (href := link.get("href").strip()).startswith(("#", "javascript:", "http://[", "https://[")):
                text = " ".join(link.text_content().split())
                texts.setdefault(page_key(safe_url_string(urljoin(base, href))), set()).update(filter(None, [text]))
        return texts

    @cached_property
    def markup(self) -> set[tuple[object, ...]]:
        """All that a selector can test of each element, but for its text and its place among its siblings."""
        return {
            (parent.tag, child.tag, *(re.sub(r"\d+", "", child.get(name, "")) for name in ("class", "id", "rel")))
            for parent in self.document.tree.iter("*")
            for child in parent.iterchildren("*")
        }

    @cached_property
    def names(self) -> set[str]:
        """What the page may be known by once its URL has changed."""
        texts = (self.document.tree.xpath(f"normalize-space(//{tag})") for tag in ("title", "h1"))
        return set(filter(None, texts))

    @cached_property
    def is_sold_out(self) -> bool:
        offers = product_reader().extract(self.document).item.get("offers") or [{}]
        return bool(offers[0].get("availability") == "OutOfStock")


@dataclass(frozen=True)
class Expected:
    """A value that a page should give, in any of the spellings that have one of the `keys`."""

    text: str
    keys: frozenset[Hashable]
    by_history: bool


@dataclass(frozen=True, eq=False)
class PagePair:
    """A page now, and the same page in the sound run if that has it."""

    old: Snapshot | None
    new: Snapshot

    @property
    def has_sold_out(self) -> bool:
        return self.new.is_sold_out and not (self.old and self.old.is_sold_out)

    @property
    def has_new_numbers(self) -> bool:
        before, now = (set(NUMBER.findall(page.document.text if page else "")) for page in (self.old, self.new))
        return not now <= before

    def kept(self, values: Iterable[str]) -> list[str]:
        """Return those of the old page's values that the new page has as that did: in view, or else in its source."""
        old, new = self.old, self.new
        return [text for text in values if old and (new.shows if old.shows(text) else new.mentions)(text)]

    def kept_links(self, urls: Iterable[str]) -> dict[str, set[str]]:
        """Find some of the old page's links on the new page, by their URLs or else by their texts."""
        found = {}
        for url in urls:
            texts = self.old.anchors.get(key := page_key(url), set()) if self.old else set()
            same = {key} if self.old and key in self.new.anchors else set()
            alike = {other for other, shown in self.new.anchors.items() if texts & shown}
            if keys := same or (alike if len(alike) <= 3 else set()):
                found[url] = keys
        return found


class Comparison:
    """`pairs` leaves out the `walls`: pages that say only that the site is down, or closed to us."""

    def __init__(self, before: CallbackRun, now: CallbackRun, models: Sequence[str]) -> None:
        self.before, self.now = before, now
        own_urls = {name for page in before.sample for name in before.filled if page.values(name) == [page.url]}
        self.fields = [name for name, count in before.filled.items() if count and name not in own_urls]
        self.opinion = SecondOpinion(self.fields, models, is_list=before.is_list)
        self.old_pages, new_pages = _readable(before.sample), _readable(now.sample)
        self.walls = _walls(new_pages, self.old_pages)
        self.pairs = _paired(self.old_pages, [page for page in new_pages if page not in self.walls])
        self.trusts_model, self.usual_places = cache(self._trusts_model), cache(self._usual_places)

    def _trusts_model(self, field: str) -> bool:
        try:
            return self.opinion.is_reliable(field, ((page.document, page.values(field)) for page in self.old_pages))
        except EmodelsError as error:
            say(f"No model gives a second opinion on {field}. {error}")
            return False

    def model_values(self, page: Snapshot, field: str) -> list[ModelValue]:
        return self.opinion.values(page.document, field) if self.trusts_model(field) else []

    def expected(self, pair: PagePair, field: str) -> list[Expected]:
        """What a page gave before is right if it still has that, unless the model reads an amount that is new."""
        old, before = pair.old, pair.old.values(field) if pair.old else []
        kept = pair.kept(before)
        is_kept = 2 * len(kept) >= len(before) > 0
        if old and (is_kept or not before):
            has_amounts = is_amount(next((text for page in self.old_pages for text in page.values(field)), ""))
            read = self.model_values(pair.new, field) if has_amounts and pair.has_new_numbers else []
            if all(old.shows(value.text) for value in read) or not self.opinion.agrees(old.document, field, before):
                return [Expected(text, frozenset([value_key(text)]), True) for text in kept]
        read = self.model_values(pair.new, field)
        return [Expected(value.text, frozenset(value.keys), any(map(value.agrees_with, kept))) for value in read]

    def is_in_place(self, page: Snapshot, field: str, value: str) -> bool:
        """Tell whether a value stands in most places where the sound pages had theirs, after the same caption."""
        usual = self.usual_places(field)
        return 2 * len(usual & page.places(value)) > len(usual)

    def _usual_places(self, field: str) -> set[tuple[str, str]]:
        pages = [page for page in self.old_pages if page.values(field)][:10]
        counts = Counter(place for page in pages for place in page.places(page.values(field)[0]))
        usual = {place for place, count in counts.items() if 2 * count > len(pages)}
        return {(path, caption) for path, caption in usual if caption.endswith(":")} or usual


def is_amount(text: str) -> bool:
    return isinstance(value_key(without_caption(text)), Decimal)


def _url_tail(text: str) -> str:
    """A page may give an address without its host."""
    return text.partition("://")[2].partition("/")[2] or text


def _readable(sample: Iterable[SampledPage]) -> list[Snapshot]:
    pages = []
    for page in map(Snapshot, sample):
        try:
            _ = page.document.text
        except PageError:
            continue
        pages.append(page)
    return pages


def _walls(pages: Sequence[Snapshot], sound: Sequence[Snapshot]) -> list[Snapshot]:
    """A wall is an error page, has next to no text, or has the same text at many URLs."""
    least = _WALL_SHARE_OF_TEXT * median([len(page.document.text) for page in sound] or [0])
    known = {page.document.text for page in sound}
    copies = Counter(page.document.text for page in pages if page.document.text not in known)
    many = _WALL_COPIES if len(pages) > _WALL_COPIES else 2
    return [
        page
        for page in pages
        if is_error_page(page.document) or len(page.document.text) < least or copies[page.document.text] >= many
    ]


def _paired(old_pages: Sequence[Snapshot], new_pages: Sequence[Snapshot]) -> list[PagePair]:
    """Pair pages by URL or, if the site's URLs have changed, by a title or a heading that few pages have."""
    by_url = {page_key(page.url): page for page in old_pages}
    pairs = [PagePair(by_url.get(page_key(page.url)), page) for page in new_pages]
    if 3 * sum(pair.old is not None for pair in pairs) >= min(len(old_pages), len(new_pages)):
        return pairs
    counts = Counter(name for page in old_pages for name in page.names)
    rare = {name for name, count in counts.items() if count <= max(2, len(old_pages) / 4)}

    def namesake(new: Snapshot) -> Snapshot | None:
        return max(
            (old for old in old_pages if old.names & new.names & rare),
            key=lambda old: SequenceMatcher(None, _url_words(old), _url_words(new)).ratio(),
            default=None,
        )

    return [PagePair(pair.old or namesake(pair.new), pair.new) for pair in pairs]


def _url_words(page: Snapshot) -> list[str]:
    parts = urlsplit(page.url)
    return sorted(re.split(r"[/&]", f"{parts.path}&{parts.query}"))
