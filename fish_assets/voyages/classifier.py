"""Fishing or not, learnt from labelled fixes, and its test against the rule that needs none."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from fish_assets.learning.metrics import as_scores, confusion, per_class_scores
from fish_assets.learning.trees import from_json, to_json
from fish_assets.tracks.fixes import HOUR, speeds_of, track_of
from fish_assets.voyages import movement

WINDOW_MINUTES = (3, 12, 32, 65, 150)
NEARBY_FIXES = (-3, -2, -1, 1, 2, 3)
NEARBY_HOURS = 3
MARGIN_HOURS = 6
"""The widest window, and the reach of the rule whose verdicts it averages."""
MIN_LABELS_PER_CLASS = 30
MAX_TRAINING_FIXES = 500_000
FOLDS = 5
MODELS = ("unlabelled", "trained", "speed_band")
NAIVE_BAND_KN = (1, 5)
_TREES = {
    "objective": "binary:logistic",
    "max_depth": 5,
    "eta": 0.07,
    "subsample": 0.8,
    "colsample_bytree": 0.6,
    "min_child_weight": 3,
}
_ROUNDS = 200


def features(fixes: pl.DataFrame, by_rule: np.ndarray) -> pl.DataFrame:
    """Speeds and turns at and around each fix. No position, so that a model carries to other grounds."""
    track, speed, course = track_of(fixes), speeds_of(fixes), fixes["course_deg"].to_numpy()
    rows = np.arange(len(speed))
    columns = {"speed": speed, "by_rule": by_rule}
    for offset in NEARBY_FIXES:
        other = (rows + offset).clip(0, len(rows) - 1)
        near = (
            (other == rows + offset)
            & (track.vessel[other] == track.vessel)
            & (abs(track.time[other] - track.time) <= NEARBY_HOURS * HOUR)
        )
        columns[f"speed{offset:+}"] = np.where(near, speed[other], np.nan)
        columns[f"turn{offset:+}"] = np.where(near, abs((course[other] - course + 180) % 360 - 180), np.nan)
    here = rows.astype(np.int32)
    for minutes in WINDOW_MINUTES:
        first, last = movement.windows(track, minutes, movement.ADJACENT_HOURS)
        for side, window in {"before": (first, here), "after": (here, last), "around": (first, last)}.items():
            mean = movement.window_means(speed, *window)
            columns[f"speed_{side}_{minutes}"] = speed - mean
            columns[f"spread_{side}_{minutes}"] = np.sqrt(
                np.maximum(movement.window_means(speed**2, *window) - mean**2, 0)
            )
            columns[f"straightness_{side}_{minutes}"] = movement.straightness(track, *window)
            columns[f"rule_{side}_{minutes}"] = movement.window_means(by_rule, *window)
    return pl.DataFrame(columns).cast(pl.Float32)


def _fit(examples: pl.DataFrame, seed: int) -> Any:
    import xgboost

    inputs = examples["features"].struct.unnest().to_numpy()
    return xgboost.train(_TREES | {"seed": seed}, xgboost.DMatrix(inputs, examples["label"].to_numpy()), _ROUNDS)


def apply_served(fixes: pl.DataFrame, by_rule: np.ndarray, served: Mapping[str, str], trees: str) -> np.ndarray:
    """The probability of fishing, by the model that `learn` chose for each gear, and otherwise by the rule."""

    model = fixes["gear"].cast(pl.String).replace_strict(served, default="", return_dtype=pl.String).to_numpy()
    probability = np.where(
        model == "speed_band", fixes["speed_kn"].is_between(*NAIVE_BAND_KN).fill_null(False), by_rule
    )
    if (trained := model == "trained").any():
        probability[trained] = from_json(trees).inplace_predict(features(fixes, by_rule).filter(trained).to_numpy())
    return probability


def fishing_scores(observed: pl.Series, predicted: pl.Series) -> dict[str, float]:
    counts = confusion(observed.cast(int).to_numpy(), predicted.cast(int).to_numpy(), 2)
    of_fishing = {metric: float(values[1]) for metric, values in per_class_scores(counts).items()}
    return of_fishing | {"accuracy": float(counts.trace() / counts.sum())}


def score_table(tested: pl.DataFrame) -> pl.DataFrame:
    """The scores of `learn`'s predictions, overall and by gear."""
    rows = []
    for (model,), own in tested.group_by("model", maintain_order=True):
        for (group,), some in [(("all",), own), *own.sort("gear").group_by("gear", maintain_order=True)]:
            scores = fishing_scores(some["label"], some["predicted"])
            rows += [(model, "cv", None, group, metric, value, some.height) for metric, value in scores.items()]
    return as_scores(rows)


def _by_model(tested: pl.DataFrame) -> pl.DataFrame:
    return tested.unpivot(index=["vessel_id", "time", "gear", "label"], variable_name="model", value_name="predicted")


def learn(examples: pl.DataFrame, seed: int = 0) -> tuple[pl.DataFrame, str | None, dict[str, str]]:
    """Out-of-fold predictions by each method, the trees, and the method that did best for each gear.

    `examples` has vessel_id, time, gear, label, in_port and a struct of `features`. Folds are whole vessels, or
    stretches of time if there is only one.
    """
    at_sea, inputs = ~pl.col("in_port"), pl.col("features").struct
    tested = examples.select(
        "vessel_id",
        "time",
        "gear",
        "label",
        speed_band=inputs.field("speed").is_between(*NAIVE_BAND_KN).fill_null(False) & at_sea,
        unlabelled=(inputs.field("by_rule") > 0.5) & at_sea,
    )
    counts = examples.filter(at_sea)["label"].value_counts()["count"]
    if len(counts) < 2 or (counts < MIN_LABELS_PER_CLASS).any():
        return _by_model(tested.with_columns(auto="unlabelled")), None, {}
    by_vessel = examples["vessel_id"].n_unique() > 1
    group = (
        pl.col("vessel_id").cast(pl.String).rank("dense")
        if by_vessel
        else (pl.col("time").rank("ordinal") - 1) * FOLDS // pl.len()
    )
    fold = examples.select(group % FOLDS).to_series().to_numpy()
    probability = np.zeros(examples.height)
    for left_out in np.unique(fold):
        trees = _fit(examples.filter(pl.Series(fold != left_out), at_sea), seed)
        probability[fold == left_out] = trees.inplace_predict(
            examples["features"].filter(fold == left_out).struct.unnest().to_numpy()
        )
    tested = tested.with_columns(trained=pl.Series(probability > 0.5) & ~examples["in_port"])
    served = {
        str(gear): max(MODELS, key=lambda model: np.nan_to_num(fishing_scores(rows["label"], rows[model])["f1"]))
        for (gear,), rows in tested.sort("gear").group_by("gear", maintain_order=True)
    }
    choice = pl.col("gear").cast(pl.String).replace_strict(served, return_dtype=pl.String)
    tested = tested.with_columns(auto=pl.coalesce(pl.when(choice == model).then(model) for model in MODELS))
    return _by_model(tested), to_json(_fit(examples.filter(at_sea), seed)), served
