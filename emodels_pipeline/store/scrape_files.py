"""The files in which the add-on leaves a crawl's pages and items, until they are ingested.

A file is a run of zstd frames. Each is a line of JSON, and after a page's line come `length` bytes of body. The lines
of one response share its number. The last line of a whole crawl is its report. Writing must cost a crawl next to
nothing, so this module parses no page.
"""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from emodels_pipeline.config.environment import items_folder
from emodels_pipeline.store.growing import GrowingFile, zstd
from emodels_pipeline.store.manifests import check_version

FORMAT_VERSION = 1
ENDING = ".scraped.zst"

_FOLDER = "scraped"


def landed_scrape_files(folder: Path | None = None) -> list[Path]:
    return sorted((folder or items_folder()).glob(f"{_FOLDER}/[!.]*{ENDING}"))


def is_scrape_file(path: Path) -> bool:
    return path.name.endswith(ENDING)


class ScrapeFileWriter(GrowingFile):
    def __init__(self, spider: str) -> None:
        stem = re.sub(r"\W", "_", spider)[:60] or "_"
        super().__init__(items_folder() / _FOLDER, stem, ENDING)
        self._shared = {"version": FORMAT_VERSION, "spider": spider}
        self._compressor = zstd.ZstdCompressor(level=1)

    def append(self, line: dict[str, object], body: bytes = b"") -> None:
        text = json.dumps(self._shared | line | {"length": len(body)})
        self.append_member(self._compressor.compress(f"{text}\n".encode() + body, zstd.ZstdCompressor.FLUSH_FRAME))


def read_scrape_file(path: Path, faults: list[str] | None = None) -> Iterator[tuple[dict[str, Any], bytes]]:
    """Yield each line with its body. A file that is cut or corrupt ends at its last whole one, and adds to `faults`."""
    try:
        with zstd.ZstdFile(path) as file:
            while text := file.readline():
                line = json.loads(text)
                check_version(path, line["version"], FORMAT_VERSION)
                yield line, file.read(line["length"])
    except (EOFError, zstd.ZstdError, ValueError, LookupError, TypeError) as error:
        if faults is not None:
            faults.append(f"{path} is damaged ({error}). The items before that place were read.")
