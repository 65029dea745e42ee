"""Writing files and folders so that a reader sees all of one or none of it, and a killed writer leaves no litter.

Work in progress has a hidden name, with a lock beside it. If that lock is free, the writer is dead.
"""

import errno
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

_SCRATCH = ".emodels-"


def claim(draft: Path) -> ExitStack | None:
    """Take a hidden name until the result is closed, or return None if a living writer has it."""
    path = draft.with_name(f"{draft.name}.lock")
    lock = FileLock(path, thread_local=False)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        return None
    except PermissionError:
        # In a folder that users share, it may be another's.
        if path.exists():
            return None
        raise
    held = ExitStack()
    held.callback(lock.release)
    held.callback(_remove, path)
    return held


def abandoned(folder: Path, ending: str, start: str = ".") -> Iterator[Path]:
    """Yield the hidden files or folders with an ending whose writers are dead. Each is claimed until the next."""
    for name in {path.name.removesuffix(".lock") for path in folder.glob(f"{start}*{ending}*")}:
        if name.endswith(ending) and (held := claim(folder / name)):
            with held:
                if (folder / name).exists():
                    yield folder / name


def clear_scratch(folder: Path, start: str = ".") -> None:
    for leftover in abandoned(folder, ".tmp", start):
        _remove(leftover)


def clear_scratch_below(root: Path) -> None:
    """Clear also the folders to which no writer returns, as when one was killed just after its rename."""
    for folder, subfolders, files in os.walk(root):
        if any(name.startswith(_SCRATCH) for name in (*subfolders, *files)):
            clear_scratch(Path(folder), _SCRATCH)
        subfolders[:] = [name for name in subfolders if not name.startswith(".")]


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    """Yield an empty hidden folder. It has the first free one of a few names, so it replaces a killed writer's."""
    make_folder(parent)
    names = (parent / f"{_SCRATCH}{number}.tmp" for number in count())
    folder, held = next((name, held) for name in names if (held := claim(name)))
    with held:
        _remove(folder)
        folder.mkdir()
        try:
            yield folder
        finally:
            _remove(folder)


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yield a hidden name to write a file or a folder under, and rename it to `path` if the block succeeds."""
    with scratch_folder(path.parent) as folder:
        draft = folder / uuid.uuid4().hex
        yield draft
        # A file that only its owner may read stays so.
        if path.is_file():
            shutil.copymode(path, draft)
        rename(draft, path)


def rename(draft: Path, path: Path) -> Path:
    """Give a file or a folder its final name, so that even after a power cut that name stands for all of it."""
    for part in (*draft.rglob("*"), draft):
        _sync(part)
    make_folder(path.parent)
    draft.replace(path)
    _sync(path.parent)
    return path


def remove_folder(folder: Path) -> None:
    """Remove a folder, if it is there, in one step, so that half of one is never taken for the whole."""
    if folder.exists():
        with scratch_folder(folder.parent) as scratch:
            shutil.rmtree(folder.replace(scratch / "removed"))


def make_folder(folder: Path) -> None:
    """Create a folder and its parents, so that a power cut cannot take them from under what is renamed into them."""
    if not folder.is_dir():
        make_folder(folder.parent)
        folder.mkdir(exist_ok=True)
        _sync(folder.parent)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    except OSError as error:
        # Some network file systems cannot sync a folder.
        if error.errno != errno.EINVAL:
            raise
    finally:
        os.close(descriptor)


def write_text(path: Path, text: str) -> None:
    with atomic_path(path) as temporary:
        temporary.write_text(text, encoding="utf-8")


def _remove(path: Path) -> None:
    """What cannot be removed now is left to the next writer, so that it does not hide why this one failed."""
    shutil.rmtree(path, ignore_errors=True)
    with suppress(OSError):
        path.unlink()
