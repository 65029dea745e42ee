"""Telling what each input is, and reading them all as one stream of pages."""

import gzip
import os
import re
import zlib
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from contextlib import ExitStack
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import TypeAlias

from emodels_pipeline.config.fetch import FetchSettings
from emodels_pipeline.config.settings import load_settings
from emodels_pipeline.document.document import MAX_PAGE_BYTES
from emodels_pipeline.document.page import LabelledPage, Page
from emodels_pipeline.errors import PageError, UsageError
from emodels_pipeline.sources.failure import Failure
from emodels_pipeline.sources.lines import is_gzip
from emodels_pipeline.sources.rows import Row, csv_rows, json_rows, listed_urls, parquet_rows

Reader: TypeAlias = Callable[[Path], Iterator[Row | Failure]]

DOWNLOADS_AHEAD = 32


def read_pages(inputs: Iterable[str], fetch: FetchSettings | None = None) -> Iterator[Page | Failure]:
    """Yield the pages of files, folders and URLs, in order. An input that does not exist is an error at once."""
    entries = _read(inputs, fetch or load_settings().fetch)
    return (entry if isinstance(entry, Failure) else entry[1] for entry in entries)


def read_labelled(inputs: Iterable[str], fetch: FetchSettings | None = None) -> Iterator[LabelledPage | Failure]:
    """Like `read_pages`, with each page's labels, which are empty where the input has none."""
    entries = _read(inputs, fetch or load_settings().fetch)
    return (entry if isinstance(entry, Failure) else _labelled(*entry) for entry in entries)


def read_urls(inputs: Iterable[str]) -> Iterator[str | Failure]:
    """Yield the URLs that the inputs list, and download nothing."""
    return (row if isinstance(row, Failure) else row.url for row in _rows(inputs))


def status_fault(page: Page) -> str | None:
    """Say what is wrong with a page that came with an error status."""
    return None if page.status < 300 else f"{page.url or 'The page'} answered with HTTP status {page.status}."


def _labelled(row: Row, page: Page) -> LabelledPage | Failure:
    try:
        return LabelledPage(page, row.labels())
    except PageError as error:
        return row.fail(error)


def _read(inputs: Iterable[str], fetch: FetchSettings) -> Iterator[tuple[Row, Page] | Failure]:
    return _with_pages(_rows(inputs), fetch)


def _rows(inputs: Iterable[str]) -> Iterator[Row | Failure]:
    return chain.from_iterable([_open(str(name)) for name in inputs])


def _is_url(text: str) -> bool:
    return text.lower().startswith(("http://", "https://"))


def _open(name: str) -> Iterator[Row | Failure]:
    if _is_url(name.strip()):
        return iter([Row(name.strip())])
    path = Path(name).expanduser()
    if not name or not os.path.exists(path):  # noqa: PTH110 (Path.exists raises on a name that is too long)
        raise UsageError(f"There is no file or folder {name[:300]!r}. A URL must start with http:// or https://.")
    if path.is_dir():
        return _folder_rows(path)
    if _ending(path) in (".xlsx", ".xls", ".ods", ".numbers"):
        raise UsageError(f'{path} is a workbook. Save the sheet as "CSV UTF-8" and give that file.')
    return (_READERS.get(_ending(path)) or _reader_by_content(path))(path)


def _ending(path: Path) -> str:
    return (path.with_suffix("") if is_gzip(path) else path).suffix.lower()


def _head(path: Path, size: int) -> bytes:
    with gzip.open(path) if is_gzip(path) else path.open("rb") as file:
        return file.read(size)


def _reader_by_content(path: Path) -> Reader:
    if not path.is_file():
        return listed_urls  # A pipe cannot be read twice.
    try:
        start = _head(path, 1024)
    except (OSError, EOFError, zlib.error):
        return _html_rows
    signs = {rb"\{|\[\s*\{": json_rows, rb"https?://|#": listed_urls, rb"WARC/": _archive_rows, rb"PAR1": parquet_rows}
    return next(
        (read for sign, read in signs.items() if re.match(rb"(?i)[\s\xef\xbb\xbf]*(%b)" % sign, start)), _html_rows
    )


