"""The entries of files that list pages: Parquet, JSON Lines, tables, sitemaps and lists of URLs."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from decimal import Decimal
from itertools import chain, islice
from pathlib import Path
from typing import Any, TypeAlias
from unicodedata import normalize

from emodels_pipeline.document.document import MAX_PAGE_BYTES
from emodels_pipeline.document.page import Page, Value
from emodels_pipeline.errors import PageError
from emodels_pipeline.sources.failure import Failure, NotAPage
from emodels_pipeline.sources.files import MAX_LINE_LENGTH, open_input, read_json_lines, read_lines, unreadable
from emodels_pipeline.sources.sitemaps import read_sitemap
from emodels_pipeline.sources.tables import TITLE_LINES, cell_value, table_cells

# A table spells a field with one of these names as `item.url`, for instance.
RESERVED_COLUMNS = frozenset({"url", "site", "html", "labels", "error", "evidence"})
FIELD_PREFIX = "item."
SCIENTIFIC = re.compile(r"-?\d(?:[.,]\d+)?E[+-]\d\d", re.IGNORECASE)

_COLUMNS = ("url", "site", "body", "html", "labels", "content_type", "status")
_PARQUET_BATCH = 16
_LONG_CODE = 10**7


@dataclass(frozen=True)
class InputRow:
    """One entry of an input. Its page is None while it has yet to be downloaded.

    `named_url` is the sitemap that led to it. The user has named that one's host, and not the hosts that it lists.
    """

    url: str
    place: str = ""
    page: Page | None = None
    site: str = ""
    raw_labels: object = field(default=None, repr=False)
    named_url: str = ""

    def fail(self, cause: object) -> Failure:
        return Failure(self.url, f"{self.place}: {cause}" if self.place else str(cause))


InputRows: TypeAlias = Iterator[InputRow | Failure]


def parse_labels(labels: object, page: bytes = b"") -> dict[str, Value]:
    """Return labels as trimmed text, a blank one as null. Raises `PageError` if they are not an object."""
    try:
        if isinstance(labels, str | bytes):
            labels = json.loads(labels, parse_float=str, parse_constant=lambda _: None) if labels.strip() else None
        value = as_value(labels)
    except (ValueError, RecursionError) as error:
        raise PageError(f"`labels` is not JSON ({error}).") from error
    if not isinstance(value, dict | None):
        raise PageError('`labels` must be an object, such as {"price": "12.50"}.')
    return {name: as_meant(label, page) for name, label in (value or {}).items()}


def is_url(text: str) -> bool:
    return text.lower().startswith(("http://", "https://"))


def as_meant(label: Value, page: bytes = b"") -> Value:
    """Undo what saving has done to a label, unless the page has it so: a detached accent, or `1.5399E+02`."""
    if isinstance(label, dict):
        return {name: as_meant(part, page) for name, part in label.items()}
    if isinstance(label, list):
        return [as_meant(part, page) for part in label]
    if not label or label.encode() in page:
        return label
    if not SCIENTIFIC.fullmatch(label):
        return normalize("NFC", label)
    # A long code has lost its last digits, and must not pass for another.
    number = Decimal(label.replace(",", "."))
    is_exact = number.adjusted() < len(number.as_tuple().digits) or abs(number) < _LONG_CODE
    return f"{number:f}" if is_exact else label


def as_value(label: object) -> Value:
    """Return a value with its numbers and truth values as text, as labels have them."""
    if isinstance(label, dict):
        return {_text(name): as_value(part) for name, part in label.items()}
    if isinstance(label, list):
        return [as_value(part) for part in label]
    if isinstance(label, bool):
        return json.dumps(label)
    # A table library writes a missing number as NaN, which differs from itself.
    return None if label is None or label != label else _text(label).strip() or None


def _text(value: object) -> str:
    """Return the value as text that can be stored: JSON can spell half of a surrogate pair, which cannot."""
    return str(value).encode(errors="replace").decode()


def _row_with_page(place: str, data: Mapping[str, Any]) -> InputRow | Failure:
    data = {name.strip().lower(): value for name, value in data.items()}
    url, site = data.get("url"), _text(data.get("site") or "").strip()
    if not isinstance(url, str) or not (url := _text(url).strip()):
        return NotAPage("", f"{place}: there is no `url`.")
    content = data.get("body") or data.get("html", data.get("body"))
    if not isinstance(content, str | bytes):
        return NotAPage(url, f"{place}: there is no `html` or `body`. To download pages, list them in a .txt or .csv.")
    if isinstance(content, str):
        page = Page.from_html(content, url, site)
    else:
        page = Page(url, content, _text(data.get("content_type") or ""), site=site)
    # A `status` that is no HTTP status, such as "sold", is the user's own column.
    if status := re.fullmatch(r"([1-5]\d\d)(\.0)?", str(data.get("status")).strip()):
        page = replace(page, status=int(status[1]))
    return InputRow(url, place, page, site, data.get("labels"))


def json_rows(path: Path) -> InputRows:
    for entry in read_json_lines(path):
        yield entry if isinstance(entry, Failure) else _row_with_page(f"{path}, line {entry[0]}", entry[1])


def parquet_rows(path: Path) -> InputRows:
    import pyarrow.parquet as pq

    try:
        with open_input(path, unpack=False) as data:
            yield from _row_groups(path, pq.ParquetFile(data, buffer_size=2**20, pre_buffer=False))
    except OSError as error:
        yield unreadable(path, error, " as Parquet")


def _row_groups(path: Path, file: Any) -> InputRows:
    names, last = file.schema_arrow.names, 0
    columns = {name.strip().lower(): name for name in names if name.strip().lower() in _COLUMNS}
    if "url" not in columns or not columns.keys() & {"body", "html"}:
        yield NotAPage("", f"{path} needs the columns `url` and `body` or `html`. It has: {', '.join(names)}.")
        return
    for group in range(file.num_row_groups):
        size = file.metadata.row_group(group)
        number, last = last, last + size.num_rows
        try:
            if size.total_byte_size > (size.num_rows + 1) * MAX_LINE_LENGTH:
                raise OSError(f"they unpack to more than the limit of {MAX_PAGE_BYTES:,} bytes for a page.")
            for batch in file.iter_batches(_PARQUET_BATCH, [group], list(columns.values()), use_threads=False):
                for data in batch.to_pylist(maps_as_pydicts="lossy"):
                    number += 1
                    yield _row_with_page(f"{path}, row {number}", data)
        except (OSError, ValueError) as error:
            yield Failure("", f"{path}, rows {number + 1} to {last} cannot be read: {error}")


def table_rows(path: Path) -> InputRows:
    """Read a table of pages or, if it turns out to have no header, a column of URLs."""
    for entry in table_cells(path):
        if isinstance(entry, NotAPage) and all(map(_is_url_or_blank, islice(read_lines(path), TITLE_LINES))):
            yield from listed_urls(path)
        else:
            yield entry if isinstance(entry, Failure) else _table_row(*entry)


def _is_url_or_blank(line: tuple[int, str] | Failure) -> bool:
    return not isinstance(line, Failure) and re.fullmatch(r'(?i)"?(https?://\S+)?\s*', line[1]) is not None


def _table_row(place: str, data: dict[str, str]) -> InputRow | Failure:
    url, site, html = data.pop("url"), data.pop("site", ""), data.pop("html", "")
    if not url:
        return Failure("", f"{place}: there is no `url`.")
    # `emodels extract` writes this column, and its output can be corrected and imported.
    if data.pop("error", "") and not any(data.values()):
        return InputRow(url, place, site=site)
    labels = data.pop("labels", "") or {key.removeprefix(FIELD_PREFIX): cell_value(cell) for key, cell in data.items()}
    return InputRow(url, place, Page.from_html(html, url, site) if html else None, site, labels)


def listed_urls(path: Path) -> InputRows:
    """Read a URL from each line but blank ones, comments and a heading `url`."""
    for entry in read_lines(path):
        if isinstance(entry, Failure):
            yield entry
        elif (url := entry[1].strip().strip('\ufeff"')) and not url.startswith("#") and url.lower() != "url":
            yield InputRow(url, f"{path}, line {entry[0]}")


def sitemap_rows(body: bytes, name: str, site: str = "", named_url: str = "") -> InputRows | None:
    """Return a row for each URL, or None if the body is not a sitemap."""
    try:
        sitemap = read_sitemap(body)
    except PageError as error:
        return iter([Failure("", f"{name}: {error}")])
    if sitemap is None:
        return None
    cut = [] if sitemap.is_whole else [Failure("", f"{name} is cut short. The URLs before the cut were read.")]
    return chain((InputRow(entry.url, name, site=site, named_url=named_url) for entry in sitemap.entries), cut)
