"""A page indexed once, into columns. Readers add columns of their own, and none keeps another index."""

import re
from collections.abc import Collection, Iterable
from functools import cached_property
from itertools import compress
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from lxml.html import HtmlElement
from numpy.typing import ArrayLike, NDArray

from emodels_pipeline.document.vocabulary import bits_of, classify, tag_kinds

if TYPE_CHECKING:
    from emodels_pipeline.document.markdown import Rendering

Floats: TypeAlias = NDArray[np.float32]
Indexes: TypeAlias = NDArray[np.intp]
Mask: TypeAlias = NDArray[np.bool_]
Numbers: TypeAlias = NDArray[np.float64]

_MULTIPLIER = 0x2545F4914F6CDD1D


def running(values: ArrayLike) -> NDArray[Any]:
    """Return the sums of the first 0, 1, 2... values, so that the sum of any range is a subtraction."""
    totals = np.cumsum(values, axis=0)
    return np.concatenate([np.zeros((1, *totals.shape[1:]), totals.dtype), totals])


def near(marked: Mask, reach: int) -> Mask:
    """Tell which entries are at most `reach` places from a marked one."""
    counts, places = running(marked), np.arange(len(marked))
    return np.asarray(counts.take(places + reach + 1, mode="clip") > counts.take(places - reach, mode="clip"))


def interned(texts: Iterable[str]) -> tuple[list[str], Indexes]:
    """Return the distinct texts, and each text's number among them."""
    numbers: dict[str, int] = {}
    ids = [numbers.setdefault(text, len(numbers)) for text in texts]
    return list(numbers), np.array(ids, np.intp)


def hashed(*columns: ArrayLike) -> Indexes:
    """Return a number for each entry that only the entries equal to it in all columns have."""
    keys: NDArray[Any] = np.ones(1, np.intp)
    for column in columns:
        keys = (keys * _MULTIPLIER + np.asarray(column, np.intp)) * _MULTIPLIER
        keys ^= keys >> 29
    return keys


def ranks_within(groups: Indexes, *by: Indexes) -> tuple[Indexes, Indexes]:
    """Give each entry its rank among the entries of its group, `by` a column or else as they come, and their number."""
    order = np.lexsort((*by, groups))
    ordered = groups[order]
    starts = np.searchsorted(ordered, groups)
    ranks = np.empty_like(starts)
    ranks[order] = np.arange(len(groups))
    return ranks - starts, np.searchsorted(ordered, groups, "right") - starts


