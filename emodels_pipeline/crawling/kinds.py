"""Kinds of URL, and how long each is tried while it gives nothing new."""

import heapq
import math
import zlib
from dataclasses import dataclass, field
from enum import Enum

from emodels_pipeline.crawling.identity import SiteItem

# Each productive page earns its kind more tries, up to enough to keep the downloads busy.
_TRIES_PER_WIN = 2
_TRIES_PER_ITEM = 8
_MOST_EARNED_TRIES = 150


class Via(Enum):
    """How a URL was found. Its kind is first tried in order of `rank`, and pruned after `patience` misses in a row.

    A filter differs from the page that links to it only in its query. A copy shares a key with a known item's URL.
    """

    START = 0, 0
    SITEMAP = 1, 8
    OUTSIDE_CATEGORY = 2, 3
    PAGER = 3, 4
    CARD = 4, 6
    MENU = 5, 40
    PAGE = 6, 6
    FILTER = 7, 3
    ITEM_PAGE = 8, 3
    COPY = 9, 3

    def __init__(self, rank: int, patience: int) -> None:
        self.rank = rank
        self.patience = patience


@dataclass(slots=True, eq=False)
class Tally:
    """A win is a page that gave a new item, or led to one. `misses` counts the tries since the last."""

    wins: int = 0
    misses: int = 0


@dataclass(slots=True, eq=False)
class QueuedUrl:
    """A URL to ask for. `parent` is the page that gets the credit for it.

    Linked from several places, it waits among several `kinds`, and its `kind` is the one that it is taken from.
    """

    url: str
    kind: "UrlKind"
    kinds: "tuple[UrlKind, ...]" = ()
    parent: "QueuedUrl | None" = None
    lastmod: str | None = None
    next: "QueuedUrl | None" = None
    item: SiteItem | None = None
    is_taken: bool = False
    is_productive: bool = False
    has_list: bool = False

    @property
    def is_item_page(self) -> bool:
        """The first page counts as a list whatever it shows, since everything hangs on its links."""
        return self.item is not None and not self.has_list and self.kind.via is not Via.START


@dataclass(slots=True, eq=False)
class UrlKind:
    """URLs of one shape and with the same parameters, that were found in the same way and `place` on a page.

    `shared` has the tallies of the shape and the parameters, which other kinds add to: once `sort` has led nowhere, its
    combinations with other facets are not tried one by one.
    """

    via: Via
    place: object
    shared: list[Tally]
    tally: Tally = field(default_factory=Tally)
    gives_items: bool = False
    waiting: list[tuple[int, int, QueuedUrl]] = field(default_factory=list)

    @property
    def is_trusted(self) -> bool:
        """Whether its URLs can be asked for without waiting to see what others give."""
        return self.via is Via.SITEMAP or self.gives_items or (self.tally.wins > 0 and self.via.rank < Via.FILTER.rank)

    @property
    def is_of_lists(self) -> bool:
        """Whether its URLs are no copies of items, whatever keys they have."""
        return self.via is Via.PAGER or (self.tally.wins > 0 and not self.gives_items and self.via is not Via.COPY)

    @property
    def is_exploring(self) -> bool:
        """Whether nothing speaks for it, so that its tries come out of the crawl's common allowance."""
        is_finite = self.via in (Via.SITEMAP, Via.CARD, Via.MENU, Via.PAGER, Via.COPY)
        return not (is_finite or all(trait.wins for trait in self.shared))

    def turn(self) -> tuple[bool, int, bool, int, int]:
        """Order kinds: those that give items first, and among the untried, those that most links are of."""
        leads_to_items = self.via is Via.SITEMAP or self.gives_items
        return not leads_to_items, self.via.rank, self.is_exploring, self.tally.misses, -len(self.waiting)

    def push(self, queued: QueuedUrl) -> None:
        """URLs come out in no order, so that the first few are a fair sample."""
        heapq.heappush(self.waiting, (zlib.crc32(queued.url.split("/", 3)[3].encode()), id(queued), queued))

    def pop(self) -> QueuedUrl | None:
        """Return the next URL that no other kind has taken."""
        while self.waiting:
            if not (queued := heapq.heappop(self.waiting)[-1]).is_taken:
                return queued
        return None

    def allowance(self, leniency: int) -> int:
        """Return how many more tries it has. With none it is pruned, until a page that was tried proves productive."""
        patience = leniency * self.via.patience
        if self.via is Via.SITEMAP:
            patience += math.isqrt(len(self.waiting)) // 2
        elif any(not trait.wins and trait.misses >= 2 * patience for trait in self.shared):
            return 0
        earned = self.tally.wins * (_TRIES_PER_ITEM if self.gives_items else _TRIES_PER_WIN)
        return patience + min(earned, _MOST_EARNED_TRIES) - self.tally.misses

    def count_tries(self, tries: int) -> None:
        for tally in (self.tally, *self.shared):
            tally.misses = max(tally.misses + tries, 0)

    def count_win(self) -> None:
        for tally in (self.tally, *self.shared):
            tally.wins, tally.misses = tally.wins + 1, 0
