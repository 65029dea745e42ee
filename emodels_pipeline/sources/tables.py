"""CSV and TSV files of pages, as spreadsheets and databases save them."""

import csv
import json
import re
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path

from emodels_pipeline.document.page import Page
from emodels_pipeline.sources.failure import Failure
from emodels_pipeline.sources.lines import MAX_LINE_LENGTH, read_lines
from emodels_pipeline.sources.rows import FIELD_PREFIX, Row, listed_urls

_SEPARATORS = ",;\t|"
_TITLE_LINES = 20
_URL_OR_BLANK = re.compile(r'(?i)"?(https?://\S+)?\s*')


def csv_rows(path: Path) -> Iterator[Row | Failure]:
    """Read a table as a spreadsheet saves it: any common separator, perhaps a title above, perhaps empty rows."""
    lines = read_lines(path)
    top = list(islice(lines, _TITLE_LINES))
    for index, entry in enumerate(top):
        if not isinstance(entry, Failure) and (header := _header(entry[1])):
            yield from _table_rows(path, chain(top[index + 1 :], lines), *header)
            return
    failure = next((entry for entry in top if isinstance(entry, Failure)), None)
    if top and all(not isinstance(entry, Failure) and _URL_OR_BLANK.fullmatch(entry[1]) for entry in top):
        yield from listed_urls(path)
    else:
        yield failure or Failure("", f"{path} has no column `url`. Name the columns in the first row.")


def _header(line: str) -> tuple[str, list[str]] | None:
    """Return the separator and the columns' names, if this is the line that names them."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_LENGTH))
    for separator in _SEPARATORS:
        names = [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])]
        # `Price` and `PRICE` are `price`, but `datePublished` is spelled so on purpose.
        names = [name if re.search("[a-z][A-Z]", name) else name.lower() for name in names]
        if "url" in names:
            return separator, names
    return None


def _table_rows(
    path: Path, lines: Iterator[tuple[int, str] | Failure], separator: str, names: list[str]
) -> Iterator[Row | Failure]:
    if repeated := sorted({name for name in names if name and names.count(name) > 1}):
        yield Failure("", f"{path} has more than one column `{repeated[0]}`. Rename or remove the others.")
        return
    for entry in _records(path, lines, separator):
        if isinstance(entry, Failure):
            yield entry
            continue
        cells = [cell.strip() for cell in entry[1]]
        if any(cells) and [cell.lower() for cell in cells] != [name.lower() for name in names]:
            yield _table_row(f"{path}, line {entry[0]}", names, cells)


def _records(
    path: Path, lines: Iterator[tuple[int, str] | Failure], separator: str
) -> Iterator[tuple[int, list[str]] | Failure]:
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


def _table_row(place: str, names: list[str], cells: list[str]) -> Row | Failure:
    data = {name: cell for name, cell in zip(names, chain(cells, [""] * len(names)), strict=False) if name}
    url, site, html = data.pop("url"), data.pop("site", ""), data.pop("html", "")
    if not url:
        return Failure("", f"{place}: there is no `url`.")
    if any(cells[len(names) :]):
        return Failure(url, f"{place}: there are more cells than columns. Put a value with a separator in quotes.")
    # `emodels extract` writes this column, and its output can be corrected and imported.
    if data.pop("error", "") and not any(data.values()):
        return Row(url, place, site=site)
    labels = data.pop("labels", "") or {
        name.removeprefix(FIELD_PREFIX): _cell_value(cell) for name, cell in data.items()
    }
    return Row(url, place, Page.from_html(html, url, site) if html else None, site, labels)


def _cell_value(cell: str) -> object:
    """An empty cell is null, and a JSON array is a list. An apostrophe that disarms a formula is not part of it."""
    if re.match(r'\[\s*["{\]]', cell):
        with suppress(ValueError, RecursionError):
            return json.loads(cell, parse_float=str)
    return re.sub(r"^'(?=[-=+@])", "", cell) or None
