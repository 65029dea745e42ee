"""Tables, as spreadsheets and databases save them: CSV, TSV and Excel workbooks."""

import csv
import json
import re
import warnings
import zipfile
from collections import Counter, deque
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, time
from decimal import Decimal
from itertools import chain, islice, product, repeat
from pathlib import Path
from typing import Any, TypeAlias

from emodels_pipeline.sources import files
from emodels_pipeline.sources.failure import Failure, NotAPage

Sheet: TypeAlias = Iterator[tuple[str, list[str]] | Failure]
Cells: TypeAlias = Iterator[tuple[str, dict[str, str]] | Failure]

WORKBOOK = ".xlsx"
TITLE_LINES = 20


def table_cells(path: Path, key: str = "url") -> Cells:
    """Yield each row's place and its cells by column. The row that names the columns is the first that has `key`.

    There may be a title above it, and empty rows. Of a workbook, the first sheet that has such a row is read.
    """
    failures = []
    try:
        for sheet in _worksheets(path) if files.ending_of(path) == WORKBOOK else [_text_sheet(path, key)]:
            for entry in islice(sheet, TITLE_LINES):
                if isinstance(entry, Failure):
                    failures.append(entry)
                elif key in (names := _column_names(entry[1], key)):
                    yield from _cells(path, names, sheet, key)
                    return
    except OSError as error:
        failures.append(files.unreadable(path, error, " as a workbook"))
    yield failures[0] if failures else NotAPage("", f"{path} has no column `{key}`. Name the columns in the first row.")


def cell_value(cell: str) -> object:
    """An empty cell is null, and a JSON array is a list. An apostrophe that disarms a formula is not part of it."""
    if re.match(r'\[\s*["{\]]', cell):
        with suppress(ValueError, RecursionError):
            return json.loads(cell, parse_float=str)
    return re.sub(r"^'(?=[-=+@])", "", cell) or None


def _cells(path: Path, names: list[str], sheet: Sheet, key: str) -> Cells:
    if repeated := sorted(name for name, count in Counter(names).items() if name and count > 1):
        yield Failure("", f"{path} has more than one column `{repeated[0]}`. Rename or remove the others.")
        return
    for entry in sheet:
        if isinstance(entry, Failure):
            yield entry
            continue
        place, cells = entry[0], [cell.strip() for cell in entry[1]]
        data = {name: cell for name, cell in zip(names, chain(cells, repeat("")), strict=False) if name}
        if any(cells[len(names) :]):
            advice = "Put a value with a separator in quotes."
            yield Failure(data[key], f"{place}: there are more cells than columns. {advice}")
        elif any(cells) and _column_names(cells, key) != names:
            yield place, data


def _column_names(cells: list[str], key: str) -> list[str]:
    # `Price` and `PRICE` are `price`, but `datePublished` is spelled so on purpose.
    names = (cell.strip() if re.search("[a-z][A-Z]", cell) else cell.strip().lower() for cell in cells)
    return [key if name.lower() == key.lower() else name for name in names]


def _text_sheet(path: Path, key: str) -> Sheet:
    """Split at what sets the key's heading apart. A title, or HTML in the cells, misleads `csv.Sniffer`."""
    lines = files.read_lines(path)
    top = list(islice(lines, TITLE_LINES))
    for line, separator in product(top, ",;\t|"):
        if not isinstance(line, Failure) and key in _column_names(line[1].replace('"', "").split(separator), key):
            return _split_at(separator, path, chain(top, lines))
    return (line for line in top if isinstance(line, Failure))


def _split_at(separator: str, path: Path, lines: Iterator[tuple[int, str] | Failure]) -> Sheet:
    csv.field_size_limit(max(csv.field_size_limit(), files.MAX_LINE_LENGTH))
    failures: list[Failure] = []
    taken: list[tuple[int, str]] = []
    given_back: deque[tuple[int, str]] = deque()

    def good_lines() -> Iterator[str]:
        while entry := (given_back.popleft() if given_back else next(lines, None)):
            if isinstance(entry, Failure):
                failures.append(entry)
            else:
                taken.append(entry)
                yield entry[1]

    while True:
        try:
            cells = next(csv.reader(good_lines(), delimiter=separator, skipinitialspace=True, strict=True), None)
        except csv.Error as error:
            if separator == "\t":
                # Many programs never quote a TSV's cells, and then a quote is part of the text.
                cells = taken[0][1].split("\t")
                given_back.extendleft(reversed(taken[1:]))
            else:
                cells = []
                failures.append(Failure("", f"{path}, line {taken[0][0]}: a cell's quotes do not match ({error})."))
        yield from failures
        if cells is None:
            return
        yield f"{path}, line {taken[0][0]}", cells
        failures.clear()
        taken.clear()


def _worksheets(path: Path) -> Iterator[Sheet]:
    """A formula gives its last result. Any fault is an `OSError`."""
    import openpyxl

    with files.open_input(path, unpack=False) as file:
        files.check_expansion(sum(member.file_size for member in zipfile.ZipFile(file).infolist()), path.stat().st_size)
        # It warns of the styles and extensions that it does not keep.
        with warnings.catch_warnings(action="ignore"):
            workbook = openpyxl.load_workbook(file, read_only=True, data_only=True)
        yield from (_worksheet(path, sheet) for sheet in workbook.worksheets)


def _worksheet(path: Path, sheet: Any) -> Sheet:
    # Some programs state a smaller size than the sheet has.
    sheet.reset_dimensions()
    with files.as_os_error():
        for number, cells in enumerate(sheet.rows, 1):
            yield f"{path}, row {number}", [_shown(cell.value, cell.number_format or "") for cell in cells]


def _shown(value: object, number_format: str) -> str:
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
