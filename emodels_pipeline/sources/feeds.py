"""A spider's feed of items, as Scrapy exports one: JSON Lines, a JSON array, or a table."""

import ast
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import ijson

from emodels_pipeline.document.page import Value
from emodels_pipeline.errors import PageError
from emodels_pipeline.sources.failure import Failure
from emodels_pipeline.sources.files import read_json_lines, read_lines
from emodels_pipeline.sources.rows import parse_labels
from emodels_pipeline.sources.tables import cell_value, table_cells

Entries = Iterator[tuple[str, Mapping[str, object]] | Failure]

# Python writes these numbers, though JSON has none such.
_STRING_OR_NAN = re.compile(r'("(?:[^"\\]++|\\.)*+")|NaN|-?Infinity')


class FeedItem(NamedTuple):
    url: str
    values: dict[str, Value]


def read_feed(path: Path, url_field: str) -> Iterator[FeedItem | Failure]:
    """Yield each item with the URL of its page, which its field `url_field` holds, as in `url` or `meta.url`."""
    for entry in _entries(path, url_field):
        if isinstance(entry, Failure):
            yield entry
            continue
        place, data = entry
        try:
            values = parse_labels(data)
        except PageError:
            yield Failure("", f"{place}: the item is nested too deeply.")
            continue
        if url := _url_in(values, url_field):
            yield FeedItem(url, values)
        else:
            fields = ", ".join(values)[:200]
            yield Failure("", f"{place}: there is no `{url_field}`. Name the URL's field with --url-field: {fields}.")


def _url_in(value: Value, name: str) -> str | None:
    if isinstance(value, list):
        return _url_in(value[0], name) if value else None
    if not isinstance(value, dict):
        return None if name else value
    fields = {key.strip().lower(): part for key, part in value.items()}
    if name.lower() in fields:
        return _url_in(fields[name.lower()], "")
    outer, _, inner = name.partition(".")
    return _url_in(fields.get(outer.lower()), inner) if inner else None


def _entries(path: Path, url_field: str) -> Entries:
    lines = (entry[1].strip("\ufeff \t\r\n") for entry in read_lines(path) if not isinstance(entry, Failure))
    first = next(filter(None, lines), "")
    if first.startswith("[") or first == "{":
        return _streamed_entries(path, "" if first == "{" else "item")
    if first.startswith("{"):
        return (e if isinstance(e, Failure) else (f"{path}, line {e[0]}", e[1]) for e in read_json_lines(path))
    return _table_entries(path, url_field)


def _streamed_entries(path: Path, prefix: str) -> Entries:
    """A feed may be larger than memory, cut short by a killed crawl, or several arrays that `scrapy -o` appended."""
    items, number = ijson.sendable_list(), 0
    parser = ijson.items_coro(items, prefix, multiple_values=True)
    for entry in read_lines(path):
        if isinstance(entry, Failure):
            yield entry
            continue
        number, line = entry
        place = f"{path}, line {number}"
        try:
            if parser is None and line.startswith("{"):
                # After a fault, go on where Scrapy starts an item.
                parser, line = ijson.items_coro(items, prefix, multiple_values=True), f"[{line}" if prefix else line
            if parser is not None:
                parser.send(_STRING_OR_NAN.sub(lambda match: match[1] or "null", line).encode())
        except ijson.JSONError as error:
            parser = None
            yield Failure("", f"{place}: not JSON ({str(error).splitlines()[0].rstrip('.')}).")
        for item in items:
            yield (place, item) if isinstance(item, dict) else Failure("", f"{place}: not a JSON object.")
        items.clear()
    try:
        if parser is not None:
            parser.close()
    except ijson.JSONError:
        yield Failure("", f"{path} is cut short in the item of line {number}. The items before it were read.")


def _table_entries(path: Path, url_field: str) -> Entries:
    for entry in table_cells(path, url_field):
        yield entry if isinstance(entry, Failure) else (entry[0], {k: _cell(cell) for k, cell in entry[1].items()})


def _cell(text: str) -> object:
    """Scrapy writes a nested value as Python shows it."""
    if re.match(r"\[?\{'|\['", text):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return ast.literal_eval(text)
    return cell_value(text)
