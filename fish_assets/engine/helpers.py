"""Helper processes, for a long range of partitions. Small ones hold the interpreter's lock, so threads do not help."""

import gc
import os
import signal
import traceback
import uuid
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from importlib import import_module
from typing import TYPE_CHECKING, TypeVar

import polars as pl

from fish_assets.errors import UserError
from fish_assets.memory import keep_freed_memory
from fish_assets.threads import THREADS

if TYPE_CHECKING:
    from loky import ProcessPoolExecutor

R = TypeVar("R")
Work = Callable[[Sequence[str]], Iterator[R]]
LEAST_KEYS = 150
"""Starting the helpers costs about as much as this many small partitions."""
_KEYS_IN_A_ROW, _ROWS_AHEAD, _IDLE_SECONDS = 16, 5, 20
_prepared: dict[str, Work] = {}


def _set_up() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent
    gc.set_threshold(100_000)
    keep_freed_memory()


def _set_libraries_aside() -> None:
    """Loky collects garbage every second. Searching the libraries' objects each time would take a fifth of it."""
    gc.collect()
    gc.freeze()


def _load(modules: Sequence[str]) -> None:
    for module in modules:
        import_module(module)
    _set_libraries_aside()


def _attempt(work: Work[R], keys: Sequence[str]) -> tuple[list[R], Exception | None]:
    """What was done, and the error that stopped it, if one did."""
    done: list[R] = []
    try:
        done.extend(work(keys))
    except Exception as error:
        return done, error
    return done, None


def _in_a_helper(job: str, prepare: Callable[[], Work[R]], keys: Sequence[str]) -> tuple[list[R], Exception | None]:
    if job not in _prepared:
        _prepared.clear()
        _set_libraries_aside()
        _prepared[job] = prepare()
    done, error = _attempt(_prepared[job], keys)
    if error and not isinstance(error, UserError):
        error.add_note("".join(traceback.format_exception(error)))  # its own traceback stays behind in this process
    return done, error


def _pool() -> "ProcessPoolExecutor":
    from loky import get_reusable_executor
    from loky.backend.context import ctx_loky  # by name, joblib's copy of loky would be taken

    environment = {**os.environ, "POLARS_MAX_THREADS": str(max(pl.thread_pool_size() // THREADS, 1))}
    return get_reusable_executor(THREADS - 1, ctx_loky, timeout=_IDLE_SECONDS, initializer=_set_up, env=environment)


def start_early(*modules: str) -> None:
    """So that they load their libraries while this process does something else."""
    for _ in range(THREADS - 1):
        _pool().submit(_load, modules)


def with_helpers(work: Work[R], prepare: Callable[[], Work[R]], keys: Sequence[str]) -> Iterator[R]:
    """`work(keys)`, shared with helpers that each get their `work` from `prepare`. Idle ones end by themselves."""
    pool, job = _pool(), uuid.uuid4().hex
    rows = deque(keys[first : first + _KEYS_IN_A_ROW] for first in range(0, len(keys), _KEYS_IN_A_ROW))
    pending: deque[Future] = deque()

    def next_row() -> tuple[list[R], Exception | None]:
        while rows:
            # Enough that the helpers go on while results are published, but never more than their share of the rest.
            if sum(not row.done() for row in pending) < min(_ROWS_AHEAD, len(rows)) * (THREADS - 1):
                pending.append(pool.submit(_in_a_helper, job, prepare, rows.popleft()))
            elif pending[0].done():
                break
            else:
                own: Future = Future()
                own.set_result(_attempt(work, rows.popleft()))
                pending.append(own)
        return pending[0].result()

    try:
        while rows or pending:
            try:
                done, error = next_row()
            except BaseException:  # after Ctrl-C, the rows that are ready are still published
                yield from (one for row in pending if row.done() and not row.exception() for one in row.result()[0])
                raise
            pending.popleft()
            yield from done
            if error:
                raise error
    finally:
        if pending:
            pool.shutdown(kill_workers=True)
