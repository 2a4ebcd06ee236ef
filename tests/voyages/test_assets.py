"""The daily assets, through `run`."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xarray as xr

from fish_assets.definitions import build_definitions
from fish_assets.defs.instance import open_instance
from fish_assets.defs.runner import run
from fish_assets.effort import netcdf
from fish_assets.engine import manifest as ingest
from fish_assets.project import load_project
from fish_assets.store import store_for
from fish_assets.store.formats import write_csv
from tests.helpers import OPEN_SEA, XIAMEN, fixes, sail, write

pytestmark = pytest.mark.slow

PROJECT = """
timezone = "Asia/Shanghai"
[tracks]
files = ["tracks"]
[effort]
box = { west = 117.5, east = 120, south = 20.5, north = 25 }
"""
TRIP = sail(
    (0, XIAMEN), (4, XIAMEN), (12, OPEN_SEA), (60, (21.0, 118.5)), (108, OPEN_SEA), (116, XIAMEN), (143.9, XIAMEN)
)
FLEET = pl.concat(
    fixes(TRIP, vessel, "2021-02-28 16:00").with_columns(pl.col("lon") + east)
    for vessel, east in (("A", 0.001), ("B", 0.004), ("=C", 0.007))
).drop("label")
LOCAL_DAY = pl.col("time").dt.convert_time_zone("Asia/Shanghai").dt.day()


def project_with(folder, days):
    (folder / "tracks").mkdir(parents=True, exist_ok=True)
    for day in days:
        FLEET.filter(day == LOCAL_DAY).write_csv(folder / f"tracks/{day}.csv")
    file = write(folder / "fish.toml", PROJECT)
    store = store_for(file)
    return store, run(load_project(file), store)


def versions(store, *assets):
    return {(asset, key): record.version for asset in assets for key, record in store.records(asset).items()}


def test_a_register_that_names_no_vessel_of_the_tracks_gets_a_warning(tmp_path):
    (tmp_path / "tracks").mkdir()
    FLEET.filter(LOCAL_DAY == 1).write_csv(tmp_path / "tracks/1.csv")
    file = write(tmp_path / "fish.toml", PROJECT + '[vessels]\nfiles = "register.csv"\n')
    store, warnings = store_for(file), []
    for vessel in ("a", "A"):
        write(tmp_path / "register.csv", f"vessel_id,gear\n{vessel},pots\n")
        run(load_project(file), store, ["voyages"])
        warnings.append(store.records("clean_tracks")["2021-03-01"].warnings)
    assert warnings == [["the register lists none of the day's vessel ids"], []]


def test_a_missing_day_is_missing_a_late_file_mends_its_neighbours_and_a_new_day_leaves_the_past(tmp_path):
    store, _ = project_with(tmp_path / "late", [1, 2, 4, 5])
    rasters = store.cube("effort_rasters").load()
    assert rasters["coverage"].values.round(1).tolist() == [1, 1, 0, 1, 1]
    assert rasters["fishing_hours"].isnull().all(["gear", "lat", "lon"]).values.tolist() == [
        False,
        False,
        True,
        False,
        False,
    ]
    [voyage_id] = store.table("voyages").filter(vessel_id="A").collect()["voyage_id"]

    _, made = project_with(tmp_path / "late", [6])
    assert made["raw_tracks"] == ["2021-03-06"] and min(made["vessel_cell_hours"]) >= "2021-03-04"
    _, made = project_with(tmp_path / "late", [3])
    assert made["clean_tracks"] == ["2021-03-02", "2021-03-03", "2021-03-04"]

    whole, _ = project_with(tmp_path / "whole", range(1, 7))
    assets = ("clean_tracks", "fix_activity", "vessel_cell_hours", "effort_rasters", "voyages")
    assert versions(store, *assets) == versions(whole, *assets)
    voyages = pd.read_csv(store.results / "voyages/voyages.csv")
    assert voyages["vessel_id"].tolist() == ["'=C", "A", "B"] and voyages["voyage_id"][1] == voyage_id
    assert voyages["end_seen"].all()
    by_day = store.table("vessel_cell_hours").group_by("date").agg(pl.col("presence_hours").sum()).collect()
    assert by_day.filter(date="2021-03-03")["presence_hours"].item() == pytest.approx(72, abs=1e-3)
    assert not store.table("fix_activity").filter("in_port", "fishing").collect().height

    export = xr.load_dataset(store.results / "effort/effort.nc")
    inside = store.cube("effort_rasters")["fishing_hours"]
    assert float(export["fishing_hours"].sum()) == pytest.approx(float(inside.sum())) and float(inside.sum()) > 100
    assert len(json.loads((store.results / "voyages/voyages.geojson").read_text())["features"]) == 3


def test_small_files_are_read_in_bundles_and_a_changed_one_touches_only_its_day(tmp_path, monkeypatch):
    monkeypatch.setattr(ingest, "MIN_BUNDLE_FILES", 3)
    store, _ = project_with(tmp_path, [1, 2, 3])
    assert store.table("track_files").collect()["files"].to_list() == [3]
    write_csv(FLEET.filter(LOCAL_DAY == 3, vessel_id="A"), tmp_path / "tracks/3.csv")
    assert project_with(tmp_path, [])[1]["raw_tracks"] == ["2021-03-03"]
    assert pd.read_csv(store.results / "effort/effort.csv")["date"].max() == "2021-03-02"


def test_gridded_effort_fills_the_same_rasters_and_is_labelled_unmasked(tmp_path):
    rows = "".join(f"2021-03-0{day},24.0,118.{day},trawlers,{day}\n" for day in (1, 3))
    write(tmp_path / "gfw.csv", "date,cell_ll_lat,cell_ll_lon,geartype,fishing_hours\n" + rows)
    text = (
        '[effort]\nfiles = "gfw.csv"\ncells_per_degree = 10\nbox = { west = 118, east = 119, south = 24, north = 25 }'
    )
    file = write(tmp_path / "fish.toml", text)
    run(load_project(file), store := store_for(file))
    for cube in (store.cube("effort_rasters"), xr.load_dataset(store.results / "effort/effort.nc")):
        np.testing.assert_equal(cube["fishing_hours"].sel(gear="trawl", lat=24.05, lon=118.35).values, [0, np.nan, 3])
    assert cube.attrs["masking"] == "unmasked"
    assert "<b>Unmasked.</b>" in (store.results / "report.html").read_text(encoding="utf-8")


def test_the_netcdf_takes_its_unchanged_days_from_the_last_one_and_equals_a_new_one(tmp_path, monkeypatch):
    text = '[effort]\nfiles = "*.csv"\ncells_per_degree = 10\nbox = { west = 118, east = 119, south = 24, north = 25 }'
    file, copied = write(tmp_path / "fish.toml", text), []

    def copy_maps(source, target, variables, days, copy=netcdf.copy_maps):
        copied.append(days)
        copy(source, target, variables, days)

    monkeypatch.setattr(netcdf, "copy_maps", copy_maps)
    for hours in ({1: 1, 3: 3}, {1: 1, 3: 3, 4: 4}, {1: 1, 3: 7, 4: 4}):
        rows = "".join(f"2021-03-0{day},24.0,118.3,trawlers,{amount}\n" for day, amount in hours.items())
        write(tmp_path / "gfw.csv", "date,cell_ll_lat,cell_ll_lon,geartype,fishing_hours\n" + rows)
        run(load_project(file), store := store_for(file))
        export = xr.load_dataset(store.results / "effort/effort.nc")["fishing_hours"]
        expected = [hours.get(day, np.nan) for day in range(1, max(hours) + 1)]
        np.testing.assert_equal(export.sel(gear="trawl", lat=24.05, lon=118.35).values, expected)
        assert export.sum() == sum(hours.values())
    assert copied == [[0, 2], [0]]


def test_labelled_tracks_train_a_classifier_that_beats_the_rule(shared, tmp_path):
    tracks = (shared / "data/tracks/labelled/iceland_trawl.parquet").as_posix()
    file = write(tmp_path / "fish.toml", f'[tracks]\nfiles = "{tracks}"\ncolumns = {{ fishing = "behaviour" }}')
    run(load_project(file), store := store_for(file))
    f1 = (
        pd.read_csv(store.results / "voyages/scores.csv")
        .query("metric == 'f1' and group == 'all'")
        .set_index("model")["value"]
    )
    assert f1["auto"] >= 0.93 and f1["unlabelled"] >= 0.87 > f1["speed_band"]
    assert not (store.results / "effort/effort.nc").exists()


def test_the_calendar_begins_at_start(tmp_path):
    FLEET.write_csv(tmp_path / "tracks.csv")
    project = load_project(write(tmp_path / "fish.toml", '[tracks]\nfiles = "tracks.csv"\nstart = "2021-03-05"\n'))
    run(project, store := store_for(tmp_path))
    calendar = build_definitions(project, store).resolve_assets_def("clean_tracks").partitions_def
    with open_instance(store) as instance:
        assert instance.get_dynamic_partitions(calendar.name) == ["2021-03-05", "2021-03-06"]
