"""The records of WARC, WACZ and ARC files, compressed or not, one in memory at a time.

warcio parses a record. Its own iterator stops at the first damaged one and misses a cut, so the loop is here.
"""

import io
import re
import shutil
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from tempfile import SpooledTemporaryFile, TemporaryFile
from typing import IO, Any

from warcio.exceptions import ArchiveLoadFailed
from warcio.recordloader import ArcWarcRecordLoader

from emodels_pipeline.document.document import MAX_PAGE_BYTES
from emodels_pipeline.document.page import Page
from emodels_pipeline.errors import PageError
from emodels_pipeline.sources.failure import Failure
from emodels_pipeline.sources.files import GZIP_START, check_expansion, open_input, unreadable
from emodels_pipeline.sources.warc_record import ArchiveRecord, pages_of

MAX_HEADER_BYTES = 2**20

_CHUNK = 2**16
_MAX_FIRST_LINE = 8192
_NO_PADDING = re.compile(rb"[^\0\r\n\t ]")
_RECORD_START = re.compile(rb"WARC/\d\.\d+[ \t\r]*$|^[a-z]+:[^\n]* \d{14} [^ \n]+ \d+\r?$", re.MULTILINE)
# Gzip's mark alone occurs by chance, so this has its flags, time, level and system too.
_ANY_START = re.compile(GZIP_START + rb"[\0-\x1f][\s\S]{4}[\0\2\4][\0-\x13\xff]|" + _RECORD_START.pattern, re.MULTILINE)
_CUT = "the file is cut short inside this record. The records before it were read; download it again for the rest"


class _BadRecord(PageError):
    def __init__(self, cause: str, url: str = "") -> None:
        super().__init__(f"{cause} ({url})" if url else cause)
        self.url = url


def read_archive(path: Path) -> Iterator[Page | Failure]:
    """Yield the web pages in an archive, and a failure for each damaged record."""
    return pages_of(read_records(path), str(path))


def read_records(path: Path) -> Iterator[ArchiveRecord | Failure]:
    """Yield every record of an archive, and a failure for each damaged one."""
    try:
        with open_input(path, unpack=False) as file:
            for name, archive in _archives(file, str(path)):
                for number, record in enumerate(_records(archive), 1):
                    place = f"{name}, record {number}"
                    yield Failure(record.url, f"{place}: {record}.") if isinstance(record, _BadRecord) else record
    except OSError as error:
        yield unreadable(path, error)


def parse_record(data: bytes) -> ArchiveRecord:
    """Return the record in a byte range of an archive, or raise `PageError`."""
    record = next(_records(io.BytesIO(data)), _BadRecord("there is no record at this place"))
    if isinstance(record, _BadRecord):
        raise record
    return record


def _archives(file: IO[bytes], name: str) -> Iterator[tuple[str, IO[bytes]]]:
    """Yield a file itself, or the WARC files in a WACZ. Those are copied out, as going back in one rereads it."""
    # A frame, or the dictionary that a .warc.zst may have before its frames.
    if _peek(file, 4) in (b"\x28\xb5\x2f\xfd", b"\x5d\x2a\x4d\x18"):
        raise OSError("it is packed with Zstandard (.zst), which is not supported. Unpack it first")
    if _peek(file, 4) != b"PK\x03\x04":
        yield name, file
        return
    package = zipfile.ZipFile(file)
    if not (members := [each for each in package.infolist() if each.filename.lower().endswith((".warc", ".warc.gz"))]):
        raise OSError("it is a zip file with no WARC file in it. Unpack it, and give the folder")
    for member in members:
        check_expansion(member.file_size, member.compress_size)
        with package.open(member) as packed, TemporaryFile() as copy:
            shutil.copyfileobj(packed, copy)
            copy.seek(0)
            yield f"{name}, {member.filename}", copy


def _records(file: IO[bytes], member_offset: int | None = None) -> Iterator[ArchiveRecord | _BadRecord]:
    """Read records, and gzip members of records. `member_offset` says that `file` is one such member, unpacked."""
    while _seek(file, _NO_PADDING):
        start = file.tell()
        try:
            if member_offset is not None:
                yield _parse(file, member_offset)
            else:
                yield from _member_records(file, start) if _peek(file, 3) == GZIP_START else [_parse(file, start)]
        except _BadRecord as fault:
            yield fault
            # A wrong length may have swallowed the records that follow.
            file.seek(start)
            _seek(file, _ANY_START if member_offset is None else _RECORD_START, skip=1)


