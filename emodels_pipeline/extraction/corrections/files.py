"""Reading a corrected copy of a target's table, in which most cells are no corrections at all."""

import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, timedelta
from decimal import Decimal
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeAlias
from unicodedata import normalize

from emodels_pipeline.document.align import fold
from emodels_pipeline.document.dates import date_readings
from emodels_pipeline.document.values import NUMBER, parse_price
from emodels_pipeline.errors import UsageError
from emodels_pipeline.extraction.corrections.correctable import Edit
from emodels_pipeline.extraction.corrections.items import ItemRow, field_names
from emodels_pipeline.sources import Failure
from emodels_pipeline.sources.files import JSON_ENDINGS, ending_of, read_json_lines
from emodels_pipeline.sources.rows import FIELD_PREFIX, SCIENTIFIC, as_meant, as_value
from emodels_pipeline.sources.tables import cell_value, table_cells

Flatten: TypeAlias = Callable[[dict[str, Any]], Mapping[str, Any]]

# The product writes these beside the fields.
_NOT_FIELDS = frozenset({"url", "page_url", "site", "error", "evidence", "probability"})
# Excel saves a date whose month was in words as 31-Jan-24.
_SHORT_YEAR = re.compile(r"(\d\d?-[^\W\d]+-)(\d\d)")
# A date in a cell that has lost its format is the number of days since this one.
_DAY_ZERO = date(1899, 12, 30)
_SPREADSHEET_ERROR = re.compile(r"#N/A|#[A-Z/0]+[!?]|###+")
_SPREADSHEET_DIGITS = 15
_LONGEST_CELL = 32_767


@dataclass
class FileEdits:
    """`refused` has a message for each row that is of no use, and `ignored` the columns that are not fields.

    `outdated` counts the cells that have a value which their item had, but no longer has.
    """

    edits: list[Edit] = field(default_factory=list)
    refused: list[str] = field(default_factory=list)
    ignored: list[str] = field(default_factory=list)
    outdated: int = 0


def read_edits(
    path: Path, current: Sequence[ItemRow], history: Mapping[str, Sequence[Mapping[str, Any]]], flatten: Flatten
) -> FileEdits:
    """Return an edit for each cell that matches none of the states that `history` has for its URL.

    `flatten` gives an item's plain columns.
    """
    rows = {row.url: row for row in current}
    fields = field_names(current)
    field_of = cache(partial(_field_named, fields))
    found, used = FileEdits(), False
    edits: dict[tuple[str, str], Edit] = {}
    for place, url, cells in _entries(path, flatten, found.refused):
        values = {name: cell for column, cell in cells.items() if (name := field_of(column))}
        found.ignored += [column for column in cells if not field_of(column) and column not in found.ignored]
        used = used or bool(values)
        states = history.get(url, ())
        new = {name: cell for name, cell in values.items() if not any(is_same(cell, old.get(name)) for old in states)}
        if (row := rows.get(url)) is None:
            cause = "is no longer among the items" if states else "is not the URL of an item"
            if new:
                found.refused.append(f"{place}: {url} {cause}." if url else f"{place}: there is no `url`.")
            continue
        found.outdated += sum(not is_same(values[name], row.values.get(name)) for name in values.keys() - new.keys())
        for name, written in new.items():
            cell = as_meant(written)
            if isinstance(cell, str) and _SPREADSHEET_ERROR.fullmatch(cell):
                found.refused.append(f"{place}, field {name}: {cell} is a spreadsheet's error. Type the value itself.")
                continue
            earlier = edits.setdefault((url, name), Edit(row.key, name, cell, row.values.get(name), origin=place))
            if earlier.value != cell:
                raise UsageError(f"{place} gives another {name} for {url} than {earlier.origin}. Keep one of them.")
    if not used:
        known = f"It needs `url`, and a row with some of these: {', '.join(fields)}."
        raise UsageError(found.refused[0] if found.refused else f"{path} has nothing to correct. {known}")
    found.edits = list(edits.values())
    return found


