"""The sheets of an Excel workbook, as the text that their cells stand for."""

import warnings
import zipfile
from collections.abc import Iterator
from datetime import datetime, time
from decimal import Decimal
from pathlib import Path
from typing import Any

from emodels_pipeline.sources.files import as_os_error, open_raw
from emodels_pipeline.sources.lines import FREE_EXPANSION, MAX_EXPANSION


def read_sheets(path: Path) -> Iterator[Iterator[tuple[int, list[str]]]]:
    """Yield each sheet's rows, with their numbers. A formula gives its last result. Any fault is an `OSError`."""
    import openpyxl

    with open_raw(path) as file, as_os_error():
        unpacked = sum(member.file_size for member in zipfile.ZipFile(file).infolist())
        if unpacked > max(FREE_EXPANSION, MAX_EXPANSION * path.stat().st_size):
            raise OSError(f"it unpacks to over {MAX_EXPANSION} times its size")
        # It warns of the styles and extensions that it does not keep.
        with warnings.catch_warnings(action="ignore"):
            workbook = openpyxl.load_workbook(file, read_only=True, data_only=True)
        yield from map(_rows, workbook.worksheets)


def _rows(sheet: Any) -> Iterator[tuple[int, list[str]]]:
    # Some programs state a smaller size than the sheet has.
    sheet.reset_dimensions()
    with as_os_error():
        for number, cells in enumerate(sheet.rows, 1):
            yield number, [_text(cell.value, cell.number_format or "") for cell in cells]


def _text(value: object, number_format: str) -> str:
    from openpyxl.utils.escape import unescape

    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, datetime):
        return (value.date() if value.time() == time() else value).isoformat()
    if isinstance(value, float | int) and "%" in number_format:
        return f"{Decimal(f'{value * 100:.15g}'):f}%"
    if isinstance(value, float):
        # A spreadsheet shows 15 digits, and so hides that 0.1 + 0.2 is not 0.3.
        return f"{Decimal(f'{value:.15g}'):f}"
    return "" if value is None else str(unescape(str(value)))
