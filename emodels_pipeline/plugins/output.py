"""CmonCrawl's output folder of numbered files. A file appears only when it is whole."""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import count, islice
from pathlib import Path
from typing import Any, NamedTuple

from emodels_pipeline.atomic import rename, scratch_folder
from emodels_pipeline.errors import EmodelsError
from emodels_pipeline.plugins.metadata import PipeMetadata

# File systems allow 255 bytes, and the number and the ending need some.
_NAME_BYTES = 220
_UNSAFE_IN_NAME = re.compile(r"[/\\\x00-\x1f\x7f-\x9f]")
_NUMBERED = re.compile(r"(\d+)_")
_NAMES_ITS_PAGE = re.compile(rb'"(domain_record|url)":')
_JSON = json.JSONEncoder(sort_keys=True, default=str, ensure_ascii=False, separators=(",", ":"))


class OutputEntry(NamedTuple):
    """A line of JSON or a page of HTML, and the name of its file after the number."""

    file_name: str
    data: bytes


class OutputFolder:
    """Writes `N_file.jsonl`, or `N_NAME` and the ending if a file holds one entry.

    It knows the entries that earlier runs left in the folder, so that repeating a command finishes its job.
    """

    def __init__(self, root: Path, as_html: bool, entries_per_file: int, files_per_folder: int | None) -> None:
        root.mkdir(parents=True, exist_ok=True)
        self._root, self._as_html, self._ending = root, as_html, ".html" if as_html else ".jsonl"
        self._entries_per_file = 1 if as_html else entries_per_file
        self._places = _free_places(root, files_per_folder)
        self._earlier: Counter[bytes] = Counter()
        for folder in (root, *root.glob("directory_*")):
            for path in folder.glob(f"[0-9]*_*{self._ending}"):
                with path.open("rb") as file:
                    # Two pages may give equal lines, so a line that does not say which page it is from proves nothing.
                    parts = [file.read()] if as_html else filter(_NAMES_ITS_PAGE.search, file)
                    self._earlier.update(self._key(OutputEntry(path.name.partition("_")[2], data)) for data in parts)

    def entry(self, metadata: PipeMetadata, fields: Mapping[str, Any]) -> OutputEntry:
        name = (metadata.name or metadata.url_parsed.hostname) if self._entries_per_file == 1 else None
        safe = _UNSAFE_IN_NAME.sub("_", str(name or "file")).encode(errors="replace")[:_NAME_BYTES]
        text = fields["html"] if self._as_html else _JSON.encode(fields)
        return OutputEntry(safe.decode(errors="ignore") + self._ending, f"{text}\n".encode(errors="replace"))

    def take_earlier(self, entry: OutputEntry) -> bool:
        """Tell whether an earlier run wrote this entry. Each that it wrote answers for one."""
        if is_there := bool(self._earlier and self._earlier[key := self._key(entry)]):
            self._earlier[key] -= 1
        return is_there

    def write(self, entries: Iterator[OutputEntry]) -> None:
        # One scratch folder serves all the files: making it and its lock costs more than writing a page.
        with scratch_folder(self._root) as scratch:
            for first in entries:
                (folder, number), failure = next(self._places), None
                with (scratch / "draft").open("wb") as file:
                    file.write(first.data)
                    try:
                        file.writelines(entry.data for entry in islice(entries, self._entries_per_file - 1))
                    except EmodelsError as error:
                        # When a source fails, the entries so far are whole. After any other error they may not be.
                        failure = error
                rename(scratch / "draft", folder / f"{number}_{first.file_name}")
                if failure:
                    raise failure

    def _key(self, entry: OutputEntry) -> bytes:
        prefix = entry.file_name.encode(errors="replace") if self._as_html else b""
        return hashlib.blake2b(prefix + entry.data, digest_size=16).digest()


def _free_places(root: Path, files_per_folder: int | None) -> Iterator[tuple[Path, int]]:
    """Number on from the count of a folder's files or, if some were deleted, from the highest number among them."""
    for folder in (root / f"directory_{number}" for number in count()) if files_per_folder else [root]:
        names = [path.name for path in folder.glob("[!.]*")]
        first = max([len(names), *(int(found[1]) + 1 for found in map(_NUMBERED.match, names) if found)])
        yield from ((folder, number) for number in islice(count(), first, files_per_folder))
