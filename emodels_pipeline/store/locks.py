"""Locks between processes. The system frees one when its holder dies, so none is ever stale."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from emodels_pipeline.atomic import clear_scratch
from emodels_pipeline.terminal import say


def _lock(folder: Path) -> FileLock:
    folder.mkdir(parents=True, exist_ok=True)
    # One object for each path, so that its holder may take it again.
    return FileLock(folder / ".lock", is_singleton=True)


@contextmanager
def write_lock(folder: Path) -> Iterator[None]:
    """Be the only writer in a folder, and clear away what a killed one left half-written there."""
    lock = _lock(folder)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        say(f"Waiting for another command that is writing to {folder}.")
        lock.acquire()
    try:
        clear_scratch(folder)
        yield
    finally:
        lock.release()


def is_locked(folder: Path) -> bool:
    """Say whether `write_lock` would have to wait."""
    try:
        with _lock(folder).acquire(blocking=False):
            return False
    except Timeout:
        return True
