"""Pages from WARC, WACZ and ARC files, compressed or not, one record in memory at a time.

warcio parses the records. Its own iterator stops at the first damaged one and misses a cut, so the loop is here.
"""

import io
import re
import shutil
import tempfile
import zipfile
import zlib
from collections import Counter
from collections.abc import Generator, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, cast

from warcio.exceptions import ArchiveLoadFailed
from warcio.recordloader import ArcWarcRecordLoader

from emodels_pipeline.document.document import MAX_PAGE_BYTES
from emodels_pipeline.document.page import Page
from emodels_pipeline.errors import PageError
from emodels_pipeline.sources.failure import Failure
from emodels_pipeline.sources.files import open_raw
from emodels_pipeline.sources.lines import FREE_EXPANSION, MAX_EXPANSION
from emodels_pipeline.sources.warc_members import members, skip_padding
from emodels_pipeline.sources.warc_record import ArchiveRecord, is_html
from emodels_pipeline.terminal import say

MAX_HEADER_BYTES = 1 << 20

_ZIP_START = b"PK\x03\x04"
# A frame, or the dictionary that a .warc.zst may have before its frames.
_ZSTD_STARTS = (b"\x28\xb5\x2f\xfd", b"\x5d\x2a\x4d\x18")

_MAX_FIRST_LINE = 8192
_RECORD_START = re.compile(rb"WARC/\d\.\d+[ \t\r]*$|^[a-z]+:[^\n]* \d{14} [^ \n]+ \d+\r?$", re.MULTILINE)
_CUT = "the file is cut short inside this record. The records before it were read; download it again for the rest"


def read_archive(path: Path) -> Iterator[Page | Failure]:
    """Yield the web pages in an archive, and a failure for each damaged record."""
    return pages_of(read_records(path), str(path))


def pages_of(records: Iterable[ArchiveRecord | Failure], name: str) -> Iterator[Page | Failure]:
    """Yield the captures that are HTML with status 200, and say at the end how many others there were."""
    skipped: Counter[str] = Counter()
    for record in captures_in(records, name, skipped):
        if isinstance(record, Failure):
            yield record
        elif record.status != 200:
            skipped[f"status {record.status}"] += 1
        elif not is_html(record.content_type):
            skipped["not HTML"] += 1
        else:
            try:
                yield record.page()
            except PageError as error:
                yield Failure(record.url, f"{name}, {record.url}: {error}.")
    if skipped:
        say(f"{name}: {describe_skipped(skipped)}")


def captures_in(
    records: Iterable[ArchiveRecord | Failure], name: str, skipped: Counter[str]
) -> Iterator[ArchiveRecord | Failure]:
    """Yield the failures and the captures, and name each page that is truncated. Revisits hold no page: count them."""
    for record in records:
        if isinstance(record, Failure):
            yield record
        elif record.kind == "revisit":
            skipped["revisit"] += 1
        elif record.is_capture:
            if record.is_truncated and record.status == 200 and is_html(record.content_type):
                say(f"{name}, {record.url}: the crawler truncated this page, so only its start is read.")
            yield record


def describe_skipped(skipped: Mapping[str, int]) -> str:
    return f"{sum(skipped.values())} skipped ({', '.join(f'{why}: {count}' for why, count in sorted(skipped.items()))})"


def read_records(path: Path) -> Iterator[ArchiveRecord | Failure]:
    """Yield every record of an archive, and a failure for each damaged one."""
    try:
        with open_raw(path) as file:
            if file.peek().startswith(_ZSTD_STARTS):
                raise OSError("it is packed with Zstandard (.zst), which is not supported. Unpack it first")
            is_wacz = file.peek().startswith(_ZIP_START)
            yield from _packaged_records(file, path) if is_wacz else _named_records(file, str(path))
    except (OSError, EOFError, zlib.error, zipfile.BadZipFile, RuntimeError) as error:
        yield Failure("", f"{path} cannot be read: {getattr(error, 'strerror', None) or error}.")


def _named_records(file: io.BufferedReader, name: str) -> Iterator[ArchiveRecord | Failure]:
    for number, record in enumerate(_records(file), 1):
        yield Failure(record.url, f"{name}, record {number}: {record}.") if isinstance(record, _BadRecord) else record


def _packaged_records(file: io.BufferedReader, path: Path) -> Iterator[ArchiveRecord | Failure]:
    """Read the WARC files in a WACZ. Each is copied out first, as going back in a zip's member rereads it."""
    with zipfile.ZipFile(file) as package:
        archives = [member for member in package.infolist() if member.filename.lower().endswith((".warc", ".warc.gz"))]
        if not archives:
            raise OSError("it is a zip file with no WARC file in it. Unpack it, and give the folder")
        for member in archives:
            if member.file_size > max(FREE_EXPANSION, MAX_EXPANSION * member.compress_size):
                raise OSError(f"{member.filename} unpacks to over {MAX_EXPANSION} times its size")
            with package.open(member) as packed, tempfile.TemporaryFile() as copy:
                shutil.copyfileobj(packed, copy)
                yield from _named_records(cast(io.BufferedReader, copy), f"{path}, {member.filename}")


def parse_record(data: bytes) -> ArchiveRecord:
    """Return the record in a byte range of an archive, or raise `PageError`."""
    record = next(_records(io.BufferedReader(io.BytesIO(data))), _BadRecord("there is no record at this place"))
    if isinstance(record, _BadRecord):
        raise PageError(str(record))
    return record


