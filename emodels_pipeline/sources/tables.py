"""CSV and TSV files of pages, as spreadsheets and databases save them."""

import csv
import json
import re
from collections import Counter, deque
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice, repeat
from pathlib import Path

from emodels_pipeline.document.page import Page
from emodels_pipeline.sources.failure import Failure
from emodels_pipeline.sources.lines import MAX_LINE_LENGTH, read_lines
from emodels_pipeline.sources.rows import FIELD_PREFIX, Row, listed_urls

_SEPARATORS = ",;\t|"
_TITLE_LINES = 20
_URL_OR_BLANK = re.compile(r'(?i)"?(https?://\S+)?\s*')


def csv_rows(path: Path) -> Iterator[Row | Failure]:
    lines = read_lines(path)
    top = list(islice(lines, _TITLE_LINES))
    if top and all(not isinstance(entry, Failure) and _URL_OR_BLANK.fullmatch(entry[1]) for entry in top):
        yield from listed_urls(path)
        return
    for entry in _cells(path, chain(top, lines), "url"):
        yield entry if isinstance(entry, Failure) else _table_row(*entry)


def table_cells(path: Path, key: str = "url") -> Iterator[tuple[str, dict[str, str]] | Failure]:
    """Yield each row's place and its cells by column. The line that names the columns is the first that has `key`.

    The table may be as a spreadsheet saves it: any common separator, perhaps a title above, perhaps empty rows.
    """
    return _cells(path, read_lines(path), key)


def _cells(
    path: Path, lines: Iterator[tuple[int, str] | Failure], key: str
) -> Iterator[tuple[str, dict[str, str]] | Failure]:
    header = _find_header(path, lines, key)
    if isinstance(header, Failure):
        yield header
        return
    separator, names = header
    for entry in _records(path, lines, separator):
        if isinstance(entry, Failure):
            yield entry
            continue
        place, cells = f"{path}, line {entry[0]}", [cell.strip() for cell in entry[1]]
        data = {name: cell for name, cell in zip(names, chain(cells, repeat("")), strict=False) if name}
        if any(cells[len(names) :]):
            yield Failure(
                data[key], f"{place}: there are more cells than columns. Put a value with a separator in quotes."
            )
        elif any(cells) and [cell.lower() for cell in cells] != [name.lower() for name in names]:
            yield place, data


def _find_header(path: Path, lines: Iterator[tuple[int, str] | Failure], key: str) -> tuple[str, list[str]] | Failure:
    """Read up to the line that names the columns, and return its separator and the names."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_LENGTH))
    failure = None
    for entry in islice(lines, _TITLE_LINES):
        if isinstance(entry, Failure):
            failure = failure or entry
            continue
        for separator in _SEPARATORS:
            cells = next(csv.reader([entry[1]], delimiter=separator, skipinitialspace=True), [])
            names = [_column_name(cell.strip(), key) for cell in cells]
            if key not in names:
                continue
            if repeated := sorted(name for name, count in Counter(names).items() if name and count > 1):
                return Failure("", f"{path} has more than one column `{repeated[0]}`. Rename or remove the others.")
            return separator, names
    return failure or Failure("", f"{path} has no column `{key}`. Name the columns in the first row.")


def _column_name(heading: str, key: str) -> str:
    if heading.lower() == key.lower():
        return key
    # `Price` and `PRICE` are `price`, but `datePublished` is spelled so on purpose.
    return heading if re.search("[a-z][A-Z]", heading) else heading.lower()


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


def _table_row(place: str, data: dict[str, str]) -> Row | Failure:
    url, site, html = data.pop("url"), data.pop("site", ""), data.pop("html", "")
    if not url:
        return Failure("", f"{place}: there is no `url`.")
    # `emodels extract` writes this column, and its output can be corrected and imported.
    if data.pop("error", "") and not any(data.values()):
        return Row(url, place, site=site)
    labels = data.pop("labels", "") or {
        name.removeprefix(FIELD_PREFIX): cell_value(cell) for name, cell in data.items()
    }
    return Row(url, place, Page.from_html(html, url, site) if html else None, site, labels)


def cell_value(cell: str) -> object:
    """An empty cell is null, and a JSON array is a list. An apostrophe that disarms a formula is not part of it."""
    if re.match(r'\[\s*["{\]]', cell):
        with suppress(ValueError, RecursionError):
            return json.loads(cell, parse_float=str)
    return re.sub(r"^'(?=[-=+@])", "", cell) or None
