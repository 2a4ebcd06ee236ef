"""Time a command, and tell a run's own work from the framework's."""

import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryFile
from typing import NamedTuple

from fish_assets.store import Store


class Timed(NamedTuple):
    seconds: float
    gigabytes: float
    printed: str


def timed(*arguments: object, **environment: object) -> Timed:
    """A Python command. Its peak memory is at least that of this process, which should therefore hold no data."""
    command, variables = [sys.executable, *map(str, arguments)], {name: str(own) for name, own in environment.items()}
    with TemporaryFile("w+") as output:
        started = time.perf_counter()
        process = subprocess.Popen(command, stdout=output, stderr=output, env=os.environ | variables)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        output.seek(0)
        printed = output.read()
    if status:
        sys.exit(f"{' '.join(command)} failed:\n{printed[-2000:]}")
    return Timed(seconds, usage.ru_maxrss / 1e6, printed)


def seconds_at_work(folder: Path) -> float:
    """The time in which some partition of a new store was being computed or written."""
    store, total, reached = Store(folder), 0.0, 0.0
    records = [record for asset in store.assets() for record in store.records(asset).values()]
    ends = [(record.created.timestamp(), record.measures["seconds"]) for record in records]
    for start, end in sorted((end - seconds, end) for end, seconds in ends):
        total, reached = total + max(end - max(start, reached), 0), max(reached, end)
    return total
