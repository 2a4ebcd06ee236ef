"""Threads, for work that Polars, Arrow, Numba and XGBoost do outside the interpreter's lock."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

# Threads that spin while they wait starve another run on the same cores. OpenMP reads this when XGBoost loads.
os.environ.setdefault("OMP_WAIT_POLICY", "passive")

T = TypeVar("T")
R = TypeVar("R")
_CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
# Each thread holds a partition in memory.
THREADS = min(_CORES, 4)
_this_thread = threading.local()


def own_cores() -> int:
    """The cores that this thread may keep busy: all, or its share of them within `in_parallel`."""
    return max(_CORES // THREADS, 1) if hasattr(_this_thread, "has_company") else _CORES


def read_ahead(items: Iterable[T]) -> Iterator[T]:
    """The same items, each made while the one before it is in use."""
    source = ([item] for item in items)
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, source, None)
        while held := coming.result():
            coming = pool.submit(next, source, None)
            yield held.pop()


def work_behind(work: Callable[[T], object], items: Iterable[T]) -> None:
    """`work` on each item in turn, while this thread makes the next."""
    with ThreadPoolExecutor(1) as pool:
        last: Future[object] = pool.submit(object)
        for item in items:
            last.result()
            last = pool.submit(work, item)
        last.result()


def in_parallel(work: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """`map` on a few threads. It runs little ahead, so an error or Ctrl-C stops it soon."""
    pending: deque[Future[R]] = deque()
    with ThreadPoolExecutor(THREADS, initializer=lambda: setattr(_this_thread, "has_company", True)) as pool:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > THREADS:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)
