"""Progress of long work: a bar on a terminal, an occasional line in a log, and silence in a library call."""

import time
from collections.abc import Generator, Iterable, Sized
from typing import TypeVar

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

T = TypeVar("T")
SECONDS_BETWEEN_LINES = 15

console = Console(stderr=True, quiet=True, highlight=False, markup=False, emoji=False, soft_wrap=True)


def track(items: Iterable[T], what: str) -> Generator[T, None, None]:
    total = len(items) if isinstance(items, Sized) else None
    if console.is_terminal and not console.quiet:
        with Progress(
            *Progress.get_default_columns()[:2], MofNCompleteColumn(), console=console, transient=True
        ) as bar:
            yield from bar.track(items, total=total, description=what.replace("[", r"\["))
        return
    last_line = time.monotonic()
    for done, item in enumerate(items, start=1):
        yield item
        if time.monotonic() - last_line > SECONDS_BETWEEN_LINES:
            console.print(f"    {what}: {done}" + (f" of {total}" if total else ""))
            last_line = time.monotonic()
