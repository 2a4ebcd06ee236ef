"""Progress of long work: a live line on a terminal, an occasional one in a log, and silence in a library call."""

import time
from collections.abc import Generator, Iterable, Iterator, Sized
from contextlib import contextmanager
from typing import TypeVar

from rich.console import Console
from rich.live import Live
from rich.spinner import Spinner
from rich.text import Text

T = TypeVar("T")
SECONDS_BETWEEN_LINES = 30

console = Console(stderr=True, quiet=True, highlight=False, markup=False, emoji=False, soft_wrap=True)
_doing: list[str] = []


class _Details:
    """For `--verbose`."""

    is_shown = False

    def print(self, text: str) -> None:
        if self.is_shown:
            console.print(text)


details = _Details()


@contextmanager
def status(what: str) -> Iterator[None]:
    """Names the work at hand on the terminal's last line, after any that it is a part of."""
    is_first, spinner = not _doing, Spinner("dots")

    def line() -> Spinner:
        spinner.update(text=Text(": ".join(_doing), no_wrap=True))
        return spinner

    _doing.append(what)
    try:
        if is_first and console.is_terminal and not console.quiet:
            with Live(console=console, transient=True, get_renderable=line):
                yield
        else:
            yield
    finally:
        _doing.pop()


def _time_left(seconds: float, done: int, total: int) -> str:
    minutes = seconds / done * (total - done) / 60
    return f", up to {minutes:.0f} min left" if minutes >= 1 else ""


def track(items: Iterable[T], what: str) -> Generator[T, None, None]:
    total = len(items) if isinstance(items, Sized) else None
    started = last_line = time.monotonic()
    place = len(_doing) - 1
    before = _doing[place] if _doing else ""
    for done, item in enumerate(items, start=1):
        yield item
        text = f"{what}: {done}" + (
            f" of {total}{_time_left(time.monotonic() - started, done, total)}" if total else ""
        )
        if console.is_terminal and 0 <= place < len(_doing):
            _doing[place] = text if before == what else f"{before}: {text}"
        elif time.monotonic() - last_line > SECONDS_BETWEEN_LINES:
            console.print(f"    {text}")
            last_line = time.monotonic()
