"""Which pages show one and the same item, and under which URL it goes."""

import re
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

from emodels_pipeline.crawling.urls import address_of, is_script, name_of
from emodels_pipeline.document.result import name_in
from emodels_pipeline.store.target_pages import Visit

_PAGE_NUMBER = re.compile(r"(?<=/)[a-z-]*\d{1,2}/$|/[a-z-]*\d{1,2}$")
# The fields in which the variants of one item differ.
_OFFER = re.compile(r"price|cost|sku|gtin|\bean|isbn|mpn|size|colou?r|^key$", re.IGNORECASE)
_IDENTIFIERS = frozenset(("gtin", "ean", "isbn", "sku", "image", "mainImage"))
# Where a long text begins and ends is the reader's choice, so it is no sign that two items differ.
_LONGEST_COMPARED = 300
_MOST_VARIANTS = 8


class Sighting(NamedTuple):
    """An item on a page, with hashes of its name and values. `page` is the URL that was asked for, and `url` answered.

    Pages that have the same `identity`, such as one SKU, picture or body, show the same item wherever they are.
    """

    page: str
    url: str
    canonical: str | None
    name: int
    values: dict[str, int]
    identity: int

    @classmethod
    def of(cls, visit: Visit, values: dict[str, Any], canonical: str | None = None, key: str | None = None) -> Self:
        texts = {name: str(value) for name, value in values.items() if value and isinstance(value, str | int | float)}
        hashes = {name: hash(text) for name, text in texts.items() if len(text) <= _LONGEST_COMPARED}
        content = frozenset(hashes.items())
        # A shop may give two products one code, and then their canonical links tell them apart.
        own = visit.digest if _IDENTIFIERS.isdisjoint(hashes) else (content, canonical)
        identity = hash((address_of(visit.final_url).origin, key or own))
        name = hash(name_in(values) or content)
        return cls(visit.url, visit.final_url, canonical, name, hashes | ({"key": hash(key)} if key else {}), identity)

    def differences(self, other: "Sighting") -> list[str]:
        """One copy of a page may be read by the model and one by a wrapper, so a value that one lacks is none."""
        return [name for name, value in self.values.items() if other.values.get(name, value) != value]

    def is_same_variant(self, other: "Sighting") -> bool:
        return self.name == other.name and not any(map(_OFFER.search, self.differences(other)))


@dataclass(slots=True, eq=False)
class SiteItem:
    """The pages that show one item. It `is_listed` once a list has been credited with it."""

    sightings: list[Sighting] = field(default_factory=list)
    is_listed: bool = False


class ItemIndex:
    """The items of one crawl. `other_urls` show none.

    Equal values do not make two pages one item, since a mug may come in two colours at one price. They must also share
    a key that no item of another name has: a canonical link, or the last step or a parameter of their URLs.
    """

    def __init__(self, sightings: Sequence[Sighting] = (), other_urls: Iterable[str] = ()) -> None:
        self._items: list[SiteItem] = []
        self._by_key: dict[object, list[SiteItem]] = defaultdict(list)
        # The name of the items that have a key, or None if they have several.
        self._names: dict[str, int | None] = dict.fromkeys(other_urls)
        for sighting in sightings:
            self._note_keys(sighting)
        for sighting in sightings:
            self.add(sighting)

    def add(self, sighting: Sighting) -> SiteItem:
        """Return the item that a page shows. It is new if this is its only sighting."""
        keys = self._note_keys(sighting)
        if (item := next(self._matches(sighting), None)) is None:
            self._items.append(item := SiteItem())
        item.sightings.append(sighting)
        for key in (sighting.identity, *keys):
            if item not in self._by_key[key]:
                self._by_key[key].append(item)
        return item

    def keys(self, url: str) -> list[str]:
        """Return the parts of a URL that could name its item, as far as the items so far tell."""
        _, steps, parameters = address_of(url)
        last = next((step for step in reversed(steps) if not is_script(step) and self._is_key(step)), None)
        return [part for part in (last, *parameters) if part and self._is_key(part)]

    def copies(self, url: str) -> dict[str, SiteItem]:
        """Return the items that a URL may be another address of, by the parameter that says so, or by `/`."""
        known = (key for key in self.keys(url) if key in self._by_key)
        return {name_of(key) if "=" in key else "/": self._by_key[key][0] for key in known}

    def resolve(self, usual: Container[str]) -> Iterator[tuple[str, str]]:
        """Yield the page that stands for each item, and the item's URL. A `usual` page did so the last time."""

        def rank(sighting: Sighting) -> tuple[bool, bool, int, str]:
            return (
                self._item_url(sighting) != sighting.url,
                sighting.page not in usual,
                len(sighting.url),
                sighting.page,
            )

        for item in self._items:
            best = min(item.sightings, key=rank)
            yield best.page, self._item_url(best)

    def disputes(self) -> Iterator[tuple[Sighting, Sighting]]:
        """Yield the pairs of pages that have a name and a key in common, and are told apart only by their values."""
        for key, (first, *others) in self._by_key.items():
            if isinstance(key, str) and self._owners(key):
                yield from ((first.sightings[0], sighting) for other in others for sighting in other.sightings)

    def _matches(self, sighting: Sighting) -> Iterator[SiteItem]:
        yield from self._by_key.get(sighting.identity, ())
        for item in self._owners(_canonical(sighting)):
            if sighting.is_same_variant(item.sightings[0]):
                yield item
        # A long text may go on at `/story/2`.
        for key in (*self.keys(sighting.url), _PAGE_NUMBER.sub("", sighting.url)):
            for item in self._owners(key):
                first = item.sightings[0]
                is_on_host = address_of(first.url).origin == address_of(sighting.url).origin
                if is_on_host and first.name == sighting.name and not sighting.differences(first):
                    yield item

    def _item_url(self, sighting: Sighting) -> str:
        """Variants that share a canonical link keep their own URLs."""
        return _canonical(sighting) if len(self._owners(_canonical(sighting))) == 1 else sighting.url

    def _note_keys(self, sighting: Sighting) -> list[str]:
        """Return the page's canonical URL and the parts of its URLs, but for those that other names have too."""
        addresses = [address_of(url) for url in {sighting.page, sighting.url, _canonical(sighting)}]
        keys = [_canonical(sighting), *(part for _, steps, parameters in addresses for part in (*steps, *parameters))]
        for key in keys:
            if self._names.setdefault(key, sighting.name) != sighting.name:
                self._names[key] = None
        return [key for key in keys if self._names[key] is not None]

    def _owners(self, key: str) -> list[SiteItem]:
        return self._by_key.get(key, []) if self._names.get(key) is not None else []

    def _is_key(self, part: str) -> bool:
        return self._names.get(part, 0) is not None and len(self._owners(part)) <= _MOST_VARIANTS


def _canonical(sighting: Sighting) -> str:
    """A link to the home page is not believed."""
    return sighting.canonical if sighting.canonical and not address_of(sighting.canonical).is_home else sighting.url
