"""What an analyst hands on: the best cells, the outlook, the index and the verification."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf

from fish_assets.catch.units import Units
from fish_assets.grounds.index import TWEEDIE_POWER, yearly_index
from fish_assets.grounds.outlook import best_cells, monthly_outlook
from tests.helpers import SmallProject, plain_catch


def forecast_of(expected, usual, unverified, has_skill=True):
    rows = pl.DataFrame({"expected_cpue": expected, "usual_cpue": usual, "unverified": unverified}).with_row_index(
        "lat"
    )
    same = {"species": "SKJ", "issue": "2026-01", "month": "2026-01", "cpue_unit": "tonnes per day", "model": "m"}
    rows = rows.with_columns(**{name: pl.lit(text) for name, text in same.items()}, lead=1, lon=0, has_skill=has_skill)
    return rows.with_columns(
        cpue_low=0, cpue_high=99, catch_age_months=30, skill_accuracy=0.5, climatology_accuracy=0.4
    )


def test_an_unverified_cell_neither_leads_the_list_nor_moves_the_outlook():
    forecast = forecast_of([50.0, 8, 16], [5.0, 10, 20], [True, False, False])
    assert best_cells(forecast)["rank", "lat", "times_usual"].rows() == [(1, 2, 0.8), (2, 1, 0.8), (3, 0, 10)]
    assert monthly_outlook(forecast)["outlook"].item() == "Catch rates look 20% worse than usual."


def test_catch_that_is_too_old_says_nothing_of_the_season():
    outlook = monthly_outlook(forecast_of([20.0], [10.0], [False], has_skill=False))["outlook"].item()
    assert "30 months older" in outlook and "only the usual pattern" in outlook


def logbook(seed=0):
    """The stock falls by a fifth a year, while the fleet moves to the rich cell and gains a better boat."""
    rows = pd.MultiIndex.from_product(
        [range(4), range(1, 13), range(6), ["A", "B"]], names=["age", "m", "lat", "vessel"]
    )
    rows = rows.to_frame(index=False).query("vessel == 'A' or age > 1")
    rows["effort"] = np.where(rows["lat"] == 5, 1 + 9 * rows["age"], 3)
    rate = 0.8 ** rows["age"] * (1 + rows["lat"]) * np.where(rows["vessel"] == "B", 2, 1)
    rows["catch_t"] = rows["effort"] * rate * np.random.default_rng(seed).gamma(20, 0.05, len(rows))
    rows["month"] = (2020 + rows["age"]).astype(str) + rows["m"].map("-{:02}".format)
    return rows.assign(lon=0, fleet="", effort_weighed=rows["effort"])


def test_the_index_sees_through_a_fleet_that_moves_and_improves():
    index = yearly_index(pl.from_pandas(logbook()), Units("days", "tonnes"))
    truth = 0.8 ** np.arange(4) / np.mean(0.8 ** np.arange(4))
    assert index["nominal"][-1] > index["nominal"][0]
    np.testing.assert_allclose(index["index"], truth, rtol=0.05)
    assert ((index["low"] < index["index"]) & (index["index"] < index["high"])).all()


def test_the_index_is_that_of_a_tweedie_glm():
    rows = logbook().eval("rate = catch_t / effort")
    rows["place"] = rows["lat"] * 4 + (rows["m"] - 1) // 3
    weights = rows["effort"] / rows.groupby(["month", "lat"])["effort"].transform("sum")
    family = sm.families.Tweedie(var_power=TWEEDIE_POWER)
    fitted = smf.glm("rate ~ 0 + C(age) + C(place) + vessel", rows, family=family, var_weights=weights).fit()
    effects = np.exp(fitted.params.filter(like="age"))
    index = yearly_index(pl.from_pandas(rows), Units("days", "tonnes"))
    np.testing.assert_allclose(index["index"], effects / effects.mean(), rtol=2e-3)


def test_an_issued_forecast_is_scored_once_its_catch_arrives(small):
    small.run(issue="2021-01")
    issued = small.result("forecast.csv").query("lead == 1")
    assert small.result("verification.csv").empty
    january = plain_catch("2021-01", "2021-01", seed=5)
    small.save_catch(january, "new.csv")
    small.run()
    scores = small.result("verification.csv").set_index("model")
    assert sorted(scores.index) == ["auto", "climatology", "persistence"] and set(scores["n"]) == {12}
    both = issued.merge(january, on=["lat", "lon"]).eval("cpue = 1000 * catch_n / hooks")
    best = both.nlargest(2, "expected_cpue")
    assert scores.loc["auto", "mae"] == pytest.approx((both["cpue"] - both["expected_cpue"]).abs().mean())
    assert scores.loc["auto", "top_lift"] == pytest.approx(best["cpue"].mean() / both["cpue"].mean())
    assert scores.loc["auto", "interval_coverage"] == both["cpue"].between(both["cpue_low"], both["cpue_high"]).mean()


@pytest.mark.slow
def test_two_species_in_tonnes_a_day(tmp_path):
    project = SmallProject(tmp_path)
    project.write()
    rows = plain_catch().rename(columns={"catch_n": "catch_t"}).drop(columns="hooks").assign(days=100)
    project.save_catch(
        pd.concat([rows.assign(species="SKJ"), rows.assign(species="YFT", catch_t=rows["catch_t"] / 10)])
    )
    project.edit(
        '["naive_bayes"]', "[]\nleads = 2\n[habitat]\nbox = { west = 170, east = -170, south = -25, north = -10 }"
    )
    project.edit("[catch]", '[catch]\nspecies = ["skipjack", "YFT"]')
    project.run()
    best = project.result("best_cells.csv").query("rank == 1 and lead == 1").set_index("species")
    assert best["expected_cpue"].to_dict() == pytest.approx({"SKJ": 23.5, "YFT": 2.35}, rel=0.15)
    assert set(best["lat"]) == {-22.5} and set(best["cpue_unit"]) == {"tonnes per day"}
    assert (project.store.results / "grounds/forecast_YFT.nc").exists()
    for page in ("report.html", "habitat/bands.csv"):
        text = (project.store.results / page).read_text()
        assert "tonnes per day" in text and "1,000 hooks" not in text
