import numpy as np
import polars as pl
import pytest
import xgboost
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics
from sklearn.model_selection import KFold, cross_val_score

from fish_assets.weight import outliers, scoring, stock, swarms, tuning
from fish_assets.weight.comparison import MODELS, Task
from fish_assets.weight.counts import HeadCounts
from fish_assets.weight.served import choose
from fish_assets.weight.shapes import Inputs

LENGTH = Inputs(["length_cm"], [])
# Rosner (1983), as worked in the NIST/SEMATECH e-Handbook, section 1.3.5.17.3.
ROSNER = """
-0.25 0.68 0.94 1.15 1.20 1.26 1.26 1.34 1.38 1.43 1.49 1.49 1.55 1.56 1.58 1.65 1.69 1.70
1.76 1.77 1.81 1.91 1.94 1.96 1.99 2.06 2.09 2.10 2.14 2.15 2.23 2.24 2.26 2.35 2.37 2.40
2.47 2.54 2.62 2.64 2.90 2.92 2.92 2.93 3.21 3.26 3.30 3.59 3.68 4.30 4.64 5.34 5.42 6.01
"""


def shoal(count, seed=0, length=20, condition=1.0, spread=0.1, error=0.0):
    """Fish that follow the cube law, with lengths measured to within `error`."""
    random = np.random.default_rng(seed)
    true = length * random.lognormal(0, spread, count)
    weight = condition / 100 * true**3 * random.lognormal(0, 0.05, count)
    return pl.DataFrame({"length_cm": true * random.lognormal(0, error, count), "weight_g": weight})


@pytest.fixture(scope="module")
def model():
    return choose(shoal(200), LENGTH)[0]


def test_generalized_esd_gives_rosners_worked_example():
    values = np.array(ROSNER.split(), float)
    _, statistics, critical = outliers.esd_steps(values, 10)
    np.testing.assert_allclose(
        statistics, [3.118, 2.942, 3.179, 2.810, 2.815, 2.848, 2.279, 2.310, 2.101, 2.067], atol=1e-3
    )
    np.testing.assert_allclose(
        critical, [3.158, 3.151, 3.143, 3.136, 3.128, 3.120, 3.111, 3.103, 3.094, 3.085], atol=1e-3
    )
    assert values[outliers.generalized_esd(values, 10)].tolist() == [6.01, 5.42, 5.34]


def test_a_true_giant_is_kept_and_slips_of_the_pen_are_not():
    odd = pl.DataFrame({"length_cm": [60.0, 20, 200], "weight_g": [2200.0, 800, 80]})
    assert np.flatnonzero(outliers.find_outliers(pl.concat([odd, shoal(100)]), LENGTH)[0]).tolist() == [1, 2]


@given(st.floats(0.5, 150), st.floats(1.01, 2))
def test_a_longer_fish_is_heavier_and_beyond_the_weighed_ones_is_flagged(model, length, factor):
    weighed = model.weigh(pl.DataFrame({"length_cm": [length, length * factor, None]}))
    assert weighed["predicted_weight_g"][0] < weighed["predicted_weight_g"][1] and weighed.row(2) == (None,) * 4
    assert weighed["weight_low_g"][0] < weighed["predicted_weight_g"][0] < weighed["weight_high_g"][0]
    assert weighed["extrapolated"][0] == (not 16 < length < 25) or 13 < length < 28


def test_intervals_cover_and_widen_with_extrapolation(model):
    fresh = shoal(2000, seed=1)
    assert 0.85 < fresh["weight_g"].is_between(*model.weigh(fresh)["weight_low_g", "weight_high_g"]).mean() < 0.95
    weighed = model.weigh(pl.DataFrame({"length_cm": [20.0, 30, 60]}))
    assert ((weighed["weight_high_g"] / weighed["weight_low_g"]).diff()[1:] > 0.1).all()


def test_a_narrow_range_of_rough_lengths_misleads_the_allometric_fit_and_not_auto():
    small, grown = shoal(200, spread=0.04, error=0.03), shoal(500, length=45)
    auto, plain = (
        own.predict(grown).mean() for own in (choose(small, LENGTH)[0], MODELS["allometric"](Task(small, LENGTH)))
    )
    assert abs(auto / grown["weight_g"].mean() - 1) < 0.15 and plain / grown["weight_g"].mean() < 0.6


