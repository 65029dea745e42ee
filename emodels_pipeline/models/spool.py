"""Keeping training's arrays on disk, so that memory does not limit the number of pages."""

import mmap
import pickle
import tempfile
from collections.abc import Iterable, Iterator
from itertools import accumulate, islice, pairwise
from typing import TypeVar

T = TypeVar("T")

_ENTRIES_A_FILE = 200
_ALIGNMENT = 64


def spooled(entries: Iterable[T]) -> Iterator[T]:
    """Yield copies of some entries, whose arrays are read-only views of files that vanish with them."""
    remaining = iter(entries)
    while chunk := list(islice(remaining, _ENTRIES_A_FILE)):
        buffers: list[pickle.PickleBuffer] = []
        rest = pickle.dumps(chunk, 5, buffer_callback=buffers.append)
        sizes = [buffer.raw().nbytes for buffer in buffers]
        starts = list(accumulate((size + -size % _ALIGNMENT for size in sizes), initial=0))
        with tempfile.TemporaryFile() as file:
            for buffer, (start, end) in zip(buffers, pairwise(starts), strict=True):
                file.write(bytes(buffer.raw()).ljust(end - start))
            # An empty file cannot be mapped.
            file.write(b" ")
            file.flush()
            mapped = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
        yield from pickle.loads(rest, buffers=[mapped[at : at + size] for at, size in zip(starts, sizes, strict=False)])