def _field_named(fields: Sequence[str], column: str) -> str | None:
    """Return the field that a header means. `Regular price` will do for `regularPrice`."""
    return next((name for key in (str.lower, fold) for name in fields if key(name) == key(column) != ""), None)


def _entries(path: Path, flatten: Flatten, refused: list[str]) -> Iterator[tuple[str, str, dict[str, Any]]]:
    """Yield each row's place, its URL and its other cells. A line of JSON may have an `item`, as we write it."""
    if not path.is_file():
        raise UsageError(f"There is no file {path}.")
    if (ending := ending_of(path)) in (".xls", ".ods", ".numbers", ".parquet", ".sqlite", ".duckdb"):
        raise UsageError(f'{path} is not read. Save the table as .xlsx, as "CSV UTF-8" or as JSON Lines.')
    is_json = ending in JSON_ENDINGS
    for entry in read_json_lines(path) if is_json else table_cells(path):
        if isinstance(entry, Failure):
            refused.append(entry.message)
            continue
        place, cells = entry
        if not is_json:
            cells = {name: cell_value(cell) for name, cell in cells.items()}
        elif isinstance(item := cells.get("item"), dict):
            cells = {**flatten(item), "url": cells.get("url")}
        url = next((str(cell).strip() for name, cell in cells.items() if name.lower() == "url" and cell), "")
        names = (name for name in cells if name.lower() not in _NOT_FIELDS)
        own = {name.removeprefix(FIELD_PREFIX): as_value(cells[name]) for name in names}
        yield f"{path}, line {place}" if is_json else str(place), url, own


def is_same(cell: Any, value: Any) -> bool:
    """Tell whether a cell is a value as a spreadsheet may have saved it again."""
    value = as_value(value)
    if not cell or not value:
        return not cell and not value
    if not isinstance(value, str):
        return bool(cell == value or cell == json.dumps(value, ensure_ascii=False))
    if not isinstance(cell, str):
        return bool(cell == as_value(cell_value(value)))
    if normalize("NFC", cell).split() == normalize("NFC", value).split():
        return True
    if len(cell) >= _LONGEST_CELL - 1 and value.startswith(cell):
        return True
    if value.lower() in ("true", "false"):
        return cell.lower() == value.lower()
    return _is_same_number(normalize("NFKC", cell), value) or _is_same_day(cell, value)


def _is_same_day(cell: str, value: str) -> bool:
    spellings = [cell]
    if short := _SHORT_YEAR.fullmatch(cell):
        spellings = [f"{short[1]}{century}{short[2]}" for century in (19, 20)]
    elif re.fullmatch(r"[0-9]{5}", cell):
        spellings = [(_DAY_ZERO + timedelta(int(cell))).isoformat()]
    return any(day in date_readings(value) for spelling in spellings for day in date_readings(spelling))


def _is_same_number(cell: str, value: str) -> bool:
    """A spreadsheet drops zeros at either end, uses its own decimal mark, adds a currency, and rounds a long code."""
    amount = _amount(value)
    if amount is None:
        return False
    if SCIENTIFIC.fullmatch(cell):
        rounded = Decimal(cell.replace(",", "."))
        return abs(rounded - amount) <= Decimal(1).scaleb(int(rounded.as_tuple().exponent))
    # `1,250` is 1.25 or 1250, by the spreadsheet's language.
    readings = {_amount(cell), _amount(cell.replace(",", "."))} - {None}
    if len(digits := cell.lstrip("0")) > _SPREADSHEET_DIGITS and cell.isdigit():
        return value.lstrip("0")[: _SPREADSHEET_DIGITS - 1] == digits[: _SPREADSHEET_DIGITS - 1] and cell.endswith("0")
    return amount in readings and NUMBER.sub("", value).strip("+ ") in ("", NUMBER.sub("", cell).strip("+ "))


def _amount(text: str) -> Decimal | None:
    """Return the number in a text that has little else, such as a currency's sign."""
    if re.fullmatch(r"[-+]?\d+(\.\d+)?", text):
        return Decimal(text)
    return parse_price(text) if re.fullmatch(rf"\W{{0,2}}{NUMBER.pattern}\W{{0,2}}", text) else None
