"""Telling what each input is, and reading them all as one stream of pages."""

import re
import zlib
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import TypeAlias

from emodels_pipeline.config.fetch import FetchSettings, RenderMode
from emodels_pipeline.config.settings import load_settings
from emodels_pipeline.document.document import Document
from emodels_pipeline.document.page import LabelledPage, Page
from emodels_pipeline.errors import PageError, UsageError
from emodels_pipeline.sources.downloads import Downloads
from emodels_pipeline.sources.failure import Failure
from emodels_pipeline.sources.files import PAGE_ENDINGS, as_os_error, as_path, ending_of, is_remote, open_unpacked
from emodels_pipeline.sources.rendering import is_empty_shell
from emodels_pipeline.sources.rows import (
    InputRow,
    NotAPage,
    is_url,
    json_rows,
    listed_urls,
    parquet_rows,
    parse_labels,
    sitemap_rows,
)
from emodels_pipeline.sources.sitemaps import MAX_SITEMAP_BYTES
from emodels_pipeline.sources.tables import WORKBOOK, table_rows
from emodels_pipeline.terminal import say

Reader: TypeAlias = Callable[[Path], Iterator[InputRow | Failure]]

_ENTRIES_TRIED = 20


def _is_filled(page: Page) -> bool:
    return not is_empty_shell(Document(page))


def read_pages(
    inputs: Iterable[str],
    fetch: FetchSettings | None = None,
    *,
    render: RenderMode = "never",
    shows_item: Callable[[Page], bool] = _is_filled,
) -> Iterator[Page | Failure]:
    """Yield the pages of files, folders and URLs, in order. An input that does not exist is an error at once.

    With `render="auto"`, a downloaded page goes through the browser if `shows_item` refuses it.
    """
    entries = Downloads(fetch or load_settings().fetch, render, shows_item).complete(_rows(inputs))
    return (entry if isinstance(entry, Failure) else entry.page for entry in entries)


def read_labelled(inputs: Iterable[str], fetch: FetchSettings | None = None) -> Iterator[LabelledPage | Failure]:
    """Like `read_pages`, with each page's labels, which are empty where the input has none."""
    entries = Downloads(fetch or load_settings().fetch, "never", _is_filled).complete(_rows(inputs))
    return (entry if isinstance(entry, Failure) else _labelled(entry.row, entry.page) for entry in entries)


def read_urls(inputs: Iterable[str]) -> Iterator[str | Failure]:
    """Yield the URLs that the inputs list, and download nothing."""
    return (row if isinstance(row, Failure) else row.url for row in _rows(inputs))


def _labelled(row: InputRow, page: Page) -> LabelledPage | Failure:
    try:
        return LabelledPage(page, parse_labels(row.raw_labels, page.body))
    except PageError as error:
        return row.fail(error)


def _rows(inputs: Iterable[str]) -> Iterator[InputRow | Failure]:
    return chain.from_iterable([_open(str(name)) for name in inputs])


def _open(name: str) -> Iterator[InputRow | Failure]:
    if is_url(name.strip()):
        return iter([InputRow(name.strip())])
    path = as_path(name)
    try:
        with as_os_error():
            exists = bool(name) and path.exists()
    except OSError as error:
        raise UsageError(f"There is no file or folder {name[:300]!r} to read: {error.strerror or error}.") from error
    if not exists:
        advice = "" if is_remote(path) else " A URL must start with http:// or https://."
        raise UsageError(f"There is no file or folder {name[:300]!r}.{advice}")
    if path.is_dir():
        return _folder_rows(path)
    if ending_of(path) in (".xls", ".ods", ".numbers"):
        raise UsageError(f'{path} is not read. Save the sheet as .xlsx or as "CSV UTF-8", and give that file.')
    if ending_of(path) in (".bz2", ".xz", ".7z", ".rar", ".tar", ".tgz"):
        raise UsageError(f"{path} is packed as {ending_of(path)}, which is not supported. Unpack it first.")
    return (_READERS.get(ending_of(path)) or _reader_by_content(path))(path)


def _head(path: Path, size: int) -> bytes:
    with open_unpacked(path) as file:
        return file.read(size)


def _reader_by_content(path: Path) -> Reader:
    if not path.is_file():
        return listed_urls  # A pipe cannot be read twice.
    try:
        start = _head(path, 1024)
    except (OSError, EOFError, zlib.error):
        return _html_rows
    readers = (read for sign, read in _SIGNS.items() if re.match(rb"(?i)[\s\xef\xbb\xbf]*(%b)" % sign, start))
    return next(readers, _html_rows)


