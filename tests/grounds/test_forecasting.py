import numpy as np
import pandas as pd
import polars as pl
import pytest

from fish_assets.geo.box import Box
from fish_assets.geo.grid import Grid
from fish_assets.grounds import forecasters, kalman
from fish_assets.grounds.backtest import backtest, served_models, validate
from fish_assets.grounds.cases import Cases
from fish_assets.grounds.classes import classify_month
from fish_assets.grounds.forecast import ServedGrounds, has_sea, issue_forecast
from fish_assets.grounds.history import History, Surroundings
from fish_assets.grounds.schemas import PROBABILITIES
from fish_assets.grounds.variogram import USUAL, estimate_constants
from tests.helpers import plain_catch

GRID = Grid(Box(west=170, east=-165, south=-25, north=-10), 5)


def history_of(catch, last_month, ocean=None, delay=0):
    rates = catch.assign(cpue=1000 * catch["catch_n"] / catch["hooks"], effort=catch["hooks"], share=1.0)
    samples = pl.concat(
        map(classify_month, pl.from_pandas(rates).sort("month", maintain_order=True).partition_by("month"))
    )
    around = Surroundings()
    if ocean is not None:
        climate = ocean.groupby("month")["sst"].first().to_dict()
        around = Surroundings(
            pl.from_pandas(ocean).cast({"sst_filled": pl.String}), {"sst": delay, "climate": delay}, climate
        )
    return History(samples, around, GRID, last_month, fit_to="2018-06")


def test_the_filter_equals_the_gaussian_process_that_it_stands_for():
    random, months, age, cells = np.random.default_rng(0), 14, 2, np.array([1, 6, 8, 12])
    lat, lon = 5.0 * np.array(np.divmod(cells, 5))
    values = random.normal(size=(months, 4, 1))
    effort = np.where(random.random((months, 4)) < 0.7, random.uniform(0.5, 2, (months, 4)), np.nan)
    foreseen = kalman.run_filter(USUAL, values, effort, cells, GRID).ahead(age)[-1, :, 0]

    apart, covariance = np.subtract.outer(*[np.arange(months)] * 2), 0
    for one in USUAL.components:
        in_time = np.cos(2 * np.pi * one.cycles_per_year * apart / 12) * np.exp(-abs(apart) / one.memory_months)
        covariance = covariance + one.variance * np.kron(in_time, one.shared(lat[:, None] - lat, lon[:, None] - lon))
    seen = np.flatnonzero(np.isfinite(effort[:-age]))
    noise = np.diag(USUAL.noise_floor + USUAL.noise_at_typical_effort / effort.ravel()[seen])
    expected = covariance[-4:, seen] @ np.linalg.solve(covariance[np.ix_(seen, seen)] + noise, values.ravel()[seen])
    np.testing.assert_allclose(foreseen, expected, atol=1e-5)


def test_both_forms_of_the_update_agree():
    random = np.random.default_rng(0)
    root = random.normal(size=(6, 6))
    seen = random.normal(size=(9, 6)), random.uniform(0.1, 2, 9), random.normal(size=(9, 2))
    updates = (
        update(root @ root.T + np.eye(6), *seen) for update in (kalman._update_by_cells, kalman._update_by_modes)
    )
    for by_cells, by_modes in zip(*updates, strict=True):
        np.testing.assert_allclose(by_modes, by_cells, atol=1e-10)


def test_tiles_give_nearly_what_one_filter_would(monkeypatch):
    values = np.sin(np.arange(30) / 4)[None, :, None] + np.random.default_rng(0).normal(0, 0.2, (24, 30, 1))
    arguments = USUAL, values, np.ones((24, 30)), np.arange(30), Grid(Box(west=0, east=150, south=0, north=5), 5)
    whole = kalman.run_filter(*arguments).ahead(1)
    monkeypatch.setattr(kalman, "TILE_CELLS", (10, 10))
    assert 0 < np.abs(whole - kalman.run_filter(*arguments).ahead(1)).max() < 0.1  # half the noise


def test_the_constants_follow_the_fishery():
    random, effort, cells = np.random.default_rng(0), np.ones((120, 15)), np.arange(15)
    steady = random.normal(size=15) + random.normal(0, 0.1, effort.shape)
    quiet, noisy = (estimate_constants(one, effort, cells, GRID) for one in (steady, random.normal(size=effort.shape)))
    assert noisy.noise_floor > 5 * quiet.noise_floor
    assert noisy.components[0].variance < quiet.components[0].variance


