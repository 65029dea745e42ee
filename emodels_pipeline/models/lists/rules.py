"""The roles that rules find among the rows' cells, since no corpus labels them: pictures, former prices and ratings."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from emodels_pipeline.document.dates import parse_date
from emodels_pipeline.document.mention import Mention
from emodels_pipeline.models.lists.cells import Cell, CellTable
from emodels_pipeline.models.lists.listing import ColumnValues, ListColumn, RowValue

_CONFIDENCE = 0.9
_DECORATION = re.compile(r"icon|sprite|spinner|placeholder|pixel|badge|blank|spacer|star|\.svg", re.IGNORECASE)
SCORE = re.compile(
    r"(?<![\d./])\d(?:[.,]\d\d?)? ?(?:(?:out of|of|von|sur|de|/) ?(?:5|10)(?![\d/])|stars?\b)"
    r"|(?P<stars>★(?: ?[★☆]){1,4})"
)
_BARE_SCORE = re.compile(r"\d(?:[.,]\d\d?)?")
_LONGEST_RATING = 60
_LEAST_SUMMARY_WORDS = 7


class ChosenCell(NamedTuple):
    cell: Cell
    probability: float


# By the number of the row. A row may have none.
ChosenCells = dict[int, ChosenCell]


def images(cells: CellTable) -> ChosenCells:
    """Choose each row's first picture that is its own, and no icon."""
    pictures = cells.each("image")
    rows_with = Counter(source for source, _ in {(cell.text, cell.row) for cell in pictures})
    own = (cell for cell in pictures if rows_with[cell.text] <= max(1, len(cells.rows) / 3))
    return _first_of_each_row(cell for cell in own if not _DECORATION.search(cell.text.rpartition("/")[2]))


def old_prices(former: Iterable[Cell], prices: ChosenCells) -> ChosenCells:
    """Choose each row's first amount that is marked as a former one, and is above its price."""
    current = {row: cell.amount.value for row, (cell, _) in prices.items() if cell.amount}
    priced = (cell for cell in former if cell.row in current)
    return _first_of_each_row(cell for cell in priced if cell.amount and cell.amount.value > current[cell.row])


def _first_of_each_row(cells: Iterable[Cell]) -> ChosenCells:
    return {cell.row: ChosenCell(cell, _CONFIDENCE) for cell in reversed(list(cells))}


def title_links(cells: CellTable, links: ChosenCells, names: ChosenCells) -> ChosenCells:
    """Of a row's links, prefer the one around its name. Its swatches and its picture may lead to other variants."""
    shown = {row: name.first for row, (name, _) in names.items() if name.place and row in links}
    around = (cell for cell in cells.each("link") if cell.first <= shown.get(cell.row, -1) < cell.stop)
    return links | {cell.row: links[cell.row]._replace(cell=cell) for cell in around}


def whole_dates(cells: CellTable, shown_dates: ChosenCells) -> ChosenCells:
    """Where a row shows "2 days ago", an attribute there often has the day."""
    chosen, locale = dict(shown_dates), cells.page.document.locale
    for cell in cells.each("attribute"):
        if cell.attribute in ("datetime", "title", "content") and cell.row in chosen:
            shown, probability = chosen[cell.row]
            is_there = cell.first < shown.stop and shown.first < cell.stop
            is_better = is_there and (cell.attribute == "datetime" or not parse_date(shown.text, locale))
            if is_better and parse_date(cell.text, locale):
                chosen[cell.row] = ChosenCell(cell, probability)
    return chosen


def summaries(columns: Sequence[ListColumn], names: Collection[str]) -> ColumnValues:
    """Return the column of running text. The rows' names, their ratings and a line that they share are none."""

    def sentences(column: ColumnValues) -> int:
        own = {value.mentions[0].value for value in column.values()}.difference(names)
        return sum(text.count(" ") + 1 >= _LEAST_SUMMARY_WORDS and not SCORE.search(text) for text in own)

    best = max((column.by_row for column in columns), key=sentences, default={})
    return best if 2 * sentences(best) > len(best) else {}


def ratings(cells: CellTable) -> ColumnValues:
    by_row: ColumnValues = {}
    for cell in cells.all:
        may_be_one = cell.kind not in ("link", "image") and len(cell.text) <= _LONGEST_RATING
        if may_be_one and cell.row not in by_row and (rating := _rating(cells, cell)):
            by_row[cell.row] = RowValue([rating], _CONFIDENCE)
    return by_row


def _rating(cells: CellTable, cell: Cell) -> Mention | None:
    """Return the score that a cell gives: in words, in stars, or in an element that says it holds one."""
    score = SCORE.search(cell.text)
    if not score:
        names = cells.page.table.names[cell.inner]
        is_named = "rating" in names and "count" not in names
        return cells.mention(cell) if is_named and _BARE_SCORE.fullmatch(cell.text) else None
    value = str(score["stars"].count("★")) if score["stars"] else score[0]
    if cell.place:
        return Mention(value, (cell.place[0] + score.start(), cell.place[0] + score.end()), text=score[0])
    return replace(cells.mention(cell), value=value)
