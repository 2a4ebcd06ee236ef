"""The same work in other shapes: spread over many days, beside another run, and on top of a long history.

python -m benchmarks.shapes days                  the same fixes over 365 days, against 5
python -m benchmarks.shapes together [SYSTEM...]  two runs at once, against one alone
python -m benchmarks.shapes history               one new day on three years, against one on 40 days
python -m benchmarks.shapes demo                  the demo's first report, and its last
"""

import subprocess
import sys
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from benchmarks.inputs import WRITERS, write_project
from benchmarks.timing import timed
from fish_assets.tracks.simulate import simulate_fleet

TRACKS = '[tracks]\nfiles = "*.csv"\n'
DAILY_SYSTEMS = """
[automation]
settle_seconds = 0
[gear]
models = []
[effort]
models = []
box = { west = 121, east = 123.5, south = 27.25, north = 29.5 }
"""
SCHEDULED = """
import gc, sys
from fish_assets.defs import automation, runner
from fish_assets.project import load_project
from fish_assets.store import store_for
gc.set_threshold(100_000)
project = load_project(sys.argv[1])
runner.run(project, store_for(sys.argv[1]), request=automation.scheduled(project))
"""


def run(project: Path, *options: object) -> float:
    return timed("-m", "fish_assets", "run", project, *options).seconds


def five_days(copies: int, days_apart: int, boats: Sequence[int] = (1, 2, 3)) -> pl.DataFrame:
    """Those of some simulated boats, again and again under new ids."""
    fleet = pl.from_pandas(simulate_fleet()[["vessel_id", "time", "lat", "lon", "speed", "gear"]])
    time_of_fix = pl.col("time")
    ids = [f"SIM{number:03}" for number in boats]
    own = fleet.filter(pl.col("vessel_id").is_in(ids), time_of_fix < time_of_fix.min() + timedelta(days=5))
    return pl.concat(
        own.with_columns(
            pl.col("vessel_id") + f"-{copy}",
            time_of_fix + timedelta(days=copy * days_apart),
            pl.col("lat") + copy % 73 / 99,
        )
        for copy in range(copies)
    )


def project_of(fixes: pl.DataFrame, folder: Path, tables: str = TRACKS) -> Path:
    folder.mkdir()
    fixes.write_csv(folder / "fixes.csv")
    (folder / "fish.toml").write_text(tables)
    return folder


def days(scratch: Path) -> None:
    short, long = (run(project_of(five_days(73, apart), scratch / str(apart))) for apart in (0, 5))
    files = sum(1 for _ in (scratch / "5/store").rglob("*"))
    print(f"5 days {short:.0f} s; 365 days {long:.0f} s, {long / short:.1f} times as long; {files:,} files and folders")


def together(scratch: Path, *systems: str) -> None:
    for system in systems or WRITERS:
        write_project(system, 1, project := scratch / system)
        alone, started = run(project, system), time.perf_counter()
        with ThreadPoolExecutor() as pool:
            for one in [pool.submit(run, project, system, "--store", project / name) for name in "ab"]:
                one.result()
        both = time.perf_counter() - started
        print(f"{system}: alone {alone:.0f} s, two at once {both:.0f} s, {both / alone:.2f} times as long", flush=True)


def history(scratch: Path) -> None:
    """As the schedule runs it, on a day without a refit."""
    seconds = []
    for copies in (8, 218):
        fixes = five_days(copies, 5, boats=range(1, 49, 4))
        is_new = pl.col("time").dt.date() == pl.col("time").max().dt.date()
        run(project := project_of(fixes.remove(is_new), scratch / str(copies), TRACKS + DAILY_SYSTEMS))
        fixes.filter(is_new).write_csv(project / "new.csv")
        seconds.append(timed("-c", SCHEDULED, project).seconds)
    month, years = seconds
    print(f"on 40 days {month:.1f} s; on three years {years:.1f} s, {years / month:.2f} times as long")


def demo(scratch: Path) -> None:
    started, results = time.perf_counter(), scratch / "demo/store/results"
    with subprocess.Popen([sys.executable, "-m", "fish_assets", "demo", scratch / "demo"]) as process:
        for what, file in (("first report", "report.html"), ("last system's results", "weight")):
            while process.poll() is None and not (results / file).exists():
                time.sleep(0.2)
            print(f"{what}: {time.perf_counter() - started:.0f} s", flush=True)
    print(f"with the papers' networks: {time.perf_counter() - started:.0f} s")


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        {one.__name__: one for one in (days, together, history, demo)}[sys.argv[1]](Path(folder), *sys.argv[2:])