@pytest.mark.parametrize("delay", [1, 12])
def test_changing_the_future_cannot_change_a_backtest_forecast(delay):
    """The forecasts issued in 2021-03 may see catch to `delay` months before, and late SST to 2021-01."""
    catch = plain_catch("2016-01", "2021-12")
    ocean = catch[["month", "lat", "lon"]].assign(sst=catch["catch_n"] / 100, sst_filled=None)
    first_unseen = str(np.datetime64("2021-03") - delay + 1)

    def issued_in_march(catch, ocean):
        tested = backtest(Cases(history_of(catch, "2021-12", ocean, delay=1)), 3, delay, "2020-01", "2020-12")[
            0
        ].to_pandas()
        issue = tested["month"].to_numpy("datetime64[M]") - (tested["lead"].to_numpy() - 1)
        chosen = tested[(issue == np.datetime64("2021-03")) & (tested["lon"] != -167.5)]
        return chosen[[*PROBABILITIES, "expected_cpue", "cpue_low", "cpue_high"]].to_numpy()

    def scrambled(table, column, since):
        return table.assign(**{column: table[column].mask(table["month"] >= since, 3 * table[column].to_numpy()[::-1])})

    new_cell = catch[(catch["month"] >= first_unseen) & (catch["lon"] == 172.5)].assign(lon=-167.5)
    other_catch = pd.concat([scrambled(catch, "catch_n", first_unseen), new_cell])
    before = issued_in_march(catch, ocean)
    assert len(before) >= 3 * 3 * 12
    np.testing.assert_allclose(issued_in_march(other_catch, scrambled(ocean, "sst", "2021-02")), before, atol=1e-6)
    one_month_more = scrambled(catch, "catch_n", str(np.datetime64(first_unseen) - 1))
    assert np.abs(issued_in_march(one_month_more, ocean) - before).max() > 0.01


def test_auto_is_a_baseline_where_nothing_beats_it():
    cases = Cases(history_of(plain_catch("2016-01", "2020-12"), "2020-12")).at(1, 1)
    assert served_models(validate(cases, "2020-12", seed=0))[1] == "kalman_blend"
    too_short = cases.filter(pl.col("month") < "2016-07")
    assert served_models(validate(too_short, "2016-06", seed=0))[1] == "climatology"
    # From the last year on, the newest class is the truth. Persistence profits at once; a fitted model cannot.
    cases = cases.with_columns(last_level=pl.when(pl.col("month") >= "2020-01").then("level").otherwise(np.nan))
    assert served_models(validate(cases, "2020-12", seed=0))[1] == "persistence"


def test_a_forecast_from_old_catch_shows_the_skill_at_that_age():
    catch = plain_catch("2015-01", "2020-12")
    seldom = catch[(catch["month"] == "2019-05") & (catch["lon"] == 172.5)].assign(lon=-167.5)
    catch = pd.concat([catch, seldom])
    model = ServedGrounds.fit(history_of(catch, "2022-01"), "2022-01", leads=3)
    history = history_of(catch, "2023-03")
    forecast = issue_forecast(model, history, "2023-01")[0].to_pandas()
    assert forecast.groupby("month")["catch_age_months"].first().to_dict() == {
        "2023-01": 25,
        "2023-02": 26,
        "2023-03": 27,
    }
    measured = validate(Cases(history).at(25, 1), "2020-12", seed=0).to_pandas().set_index("model")["accuracy"]
    assert forecast["skill_accuracy"][0] == measured[forecast["model"][0]]
    assert (forecast["unverified"] == (forecast["lon"] == -167.5)).all()
    np.testing.assert_allclose(forecast[PROBABILITIES].sum(axis=1), 1)
    by_row = forecast[~forecast["unverified"]].groupby("lat")[["p_high", "expected_cpue"]].mean()
    assert by_row["p_high"].is_monotonic_decreasing
    np.testing.assert_allclose(by_row["expected_cpue"], [11.8, 9.2, 6.5], rtol=0.15)
    np.testing.assert_allclose(forecast.filter(like="part_").sum(axis=1), forecast["expected_cpue"])
    assert forecast["expected_cpue"].between(forecast["cpue_low"], forecast["cpue_high"]).all()


def test_a_cell_with_any_sea_is_a_sea_cell():
    outback, queensland_coast, pacific = (-27.5, 137.5), (-22.5, 147.5), (-22.5, -162.5)
    assert has_sea(*np.transpose([outback, queensland_coast, pacific]), 5).tolist() == [False, True, True]


def test_a_large_fishery_is_thinned_with_each_year_keeping_its_weight():
    years = np.repeat(np.arange(2000, 2021), 10_000)
    drawn, weights = forecasters.drawn_by_recency(years, seed=0)
    assert drawn.sum() == pytest.approx(forecasters.MAX_TREE_CASES, rel=0.03)
    by_year = np.bincount(years[drawn] - 2000, weights)
    assert by_year[[10, 15, 20]] == pytest.approx([2_500, 5_000, 10_000], rel=0.1)
    assert forecasters.drawn_by_recency(years[::20], seed=0)[0].all()
