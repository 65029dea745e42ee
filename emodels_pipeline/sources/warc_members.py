"""The stretches of an archive that can be read on their own: each gzip member, or the whole of a plain file."""

import io
import re
import zlib
from collections.abc import Iterator
from typing import Any, BinaryIO

from emodels_pipeline.sources.lines import FREE_EXPANSION, MAX_EXPANSION

_GZIP = b"\x1f\x8b\x08"
_PLAIN_START = re.compile(rb"WARC/\d\.\d+\s+[\w-]+:|filedesc:")
_CHUNK = 1 << 16


class _Inflater(io.RawIOBase):
    """One gzip member, inflated no further than is asked. Raises `EOFError` if cut and `zlib.error` if damaged."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._state = zlib.decompressobj(wbits=31)
        self._start = file.tell()
        self._size = 0

    @property
    def is_whole(self) -> bool:
        return self._state.eof

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while not self._state.eof:
            compressed = self._state.unconsumed_tail or self._file.read(_CHUNK)
            data = self._state.decompress(compressed, len(buffer))
            if self._state.eof:
                self._file.seek(-len(self._state.unused_data), io.SEEK_CUR)
            elif not (compressed or data):
                raise EOFError
            self._size += len(data)
            if self._size > FREE_EXPANSION and self._size > MAX_EXPANSION * (self._file.tell() - self._start):
                raise zlib.error(f"it unpacks to over {MAX_EXPANSION} times its size")
            if data:
                buffer[: len(data)] = data
                return len(data)
        return 0


def members(file: io.BufferedReader) -> Iterator[tuple[int, io.BufferedReader]]:
    """Yield each stretch's offset and stream. After a member that has no sound end, search for the next one."""
    file.seek(0)
    is_compressed = file.read(len(_GZIP)) == _GZIP or str(getattr(file, "name", "")).lower().endswith(".gz")
    file.seek(0)
    # A browser may unpack a download and keep its name.
    if not is_compressed or _PLAIN_START.match(file.peek()):
        yield 0, file
        return
    while skip_padding(file):
        start, member = file.tell(), _Inflater(file)
        yield start, io.BufferedReader(member, _CHUNK)
        if not member.is_whole:
            _seek_member(file, start + 1)


def skip_padding(file: io.BufferedReader) -> bool:
    """Pass the zeros or line ends that some tools add after a member or a record, and tell whether anything follows."""
    while ahead := file.peek():
        rest = ahead.lstrip(b"\0\r\n\t ")
        file.read(len(ahead) - len(rest))
        if rest:
            return True
    return False


def _seek_member(file: BinaryIO, position: int) -> None:
    """Move to the next member that holds a record, or to the end. Gzip's mark alone occurs by chance."""
    while True:
        file.seek(position)
        chunk = file.read(_CHUNK)
        found = chunk.find(_GZIP)
        if found < 0 and len(chunk) < _CHUNK:
            return
        position += found if found >= 0 else _CHUNK - len(_GZIP)
        file.seek(position)
        if found >= 0 and _starts_record(file.read(4096)):
            file.seek(position)
            return
        position += 1


def _starts_record(compressed: bytes) -> bool:
    try:
        return zlib.decompressobj(wbits=31).decompress(compressed, 8).startswith((b"WARC/", b"http", b"dns:"))
    except zlib.error:
        return False
