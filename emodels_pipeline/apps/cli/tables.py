"""Printing rows to stdout. In every form, a cell's text stays text."""

import math
import re
import sys
from collections.abc import Iterable, Sequence
from datetime import date
from decimal import Decimal
from itertools import chain, islice
from typing import Any, TypeAlias

from rich.cells import cell_len, set_cell_size

from emodels_pipeline.terminal import csv_line, json_line, printable, say

Rows: TypeAlias = Iterable[Sequence[Any]]

_TABLE_ROWS = 1000


def _plain(value: object) -> object:
    """Return the value in JSON's types."""
    if isinstance(value, dict):
        return {str(name): _plain(part) for name, part in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(part) for part in value]
    if isinstance(value, Decimal):
        return int(value) if value == int(value) else float(value)
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, date):
        return value.isoformat()
    return value if isinstance(value, str | int | None) else str(value)


def print_rows(columns: Sequence[str], rows: Rows, form: str) -> None:
    if form == "jsonl":
        for row in rows:
            print(json_line(dict(zip(columns, map(_plain, row), strict=True))))
    elif form == "csv":
        for row in chain([columns], rows):
            line = csv_line(map(_plain, row))
            sys.stdout.write(printable(line[:-2]) + "\n" if sys.stdout.isatty() else line)
    else:
        print_table(columns, rows)


def print_table(columns: Sequence[str], rows: Rows, cell_width: int = 120) -> None:
    """Print aligned columns, with long cells and long results cut."""
    if not columns:
        return
    lines = [[_cell(cell, cell_width) for cell in row] for row in (columns, *islice(rows, _TABLE_ROWS + 1))]
    is_cut, lines = len(lines) > _TABLE_ROWS + 1, lines[: _TABLE_ROWS + 1]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    for line in lines:
        print("  ".join(map(set_cell_size, line, widths)).rstrip())
    if is_cut:
        say(f"These are the first {_TABLE_ROWS:,} rows. For all of them, use --format csv or jsonl.")


def _cell(value: object, width: int) -> str:
    plain = _plain(value)
    text = "" if plain is None else plain if isinstance(plain, str) else json_line(plain)
    return printable(re.sub(r"\s+", " ", text if len(text) <= width else text[: width - 1] + "…"))
