"""Telling what each input is, and reading them all as one stream of pages."""

import glob
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from pathlib import Path

from emodels_pipeline.config.fetch import FetchSettings, RenderMode
from emodels_pipeline.config.settings import load_settings
from emodels_pipeline.document.document import Document
from emodels_pipeline.document.page import LabelledPage, Page
from emodels_pipeline.errors import PageError, UsageError, split_userinfo
from emodels_pipeline.sources import files, rows
from emodels_pipeline.sources.downloads import Downloads
from emodels_pipeline.sources.failure import Failure, NotAPage
from emodels_pipeline.sources.files import PAGE_ENDINGS, as_path, ending_of, is_remote
from emodels_pipeline.sources.rendering import is_empty_shell
from emodels_pipeline.sources.rows import InputRow, InputRows, is_url
from emodels_pipeline.sources.sitemaps import MAX_SITEMAP_BYTES
from emodels_pipeline.sources.tables import WORKBOOK
from emodels_pipeline.terminal import say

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


def matching(pattern: str) -> list[str]:
    """Return the files, folders or URL that a source's input names, with `*` expanded."""
    if is_url(pattern) or ("://" in pattern and "*" not in pattern) or as_path(pattern).exists():
        return [pattern]
    if "://" in pattern:
        folder = pattern[: pattern.index("*")].rpartition("/")[0]
        return sorted(map(str, as_path(folder).glob(pattern.removeprefix(f"{folder}/"))))
    return sorted(glob.glob(pattern, recursive=True))  # noqa: PTH207 (the pattern is absolute)


def refuse_password(name: str, advice: str) -> None:
    if ":" in split_userinfo(name)[1]:
        raise UsageError(f"{name} has a password, and a source's inputs are stored. {advice}.")


def expand_inputs(patterns: Iterable[str]) -> list[str]:
    """Return all that a source's inputs name. One that names nothing is an error."""
    names = []
    for pattern in patterns:
        refuse_password(pattern, "List it in a .txt file")
        if not (matches := matching(pattern)):
            raise UsageError(f"There is no file or folder {pattern}. A URL must start with http:// or https://.")
        names += matches
    return names


def check_apart(output: Path, inputs: Iterable[str | Path | None]) -> None:
    """Refuse to replace a file that is among the inputs, or that has pages and is in a folder among them."""
    if is_remote(output) or not output.is_file():
        return
    for path in (Path(name).expanduser() for name in inputs if name and "://" not in str(name)):
        is_inside = path.resolve() in output.resolve().parents and ending_of(output) in _READERS
        if (path.is_file() and output.samefile(path)) or (is_inside and _has_pages(output)):
            raise UsageError(f"{output} is also an input, and would be lost. Choose another name for the output.")


def _labelled(row: InputRow, page: Page) -> LabelledPage | Failure:
    try:
        return LabelledPage(page, rows.parse_labels(row.raw_labels, page.body))
    except PageError as error:
        return row.fail(error)


def _rows(inputs: Iterable[str]) -> InputRows:
    return chain.from_iterable([_open(str(name)) for name in inputs])


def _open(name: str) -> InputRows:
    if is_url(name.strip()):
        return iter([InputRow(name.strip())])
    path = as_path(name)
    try:
        with files.as_os_error():
            exists = bool(name) and path.exists()
    except OSError as error:
        raise UsageError(f"There is no file or folder {name[:300]!r} to read: {error.strerror or error}.") from error
    if not exists:
        advice = "" if is_remote(path) else " A URL must start with http:// or https://."
        raise UsageError(f"There is no file or folder {name[:300]!r}.{advice}")
    if path.is_dir():
        return _folder_rows(path)
    if (ending := ending_of(path)) in (".xls", ".ods", ".numbers"):
        raise UsageError(f'{path} is not read. Save the sheet as .xlsx or as "CSV UTF-8", and give that file.')
    if ending in (".bz2", ".xz", ".7z", ".rar", ".tar", ".tgz"):
        raise UsageError(f"{path} is packed as {ending}, which is not supported. Unpack it first.")
    # A pipe cannot be read twice.
    is_list = ending == ".txt" or not path.is_file()
    return _READERS.get(ending, rows.listed_urls if is_list else _file_rows)(path)


def _file_rows(path: Path) -> InputRows:
    """Read a page or, if its ending does not say that it is one, whatever its start shows it to be."""
    url, is_page = path.resolve().as_uri(), ending_of(path) in PAGE_ENDINGS
    try:
        with files.open_input(path) as file:
            start = file.read(1024)
            readers = [read for sign, read in _SIGNS.items() if re.match(rb"(?i)[\s\xef\xbb\xbf]*(%b)" % sign, start)]
            if readers and not is_page:
                yield from readers[0](path)
                return
            body = start + file.read(MAX_SITEMAP_BYTES)
    except OSError as error:
        yield Failure(url, files.unreadable(path, error).message)
    else:
        listed = None if is_page else rows.sitemap_rows(body, str(path))
        yield from listed or [InputRow(url, str(path), Page(url, body))]


def _archive_rows(path: Path) -> InputRows:
    from emodels_pipeline.sources.warc import read_archive

    return _captured_rows(path, read_archive(path))


def _captured_rows(path: Path, pages: Iterator[Page | Failure]) -> InputRows:
    return (page if isinstance(page, Failure) else InputRow(page.url, str(path), page) for page in pages)


def _folder_rows(folder: Path) -> InputRows:
    from emodels_pipeline.sources.http_cache import read_http_cache

    if not is_remote(folder) and (cached := read_http_cache(folder)):
        return _captured_rows(folder, cached)
    if not (paths := [path for path in _files(folder) if ending_of(path) in _READERS]):
        advice = " Of Scrapy's HTTP caches, only the filesystem one is read." * any(folder.glob("*.db"))
        raise UsageError(f"{folder} has no HTML, Parquet, JSON Lines, CSV or WARC files.{advice}")
    return chain.from_iterable(map(_rows_in_folder, paths))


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


def _rows_in_folder(path: Path) -> InputRows:
    """Beside its pages, a folder may have other data, such as an earlier output. Nothing is downloaded for that."""
    if _has_pages(path):
        yield from _READERS[ending_of(path)](path)
    else:
        say(f"Skipped {path}, which holds no pages.")


def _has_pages(path: Path) -> bool:
    """A damaged file may have had pages, unless it is a table, of which most have none."""
    if (read := _READERS[ending_of(path)]) in (_file_rows, _archive_rows):
        return True
    return any(
        entry.page if isinstance(entry, InputRow) else not (isinstance(entry, NotAPage) or read is rows.table_rows)
        for entry in islice(read(path), _ENTRIES_TRIED)
    )


_SIGNS = {
    rb"\{|\[\s*\{": rows.json_rows,
    rb"https?://|#": rows.listed_urls,
    rb"WARC/|PK\x03\x04|\x28\xb5\x2f\xfd": _archive_rows,
    rb"PAR1": rows.parquet_rows,
}
_READERS = {
    **dict.fromkeys(PAGE_ENDINGS, _file_rows),
    ".parquet": rows.parquet_rows,
    **dict.fromkeys((".jsonl", ".jl", ".ndjson"), rows.json_rows),
    **dict.fromkeys((".warc", ".arc", ".wacz", ".zst"), _archive_rows),
    **dict.fromkeys((".csv", ".tsv", WORKBOOK), rows.table_rows),
}
