"""The framework's overhead in a two-year daily backfill: one range run, against one run for each day.

python benchmarks/backfill.py FOLDER
"""

import sys
import time
from collections.abc import Callable
from pathlib import Path

import dagster as dg
import polars as pl

from fish_assets.defs.instance import open_instance
from fish_assets.defs.runner import materialize
from fish_assets.effort.assets.rasters import effort_cells
from fish_assets.engine.scope import Scope
from fish_assets.periods import span
from fish_assets.project import load_project
from fish_assets.store import Store
from fish_assets.store.records import UNPARTITIONED
from fish_assets.tracks.assets import effort_files

DAYS = span("2021-01-01", "2022-12-31")
PROJECT = (
    '[effort]\nfiles = "effort.csv"\ncells_per_degree = 10\nbox = { west = 120, east = 121, south = 25, north = 26 }'
)


def wall_time(folder: Path, name: str, split: Callable[[list[str]], list[list[str]]]) -> float:
    project, store = load_project(folder), Store(folder / name)
    with open_instance(store) as instance:
        materialize(effort_files, [UNPARTITIONED], Scope(project, store), instance)
        scope, started = Scope(project, store), time.perf_counter()
        for days in split(DAYS):
            materialize(effort_cells, days, scope, instance)
        seconds, key = time.perf_counter() - started, dg.AssetKey(effort_cells.name)
        checks = instance.event_log_storage.get_asset_check_partition_info([dg.AssetCheckKey(key, "valid")])
        passed = {one.partition_key for one in checks if one.latest_execution_status.value == "SUCCEEDED"}
        events = {day: instance.get_latest_data_version_record(key, partition_key=day) for day in DAYS}
    records = store.records(effort_cells.name)
    shown = [events[day].asset_materialization.tags["dagster/data_version"] == records[day].version for day in passed]
    print(f"{name}: {seconds:.1f} s; Dagster shows the check and version of {sum(shown)} of {len(DAYS)} days")
    return seconds


def bare(folder: Path) -> float:
    from fish_assets.engine.step import Step
    from fish_assets.store.formats import write_payload

    scope, started = Scope(load_project(folder), Store(folder / "range")), time.perf_counter()
    for day in DAYS:
        write_payload(effort_cells.compute(Step(effort_cells, day, scope, str)).data, folder / "day.parquet")
    return time.perf_counter() - started


if __name__ == "__main__":
    (folder := Path(sys.argv[1])).mkdir(parents=True)
    cells = pl.DataFrame({"lat": [25.05, 25.15], "lon": 120.05, "fishing_hours": 3.0})
    pl.DataFrame({"date": DAYS}).join(cells, how="cross").write_csv(folder / "effort.csv")
    (folder / "fish.toml").write_text(PROJECT)
    ranged, each = (
        wall_time(folder, "range", lambda days: [days]),
        wall_time(folder, "each", lambda days: [[day] for day in days]),
    )
    work = bare(folder)
    print(f"work alone: {work:.1f} s; the overheads are as 1 to {(each - work) / (ranged - work):.1f}")