def _html_rows(path: Path) -> Iterator[InputRow | Failure]:
    url = path.resolve().as_uri()
    try:
        body = _head(path, MAX_SITEMAP_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        yield Failure(url, f"{path} cannot be read: {getattr(error, 'strerror', None) or error}.")
    else:
        listed = None if ending_of(path) in PAGE_ENDINGS else sitemap_rows(body, str(path))
        yield from listed or [InputRow(url, str(path), Page(url, body))]


def _archive_rows(path: Path) -> Iterator[InputRow | Failure]:
    from emodels_pipeline.sources.warc import read_archive

    return _captured_rows(path, read_archive(path))


def _captured_rows(path: Path, pages: Iterator[Page | Failure]) -> Iterator[InputRow | Failure]:
    for entry in pages:
        yield entry if isinstance(entry, Failure) else InputRow(entry.url, str(path), entry)


_SIGNS: dict[bytes, Reader] = {
    rb"\{|\[\s*\{": json_rows,
    rb"https?://|#": listed_urls,
    rb"WARC/|PK\x03\x04|\x28\xb5\x2f\xfd": _archive_rows,
    rb"PAR1": parquet_rows,
}
_IN_FOLDERS: dict[str, Reader] = {
    **dict.fromkeys(PAGE_ENDINGS, _html_rows),
    ".parquet": parquet_rows,
    **dict.fromkeys((".jsonl", ".jl", ".ndjson"), json_rows),
    **dict.fromkeys((".warc", ".arc", ".wacz", ".zst"), _archive_rows),
    **dict.fromkeys((".csv", ".tsv", WORKBOOK), table_rows),
}
_READERS = {**_IN_FOLDERS, ".txt": listed_urls}


def _files(folder: Path) -> Iterator[Path]:
    """Walk in order of name, past hidden entries and the `NAME_files` that a browser saves beside `NAME.html`."""
    for name in sorted(entry.name for entry in folder.iterdir() if not entry.name.startswith(".")):
        path = folder / name
        if not path.is_dir():
            yield path
        elif not path.is_symlink() and not any(
            name.endswith("_files") and (folder / (name.removesuffix("_files") + end)).exists() for end in PAGE_ENDINGS
        ):
            yield from _files(path)


def _folder_rows(folder: Path) -> Iterator[InputRow | Failure]:
    from emodels_pipeline.sources.http_cache import is_http_cache, read_http_cache

    if not is_remote(folder) and is_http_cache(folder):
        return _captured_rows(folder, read_http_cache(folder))
    paths = [path for path in _files(folder) if ending_of(path) in _IN_FOLDERS]
    if not paths:
        advice = " Of Scrapy's HTTP caches, only the filesystem one is read." * any(folder.glob("*.db"))
        raise UsageError(f"{folder} has no HTML, Parquet, JSON Lines, CSV or WARC files.{advice}")
    return chain.from_iterable(map(_rows_in_folder, paths))


def _rows_in_folder(path: Path) -> Iterator[InputRow | Failure]:
    """Beside its pages, a folder may have other data, such as an earlier output. Nothing is downloaded for that."""
    entries = _IN_FOLDERS[ending_of(path)](path)
    first = list(islice(entries, _ENTRIES_TRIED))
    if any(_may_be_a_page(entry, path) for entry in first):
        yield from chain(first, entries)
    elif first:
        say(f"Skipped {path}, which holds no pages.")


def _may_be_a_page(entry: InputRow | Failure, path: Path) -> bool:
    if isinstance(entry, InputRow):
        return entry.page is not None
    return not isinstance(entry, NotAPage) and _IN_FOLDERS[ending_of(path)] is not table_rows


def check_apart(output: Path, inputs: Iterable[str | Path | None]) -> None:
    """Refuse to replace a file that is among the inputs, or that has pages and is in a folder among them."""
    if is_remote(output) or not output.is_file():
        return
    for path in (Path(name).expanduser() for name in inputs if name and "://" not in str(name)):
        is_inside = path.resolve() in output.resolve().parents and ending_of(output) in _IN_FOLDERS
        if (path.is_file() and output.samefile(path)) or (is_inside and _has_pages(output)):
            raise UsageError(f"{output} is also an input, and would be lost. Choose another name for the output.")


def _has_pages(path: Path) -> bool:
    return any(_may_be_a_page(entry, path) for entry in islice(_IN_FOLDERS[ending_of(path)](path), _ENTRIES_TRIED))
