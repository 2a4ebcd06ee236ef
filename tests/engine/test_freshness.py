"""A run does what changed and nothing else, and a failure loses nothing."""

import pandas as pd
import pytest

from fish_assets.errors import UserError
from fish_assets.periods import span
from fish_assets.store.records import UNPARTITIONED
from tests.helpers import THIS_MONTH, SmallProject, plain_catch, sst_field

pytestmark = pytest.mark.slow

MODELS = {"ground_backtest", "ground_model", "ground_forecast", "grounds_results", "grounds_unmasked", "report"}


def revised(catch, month):
    return catch.assign(catch_n=catch["catch_n"].mask(catch["month"] == month, catch["catch_n"].to_numpy()[::-1]))


def versions(store, asset):
    return {key: record.version for key, record in store.records(asset).items()}


def test_the_same_data_materializes_nothing_however_it_is_saved(small):
    assert small.run() == {}
    small.save_catch(plain_catch())
    assert small.run() == {}
    small.save_catch(plain_catch().sample(frac=1, random_state=0))
    assert small.run() == {"catch_files": [UNPARTITIONED], "catch_sets": [UNPARTITIONED]}


def test_a_revised_month_reruns_that_month_and_the_models_and_ends_as_a_fresh_run(small, tmp_path):
    small.save_catch(revised(plain_catch(), "2019-04"))
    made = small.run()
    for asset in ("raw_catch", "cpue", "cpue_terciles", "ground_samples", "onehot_cubes"):
        assert made[asset] == ["2019-04"]
    assert made.keys() >= MODELS | {"ground_nowcast_naive_bayes"}
    assert "raw_ocean" not in made

    (tmp_path / "fresh").mkdir()
    fresh = SmallProject(tmp_path / "fresh")
    fresh.write()
    fresh.save_catch(revised(plain_catch(), "2019-04"))
    fresh.run()
    for asset in ("ground_samples", "ground_model", "ground_forecast", "grounds_results"):
        assert versions(small.store, asset) == versions(fresh.store, asset)


def test_a_new_month_issues_a_new_forecast_and_leaves_the_holdout_model_alone(small):
    first = versions(small.store, "ground_forecast")
    small.save_catch(plain_catch("2021-01", "2021-01"), "new.csv")
    made = small.run(issue="2021-02")
    assert (made["raw_catch"], made["ground_forecast"]) == (["2021-01"], ["2021-02"])
    assert "ground_nowcast_naive_bayes" not in made
    assert versions(small.store, "ground_forecast").items() > first.items()
    assert set(small.store.table("ground_samples").filter(month="2021-01").collect()["sst_filled"]) == {"climatology"}

    (small.folder / "catch/new.csv").unlink()
    small.run()
    assert max(small.store.records("raw_catch")) == "2020-12"
    assert small.store.table("ground_samples").select("month").max().collect().item() == "2020-12"
    assert set(small.result("forecast.csv")["issue"]) == {THIS_MONTH}


def test_an_issued_forecast_stays_on_record_with_its_data_and_the_rest_is_swept(small):
    store = small.store
    issued, month = store.records("ground_forecast")[THIS_MONTH], store.records("raw_catch")["2020-12"]
    small.save_catch(revised(plain_catch(), "2020-12"))
    small.run()
    assert store.issued("ground_forecast") == [issued, store.records("ground_forecast")[THIS_MONTH]]
    assert store.path(month).exists()
    assert len(store.pieces("catch_files")) == 36
    assert len(list(store.path(store.records("ground_backtest")[UNPARTITIONED]).parent.iterdir())) == 1


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda catch: catch[:0], "all.csv has no rows"),
        (
            lambda catch: catch.assign(hooks=catch["hooks"].mask(catch.index % 5 == 0, -1)),
            "87 of 432 set aside.*negative",
        ),
        (lambda catch: catch.drop(columns="hooks"), "no effort column"),
    ],
)
def test_a_bad_file_stops_the_run_and_leaves_the_last_good_data(small, spoil, message):
    before = {asset: versions(small.store, asset) for asset in ("catch_files", "raw_catch", "grounds_results")}
    small.save_catch(spoil(plain_catch()))
    with pytest.raises(UserError, match=message):
        small.run()
    assert {asset: versions(small.store, asset) for asset in before} == before
    small.save_catch(plain_catch())
    assert {"report"} <= small.run().keys() <= {"catch_files", "report"}  # which had said what failed


