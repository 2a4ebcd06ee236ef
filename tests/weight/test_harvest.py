"""Samples by day, grades, head counts, growth and harvest dates."""

import shutil

import numpy as np
import pandas as pd
import polars as pl
import pytest

import fish_assets
from fish_assets.errors import UserError
from fish_assets.periods import shift
from fish_assets.weight.counts import HeadCounts
from fish_assets.weight.grades import grade_shares
from fish_assets.weight.growth import Farm, weighings_of
from fish_assets.weight.harvest import look_ahead
from fish_assets.weight.stock import standing_stock, with_growth
from tests.helpers import write


def samples(**pens):
    """Each pen's mean weights, 30 days apart and ending on 1 June 2026."""
    rows = [
        (pen, shift("2026-06-01", 30 * (place + 1 - len(weights))), float(grams))
        for pen, weights in pens.items()
        for place, grams in enumerate(weights)
    ]
    table = pl.DataFrame(rows, ["pen", "date", "mean_weight_g"], orient="row")
    return table.with_columns(
        species=pl.lit(None, pl.String), fish=400, cv=0.2, mean_high_g=pl.col("mean_weight_g") * 1.02, head_count=1000.0
    )


def outlook(table, grams, counts=None):
    return look_ahead(table, table.filter(date="2026-06-01"), counts or HeadCounts(), grams)


@pytest.mark.parametrize(
    ("weights", "curve", "grams"),
    [((10.0 + np.arange(5)) ** 3, "cube_root", 17**3 - 1), (1000.0 + 300 * np.arange(5), "line", 3099)],
)
def test_the_backtest_finds_the_curve_and_so_the_day(weights, curve, grams):
    [pen] = outlook(samples(A=weights), grams).harvest.to_dicts()
    assert pen["curve"].endswith(curve) and pen["harvest_date"] == shift("2026-06-01", 90)
    assert pen["harvest_date_low"] < pen["harvest_date"] < pen["harvest_date_high"]


def test_a_pen_that_was_weighed_once_grows_as_the_others_do_and_alone_has_no_date():
    harvest = outlook(samples(A=[1000, 1300, 1600], B=[1000]), 1599).harvest
    assert harvest["harvest_date"].to_list() == ["2026-06-01", shift("2026-06-01", 60)]
    assert outlook(samples(B=[1000]), 1599).harvest["harvest_date", "curve"].row(0) == (None, None)


def test_a_pen_that_does_not_grow_has_no_date_and_a_restocked_one_starts_again():
    assert outlook(samples(A=[1000, 1000, 990]), 2000).harvest["harvest_date"].item() is None
    assert [len(pen.days) for pen in weighings_of(samples(A=[3000, 4000, 100, 150, 220]))] == [2, 3]


def test_a_backtest_forecast_does_not_see_its_own_weighing_or_later_ones():
    def forecasts(last):
        tests = Farm(weighings_of(samples(A=[100, 200, 350, 560, last], B=[90, 210, 330, 600, last]))).backtest(1.6)
        return tests.filter(model="auto")["predicted_weight_g"].to_list()

    assert forecasts(800) == forecasts(2000) and len(forecasts(800)) == 6


def test_head_counts_follow_deaths_harvests_and_recounts():
    rows = [("2026-05-01", "1", None, -100.0), ("2026-06-10", "1", None, -400.0), ("2026-07-01", "1", 450.0, -20.0)]
    counts = HeadCounts({"1": 1100}, pl.DataFrame(rows, ["date", "pen", "head_count", "change"], orient="row"))
    assert [counts.on("1", day) for day in ("2026-04-30", "2026-05-01", "2026-06-10", "2026-08-01")] == [
        1100,
        1000,
        600,
        450,
    ]
    ahead = outlook(samples(**{"1": [1000, 1300, 1600]}), 2000, counts)
    assert ahead.harvest["head_count", "harvest_biomass_kg"].row(0) == (450, 900)
    assert ahead.growth["head_count"][:3].to_list() == [1000, 1000, 600]
    with pytest.raises(UserError, match="400 more fish have left"):
        HeadCounts(100, counts.changes).on("1", "2026-06-10")


def test_grades_allow_for_the_models_error():
    random = np.random.default_rng(0)
    predicted = random.lognormal(8, 0.15, 100_000)
    true = predicted * random.lognormal(-(0.12**2) / 2, 0.12, len(predicted))
    fish, weight = grade_shares(predicted, np.full(len(predicted), 0.12), [2500, 3800])
    grade = np.digitize(true, [2500, 3800])
    np.testing.assert_allclose(fish, np.bincount(grade) / len(true), atol=0.005)
    np.testing.assert_allclose(weight, np.bincount(grade, true) / true.sum(), atol=0.005)
    assert grade_shares(np.array([2000.0, 1999]), np.zeros(2), [2000])[0].tolist() == [0.5, 0.5]


