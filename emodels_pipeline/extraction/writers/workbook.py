"""Writing an Excel workbook, in which text stays text: no cell is a formula or a link."""

import io
from datetime import date
from typing import IO, Any

from emodels_pipeline.errors import EmodelsError
from emodels_pipeline.extraction.writers.typed import Spool
from emodels_pipeline.terminal import counted, say

_MOST_ROWS, _LONGEST_CELL, _FIRST_YEAR = 1_048_575, 32_767, 1901
_COLUMN_WIDTH = 24
_OPTIONS = {"constant_memory": True, "remove_timezone": True, "use_zip64": True}
_FORMATS = {"TEXT": "@", "DATE": "yyyy-mm-dd", "TIMESTAMP": "yyyy-mm-dd hh:mm:ss"}


def write_workbook(spool: Spool, file: IO[bytes]) -> None:
    import xlsxwriter

    types, rows = spool.typed()
    with xlsxwriter.Workbook(packed := io.BytesIO(), _OPTIONS) as workbook:
        sheet, bold = workbook.add_worksheet("items"), workbook.add_format({"bold": True})
        for column, (name, kind) in enumerate(types.items()):
            # What is typed into a column of text stays text too, as a corrected GTIN must.
            style = workbook.add_format({"num_format": _FORMATS.get(kind, "General")})
            sheet.set_column(column, column, _COLUMN_WIDTH, style)
            sheet.write_string(0, column, name, bold)
        number = cut = 0
        for number, row in enumerate(rows, 1):
            if number > _MOST_ROWS:
                raise EmodelsError(f"A workbook takes {_MOST_ROWS:,} rows. Write a .csv, .parquet or .duckdb file.")
            for column, cell in enumerate(row):
                cut += isinstance(cell, str) and len(cell) > _LONGEST_CELL
                _write_cell(sheet, number, column, cell)
        sheet.freeze_panes(1, 0)
        sheet.autofilter(0, 0, number, len(types) - 1)
    file.write(packed.getbuffer())
    if cut:
        say(f"Warning: {counted(cut, 'cell')} of the workbook had to be cut to {_LONGEST_CELL:,} characters.")


def _write_cell(sheet: Any, row: int, column: int, cell: object) -> None:
    if isinstance(cell, date) and cell.year < _FIRST_YEAR:
        cell = cell.isoformat()
    if isinstance(cell, str):
        # XlsxWriter would take such a text for its own markup, and leave it unescaped.
        is_like_markup = cell.startswith("<r>") and cell[:_LONGEST_CELL].endswith("</r>")
        sheet.write_string(row, column, f" {cell}" if is_like_markup else cell)
    elif cell is not None:
        sheet.write(row, column, cell)
