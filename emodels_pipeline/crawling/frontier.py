"""Which URL comes next. It learns which kinds of URL give new items, and starves those that do not."""

from collections import defaultdict, deque
from collections.abc import Container, Iterable, Iterator

from emodels_pipeline.crawling.identity import Item, ItemIndex
from emodels_pipeline.crawling.kinds import Kind, Lead, Source, Tally, Traits, source_of
from emodels_pipeline.crawling.links import Link
from emodels_pipeline.crawling.scope import Scope
from emodels_pipeline.crawling.urls import address_of, name_of, shape_of

# New kinds are no longer tried after this many tries in a row that led nowhere, and one more for so many items.
_EXPLORING_TRIES = 24
_ITEMS_PER_TRY = 25
# If every kind is starved before the first item is found, they are all tried for this much longer.
_FIRST_LENIENCY = 6
_TRIES_AT_ONCE = 3
_LONGEST_STARVED_QUEUE = 500
_LONGEST_UNTRIED_QUEUE = 20
_MOST_KINDS = 5000
_MOST_KINDS_OF_A_LEAD = 3
_NO_DIGITS = str.maketrans("", "", "0123456789")


class Frontier:
    """The URLs that wait. `useful` ones gave or led to an item in the last crawl, and are never starved.

    A list is fruitful if it is the first to link to an item, even one that a sitemap has given already. So lists are
    paged through to find what the sitemap lacks, and their sort orders and facets, which come later, find nothing.
    """

    def __init__(self, items: ItemIndex, useful: Container[str] = ()) -> None:
        self._items, self._useful = items, useful
        self._leads: dict[str, Lead] = {}
        self._kinds: dict[Traits, Kind] = {}
        self._tallies: dict[tuple[str, str], Tally] = defaultdict(Tally)
        self._sure: deque[Lead] = deque()
        self._in_flight: dict[Lead, list[str]] = {}
        self._keys_in_flight: set[str] = set()
        self._found = self._fruitless = 0
        self._is_lenient = False

    def require(self, url: str) -> None:
        """Add a URL that must be asked for."""
        self._sure.append(self._lead(url))

    def start(self, url: str) -> Lead:
        """Return the lead of the first page, which has been fetched already."""
        self._leads[url] = Lead(url, self._kind(url, Source.START, ""), is_taken=True)
        return self._leads[url]

    def skip(self, url: str) -> None:
        """Note a URL that there is no need to ask for."""
        self._lead(url).is_taken = True

    def add_listed(self, url: str, lastmod: str | None, sitemap: str) -> None:
        """Add a URL from a sitemap."""
        if lead := self._queue(url, Source.SITEMAP, sitemap.translate(_NO_DIGITS), None):
            lead.lastmod = lastmod

    def add_links(self, page: Lead, url: str, links: Iterable[Link], next_url: str | None, scope: Scope) -> None:
        """Add the links of a page, which answered at `url`. Report its item first, if it has one."""
        if not (scope.contains(url) or page.kind.traits.source in (Source.START, Source.PAGER)):
            return
        for link in links:
            lead = self._leads.get(link.url)
            if lead and (page.is_item_page or lead.is_taken):
                self._credit_list(page, lead.item)
                if lead in self._in_flight and not page.is_item_page:
                    lead.adopt(page)
            elif scope.allows(link.url) and (source := source_of(page, url, link, next_url, scope)):
                lead = self._queue(link.url, source, _place(page, link, source), page)
            if lead and link.url == next_url:
                page.next = lead
        if page.is_fruitful and page.next:
            self._sure.append(page.next)

    def take_required(self, count: int) -> list[Lead]:
        taken: list[Lead] = []
        while self._sure and len(taken) < count:
            if not (lead := self._sure.popleft()).is_taken:
                taken.append(self._take(lead))
        return taken

    def has_more(self) -> bool:
        return any(not lead.is_taken for lead in self._sure) or bool(self._open_kinds())

    def take(self, count: int) -> list[Lead]:
        """Return up to `count` leads. None, while there are some in flight, means that their reports are needed."""
        taken = self.take_required(count)
        self._is_lenient |= not (self._found or self._in_flight or self._open_kinds())
        # Leads that turn out to be twins open kinds of their own.
        while count and (kinds := self._open_kinds()):
            taken += self._take_among(kinds, count - len(taken))
            if self._in_flight:
                break
        return taken

    def _take_among(self, kinds: list[Kind], count: int) -> list[Lead]:
        taken: list[Lead] = []
        for kind in kinds:
            if kind.is_trusted:
                taken += self._take_from(kind, count - len(taken))
        # What is still in flight may make the doubtful kinds needless: a facet seems fruitful until the list is read.
        for kind in () if self._in_flight else kinds:
            if taken and kind.traits.source is not taken[0].kind.traits.source:
                break
            if self._is_open(kind):
                taken += self._take_from(kind, count - len(taken))
        return taken

    @property
    def wants_sitemap(self) -> bool:
        """Whether the URLs from the sitemaps so far have run out, or are starved."""
        return not self._sure and not any(kind.traits.source is Source.SITEMAP for kind in self._open_kinds())

    def report_item(self, lead: Lead, item: Item, is_new: bool) -> None:
        self._land(lead)
        lead.item = item
        if is_new and not item.echoes(lead.parent.item if lead.parent else None):
            self._found += 1
            lead.kind.gives_items = True
            lead.kind.template.wins += 1
            self._credit(lead)
        if lead.parent:
            self._credit_list(lead.parent, item)

    def report_rows(self, lead: Lead, new_rows: int) -> None:
        """Report a page that is no item's own, with the number of new items that it has as rows of a list."""
        self._land(lead)
        self._found += new_rows
        if new_rows:
            self._credit(lead)

    def report_failure(self, lead: Lead) -> None:
        """A page that could not be read says nothing of its kind."""
        self._land(lead)
        lead.kind.count_tries(-1)
        self._fruitless = max(self._fruitless - lead.kind.is_exploring, 0)

    def retake(self, url: str) -> None:
        """Ask again for a URL that has been reported."""
        self._leads[url].is_taken = False
        self.require(url)

    def __getitem__(self, url: str) -> Lead:
        return self._leads[url]

    def fruitful(self) -> Iterator[str]:
        return (url for url, lead in self._leads.items() if lead.is_fruitful)

    def waiting(self) -> Iterator[str]:
        """Yield the URLs that have not been asked for, starved ones included."""
        return (url for url, lead in self._leads.items() if not lead.is_taken)

    def _lead(self, url: str) -> Lead:
        if url not in self._leads:
            self._leads[url] = Lead(url, self._kind(url, Source.PAGE, ""))
        return self._leads[url]

    def _kind(self, url: str, source: Source, place: str) -> Kind:
        address = address_of(url)
        traits = Traits(source, shape_of(address), frozenset(map(name_of, address.parameters)), place)
        if traits not in self._kinds and len(self._kinds) >= _MOST_KINDS:
            traits = Traits(source, "", frozenset(), "")
        if traits not in self._kinds:
            # A size may be a useless filter of a list, and yet pick a variant of an item.
            role = "option" if source in (Source.ITEM_PAGE, Source.TWIN) else "filter"
            names = [("shape", traits.shape), *((role, name) for name in traits.parameters)]
            shared = tuple(self._tallies[name] for name in names)
            template = self._tallies[traits.shape, "&".join(sorted(traits.parameters))]
            self._kinds[traits] = Kind(traits, shared, self._tallies["place", place] if place else Tally(), template)
        return self._kinds[traits]

    def _queue(self, url: str, source: Source, place: str, parent: Lead | None) -> Lead | None:
        kind = self._kind(url, source, place)
        if (lead := self._leads.get(url)) is None:
            if url not in self._useful and self._is_full(kind):
                return None
            lead = self._leads[url] = Lead(url, kind, parent)
            if url in self._useful:
                self._sure.append(lead)
            else:
                kind.push(lead)
        elif not lead.is_taken:
            if parent:
                lead.adopt(parent)
            if kind is not lead.kind and kind not in lead.other_kinds and len(lead.other_kinds) < _MOST_KINDS_OF_A_LEAD:
                lead.other_kinds += (kind,)
                kind.push(lead)
        return lead

    def _is_full(self, kind: Kind) -> bool:
        """Every item's page brings links of its own, such as to its reviews, so those are kept only to be tried."""
        if kind.traits.source is Source.ITEM_PAGE and kind.is_exploring:
            return len(kind) >= _LONGEST_UNTRIED_QUEUE
        return len(kind) >= _LONGEST_STARVED_QUEUE and not self._is_open(kind)

    def _allowance(self, kind: Kind) -> int:
        leniency = _FIRST_LENIENCY if self._is_lenient and not self._found else 1
        allowance = kind.allowance(leniency)
        if kind.is_exploring:
            common = leniency * _EXPLORING_TRIES + self._found // _ITEMS_PER_TRY
            # What only items link to is seldom a way to more of them.
            common //= 2 if kind.traits.source is Source.ITEM_PAGE else 1
            allowance = min(allowance, common - self._fruitless)
        return allowance if kind.tally.wins else min(allowance, _TRIES_AT_ONCE)

    def _is_open(self, kind: Kind) -> bool:
        return len(kind) > 0 and self._allowance(kind) > 0

    def _open_kinds(self) -> list[Kind]:
        return sorted(filter(self._is_open, self._kinds.values()), key=Kind.turn)

    def _take_from(self, kind: Kind, count: int) -> list[Lead]:
        taken: list[Lead] = []
        held: list[Lead] = []
        count = min(count, self._allowance(kind))
        while len(taken) < count and len(held) < count and (lead := kind.pop()):
            if (other := self._kind_as_twin(lead, kind)) is not kind:
                other.push(lead)
            elif kind.gives_items and not self._keys_in_flight.isdisjoint(self._items.keys(lead.url)):
                held.append(lead)
            else:
                lead.kind = kind
                taken.append(self._take(lead))
        for lead in held:
            kind.push(lead)
        return taken

    def _kind_as_twin(self, lead: Lead, kind: Kind) -> Kind:
        """Return the kind that a lead belongs to, now that more items are known than when it was queued."""
        is_list = kind.traits.source is Source.PAGER or (kind.tally.wins and not kind.gives_items)
        if is_list or not (twins := self._items.twins(lead.url)):
            return lead.kind if kind.traits.source is Source.TWIN else kind
        if lead.parent:
            self._credit_list(lead.parent, twins[0][1])
        # A sitemap seldom lists an item twice, so its twins are judged apart.
        parts = [*(part for part, _ in twins), *["sitemap"] * (lead.kind.traits.source is Source.SITEMAP)]
        return self._kind(lead.url, Source.TWIN, " ".join(parts))

    def _take(self, lead: Lead) -> Lead:
        lead.is_taken = True
        lead.kind.count_tries(1)
        self._fruitless += lead.kind.is_exploring
        self._in_flight[lead] = self._items.keys(lead.url)
        self._keys_in_flight.update(self._in_flight[lead])
        return lead

    def _land(self, lead: Lead) -> None:
        self._keys_in_flight.difference_update(self._in_flight.pop(lead, ()))

    def _credit_list(self, page: Lead, item: Item | None) -> None:
        if item and not item.is_listed and not page.is_item_page:
            item.is_listed = True
            self._credit(page)

    def _credit(self, page: Lead | None) -> None:
        """Count a win for a page and for those that led to it."""
        while page and not page.is_fruitful:
            if page.kind.is_exploring:
                self._fruitless = 0
            page.is_fruitful = True
            page.kind.count_win()
            if page.next:
                self._sure.append(page.next)
            page = page.parent


def _place(page: Lead, link: Link, source: Source) -> str:
    """The next pages of a facet stand where the facet does, and so are judged apart from those of a category."""
    if source is Source.PAGER:
        return page.kind.traits.place
    return "" if source is Source.ITEM_PAGE else link.place
