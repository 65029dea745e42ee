"""The candidates for a row's values, and the column that each stands in."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from operator import attrgetter
from typing import Literal, NamedTuple

import numpy as np

from emodels_pipeline.document.align import Slice
from emodels_pipeline.document.images import IMAGE_TAGS, image_source
from emodels_pipeline.document.mention import Mention
from emodels_pipeline.document.table import Indexes, Mask, hashed, ranks_within, running
from emodels_pipeline.fields.field import Field
from emodels_pipeline.fields.money import Amount
from emodels_pipeline.models.lists.page import ListPage
from emodels_pipeline.models.lists.ranges import RowRanges, Runs, numbered

CellKind = Literal["element", "node", "run", "captioned", "amount", "date", "link", "image", "attribute"]

# Of one column, a row has no more cells than this.
_MAX_REPEATS = 200
_LONGEST_CAPTIONED = 100
_TEXT_ATTRIBUTES = frozenset({"alt", "title", "aria-label", "datetime", "content"})
_STEPS_IN_A_COLUMN = 3
_IN_RUNS = ("p", "a", "blockquote", "pre", "code", "ul", "ol")
CAPTION = re.compile(r"(?P<caption>[^\W\d][^\d:：\n]{0,29}?) ?(?::\s+|：\s*)(?=\S)|(?P<by>(?:[Pp]osted )?[Bb]y) ")


class Cell(NamedTuple):
    """A text that a row shows at `place`, in the text nodes `first:stop`, or one that an `attribute` holds.

    `element` is the outermost element that shows just this text, and `inner` the innermost.
    """

    row: int
    element: int
    inner: int
    first: int
    stop: int
    kind: CellKind
    text: str
    place: Slice | None = None
    attribute: str = ""
    amount: Amount | None = None

    @property
    def value(self) -> str:
        """What its copies share: an amount however it is written, or a link less its fragment."""
        if self.amount:
            return f"{self.amount.value:f}"
        return self.text.partition("#")[0] if self.kind == "link" else self.text


class CellTable:
    """The cells of all rows in order, and as columns. Those of one kind on one path of tags and classes are aligned.

    `column` has a number for each such path, and `repeat` each cell's rank among its row's cells of that column.
    """

    def __init__(self, page: ListPage, rows: RowRanges) -> None:
        self.page, self.rows = page, rows
        self._row_of = _row_numbers(rows.start, rows.end, len(page.table))
        self._elements = np.flatnonzero((self._row_of >= 0) & page.is_read)
        cells = *self._element_cells(), *self._run_cells(), *self._other_cells()
        self._arrange(sorted(cells, key=attrgetter("row", "first")))
        if self.repeat.max(initial=0) >= _MAX_REPEATS:
            self._arrange([self.all[index] for index in np.flatnonzero(self.repeat < _MAX_REPEATS)])

    def __len__(self) -> int:
        return len(self.all)

    def _arrange(self, cells: list[Cell]) -> None:
        self.all = cells
        numbers = np.array([cell[:5] for cell in cells], np.intp).reshape(-1, 5)
        self.row, self.element, self.inner, self.first, self.stop = numbers.T
        self.length = np.array([len(cell.text) for cell in cells], np.intp)
        self.text_key = np.array([hash(cell.text) for cell in cells], np.intp)
        self._kinds = np.array([cell.kind for cell in cells], str)
        self.column = numbered(hashed([hash((cell.kind, cell.attribute)) for cell in cells], *self._paths()))
        self.repeat = ranks_within(self.row * len(cells) + self.column)[0]

    @cached_property
    def is_fixed(self) -> Mask:
        """Which cells are one text that many rows repeat, such as "Reply". It belongs to the template."""
        texts, is_one = numbered(self.text_key), self.stop - self.first == 1
        rows_with = np.bincount(texts, is_one & (ranks_within(hashed(self.row, texts, is_one))[0] == 0))
        return np.asarray(is_one & (rows_with[texts] >= max(2, len(self.rows) / 2)))

    def of_kind(self, *kinds: CellKind) -> Mask:
        return np.asarray(np.any([self._kinds == kind for kind in kinds], axis=0))

    def each(self, *kinds: CellKind) -> list[Cell]:
        return [self.all[index] for index in np.flatnonzero(self.of_kind(*kinds)).tolist()]

    def sum_nodes(self, counts: Indexes | Mask) -> Indexes:
        totals = running(counts)
        return np.asarray(totals[self.stop] - totals[self.first])

    def may_hold(self, field: Field) -> Mask:
        return np.equal(self.of_kind("link", "image"), field.kind in ("url", "image"))

    def mention(self, cell: Cell) -> Mention:
        if not cell.place:
            return Mention(cell.text, path=f"{self.page.table.xpath(cell.element)}/@{cell.attribute}", text=cell.text)
        if cell.kind == "element" and cell.stop - cell.first > 1:
            return self.page.seen(cell.inner)
        shown = cell.text.replace("\n", " ")
        return Mention(cell.value, cell.place, text=shown) if cell.amount else Mention(shown, cell.place)

    def _paths(self) -> Iterator[Indexes]:
        """Yield each cell's class, and the steps from it up towards its row."""
        parents, starts, elements = self.page.table.parents, self.rows.start[self.row], self.inner
        while (is_stressed := (elements > self.element) & self.page.is_emphasis[elements]).any():
            elements = np.where(is_stressed, parents[elements], elements)
        yield self.page.first_classes[elements] * (elements > starts)
        steps = self._steps()
        for _ in range(_STEPS_IN_A_COLUMN):
            yield steps[elements] * (elements > starts)
            elements = parents[elements]

    def _steps(self) -> Indexes:
        """Name each element by its tag and its first class. A class of only some rows, such as `odd`, is left out."""
        table, classes = self.page.table, self.page.classes
        pairs = np.sort((classes[self._elements] * len(table) + self._row_of[self._elements, None]).ravel())
        names, rows_with = np.unique(pairs[Runs(pairs).heads] // len(table), return_counts=True)
        usual = classes * np.isin(classes, names[rows_with > 0.6 * len(self.rows)])
        first_usual = usual[np.arange(len(table)), (usual > 0).argmax(1)]
        cells_before = (table.twins[0] + 1) * table.tagged("td")
        return hashed(table.tag_ids, np.where(first_usual > 0, first_usual, -cells_before))

    def _element_cells(self) -> Iterator[Cell]:
        table = self.page.table
        shown = self._elements[((table.sizes > 0) & ~table.tagged("svg", "select"))[self._elements]]
        copies = Runs(hashed(table.firsts[shown], table.stops[shown]))
        outer, inners = shown[copies.heads].tolist(), shown[copies.tails].tolist()
        columns = np.transpose([self._row_of, table.firsts, table.stops, *table.places])[outer].tolist()
        for element, inner, (row, first, stop, start, end) in zip(outer, inners, columns, strict=True):
            yield Cell(row, element, inner, first, stop, "element", table.text[start:end], (start, end))

    def _run_cells(self) -> Iterator[Cell]:
        """Yield the stretches of an element between its blocks: a post's paragraphs may have no element to them."""
        page, table = self.page, self.page.table
        is_inline = (table.tagged(*_IN_RUNS) | page.is_emphasis) & (page.first_classes == 0)
        blocks = np.flatnonzero((self._row_of[table.parents] >= 0) & (table.sizes > 0) & ~is_inline & page.is_read)
        edges: dict[int, list[int]] = defaultdict(list)
        for holder, first, stop in np.transpose([table.parents, table.firsts, table.stops])[blocks].tolist():
            edges[holder] += first, stop
        for holder, inner in edges.items():
            bounds = [int(table.firsts[holder]), *inner, int(table.stops[holder])]
            for first, stop in zip(bounds[::2], bounds[1::2], strict=True):
                if stop - first > 1:
                    place, row = page.document.text_slice(range(first, stop)), self._row_of[holder]
                    yield Cell(int(row), holder, holder, first, stop, "run", table.text[slice(*place)], place)

    def _other_cells(self) -> Iterator[Cell]:
        table = self.page.table
        rows, firsts, stops = self._row_of.tolist(), table.firsts.tolist(), table.stops.tolist()
        for element in self._elements.tolist():
            for kind, holder, attribute, text in _attributes(self.page, element):
                yield Cell(rows[element], holder, holder, firsts[element], stops[element], kind, text, None, attribute)
        node_rows = _row_numbers(self.rows.first, self.rows.stop, len(table.owners))
        for node in np.flatnonzero((node_rows >= 0) & self.page.is_read[table.owners]).tolist():
            owner = int(table.owners[node])
            for kind, place, amount in _parts(self.page, node, is_alone=stops[owner] - firsts[owner] == 1):
                text = table.text[slice(*place)]
                yield Cell(int(node_rows[node]), owner, owner, node, node + 1, kind, text, place, "", amount)


def _row_numbers(starts: Indexes, ends: Indexes, size: int) -> Indexes:
    """Give each position the number of the range that it is in, or -1."""
    opened, closed = (running(np.bincount(bounds, minlength=size))[1 : size + 1] for bounds in (starts, ends))
    return np.where(opened > closed, opened - 1, -1)


def _attributes(page: ListPage, element: int) -> Iterator[tuple[CellKind, int, str, str]]:
    table = page.table
    if element in page.hrefs:
        yield "link", element, "href", page.hrefs[element]
    elif table.tags[element] in IMAGE_TAGS and (source := image_source(table.elements[element])):
        yield "image", table.rows[source.holder], source.attribute, source.address
    for name, value in table.elements[element].items():
        if name in _TEXT_ATTRIBUTES and (text := " ".join(value.split())):
            yield "attribute", element, name, text


def _parts(page: ListPage, index: int, is_alone: bool) -> Iterator[tuple[CellKind, Slice, Amount | None]]:
    """Yield a text node that has no element to itself, and the values inside any: after a caption, or typed."""
    node = page.document.nodes[index]
    end = node.offset + len(node.text)
    if not is_alone and any(map(str.isalnum, node.text)):
        yield "node", (node.offset, end), None
    if len(node.text) < _LONGEST_CAPTIONED and (caption := CAPTION.match(node.text)):
        yield "captioned", (node.offset + caption.end(), end), None
    for amount in page.amounts.get(index, ()):
        yield "amount", amount.place, amount
    if day := page.dates.get(index):
        yield "date", day, None
