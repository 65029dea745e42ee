"""Which URL comes next. It learns which kinds of URL give new items, and prunes those that do not."""

from collections import defaultdict, deque
from collections.abc import Container, Iterable, Iterator

from emodels_pipeline.crawling.identity import Item, ItemIndex
from emodels_pipeline.crawling.kinds import QueuedUrl, Source, Tally, Traits, UrlKind, source_of
from emodels_pipeline.crawling.links import Link
from emodels_pipeline.crawling.scope import CrawlScope
from emodels_pipeline.crawling.urls import address_of, name_of, shape_of

# New kinds are no longer tried after this many tries in a row that led nowhere, and one more for so many items.
_EXPLORING_TRIES = 24
_ITEMS_PER_TRY = 25
# If every kind is pruned before the first item is found, they are all tried for this much longer.
_FIRST_LENIENCY = 6
_TRIES_AT_ONCE = 3
_LONGEST_PRUNED_QUEUE = 2000
_LONGEST_UNTRIED_QUEUE = 200
_MOST_KINDS = 5000
_MOST_KINDS_OF_A_URL = 3
_LISTING = (Source.SITEMAP, Source.TEASER)
_NO_DIGITS = str.maketrans("", "", "0123456789")


class Frontier:
    """The URLs that wait. `useful` ones gave or led to an item in the last crawl, and are never pruned.

    A list is productive if it is the first to link to an item, even one that a sitemap has given already. So lists are
    paged through to find what the sitemap lacks, and their sort orders and facets, which come later, find nothing.
    """

    def __init__(self, items: ItemIndex, useful: Container[str] = ()) -> None:
        self._items, self._useful = items, useful
        self._urls: dict[str, QueuedUrl] = {}
        self._kinds: dict[Traits, UrlKind] = {}
        self._tallies: dict[tuple[str, str], Tally] = defaultdict(Tally)
        self._required: deque[QueuedUrl] = deque()
        self._in_flight: dict[QueuedUrl, list[str]] = {}
        self._keys_in_flight: set[str] = set()
        self._found = self._misses = 0
        self._is_lenient = False

    def require(self, url: str) -> None:
        """Add a URL that must be asked for."""
        self._required.append(self._queued(url))

    def start(self, url: str) -> QueuedUrl:
        """Queue the first page, which has been fetched already."""
        self._urls[url] = QueuedUrl(url, self._kind(url, Source.START, ""), is_taken=True)
        return self._urls[url]

    def skip(self, url: str) -> None:
        """Note a URL that there is no need to ask for."""
        self._queued(url).is_taken = True

    def add_listed(self, url: str, lastmod: str | None, sitemap: str) -> None:
        """Add a URL from a sitemap."""
        if queued := self._queue(url, Source.SITEMAP, sitemap.translate(_NO_DIGITS), None):
            queued.lastmod = lastmod

    def add_links(
        self, page: QueuedUrl, url: str, links: Iterable[Link], next_url: str | None, scope: CrawlScope
    ) -> None:
        """Add the links of a page, which answered at `url`. Report its item first, if it has one."""
        if not (scope.contains(url) or page.kind.traits.source in (Source.START, Source.PAGER)):
            return
        for link in links:
            queued = self._urls.get(link.url)
            if queued and (page.is_item_page or queued.is_taken):
                self._credit_list(page, queued.item)
                if queued in self._in_flight and not page.is_item_page:
                    queued.adopt(page)
            elif scope.allows(link.url) and (source := source_of(page, url, link, next_url, scope)):
                queued = self._queue(link.url, source, _place(page, link, source), page)
            if queued and link.url == next_url:
                page.next = queued
        if page.is_productive and page.next:
            self._required.append(page.next)

    def take_required(self, count: int) -> list[QueuedUrl]:
        taken: list[QueuedUrl] = []
        while self._required and len(taken) < count:
            if not (queued := self._required.popleft()).is_taken:
                taken.append(self._take(queued))
        return taken

    def has_more(self) -> bool:
        return any(not queued.is_taken for queued in self._required) or bool(self._open_kinds())

    def take(self, count: int) -> list[QueuedUrl]:
        """Return up to `count` URLs. None, while there are some in flight, means that their reports are needed."""
        taken = self.take_required(count)
        self._is_lenient |= not (self._found or self._in_flight or self._open_kinds())
        # URLs that turn out to be copies open kinds of their own.
        while count and (kinds := self._open_kinds()):
            taken += self._take_among(kinds, count - len(taken))
            if self._in_flight:
                break
        return taken

    def _take_among(self, kinds: list[UrlKind], count: int) -> list[QueuedUrl]:
        taken: list[QueuedUrl] = []
        for kind in kinds:
            if kind.is_trusted:
                taken += self._take_from(kind, count - len(taken))
        # What is still in flight may make the doubtful kinds needless: a facet seems productive until the list is read.
        for kind in () if self._in_flight else kinds:
            if taken and kind.traits.source is not taken[0].kind.traits.source:
                break
            if self._is_open(kind):
                taken += self._take_from(kind, count - len(taken))
        return taken

    @property
    def wants_sitemap(self) -> bool:
        """Whether the URLs from the sitemaps so far have run out, or are pruned."""
        return not self._required and not any(kind.traits.source is Source.SITEMAP for kind in self._open_kinds())

    def report_item(self, queued: QueuedUrl, item: Item, is_new: bool) -> None:
        self._land(queued)
        queued.item = item
        if is_new and not item.echoes(queued.parent.item if queued.parent else None):
            self._found += 1
            queued.kind.gives_items = True
            queued.kind.template.wins += 1
            self._credit(queued)
        if queued.parent:
            self._credit_list(queued.parent, item)

    def report_rows(self, queued: QueuedUrl, new_rows: int) -> None:
        """Report a page that is no item's own, with the number of new items that it has as rows of a list."""
        self._land(queued)
        self._found += new_rows
        if new_rows:
            self._credit(queued)

    def report_failure(self, queued: QueuedUrl) -> None:
        """A page that could not be read says nothing of its kind."""
        self._land(queued)
        queued.kind.count_tries(-1)
        self._misses = max(self._misses - queued.kind.is_exploring, 0)

    def revive(self, items: ItemIndex) -> bool:
        """Ask for the URLs that were passed over as copies of what is not among the `items` after all, if any were."""
        urls = [url for url in self.waiting() if self._urls[url].kind.gives_items]
        mistaken = [url for url in urls if self._items.copies(url) and not items.copies(url)]
        self._required.extend(map(self._urls.__getitem__, mistaken))
        return bool(mistaken)

    def retake(self, url: str) -> None:
        """Ask again for a URL that has been reported."""
        self._urls[url].is_taken = False
        self.require(url)

    def __getitem__(self, url: str) -> QueuedUrl:
        return self._urls[url]

    def productive(self) -> Iterator[str]:
        return (url for url, queued in self._urls.items() if queued.is_productive)

    def neglected(self) -> int:
        """Count the URLs that were pruned though others of their kind, in a list or a sitemap, gave items."""
        kinds = [kind for kind in self._kinds.values() if kind.gives_items and kind.traits.source in _LISTING]
        waiting = (url for url, queued in self._urls.items() if not queued.is_taken and queued.kind in kinds)
        return sum(not self._items.copies(url) for url in waiting) + sum(kind.has_overflowed for kind in kinds)

    def waiting(self) -> Iterator[str]:
        """Yield the URLs that have not been asked for, pruned ones included."""
        return (url for url, queued in self._urls.items() if not queued.is_taken)

    def _queued(self, url: str) -> QueuedUrl:
        if url not in self._urls:
            self._urls[url] = QueuedUrl(url, self._kind(url, Source.PAGE, ""))
        return self._urls[url]

    def _kind(self, url: str, source: Source, place: str) -> UrlKind:
        address = address_of(url)
        traits = Traits(source, shape_of(url), frozenset(map(name_of, address.parameters)), place)
        if traits not in self._kinds and len(self._kinds) >= _MOST_KINDS:
            traits = Traits(source, "", frozenset(), "")
        if traits not in self._kinds:
            # A size may be a useless filter of a list, and yet pick a variant of an item.
            role = "option" if source in (Source.ITEM_PAGE, Source.COPY) else "filter"
            names = [("shape", traits.shape), *((role, name) for name in traits.parameters)]
            shared = tuple(self._tallies[name] for name in names)
            template = self._tallies[traits.shape, "&".join(sorted(traits.parameters))]
            self._kinds[traits] = UrlKind(traits, shared, self._tallies["place", place] if place else Tally(), template)
        return self._kinds[traits]

    def _queue(self, url: str, source: Source, place: str, parent: QueuedUrl | None) -> QueuedUrl | None:
        kind = self._kind(url, source, place)
        if (queued := self._urls.get(url)) is None:
            if url not in self._useful and self._is_full(kind):
                kind.has_overflowed = True
                return None
            queued = self._urls[url] = QueuedUrl(url, kind, parent)
            if url in self._useful:
                self._required.append(queued)
            else:
                kind.push(queued)
        elif not queued.is_taken:
            if parent:
                queued.adopt(parent)
            if (
                kind is not queued.kind
                and kind not in queued.other_kinds
                and len(queued.other_kinds) < _MOST_KINDS_OF_A_URL
            ):
                queued.other_kinds += (kind,)
                kind.push(queued)
        return queued

    def _is_full(self, kind: UrlKind) -> bool:
        """Every item's page brings links of its own, such as to its reviews, so few of those are kept."""
        is_untried = kind.traits.source is Source.ITEM_PAGE and kind.is_exploring
        return len(kind) >= (_LONGEST_UNTRIED_QUEUE if is_untried else _LONGEST_PRUNED_QUEUE) and not self._is_open(
            kind
        )

    def _allowance(self, kind: UrlKind) -> int:
        leniency = _FIRST_LENIENCY if self._is_lenient and not self._found else 1
        allowance = kind.allowance(leniency)
        if kind.is_exploring:
            common = leniency * _EXPLORING_TRIES + self._found // _ITEMS_PER_TRY
            # What only items link to is seldom a way to more of them.
            common //= 2 if kind.traits.source is Source.ITEM_PAGE else 1
            allowance = min(allowance, common - self._misses)
        return allowance if kind.tally.wins else min(allowance, _TRIES_AT_ONCE)

    def _is_open(self, kind: UrlKind) -> bool:
        return len(kind) > 0 and self._allowance(kind) > 0

    def _open_kinds(self) -> list[UrlKind]:
        return sorted(filter(self._is_open, self._kinds.values()), key=UrlKind.turn)

    def _take_from(self, kind: UrlKind, count: int) -> list[QueuedUrl]:
        taken: list[QueuedUrl] = []
        held: list[QueuedUrl] = []
        count = min(count, self._allowance(kind))
        while len(taken) < count and len(held) < count and (queued := kind.pop()):
            if (other := self._kind_as_copy(queued, kind)) is not kind:
                other.push(queued)
            elif kind.gives_items and not self._keys_in_flight.isdisjoint(self._items.keys(queued.url)):
                held.append(queued)
            else:
                queued.kind = kind
                taken.append(self._take(queued))
        for queued in held:
            kind.push(queued)
        return taken

    def _kind_as_copy(self, queued: QueuedUrl, kind: UrlKind) -> UrlKind:
        """Return the kind that a URL belongs to, now that more items are known than when it was queued.

        A URL leaves the copies only if it is none. Its first kind would otherwise hand it straight back, for ever.
        """
        is_of_copies = kind.traits.source is Source.COPY
        is_list = kind.traits.source is Source.PAGER or (kind.tally.wins and not kind.gives_items)
        if (is_list and not is_of_copies) or not (copies := self._items.copies(queued.url)):
            return queued.kind if is_of_copies else kind
        if queued.parent:
            self._credit_list(queued.parent, copies[0][1])
        # A sitemap seldom lists an item twice, so its copies are judged apart.
        parts = [*(part for part, _ in copies), *["sitemap"] * (queued.kind.traits.source is Source.SITEMAP)]
        return self._kind(queued.url, Source.COPY, " ".join(parts))

    def _take(self, queued: QueuedUrl) -> QueuedUrl:
        queued.is_taken = True
        queued.kind.count_tries(1)
        self._misses += queued.kind.is_exploring
        self._in_flight[queued] = self._items.keys(queued.url)
        self._keys_in_flight.update(self._in_flight[queued])
        return queued

    def _land(self, queued: QueuedUrl) -> None:
        self._keys_in_flight.difference_update(self._in_flight.pop(queued, ()))

    def _credit_list(self, page: QueuedUrl, item: Item | None) -> None:
        if item and not item.is_listed and not page.is_item_page:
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


def _place(page: QueuedUrl, link: Link, source: Source) -> str:
    """The next pages of a facet stand where the facet does, and so are judged apart from those of a category."""
    if source is Source.PAGER:
        return page.kind.traits.place
    return "" if source is Source.ITEM_PAGE else link.place
