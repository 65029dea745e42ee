"""Pages from Scrapy's HTTP cache on the file system. Its pickles are never loaded, nor its request headers read."""

import ast
import gzip
import zlib
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

from w3lib.http import headers_raw_to_dict

from emodels_pipeline.document.document import MAX_PAGE_BYTES
from emodels_pipeline.document.page import Page
from emodels_pipeline.sources.failure import Failure
from emodels_pipeline.sources.warc import pages_of
from emodels_pipeline.sources.warc_record import ArchiveRecord

# From a spider's own folder, from the cache's, and from `.scrapy`.
_ENTRIES = [f"{above}[0-9a-f][0-9a-f]/*/response_body" for above in ("", "*/", "httpcache/*/")]
_GZIP = b"\x1f\x8b"


def is_http_cache(folder: Path) -> bool:
    return any(next(iter(folder.glob(pattern)), None) for pattern in _ENTRIES)


def read_http_cache(folder: Path) -> Iterator[Page | Failure]:
    """Yield the cached web pages, and a failure for each damaged entry."""
    entries = sorted(path.parent for pattern in _ENTRIES for path in folder.glob(pattern))
    return pages_of(map(_record, entries), str(folder))


def _record(entry: Path) -> ArchiveRecord | Failure:
    """An entry holds what a WARC's record does: a response as it was sent, perhaps compressed."""
    try:
        with (entry / "meta").open("rb") as file:
            is_packed = file.read(2) == _GZIP
        meta, raw_headers, body = (
            _read(entry / name, is_packed=is_packed) for name in ("meta", "response_headers", "response_body")
        )
        facts = ast.literal_eval(meta.decode())
        time = datetime.fromtimestamp(facts["timestamp"], UTC).isoformat()
        headers = {"WARC-Type": "response", "WARC-Target-URI": str(facts["response_url"]), "WARC-Date": time}
        status = int(facts["status"])
    except (OSError, EOFError, zlib.error, ValueError, SyntaxError, LookupError, TypeError, OverflowError) as error:
        return Failure("", f"{entry} is not a whole entry of Scrapy's cache: {error}.")
    sent = {name.decode("latin-1").lower(): values[-1] for name, values in headers_raw_to_dict(raw_headers).items()}
    kept: dict[str, str] = {
        name: sent[name].decode("latin-1") for name in ("content-type", "content-encoding") if name in sent
    }
    return ArchiveRecord(headers, kept, status, body if len(body) <= MAX_PAGE_BYTES else None)


def _read(path: Path, *, is_packed: bool) -> bytes:
    with path.open("rb") as file:
        return (gzip.GzipFile(fileobj=file) if is_packed else file).read(MAX_PAGE_BYTES + 1)
