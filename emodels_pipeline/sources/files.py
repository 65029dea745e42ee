"""Files on this machine, or at an address that fsspec knows, such as `s3://bucket/pages.warc.gz`."""

import gzip
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, cast

from emodels_pipeline.atomic import atomic_path
from emodels_pipeline.errors import EmodelsError, UsageError

PAGE_ENDINGS = (".html", ".htm", ".xhtml", ".shtml")
JSON_ENDINGS = (".jsonl", ".jl", ".ndjson", ".json")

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


def open_raw(path: Path) -> io.BufferedReader:
    """Open a file to read and to seek in. Whatever goes wrong is an `OSError`."""
    if not is_remote(path):
        return path.open("rb")
    with as_os_error():
        return io.BufferedReader(_RemoteFile(cast(Any, path).open("rb", block_size=_BLOCK_BYTES), path), 2**16)


@contextmanager
def open_unpacked(path: Path) -> Iterator[BinaryIO]:
    with open_raw(path) as file:
        yield cast(BinaryIO, gzip.GzipFile(fileobj=file)) if is_gzip(path) else file


@contextmanager
def open_output(path: Path) -> Iterator[BinaryIO]:
    """Yield a file to write in order. It appears under its name, whole, only if the block succeeds."""
    if not is_remote(path):
        with atomic_path(path) as draft, draft.open("wb") as local:
            yield local
        return
    remote: Any = path
    with _writing(path):
        file = remote.fs.open(remote.path, "wb", block_size=_BLOCK_BYTES, autocommit=False)
    try:
        with io.BufferedWriter(_RemoteFile(file, path), 2**16) as buffered:
            yield buffered
        with _writing(path):
            file.commit()
    except BaseException:
        with _writing(path):
            file.discard()
        raise


@contextmanager
def as_os_error() -> Iterator[None]:
    """Each file system's package has errors of its own, for a missing key or a lost connection."""
    try:
        yield
    except OSError:
        raise
    except Exception as error:
        raise OSError(str(error) or type(error).__name__) from error


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise EmodelsError(f"{path} cannot be written: {str(error).rstrip('.')}.") from error


class _RemoteFile(io.RawIOBase):
    def __init__(self, file: Any, path: Path) -> None:
        self._file = file
        self._path = path
        self.name = str(path)

    def readable(self) -> bool:
        return bool(self._file.readable())

    def writable(self) -> bool:
        return bool(self._file.writable())

    def seekable(self) -> bool:
        return self.readable()

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        return int(self._file.seek(offset, whence))

    def tell(self) -> int:
        return int(self._file.tell())

    def readinto(self, buffer: Any) -> int:
        with as_os_error():
            return int(self._file.readinto(buffer))

    def write(self, data: Any) -> int:
        with _writing(self._path):
            return int(self._file.write(data))

    def close(self) -> None:
        if not self.closed:
            super().close()
            with _writing(self._path):
                self._file.close()