def _html_rows(path: Path) -> Iterator[Row | Failure]:
    url = path.resolve().as_uri()
    try:
        yield Row(url, str(path), Page(url, _head(path, MAX_PAGE_BYTES + 1)))
    except (OSError, EOFError, zlib.error) as error:
        yield Failure(url, f"{path} cannot be read: {getattr(error, 'strerror', None) or error}.")


def _archive_rows(path: Path) -> Iterator[Row | Failure]:
    from emodels_pipeline.sources.warc import read_archive

    for entry in read_archive(path):
        yield entry if isinstance(entry, Failure) else Row(entry.url, str(path), entry)


_PAGE_ENDINGS = (".html", ".htm", ".xhtml", ".shtml")
_COLLECTIONS: dict[str, Reader] = {
    ".parquet": parquet_rows,
    **dict.fromkeys((".jsonl", ".jl", ".ndjson"), json_rows),
    **dict.fromkeys((".warc", ".arc"), _archive_rows),
}
_READERS: dict[str, Reader] = {
    **dict.fromkeys(_PAGE_ENDINGS, _html_rows),
    **_COLLECTIONS,
    **dict.fromkeys((".csv", ".tsv"), csv_rows),
    ".txt": listed_urls,
}


def _files(folder: Path) -> Iterator[Path]:
    """Walk in order of name, past hidden entries and the `NAME_files` that a browser saves beside `NAME.html`."""
    for name in sorted(entry.name for entry in folder.iterdir() if not entry.name.startswith(".")):
        path = folder / name
        if not path.is_dir():
            yield path
        elif not path.is_symlink() and not any(
            name.endswith("_files") and (folder / (name.removesuffix("_files") + end)).exists() for end in _PAGE_ENDINGS
        ):
            yield from _files(path)


def _folder_rows(folder: Path) -> Iterator[Row | Failure]:
    """Read a folder's HTML files or, if it has none, its collections of pages."""
    for endings in (_PAGE_ENDINGS, tuple(_COLLECTIONS)):
        if any(_ending(path) in endings for path in _files(folder)):
            paths = (path for path in _files(folder) if _ending(path) in endings)
            return chain.from_iterable(_READERS[_ending(path)](path) for path in paths)
    raise UsageError(f"{folder} has no HTML, Parquet, JSON Lines or WARC files.")


def _with_pages(rows: Iterator[Row | Failure], fetch: FetchSettings) -> Iterator[tuple[Row, Page] | Failure]:
    """Give each row its page, downloading some way ahead of the row whose turn it is."""
    waiting: deque[tuple[Row | Failure, Future[Page] | None]] = deque()
    with ExitStack() as stack:
        start = None
        for row in rows:
            download = None
            if isinstance(row, Row) and row.page is None and _is_url(row.url):
                from emodels_pipeline.sources.fetch import background_downloads

                start = start or stack.enter_context(background_downloads(fetch))
                download = start(row.url)
            waiting.append((row, download))
            while waiting and (len(waiting) >= DOWNLOADS_AHEAD or not waiting[0][1] or waiting[0][1].done()):
                yield _settle(*waiting.popleft())
        while waiting:
            yield _settle(*waiting.popleft())


def _settle(row: Row | Failure, download: Future[Page] | None) -> tuple[Row, Page] | Failure:
    if isinstance(row, Failure):
        return row
    try:
        page = download.result() if download else row.page
    except PageError as error:
        return row.fail(error)
    if page is None:
        return row.fail(f"{row.url[:200]!r} is not a URL. It must start with http:// or https://.")
    if len(page.body) > MAX_PAGE_BYTES:
        return row.fail(f"the page is larger than the limit of {MAX_PAGE_BYTES:,} bytes.")
    if fault := status_fault(page):
        return row.fail(fault)
    return row, replace(page, site=row.site) if download and row.site else page
