"""Tiny inputs, so that a test reads as a few rows."""

import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import xarray as xr

from fish_assets.catch.merging import each_set_once, to_cells
from fish_assets.catch.reader import read_catch
from fish_assets.catch.settings import CatchSource
from fish_assets.defs.runner import run
from fish_assets.effort.history import History
from fish_assets.engine.scope import Request
from fish_assets.periods import shift, span, today
from fish_assets.project import load_project
from fish_assets.store import store_for
from fish_assets.tables.reading import Reading
from fish_assets.tracks.reader import FIX_TYPES

SHARED = Path(__file__).parents[2] / "shared"
THIS_MONTH = today()[:7]


def write(path, text, encoding="utf-8"):
    path.write_bytes(text.encode(encoding))
    return path


def catch_of(*paths, **settings):
    """The merged catch of some files, and the account of reading them."""
    source, reading = CatchSource(**settings), Reading("catch")
    files = [pl.concat(lines) for path in paths if (lines := list(read_catch(path, reading, source)))]
    if not files:
        return None, reading
    sets, _ = each_set_once(files, source.cell_degrees, source.overlap, reading)
    return to_cells(sets, source.cell_degrees, source.species), reading


def plain_catch(first="2018-01", last="2020-12", seed=0):
    """Twelve cells across the antimeridian, richer to the south, in every month."""
    cells = pd.MultiIndex.from_product(
        [span(first, last), [-22.5, -17.5, -12.5], [172.5, 177.5, -177.5, -172.5]], names=["month", "lat", "lon"]
    ).to_frame(index=False)
    noise = np.random.default_rng(seed).lognormal(0, 0.3, len(cells))
    return cells.assign(hooks=200_000, catch_n=np.round(-100 * cells["lat"] * noise).astype(int))


def sst_field(first="2018-01", last="2020-12", seed=0):
    time, lat, lon = np.array(span(first, last), "datetime64[s]"), np.arange(-30, -4, 5.0), np.arange(165, 196, 5.0)
    values = 30 + 0.3 * lat[:, None] + np.random.default_rng(seed).normal(0, 0.5, (len(time), len(lat), len(lon)))
    return xr.Dataset(
        {"sst": (("time", "lat", "lon"), values, {"units": "degC"})}, {"time": time, "lat": lat, "lon": lon}
    )


@dataclass
class SmallProject:
    folder: Path

    TEXT = """
[catch]
files = ["catch/*.csv"]

[ocean.sst]
files = ["sst.nc"]

[grounds]
box = { west = 170, east = -170, south = -25, north = -10 }
test_from = "2020-01"
test_to = "2020-06"
models = ["naive_bayes"]
"""

    @property
    def file(self):
        return self.folder / "fish.toml"

    @property
    def store(self):
        return store_for(self.file)

    def write(self):
        (self.folder / "catch").mkdir()
        self.save_catch(plain_catch())
        sst_field().to_netcdf(self.folder / "sst.nc")
        self.file.write_text(self.TEXT)

    def save_catch(self, table, name="all.csv"):
        table.to_csv(self.folder / "catch" / name, index=False)

    def edit(self, old, new):
        assert old in self.file.read_text()
        self.file.write_text(self.file.read_text().replace(old, new))

    def run(self, **dates):
        return run(load_project(self.file), self.store, request=Request(**dates))

    def result(self, name):
        return pd.read_csv(self.store.results / "grounds" / name)


XIAMEN, OPEN_SEA = (24.45, 118.07), (23.5, 118.5)


def fixes(rows, vessel="A", start="2021-03-01", gear="trawl", **columns):
    """Fixes from (hours after `start`, lat, lon) or (hours, lat, lon, knots), as the reader would give them."""
    table = pd.DataFrame([(*row, None)[:4] for row in rows], columns=["hours", "lat", "lon", "speed_kn"], dtype=float)
    time = pd.Timestamp(start, tz="UTC") + pd.to_timedelta((table.pop("hours") * 3600).round(), "s")
    blank = {"course_deg": None, "label": None}
    frame = pl.from_pandas(table.assign(time=time, vessel_id=vessel, gear=gear, **blank | columns))
    return frame.select(*FIX_TYPES).cast(FIX_TYPES)


def sail(*waypoints, step_hours=1 / 6):
    """Rows for `fixes`, evenly timed along (hours, (lat, lon)) waypoints."""
    hours, places = zip(*waypoints, strict=True)
    times = np.arange(hours[0], hours[-1] + 1e-9, step_hours)
    return list(zip(times, *(np.interp(times, hours, axis) for axis in zip(*places, strict=True)), strict=True))


def effort_maps(days, seed=0):
    """Two gears' hours on 10 x 12 cells from 1 January 2021: a patch that wanders slowly, and noise."""
    random, (rows, columns) = np.random.default_rng(seed), np.indices((10, 12))
    maps = {}
    for place in range(days):
        patch = np.exp(-((rows - 5) ** 2 + (columns - 6 - 2 * np.sin(place / 5)) ** 2) / 10)
        maps[shift("2021-01-01", place)] = (patch * random.gamma(8, [[[5]], [[2]]], (2, 10, 12))).astype("f4")
    return maps


def effort_history(maps, **options):
    return History(list(maps), maps.__getitem__, **{"sea": np.ones((10, 12), bool)} | options)


def eventually(condition, seconds=900, pause=0.5):
    """The limit only ends a hang: a daemon on a busy machine takes minutes."""
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(pause)
    return found
