"""Time a command, and tell a run's own work from the framework's."""

import json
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


def dagster_run(system: str, project: Path, folder: Path) -> float:
    """The job `update`, on the store in `folder`."""
    from fish_assets.defs.instance import dagster_home

    (store := Store(folder)).create()
    (config := project / "run.yaml").write_text(
        json.dumps({"ops": {"bring_up_to_date": {"config": {"systems": [system]}}}})
    )
    job = ("-m", "fish_assets.definitions", "-a", "defs", "-j", "update", "--config", config)
    places = {"FISH_ASSETS_PROJECT": project, "FISH_ASSETS_STORE": store, "DAGSTER_HOME": dagster_home(store)}
    return timed("-m", "dagster", "job", "execute", *job, **places).seconds


def seconds_at_work(folder: Path) -> float:
    """The time in which some partition of a new store was being computed or written."""
    store, total, reached = Store(folder), 0.0, 0.0
    records = [record for asset in store.assets() for record in store.records(asset).values()]
    ends = [(record.created.timestamp(), record.measures["seconds"]) for record in records]
    for start, end in sorted((end - seconds, end) for end, seconds in ends):
        total, reached = total + max(end - max(start, reached), 0), max(reached, end)
    return total