class NodeTable:
    """Get it by `Document.table`. It has three kinds of entry, each in the page's order.

    An element is known by its *row*. Row 0 is the root, which is its own parent. The descendants of `row` are the rows
    before `ends[row]`, and its text nodes are `firsts[row]:stops[row]`. `names` has the words of its classes and ids.

    A text *node* belongs to the row `owners[node]`, and is `lengths[node]` characters of the text from `offsets[node]`.

    A *line* is the text from `line_starts[line]` to `line_ends[line]`.
    """

    def __init__(self, root: HtmlElement, rendering: "Rendering") -> None:
        self.text = rendering.text
        self.elements = elements = [*root.iter("*"), *(e for top in root.itersiblings("html") for e in top.iter("*"))]
        self.rows = rows = dict(zip(elements, range(len(elements)), strict=True))
        self.tags: list[str] = [element.tag for element in elements]  # type: ignore[misc]
        self.parents: Indexes = np.array([rows.get(element.getparent(), 0) for element in elements])  # type: ignore[arg-type]
        self.ends = self._ends()
        # What lies inside a script or the like was not rendered, and stands where that element does.
        self.firsts: Indexes = np.maximum.accumulate([rendering.firsts.get(element, 0) for element in elements])
        self.stops: Indexes = np.maximum([rendering.stops.get(element, 0) for element in elements], self.firsts)
        self.stops[0] = len(rendering.nodes)
        self.sizes = self.stops - self.firsts

        self.owners: Indexes = np.array([rows[node.element] for node in rendering.nodes], np.intp)
        self.offsets: Indexes = np.array([node.offset for node in rendering.nodes], np.intp)
        self.lengths: Indexes = np.array([len(node.text) for node in rendering.nodes], np.intp)

        self._distinct_tags, self.tag_ids = interned(self.tags)
        classified = [classify(items) if (items := element.items()) else ("", 0) for element in elements]
        self.names = [names for names, _ in classified]
        self.kinds: Indexes = np.array([kinds for _, kinds in classified])
        self.kinds |= np.array(list(map(tag_kinds, self._distinct_tags)))[self.tag_ids]

    def __len__(self) -> int:
        return len(self.elements)

    def _ends(self) -> Indexes:
        last = np.arange(len(self))
        np.maximum.at(last, self.parents, last.copy())
        return _followed(last) + 1

    def tagged(self, *tags: str) -> Mask:
        return np.array([tag in tags for tag in self._distinct_tags])[self.tag_ids]

    def marked(self, *kinds: str) -> Mask:
        """Tell which elements are themselves of any of some kinds of the `vocabulary`."""
        return self.kinds & bits_of(*kinds) > 0

    def named(self, pattern: re.Pattern[str]) -> Mask:
        names, ids = self.name_ids
        return np.array([bool(pattern.search(text)) for text in names])[ids]

    @cached_property
    def name_ids(self) -> tuple[list[str], Indexes]:
        return interned(self.names)

    def within(self, marked: Mask) -> Mask:
        """Tell which elements are marked, or lie inside one that is."""
        return np.maximum.accumulate(self.ends * marked) > np.arange(len(self))

    def holding(self, marked: Mask) -> Indexes:
        """Count the marked elements that each one is or holds."""
        counts = running(marked)
        return np.asarray(counts[self.ends] - counts[:-1])

    def nearest(self, marked: Mask) -> Indexes:
        """Give each element itself if it is marked, or else its nearest marked ancestor, or else the root."""
        return _followed(np.where(marked, np.arange(len(self)), self.parents))

    def inherited(self, bits: Indexes) -> Indexes:
        """Give each element its own bits and those of its ancestors."""
        above = self.parents
        while above.any():
            bits, above = bits | bits[above], above[above]
        return bits | int(bits[0])

    def totals(self, per_node: ArrayLike) -> NDArray[Any]:
        """Add up a value of the text nodes for each element."""
        sums = running(per_node)
        return np.asarray(sums[self.stops] - sums[self.firsts])

    def elements_of(self, marked: Mask) -> list[HtmlElement]:
        return list(compress(self.elements, marked.tolist()))

    def mask_of(self, rows: Collection[int]) -> Mask:
        marked = np.zeros(len(self), bool)
        marked[list(rows)] = True
        return marked

    def place(self, row: int) -> tuple[int, int]:
        """Return where an element's text is in the page's. If it has none, the empty slice is still at its place."""
        starts, ends = self.places
        return int(starts[row]), int(ends[row])

    @cached_property
    def places(self) -> tuple[Indexes, Indexes]:
        starts = np.append(self.offsets, len(self.text))[self.firsts]
        return starts, np.where(self.sizes > 0, np.append(0, self.offsets + self.lengths)[self.stops], starts)

    def text_of(self, row: int) -> str:
        return self.text[slice(*self.place(row))]

    def nodes_at(self, offsets: ArrayLike) -> Indexes:
        """Return the text node that each offset is in, or comes after."""
        return np.asarray(np.maximum(np.searchsorted(self.offsets, offsets, "right") - 1, 0))

    def children(self, row: int, *tags: str) -> list[int]:
        """Return an element's children, or only those with one of some tags."""
        children = (np.flatnonzero(self.parents[row + 1 : self.ends[row]] == row) + row + 1).tolist()
        return [child for child in children if self.tags[child] in tags] if tags else children

    def xpath(self, row: int) -> str:
        """Return an element's XPath. lxml's own counts the siblings anew each time, which is slow in a long list."""
        (ranks, counts), steps = self.twins, []
        while row and self.tags[row] != "html":
            steps.append(f"{self.tags[row]}[{ranks[row] + 1}]" if counts[row] > 1 else self.tags[row])
            row = self.parents[row]
        # What follows a stray `</html>` is under the root here, and beside it in the tree.
        return "/".join(["", f"html[{ranks[row] + 2}]" if row else self.tags[0], *reversed(steps)])

    @cached_property
    def depths(self) -> Indexes:
        """The number of each element's ancestors."""
        rows = np.arange(len(self))
        return rows - np.searchsorted(np.sort(self.ends), rows, "right")

    @cached_property
    def twins(self) -> tuple[Indexes, Indexes]:
        """Each element's rank among its parent's children of the same tag, and their number."""
        return ranks_within(np.append(-1, (self.parents * len(self._distinct_tags) + self.tag_ids)[1:]))

    def paths(self, steps: Indexes) -> Indexes:
        """Give the elements that have the same steps from the root, such as `tag_ids`, the same key."""
        keys = hashed(steps, self.depths)
        changes = np.append(keys, 0)
        np.subtract.at(changes, self.ends, keys)
        return np.cumsum(changes[:-1])

    @cached_property
    def line_texts(self) -> list[str]:
        return self.text.split("\n") if self.text else []

    @cached_property
    def line_ends(self) -> Indexes:
        return np.cumsum([len(text) + 1 for text in self.line_texts], dtype=np.intp) - 1

    @cached_property
    def line_starts(self) -> Indexes:
        return np.append(0, self.line_ends + 1)[:-1]

    @cached_property
    def node_lines(self) -> Indexes:
        """The line of each text node."""
        return np.searchsorted(self.line_ends, self.offsets, "right")

    def holders(self, first_nodes: Indexes, last_nodes: Indexes) -> Indexes:
        """Return the smallest element that holds each of some ranges of text nodes."""
        holders = self.owners[first_nodes]
        while (is_short := self.stops[holders] <= last_nodes).any():
            holders = np.where(is_short, self.parents[holders], holders)
        return holders


def _followed(pointers: Indexes) -> Indexes:
    """Follow each pointer until it points to itself, twice as far in each step."""
    while not np.array_equal(farther := pointers[pointers], pointers):
        pointers = farther
    return pointers
