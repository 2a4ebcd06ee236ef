"""The effort forecast, through `run`."""

import json

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from fish_assets.defs.runner import run
from fish_assets.effort.forecast import as_cells
from fish_assets.engine.scope import Request
from fish_assets.geo.box import Box
from fish_assets.geo.grid import Grid
from fish_assets.project import load_project
from fish_assets.store import store_for
from tests.helpers import effort_maps, write

pytestmark = pytest.mark.slow

PROJECT = """
[effort]
files = "effort/*.csv"
box = { west = 179.4, east = -179.4, south = 0, north = 1 }
cells_per_degree = 10
models = []
[automation]
[ocean.sst]
files = "sst.nc"
[ocean.wind]
files = "wind.nc"
"""
GRID = Grid(Box(west=179.4, east=-179.4, south=0, north=1), 0.1)


def save(folder, maps):
    for day, hours in maps.items():
        cells = as_cells({"fishing_hours": hours}, ["pots", "trawl"], GRID).to_pandas()
        cells.assign(date=day).to_csv(folder / f"effort/{day}.csv", index=False)


def test_a_forecast_is_issued_kept_verified_and_warned_of_when_it_falls_behind(tmp_path):
    (tmp_path / "effort").mkdir()
    maps = effort_maps(24)
    save(tmp_path, {day: hours for day, hours in maps.items() if day != "2021-01-07"})
    axes, grid = ("time", "lat", "lon"), {"lat": [-1.0, 2.0], "lon": [179.0, 181.0]}
    months, days = pd.date_range("2020-12", periods=2, freq="MS"), pd.date_range("2021-01-01", periods=30)
    sst = np.array([20.0, 30.0])[:, None, None] + np.array([[0, 2], [0, 2]])
    xr.Dataset({"sst": (axes, sst)}, grid | {"time": months}).to_netcdf(tmp_path / "sst.nc")
    wind = {
        name: (axes, np.full((30, 2, 2), speed), {"units": "m s**-1"}) for name, speed in (("u10", -3.0), ("v10", 4.0))
    }
    xr.Dataset(wind, grid | {"time": days}).to_netcdf(tmp_path / "wind.nc")
    project, store = load_project(write(tmp_path / "fish.toml", PROJECT)), store_for(tmp_path)
    run(project, store)

    ocean = store.cube("ocean_daily").sel(time="2021-01-20").load()
    assert ocean["value"].shape == (2, 11, 13) and ocean["flag"].values.tolist() == [1, 0]
    np.testing.assert_allclose(ocean["value"][:, 0, 0], [20.4, 5], rtol=1e-5)  # December's SST, as January is not over
    issued = pd.read_csv(store.results / "effort/forecast.csv")
    assert issued.groupby("lead")["date"].first().tolist() == [f"2021-01-{day}" for day in range(25, 32)]
    assert set(issued["model"]) != {"persistence"} and not store.records("effort_verification")

    save(tmp_path, {"2021-01-25": maps["2021-01-24"]})  # which persistence gets exactly right
    made = run(project, store)
    assert made["effort_forecast"] == ["2021-01-26"] and len(store.records("effort_forecast")) == 2
    card = json.loads(store.file(store.records("effort_model")["2021-01-26"], "card.json").read_bytes())
    assert card["challenge"]["champion"].startswith("2021-01-25") and card["challenge"]["cases"] == 1
    verified = pd.read_csv(store.results / "effort/verification.csv").set_index("gear").loc["trawl"]
    tomorrow = issued.query("lead == 1 and gear == 'trawl'")
    error = (
        np.nan_to_num(GRID.paint(tomorrow["lat"], tomorrow["lon"], tomorrow["fishing_hours"])) - maps["2021-01-24"][1]
    )
    assert verified["rmse"] == pytest.approx(np.sqrt(np.mean(error**2)), abs=0.01) and verified["persistence_rmse"] == 0
    assert "behind persistence" in store.records("effort_verification")["2021-01-25"].warnings[0]

    run(project, store, request=Request(issue="2021-01-18"))
    assert max(store.records("effort_forecast")["2021-01-18"].recipe.inputs["effort_rasters"]) == "2021-01-17"
    assert not store.records("effort_verification")["2021-01-18"].warnings
