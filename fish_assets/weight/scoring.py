"""Nested cross-validation: whatever a model searches, removes or chooses, it does within the training fish."""

from collections.abc import Callable

import numpy as np
import polars as pl

from fish_assets.learning.scores import Group, Terms, as_scores, error_terms, rmse_and_mae, score_rows
from fish_assets.learning.splits import folds, holdout_start
from fish_assets.progress import track
from fish_assets.weight.shapes import MIN_WEIGHED

WITHOUT_OUTLIERS, PEN_GROWTH = "without_outliers", "growth"
"""The groups of scores besides `all`."""


def predict_unseen(
    fish: pl.DataFrame, trial: Callable[[pl.DataFrame, pl.DataFrame], pl.DataFrame], test_from: str | None, seed: int
) -> pl.DataFrame:
    """Every fish with what `trial(training, test)` gives it. The test fish reach it without their weights."""
    splits = [("cv", held) for held in folds(fish.height, seed)]
    if test_from:
        months = fish["date"].str.head(7).fill_null("").sort().to_list()
        holdout_start(months, test_from, MIN_WEIGHED, "weight.test_from", "weighed fish")
        splits.append(("holdout", (fish["date"] >= test_from).fill_null(False).to_numpy()))
    return pl.concat(
        fish.filter(held)
        .hstack(trial(fish.filter(~held), fish.filter(held).drop("weight_g")))
        .with_columns(protocol=pl.lit(protocol))
        for protocol, held in track(splits, "folds")
    )


def _terms(observed: np.ndarray, predicted: np.ndarray) -> dict[str, np.ndarray]:
    amounts = {"observed": observed, "predicted": predicted, "observed_squared": observed**2}
    return error_terms(observed, predicted) | amounts | {"relative": abs(predicted / observed - 1)}


def _formulas(sums: Terms) -> Terms:
    cases, scores = sums["cases"], rmse_and_mae(sums)
    spread = sums["observed_squared"] - sums["observed"] ** 2 / cases
    scores |= {
        "mse": scores["rmse"] ** 2,
        "r2": 1 - sums["squared"] / spread,
        "mape": sums["relative"] / cases,
        "rpd": np.sqrt(spread / (cases - 1)) / scores["rmse"],
        "mean_error": sums["predicted"] / sums["observed"] - 1,
    }
    return scores | ({"interval_coverage": sums["covered"] / cases} if "covered" in sums else {})


def score_predictions(tested: pl.DataFrame, group: str = "all") -> pl.DataFrame:
    """Errors are in grams, or fractions of the weight. The intervals resample fish."""
    rows = []
    for (model, protocol), fish in tested.group_by("model", "protocol", maintain_order=True):
        terms = _terms(fish["weight_g"].to_numpy(), fish["predicted_weight_g"].to_numpy())
        if fish["weight_low_g"].count():
            terms["covered"] = fish["weight_g"].is_between(fish["weight_low_g"], fish["weight_high_g"]).to_numpy()
        rows += score_rows(Group(model, protocol, name=group), terms, _formulas, np.arange(fish.height))
    return as_scores(rows)
