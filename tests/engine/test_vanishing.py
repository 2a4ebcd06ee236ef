"""Data that goes missing is named, and never read as less fishing."""

import shutil

import pandas as pd
import polars as pl
import pytest

import fish_assets
from fish_assets.defs.instance import open_instance
from fish_assets.downloads.folder import stamps_in
from fish_assets.errors import UserError
from fish_assets.store import Store
from fish_assets.store.backends import CACHE_VARIABLE
from fish_assets.store.records import UNPARTITIONED
from tests.helpers import fixes, plain_catch, sail, sst_field, write

pytestmark = pytest.mark.slow


@pytest.fixture
def by_year(small):
    """The small project, with a folder for each year and a file for each month."""
    (small.folder / "catch/all.csv").unlink()
    small.edit("catch/*.csv", "catch")
    for month, rows in plain_catch().groupby("month"):
        (small.folder / "catch" / month[:4]).mkdir(exist_ok=True)
        small.save_catch(rows, f"{month[:4]}/{month}.csv")
    small.run()
    return small


def test_an_emptied_folder_stops_the_run_until_it_is_confirmed(by_year):
    for file in (by_year.folder / "catch/2018").iterdir():
        file.unlink()
    for request in ({}, {"rescore_every_days": 7}):
        with pytest.raises(
            UserError, match=r"(?s)lost 33% of its rows\. Gone: 2018/2018-01\.csv.*7 more.*--accept-loss"
        ):
            by_year.run(**request)
        assert min(by_year.store.records("cpue")) == "2018-01"
    fish_assets.run(by_year.file, accept_loss=True)
    assert min(by_year.store.records("cpue")) == "2019-01" and by_year.run() == {}


def test_one_file_of_many_is_named_and_a_moved_one_is_no_loss(by_year):
    (by_year.folder / "catch/2018/2018-05.csv").unlink()
    shutil.move(by_year.folder / "catch/2019", by_year.folder / "catch/older")
    by_year.run()
    assert by_year.store.records("catch_files")[UNPARTITIONED].notes == [
        "[catch] lost 3% of its rows. Gone: 2018/2018-05.csv."
    ]


def test_a_file_that_shrinks_stops_the_run_and_one_that_is_unlisted_does_not(by_year):
    by_year.edit('["catch"]', '["catch/2019", "catch/2020"]')
    by_year.run()
    for file in by_year.folder.glob("catch/20[12][09]/*.csv"):
        pd.read_csv(file).head(4).to_csv(file, index=False)
    with pytest.raises(UserError, match="lost 67% of its rows"):
        by_year.run()


def test_a_stray_date_and_a_month_just_begun_leave_the_forecast_where_it_was(small):
    before = small.result("forecast.csv")
    late = pd.DataFrame({"month": ["2021-01"] * 5 + ["2025-12"], "lat": -12.5, "lon": 172.5, "hooks": 2000})
    small.save_catch(late.assign(catch_n=range(6)), "late.csv")
    assert "ground_forecast" not in small.run()
    pd.testing.assert_frame_equal(small.result("forecast.csv"), before)
    assert pd.read_csv(small.store.results / "rejects/catch_sets.csv")[["file", "row"]].values.tolist() == [
        ["late.csv", 7]
    ]
    hooks = pd.read_csv(small.store.results / "account.csv").query("unit == 'hooks'")
    assert dict(hooks[["what", "amount"]].values) == {
        "read": 432 * 200_000 + 12_000,
        "have a stray date": 2000,
        "are in an unfinished month": 10_000,
        "reached the results": 432 * 200_000,
    }


@pytest.mark.parametrize("layout", ["NETCDF3_CLASSIC", "NETCDF3_64BIT"])
@pytest.mark.parametrize("unlimited", [[], ["time"]])
@pytest.mark.parametrize("share", [0.6, 0.999])
def test_a_classic_netcdf_that_is_cut_short_is_refused(tmp_path, layout, unlimited, share):
    sst_field().to_netcdf(file := tmp_path / "sst.nc", format=layout, engine="netcdf4", unlimited_dims=unlimited)
    assert fish_assets.read("sst", file).rows.height == 36 * 6 * 7 and len(stamps_in(file)) == 36
    file.write_bytes(file.read_bytes()[: int(share * file.stat().st_size)])
    with pytest.raises(UserError, match="shorter than its header says"):
        fish_assets.read("sst", file)
    with pytest.raises(UserError, match="cut short"):
        stamps_in(file)


def test_a_feed_that_loses_its_fleet_is_partial_unless_the_season_is_closed(tmp_path):
    def boat(number, days):
        lon = 118 + number / 20
        return fixes(sail((0, (21, lon)), (24 * days - 0.1, (21 + days / 5, lon)), step_hours=1), f"boat {number}")

    pl.concat(boat(number, 4 if number else 7) for number in range(20)).write_csv(tmp_path / "tracks.csv")
    project = '[tracks]\nfiles = "tracks.csv"\n[effort]\nbox = { west = 118, east = 119, south = 21, north = 23 }\n'
    file, store = write(tmp_path / "fish.toml", project + "models = []\n"), fish_assets.store_for(tmp_path)
    fish_assets.run(file)
    assert pd.read_csv(store.results / "effort/coverage.csv")["coverage"].tolist()[3:] == pytest.approx(
        [1, 0.05, 0.05, 0.05], abs=0.05
    )
    assert list(store.records("effort_forecast")) == ["2021-03-05"]
    write(file, project + 'closed = [{ start = "2021-03-05", end = "2021-04-01" }]\n')
    fish_assets.run(file, "voyages")
    assert pd.read_csv(store.results / "effort/coverage.csv")["coverage"][5] == 1


def test_dagster_reads_its_configuration_under_a_path_with_brackets(tmp_path, monkeypatch):
    monkeypatch.setenv(CACHE_VARIABLE, str(tmp_path / "cache"))
    with open_instance(store := Store(tmp_path / "tuna [2024]" / "store")) as instance:
        assert not instance.telemetry_enabled
    assert (store.root / "dagster/history").is_dir()