class _BadRecord(Exception):
    """What is wrong with one record."""

    def __init__(self, cause: str, url: str = "") -> None:
        super().__init__(f"{cause} ({url})" if url else cause)
        self.url = url


class _RecordStream:
    """A stream as one record sees it. Only headers are read by the line, so they are limited here."""

    def __init__(self, stream: io.BufferedReader) -> None:
        self.read = stream.read
        self._stream = stream
        self._header_bytes = 0

    def tell(self) -> int:
        return self._header_bytes

    def readline(self, size: int = MAX_HEADER_BYTES) -> bytes:
        line = self._stream.readline(min(size, MAX_HEADER_BYTES))
        self._header_bytes += len(line)
        if self._header_bytes >= MAX_HEADER_BYTES:
            raise _BadRecord(f"its headers are longer than the limit of {MAX_HEADER_BYTES:,} bytes")
        return line


def _records(file: io.BufferedReader) -> Iterator[ArchiveRecord | _BadRecord]:
    for offset, stream in members(file):
        try:
            yield from _records_in(stream, offset)
        except EOFError:
            yield _BadRecord(_CUT)
        except zlib.error as error:
            yield _BadRecord(f"its compressed data cannot be read: {error}")


def _records_in(stream: io.BufferedReader, member_offset: int) -> Iterator[ArchiveRecord | _BadRecord]:
    line = _next_line(stream)
    while line:
        start = stream.tell() if stream.seekable() else None
        try:
            line = yield from _record_at(stream, line, member_offset if start is None else start - len(line))
        except _BadRecord as fault:
            # A wrong length may have swallowed the records that follow.
            if start is not None:
                stream.seek(start)
            line = _next_record_line(stream)
            yield fault


def _record_at(stream: io.BufferedReader, first_line: bytes, offset: int) -> Generator[ArchiveRecord, None, bytes]:
    """Yield the record that starts with this line, and return the line that starts the next."""
    record = _parse(stream, first_line, offset)
    # Reading on has gzip check the member's sum before the record is trusted.
    try:
        rest_of_line = stream.readline(_MAX_FIRST_LINE)
        line = rest_of_line if rest_of_line.strip() else _next_line(stream)
    except EOFError:
        yield record
        raise
    if rest_of_line.strip() and not _RECORD_START.match(line):
        raise _BadRecord("it is not as long as its header says", record.url)
    yield record
    return line


def _next_line(stream: io.BufferedReader) -> bytes:
    skip_padding(stream)
    return stream.readline(_MAX_FIRST_LINE)


def _next_record_line(stream: io.BufferedReader) -> bytes:
    # Whole buffers are passed at once, since a line at a time would take minutes on a file of short lines.
    while ahead := stream.peek():
        found = _RECORD_START.search(ahead)
        stream.read(found.start() if found else ahead.rfind(b"\n") + 1)
        if found := _RECORD_START.search(line := stream.readline(_MAX_FIRST_LINE)):
            return line[found.start() :]
    return b""


def _parse(stream: io.BufferedReader, first_line: bytes, offset: int) -> ArchiveRecord:
    if not _RECORD_START.match(first_line):
        raise _BadRecord(
            f"this is not the start of a WARC or ARC record: {first_line[:40]!r}" if stream.peek() else _CUT
        )
    loader = ArcWarcRecordLoader(verify_http=False, arc2warc=True)
    try:
        record = loader.parse_record_stream(_RecordStream(stream), first_line, check_digests=True)
        if record.length is None:
            raise _BadRecord("its header gives no length" if stream.peek() else _CUT)
        payload = _read_payload(record)
    except (ArchiveLoadFailed, AttributeError, TypeError, ValueError, EOFError) as error:
        # warcio raises AttributeError on a response with no URL, and TypeError on a digest with a NUL in its name.
        raise _BadRecord(f"its headers cannot be read ({error})" if stream.peek() else _CUT) from error
    http = record.http_headers
    code = http.get_statuscode() if http else "200"
    headers = dict(record.rec_headers.headers)
    return ArchiveRecord(headers, dict(http.headers) if http else {}, _status(code), payload, offset)


def _status(text: str) -> int:
    return int(text) if len(text) == 3 and text.isdecimal() else 0


def _read_payload(record: Any) -> bytes | None:
    block, url = record.raw_stream, record.rec_headers.get_header("WARC-Target-URI", "")
    payload: bytes | None = block.read(MAX_PAGE_BYTES) if block.limit <= MAX_PAGE_BYTES else None
    while block.read(1 << 20):
        pass
    if block.limit:
        raise _BadRecord(_CUT, url)
    if _fails_digest(record):
        raise _BadRecord("it is damaged, as it does not match its digest", url)
    return payload


def _fails_digest(record: Any) -> bool:
    # Writers disagree on what a chunked payload's digest covers, and all agree on the block's.
    if record.rec_headers.get_header("WARC-Block-Digest"):
        trusted = "block"
    elif record.http_headers and record.http_headers.get_header("Transfer-Encoding"):
        return False
    else:
        trusted = "payload"
    return any(problem.startswith(f"{trusted} digest failed") for problem in record.digest_checker.problems)
