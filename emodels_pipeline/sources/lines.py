"""Text files a line at a time, plain or gzipped, in bounded memory. A bad line costs only itself."""

import io
import json
import math
import re
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TextIO

from emodels_pipeline.sources.failure import Failure
from emodels_pipeline.sources.files import is_gzip, open_unpacked

MAX_LINE_LENGTH = 64 * 2**20
# A gzip file may unpack to this many times its size, and always to FREE_EXPANSION characters.
MAX_EXPANSION = 500
FREE_EXPANSION = 256 * 2**20
# What a line counts for at least, since a file of bare line ends costs time rather than space.
_LINE_COST = 64

_SAVE_AS_UTF8 = 'Save the file as UTF-8 (in a spreadsheet, "CSV UTF-8").'


def read_lines(path: Path) -> Iterator[tuple[int, str] | Failure]:
    """Yield each line with its number and its line end. A damaged file ends in a failure, after its whole lines."""
    number = 0
    try:
        allowance = max(FREE_EXPANSION, MAX_EXPANSION * path.stat().st_size) if is_gzip(path) else math.inf
        with open_unpacked(path) as data, io.TextIOWrapper(data, "utf-8-sig", "surrogateescape") as file:
            for number, (line, length) in enumerate(_bounded_lines(file, allowance), 1):
                allowance -= max(length, _LINE_COST)
                if allowance < 0:
                    raise OSError(f"it unpacks to over {MAX_EXPANSION} times its size. Unpack it if that is intended")
                if number == 1 and "\0" in line:
                    yield Failure("", f"{path} is not text in UTF-8. {_SAVE_AS_UTF8}")
                    return
                fault = _fault(line, length)
                yield Failure("", f"{path}, line {number}: {fault}") if fault else (number, line)
    except EOFError:
        yield Failure("", f"{path} is cut short after line {number}. The lines before the cut were read.")
    except (OSError, zlib.error) as error:
        place = f" past line {number}" if number else ""
        yield Failure("", f"{path} cannot be read{place}: {getattr(error, 'strerror', None) or error}.")


def _bounded_lines(file: TextIO, longest: float) -> Iterator[tuple[str, int]]:
    """Yield each line and its length. Of an overlong line only the length is kept, counted up to `longest`."""
    while line := file.readline(MAX_LINE_LENGTH + 1):
        length = len(line)
        if length > MAX_LINE_LENGTH:
            while line and not line.endswith("\n") and length <= longest:
                line = file.readline(2**20)
                length += len(line)
            line = ""
        yield line, length


def _fault(line: str, length: int) -> str | None:
    if length > MAX_LINE_LENGTH:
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