def test_a_few_bad_rows_are_listed_and_the_run_goes_on(small):
    small.save_catch(pd.concat([plain_catch(), plain_catch()[:1].assign(lat=99)]))
    assert small.run() == {"catch_files": [UNPARTITIONED], "report": [UNPARTITIONED]}
    assert "position off the globe" in (small.store.results / "report.html").read_text(encoding="utf-8")
    rejects = pd.read_csv(small.store.results / "rejects/catch_files.csv")
    assert rejects.to_numpy().tolist() == [["all.csv", 434, "position off the globe"]]


def test_changed_settings_and_deleted_results_are_noticed(small):
    (small.store.results / "grounds/forecast.nc").unlink()
    assert small.run() == {"grounds_results": [UNPARTITIONED]}
    small.edit("[grounds]", "[grounds]\ncatch_delay_months = 2")
    assert small.run().keys() == MODELS | {"ground_nowcast_naive_bayes"}
    small.edit("[grounds]", '[grounds]\nstart = "2018-06"')
    small.run()
    assert min(small.store.records("cpue")) == "2018-06"


def test_a_past_issue_sees_nothing_from_its_own_month_on(small):
    small.run(issue="2020-07")
    before = small.result("forecast.csv")
    assert before["month"].unique().tolist() == span("2020-07", "2020-12")
    small.save_catch(revised(revised(plain_catch(), "2020-07"), "2020-11"))
    ocean = sst_field()
    ocean["sst"].loc["2020-07":] += 3
    ocean.to_netcdf(small.folder / "sst.nc")
    made = small.run(issue="2020-07")
    assert "ground_samples" in made and "ground_forecast" not in made
    pd.testing.assert_frame_equal(small.result("forecast.csv"), before)


def test_the_served_model_is_refitted_on_its_cadence(small):
    small.edit("[grounds]", "[grounds]\nretrain_every = 12")
    small.run(issue="2021-01")
    small.save_catch(plain_catch("2021-01", "2021-01"), "new.csv")
    made = small.run(issue="2021-02")
    assert made["ground_forecast"] == ["2021-02"] and "ground_model" not in made


def test_a_window_limits_the_partitions_and_no_ocean_is_needed(tmp_path):
    project = SmallProject(tmp_path)
    project.write()
    project.edit('[ocean.sst]\nfiles = ["sst.nc"]', "")
    made = project.run(first="2018-03", last="2018-04-15")
    assert made["ground_samples"] == ["2018-03", "2018-04"] and "ground_backtest" not in made
    assert len(project.run()["ground_samples"]) == 34
    assert len(project.result("forecast.csv")) == 6 * 12


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('.csv"]', '.csv"]\nspecies = "ALB"\ncolumns = { species = "nope" }', "no species column named 'nope'"),
        (
            'test_from = "2020-01"\ntest_to = "2020-06"',
            'test_from = "2023-01"',
            "holdout starts at 2023-01.*2018-01 to 2020-12",
        ),
        ("west = 170, east = -170", "west = 180, east = -175.5, north2 = 1", "north2"),
        ("south = -25, north = -10", "south = -30, north = -25", "misses the box"),
    ],
)
def test_mistakes_in_the_project_are_explained(small, old, new, message):
    small.edit(old, new)
    with pytest.raises(UserError, match=message):
        small.run()


def test_a_field_that_misses_the_period_gives_both_extents(small):
    sst_field("2010-01", "2010-12").to_netcdf(small.folder / "sst.nc")
    with pytest.raises(UserError, match=r"2010-01 to 2010-12.*2018-01 to 2020-12"):
        small.run(accept_loss=True)


def test_adding_habitat_leaves_the_grounds_as_they_were_and_habitat_runs_alone(small):
    habitat = "[habitat]\nbox = { west = 175, east = -170, south = -25, north = -10 }\nfactors = ['sst', 'lon']\n"
    small.edit("[grounds]", habitat + "[grounds]")
    assert not any(name.startswith(("ground", "raw", "cpue")) for name in small.run())
    rules = (small.store.results / "habitat/rules.csv").read_text(encoding="utf-8")
    assert rules.splitlines()[1].startswith("high,1,SST under")
    small.file.write_text(small.file.read_text().split("[grounds]")[0])
    small.run()
    assert (small.store.results / "habitat/rules.csv").read_text(encoding="utf-8") == rules