def test_weights_beside_lengths_under_an_unknown_header_are_asked_about(tmp_path):
    file = write(tmp_path / "fish.csv", "Laenge,weight\n" + "".join(f"{cm},{cm**3 / 100}\n" for cm in range(20, 30)))
    with pytest.raises(UserError, match=r'columns\.length = "Laenge"'):
        fish_assets.read("fish", file)
    assert fish_assets.read("fish", file, ignore=["Laenge"]).rows.height == 10


@pytest.mark.slow
def test_a_sheet_of_weights_alone_gives_grades_and_a_harvest_date(tmp_path):
    rows = [
        (day, f"Pen {pen}", grams + spread)
        for pen in range(1, 12)
        for day, grams in (("2026-04-02", 1000), ("2026-05-02", 1300), ("2026-06-01", 1600))
        for spread in (-200, -100, 0, 0, 100, 200)
    ]
    pd.DataFrame([*rows, ("2026-06-01", "Pen 1", 16000)], columns=["date", "pen", "weight"]).to_csv(
        tmp_path / "fish.csv", index=False
    )
    write(tmp_path / "log.csv", "date,cage,deaths\n2026-05-20,1,100\n")
    project = '[fish]\nfiles = "fish.csv"\n[counts]\nfiles = "log.csv"\n[weight]\nhead_count = 1000\n'
    fish_assets.run(write(tmp_path / "fish.toml", project + "grades_g = [1600]\nharvest_weight_g = 2199\n"))
    results = tmp_path / "store/results"
    first = {
        name: pd.read_csv(results / f"weight/{name}.csv").query("pen == 'Pen 1'")
        for name in ("samples", "grades", "harvest", "outliers")
    }
    assert (
        first["samples"]["biomass_kg"].tolist() == [1000, 1300, 1440] and first["outliers"]["weight_g"].item() == 16000
    )
    assert first["grades"]["fish"].tolist() == [300, 600] and first["harvest"]["harvest_date"].item() == "2026-07-31"
    report = (results / "report.html").read_text(encoding="utf-8")
    assert report.index("<td>Pen 2<") < report.index("<td>Pen 10<") and '"name":"Pen 11"' in report
    with pytest.raises(UserError, match="no weight model"):
        fish_assets.weigh(tmp_path, tmp_path / "fish.csv")


def test_each_camera_day_of_the_farm_as_typed(shared, tmp_path):
    farm = shutil.copytree(shared / "cases/farm", tmp_path / "farm", copy_function=shutil.copyfile)
    write(farm / "fish.toml", (farm / "fish.toml").read_text() + "grades_g = [2500]\n")
    fish_assets.run(farm, models="auto")
    truth = pd.read_csv(farm / "truth.csv")
    found, grades = (
        pd.read_csv(farm / f"store/results/weight/{name}.csv").merge(truth, on=["pen", "date"])
        for name in ("samples", "grades")
    )
    assert len(found) == len(truth) and (found["mean_weight_g_x"] / found["mean_weight_g_y"]).between(0.98, 1.02).all()
    np.testing.assert_allclose(*grades.dropna(subset="from_g")[["share", "share_over_2500_g"]].T.to_numpy(), atol=0.02)


def test_the_salmon_are_forecast_no_worse_than_by_a_line(shared, tmp_path):
    file = (shared / "data/fish/king_salmon_growth.csv").as_posix()
    fish_assets.run(write(tmp_path / "fish.toml", f'[fish]\nfiles = "{file}"\n[weight]\n'))
    mape = pd.read_csv(tmp_path / "store/results/weight/scores.csv").query("metric == 'mape'").set_index("model")
    assert mape["n"]["auto"] == 12 and mape["value"]["auto"] < mape["value"]["last_two_weighings"]


def test_a_restocked_pen_has_neither_its_old_species_nor_a_loss_of_weight():
    days = {"date": ["2024-03-10", "2024-08-10"], "month": ["2024-03", "2024-08"], "mean_weight_g": [1050.0, 80.0]}
    rows = pl.DataFrame(days | {"pen": "A", "species": ["trout", "char"]})
    assert standing_stock(rows)["species"].to_list() == ["char"]
    assert with_growth(rows.with_columns(species=pl.lit("trout")))["growth_g_per_day"].count() == 0
