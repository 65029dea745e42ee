"""A page's elements in one flat order, so that any row is a pair of ranges and any count a subtraction."""

import re
from collections import Counter
from collections.abc import Iterable
from functools import cached_property, lru_cache, reduce
from operator import or_
from typing import NamedTuple

import numpy as np
from lxml.html import HtmlElement
from numpy.typing import NDArray

from emodels_pipeline.document import Document
from emodels_pipeline.document.align import Slice
from emodels_pipeline.document.dates import find_dates
from emodels_pipeline.document.vocabulary import KINDS, hints
from emodels_pipeline.fields.money import Amount, amounts


class Families:
    """Patterns for the words in elements' names, each with a bit of its own."""

    def __init__(self, **patterns: str) -> None:
        self.bits = {family: 1 << bit for bit, family in enumerate(patterns)}
        self._patterns = {self.bits[family]: re.compile(pattern) for family, pattern in patterns.items()}
        self.mask = lru_cache(maxsize=8192)(self._mask)

    def _mask(self, names: str) -> int:
        return sum(bit for bit, pattern in self._patterns.items() if pattern.search(names))

    def any_of(self, names: Iterable[str]) -> int:
        return reduce(or_, map(self.mask, names), 0)

    def flags(self, prefix: str, masks: NDArray[np.intp]) -> dict[str, NDArray[np.float64]]:
        """Return a feature for each family: whether each of some masks has it."""
        return {f"{prefix}.{family}": (masks & bit > 0).astype(float) for family, bit in self.bits.items()}


# What an element's tag or name says of all that is inside it.
_REGIONS = Families(
    navigation=r"<nav>|<menu>|\b(?:nav|navbar|navigation|subnav|menu|submenu|megamenu|dropdown|breadcrumbs?)\b",
    header=r"<header>|\b(?:masthead|site header|topbar)\b",
    footer=r"<footer>|\bfooter\b",
    aside=r"<aside>|\b(?:sidebar|side|rail|widget)\b",
    main=r"<main>",
    article=r"<article>",
    form=r"<form>",
    control=r"<(?:button|select|label|textarea)>|\b(?:btn|button)\b",
    link=r"<a>",
    heading=r"<h[1-6]>",
    bold=r"<(?:b|strong)>",
    struck=r"<(?:s|del|strike)>",
    quote=r"<blockquote>|\b(?:quote|signature|sig)\b",
    time=r"<time>",
    carousel=r"\b(?:carousel|slider?|slides|swiper|slick|owl|splide|flickity|glide|scroller)\b",
    related=r"\b(?:related|recommend\w*|similar|upsells?|cross ?sells?|recently|popular|trending|suggest\w*|also)\b",
    filter=r"\b(?:filters?|facets?|refine\w*|swatch\w*|variants?|tabs)\b",
    overlay=r"<dialog>|\b(?:modal|popup|drawer|cookies?|consent|onetrust|tooltip|minicart)\b",
    advert=r"\b(?:ads?|advert\w*|sponsor\w*|promo|banner)\b",
    results=r"\b(?:results?|listings?|collection|catalog|archive|feed)\b",
    comments=r"\b(?:comments?|comment ?list|kommentare?|commentaires?|comentarios?|replies|responses)\b",
    reviews=r"\b(?:reviews?|testimonials?|bewertung\w*|avis|opiniones|recension\w*)\b",
    pager=r"\b(?:pagina\w+|pager|paging|page ?(?:nav|numbers|links)|load ?more)\b",
    screen_reader=r"\b(?:sr only|visually ?hidden|screen reader|offscreen)\b",
    hidden=r"(?!)",
)
REGIONS = _REGIONS.bits
UNSEEN = REGIONS["hidden"] | REGIONS["screen_reader"]
FRAME = sum(REGIONS[name] for name in ("navigation", "footer", "overlay", "hidden"))
_UNREAD = frozenset({"script", "style", "svg", "select", "iframe"})
# A name on an element that holds most of the page, such as `has-sidebar`, describes the layout and not a region.
_MOST_OF_THE_PAGE = 0.7
_NAMED_BY_LAYOUT = ~(REGIONS["main"] | REGIONS["article"] | REGIONS["results"])
# Replies may outgrow what they reply to, so their name holds unless the element has the page's heading too.
_REPLIES = REGIONS["comments"] | REGIONS["reviews"]
_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
# Times with no whole date, which `find_dates` leaves: `3 days ago`, `Mar 7`, `14:05`.
_LOOSE_TIME = re.compile(
    r"\d ?\w{1,8} ago\b|\b(?:an?|one) \w+ ago\b|\b(?:yesterday|today|heute|gestern|hier|ayer|вчера|сегодня)\b"
    r"|\b(?:vor|il y a|hace|há) \d|\d\d?:\d\d|назад|^\d\d? ?(?:[hdwmy]|mo|yr)$"
    rf"|\b{_MONTH}[a-z]{{0,6}}\.? '?\d|\d {_MONTH}",
    re.IGNORECASE,
)
_LONGEST_DATED_TEXT = 120


