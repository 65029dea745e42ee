"""HTML tables that have headers or merged cells, as a grid with `rowspan` and `colspan` resolved."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from emodels_pipeline.document.mention import Mention
from emodels_pipeline.document.vocabulary import KINDS
from emodels_pipeline.models.lists.alignment import kind_of
from emodels_pipeline.models.lists.listing import ListColumn, RowValue, name_parts
from emodels_pipeline.models.lists.page import DIGIT, FRAME, ListPage

# A table with more columns than this lays something out, and a larger span means "to the end".
MAX_COLUMNS = 200
_SHOWN_SHARE = 0.3


class TableGrid(NamedTuple):
    """For each `<tr>` of the body, its cells by column. A merged cell stands in each place that it covers."""

    headers: dict[int, str]
    rows: dict[int, dict[int, int]]


def read_table(page: ListPage, table: int) -> TableGrid | None:
    """Return a table's grid, unless it only lays out its page."""
    if "table" in page.table.tags[table + 1 : page.table.ends[table]]:
        return None
    grid: dict[int, dict[int, int]] = {}
    for section in (table, *page.table.children(table, "thead", "tbody")):
        grid |= _grid(page, page.table.children(section, "tr"))
    shown = {
        row: cells for row, cells in sorted(grid.items()) if any(page.table.sizes[cell] for cell in cells.values())
    }
    width = max(map(len, shown.values()), default=0)
    # A row of one cell across the whole table is a title, a section's heading or an advert.
    shown = {row: cells for row, cells in shown.items() if width == 1 or len(set(cells.values())) > 1}
    head: list[dict[int, int]] = []
    for row, cells in shown.items():
        if not _is_header(page, row, cells, is_first=not head):
            break
        head.append(cells)
    head_texts = [{column: page.seen(cell).value for column, cell in cells.items()} for cells in head]
    body = {row: cells for row, cells in list(shown.items())[len(head) :] if not _repeats(page, cells, head_texts)}
    is_merged = any(cell < row for row, cells in body.items() for cell in cells.values())
    if not body or not (head or is_merged):
        return None
    headers = {
        column: " ".join(dict.fromkeys(texts[column] for texts in head_texts if texts.get(column)))
        for column in range(width)
    }
    return TableGrid(headers, body)


def main_table(page: ListPage) -> TableGrid | None:
    """Return the table with headers that holds much of the page's text, if there is one."""
    largest = int((page.table.sizes * (page.table.tagged("table") & ~page.inside(*FRAME))).argmax())
    if not largest or len(page.table.text_of(largest)) < _SHOWN_SHARE * page.content_lengths.sum():
        return None
    table = read_table(page, largest)
    return table if table and len(table.headers) > 1 and any(table.headers.values()) else None


def headed_table(page: ListPage, names: Collection[str]) -> TableGrid | None:
    """Return the table that has the most of some names as its headers, if it has two and half of them."""
    wanted = {tuple(name_parts(name)) for name in names}

    def matches(table: TableGrid) -> int:
        return len(wanted & {tuple(name_parts(header)) for header in table.headers.values()})

    tables = (read_table(page, at) for at in np.flatnonzero(page.table.tagged("table")).tolist() if len(wanted) > 1)
    best = max(filter(None, tables), key=lambda table: (matches(table), len(table.rows)), default=None)
    return best if best and matches(best) >= max(2, len(wanted) / 2) else None


def table_columns(page: ListPage, tables: Sequence[TableGrid]) -> list[ListColumn]:
    """Return the columns of some tables whose rows follow each other. One with no header is named by its type."""
    rows = ((table, cells) for table in tables for cells in table.rows.values())
    columns: dict[tuple[int, str], dict[int, int]] = defaultdict(dict)
    for number, (table, cells) in enumerate(rows):
        for column, cell in cells.items():
            if page.table.sizes[cell]:
                columns[column, table.headers.get(column, "")][number] = cell
    return [_column(page, header, cells) for (_, header), cells in sorted(columns.items())]


def _column(page: ListPage, header: str, cells: dict[int, int]) -> ListColumn:
    last = cells[max(cells)]
    name = header or kind_of(page, range(page.table.firsts[last], page.table.stops[last]), page.table.text_of(last))
    return ListColumn(name, {number: RowValue([_mention(page, cell)], 1.0) for number, cell in cells.items()}, header)


def _mention(page: ListPage, cell: int) -> Mention:
    """An amount whose cents have a tag of their own cannot be read from the cell's text."""
    seen = page.seen(cell)
    whole = (amount for amount in page.amounts.get(int(page.table.firsts[cell]), ()) if amount.place == seen.place)
    return next((Mention(f"{amount.value:f}", seen.place, text=seen.value) for amount in whole), seen)


def _grid(page: ListPage, rows: Sequence[int]) -> dict[int, dict[int, int]]:
    grid = {}
    # For each column, the cell that reaches down into it, and the number of the row at which it ends.
    reaching: dict[int, tuple[int, int]] = {}
    for number, row in enumerate(rows):
        cells = {column: cell for column, (cell, end) in reaching.items() if end > number}
        column = 0
        for cell in page.table.children(row, "td", "th"):
            while column in cells:
                column += 1
            across, down = _span(page, cell, "colspan") or 1, _span(page, cell, "rowspan") or len(rows)
            for covered in range(column, max(min(column + across, MAX_COLUMNS), column + 1)):
                cells[covered], reaching[covered] = cell, (cell, number + down)
        grid[row] = dict(sorted(cells.items()))
    return grid


def _span(page: ListPage, cell: int, name: str) -> int:
    number = re.match(r"\s*([0-9]{1,6})", page.table.elements[cell].get(name, ""))
    return int(number[1]) if number else 1


def _is_header(page: ListPage, row: int, cells: dict[int, int], is_first: bool) -> bool:
    filled = [cell for cell in cells.values() if page.table.sizes[cell]]
    if page.table.tags[page.table.parents[row]] == "thead" or all(page.table.tags[cell] == "th" for cell in filled):
        return True
    owners = page.table.owners[page.table.firsts[row] : page.table.stops[row]]
    return is_first and bool((page.regions[owners] & KINDS["bold"]).all()) and not DIGIT.search(page.table.text_of(row))


def _repeats(page: ListPage, cells: dict[int, int], headers: list[dict[int, str]]) -> bool:
    return any(all(page.seen(cell).value == texts.get(at) for at, cell in cells.items()) for texts in headers)
