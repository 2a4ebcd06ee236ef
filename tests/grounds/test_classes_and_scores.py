import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import accuracy_score, f1_score, precision_recall_fscore_support

from fish_assets.catch.rates import catch_rates
from fish_assets.catch.units import Units
from fish_assets.grounds.classes import class_index, classify_month
from fish_assets.grounds.forecasters import as_prediction
from fish_assets.grounds.schemas import CLASSES
from fish_assets.grounds.scores import score_predictions
from fish_assets.project import load_project
from tests.helpers import catch_of


def classes_of(rates, **options):
    return classify_month(pl.DataFrame({"cpue": rates}, {"cpue": pl.Float64}), **options)["class"].to_pandas()


def test_hand_worked_months():
    assert classes_of([6, 1, 4, 2, 3, 5]).tolist() == ["high", "low", "medium", "low", "medium", "high"]
    assert classes_of([0, 0, 0, 0, 5, 9]).tolist() == ["low"] * 4 + ["high"] * 2
    assert classes_of([0, 1, 2, 3], keep_zeros=False).tolist() == ["low", "medium", "high"]
    assert classes_of([1, 2, None]).empty


@given(st.lists(st.integers(0, 9), min_size=3, max_size=30))
def test_classes_rise_with_cpue_and_equal_rates_share_one(rates):
    levels = pd.Series(class_index(pl.from_pandas(classes_of(rates)))).groupby(np.array(rates)).agg(["min", "max"])
    assert (levels["min"] == levels["max"]).all()
    assert levels["min"].is_monotonic_increasing


def test_albacore_has_the_known_row_counts(shared):
    project = load_project(shared / "projects/albacore.toml")
    rates = catch_rates(catch_of(*project.catch.files)[0], ["ALB"], project.grounds.box, Units())
    counts = pd.Series(
        {month: len(classify_month(own, keep_zeros=False)) for (month,), own in rates.group_by("month")}
    ).sort_index()
    assert (counts["2000-01":"2014-12"].sum(), counts["2015-01":"2015-12"].sum()) == (9_799, 740)


def test_scores_agree_with_scikit_learn():
    random = np.random.default_rng(0)
    tested = (
        as_prediction(random.dirichlet([1, 1, 1], 200))
        .to_pandas()
        .assign(
            model="m",
            protocol="holdout",
            lead=1,
            month=random.choice(["2020-01", "2020-02"], 200),
            cpue=3.0,
            expected_cpue=1.0,
            cpue_low=0.0,
            cpue_high=2.0,
            lat=random.choice([-12.5, -2.5], 200),
            observed=random.choice(CLASSES, 200),
        )
    )
    scores, confusion = (table.to_pandas() for table in score_predictions(pl.from_pandas(tested)))
    score = scores.set_index(["group", "metric"])["value"]
    pair = tested["observed"], tested["predicted"]
    assert score["all", "macro_f1"] == pytest.approx(f1_score(*pair, average="macro"))
    precision, recall, *_ = precision_recall_fscore_support(*pair, labels=["high"])
    assert (score["high", "precision"], score["high", "recall"]) == pytest.approx((precision[0], recall[0]))
    south = tested[tested["lat"] < -10]
    assert score["20S-10S", "accuracy"] == pytest.approx(accuracy_score(south["observed"], south["predicted"]))
    assert score["all", "mae"] == 2
    assert confusion.groupby("group")["n"].sum()[["all", "20S-10S"]].tolist() == [200, len(south)]