class Row(NamedTuple):
    """One element or a run of siblings: the outline's elements `start:end`, and the text nodes `first:stop`."""

    start: int
    end: int
    first: int
    stop: int


@lru_cache(maxsize=8192)
def _stable_classes(classes: str) -> tuple[str, ...]:
    """Return the classes less their numbers, so that `post-17` and `post-18` are one."""
    return tuple(dict.fromkeys(re.sub(r"\d+$", "", name) for name in classes.split()))


class Outline:
    """The elements in document order. Each list has an entry for each, and an element is known by its position."""

    def __init__(self, document: Document) -> None:
        self.document = document
        self.elements: list[HtmlElement] = []
        self.parents: list[int] = []
        self.positions: dict[HtmlElement, int] = {}
        for top in (document.tree, *document.tree.itersiblings("html")):
            self._add_tree(top)
        self.tags = [str(element.tag) for element in self.elements]
        self.names = [hints(element) for element in self.elements]
        self.classes = [_stable_classes(element.get("class", "")) for element in self.elements]
        self.nodes = [document.nodes_in(element) for element in self.elements]
        self.ends = list(range(1, len(self.elements) + 1))
        for position in range(len(self.elements) - 1, 0, -1):
            parent = self.parents[position]
            self.ends[parent] = max(self.ends[parent], self.ends[position])
        self._rows = [Row(at, self.ends[at], nodes.start, nodes.stop) for at, nodes in enumerate(self.nodes)]
        self.depths, self.regions = [0], [0]
        for position, parent in enumerate(self.parents[1:], 1):
            self.depths.append(self.depths[parent] + 1)
            self.regions.append(self.regions[parent] | self._own_regions(position))

    def _add_tree(self, top: HtmlElement) -> None:
        waiting = [(top, 0)]
        while waiting:
            element, parent = waiting.pop()
            position = self.positions[element] = len(self.elements)
            self.elements.append(element)
            self.parents.append(parent)
            if len(element) and element.tag not in _UNREAD:
                waiting += [(child, position) for child in element.iterchildren("*", reversed=True)]

    def _own_regions(self, position: int) -> int:
        regions = _REGIONS.mask(f"<{self.tags[position]}>") | _REGIONS.mask(self.names[position])
        if self.document.table.kinds[self.document.table.rows[self.elements[position]]] & KINDS["hidden"]:
            regions |= REGIONS["hidden"]
        if len(self.nodes[position]) > _MOST_OF_THE_PAGE * len(self.document.nodes):
            has_heading = self.elements[position].find(".//h1") is not None
            regions &= ~_NAMED_BY_LAYOUT | (0 if has_heading else _REPLIES)
        return 0 if self.tags[position] == "body" else regions

    def row(self, position: int) -> Row:
        return self._rows[position]

    def children(self, position: int, *tags: str) -> list[int]:
        """Return an element's children, or only those with one of some tags."""
        children, child = [], position + 1
        while child < self.ends[position]:
            children.append(child)
            child = self.ends[child]
        return [child for child in children if self.tags[child] in tags] if tags else children

    def place(self, first: int, stop: int) -> Slice:
        """Return the slice of the document's text that some text nodes make up."""
        return self.document.text_slice(range(first, stop)) if first < stop else (0, 0)

    def text(self, row: Row) -> str:
        return self.document.text[slice(*self.place(row.first, row.stop))]

    def path(self, position: int) -> str:
        """Return an element's XPath. lxml's own counts the siblings anew each time, which is slow in a long list."""
        steps = []
        while position:
            steps.append(self._steps[position])
            position = self.parents[position]
        return "/".join(["", self.tags[0], *reversed(steps)])

    @cached_property
    def _steps(self) -> list[str]:
        totals, seen = Counter(zip(self.parents, self.tags, strict=True)), Counter[tuple[int, str]]()
        steps = []
        for parent, tag in zip(self.parents, self.tags, strict=True):
            seen[parent, tag] += 1
            steps.append(f"{tag}[{seen[parent, tag]}]" if totals[parent, tag] > 1 else tag)
        return steps

    @cached_property
    def owners(self) -> list[int]:
        """For each text node, its element. It is 0 for the texts of icons and drop-down lists."""
        return [self.positions.get(node.element, 0) for node in self.document.nodes]

    def texts_in(self, regions: int) -> NDArray[np.bool_]:
        """Tell for each text node whether it lies in any of some regions."""
        return self._regions_of_texts & regions > 0

    @cached_property
    def _regions_of_texts(self) -> NDArray[np.intp]:
        return np.array(self.regions, int)[self.owners]

    @cached_property
    def letters(self) -> NDArray[np.float64]:
        """The length of each text node."""
        return np.array([len(node.text) for node in self.document.nodes], float)

    @cached_property
    def content_length(self) -> float:
        """The length of the text outside the menus, the footer and what is hidden."""
        return float(self.letters @ ~self.texts_in(FRAME))

    @cached_property
    def title(self) -> int:
        """The first `<h1>` that shows a text, or 0."""
        return next((position for position, tag in enumerate(self.tags) if tag == "h1" and self.nodes[position]), 0)

    @cached_property
    def kinds(self) -> list[str]:
        """Each element's tag and first class."""
        return [f"{tag}.{classes[0]}" if classes else tag for tag, classes in zip(self.tags, self.classes, strict=True)]

    @cached_property
    def links(self) -> dict[int, str]:
        """The reference of each link that leads to another page."""
        references = ((i, self.elements[i].get("href", "").strip()) for i, tag in enumerate(self.tags) if tag == "a")
        return {i: href for i, href in references if href and not href.startswith(("#", "javascript:"))}

    @cached_property
    def amounts(self) -> dict[int, list[Amount]]:
        """For each text node, its amounts that have a currency, or stand alone in an element named as a price."""
        found: dict[int, list[Amount]] = {}
        nodes, index = self.document.nodes, 0
        for amount in amounts(self.document):
            while index + 1 < len(nodes) and nodes[index + 1].offset <= amount.start:
                index += 1
            owner = self.owners[index]
            is_named = "price" in self.names[owner] or "price" in self.names[self.parents[owner]]
            is_alone = len(nodes[index].text) <= amount.end - amount.start + 3 and "%" not in nodes[index].text
            if amount.currency or (is_named and is_alone):
                found.setdefault(index, []).append(amount)
        return found

    @cached_property
    def dates(self) -> dict[int, Slice | None]:
        """The short text nodes that tell a time, and where each has a whole date."""
        found: dict[int, Slice | None] = {}
        for index, node in enumerate(self.document.nodes):
            if len(node.text) > _LONGEST_DATED_TEXT:
                continue
            if day := next(find_dates(node.text, self.document.locale), None):
                found[index] = node.offset + day.start, node.offset + day.end
            elif self.regions[self.owners[index]] & REGIONS["time"] or _LOOSE_TIME.search(node.text):
                found[index] = None
        return found
