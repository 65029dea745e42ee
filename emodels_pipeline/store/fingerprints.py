"""Recognising an input that was read before, by its content. File times are lost by a copy, and changed by a touch."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from emodels_pipeline.store.records import digest_of

# A landed file is a run of checksummed members, each with its time, so its end stands for all of it.
_END_BYTES = 4096


def input_fingerprint(inputs: Sequence[str], labelling: object) -> str:
    """Identify files and folders, and the settings that they are labelled with. Other inputs count by name."""
    digest = hashlib.sha256()
    for name in inputs:
        digest.update(os.fsencode(name if "://" in name else Path(name).name))
        for path in filter(Path.is_file, _paths(name)):
            digest.update(os.fsencode(path.relative_to(name)) + _content_digest(path))
    return digest_of(digest.hexdigest(), labelling)[:16]


def landed_fingerprint(path: Path) -> str:
    """Identify a file under `items/` quickly, as every tick of a sensor does. Only e-models' own ever grow."""
    with path.open("rb") as file:
        size = file.seek(0, os.SEEK_END)
        file.seek(max(size - _END_BYTES, 0))
        return digest_of(path.parent.name, path.name, size, hashlib.sha256(file.read()).hexdigest())[:16]


def _paths(name: str) -> Iterator[Path]:
    if "://" not in name:
        yield from sorted(Path(name).rglob("*")) if Path(name).is_dir() else [Path(name)]


def _content_digest(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").digest()
    except OSError:
        return b""  # Reading it will say why.
