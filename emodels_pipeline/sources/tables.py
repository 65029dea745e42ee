"""Tables, as spreadsheets and databases save them: CSV, TSV and Excel workbooks."""

import csv
import json
import re
from collections import Counter, deque
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice, repeat
from pathlib import Path
from typing import TypeAlias

from emodels_pipeline.document.page import Page
from emodels_pipeline.sources.failure import Failure
from emodels_pipeline.sources.files import ending_of
from emodels_pipeline.sources.lines import MAX_LINE_LENGTH, read_lines
from emodels_pipeline.sources.rows import FIELD_PREFIX, InputRow, NotAPage, listed_urls
from emodels_pipeline.sources.workbooks import read_sheets

Records: TypeAlias = Iterator[tuple[int, list[str]] | Failure]
Cells: TypeAlias = Iterator[tuple[str, dict[str, str]] | Failure]

WORKBOOK = ".xlsx"

_SEPARATORS = ",;\t|"
_TITLE_LINES = 20


def table_rows(path: Path) -> Iterator[InputRow | Failure]:
    """Read a table of pages or, if it turns out to have no header, a column of URLs."""
    for entry in table_cells(path):
        if not isinstance(entry, Failure):
            yield _table_row(*entry)
        elif isinstance(entry, NotAPage) and all(map(_is_url_or_blank, islice(read_lines(path), _TITLE_LINES))):
            yield from listed_urls(path)
        else:
            yield entry


def _is_url_or_blank(line: tuple[int, str] | Failure) -> bool:
    return not isinstance(line, Failure) and re.fullmatch(r'(?i)"?(https?://\S+)?\s*', line[1]) is not None


def table_cells(path: Path, key: str = "url") -> Cells:
    """Yield each row's place and its cells by column. The row that names the columns is the first that has `key`.

    There may be a title above it, and empty rows. Of a workbook, the first sheet that has such a row is read.
    """
    return _workbook_cells(path, key) if ending_of(path) == WORKBOOK else _text_cells(path, key)


def _workbook_cells(path: Path, key: str) -> Cells:
    try:
        for rows in read_sheets(path):
            for _, cells in islice(rows, _TITLE_LINES):
                if key in (names := _column_names(cells, key)):
                    yield from _cells(path, names, rows, key)
                    return
        yield _no_header(path, key)
    except OSError as error:
        yield Failure("", f"{path} cannot be read as a workbook: {error.strerror or error}.")


def _text_cells(path: Path, key: str) -> Cells:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_LENGTH))
    lines, failures = read_lines(path), []
    for line in islice(lines, _TITLE_LINES):
        if isinstance(line, Failure):
            failures.append(line)
            continue
        for separator in _SEPARATORS:
            cells = next(csv.reader([line[1]], delimiter=separator, skipinitialspace=True), [])
            if key in (names := _column_names(cells, key)):
                yield from _cells(path, names, _records(path, lines, separator), key)
                return
    yield failures[0] if failures else _no_header(path, key)


def _no_header(path: Path, key: str) -> Failure:
    return NotAPage("", f"{path} has no column `{key}`. Name the columns in the first row.")


def _cells(path: Path, names: list[str], records: Records, key: str) -> Cells:
    if repeated := sorted(name for name, count in Counter(names).items() if name and count > 1):
        yield Failure("", f"{path} has more than one column `{repeated[0]}`. Rename or remove the others.")
        return
    unit = "row" if ending_of(path) == WORKBOOK else "line"
    for entry in records:
        if isinstance(entry, Failure):
            yield entry
            continue
        place, cells = f"{path}, {unit} {entry[0]}", [cell.strip() for cell in entry[1]]
        data = {name: cell for name, cell in zip(names, chain(cells, repeat("")), strict=False) if name}
        if any(cells[len(names) :]):
            yield Failure(
                data[key], f"{place}: there are more cells than columns. Put a value with a separator in quotes."
            )
        elif any(cells) and _column_names(cells, key) != names:
            yield place, data


def _column_names(cells: list[str], key: str) -> list[str]:
    return [_column_name(cell.strip(), key) for cell in cells]


def _column_name(heading: str, key: str) -> str:
    if heading.lower() == key.lower():
        return key
    # `Price` and `PRICE` are `price`, but `datePublished` is spelled so on purpose.
    return heading if re.search("[a-z][A-Z]", heading) else heading.lower()


def _records(path: Path, lines: Iterator[tuple[int, str] | Failure], separator: str) -> Records:
    """Yield each record's first line number and its cells."""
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
        yield taken[0][0], cells
        failures.clear()
        taken.clear()


def _table_row(place: str, data: dict[str, str]) -> InputRow | Failure:
    url, site, html = data.pop("url"), data.pop("site", ""), data.pop("html", "")
    if not url:
        return Failure("", f"{place}: there is no `url`.")
    # `emodels extract` writes this column, and its output can be corrected and imported.
    if data.pop("error", "") and not any(data.values()):
        return InputRow(url, place, site=site)
    labels = data.pop("labels", "") or {
        name.removeprefix(FIELD_PREFIX): cell_value(cell) for name, cell in data.items()
    }
    return InputRow(url, place, Page.from_html(html, url, site) if html else None, site, labels)


def cell_value(cell: str) -> object:
    """An empty cell is null, and a JSON array is a list. An apostrophe that disarms a formula is not part of it."""
    if re.match(r'\[\s*["{\]]', cell):
        with suppress(ValueError, RecursionError):
            return json.loads(cell, parse_float=str)
    return re.sub(r"^'(?=[-=+@])", "", cell) or None
