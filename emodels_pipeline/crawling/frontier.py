"""Which URL comes next. It learns which kinds of URL give new items, and prunes those that do not."""

import heapq
import math
import zlib
from collections import defaultdict, deque
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass, field
from enum import Enum

from emodels_pipeline.crawling.identity import ItemIndex, Sighting, SiteItem
from emodels_pipeline.crawling.urls import address_of, name_of, shape_of

# New kinds are no longer tried after this many tries in a row that led nowhere, and one more for so many items.
_EXPLORING_TRIES = 24
_ITEMS_PER_TRY = 25
# If every kind is pruned before the first item is found, they are all tried for this much longer.
_FIRST_LENIENCY = 6
_TRIES_AT_ONCE = 3
_LONGEST_PRUNED_QUEUE = 2000
_MOST_KINDS = 5000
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


class Frontier:
    """The `urls` that a crawl knows of. `useful` ones gave or led to an item in the last crawl, and are never pruned.

    A list is productive if it is the first to link to an item, even one that a sitemap has given already. So lists are
    paged through to find what the sitemap lacks, and their sort orders and facets, which come later, find nothing.
    """

    def __init__(self, useful: Container[str] = ()) -> None:
        self.urls: dict[str, QueuedUrl] = {}
        self.items = ItemIndex()
        self._useful = useful
        self._kinds: dict[object, UrlKind] = {}
        self._tallies: dict[object, Tally] = defaultdict(Tally)
        self._required: deque[QueuedUrl] = deque()
        self.in_flight: dict[QueuedUrl, list[str]] = {}
        self._found = self._misses = 0
        self._is_lenient = False

    def require(self, urls: Iterable[str]) -> None:
        """Add URLs that must be asked for."""
        self._required.extend(map(self._queued, urls))

    def skip(self, url: str, via: Via = Via.PAGE) -> None:
        """Note a URL that there is no need to ask for."""
        self._queued(url, via).is_taken = True

    def add(self, url: str, via: Via, place: object, parent: QueuedUrl | None = None) -> None:
        kind = self._kind(url, via, place)
        if url not in self.urls:
            # Every page brings links of its own, such as to its reviews, so only so many of a pruned kind are kept.
            is_long = len(kind.waiting) >= _LONGEST_PRUNED_QUEUE and not kind.gives_items
            if is_long and url not in self._useful and self._allowance(kind) <= 0:
                return
            self.urls[url] = QueuedUrl(url, kind, parent=parent)
        queued = self.urls[url]
        if not queued.is_taken and kind not in queued.kinds:
            queued.kinds += (kind,)
            if url in self._useful:
                self._required.append(queued)
            else:
                kind.push(queued)

    def see_link(self, page: QueuedUrl, url: str) -> bool:
        """Credit a page that has been reported with a link, and tell whether there is any use in adding that."""
        queued = self.urls.get(url)
        if queued is None or page.is_item_page:
            return queued is None
        is_unread = not queued.is_taken or queued in self.in_flight
        if is_unread and (queued.parent is None or queued.parent.is_item_page):
            queued.parent = page
        self._credit_list(page, queued.item)
        return not queued.is_taken

    def see_next(self, page: QueuedUrl, url: str) -> None:
        """The page after a productive one is always asked for."""
        page.next = self.urls.get(url)
        if page.is_productive and page.next:
            self._required.append(page.next)

    def has_more(self, via: Via | None = None) -> bool:
        """Tell whether any URL is required, or any that was found in this way is not pruned."""
        is_required = any(not queued.is_taken for queued in self._required)
        return is_required or any(via in (None, kind.via) for kind in self._open_kinds())

    def take(self, count: int) -> list[QueuedUrl]:
        """Return up to `count` URLs. None, while there are some in flight, means that their reports are needed."""
        taken: list[QueuedUrl] = []
        while self._required and len(taken) < count:
            if not (queued := self._required.popleft()).is_taken:
                taken.append(self._take(queued))
        # URLs that turn out to be copies open kinds of their own.
        while kinds := self._open_kinds():
            for kind in kinds:
                taken += self._take_from(kind, count - len(taken)) if kind.is_trusted else []
            # What is in flight may make the doubtful kinds needless: a facet seems productive until the list is read.
            for kind in [] if self.in_flight else kinds:
                if not taken or kind.via is taken[0].kind.via:
                    taken += self._take_from(kind, count - len(taken))
            if self.in_flight:
                break
        return taken

    def report(self, queued: QueuedUrl, new_items: int = 0) -> None:
        """Report a page that has come, with the number of new items on it."""
        self.in_flight.pop(queued, None)
        self._found += new_items
        if new_items:
            self._credit(queued)

    def report_item(self, queued: QueuedUrl, sighting: Sighting) -> None:
        if not (queued.kind.is_of_lists or queued.kind.via is Via.COPY) and self.items.copies(queued.url):
            # Had its item been known in time, it would have been tried among the copies.
            queued.kind.count_tries(-1)
        queued.item = item = self.items.add(sighting)
        above = queued.parent and queued.parent.item
        # Nothing but their URLs tells apart the facets of a list that is misread as an item.
        if len(item.sightings) == 1 and not (above and sighting.is_same_variant(above.sightings[0])):
            queued.kind.gives_items = True
            self.report(queued, new_items=1)
        self._credit_list(queued.parent, item)

    def report_failure(self, queued: QueuedUrl) -> None:
        """A page that could not be read says nothing of its kind."""
        self.report(queued)
        queued.kind.count_tries(-1)
        self._misses = max(self._misses - queued.kind.is_exploring, 0)

    def revive(self, items: ItemIndex) -> None:
        """Require the URLs that were passed over as copies of what is not among the `items` after all."""
        urls = (queued.url for queued in self.waiting() if queued.kind.gives_items)
        self.require(url for url in urls if self.items.copies(url) and not items.copies(url))

    def neglected(self) -> int:
        """Count the URLs that were pruned though others of their kind, in a list or a sitemap, gave items."""
        waiting = (queued for queued in self.waiting() if queued.kind.via in (Via.SITEMAP, Via.CARD))
        return sum(queued.kind.gives_items and not self.items.copies(queued.url) for queued in waiting)

    def waiting(self) -> list[QueuedUrl]:
        """Return the URLs that have not been asked for, pruned ones included."""
        return [queued for queued in self.urls.values() if not queued.is_taken]

    def _queued(self, url: str, via: Via = Via.PAGE) -> QueuedUrl:
        return self.urls.setdefault(url, QueuedUrl(url, self._kind(url, via, None)))

    def _kind(self, url: str, via: Via, place: object) -> UrlKind:
        shape, parameters = shape_of(url), frozenset(map(name_of, address_of(url).parameters))
        if (via, shape, parameters, place) not in self._kinds and len(self._kinds) >= _MOST_KINDS:
            shape, parameters, place = "", frozenset(), None
        if (traits := (via, shape, parameters, place)) not in self._kinds:
            # A size may be a useless filter of a list, and yet pick a variant of an item.
            options = [(via, name) for name in parameters if not self._tallies[name].wins]
            names: Sequence[object] = options if via is Via.COPY else [shape, *parameters]
            self._kinds[traits] = UrlKind(via, place, [self._tallies[name] for name in names])
        return self._kinds[traits]

    def _allowance(self, kind: UrlKind) -> int:
        leniency = _FIRST_LENIENCY if self._is_lenient and not self._found else 1
        allowance = kind.allowance(leniency)
        if kind.is_exploring:
            common = leniency * _EXPLORING_TRIES + self._found // _ITEMS_PER_TRY
            # What only items link to is seldom a way to more of them.
            common //= 2 if kind.via is Via.ITEM_PAGE else 1
            allowance = min(allowance, common - self._misses)
        return allowance if kind.tally.wins else min(allowance, _TRIES_AT_ONCE)

    def _open_kinds(self) -> list[UrlKind]:
        kinds = [kind for kind in self._kinds.values() if kind.waiting and self._allowance(kind) > 0]
        if not (kinds or self._is_lenient or self._found or self.in_flight):
            self._is_lenient = True
            return self._open_kinds()
        return sorted(kinds, key=UrlKind.turn)

    def _take_from(self, kind: UrlKind, count: int) -> list[QueuedUrl]:
        """A URL is held back while another that may be of the same item is in flight."""
        taken: list[QueuedUrl] = []
        held: list[QueuedUrl] = []
        count, keys = min(count, self._allowance(kind)), set[str]().union(*self.in_flight.values())
        while len(taken) < count and len(held) < count and (queued := kind.pop()):
            if (other := self._kind_as_copy(queued, kind)) is not kind:
                other.push(queued)
            elif kind.gives_items and not keys.isdisjoint(self.items.keys(queued.url)):
                held.append(queued)
            else:
                queued.kind = kind
                taken.append(self._take(queued))
                keys.update(self.in_flight[queued])
        for queued in held:
            kind.push(queued)
        return taken

    def _kind_as_copy(self, queued: QueuedUrl, kind: UrlKind) -> UrlKind:
        """Return the kind that a URL belongs to, now that more items are known than when it was queued.

        A URL leaves the copies only if it is none. Its first kind would otherwise hand it straight back, for ever.
        """
        if kind.is_of_lists or not (copies := self.items.copies(queued.url)):
            return queued.kind if kind.via is Via.COPY else kind
        self._credit_list(queued.parent, next(iter(copies.values())))
        # A sitemap seldom lists an item twice, so its copies are judged apart.
        return self._kind(queued.url, Via.COPY, (*copies, queued.kind.via is Via.SITEMAP))

    def _take(self, queued: QueuedUrl) -> QueuedUrl:
        queued.is_taken = True
        queued.kind.count_tries(1)
        self._misses += queued.kind.is_exploring
        self.in_flight[queued] = self.items.keys(queued.url)
        return queued

    def _credit_list(self, page: QueuedUrl | None, item: SiteItem | None) -> None:
        if page and item and not item.is_listed and not page.is_item_page:
            item.is_listed = True
            self._credit(page)

    def _credit(self, page: QueuedUrl | None) -> None:
        """Count a win for a page and for those that led to it."""
        while page and not page.is_productive:
            if page.kind.is_exploring:
                self._misses = 0
            page.is_productive = True
            page.kind.count_win()
            if page.next:
                self._required.append(page.next)
            page = page.parent
