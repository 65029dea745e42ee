"""The candidates for a row's values, and the column that each stands in."""

import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from emodels_pipeline.document.align import Slice
from emodels_pipeline.fields.field import Field
from emodels_pipeline.fields.money import Amount
from emodels_pipeline.models.lists.outline import Outline, Row

Kind = Literal["element", "node", "run", "captioned", "amount", "date", "link", "image", "attribute"]

# Of one column, a row has no more cells than this.
MAX_REPEATS = 200
_LONGEST_CAPTIONED = 100
_TEXT_ATTRIBUTES = ("alt", "title", "aria-label", "datetime", "content")
_IMAGE_SOURCES = ("data-src", "data-lazy-src", "data-original", "src")
_STEPS_IN_A_COLUMN = 3
_EMPHASIS = frozenset({"b", "strong", "i", "em", "mark", "u", "sup", "sub"})
_IN_RUNS = _EMPHASIS | {"p", "a", "blockquote", "pre", "code", "ul", "ol"}
_HIGHLIGHT = re.compile(r"\b(?:highlight\w*|hl|match|keyword|term)\b")
CAPTION = re.compile(r"(?P<caption>[^\W\d][^\d:：\n]{0,29}?) ?(?::\s+|：\s*)(?=\S)|(?P<by>(?:[Pp]osted )?[Bb]y) ")


@dataclass(slots=True, eq=False)
class Cell:
    """A text that the row shows at `place`, or one that an `attribute` of its element holds.

    `element` is the outermost element that shows just this text, and `inner` the innermost.
    """

    kind: Kind
    row: int
    element: int
    inner: int
    nodes: range
    text: str
    place: Slice | None = None
    attribute: str = ""
    amount: Amount | None = None
    column: int = 0
    repeat: int = 0


def find_cells(outline: Outline, rows: Sequence[Row]) -> list[Cell]:
    """Return the cells of all rows, in order. Those of one kind on one path of tags and classes are one column."""
    steps = _steps(outline, rows)
    columns: dict[Hashable, int] = {}
    cells = []
    for number, row in enumerate(rows):
        seen: Counter[int] = Counter()
        for cell in _cells(outline, row, number):
            position = cell.inner
            while position > cell.element and is_emphasis(outline, position):
                position = outline.parents[position]
            path = [outline.classes[position][:1] if position > row.start else ()]
            while position > row.start and len(path) <= _STEPS_IN_A_COLUMN:
                path.append(steps[position])
                position = outline.parents[position]
            cell.column = columns.setdefault((cell.kind, cell.attribute, *path), len(columns))
            cell.repeat = seen[cell.column]
            seen[cell.column] += 1
            cells += [cell] if cell.repeat < MAX_REPEATS else []
    return cells


def may_hold(field: Field) -> Callable[[Cell], bool]:
    """Return the test of whether a cell is a candidate for a field."""
    is_address = field.kind in ("url", "image")
    return lambda cell: (cell.kind in ("link", "image")) == is_address


def is_emphasis(outline: Outline, position: int) -> bool:
    """Tell whether an element only stresses some words, as a search does with those that were asked for."""
    if outline.tags[position] in _EMPHASIS and not outline.classes[position]:
        return True
    return bool(_HIGHLIGHT.search(outline.names[position]))


def _steps(outline: Outline, rows: Sequence[Row]) -> dict[int, tuple[str, ...]]:
    """Name each element by its tag and its first class. A class of only some rows, such as `odd`, is left out."""
    counts = Counter(name for row in rows for name in set().union(*outline.classes[row.start : row.end]))
    steps: dict[int, tuple[str, ...]] = {}
    for row in rows:
        cells_before: Counter[int] = Counter()
        for position in range(row.start, row.end):
            tag, parent = outline.tags[position], outline.parents[position]
            usual = (name for name in outline.classes[position] if counts[name] > 0.6 * len(rows))
            cells_before[parent] += tag == "td"
            steps[position] = (tag, next(usual, str(cells_before[parent])))
    return steps


def _cells(outline: Outline, row: Row, number: int) -> Iterator[Cell]:
    nodes, text = outline.document.nodes, outline.document.text
    by_nodes: dict[range, Cell] = {}
    cells = []
    for position in range(row.start, row.end):
        shown = outline.nodes[position]
        if shown in by_nodes:
            by_nodes[shown].inner = position
        elif shown and outline.tags[position] not in ("svg", "select"):
            place = outline.place(shown.start, shown.stop)
            by_nodes[shown] = Cell("element", number, position, position, shown, text[slice(*place)], place)
            cells.append(by_nodes[shown])
        cells += _attribute_cells(outline, position, number)
        if len(shown) > 2:
            cells += _runs(outline, position, number)
    for index in range(row.first, row.stop):
        owner, node, alone = outline.owners[index], nodes[index], range(index, index + 1)
        if owner and alone not in by_nodes and any(map(str.isalnum, node.text)):
            cells.append(Cell("node", number, owner, owner, alone, node.text, outline.place(index, index + 1)))
        if len(node.text) < _LONGEST_CAPTIONED and (caption := CAPTION.match(node.text)):
            place = node.offset + caption.end(), node.offset + len(node.text)
            cells.append(Cell("captioned", number, owner, owner, alone, text[slice(*place)], place))
        for amount in outline.amounts.get(index, ()):
            priced = text[slice(*amount.place)]
            cells.append(Cell("amount", number, owner, owner, alone, priced, amount.place, amount=amount))
        if day := outline.dates.get(index):
            cells.append(Cell("date", number, owner, owner, alone, text[slice(*day)], day))
    return iter(sorted(cells, key=lambda cell: cell.nodes.start))


def _runs(outline: Outline, position: int, number: int) -> Iterator[Cell]:
    """Yield the stretches of an element between its blocks: a post's paragraphs may have no element of their own."""
    shown = outline.nodes[position]
    blocks = [
        outline.nodes[child]
        for child in outline.children(position)
        if outline.nodes[child] and (outline.tags[child] not in _IN_RUNS or outline.classes[child])
    ]
    for first, stop in zip(
        [shown.start, *(b.stop for b in blocks)], [*(b.start for b in blocks), shown.stop], strict=True
    ):
        if blocks and stop - first > 1:
            place = outline.place(first, stop)
            yield Cell(
                "run", number, position, position, range(first, stop), outline.document.text[slice(*place)], place
            )


def _attribute_cells(outline: Outline, position: int, number: int) -> Iterator[Cell]:
    attributes, shown = outline.elements[position].attrib, outline.nodes[position]
    if position in outline.links:
        yield Cell("link", number, position, position, shown, outline.links[position], attribute="href")
    if outline.tags[position] == "img":
        sources = (name for name in _IMAGE_SOURCES if attributes.get(name, "data:")[:5] not in ("data:", ""))
        if name := next(sources, None):
            yield Cell("image", number, position, position, shown, attributes[name].strip(), attribute=name)
    for name in _TEXT_ATTRIBUTES:
        if value := " ".join(attributes.get(name, "").split()):
            yield Cell("attribute", number, position, position, shown, value, attribute=name)