def test_a_pens_interval_keeps_the_models_error_until_a_few_fish_are_weighed(model):
    pen = shoal(5000, seed=2, condition=1.08)
    unweighed = stock.mean_weight(model, pen.with_columns(weight_g=pl.lit(None, pl.Float64)))
    some = stock.mean_weight(model, pen.with_columns(pl.when(pl.int_range(pl.len()) < 20).then("weight_g")))
    truth = pen["weight_g"].mean()
    assert unweighed["mean_weight_g"] < 0.95 * truth and unweighed["mean_high_g"] > 0.99 * truth
    assert some["mean_low_g"] < truth < some["mean_high_g"] < 1.05 * some["mean_low_g"]


def test_condition_growth_and_biomass_by_hand(model):
    def month(day, weights):
        fish = pl.DataFrame(
            {"date": day, "pen": "A", "species": None, "head_count": None, "length_cm": 20.0, "weight_g": weights}
        )
        return stock.pen_weights(model, fish.with_columns(file=0, row=0), HeadCounts({"A": 2000}))[0]

    months = pl.concat([month("2021-03-22", [110.0, 130]), month("2021-02-10", [70.0, 90])])
    grown = stock.with_growth(months).row(-1, named=True)
    assert [grown[name] for name in ("mean_weight_g", "condition_factor", "growth_g_per_day", "biomass_kg")] == [
        120,
        1.5,
        1,
        240,
    ]
    assert grown["specific_growth_per_day"] == pytest.approx(np.log(1.5) / 40, abs=1e-5)


def test_no_fit_sees_the_fish_it_is_scored_on_and_every_fish_is_scored():
    def trial(training, test):
        assert not set(training["length_cm"]) & set(test["length_cm"]) and "weight_g" not in test.columns
        return test.select(predicted_weight_g=pl.col("length_cm") ** 3 / 100)

    tested = scoring.predict_unseen(shoal(43), trial, None, 0)
    observed, predicted = tested["weight_g"].to_numpy(), tested["predicted_weight_g"].to_numpy()
    table = scoring.score_predictions(tested.with_columns(model=pl.lit("cube"), weight_low_g=None))
    scores = dict(table["metric", "value"].rows())
    assert sorted(observed) == sorted(shoal(43)["weight_g"])
    theirs = (metrics.r2_score, metrics.mean_squared_error, metrics.mean_absolute_percentage_error)
    assert [scores[name] for name in ("r2", "mse", "mape")] == pytest.approx(
        [score(observed, predicted) for score in theirs]
    )


@pytest.mark.parametrize("name", MODELS)
def test_every_model_of_the_comparison_learns(name):
    fresh = shoal(200, seed=1)
    fitted = MODELS[name](Task(shoal(80), LENGTH, birds=6, rounds=2))
    assert metrics.r2_score(fresh["weight_g"], fitted.predict(fresh)) > 0.85
    assert name != "allometric" or fitted.parameters["b"] == pytest.approx(3, abs=0.15)


@pytest.mark.parametrize(
    ("cost", "reach", "least"),
    [
        (lambda x: ((x - [1, -2]) ** 2).sum(axis=1), 5, [1, -2]),
        (lambda x: (10 + x**2 - 10 * np.cos(2 * np.pi * x)).sum(axis=1), 5.12, [0, 0]),
        (lambda x: 100 * (x[:, 1] - x[:, 0] ** 2) ** 2 + (1 - x[:, 0]) ** 2, 2, [1, 1]),
    ],
    ids=["shifted sphere", "Rastrigin", "Rosenbrock"],
)
@pytest.mark.parametrize("search", [swarms.sparrow_search, swarms.particle_swarm])
def test_the_swarms_find_the_minimum_of_standard_functions(search, cost, reach, least):
    found = search(cost, np.full(2, -reach), np.full(2, reach), 60, 150)
    assert found.point == pytest.approx(least, abs=0.05) and found.curve == sorted(found.curve, reverse=True)


def test_the_chaotic_flock_follows_the_logistic_map_and_reaches_the_bounds():
    points = swarms.logistic_points(60, 3)
    assert points[0] == pytest.approx([1, 0, (0.56209505 - 0.1805) / (0.95 - 0.1805)]) and points.max() <= 1


def test_the_quick_objective_equals_cross_val_score():
    fish, points = shoal(60), np.array([[30, 3, 0.2], [8, 3, 0.2], [50, 3, 0.2], [5, 12, 1]])
    measured, weights = LENGTH.plain(fish), fish["weight_g"].to_numpy()
    objective = tuning.CrossValidated(measured, weights)
    for point in points:
        trees = xgboost.XGBRegressor(
            n_estimators=int(point[0]), max_depth=int(point[1]), learning_rate=point[2], tree_method="exact"
        )
        plain = cross_val_score(
            trees, measured, weights, cv=KFold(5, shuffle=True, random_state=0), scoring="neg_mean_squared_error"
        )
        assert objective(point[None]) == pytest.approx(-plain.mean())
