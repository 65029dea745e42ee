"""What a callback should give for each of its new pages, and how near a replay of it comes."""

import re
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from functools import cache
from urllib.parse import urljoin

from emodels_pipeline.crawling.repair.comparison import Comparison, Expected, PagePair, Snapshot
from emodels_pipeline.crawling.repair.replay import CARRIED, LINKS, Changes, Replayed, Replayer
from emodels_pipeline.metrics import Counts
from emodels_pipeline.scrapyutils.opinion import value_key, without_caption
from emodels_pipeline.store.labelling.values import page_key

# With this many pages that have a history, the model's reading of the others would only add its mistakes.
_ENOUGH_PAIRS = 6
_VARYING = re.compile(r"[^/?&=]*\d[^/?&=]*|[^/?&=]+(?:-[^/?&=]+){2,}")


class Lesson:
    """One new page. Its `old` replay is of the same page while the spider worked, or else of another such page."""

    def __init__(self, comparison: Comparison, pair: PagePair, old: Replayed) -> None:
        self.comparison, self.pair, self.old, self.page = comparison, pair, old, pair.new
        self.expected, self.are_links = cache(self._expected), cache(self._are_links)

    def replay(self, replayer: Replayer, changes: Changes | None = None) -> Replayed:
        return replayer.run(self.comparison.now, self.page, changes)

    def before(self, column: str) -> list[str]:
        if not self.pair.old:
            return []
        if column.startswith(CARRIED):
            return self.old.columns.get(column, [])
        return self.pair.old.links.get(column.removeprefix(LINKS), []) or self.pair.old.values(column)

    def _are_links(self, column: str) -> bool:
        old, first = self.pair.old, next(iter(self.before(column)), "")
        return column.startswith(LINKS) or bool(old and "/" in first and _address(old, first) in old.anchors)

    def _expected(self, column: str) -> list[Expected] | None:
        """Return None if nothing tells what is right."""
        before, old = self.before(column), self.pair.old
        if not old:
            pairs = sum(bool(pair.old and pair.old.values(column)) for pair in self.comparison.pairs)
            is_read = column in self.comparison.fields and pairs < _ENOUGH_PAIRS
            return (self.comparison.expected(self.pair, column) or None) if is_read else None
        if self.are_links(column):
            expected = self._links([urljoin(old.url, link) for link in before])
        elif column.startswith(CARRIED):
            expected = _recalled(self.pair.kept(before))
        elif before == self.old.columns.get(column) and not any(map(old.mentions, before)):
            # What the spider made of the page's words, such as a boolean, is taken to be as it was.
            expected = _recalled(before)
        else:
            expected = self.comparison.expected(self.pair, column)
        return expected or (None if before else [])

    def _links(self, before: list[str]) -> list[Expected]:
        """If few of a page's links are left, as on a page of news, those of the same form take their place."""
        kept = self.pair.kept_links(before)
        if len(before) >= 5 and 2 * len(kept) < len(set(before)):
            forms = {_VARYING.sub("*", page_key(url)) for url in before}
            kept = {key: {key} for key in self.page.anchors if _VARYING.sub("*", key) in forms}
        return [Expected(min(keys), frozenset(keys), True) for keys in kept.values()]

    def counts(self, column: str, replayed: Replayed) -> Counts:
        """A list may have new entries: as many as it has lost, and a few more."""
        if (expected := self.expected(column)) is None:
            return Counts()
        given, before = replayed.columns.get(column, []), self.before(column)
        if self.are_links(column):
            keys = {_address(self.page, link) for link in given}
            right = sum(not keys.isdisjoint(value.keys) for value in expected)
            extra, before = len(keys.difference(*(value.keys for value in expected))), list(set(before))
        else:
            # A caption may stand before a value only if the spider has always left one there.
            usual = self.old.columns.get(column, [""])[:1]
            spellings = (str, without_caption) if usual != [*map(without_caption, usual)] else (str,)
            right = _matches(
                expected, [frozenset(value_key(normalise(text)) for normalise in spellings) for text in given]
            )
            extra = len(given) - right
        allowed = max(len(before) - len(expected), 0) + len(before) // 5
        return Counts(right, right + max(extra - allowed, 0), len(expected))


def lessons_of(comparison: Comparison, replayer: Replayer) -> list[Lesson]:
    """Pages with the same fields stand together, so that every other one makes a fair half."""

    @cache
    def replayed(page: Snapshot) -> Replayed:
        return replayer.run(comparison.before, page)

    fullest = max(comparison.old_pages, key=lambda page: len(_columns_of(page)), default=None)
    pairs = sorted(comparison.pairs, key=lambda pair: (pair.old is None, _columns_of(pair.old), pair.new.url))
    return [Lesson(comparison, pair, replayed(pair.old or fullest)) for pair in pairs] if fullest else []


def total(lessons: Iterable[Lesson], column: str, replays: Iterable[Replayed]) -> Counts:
    return sum((lesson.counts(column, replayed) for lesson, replayed in zip(lessons, replays, strict=True)), Counts())


def mistakes(counts: Counts) -> int:
    return counts.given + counts.expected - 2 * counts.right


def _address(page: Snapshot, link: str) -> str:
    try:
        return page_key(urljoin(page.url, link))
    except ValueError:
        return link


def _columns_of(page: Snapshot | None) -> list[str]:
    return sorted([*page.links, *(name for row in page.items[:1] for name in row if row[name])]) if page else []


def _recalled(texts: Iterable[str]) -> list[Expected]:
    return [Expected(text, frozenset([value_key(text)]), True) for text in texts]


def _matches(expected: Sequence[Expected], given: Sequence[frozenset[Hashable]]) -> int:
    spare = Counter(given)
    for value in expected:
        if keys := next((keys for keys, count in spare.items() if count and keys & value.keys), None):
            spare[keys] -= 1
    return len(given) - spare.total()
