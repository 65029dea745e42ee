"""How a page is built, read from its tree alone: its parts, the text in each, and the blocks that tease other pages."""

import re
import zlib
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple, TypeAlias, cast

from lxml.html import HtmlElement

from emodels_pipeline.document import Document

Parts: TypeAlias = frozenset[int]
"""A part is a hash of an element's path of tags, and of what it and its parent are called."""

HEADINGS = ("h1", "h2", "h3", "h4", "h5", "h6")

_UNSEEN = frozenset(
    ("title", "meta", "link", "script", "noscript", "style", "svg", "template", "select", "textarea", "br")
)
_DIGITS = re.compile(r"\d+")
_SAME_TEMPLATE = 0.5
_NEARLY_ALL, _FEWEST_TELLING_PARTS = 0.8, 5
_FOUNDING_PAGES = 20
_LONGEST_PROSE_AROUND_TEASER = 60


class OutlinePlace(NamedTuple):
    part: int
    path: int
    style: str


class OutlineText(NamedTuple):
    """A text node, and the element that holds it."""

    part: int
    text: str
    element: HtmlElement

    @property
    def link(self) -> HtmlElement | None:
        return self.element if self.element.tag == "a" else next(self.element.iterancestors("a"), None)


class Outline:
    """Get it by `outline_of`. It costs about one parse, where rendering the page costs several."""

    def __init__(self, document: Document) -> None:
        self._root = root = document.tree
        self.places = places = {root: OutlinePlace(0, 0, "")}
        for element in root.iterdescendants("*"):
            above = places.get(element.getparent())  # type: ignore[arg-type]
            if above and (tag := cast(str, element.tag)) not in _UNSEEN:
                places[element] = _place(above, tag, element.get("class"), element.get("id"))
        self.parts: Parts = frozenset(place.part for place in places.values())

    @cached_property
    def texts(self) -> list[OutlineText]:
        return list(self.texts_in(self._root))

    def texts_in(self, top: HtmlElement) -> Iterator[OutlineText]:
        for string in top.xpath("descendant::text()[normalize-space()]"):
            holder = string.getparent().getparent() if string.is_tail else string.getparent()
            if (place := self.places.get(holder)) and (text := " ".join(string.split())):
                yield OutlineText(place.part, text, holder)

    @cached_property
    def title(self) -> str:
        return " ".join((self._root.findtext(".//title") or "").split())

    def heading(self, texts: Sequence[OutlineText]) -> OutlineText | None:
        """Return the one of some texts that names the page: in a high heading, in the title, and no link."""

        def rank(text: OutlineText) -> tuple[int, int]:
            tags = [text.element.tag, *(above.tag for above in text.element.iterancestors("a", *HEADINGS))]
            level = next((HEADINGS.index(tag) for tag in tags if tag in HEADINGS), len(HEADINGS))
            is_in_title = text.text in self.title and 4 * len(text.text) > len(self.title.partition(" - ")[0])
            return 5 * is_in_title + (8, 4, 3, 2, 1, 1, 0)[level] - 3 * ("a" in tags), is_in_title * len(text.text)

        in_headings = {inner for heading in self._root.iter(*HEADINGS) for inner in heading.iter()}
        likely = [text for text in texts if text.element in in_headings or text.text in self.title]
        return max(likely, key=rank, default=None)

    def teasers(self, texts: Sequence[OutlineText]) -> dict[HtmlElement, HtmlElement]:
        """Return the link of each block, among some texts, that stands for another page: a card, or a list's row."""
        heading = self.heading(texts)
        spine = {heading.element, *heading.element.iterancestors()} if heading else {self._root}
        alike: dict[int, dict[str, HtmlElement]] = defaultdict(dict)
        for link in dict.fromkeys(text.link for text in texts):
            if link is not None and link not in spine and _may_tease(link):
                alike[self.places[link].part].setdefault(link.get("href", ""), link)
        blocks: dict[HtmlElement, HtmlElement] = {}
        # A card's heading says better than its other links what it is about.
        for links in sorted(alike.values(), key=lambda links: not heads_block(next(iter(links.values())))):
            if len(links) > 1 or heads_block(*links.values()):
                holders = Counter(above for link in links.values() for above in link.iterancestors())
                shared = spine | {above for above, count in holders.items() if count > 1}
                for link in links.values():
                    blocks.setdefault(_outermost(link, shared), link)
        return blocks


def outline_of(document: Document) -> Outline:
    return document.derived(Outline)


@lru_cache(maxsize=2**15)
def _place(above: OutlinePlace, tag: str, classes: str | None, identifier: str | None) -> OutlinePlace:
    """Later classes tend to name a page's own category or state, and digits its own number."""
    style = _DIGITS.sub("", f"{tag}.{''.join((classes or '').split()[:1])}#{identifier or ''}")
    path = zlib.crc32(tag.encode(errors="replace"), above.path)
    return OutlinePlace(zlib.crc32(f"{above.style} {style}".encode(errors="replace"), path), path, style)


def style_of(element: HtmlElement) -> str:
    """Return an element's tag and classes, less the numbers that differ from page to page."""
    return ".".join([str(element.tag), *sorted(_DIGITS.sub("", element.get("class", "")).split())])


def _may_tease(link: HtmlElement) -> bool:
    """A link within a sentence does not."""
    before = link.getprevious()
    around = ((link.getparent().text if before is None else before.tail) or "", link.tail or "")  # type: ignore[union-attr]
    is_in_prose = sum(len(text.strip()) for text in around) > _LONGEST_PROSE_AROUND_TEASER
    return not is_in_prose and not link.get("href", "#").startswith(("#", "javascript:"))


def heads_block(link: HtmlElement) -> bool:
    return any(next(around(*HEADINGS), None) is not None for around in (link.iterancestors, link.iter))


def _outermost(element: HtmlElement, shared: Collection[HtmlElement]) -> HtmlElement:
    while (parent := element.getparent()) is not None and parent not in shared:
        element = parent
    return element


def similarity(first: Parts, second: Parts) -> float:
    shared = len(first & second)
    return shared / (len(first) + len(second) - shared) if first or second else 1.0


def common_parts(pages: Sequence[Parts], share: float = 0.5) -> Parts:
    counts = Counter(part for parts in pages for part in parts)
    return frozenset(part for part, count in counts.items() if count > share * len(pages))


def is_alike(first: Parts, second: Parts) -> bool:
    return similarity(first, second) >= _SAME_TEMPLATE


def has_core(parts: Parts, core: Parts) -> bool:
    """Tell whether a page has nearly all of a template, whatever else it has, such as comments or a gallery."""
    return len(core) >= _FEWEST_TELLING_PARTS and len(core & parts) >= _NEARLY_ALL * len(core)


def group_alike(pages: Sequence[Parts], least_fit: float = _SAME_TEMPLATE) -> list[tuple[Parts, list[int]]]:
    """Sort pages into templates. Return the parts that most pages of each have, and those pages' indexes."""
    cores: list[Parts] = []
    groups: list[list[int]] = []
    for index, parts in enumerate(pages):
        fits = [similarity(parts, core) for core in cores]
        if max(fits, default=0) < least_fit:
            cores.append(parts)
            groups.append([index])
            continue
        groups[best := fits.index(max(fits))].append(index)
        if len(groups[best]) <= _FOUNDING_PAGES:
            cores[best] = common_parts([pages[member] for member in groups[best]])
    return list(zip(cores, groups, strict=True))
