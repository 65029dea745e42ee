"""A callback's pages beside those of its last sound run, and what they should give, by that history and by a model."""

import re
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from contextlib import suppress
from decimal import Decimal
from difflib import SequenceMatcher
from functools import cache, cached_property
from statistics import median
from typing import NamedTuple, TypeVar

from emodels_pipeline.crawling.repair.snapshot import LINKS, Snapshot
from emodels_pipeline.document.error_page import is_error_page
from emodels_pipeline.document.values import NUMBER
from emodels_pipeline.errors import PageError
from emodels_pipeline.metrics import Counts
from emodels_pipeline.scrapyutils.opinion import ModelValue, SecondOpinion, value_key, without_caption
from emodels_pipeline.store.labelling.values import page_key
from emodels_pipeline.store.spider_history import CallbackRun

T = TypeVar("T")

# With this many pages that were crawled before, a model would only add its mistakes to what they gave.
_ENOUGH_PAIRS = 6
_WALL_COPIES = 3
_WALL_SHARE_OF_TEXT = 0.15
_VARYING = re.compile(r"[^/?&=]*\d[^/?&=]*|[^/?&=]+(?:-[^/?&=]+){2,}")


class Expected(NamedTuple):
    """A value that a page should give, in any of the spellings that have one of the `keys`."""

    text: str
    keys: set[Hashable]


class Comparison:
    """`pairs` leaves out the walls: pages that say only that the site is down, or closed to us."""

    def __init__(self, before: CallbackRun, now: CallbackRun, models: Sequence[str]) -> None:
        self.before, self.now, self.opinion = before, now, SecondOpinion(before, models)
        self.old_pages, new_pages = _readable(before), _readable(now)
        pages = _without_walls(new_pages, self.old_pages)
        self.is_outage = 2 * len(pages) < len(new_pages)
        self.pairs = [PagePair(self, *both) for both in zip(_namesakes(pages, self.old_pages), pages, strict=True)]
        self.has_history = sum(bool(pair.old and pair.old.columns) for pair in self.pairs) >= _ENOUGH_PAIRS

    def examples(self, column: str) -> list[tuple[Snapshot, str]]:
        """Return some of the sound pages that had a column, each with its first value."""
        return [(page, page.values(column)[0]) for page in self.old_pages if page.values(column)][:10]


