"""HTML tables that have headers or merged cells, as a grid with `rowspan` and `colspan` resolved."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

from emodels_pipeline.document.mention import Mention
from emodels_pipeline.models.lists.alignment import kind_of
from emodels_pipeline.models.lists.listing import Column, Reading, name_parts
from emodels_pipeline.models.lists.outline import FRAME, REGIONS, UNSEEN, Outline

# A table with more columns than this lays something out, and a larger span means "to the end".
MAX_COLUMNS = 200
_SHOWN_SHARE = 0.3


class Table(NamedTuple):
    """For each `<tr>` of the body, its cells by column. A merged cell stands in each place that it covers."""

    headers: dict[int, str]
    rows: dict[int, dict[int, int]]


def read_table(outline: Outline, table: int) -> Table | None:
    """Return a table's grid, unless it only lays out its page."""
    if "table" in outline.tags[table + 1 : outline.ends[table]]:
        return None
    grid: dict[int, dict[int, int]] = {}
    for section in (table, *outline.children(table, "thead", "tbody")):
        grid |= _grid(outline, outline.children(section, "tr"))
    shown = {row: cells for row, cells in sorted(grid.items()) if any(outline.nodes[cell] for cell in cells.values())}
    width = max(map(len, shown.values()), default=0)
    # A row of one cell across the whole table is a title, a section's heading or an advert.
    shown = {row: cells for row, cells in shown.items() if width == 1 or len(set(cells.values())) > 1}
    head: list[dict[int, int]] = []
    for row, cells in shown.items():
        if not _is_header(outline, row, cells, is_first=not head):
            break
        head.append(cells)
    head_texts = [_texts(outline, cells) for cells in head]
    body = {row: cells for row, cells in list(shown.items())[len(head) :] if _texts(outline, cells) not in head_texts}
    is_merged = any(cell < row for row, cells in body.items() for cell in cells.values())
    if not body or not (head or is_merged):
        return None
    headers = {
        column: " ".join(dict.fromkeys(texts[column] for texts in head_texts if texts.get(column)))
        for column in range(width)
    }
    return Table(headers, body)


def main_table(outline: Outline) -> Table | None:
    """Return the table with headers that holds much of the page's text, if there is one."""
    tables = [at for at, tag in enumerate(outline.tags) if tag == "table" and not outline.regions[at] & FRAME]
    if not tables:
        return None
    largest = max(tables, key=lambda table: len(outline.nodes[table]))
    if len(outline.text(outline.row(largest))) < _SHOWN_SHARE * outline.content_length:
        return None
    table = read_table(outline, largest)
    return table if table and len(table.headers) > 1 and any(table.headers.values()) else None


def headed_table(outline: Outline, names: Collection[str]) -> Table | None:
    """Return the table that has the most of some names as its headers, if it has two and half of them."""
    wanted = {tuple(name_parts(name)) for name in names}

    def matches(table: Table) -> int:
        return len(wanted & {tuple(name_parts(header)) for header in table.headers.values()})

    tables = (read_table(outline, at) for at, tag in enumerate(outline.tags) if tag == "table" and len(wanted) > 1)
    best = max(filter(None, tables), key=lambda table: (matches(table), len(table.rows)), default=None)
    return best if best and matches(best) >= max(2, len(wanted) / 2) else None


def table_columns(outline: Outline, tables: Sequence[Table]) -> list[Column]:
    """Return the columns of some tables whose rows follow each other. One with no header is named by its type."""
    rows = ((table, cells) for table in tables for cells in table.rows.values())
    columns: dict[tuple[int, str], dict[int, int]] = defaultdict(dict)
    for number, (table, cells) in enumerate(rows):
        for column, cell in cells.items():
            if outline.nodes[cell]:
                columns[column, table.headers.get(column, "")][number] = cell
    return [_column(outline, header, cells) for (_, header), cells in sorted(columns.items())]


def _column(outline: Outline, header: str, cells: dict[int, int]) -> Column:
    readings = {}
    for number, cell in cells.items():
        shown = outline.row(cell)
        mention = Mention(outline.text(shown).replace("\n", " "), outline.place(shown.first, shown.stop))
        readings[number] = Reading([mention], 1.0)
    last = cells[max(cells)]
    return Column(header or kind_of(outline, outline.nodes[last], outline.text(outline.row(last))), readings, header)


def _grid(outline: Outline, rows: Sequence[int]) -> dict[int, dict[int, int]]:
    grid = {}
    # For each column, the cell that reaches down into it, and the number of the row at which it ends.
    reaching: dict[int, tuple[int, int]] = {}
    for number, row in enumerate(rows):
        cells = {column: cell for column, (cell, end) in reaching.items() if end > number}
        column = 0
        for cell in outline.children(row, "td", "th"):
            while column in cells:
                column += 1
            across, down = _span(outline, cell, "colspan") or 1, _span(outline, cell, "rowspan") or len(rows)
            for covered in range(column, max(min(column + across, MAX_COLUMNS), column + 1)):
                cells[covered], reaching[covered] = cell, (cell, number + down)
        grid[row] = dict(sorted(cells.items()))
    return grid


def _span(outline: Outline, cell: int, name: str) -> int:
    number = re.match(r"\s*([0-9]{1,6})", outline.elements[cell].get(name, ""))
    return int(number[1]) if number else 1


def _is_header(outline: Outline, row: int, cells: dict[int, int], is_first: bool) -> bool:
    filled = [cell for cell in cells.values() if outline.nodes[cell]]
    if outline.tags[outline.parents[row]] == "thead" or all(outline.tags[cell] == "th" for cell in filled):
        return True
    is_bold = all(outline.regions[outline.owners[index]] & REGIONS["bold"] for index in outline.nodes[row])
    return is_first and is_bold and not any(re.search(r"\d", outline.text(outline.row(cell))) for cell in filled)


def _texts(outline: Outline, cells: dict[int, int]) -> dict[int, str]:
    return {column: _seen_text(outline, cell) for column, cell in cells.items()}


def _seen_text(outline: Outline, cell: int) -> str:
    """Return a cell's text without the hidden words that sortable headers have."""
    seen = [index for index in outline.nodes[cell] if not outline.regions[outline.owners[index]] & UNSEEN]
    first, stop = (seen[0], seen[-1] + 1) if seen else (outline.nodes[cell].start, outline.nodes[cell].stop)
    return " ".join(outline.document.text[slice(*outline.place(first, stop))].split())
