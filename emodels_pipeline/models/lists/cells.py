"""The candidates for a row's values, and the column that each stands in."""

import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from emodels_pipeline.document.align import Slice
from emodels_pipeline.document.images import IMAGE_TAGS, image_source
from emodels_pipeline.document.mention import Mention
from emodels_pipeline.fields.field import Field
from emodels_pipeline.fields.money import Amount
from emodels_pipeline.models.lists.outline import Outline, Row

Kind = Literal["element", "node", "run", "captioned", "amount", "date", "link", "image", "attribute"]

# Of one column, a row has no more cells than this.
MAX_REPEATS = 200
_LONGEST_CAPTIONED = 100
_TEXT_ATTRIBUTES = ("alt", "title", "aria-label", "datetime", "content")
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

    @property
    def value(self) -> str:
        """What its copies share: an amount however it is written, or a link less its fragment."""
        if self.amount:
            return f"{self.amount.value:f}"
        return self.text.partition("#")[0] if self.kind == "link" else self.text


class Pick(NamedTuple):
    cell: Cell
    chance: float


# By the number of the row. A row may have none.
Picks = dict[int, Pick]


def mention_of(outline: Outline, cell: Cell) -> Mention:
    if not cell.place:
        return Mention(cell.text, path=f"{outline.path(cell.element)}/@{cell.attribute}", text=cell.text)
    shown = cell.text.replace("\n", " ")
    return Mention(cell.value, cell.place, text=shown) if cell.amount else Mention(shown, cell.place)


def find_cells(outline: Outline, rows: Sequence[Row]) -> list[Cell]:
    """Return the cells of all rows, in order. Those of one kind on one path of tags and classes are one column."""
    steps = _steps(outline, rows)
    columns: dict[Hashable, int] = {}
    cells = []
    for number, row in enumerate(rows):
        seen: Counter[int] = Counter()
        found = [*_element_cells(outline, row, number), *_text_cells(outline, row, number)]
        for cell in sorted(found, key=lambda cell: cell.nodes.start):
            cell.column = columns.setdefault(_column_key(outline, row, cell, steps), len(columns))
            cell.repeat = seen[cell.column]
            seen[cell.column] += 1
            if cell.repeat < MAX_REPEATS:
                cells.append(cell)
    return cells


def _column_key(outline: Outline, row: Row, cell: Cell, steps: dict[int, tuple[str, ...]]) -> Hashable:
    position = cell.inner
    while position > cell.element and is_emphasis(outline, position):
        position = outline.parents[position]
    path = [outline.classes[position][:1] if position > row.start else ()]
    while position > row.start and len(path) <= _STEPS_IN_A_COLUMN:
        path.append(steps[position])
        position = outline.parents[position]
    return cell.kind, cell.attribute, *path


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


def _shown_cell(
    outline: Outline, kind: Kind, number: int, element: int, nodes: range, place: Slice | None = None
) -> Cell:
    """Return the cell of some text nodes, or of a `place` in them."""
    place = place or outline.place(nodes.start, nodes.stop)
    return Cell(kind, number, element, element, nodes, outline.document.text[slice(*place)], place)


def _element_cells(outline: Outline, row: Row, number: int) -> Iterator[Cell]:
    by_nodes: dict[range, Cell] = {}
    for position in range(row.start, row.end):
        shown = outline.nodes[position]
        if shown in by_nodes:
            by_nodes[shown].inner = position
        elif shown and outline.tags[position] not in ("svg", "select"):
            by_nodes[shown] = _shown_cell(outline, "element", number, position, shown)
            yield by_nodes[shown]
        yield from _attribute_cells(outline, position, number)
        if len(shown) > 2:
            yield from _runs(outline, position, number)


def _text_cells(outline: Outline, row: Row, number: int) -> Iterator[Cell]:
    """Yield the text nodes that have no element to themselves, and the values inside any: after a caption, or typed."""
    for index in range(row.first, row.stop):
        owner, node, alone = outline.owners[index], outline.document.nodes[index], range(index, index + 1)
        is_alone_in_its_element = outline.nodes[owner] == alone and outline.tags[owner] not in ("svg", "select")
        if owner and not is_alone_in_its_element and any(map(str.isalnum, node.text)):
            yield _shown_cell(outline, "node", number, owner, alone)
        if len(node.text) < _LONGEST_CAPTIONED and (caption := CAPTION.match(node.text)):
            place = node.offset + caption.end(), node.offset + len(node.text)
            yield _shown_cell(outline, "captioned", number, owner, alone, place)
        for amount in outline.amounts.get(index, ()):
            yield replace(_shown_cell(outline, "amount", number, owner, alone, amount.place), amount=amount)
        if day := outline.dates.get(index):
            yield _shown_cell(outline, "date", number, owner, alone, day)


def _runs(outline: Outline, position: int, number: int) -> Iterator[Cell]:
    """Yield the stretches of an element between its blocks: a post's paragraphs may have no element of their own."""
    shown = outline.nodes[position]
    blocks = [
        outline.nodes[child]
        for child in outline.children(position)
        if outline.nodes[child] and (outline.tags[child] not in _IN_RUNS or outline.classes[child])
    ]
    firsts = [shown.start, *(block.stop for block in blocks)]
    stops = [*(block.start for block in blocks), shown.stop]
    for run in map(range, firsts, stops):
        if blocks and len(run) > 1:
            yield _shown_cell(outline, "run", number, position, run)


def _attribute_cells(outline: Outline, position: int, number: int) -> Iterator[Cell]:
    attributes, shown = outline.elements[position].attrib, outline.nodes[position]
    if position in outline.links:
        yield Cell("link", number, position, position, shown, outline.links[position], attribute="href")
    if outline.tags[position] in IMAGE_TAGS and (source := image_source(outline.elements[position])):
        holder = outline.positions.get(source.holder, position)
        yield Cell("image", number, holder, holder, shown, source.address, attribute=source.attribute)
    for name in _TEXT_ATTRIBUTES:
        if value := " ".join(attributes.get(name, "").split()):
            yield Cell("attribute", number, position, position, shown, value, attribute=name)