class PagePair:
    """A page now, and the same page in the sound run if that has it."""

    def __init__(self, comparison: Comparison, old: Snapshot | None, new: Snapshot) -> None:
        self.comparison, self.old, self.new = comparison, old, new
        self.expected, self.are_links = cache(self._expected), cache(self._are_links)

    def before(self, column: str) -> list[str]:
        return self.old.values(column) if self.old else []

    @property
    def has_sold_out(self) -> bool:
        return not self.comparison.before.is_list and self.new.is_sold_out and not (self.old and self.old.is_sold_out)

    @cached_property
    def has_new_numbers(self) -> bool:
        before, now = (set(NUMBER.findall(page.document.text if page else "")) for page in (self.old, self.new))
        return not now <= before

    @property
    def is_rebuilt(self) -> bool:
        """If neither the code nor the markup has changed, a spider that skips something means to."""
        is_edited = self.comparison.now.code != self.comparison.before.code
        return is_edited or not (self.old and self.old.markup <= self.new.markup)

    def is_in_place(self, column: str, value: str) -> bool:
        """Tell whether a value stands in most places where the sound pages had theirs, after the same caption."""
        places = usual(page.surroundings(text) for page, text in self.comparison.examples(column))
        places = {(path, caption) for path, caption in places if caption} or places
        return 2 * len(places & self.new.surroundings(value)) > len(places)

    def read(self, column: str) -> list[ModelValue]:
        """Return the model's values, if it read the sound pages rightly."""
        opinion = self.comparison.opinion
        return opinion.values(self.new.document, column) if opinion.is_reliable(column) else []

    def kept(self, values: Iterable[str]) -> list[str]:
        """Return those of the old page's values that the new page has as that did: in view, or else in its source."""
        old, new = self.old, self.new
        return [text for text in values if old and (new.shown(text) if old.shown(text) else new.mentions(text))]

    def kept_links(self, links: Iterable[str]) -> list[Expected]:
        """Find some of the old page's links on the new page, by their addresses or else by their texts."""
        found, anchors = [], self.new.anchors
        for key in dict.fromkeys(map(self.old.link_key, links)) if self.old else ():
            texts = {*self.old.anchors.get(key, {}).values()} - {""} if self.old else set()
            keys = (
                [key] if key in anchors else [at for at, own in anchors.items() if not texts.isdisjoint(own.values())]
            )
            found += [Expected(f"//{keys[0]}", {*keys})] if 0 < len(keys) <= 3 else []
        return found

    def _are_links(self, column: str) -> bool:
        old, first = self.old, next(iter(self.before(column)), "")
        return column.startswith(LINKS) or bool(old and "/" in first and old.link_key(first) in old.anchors)

    def _expected(self, column: str) -> list[Expected] | None:
        """Return None if nothing tells what is right."""
        old, before = self.old, self.before(column)
        if old and self.are_links(column):
            expected = self._links(old, before)
        elif old and before and not any(map(old.mentions, before)):
            # What the spider made of the page's words, such as a boolean, is taken to be as it was.
            expected = [Expected(text, {value_key(text)}) for text in before]
        elif 2 * len(kept := self.kept(before)) >= len(before) and old and not self._is_outdated(old, column):
            expected = [Expected(text, {value_key(text)}) for text in kept]
        else:
            expected = [Expected(value.text, value.keys) for value in self.read(column)]
        return expected or ([] if old and not before else None)

    def _is_outdated(self, old: Snapshot, column: str) -> bool:
        """A page may still show a value that is no longer its own. A model that read the old page rightly tells."""
        comparison, before = self.comparison, old.values(column)
        if any(is_amount(text) for _, text in comparison.examples(column)[:1]):
            is_new = self.has_new_numbers and not all(old.shown(value.text) for value in self.read(column))
        else:
            # Among many pages, the few whose text has changed do no harm.
            is_doubtful = not comparison.has_history and len(before) == 1 and not self.is_in_place(column, before[0])
            is_new = is_doubtful and any(not value.agrees_with(before[0]) for value in self.read(column))
        return is_new and comparison.opinion.agrees(old.document, column, before)

    def _links(self, old: Snapshot, before: list[str]) -> list[Expected]:
        """If few of a page's links are left, as on a page of news, those of the same form take their place."""
        kept, forms = self.kept_links(before), {_VARYING.sub("*", old.link_key(link)) for link in before}
        if len(before) >= 5 and 2 * len(kept) < len(set(before)):
            return [Expected(f"//{key}", {key}) for key in self.new.anchors if _VARYING.sub("*", key) in forms]
        return kept

    def compare(self, column: str, given: Sequence[str]) -> tuple[list[Expected], list[str]]:
        """Return the values that the page should give and were not given, and those that were given besides."""
        expected = self.expected(column) or []
        if self.are_links(column):
            keys = set(map(self.new.link_key, given))
            missing = [link for link in expected if link.keys.isdisjoint(keys)]
            return missing, sorted(keys.difference(*(link.keys for link in expected)))
        # A caption may stand before a value only if the spider has always left one there.
        has_caption = any(text != without_caption(text) for _, text in self.comparison.examples(column)[:1])
        spare = [(text, {value_key(text), value_key(without_caption(text) if has_caption else text)}) for text in given]
        missing = []
        for value in expected:
            match = next((entry for entry in spare if entry[1] & value.keys), None)
            spare.remove(match) if match else missing.append(value)
        return missing, [text for text, _ in spare]

    def counts(self, column: str, given: Sequence[str]) -> Counts:
        """A list may have new entries: as many as it has lost, and a few more."""
        if (expected := self.expected(column)) is None:
            return Counts()
        missing, spare = self.compare(column, given)
        right, size = len(expected) - len(missing), len((set if self.are_links(column) else list)(self.before(column)))
        allowed = max(size - len(expected), 0) + size // 5
        return Counts(right, right + max(len(spare) - allowed, 0), len(expected))


def is_amount(text: str) -> bool:
    return isinstance(value_key(without_caption(text)), Decimal)


def usual(sets: Iterable[set[T]]) -> set[T]:
    """Return what most of some sets have."""
    sets = list(sets)
    return {entry for entry in set().union(*sets) if 2 * sum(entry in own for own in sets) > len(sets)}


def _readable(run: CallbackRun) -> list[Snapshot]:
    pages = []
    for sampled in run.sample:
        with suppress(PageError):
            _ = sampled.document.text
            pages.append(Snapshot(sampled))
    return pages


def _without_walls(pages: Sequence[Snapshot], sound: Sequence[Snapshot]) -> list[Snapshot]:
    """A wall is an error page, has next to no text, or has the same text at many URLs."""
    known = [page.document.text for page in sound]
    least = _WALL_SHARE_OF_TEXT * median([*map(len, known)] or [0])
    copies = Counter(page.document.text for page in pages if page.document.text not in known)
    many = _WALL_COPIES if len(pages) > _WALL_COPIES else 2
    pages = [page for page in pages if len(page.document.text) >= least and copies[page.document.text] < many]
    return [page for page in pages if not is_error_page(page.document)]


def _namesakes(pages: Sequence[Snapshot], sound: Sequence[Snapshot]) -> list[Snapshot | None]:
    """Find each page among the sound ones: by URL or, if the site's URLs have changed, by a rare title or heading."""
    by_url = {page_key(page.url): page for page in sound}
    same = [by_url.get(page_key(page.url)) for page in pages]
    if 3 * sum(map(bool, same)) >= min(len(sound), len(pages)):
        return same
    counts = Counter(name for page in sound for name in page.names)
    rare = {name for name, count in counts.items() if count <= max(2, len(sound) / 4)}

    def namesake(new: Snapshot) -> Snapshot | None:
        def likeness(old: Snapshot) -> float:
            before, now = (sorted(re.split(r"[/?&]", page.url)) for page in (old, new))
            return SequenceMatcher(None, before, now).ratio()

        return max((old for old in sound if old.names & new.names & rare), key=likeness, default=None)

    return [old or namesake(new) for old, new in zip(same, pages, strict=True)]