def _member_records(file: IO[bytes], start: int) -> Iterator[ArchiveRecord | _BadRecord]:
    """A member is one record or a whole archive. If it has no sound end, that fault takes its last record's place."""
    held: list[ArchiveRecord | _BadRecord] = []
    with SpooledTemporaryFile(MAX_PAGE_BYTES) as member:
        fault = _inflate(file, member)
        member.seek(0)
        for record in _records(member, start):
            yield from held
            held = [record]
    if fault:
        raise _BadRecord(fault)
    yield from held


def _inflate(file: IO[bytes], member: IO[bytes]) -> str | None:
    """Unpack one gzip member as far as it goes, and say what is wrong with it."""
    start, state = file.tell(), zlib.decompressobj(wbits=31)
    while not state.eof:
        if not (packed := file.read(_CHUNK // 4)):
            return _CUT
        try:
            member.write(state.decompress(packed))
            check_expansion(member.tell(), file.tell() - start)
        except (zlib.error, OSError) as error:
            return f"its compressed data cannot be read: {error}"
    file.seek(-len(state.unused_data), io.SEEK_CUR)
    return None


def _peek(file: IO[bytes], size: int) -> bytes:
    ahead = file.read(size)
    file.seek(-len(ahead), io.SEEK_CUR)
    return ahead


def _seek(file: IO[bytes], pattern: re.Pattern[bytes], skip: int = 0) -> bool:
    """Move to the next match, or to the end if there is none."""
    while not (found := pattern.search(chunk := file.read(_CHUNK), skip)):
        if len(chunk) < _CHUNK:
            return False
        file.seek(-_MAX_FIRST_LINE, io.SEEK_CUR)
    file.seek(found.start() - len(chunk), io.SEEK_CUR)
    return True


class _HeaderLimit:
    """A file as warcio sees it. Only headers are read by the line."""

    def __init__(self, file: IO[bytes]) -> None:
        self.read, self.tell = file.read, file.tell
        self._file, self._end = file, file.tell() + MAX_HEADER_BYTES

    def readline(self, size: int = MAX_HEADER_BYTES) -> bytes:
        line = self._file.readline(min(size, MAX_HEADER_BYTES))
        if self.tell() >= self._end:
            raise _BadRecord(f"its headers are longer than the limit of {MAX_HEADER_BYTES:,} bytes")
        return line


def _parse(file: IO[bytes], offset: int) -> ArchiveRecord:
    first_line, loader = file.readline(_MAX_FIRST_LINE), ArcWarcRecordLoader(verify_http=False)
    try:
        if not _RECORD_START.match(first_line):
            raise ValueError(f"this is not the start of a WARC or ARC record: {first_line[:40]!r}")
        record = loader.parse_record_stream(_HeaderLimit(file), first_line, check_digests=True)
        if record.length is None:
            raise ValueError("its header gives no length")
        block, url = record.raw_stream, record.rec_headers.get_header("WARC-Target-URI", "")
        payload = block.read(MAX_PAGE_BYTES) if block.limit <= MAX_PAGE_BYTES else None
        while block.read(_CHUNK):
            pass
    except (ArchiveLoadFailed, AttributeError, TypeError, ValueError, EOFError) as error:
        # warcio raises AttributeError on a response with no URL, and TypeError on a digest with a NUL in its name.
        cause = str(error) if type(error) is ValueError else f"its headers cannot be read ({error})"
        raise _BadRecord(cause if _peek(file, 1) else _CUT) from error
    if block.limit:
        raise _BadRecord(_CUT, url)
    if _fails_digest(record):
        raise _BadRecord("it is damaged, as it does not match its digest", url)
    if (rest := _peek(file, _MAX_FIRST_LINE).partition(b"\n")[0]).strip() and not _RECORD_START.match(rest):
        raise _BadRecord("it is not as long as its header says", url)
    http = record.http_headers
    code = http.get_statuscode() if http else "200"
    status = int(code) if len(code) == 3 and code.isdecimal() else 0
    return ArchiveRecord(dict(record.rec_headers.headers), dict(http.headers) if http else {}, status, payload, offset)


def _fails_digest(record: Any) -> bool:
    # Writers disagree on what a chunked payload's digest covers, and all agree on the block's.
    if record.rec_headers.get_header("WARC-Block-Digest"):
        trusted = "block"
    elif record.http_headers and record.http_headers.get_header("Transfer-Encoding"):
        return False
    else:
        trusted = "payload"
    return any(problem.startswith(f"{trusted} digest failed") for problem in record.digest_checker.problems)
