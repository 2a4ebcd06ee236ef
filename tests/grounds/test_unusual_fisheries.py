"""Fisheries that are seasonal, mostly empty, on a lake, or that changed their logbook."""

import numpy as np
import polars as pl
import pytest

from fish_assets.catch.masking import CatchMask
from fish_assets.catch.rates import catch_rates
from fish_assets.catch.units import Units
from fish_assets.errors import UserError
from fish_assets.geo.box import Box
from fish_assets.geo.grid import Grid
from fish_assets.grounds.classes import classify_month
from fish_assets.grounds.forecast import ServedGrounds, issue_forecast
from fish_assets.grounds.history import History, Surroundings
from fish_assets.grounds.index import yearly_index
from fish_assets.grounds.outlook import monthly_outlook
from fish_assets.grounds.variogram import USUAL
from fish_assets.habitat.bands import fit_bands
from fish_assets.periods import shift, span
from tests.helpers import catch_of, plain_catch, write

PACIFIC = Grid(Box(west=170, east=-170, south=-15, north=0), 5)


def forecast_of(months, rates, leads=1, grid=PACIFIC):
    lat, lon = grid.points()
    cells = {"lat": lat, "lon": lon, "effort": 1000.0, "share": 0.5}
    samples = pl.concat(classify_month(pl.DataFrame(cells | {"month": month, "cpue": rates()})) for month in months)
    issue = shift(months[-1], 1)
    model = ServedGrounds.fit(History(samples, Surroundings(), grid, issue, constants=USUAL), issue, leads)
    history = History(samples, Surroundings(), grid, shift(issue, leads - 1), constants=USUAL)
    return issue_forecast(model, history, issue)[0].with_columns(species=pl.lit("ALB"), cpue_unit=pl.lit("fish"))


@pytest.mark.slow
def test_noise_with_many_zeros_shows_no_skill_and_gets_the_usual_pattern():
    random = np.random.default_rng(0)
    forecast = forecast_of(span("2018-01", "2022-12"), lambda: random.gamma(2, 2, 12) * (random.random(12) < 0.3))
    assert forecast["climatology_accuracy"][0] > 0.65 and not forecast["has_skill"].any()
    assert forecast["expected_cpue"].equals(forecast["usual_cpue"])


@pytest.mark.slow
def test_a_lake_gets_a_forecast_and_its_closed_months_no_verdict():
    random, victoria = np.random.default_rng(0), Grid(Box(west=32.5, east=33.5, south=-1.75, north=-1), 0.25)
    summers = [month for month in span("2020-01", "2022-12") if "06" <= month[5:] <= "09"]
    forecast = forecast_of(summers, lambda: random.gamma(8, 1, 12), 2, victoria)
    assert forecast.height == 24
    assert [words.startswith("Too little") for words in monthly_outlook(forecast)["outlook"]] == [False, True]


def test_the_index_keeps_a_fall_that_came_with_new_vessel_ids():
    rows = pl.from_pandas(plain_catch("2019-01", "2020-12")).with_columns(is_later=pl.col("month") >= "2020")
    rows = rows.with_columns(
        fleet=pl.lit("FJ"),
        vessel=pl.when("is_later").then(pl.lit("A")),
        catch_n=pl.when("is_later").then(20).otherwise(40),
        effort_counted="hooks",
    )
    assert yearly_index(rows, Units())["index"].to_list() == pytest.approx([4 / 3, 2 / 3], abs=0.01)


def test_a_forecast_does_not_repeat_the_hidden_month_of_a_year_before():
    catch = pl.DataFrame({"month": span("2022-01", "2022-12"), "lat": 0.0, "lon": 0.0, "effort": 1, "published": False})
    mask = CatchMask.of(catch.with_columns(vessels=pl.when(month="2022-03").then(1).otherwise(5)), 3)
    forecast = pl.DataFrame({"month": span("2023-02", "2023-04"), "lat": 0.0, "lon": 0.0})
    assert mask.forecast(forecast).is_empty() and mask.forecast(forecast.tail(1)).height == 1


def test_boats_that_only_weighed_their_catch_do_not_hide_the_one_that_counted_it(tmp_path):
    rows = [f"2022-01-05,{boat},-2,171,2000,ALB,{fish},600" for boat, fish in (("A", 37), ("B", ""), ("C", ""))]
    catch, _ = catch_of(
        write(tmp_path / "log.csv", "\n".join(["date,vessel,lat,lon,hooks,species,catch_n,catch_kg", *rows]))
    )
    boats = [
        catch_rates(catch, ["ALB"], PACIFIC.box, Units(catch=unit))["vessels"].item() for unit in ("fish", "tonnes")
    ]
    assert boats == [1, 3]


def test_one_extreme_rate_is_not_the_high_band():
    rates = np.random.default_rng(0).gamma(8, 1.5, 400)
    usual, spoilt = (fit_bands(pl.DataFrame({"catch": values}), []) for values in (rates, np.append(rates, 400)))
    assert spoilt["above"].equals(usual["above"]) and spoilt["records"][-1] == usual["records"][-1] + 1


@pytest.mark.slow
def test_a_species_that_is_no_longer_recorded_is_named(small):
    catch = plain_catch().rename(columns={"catch_n": "ALB_N"})
    small.save_catch(catch.assign(BET_N=catch["ALB_N"].where(catch["month"] < "2019-06")))
    small.edit("[catch]", '[catch]\nspecies = ["ALB", "BET"]')
    with pytest.raises(UserError, match="BET ends in 2019-05, before the holdout"):
        small.run()
