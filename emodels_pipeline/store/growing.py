"""A compressed file that a crawl appends to. It has a hidden name until it lands, and never changes after that."""

import os
import sys
import zlib
from contextlib import suppress
from functools import partial
from itertools import count
from pathlib import Path

from emodels_pipeline.atomic import abandoned, claim, make_folder, rename

if sys.version_info >= (3, 14):
    from compression import zstd as zstd
else:
    from backports import zstd as zstd

_GROWING = ".part"


class GrowingFile:
    """It first lands the whole members that killed crawls left in its folder, which a resumed crawl would not fetch."""

    def __init__(self, folder: Path, stem: str, ending: str) -> None:
        make_folder(folder)
        for hidden in abandoned(folder, f"{ending}{_GROWING}"):
            os.truncate(hidden, _whole_length(hidden))
            _land(hidden)
        for number in count():
            self.path = folder / f"{stem}{f'-{number}' if number else ''}{ending}"
            self._hidden = self.path.with_name(f".{self.path.name}{_GROWING}")
            # Holding the hidden name first keeps another crawl from landing on ours after the check.
            if not (held := claim(self._hidden)):
                continue
            if not (self.path.exists() or self._hidden.exists()):
                self._hidden.touch()
                self._held = held
                return
            held.close()

    def append_member(self, member: bytes) -> None:
        whole = self._hidden.stat().st_size
        try:
            with self._hidden.open("ab") as file:
                file.write(member)
        except OSError:
            # Half a member, as a full disk leaves it, would hide every later one.
            os.truncate(self._hidden, whole)
            raise

    def land(self) -> None:
        """Give the file its name, or remove it if nothing was written."""
        with self._held:
            _land(self._hidden)


def _land(hidden: Path) -> None:
    if hidden.stat().st_size:
        rename(hidden, hidden.with_name(hidden.stem.removeprefix(".")))
    else:
        hidden.unlink()


def _whole_length(path: Path) -> int:
    """Return where a file's last whole gzip member or zstd frame ends."""
    decompressor = zstd.ZstdDecompressor if path.stem.endswith(".zst") else partial(zlib.decompressobj, wbits=31)
    whole, member = 0, decompressor()
    with path.open("rb") as file, suppress(zlib.error, zstd.ZstdError):
        while block := file.read(2**14):
            member.decompress(block)
            if member.eof:
                whole, member = file.seek(-len(member.unused_data), os.SEEK_CUR), decompressor()
    return whole
