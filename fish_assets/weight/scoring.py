"""Nested cross-validation: whatever a model searches, removes or chooses, it does within the training fish."""

from collections.abc import Callable, Iterator

import numpy as np
import polars as pl

from fish_assets.learning.metrics import as_scores, error_scores
from fish_assets.progress import track

FOLDS = 5


def folds(count: int, seed: int) -> Iterator[np.ndarray]:
    """The fish that each fold holds out."""
    fold = np.random.default_rng(seed).permutation(count) % FOLDS
    return (fold == own for own in range(FOLDS))


def predict_unseen(
    fish: pl.DataFrame, trial: Callable[[pl.DataFrame, pl.DataFrame], pl.DataFrame], test_from: str | None, seed: int
) -> pl.DataFrame:
    """Every fish with what `trial(training, test)` gives it. The test fish reach it without their weights."""
    splits = [("cv", held) for held in folds(fish.height, seed)]
    if test_from:
        splits.append(("holdout", (fish["date"] >= test_from).fill_null(False).to_numpy()))
    return pl.concat(
        fish.filter(held)
        .hstack(trial(fish.filter(~held), fish.filter(held).drop("weight_g")))
        .with_columns(protocol=pl.lit(protocol))
        for protocol, held in track(splits, "folds")
    )


def weight_scores(observed: np.ndarray, predicted: np.ndarray) -> dict[str, float]:
    errors = error_scores(observed, predicted)
    with np.errstate(divide="ignore", invalid="ignore"):
        return errors | {
            "mse": errors["rmse"] ** 2,
            "r2": 1 - errors["rmse"] ** 2 / observed.var(),
            "mape": np.mean(abs(predicted / observed - 1)),
            "rpd": observed.std(ddof=len(observed) > 1) / np.float64(errors["rmse"]),
            "mean_error": predicted.mean() / observed.mean() - 1,
        }


def score_predictions(tested: pl.DataFrame) -> pl.DataFrame:
    rows = []
    for (model, protocol), own in tested.group_by("model", "protocol", maintain_order=True):
        scores = weight_scores(own["weight_g"].to_numpy(), own["predicted_weight_g"].to_numpy())
        if own["weight_low_g"].count():
            scores["interval_coverage"] = own.select(
                pl.col("weight_g").is_between("weight_low_g", "weight_high_g").mean()
            ).item()
        rows += [(model, protocol, None, "all", name, value, own.height) for name, value in scores.items()]
    return as_scores(rows)
