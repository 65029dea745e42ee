"""Files on this machine, or at an address that fsspec knows, such as `s3://bucket/pages.warc.gz`.

Text is read a line at a time, plain or gzipped, in bounded memory. A bad line costs only itself.
"""

import gzip
import io
import json
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, BinaryIO, cast

from emodels_pipeline.atomic import atomic_path
from emodels_pipeline.errors import EmodelsError, UsageError
from emodels_pipeline.sources.failure import Failure

PAGE_ENDINGS = (".html", ".htm", ".xhtml", ".shtml")
JSON_ENDINGS = (".jsonl", ".jl", ".ndjson", ".json")
GZIP_START = b"\x1f\x8b\x08"

# Compressed data may unpack to this many times its size, and always to FREE_EXPANSION bytes.
MAX_EXPANSION = 500
FREE_EXPANSION = 256 * 2**20
MAX_LINE_LENGTH = 64 * 2**20

# What a line counts for at least, since a file of bare line ends costs time rather than space.
_LINE_COST = 64
_SAVE_AS_UTF8 = 'Save the file as UTF-8 (in a spreadsheet, "CSV UTF-8").'
# How much of a remote file is fetched or sent at once. S3 takes up to 10,000 parts.
_BLOCK_BYTES = 16 * 2**20


def as_path(name: str) -> Path:
    """Return the path of a name or of an address. A remote one has `Path`'s methods, but `open()` does not take it."""
    if not re.match(r"[A-Za-z][\w+.-]+://", name):
        return Path(name).expanduser()
    from upath import UPath

    try:
        path = UPath(name)
        path.fs  # noqa: B018 (this imports the file system's package)
    except (ImportError, ValueError) as error:
        raise UsageError(f"{name[:300]} cannot be used: {str(error).rstrip('.')}.") from error
    return cast(Path, path)


def is_remote(path: Path) -> bool:
    return hasattr(path, "fs")


def is_gzip(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def ending_of(path: Path) -> str:
    """Return the ending that tells a file's format, which may be followed by `.gz`."""
    return (path.with_suffix("") if is_gzip(path) else path).suffix.lower()


def check_expansion(unpacked: int, packed: int) -> None:
    if unpacked > max(FREE_EXPANSION, MAX_EXPANSION * packed):
        raise OSError(f"it unpacks to over {MAX_EXPANSION} times its size. Unpack it if that is intended")


@contextmanager
def as_os_error() -> Iterator[None]:
    """The package of each file system and format has errors of its own, for a lost connection or a damaged file."""
    try:
        yield
    except OSError:
        raise
    except Exception as error:
        raise OSError(str(error).rstrip(".") or type(error).__name__) from error


def unreadable(path: Path, error: OSError, how: str = "") -> Failure:
    return Failure("", f"{path} cannot be read{how}: {error.strerror or error}.")


@contextmanager
def open_input(path: Path, *, unpack: bool = True) -> Iterator[BinaryIO]:
    """Open a file to read and to seek in. Whatever goes wrong in the block is an `OSError`."""
    remote: Any = path
    with as_os_error():
        file = io.BufferedReader(remote.open("rb", block_size=_BLOCK_BYTES)) if is_remote(path) else path.open("rb")
        with file:
            yield cast(BinaryIO, gzip.GzipFile(fileobj=file)) if unpack and is_gzip(path) else file


@contextmanager
def open_output(path: Path) -> Iterator[BinaryIO]:
    """Yield a file to write. It appears under its name, whole, only if the block succeeds."""
    if not is_remote(path):
        with atomic_path(path) as draft, draft.open("wb") as file:
            yield file
        return
    remote: Any = path
    # An upload that is begun and given up shows a wrong bucket or key before any work is done.
    with _uploading(remote) as trial:
        remote.fs.open(remote.with_name(f".emodels-{path.name}").path, "wb").close()
        with suppress(PermissionError):  # A key may allow nothing but writing.
            trial.files.pop().discard()
    with TemporaryFile() as spool:
        yield spool
        spool.seek(0)
        with _uploading(remote), remote.open("wb", block_size=_BLOCK_BYTES) as upload:
            shutil.copyfileobj(spool, upload)


@contextmanager
def _uploading(path: Any) -> Iterator[Any]:
    try:
        with path.fs.transaction as transaction:
            yield transaction
    except Exception as error:
        raise EmodelsError(f"{path} cannot be written: {str(error).rstrip('.')}.") from error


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
