"""Kinds of URL, and how long each is tried while it gives nothing new."""

import heapq
import math
import zlib
from dataclasses import dataclass, field
from enum import Enum
from typing import NamedTuple

from emodels_pipeline.crawling.identity import Item
from emodels_pipeline.crawling.links import Link
from emodels_pipeline.crawling.scope import CrawlScope
from emodels_pipeline.crawling.urls import address_of, shape_of, without_paging

# Each productive page earns its kind more tries, up to enough to keep the downloads busy.
_TRIES_PER_WIN = 2
_TRIES_PER_ITEM = 8
_MOST_EARNED_TRIES = 150


class Source(Enum):
    """Where a URL was found. Its kind is first tried in order of `rank`, and pruned after `patience` tries in vain.

    A refinement differs from the page that links to it only in its query. A copy shares a key with a known item's URL.
    """

    START = 0, 0
    SITEMAP = 1, 8
    OUTSIDE_CATEGORY = 2, 3
    PAGER = 3, 4
    TEASER = 4, 6
    MENU = 5, 40
    PAGE = 6, 6
    REFINEMENT = 7, 3
    ITEM_PAGE = 8, 3
    COPY = 9, 3

    def __init__(self, rank: int, patience: int) -> None:
        self.rank = rank
        self.patience = patience


class Traits(NamedTuple):
    """What the URLs of a kind share. For copies of known items, `place` has the parts that make them so."""

    source: Source
    shape: str
    parameters: frozenset[str]
    place: str


@dataclass(slots=True, eq=False)
class Tally:
    """A win is a page that gave a new item, or led to one. `misses` counts the tries since the last."""

    wins: int = 0
    misses: int = 0


@dataclass(slots=True, eq=False)
class QueuedUrl:
    """A URL to ask for. `parent` is the page that linked to it. Linked from several places, it is of several kinds."""

    url: str
    kind: "UrlKind"
    parent: "QueuedUrl | None" = None
    lastmod: str | None = None
    next: "QueuedUrl | None" = None
    item: Item | None = None
    is_taken: bool = False
    is_productive: bool = False
    has_list: bool = False
    other_kinds: "tuple[UrlKind, ...]" = ()

    @property
    def is_item_page(self) -> bool:
        """The first page counts as a list whatever it shows, since everything hangs on its links."""
        return self.item is not None and not self.has_list and self.kind.traits.source is not Source.START

    def adopt(self, parent: "QueuedUrl") -> None:
        """Have the first list that links to it get the credit for it."""
        if self.parent is None or self.parent.is_item_page:
            self.parent = parent


@dataclass(slots=True, eq=False)
class UrlKind:
    """URLs that are alike, those that wait among them, and how the others did.

    `shared` has the tallies of its shape and its parameters, which other kinds add to: once `sort` has led nowhere, its
    combinations with other facets are not tried one by one. `place` is the tally of all the links that stand where its
    own do, and `template` counts the items at URLs that are spelled as its own are.
    """

    traits: Traits
    shared: tuple[Tally, ...] = ()
    place: Tally = field(default_factory=Tally)
    template: Tally = field(default_factory=Tally)
    tally: Tally = field(default_factory=Tally)
    gives_items: bool = False
    has_overflowed: bool = False
    _waiting: list[tuple[int, int, QueuedUrl]] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self._waiting)

    @property
    def is_trusted(self) -> bool:
        """Whether its URLs can be asked for without waiting to see what others give."""
        if self.traits.source is Source.SITEMAP or self.gives_items:
            return True
        return self.tally.wins > 0 and self.traits.source.rank < Source.REFINEMENT.rank

    @property
    def is_exploring(self) -> bool:
        """Whether nothing speaks for it, so that its tries come out of the crawl's common allowance."""
        is_finite = self.traits.source in (Source.SITEMAP, Source.TEASER, Source.MENU, Source.PAGER, Source.COPY)
        return not (is_finite or self.tally.wins or self.template.wins or self.place.wins > self.place.misses)

    def turn(self) -> tuple[bool, int, bool, int, int]:
        """Order kinds: those that give items first, and among the untried, those that most links are of."""
        leads_to_items = self.traits.source is Source.SITEMAP or self.gives_items
        return not leads_to_items, self.traits.source.rank, self.is_exploring, self.tally.misses, -len(self)

    def push(self, queued: QueuedUrl) -> None:
        """Deeper pages of a kind come first, and the rest in no order, so that the first few are a fair sample."""
        is_deeper = queued.parent is not None and queued.parent.kind is self
        scramble = zlib.crc32(queued.url.split("/", 3)[3].encode())
        heapq.heappush(self._waiting, (scramble - (is_deeper << 32), id(queued), queued))

    def pop(self) -> QueuedUrl | None:
        """Return the next URL that no other kind has taken."""
        while self._waiting:
            if not (queued := heapq.heappop(self._waiting)[-1]).is_taken:
                return queued
        return None

    def allowance(self, leniency: int) -> int:
        """Return how many more tries it has. It is pruned at 0, until a page that was tried turns out productive."""
        source = self.traits.source
        patience = leniency * source.patience
        if source is Source.SITEMAP:
            patience += math.isqrt(len(self._waiting)) // 2
        elif not self.tally.wins and any(not trait.wins and trait.misses >= 2 * patience for trait in self.shared):
            return 0
        earned = self.tally.wins * (_TRIES_PER_ITEM if self.gives_items else _TRIES_PER_WIN)
        return max(patience + min(earned, _MOST_EARNED_TRIES) - self.tally.misses, 0)

    def count_tries(self, tries: int) -> None:
        for tally in (self.tally, self.place, *self.shared):
            tally.misses = max(tally.misses + tries, 0)

    def count_win(self) -> None:
        for tally in (self.tally, self.place, *self.shared):
            tally.wins, tally.misses = tally.wins + 1, 0


def source_of(page: QueuedUrl, url: str, link: Link, next_url: str | None, scope: CrawlScope) -> Source | None:
    """Say how a link stands on a page that answered at `url`, or return None if it is not to be followed."""
    if link.url == next_url or without_paging(link.url) == without_paging(url):
        return Source.REFINEMENT if page.kind.traits.source is Source.REFINEMENT else Source.PAGER
    if not scope.contains(link.url):
        return None if page.is_item_page or link.is_in_frame else Source.OUTSIDE_CATEGORY
    address, own = address_of(link.url), address_of(url)
    if page.is_item_page:
        is_option = address.steps == own.steps and set(address.parameters) > set(own.parameters)
        return Source.COPY if is_option else Source.ITEM_PAGE
    is_refinement = address.parameters and shape_of(link.url) == shape_of(url) and address.steps == own.steps
    if is_refinement or (
        address.parameters and address.steps == without_paging(url).steps and "?" not in shape_of(link.url)
    ):
        return Source.TEASER if link.is_card else Source.REFINEMENT
    is_start = page.kind.traits.source is Source.START
    if is_start and "#" not in shape_of(link.url) and (not address.parameters or "?" in shape_of(link.url)):
        return Source.MENU
    return Source.TEASER if link.is_card else Source.PAGE
