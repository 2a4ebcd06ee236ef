"""Simulated inputs of each system in three sizes. They are for timing, and say nothing about accuracy."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import xarray as xr

from fish_assets.periods import shift, span
from fish_assets.tracks.simulate import simulate_fleet
from fish_assets.weight.simulate import simulate_fish

SIZES = {"small": 1, "usual": 6, "tenfold": 60}
"""As multiples of the small input."""


def _catch(folder: Path, size: int, system: str) -> str:
    """72 months of 40 cells, or 288 months of ten cells for each of `size`. With 60, that is much like the albacore."""
    random, months = np.random.default_rng(0), span("2018-01" if size == 1 else "2000-01", "2023-12")
    rows, columns = {1: (5, 8), 6: (6, 10), 10: (10, 10), 60: (15, 40)}[size]
    lat, lon = np.arange(rows) * 5 - 57.5, np.arange(columns) * 5 + 102.5
    sst = 30 - abs(lat[:, None]) / 2.5 + random.normal(0, 1, (len(months), rows, columns))
    axes = {"time": np.array(months, "datetime64[s]"), "lat": lat, "lon": lon}
    field = xr.DataArray(sst, axes, name="sst", attrs={"units": "degC"})
    field.to_netcdf(folder / "sst.nc")
    cells = field.to_dataframe().reset_index().rename(columns={"time": "month"})
    fish = random.poisson(2000 * np.exp(-(((cells.pop("sst") - 14) / 6) ** 2) + random.normal(0, 0.3, len(cells))))
    cells.assign(hooks=200_000, catch_n=fish).to_csv(folder / "input.csv", index=False)
    box = f"{{ west = 100, east = {100 + 5 * columns}, south = -60, north = {5 * rows - 60} }}"
    return f'[catch]\nfiles = "input.csv"\n[ocean.sst]\nfiles = "sst.nc"\n[{system}]\nbox = {box}\n'


def _fleet(folder: Path, size: int) -> str:
    """The demo's 48 boats for 24 days, `size` times over."""
    fleet = pl.from_pandas(simulate_fleet().drop(columns=["fishing", "in_port"]))
    with (folder / "input.csv").open("wb") as stream:
        for copy in range(size):
            north, east = (0.004 * steps for steps in divmod(copy, 8))  # or the copies would be ids of one boat
            moved = fleet.with_columns(pl.col("vessel_id") + f"-{copy}", pl.col("lat") + north, pl.col("lon") + east)
            moved.write_csv(stream, include_header=not copy, float_precision=4, datetime_format="%Y-%m-%d %H:%M:%S")
    return '[tracks]\nfiles = "input.csv"\n'


def _effort(folder: Path, size: int) -> str:
    """30 days of a 60 by 60 grid, `size` times over."""
    random, (rows, columns) = np.random.default_rng(0), np.indices((60, 60))
    days = []
    for place in range(30 * size):
        patch = np.exp(-((rows - 30) ** 2 + (columns - 30 - 12 * np.sin(place / 9)) ** 2) / 150)
        hours = (patch * random.gamma(2, 10, patch.shape)).round(1)
        cells = {"lat": 25.05 + rows.ravel() / 10, "lon": 123.05 + columns.ravel() / 10, "fishing_hours": hours.ravel()}
        days.append(pl.DataFrame(cells | {"date": shift("2019-01-01", place)}).filter(pl.col("fishing_hours") > 1))
    pl.concat(days).write_csv(folder / "input.csv", float_precision=2)
    box = "{ west = 123, east = 129, south = 25, north = 31 }"
    return f'[effort]\nfiles = "input.csv"\ncells_per_degree = 10\nbox = {box}\n'


def _farm(folder: Path, size: int) -> str:
    """50 weighed fish and 8,000 measured ones, `size` times over."""
    random = np.random.default_rng(0)
    camera = [simulate_fish(random, 2000 * size, later).drop(columns="体重(g)") for later in range(1, 5)]
    fish = pd.concat([simulate_fish(random, 50 * size, 0), *camera])
    fish.set_axis(["date", "pen", "length_mm", "width_mm", "weight_g"], axis=1).to_csv(
        folder / "input.csv", index=False
    )
    return '[fish]\nfiles = "input.csv"\n[weight]\n'


WRITERS: dict[str, Callable[[Path, int], str]] = {
    "grounds": lambda folder, size: _catch(folder, size, "grounds") + "models = []\n",
    "habitat": lambda folder, size: _catch(folder, size, "habitat") + 'factors = ["sst", "lat", "lon"]\n',
    "voyages": _fleet,
    "gear": lambda folder, size: _fleet(folder, size) + "[gear]\nmodels = []\n",
    "effort": lambda folder, size: _effort(folder, size) + "models = []\n",
    "weight": lambda folder, size: _farm(folder, size) + "models = []\n",
}


def write_project(system: str, size: int, folder: Path) -> None:
    """Without the papers' models, which have benchmarks of their own."""
    folder.mkdir(parents=True)
    tables = WRITERS[system](folder, size)
    (folder / "fish.toml").write_text(f"simulated = true\n[automation]\nsettle_seconds = 0\n{tables}")
