"""The groups of rows that a page might be a list of.

Rows are found from within. Elements that look alike, such as each product's price, are the marks of a group, and
each grows into the largest element that holds no other mark. So a header or an advert, which lacks the mark, is no
row, and rows may lie in several sections or differ in their outer tags.
"""

import re
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from statistics import median_low

from emodels_pipeline.models.lists.outline import Outline, Row

_NO_MARKS = frozenset({"br", "script", "style", "svg", "meta", "link", "source", "option", "head", "input"})
_MARKING_CLASSES = 4
# A row that is alone in its section would grow into all of it. It is stopped at this many times the usual size.
_OVERGROWN = 3
_MOST_SIBLINGS_IN_A_ROW = 12
_TEXTS_IN_A_LONE_ROW = range(2, 120)
_ROW_NAME = re.compile(r"\b(?:item|card|tile|product|result|hit|entry|teaser|post|message|comment|review|job)\b")

Rows = tuple[Row, ...]


@dataclass
class Group:
    """Rows in page order. `marks` has an element of each kind that occurs once in every row."""

    rows: Rows
    marks: list[int] = field(default_factory=list)
    spans_siblings: bool = False

    @property
    def middle(self) -> Row:
        return self.rows[len(self.rows) // 2]


def find_groups(outline: Outline, regions: int = 0) -> list[Group]:
    """Return the page's groups, or only those in any of some `regions`."""
    by_tops: dict[tuple[int, ...], list[int]] = defaultdict(list)
    for marks in _alike(outline):
        for tops in _scopes(outline, _grown(outline, marks)):
            by_tops[tops].append(marks[bisect_left(marks, tops[0])])
    groups: dict[Rows, Group] = {}
    for tops, first_marks in by_tops.items():
        plain = tuple(map(outline.row, tops))
        for rows in (plain, *_with_siblings(outline, tops)):
            shown = tuple(row for row in rows if row.first < row.stop)
            if len(shown) > 1:
                groups.setdefault(shown, Group(shown, spans_siblings=rows is not plain)).marks.extend(first_marks)
    found = [*groups.values(), *(Group((outline.row(position),), [position]) for position in _lone_rows(outline))]
    return [group for group in found if outline.regions[group.marks[0]] & regions] if regions else found


def _lone_rows(outline: Outline) -> Iterator[int]:
    """Yield the elements that are named as rows are, and have no like. A list's last page may have a single row."""
    counts = Counter(outline.kinds)
    for position, nodes in enumerate(outline.nodes):
        if len(nodes) not in _TEXTS_IN_A_LONE_ROW or position <= outline.title < outline.ends[position]:
            continue
        is_only_item = outline.tags[position] in ("li", "article") and nodes == outline.nodes[outline.parents[position]]
        has_no_like = outline.classes[position] and counts[outline.kinds[position]] == 1
        if is_only_item or (has_no_like and _ROW_NAME.search(outline.names[position])):
            yield position


def _alike(outline: Outline) -> list[tuple[int, ...]]:
    """Return the sets of elements that share a parent and a tag, a path of tags, or a class. None holds another."""
    sets: dict[Hashable, list[int]] = defaultdict(list)
    paths, path_numbers = [0], dict[tuple[int, str], int]()
    for position, tag in enumerate(outline.tags[1:], 1):
        parent = outline.parents[position]
        path = path_numbers.setdefault((paths[parent], tag), len(path_numbers) + 1)
        paths.append(path)
        if tag in _NO_MARKS or not (outline.nodes[position] or tag in ("img", "a", "hr")):
            continue
        classes = outline.classes[position]
        keys: list[Hashable] = [(parent, tag), (path, classes[:1]), *classes[:_MARKING_CLASSES]]
        if classes:
            keys.append((parent, tag, classes[0]))
        elif outline.classes[parent]:
            keys.append((outline.classes[parent][0], tag))
        if role := outline.elements[position].get("itemprop") or outline.elements[position].get("data-testid"):
            keys.append((role,))
        if tag in ("article", "h2", "h3", "h4", "time"):
            keys.append((tag,))
        for key in keys:
            members = sets[key]
            if not members or outline.ends[members[-1]] <= position:
                members.append(position)
    return list(dict.fromkeys(tuple(members) for members in sets.values() if len(members) > 1))


def _grown(outline: Outline, marks: Sequence[int]) -> tuple[int, ...]:
    """Return for each mark the largest element that holds it and no other."""
    parents, ends, nodes, depths = outline.parents, outline.ends, outline.nodes, outline.depths
    tops = []
    for before, mark, after in zip([0, *marks], marks, [*marks[1:], len(ends)], strict=False):
        top = mark
        while parents[top] > before and ends[parents[top]] <= after:
            top = parents[top]
        tops.append(top)
    usual_climb = median_low(depths[mark] - depths[top] for mark, top in zip(marks, tops, strict=True))
    largest = _OVERGROWN * median_low(len(nodes[top]) for top in tops)
    for index, mark in enumerate(marks):
        if len(nodes[tops[index]]) > largest and depths[mark] - depths[tops[index]] > usual_climb:
            top = mark
            while depths[mark] - depths[top] < usual_climb or len(nodes[parents[top]]) <= largest:
                top = parents[top]
            tops[index] = top
    return tuple(tops)


def _scopes(outline: Outline, tops: tuple[int, ...]) -> Iterator[tuple[int, ...]]:
    """Yield the rows, then those of the fullest section, and so on inwards. A carousel may share a list's cards."""
    while len(tops) > 1:
        yield tops
        container = common_ancestor(outline, tops[0], tops[-1])
        sections, section = defaultdict(list), container + 1
        for top in tops:
            while outline.ends[section] <= top:
                section = outline.ends[section]
            sections[section].append(top)
        longest = max(sections.values(), key=len)
        tops = tuple(longest)


def common_ancestor(outline: Outline, first: int, last: int) -> int:
    ancestor = outline.parents[first]
    while outline.ends[ancestor] <= last:
        ancestor = outline.parents[ancestor]
    return ancestor


def _with_siblings(outline: Outline, tops: Sequence[int]) -> Iterator[Rows]:
    """Where text lies between the rows, yield them with what follows each, and with some of what precedes it."""
    parents, nodes = outline.parents, outline.nodes
    gaps = [(a, b) for a, b in pairwise(tops) if parents[a] == parents[b] and nodes[a].stop < nodes[b].start]
    if 2 * len(gaps) < len(tops) - 1:
        return
    siblings = {parent: outline.children(parent) for parent in {parents[top] for top in tops}}
    ranks = {child: rank for children in siblings.values() for rank, child in enumerate(children)}
    period = Counter(ranks[b] - ranks[a] for a, b in gaps).most_common(1)[0][0]
    if period > _MOST_SIBLINGS_IN_A_ROW:
        return
    for lead in range(min(period, ranks[tops[0]] + 1, 3)):
        starts = [siblings[parents[top]][max(ranks[top] - lead, 0)] for top in tops]
        if any(start <= top for start, top in zip(starts[1:], tops, strict=False)):
            return
        rows = []
        for start, following in zip(starts, [*starts[1:], len(parents)], strict=True):
            parent = parents[start]
            # The last row of a section has nothing to end it, so it is given the usual length.
            is_ended = following < len(parents) and parents[following] == parent
            rank = min(ranks[following], ranks[start] + 2 * period) if is_ended else ranks[start] + period
            end = min(siblings[parent][rank] if rank < len(siblings[parent]) else outline.ends[parent], following)
            stop = nodes[end].start if end < outline.ends[parent] else nodes[parent].stop
            rows.append(Row(start, end, nodes[start].start, stop))
        yield tuple(rows)
