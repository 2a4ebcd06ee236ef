"""Voyages at fleet scale, on a real fleet's tracks repeated under new ids and dates.

python -m benchmarks.tracks scale BEIDOU.parquet FOLDER COPIES    `run` against Polars; memory; one new day
python -m benchmarks.tracks peer BEIDOU.parquet                   cleaning against MovingPandas (install it first)
"""

import sys
import time
from datetime import timedelta
from pathlib import Path
from statistics import median

import polars as pl

from benchmarks.timing import Timed, timed
from fish_assets.store import Store
from fish_assets.tables.reading import Reading
from fish_assets.tracks.reader import read_tracks
from fish_assets.tracks.settings import TrackSource

PROJECT = '[tracks]\nfiles = ["{}"]\n[effort]\nbox = {{ west = 116, east = 123, south = 22, north = 28 }}\n'
FLOOR = """
import polars as pl, sys
pl.read_csv(sys.argv[1], try_parse_dates=True).sort("vessel_id", "time").write_parquet(sys.argv[2])
"""
SEASON, NEW_DAYS = timedelta(days=56), 3
LAYOUT = {"datetime_format": "%Y-%m-%d %H:%M:%S"}


def real_fixes(path: str) -> pl.DataFrame:
    return pl.concat(read_tracks([Path(path)], Reading("tracks"), TrackSource(year=2019))).drop("label")


def another_fleet(fixes: pl.DataFrame, copy: int) -> pl.DataFrame:
    """It sails 700 m from the copy before it, or the two would be one fleet with two ids for each boat."""
    north = (pl.col("lat") + copy // 2 * 0.0063).round(5)
    return fixes.with_columns(pl.col("vessel_id").cast(pl.String) + f"-{copy}", north)


def write_inputs(source: str, folder: str, copies: str) -> None:
    """Every other copy is in the following season, so both the fleet and the period grow."""
    fixes = real_fixes(source)
    with (Path(folder) / "history.csv").open("wb") as stream:
        for copy in range(int(copies)):
            moved = another_fleet(fixes, copy).with_columns(pl.col("time") + copy % 2 * SEASON)
            moved.write_csv(stream, include_header=not copy, **LAYOUT)
    day = fixes.filter(pl.col("time").dt.date() == pl.date(2019, 10, 22))
    day = day.with_columns(pl.col("time") + timedelta(days=6) + (int(copies) > 1) * SEASON)
    fleets = [another_fleet(day, copy) for copy in range(0, int(copies), 2)]
    pl.concat(fleets).write_csv(Path(folder) / "day.txt", **LAYOUT)


def scale(source: str, name: str, copies: str) -> None:
    folder = Path(name)
    folder.mkdir(parents=True)
    timed(
        "-m", "benchmarks.tracks", "write", source, folder, copies
    )  # apart, since a child's peak memory starts at its parent's
    (folder / "fish.toml").write_text(PROJECT.format("*.csv"))
    (folder / "day.toml").write_text(PROJECT.format("day.txt"))

    def run(project: str, store: str) -> Timed:
        return timed("-m", "fish_assets", "run", folder / project, "voyages", "--store", folder / store)

    run("day.toml", "warm-up")  # compiles the kernels
    floor, floor_memory, _ = timed("-c", FLOOR, folder / "history.csv", folder / "floor.parquet")
    ours, memory, _ = run("fish.toml", "store")
    print(f"Polars {floor:.1f} s, {floor_memory:.1f} GB; run {ours:.1f} s, {memory:.1f} GB; ratio {ours / floor:.1f}")
    store = Store(folder / "store")
    seconds = {name: sum(one.measures["seconds"] for one in store.records(name).values()) for name in store.assets()}
    events = sum(seconds[name] for name in ("daily_events", "vessel_events", "vessel_cases"))
    print(f"events and cases add {events / (sum(seconds.values()) - events):.0%} to the time at work")
    day, pairs = pl.read_csv(folder / "day.txt", try_parse_dates=True), []
    for later in range(NEW_DAYS):
        alone = run("day.toml", f"empty-{later}").seconds
        day.with_columns(pl.col("time") + timedelta(days=later)).write_csv(folder / f"day-{later}.csv", **LAYOUT)
        pairs.append((alone, run("fish.toml", "store").seconds))
    alone, on_top = map(median, zip(*pairs, strict=True))
    print(
        f"one day: {alone:.1f} s on an empty store, {on_top:.1f} s on the history, {on_top / alone:.2f} times as long"
    )


def peer(source: str) -> None:
    import movingpandas

    from fish_assets.tracks import cleaning
    from fish_assets.voyages import trips
    from fish_assets.voyages.ports import Harbours

    fixes = real_fixes(source).head(200_000).with_columns(speed_kn=pl.lit(None, pl.Float32))
    table = fixes.with_columns(
        pl.col("vessel_id").cast(pl.String), pl.col("time").dt.replace_time_zone(None)
    ).to_pandas()

    def ours() -> int:
        clean = cleaning.clean(cleaning.merge_duplicates(fixes))[0].with_columns(in_port=False)
        return trips.stretches(clean, Harbours(replace=True)).height

    def theirs() -> int:
        tracks = movingpandas.TrajectoryCollection(table, "vessel_id", t="time", x="lon", y="lat")
        tracks.add_speed(overwrite=True, units=("nm", "h"))
        tracks = movingpandas.OutlierCleaner(tracks).clean(v_max=30, units=("nm", "h"))
        return len(movingpandas.ObservationGapSplitter(tracks).split(gap=timedelta(hours=8)))

    ours()  # loads the kernels
    rates = []
    for work in (ours, theirs):
        started = time.perf_counter()
        pieces = work()
        rates.append(fixes.height / (time.perf_counter() - started))
        print(f"{work.__name__}: {rates[-1]:,.0f} fixes a second, {pieces} pieces")
    print(f"{rates[0] / rates[1]:.0f} times faster")


if __name__ == "__main__":
    {"scale": scale, "peer": peer, "write": write_inputs}[sys.argv[1]](*sys.argv[2:])
