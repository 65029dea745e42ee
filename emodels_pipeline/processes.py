"""Calling one function in several processes, which end when this one does, and taking the results in order."""

import multiprocessing
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from typing import Any, Generic, ParamSpec, TypeVar

from emodels_pipeline.errors import EmodelsError

P = ParamSpec("P")
T = TypeVar("T")
F = TypeVar("F", bound=Future[Any] | None)

_function: Callable[..., Any]


class Pool(Generic[P, T]):
    """Workers that are each handed the function once. If one dies, every call raises `BrokenProcessPool`.

    A forked worker shares the model's weights with its parent. That is safe only on Linux, and with no other thread.
    """

    def __init__(self, function: Callable[P, T], workers: int, fork: bool = sys.platform == "linux") -> None:
        others = set(multiprocessing.active_children())
        context = multiprocessing.get_context("fork" if fork else "spawn")
        self._executor = ProcessPoolExecutor(workers, context, _start, (function,))
        # It is the tasks that start the workers.
        for _ in range(workers):
            self._executor.submit(int)
        self._processes = set(multiprocessing.active_children()) - others

    def submit(self, *arguments: P.args, **options: P.kwargs) -> Future[T]:
        return self._executor.submit(_call, *arguments, **options)

    def kill(self) -> None:
        for process in self._processes:
            process.kill()
        self.close()

    def close(self) -> None:
        self._executor.shutdown(cancel_futures=True)


@contextmanager
def in_processes(function: Callable[P, T], workers: int) -> Iterator[Callable[P, Future[T]]]:
    """Yield a function that starts a call of `function`. Enter this before the input starts any thread."""
    pool = Pool(function, workers)
    try:
        yield pool.submit
    except BaseException as error:
        pool.kill()
        if isinstance(error, BrokenProcessPool):
            raise EmodelsError("A worker was killed, perhaps for lack of memory. Try with fewer workers.") from error
        raise
    pool.close()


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


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def _call(*arguments: object, **options: object) -> Any:
    return _function(*arguments, **options)


def _start(function: Callable[..., Any]) -> None:
    global _function
    _function = function
    # Ctrl-C is for the parent to deal with.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    # The workers already fill the cores. A library that is loaded later reads the variable.
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    if "torch" in sys.modules:
        sys.modules["torch"].set_num_threads(1)


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
