"""Keeping several downloads going while their results are taken in order."""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future
from typing import Any, TypeVar

from emodels_pipeline.errors import EmodelsError

T = TypeVar("T")
F = TypeVar("F", bound=Future[Any] | None)


def ahead(started: Iterable[tuple[T, F]], count: int) -> Iterator[tuple[T, F]]:
    """Draw up to `count` entries before their turn, which starts their work, but hold back none that is ready."""
    waiting: deque[tuple[T, F]] = deque()
    try:
        for entry in started:
            waiting.append(entry)
            while waiting and (len(waiting) >= count or waiting[0][1] is None or waiting[0][1].done()):
                yield waiting.popleft()
    except EmodelsError:
        # The input has failed, but what it had listed is still good.
        yield from waiting
        raise
    yield from waiting


def ready(value: T) -> Future[T]:
    """Return the future of something that needs no work."""
    future: Future[T] = Future()
    future.set_result(value)
    return future
