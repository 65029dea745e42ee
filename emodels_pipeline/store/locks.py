"""Locks between processes. The system frees one when its holder dies, so none is ever stale."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from emodels_pipeline.atomic import clear_scratch, make_folder
from emodels_pipeline.config.environment import repository
from emodels_pipeline.terminal import say

_SILENT_SECONDS = 3


def _lock(folder: Path) -> FileLock:
    make_folder(folder)
    # One object for each path, so that its holder may take it again.
    return FileLock(folder / ".lock", is_singleton=True)


@contextmanager
def write_lock(folder: Path) -> Iterator[None]:
    """Be the only writer in a folder, and clear away what a killed one left half-written there."""
    lock = _lock(folder)
    try:
        lock.acquire(timeout=_SILENT_SECONDS)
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


@contextmanager
def removal_lock(*, exclusive: bool = False) -> Iterator[None]:
    """Whatever is about to refer to stored records or bodies shares this lock. Whatever removes any holds it alone."""
    make_folder(folder := repository() / "locks")
    mode = fcntl.LOCK_EX if exclusive else fcntl.LOCK_SH
    with (folder / "removal.lock").open("a+") as file:
        try:
            fcntl.flock(file, mode | fcntl.LOCK_NB)
        except BlockingIOError:
            say(f"Waiting for another command that is {'adding to' if exclusive else 'removing from'} the store.")
            fcntl.flock(file, mode)
        yield
