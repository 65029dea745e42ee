"""Pages from Scrapy's HTTP cache on the file system. Its pickles are never loaded, nor its request headers read."""

import ast
import gzip
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

from w3lib.http import headers_raw_to_dict

from emodels_pipeline.document.document import MAX_PAGE_BYTES
from emodels_pipeline.document.page import Page
from emodels_pipeline.sources.failure import Failure
from emodels_pipeline.sources.files import GZIP_START, as_os_error
from emodels_pipeline.sources.warc_record import ArchiveRecord, pages_of

# From a spider's own folder, from the cache's, and from `.scrapy`.
_CACHE_ENTRIES = [f"{above}[0-9a-f][0-9a-f]/*/response_body" for above in ("", "*/", "httpcache/*/")]


def read_http_cache(folder: Path) -> Iterator[Page | Failure] | None:
    """Return the cached web pages, with a failure for each damaged entry, or None if the folder is no such cache."""
    entries = sorted(path.parent for pattern in _CACHE_ENTRIES for path in folder.glob(pattern))
    return pages_of(map(_cached_record, entries), str(folder)) if entries else None


def _cached_record(entry: Path) -> ArchiveRecord | Failure:
    def read(name: str) -> bytes:
        with (gzip.open if is_packed else open)(entry / name, "rb") as file:
            return file.read(MAX_PAGE_BYTES + 1)

    try:
        with as_os_error():
            is_packed = (entry / "meta").read_bytes().startswith(GZIP_START)
            facts, body = ast.literal_eval(read("meta").decode()), read("response_body")
            time = datetime.fromtimestamp(facts["timestamp"], UTC).isoformat()
            headers = {"WARC-Type": "response", "WARC-Target-URI": str(facts["response_url"]), "WARC-Date": time}
            sent = headers_raw_to_dict(read("response_headers")).items()
            http = {name.decode("latin-1").title(): values[-1].decode("latin-1") for name, values in sent}
            http.pop("Transfer-Encoding", None)  # Scrapy has joined the chunks.
            return ArchiveRecord(headers, http, int(facts["status"]), body if len(body) <= MAX_PAGE_BYTES else None)
    except OSError as error:
        return Failure("", f"{entry} is not a whole entry of Scrapy's cache: {error}.")
