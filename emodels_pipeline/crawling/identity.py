"""Which pages show one and the same item, and under which URL it goes."""

import re
import zlib
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from emodels_pipeline.crawling.urls import address_of, is_script, name_of

_HASH_BYTES = 4
_PAGE_NUMBER = re.compile(r"(?<=/)[a-z-]*\d{1,2}/$|/[a-z-]*\d{1,2}$")


class Sighting(NamedTuple):
    """An item on a page. `page` is the URL that was asked for, and `url` the one that answered.

    `name` is a hash of what the item is called. `content` is the `fingerprint` of its values, and `offer` of those that
    tell a variant from another, such as the price. Pages that have the same `identity`, such as one SKU or one body,
    show the same item wherever they are.
    """

    page: str
    url: str
    canonical: str | None
    name: int
    content: bytes
    offer: bytes
    identity: int


@dataclass(slots=True, eq=False)
class Item:
    """The pages that show the same values. It `is_listed` once a list has been credited with it."""

    sightings: tuple[Sighting, ...]
    is_listed: bool = False

    def echoes(self, other: "Item | None") -> bool:
        """Tell whether nothing but its URL says that it is not the other, as with the facets of a misread list."""
        return other is not None and _is_same_variant(self.sightings[0], other.sightings[0])


class ItemIndex:
    """The items of one crawl.

    Equal values do not make two pages one item, since a mug may come in two colours at one price. Their URLs must also
    share a key: a last step or a parameter that no other item has. A canonical link is believed unless it points at a
    page that shows no item, or items of different names point at the same URL. Variants that share one stay apart.
    """

    def __init__(self) -> None:
        self._items: list[Item] = []
        self._identities: dict[int, Item] = {}
        # None marks a part of several items' URLs, or a canonical URL that is not believed.
        self._owners: dict[str, Item | None] = {}
        self._claims: dict[str, list[Item] | None] = {}

    def add(self, sighting: Sighting) -> tuple[Item, bool]:
        """Return the item that a page shows, and whether it is new."""
        copies = [item for _, item in self.copies(sighting.url)]
        # A long text may go on at `/story/2`.
        copies += self._claims.get(_PAGE_NUMBER.sub("", sighting.url)) or ()
        alike = (item for item in copies if _agree(item.sightings[0], sighting))
        if item := self._identities.get(sighting.identity) or next(alike, None):
            item.sightings += (sighting,)
        else:
            item = self._identities[sighting.identity] = Item((sighting,))
            self._items.append(item)
        claimant = self._claim(sighting, item)
        for url in {sighting.page, sighting.url, (claimant and sighting.canonical) or sighting.url}:
            self._own(url, claimant or item)
        return claimant or item, claimant in (None, item) and len(item.sightings) == 1

    def add_other_page(self, url: str) -> None:
        """Note a page that shows no item, and so is no item's canonical URL."""
        self._claims[url] = None

    def keys(self, url: str) -> list[str]:
        """Return the parts of a URL that could name its item, as far as the items so far tell."""
        _, steps, parameters = address_of(url)
        last = next((step for step in reversed(steps) if not is_script(step) and not self._is_common(step)), None)
        return [part for part in (last, *parameters) if part and not self._is_common(part)]

    def copies(self, url: str) -> list[tuple[str, Item]]:
        """Return the items that a URL may be another address of, each with the parameter that says so, or with `/`."""
        owners = ((key, self._owners.get(key)) for key in self.keys(url))
        return [(name_of(key) if "=" in key else "/", item) for key, item in owners if item]

    def resolve(self, usual: Container[str]) -> Iterator[tuple[str, str]]:
        """Yield the page that stands for each item, and the item's URL. A `usual` page did so the last time."""
        variants: dict[Item, list[Sighting]] = {}
        for item in self._items:
            claimants = map(self._claimant, item.sightings)
            if (first := next(filter(None, claimants), item)) is not item:
                variants.setdefault(first, []).extend(item.sightings)
        merged = {sighting.page for sightings in variants.values() for sighting in sightings}
        for item in self._items:
            if item.sightings[0].page not in merged or item in variants:
                sightings = (*item.sightings, *variants.get(item, ()))
                best = min(sightings, key=lambda sighting: self._rank(sighting, usual))
                yield best.page, self._believed(best) or best.url

    def _rank(self, sighting: Sighting, usual: Container[str]) -> tuple[bool, bool, int, str]:
        is_copy = self._believed(sighting) not in (None, sighting.url)
        return is_copy, sighting.page not in usual, len(sighting.url), sighting.page

    def _believed(self, sighting: Sighting) -> str | None:
        return sighting.canonical if len(self._claims.get(sighting.canonical or "") or ()) == 1 else None

    def _claim(self, sighting: Sighting, item: Item) -> Item | None:
        """Note that an item has a canonical URL, and return its `_claimant`."""
        url = sighting.canonical or sighting.url
        claimants = self._claims.setdefault(url, [item])
        is_home = url != sighting.url and not any(address_of(url)[1:])
        if is_home or (claimants and claimants[0].sightings[0].name != sighting.name):
            self._claims[url] = None
        elif claimants and not self._claimant(sighting):
            claimants.append(item)
        return self._claimant(sighting)

    def _claimant(self, sighting: Sighting) -> Item | None:
        """Return the first item that had this canonical URL and this offer, if the link is still believed."""
        claimants = self._claims[sighting.canonical or sighting.url] or ()
        return next((item for item in claimants if _is_same_variant(item.sightings[0], sighting)), None)

    def _own(self, url: str, item: Item) -> None:
        _, steps, parameters = address_of(url)
        for part in (*steps, *parameters):
            if self._owners.setdefault(part, item) is not item:
                self._owners[part] = None

    def _is_common(self, part: str) -> bool:
        return self._owners.get(part, True) is None


def fingerprint(values: Iterable[str | None]) -> bytes:
    """Return a short hash of each value, side by side."""
    return b"".join(
        (zlib.crc32(value.encode(errors="replace")) if value else 0).to_bytes(_HASH_BYTES) for value in values
    )


def _agree(first: Sighting, second: Sighting) -> bool:
    same = _compared(first.content, second.content)
    return address_of(first.url).origin == address_of(second.url).origin and bool(same) and all(same)


def _is_same_variant(first: Sighting, second: Sighting) -> bool:
    return first.name == second.name and all(_compared(first.offer, second.offer))


def _compared(first: bytes, second: bytes) -> list[bool]:
    """One copy of a page may be read by the model and one by a wrapper, so a value that one lacks is no difference."""
    pairs = zip(memoryview(first).cast("I"), memoryview(second).cast("I"), strict=False)
    return [one == other for one, other in pairs if one and other]
