"""Nothing that is meant for sharing shows what fewer than three boats did."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xarray as xr

from fish_assets import run, store_for
from fish_assets.errors import UserError
from fish_assets.habitat.context import read_cxt
from fish_assets.periods import span
from tests.helpers import OPEN_SEA, SmallProject, fixes, plain_catch, sail, write

pytestmark = pytest.mark.slow

GRIDDED = """
[effort]
files = "effort.csv"
box = { west = 122, east = 123, south = 28, north = 29 }
cells_per_degree = 10
models = []
"""


def report_of(store):
    return (store.results / "report.html").read_text(encoding="utf-8")


@pytest.fixture
def gridded(tmp_path):
    """Five trawlers in one cell and one in another, a lone pot boat, and a blank count on the last day."""
    rows = [
        (day, lat, 122.05, gear, hours, vessels)
        for day in span("2021-03-01", "2021-03-14")
        for lat, gear, hours, vessels in ((28.05, "trawl", 50, 5), (28.15, "trawl", 9, 1), (28.25, "pots", 7.77, 1))
    ]
    rows.append(("2021-03-14", 28.35, 122.05, "trawl", 8, None))
    table = pd.DataFrame(rows, columns=["date", "lat", "lon", "gear", "fishing_hours", "vessels"])
    table.to_csv(tmp_path / "effort.csv", index=False)
    return write(tmp_path / "fish.toml", GRIDDED), store_for(tmp_path)


def test_a_blank_count_hides_its_cell_and_a_lone_boats_gear_has_no_total(gridded):
    file, store = gridded
    run(file)
    for name in ("effort", "forecast"):
        shared = pd.read_csv(store.results / f"effort/{name}.csv")
        assert set(shared["lat"]) == {28.05} and set(shared["masking"]) == {"masked"}
        hours = xr.load_dataset(store.results / f"effort/{name}.nc")["fishing_hours"]
        assert hours.sel(lat=slice(28.1, None)).isnull().all()
    assert set(pd.read_csv(store.results / "effort/test_errors.csv")["gear"]) == {"trawl"}
    assert "<b>700 hours of fishing</b>" in report_of(store) and "134 more are hidden" in report_of(store)
    assert set(pd.read_csv(store.results / "effort/totals.csv")["gear"]) == {"trawl"}
    account = pd.read_csv(store.results / "account.csv").query("unit == 'fishing hours'")
    assert account["amount"].tolist() == [14 * 59 + 8, 14 * 9 + 8, 14 * 50]


def test_results_that_show_too_much_go_even_if_the_run_fails_or_is_of_another_system(gridded, tmp_path):
    file, store = gridded
    write(file, GRIDDED + "min_vessels = 1\n")
    run(file)
    assert "<b>Unmasked.</b>" in report_of(store)
    write(file, GRIDDED.replace("effort.csv", "absent.csv"))
    with pytest.raises(UserError, match="absent"):
        run(file)
    assert not list(store.results.glob("effort/*")) and "Unmasked" not in report_of(store)

    write(file, GRIDDED)
    run(file)
    fixes(sail((0, OPEN_SEA), (9, (23.0, 118.5)))).write_csv(tmp_path / "tracks.csv")
    write(file, '[tracks]\nfiles = "tracks.csv"\n')
    run(file)
    assert not list(store.results.glob("effort*/forecast*")) and "Effort forecast" not in report_of(store)


def logbook(lone_lat):
    """Three boats in every cell, except for one boat alone at `lone_lat`."""
    catch = plain_catch()
    boats = pd.concat(catch.assign(vessel=name, hooks=2000, catch_n=catch["catch_n"] // 50) for name in "ABC")
    return boats[~boats["lat"].isin(lone_lat) | (boats["vessel"] == "A")].rename(columns={"month": "date"})


@pytest.fixture
def logged(tmp_path):
    project = SmallProject(tmp_path)
    project.write()
    project.edit("[grounds]", "[habitat]\nbox = { west = 170, east = -170, south = -25, north = -10 }\n[grounds]")
    return project


def test_a_logbooks_cells_of_one_boat_are_only_in_the_unmasked_copies(logged):
    logged.save_catch(logbook([-22.5]))
    logged.run()
    results = logged.store.results
    for name in ("forecast.csv", "test_predictions.csv"):
        assert set(logged.result(name)["lat"]) == {-17.5, -12.5}
        assert -22.5 in set(pd.read_csv(results / "grounds_unmasked" / name)["lat"])
    assert xr.load_dataset(results / "grounds/forecast.nc")["expected_cpue"].sel(lat=-22.5).isnull().all()
    for folder, lats in (("habitat", {-17.5, -12.5}), ("habitat_unmasked", {-22.5, -17.5, -12.5})):
        assert set(pd.read_csv(results / folder / "where.csv").dropna(subset="observed_band")["lat"]) == lats
        assert {float(name.split()[1]) for name in read_cxt(results / folder / "context.cxt").objects} == lats
    assert pd.read_csv(results / "habitat/bands.csv")["greatest"].isna().all()
    assert "22.5°S" not in report_of(logged.store)


def test_a_baseline_does_not_repeat_a_hidden_month(logged):
    boats = logbook([])
    logged.save_catch(boats[(boats["date"] != "2020-03") | (boats["lat"] != -22.5) | (boats["vessel"] == "A")])
    logged.run()
    near = logged.result("test_predictions.csv").query("lat == -22.5")
    assert "2020-03" not in set(near["month"]) and set(near["model"]) == {"auto"} and near["expected_cpue"].isna().all()


def test_one_boats_logbook_gives_a_report_that_says_why_it_has_no_map(logged):
    logged.save_catch(logbook([-22.5, -17.5, -12.5]))
    logged.run()
    assert logged.result("forecast.csv").empty and "has enough boats to be shared" in report_of(logged.store)
    logged.edit("[ocean.sst]", "min_vessels = 1\n[ocean.sst]")
    logged.run()
    assert len(logged.result("forecast.csv")) == 6 * 12 and not list(logged.store.results.glob("*_unmasked/*"))


def test_catch_that_names_no_vessel_is_shown_and_labelled(small):
    assert set(small.result("forecast.csv")["masking"]) == {"unmasked"} and "<b>Unmasked.</b>" in report_of(small.store)


def test_two_ids_of_one_boat_are_one_boat_and_a_pair_trawl_is_two(tmp_path):
    def tow(vessel, step_hours, east=0.0, start=0.0, gear="trawl"):
        rows = sail((start, (23.5 - start / 18, 118.5 + east)), (18, (22.5, 118.5 + east)), step_hours=step_hours)
        return fixes(rows, vessel, gear=gear)

    fleet = [tow("ais", 1 / 20, gear=None), tow("vms", 1, start=0.31), tow("partner", 1 / 6, east=0.004)]
    pl.concat(fleet).write_csv(tmp_path / "tracks.csv")
    run(write(tmp_path / "fish.toml", '[tracks]\nfiles = "tracks.csv"\n'))
    store = store_for(tmp_path)
    hours = store.table("vessel_cell_hours").group_by("vessel_id", "gear").agg(pl.sum("presence_hours")).collect()
    assert sorted(hours["vessel_id", "gear"].rows()) == [("ais", "trawl"), ("partner", "trawl")]
    np.testing.assert_allclose(hours["presence_hours"], 18, rtol=1e-3)
    assert pd.read_csv(store.results / "voyages/aliases.csv")[["alias", "vessel_id"]].values.tolist() == [
        ["vms", "ais"]
    ]
    assert pd.read_csv(store.results / "voyages/ledger.csv")["second_id"].sum() == fleet[1].height
    assert pd.read_csv(store.results / "effort/effort.csv").empty


def test_a_day_on_which_one_boat_fished_shows_in_no_error_and_no_total(gridded, tmp_path):
    file, store = gridded
    table = pd.read_csv(tmp_path / "effort.csv").query("lat == 28.05")
    table.loc[table["date"] == "2021-03-14", ["fishing_hours", "vessels"]] = 7.77, 1
    table.to_csv(tmp_path / "effort.csv", index=False)
    run(file)
    errors = pd.read_csv(store.results / "effort/test_errors.csv")
    assert errors["date"].max() == "2021-03-13" and pd.read_csv(store.results / "effort/totals.csv").empty
