"""Messages and progress bars, all on stderr, so that stdout holds only results."""

import json
import re
from collections.abc import Iterable, Iterator
from datetime import timedelta
from operator import length_hint
from threading import current_thread, main_thread
from time import monotonic
from typing import TypeVar

from rich.console import Console
from rich.markup import escape
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

from emodels_pipeline.errors import without_passwords

T = TypeVar("T")

PROGRESS_SECONDS = 10

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
# JSON leaves these as they are, but a terminal obeys some and `splitlines` breaks at others.
_UNSAFE_IN_A_LINE = re.compile("[\x7f-\x9f\u2028\u2029\ud800-\udfff]")
_NEEDS_QUOTES = re.compile(r'[,;\t|"\r\n]')


def printable(text: str) -> str:
    """Spell out control characters, so that a page's text cannot drive the terminal."""
    return _CONTROL.sub(lambda match: f"\\x{ord(match[0]):02x}", text)


def json_line(value: object) -> str:
    return _UNSAFE_IN_A_LINE.sub(lambda match: f"\\u{ord(match[0]):04x}", json.dumps(value, ensure_ascii=False))


def csv_cell(value: object) -> str:
    """Spell a value for a spreadsheet, which runs a cell that starts like a formula unless an apostrophe leads it."""
    text = "" if value is None else value if isinstance(value, str) else json_line(value)
    return f"'{text}" if re.match(r"\s*[-=+@]", text) and not re.fullmatch(r"-\d+(\.\d+)?", text) else text


def csv_line(values: Iterable[object], separator: str = ",") -> str:
    """A spreadsheet splits at the separator of its own language, so a cell with any of them is quoted."""
    cells = map(csv_cell, values)
    quoted = ('"{}"'.format(cell.replace('"', '""')) if _NEEDS_QUOTES.search(cell) else cell for cell in cells)
    return (separator.join(quoted) or '""') + "\r\n"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def say(message: str) -> None:
    message = without_passwords(message)
    Console(stderr=True).print(printable(message), markup=False, highlight=False, emoji=False, soft_wrap=True)


def track(items: Iterable[T], description: str, total: int | None = None) -> Iterator[T]:
    """Yield the items, with a progress bar if stderr is a terminal, and else with a line now and then."""
    console = Console(stderr=True)
    # Several threads' bars would overwrite one another.
    if not console.is_terminal or current_thread() is not main_thread():
        yield from _with_lines(items, description, total or length_hint(items))
        return
    columns = "{task.description}", BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
    with Progress(*columns, console=console, transient=True, redirect_stdout=False) as progress:
        yield from progress.track(items, total=total, description=escape(printable(description)))


def _with_lines(items: Iterable[T], description: str, total: int) -> Iterator[T]:
    started = said = monotonic()
    for done, item in enumerate(items, 1):
        yield item
        if (now := monotonic()) - said >= PROGRESS_SECONDS:
            share = f"{done:,} of {total:,}" if total else f"{done:,}"
            say(f"{description}: {share} after {timedelta(seconds=round(now - started))}")
            said = now
