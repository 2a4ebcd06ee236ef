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
from itertools import islice
from typing import TYPE_CHECKING, TypeVar

import polars as pl

from fish_assets.errors import UserError
from fish_assets.threads import THREADS

if TYPE_CHECKING:
    from loky import ProcessPoolExecutor

R = TypeVar("R")
Work = Callable[[Sequence[str]], Iterator[R]]
LEAST_KEYS = 150
"""Starting the helpers costs about as much as this many small partitions."""
_KEYS_IN_A_ROW, _IDLE_SECONDS = 16, 20
_prepared: dict[str, Work] = {}


def _set_up() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent
    gc.set_threshold(100_000)


def _set_libraries_aside() -> None:
    """Loky collects garbage every second. Searching the libraries' objects each time would take a fifth of it."""
    gc.collect()
    gc.freeze()


def _load(modules: Sequence[str]) -> None:
    for module in modules:
        import_module(module)
    _set_libraries_aside()


def _work_through(job: str, prepare: Callable[[], Work[R]], keys: Sequence[str]) -> tuple[list[R], Exception | None]:
    """What was done, and the error that stopped it, if one did."""
    done: list[R] = []
    try:
        if job not in _prepared:
            _prepared.clear()
            _set_libraries_aside()
            _prepared[job] = prepare()
        done.extend(_prepared[job](keys))
    except Exception as error:
        if not isinstance(error, UserError):
            error.add_note(traceback.format_exc())  # its own traceback stays behind in this process
        return done, error
    return done, None


def _pool() -> "ProcessPoolExecutor":
    from loky import get_reusable_executor
    from loky.backend.context import ctx_loky  # by name, joblib's copy of loky would be taken

    environment = {**os.environ, "POLARS_MAX_THREADS": str(max(pl.thread_pool_size() // THREADS, 1))}
    return get_reusable_executor(THREADS, ctx_loky, timeout=_IDLE_SECONDS, initializer=_set_up, env=environment)


def start_early(*modules: str) -> None:
    """So that they load their libraries while this process does something else."""
    for _ in range(THREADS):
        _pool().submit(_load, modules)


def in_helpers(prepare: Callable[[], Work[R]], keys: Sequence[str]) -> Iterator[R]:
    """`prepare()(keys)`, with `prepare` called once in each helper. Helpers that stay idle end by themselves."""
    pool = _pool()
    job, firsts = uuid.uuid4().hex, range(0, len(keys), _KEYS_IN_A_ROW)
    submitted = (pool.submit(_work_through, job, prepare, keys[first : first + _KEYS_IN_A_ROW]) for first in firsts)
    # Far enough ahead that they go on while their results are published.
    pending: deque[Future] = deque(islice(submitted, 16 * THREADS))
    try:
        while pending:
            done, error = pending[0].result()
            pending.popleft()
            yield from done
            if error:
                raise error
            pending.extend(islice(submitted, 1))
    finally:
        if pending:
            pool.shutdown(kill_workers=True)
