"""The groups of rows that a page might be a list of.

Rows are found from within. Elements that look alike, such as each product's price, are the marks of a group, and
each grows into the largest element that holds no other mark. So a header or an advert, which lacks the mark, is no
row, and rows may lie in several sections or differ in their outer tags.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from emodels_pipeline.document.table import Indexes, Mask, NodeTable, hashed, interned, ranks_within
from emodels_pipeline.models.lists.page import FRAME, ListPage
from emodels_pipeline.models.lists.ranges import RowRanges, Runs, numbered

_NO_MARKS = ("br", "script", "style", "svg", "meta", "link", "source", "option", "head", "input", "html")
# A row that is alone in its section would grow into all of it. It is stopped at this many times the usual size.
_OVERGROWN = 3
_MOST_SIBLINGS_IN_A_ROW, _MOST_LEADING_SIBLINGS = 12, 2
_MOST_TEXTS_IN_A_LONE_ROW = 120


@dataclass(frozen=True)
class RowGroups:
    """The rows of all groups end to end, with a run for each group.

    A group has a number of `marks` that occur once in every row, and `mark_kinds` has their kinds of the vocabulary.
    """

    rows: RowRanges
    runs: Runs
    marks: Indexes
    mark_kinds: Indexes
    spans_siblings: Mask

    def __len__(self) -> int:
        return len(self.runs)

    def where(self, is_kept: Mask) -> "RowGroups":
        of_rows = is_kept[self.runs.ids]
        own = self.marks[is_kept], self.mark_kinds[is_kept], self.spans_siblings[is_kept]
        return RowGroups(self.rows[of_rows], Runs(self.runs.ids[of_rows]), *own)

    def rows_of(self, group: int) -> RowRanges:
        return self.rows[self.runs.heads[group] : self.runs.tails[group] + 1]

    @cached_property
    def shared_rows(self) -> Indexes:
        """For each two groups, the number of rows that show the same text nodes."""
        texts = numbered(hashed(self.rows.first, self.rows.stop))
        # A product of matrices would wake BLAS's threads, whose waiting costs more than reading the page.
        members = np.zeros((len(self), (texts.max() // 64 + 1) * 64), bool)
        members[self.runs.ids, texts] = True
        bits = np.packbits(members, axis=1).view(np.uint64)
        return np.asarray(np.bitwise_count(bits[:, None] & bits).sum(2), np.intp)

    @property
    def middles(self) -> Indexes:
        """The first element of each group's middle row."""
        return self.rows.start.take(self.runs.heads + self.runs.sizes // 2)


class _MarkedRows(NamedTuple):
    """Rows, each with its mark and the key of its set."""

    keys: Indexes
    marks: Indexes
    rows: RowRanges

    def take(self, indexes: Indexes | Mask) -> "_MarkedRows":
        return _MarkedRows(self.keys[indexes], self.marks[indexes], self.rows[indexes])


def find_groups(page: ListPage, *regions: str) -> RowGroups:
    """Return the page's groups, or only those whose first mark is in one of some kinds of region."""
    table, (keys, marks) = page.table, _alike(page)
    grown = _MarkedRows(keys, marks, RowRanges.of(table, _grown(table, Runs(keys), marks)))
    plain = _joined(list(_scopes(table, grown)))
    parts = [_shown(part) for part in (plain, *_with_siblings(table, plain))]
    lone = _lone_rows(page)
    keys, marks, rows = _joined([*parts, _MarkedRows(lone, lone, RowRanges.of(table, lone))])
    sets = Runs(keys)
    spans_siblings = (sets.heads >= len(parts[0].keys)) & (sets.sizes > 1)
    # Sets that have the same rows are one group.
    contents = sets.total(hashed(rows.start, rows.end))
    _, firsts, groups = np.unique(contents, return_index=True, return_inverse=True)
    kinds = np.zeros(len(firsts), np.intp)
    np.bitwise_or.at(kinds, groups, table.kinds[marks[sets.heads]])
    every = RowGroups(rows, sets, np.bincount(groups)[groups], kinds[groups], spans_siblings)
    is_first = firsts[groups] == np.arange(len(sets))
    return every.where(is_first & page.inside(*regions)[marks[sets.heads]] if regions else is_first)


def _joined(parts: list[_MarkedRows]) -> _MarkedRows:
    keys = np.concatenate([part.keys * len(parts) + number for number, part in enumerate(parts)])
    rows = RowRanges(*np.hstack([part.rows.bounds for part in parts]))
    return _MarkedRows(keys, np.concatenate([part.marks for part in parts]), rows)


def _shown(marked: _MarkedRows) -> _MarkedRows:
    """Keep the rows that show a text, of the sets that have several."""
    sets, is_shown = Runs(marked.keys), marked.rows.first < marked.rows.stop
    return marked.take(is_shown & (sets.total(is_shown) > 1)[sets.ids])


def _lone_rows(page: ListPage) -> Indexes:
    """Return the elements that are named as rows are, and have no like. A list's last page may have a single row."""
    table = page.table
    kinds = numbered(hashed(table.tag_ids, page.first_classes))
    has_no_like = (page.first_classes > 0) & (np.bincount(kinds)[kinds] == 1)
    is_only_item = table.tagged("li", "article") & (table.sizes == table.sizes[table.parents])
    fits = (table.sizes > 1) & (table.sizes < _MOST_TEXTS_IN_A_LONE_ROW) & page.is_read
    has_title = table.holding(table.mask_of([page.title])) > 0
    return np.flatnonzero(fits & ~has_title & (is_only_item | (has_no_like & table.marked("record"))))


def _likenesses(page: ListPage) -> Iterator[tuple[Mask | bool, Indexes]]:
    """Yield the ways in which elements are alike: which have a key of this kind, and the keys."""
    table, first = page.table, page.first_classes
    yield True, hashed(table.parents, table.tag_ids)
    yield True, hashed(-1, table.paths(table.tag_ids), first)
    yield from ((classes > 0, classes) for classes in page.classes.T)
    yield first > 0, hashed(table.parents, table.tag_ids, first)
    yield (first == 0) & (first[table.parents] > 0), hashed(-2, first[table.parents], table.tag_ids)
    yield table.tagged("article", "h2", "h3", "h4", "time"), hashed(-3, table.tag_ids)
    roles = interned([element.get("itemprop") or element.get("data-testid") or "" for element in table.elements])[1]
    yield roles != roles[0], hashed(-4, roles)
    # A list of documents that was typed by hand has nothing alike but its links.
    yield page.is_file & ~page.inside(*FRAME), hashed(-5, table.tag_ids)


def _alike(page: ListPage) -> tuple[Indexes, Indexes]:
    """Return the distinct sets of elements that are alike, as keys and elements. In a set, none holds another."""
    table = page.table
    may_mark = page.is_read & ~table.tagged(*_NO_MARKS) & ((table.sizes > 0) | table.tagged("img", "a", "hr"))
    found = [(np.flatnonzero(may_mark & has_key), keys) for has_key, keys in _likenesses(page)]
    sets = numbered(np.concatenate([keys[elements] for elements, keys in found]))
    places = np.sort(sets * len(table) + np.concatenate([elements for elements, _ in found]))
    sets, marks = np.divmod(places, len(table))
    is_outermost = places >= np.maximum.accumulate(np.append(0, places - marks + table.ends[marks]))[:-1]
    runs, marks = Runs(sets[is_outermost]), marks[is_outermost]
    is_kept = np.zeros(len(runs), bool)
    is_kept[np.unique(runs.total(hashed(marks)), return_index=True)[1]] = True
    is_kept = (is_kept & (runs.sizes > 1))[runs.ids]
    return runs.ids[is_kept], marks[is_kept]


def _join_depths(table: NodeTable, sets: Runs, elements: Indexes) -> Indexes:
    """Return the depth at which each element meets the next of its set, or -1 for the last."""
    ancestors, nexts, short = table.parents[elements], sets.following(elements, 0), np.arange(len(elements))
    while len(short := short[table.ends[ancestors[short]] <= nexts[short]]):
        ancestors[short] = table.parents[ancestors[short]]
    return np.where(nexts > 0, table.depths[ancestors], -1)


def _grown(table: NodeTable, sets: Runs, marks: Indexes) -> Indexes:
    """Return for each mark the largest element that holds it and no other of its set."""
    by_depth = np.sort(table.depths * len(table) + np.arange(len(table)))

    def ancestors(elements: Indexes, depths: Indexes) -> Indexes:
        return np.asarray(by_depth[np.searchsorted(by_depth, depths * len(table) + elements, "right") - 1] % len(table))

    joins = _join_depths(table, sets, marks)
    tops = ancestors(marks, np.maximum(joins, np.roll(joins, 1)) + 1)
    climbs = table.depths[marks] - table.depths[tops]
    usual_climbs, largest = sets.median(climbs)[sets.ids], _OVERGROWN * sets.median(table.sizes[tops])[sets.ids]
    overgrown = np.flatnonzero((table.sizes[tops] > largest) & (climbs > usual_climbs))
    tops[overgrown] = ancestors(marks[overgrown], (table.depths[marks] - usual_climbs)[overgrown])
    while len(overgrown := overgrown[table.sizes[table.parents[tops[overgrown]]] <= largest[overgrown]]):
        tops[overgrown] = table.parents[tops[overgrown]]
    return tops


def _scopes(table: NodeTable, marked: _MarkedRows) -> Iterator[_MarkedRows]:
    """Yield the rows, then those of the fullest section, and so on inwards. A carousel may share a list's cards."""
    yield marked
    joins = _join_depths(table, Runs(marked.keys), marked.rows.start)
    while len(joins):
        sets = Runs(marked.keys)
        ends_section = joins <= sets.least(np.where(joins < 0, len(table), joins))[sets.ids]
        sections = Runs(np.cumsum(ends_section) - ends_section)
        is_fullest = np.zeros(len(sections), bool)
        is_fullest[Runs(sets.ids[sections.heads]).best(sections.sizes)] = True
        is_kept = (is_fullest & (sections.sizes > 1))[sections.ids]
        marked, joins = marked.take(is_kept), np.where(ends_section, -1, joins)[is_kept]
        yield marked


def _with_siblings(table: NodeTable, marked: _MarkedRows) -> Iterator[_MarkedRows]:
    """Where text lies between the rows, yield them with what follows each, and with some of what precedes it."""
    families = np.append(-1, table.parents[1:])
    (ranks, counts), by_family = ranks_within(families), np.argsort(families, kind="stable")
    eldest = np.argsort(by_family) - ranks
    sets, tops = Runs(marked.keys), marked.rows.start
    following = sets.following(tops, 0)
    is_gap = (families[tops] == families[following]) & (table.stops[tops] < table.firsts[following])
    periods = np.full(len(sets), len(table))
    periods[sets.total(is_gap) > 0] = Runs(sets.ids[is_gap]).median((ranks[following] - ranks[tops])[is_gap])
    is_spaced = (2 * sets.total(is_gap) >= sets.sizes - 1) & (periods <= _MOST_SIBLINGS_IN_A_ROW)
    for lead in range(_MOST_LEADING_SIBLINGS + 1):
        starts = by_family[eldest[tops] + np.maximum(ranks[tops] - lead, 0)]
        nexts = sets.following(starts, len(table))
        fits = is_spaced & (lead < periods) & (lead <= ranks[tops[sets.heads]]) & (sets.total(nexts <= tops) == 0)
        kept = np.flatnonzero(fits[sets.ids])
        start, limit, period = starts[kept], nexts[kept], periods[sets.ids[kept]]
        parent = table.parents[start]
        # The last row of a section has nothing to end it, so it is given the usual length.
        rank = ranks[start] + period * (1 + (np.append(families, -1)[limit] == parent))
        sibling = by_family[eldest[start] + np.minimum(rank, counts[start] - 1)]
        end = np.minimum(np.where(rank < counts[start], sibling, table.ends[parent]), limit)
        stop = np.where(end < table.ends[parent], np.append(table.firsts, 0)[end], table.stops[parent])
        yield _MarkedRows(marked.keys[kept], marked.marks[kept], RowRanges(start, end, table.firsts[start], stop))
