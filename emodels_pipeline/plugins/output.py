"""CmonCrawl's output folder of numbered files. A file appears only when it is whole."""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from types import TracebackType
from typing import Any, BinaryIO, Self

from emodels_pipeline.atomic import atomic_path
from emodels_pipeline.config.environment import repository
from emodels_pipeline.document.page import stable_hash
from emodels_pipeline.errors import EmodelsError
from emodels_pipeline.store.locks import write_lock

# File systems allow 255 bytes, and the number and the ending need some.
_NAME_BYTES = 220
_UNSAFE_IN_NAME = re.compile(r"[/\\\x00-\x1f\x7f-\x9f]")
_NUMBERED = re.compile(r"(\d+)_")
_NAMES_ITS_PAGE = re.compile(rb'"(domain_record|url)":')


def as_json_line(output: Mapping[str, Any]) -> str:
    return json.dumps(output, sort_keys=True, default=str, ensure_ascii=False, separators=(",", ":"))


class Output:
    """Writes `N_file.jsonl`, or `N_NAME` and the ending if a file holds one entry. Use it in a `with` block.

    Entries that earlier runs left in the folder are not written again, so repeating a command finishes its job.
    """

    def __init__(self, folder: Path, ending: str, entries_per_file: int, files_per_folder: int | None) -> None:
        self._root = folder
        self._ending = ending
        self._entries_per_file = entries_per_file
        self._files_per_folder = files_per_folder
        self._file: BinaryIO | None = None
        self._open_file = ExitStack()
        self._lock = ExitStack()
        self._entries = 0
        self._earlier: Counter[bytes] = Counter()
        self._folder_number = 0

    def __enter__(self) -> Self:
        self._root.mkdir(parents=True, exist_ok=True)
        # The lock is kept out of the folder, whose entries a user's scripts may count.
        self._lock.enter_context(write_lock(repository() / "outputs" / f"{stable_hash(str(self._root.resolve())):x}"))
        for folder in (self._root, *self._root.glob("directory_*")):
            for path in folder.glob(f"[0-9]*_*{self._ending}"):
                self._remember(path)
        self._enter_folder()
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        try:
            # When a source fails, the entries so far are whole. After any other error they may not be.
            if isinstance(error, EmodelsError | None):
                self.end_file()
            else:
                self._open_file.__exit__(kind, error, trace)
        finally:
            self._lock.close()

    def write(self, entry: str, name: str) -> bool:
        """Add an entry, and tell whether it is new."""
        data = f"{entry}\n".encode(errors="replace")
        name = _UNSAFE_IN_NAME.sub("_", name).encode(errors="replace")[:_NAME_BYTES].decode(errors="ignore")
        if self._earlier and self._earlier[key := self._key(data, name + self._ending)]:
            self._earlier[key] -= 1
            return False
        self._file = self._file or self._start_file(name if self._entries_per_file == 1 else "file")
        self._file.write(data)
        self._entries += 1
        if self._entries == self._entries_per_file:
            self.end_file()
        return True

    def end_file(self) -> None:
        self._open_file.close()
        self._file, self._entries = None, 0

    def _start_file(self, name: str) -> BinaryIO:
        while self._files_per_folder and self._number >= self._files_per_folder:
            self._folder_number += 1
            self._enter_folder()
        path = self._folder / f"{self._number}_{name}{self._ending}"
        self._number += 1
        return self._open_file.enter_context(self._open_file.enter_context(atomic_path(path)).open("wb"))

    def _enter_folder(self) -> None:
        """Number on from the count of its entries or, if some were deleted, from the highest number among them."""
        self._folder = self._root / f"directory_{self._folder_number}" if self._files_per_folder else self._root
        names = [path.name for path in self._folder.glob("[!.]*")]
        self._number = max([len(names), *(int(found[1]) + 1 for found in map(_NUMBERED.match, names) if found)])

    def _remember(self, path: Path) -> None:
        with path.open("rb") as file:
            # Two pages may give equal lines, so a line that does not say which page it is from proves nothing.
            entries = filter(_NAMES_ITS_PAGE.search, file) if self._ending == ".jsonl" else [file.read()]
            self._earlier.update(self._key(data, path.name.partition("_")[2]) for data in entries)

    def _key(self, data: bytes, file_name: str) -> bytes:
        prefix = b"" if self._ending == ".jsonl" else file_name.encode(errors="replace")
        return hashlib.blake2b(prefix + data, digest_size=16).digest()
