"""Text files a line at a time, plain or gzipped, in bounded memory. A bad line costs only itself."""

import io
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from emodels_pipeline.sources.failure import Failure
from emodels_pipeline.sources.files import check_expansion, is_gzip, open_input, unreadable

MAX_LINE_LENGTH = 64 * 2**20

# What a line counts for at least, since a file of bare line ends costs time rather than space.
_LINE_COST = 64
_SAVE_AS_UTF8 = 'Save the file as UTF-8 (in a spreadsheet, "CSV UTF-8").'


def read_lines(path: Path) -> Iterator[tuple[int, str] | Failure]:
    """Yield each line with its number and its line end. A damaged file ends in a failure, after its whole lines."""
    number, cost, starts_line = 0, 0, True
    try:
        with open_input(path) as data, io.TextIOWrapper(data, "utf-8-sig", "surrogateescape") as file:
            packed = path.stat().st_size if is_gzip(path) else None
            while text := file.readline(MAX_LINE_LENGTH + 1):
                cost += max(len(text), _LINE_COST)
                check_expansion(cost, packed or cost)
                if not number and "\0" in text:
                    yield Failure("", f"{path} is not text in UTF-8. {_SAVE_AS_UTF8}")
                    return
                if starts_line:
                    number += 1
                    yield Failure("", f"{path}, line {number}: {fault}") if (fault := _fault(text)) else (number, text)
                starts_line = text.endswith("\n")
    except OSError as error:
        if isinstance(error.__cause__, EOFError):
            yield Failure("", f"{path} is cut short after line {number}. The lines before the cut were read.")
        else:
            yield unreadable(path, error, f" past line {number}" if number else "")


def _fault(line: str) -> str | None:
    if len(line) > MAX_LINE_LENGTH:
        return f"the line is longer than the limit of {MAX_LINE_LENGTH:,} characters."
    try:
        line.encode()
    except UnicodeEncodeError:
        return f"the line is not in UTF-8. {_SAVE_AS_UTF8}"
    return None


def read_json_lines(path: Path) -> Iterator[tuple[int, dict[str, Any]] | Failure]:
    """Yield each line's number and its JSON object, skipping blank lines."""
    for entry in read_lines(path):
        if isinstance(entry, Failure):
            yield entry
            continue
        number, line = entry
        # Files that were joined end to end keep their BOMs.
        if not (line := line.lstrip("\ufeff").strip()):
            continue
        if number == 1 and re.match(r"\[\s*(\{|$)", line):
            yield Failure("", f"{path} is a JSON array. Save an object on each line, as `jq -c '.[]'` does.")
            return
        try:
            data = json.loads(line)
        except (ValueError, RecursionError) as error:
            cause = f"{error.msg}: column {error.colno}" if isinstance(error, json.JSONDecodeError) else error
            yield Failure("", f"{path}, line {number}: not JSON ({cause}). Each line must be one whole object.")
            continue
        if isinstance(data, dict):
            yield number, data
        else:
            yield Failure("", f"{path}, line {number}: not a JSON object. Each line must be one whole object.")
