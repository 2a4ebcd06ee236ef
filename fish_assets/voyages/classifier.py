"""Fishing or not, learnt from labelled fixes, and its test against the rule that needs none."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from fish_assets.frames import factorize
from fish_assets.learning.scores import Group, Terms, as_scores, point_scores, precision_recall_f1, score_rows
from fish_assets.learning.selection import best_candidate
from fish_assets.learning.served import Saved
from fish_assets.learning.splits import FOLDS
from fish_assets.threads import in_parallel, own_cores
from fish_assets.tracks.fixes import HOUR, during, speeds_of, track_of
from fish_assets.voyages import movement
from fish_assets.voyages.hours import half_legs, longest_of
from fish_assets.voyages.patterns import is_frozen

WINDOW_MINUTES = (3, 12, 32, 65, 150)
NEARBY_FIXES = (-3, -2, -1, 1, 2, 3)
NEARBY_HOURS = 3
LONG_WINDOW_MINUTES = (180, 360, 660)
MIN_LABELS_PER_CLASS = 30
MAX_TRAINING_FIXES = 500_000
MODELS = ("unlabelled", "trained", "speed_band", "always")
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
            columns[f"speed_{side}_{minutes}"] = speed - movement.window_means(speed, *window)
            columns[f"spread_{side}_{minutes}"] = movement.speed_spread(speed, *window)
            columns[f"straightness_{side}_{minutes}"] = movement.straightness(track, *window)
            columns[f"rule_{side}_{minutes}"] = movement.window_means(by_rule, *window)
    for minutes in LONG_WINDOW_MINUTES:
        first, last = movement.windows(track, minutes, float(LONG_WINDOW_MINUTES[-1] / 60))
        for side, window in {"before": (first, here), "after": (here, last), "around": (first, last)}.items():
            made_good, sailed = movement.knots_made_good_and_sailed(track, *window)
            columns |= {f"made_good_{side}_{minutes}": made_good, f"sailed_{side}_{minutes}": sailed}
    return pl.DataFrame({name: values.astype(np.float32, copy=False) for name, values in columns.items()})


def _fit(examples: pl.DataFrame, seed: int) -> Any:
    import xgboost

    inputs = examples["features"].struct.unnest().to_numpy()
    data = xgboost.DMatrix(inputs, examples["label"].to_numpy(), nthread=own_cores())
    trees = xgboost.train(_TREES | {"seed": seed, "nthread": own_cores()}, data, _ROUNDS)
    trees.set_param({"nthread": 0})  # all, for predicting
    return trees


def examples_of(fixes: pl.DataFrame, by_rule: np.ndarray, bounds: tuple[int, int], days: int) -> pl.DataFrame:
    """One day's labelled fixes with their features, thinned so that all `days` together stay within the limit."""
    hours = sum(half_legs(track_of(fixes), longest_of(fixes))) / HOUR
    described = fixes.with_columns(features=features(fixes, by_rule).to_struct(), hours=np.round(hours, 5))
    labelled = described.filter(during(bounds), pl.col("label").is_not_null())
    return labelled.gather_every(max(math.ceil(labelled.height * days / MAX_TRAINING_FIXES), 1))


@dataclass(frozen=True)
class ServedFishing(Saved):
    by_gear: dict[str, str]
    """The one of `MODELS` that did best. A gear without labels gets the rule that needs none."""
    trees: Any = None

    def is_fishing(self, fixes: pl.DataFrame, by_rule: np.ndarray) -> pl.Series:
        fishing = by_rule > 0.5
        if set(self.by_gear.values()) - {"unlabelled"}:
            fishing = self._by_labels(fixes, by_rule) & ~is_frozen(track_of(fixes), speeds_of(fixes))
        return pl.Series(fishing) & ~fixes["in_port"]

    def _by_labels(self, fixes: pl.DataFrame, by_rule: np.ndarray) -> np.ndarray:
        gears, gear = factorize(fixes["gear"])
        model = np.array([self.by_gear.get(name, "") for name in gears], str)
        in_band = fixes["speed_kn"].is_between(*NAIVE_BAND_KN).fill_null(False)
        probability = np.select([(model == "speed_band")[gear], (model == "always")[gear]], [in_band, 1], by_rule)
        if (trained := (model == "trained")[gear]).any():
            probability[trained] = self.trees.inplace_predict(features(fixes, by_rule).filter(trained).to_numpy())
        return probability > 0.5


def _terms(tested: pl.DataFrame, predicted: str) -> Terms:
    truth, said, hours = (tested[name].to_numpy() for name in ("label", predicted, "hours"))
    counts = {"hits": truth & said, "observed": truth, "predicted": said, "right": truth == said}
    return counts | {"observed_hours": hours * truth, "predicted_hours": hours * said}


def _formulas(sums: Terms) -> Terms:
    hours_error = sums["predicted_hours"] / sums["observed_hours"] - 1
    return precision_recall_f1(sums) | {"accuracy": sums["right"] / sums["cases"], "hours_error": hours_error}


def score_table(tested: pl.DataFrame) -> pl.DataFrame:
    """The scores of `learn`'s predictions, overall and by gear. The intervals resample days of vessels."""
    rows = []
    both = pl.concat(
        [tested.with_columns(gear=pl.lit("all")), tested.cast({"gear": pl.String}).sort("gear", maintain_order=True)]
    )
    for (model, gear), fixes in both.group_by("model", "gear", maintain_order=True):
        day = pl.struct(pl.col("vessel_id").cast(pl.String), pl.col("time").dt.date()).rank("dense")
        terms = _terms(fixes, "predicted")
        rows += score_rows(Group(model, "cv", name=gear), terms, _formulas, fixes.select(day).to_series().to_numpy())
    return as_scores(rows)


def _best_models(tested: pl.DataFrame) -> dict[str, str]:
    return {str(gear): _best_model(rows) for (gear,), rows in tested.sort("gear").group_by("gear", maintain_order=True)}


def _best_model(tested: pl.DataFrame) -> str:
    f1 = {model: point_scores(_terms(tested, model), _formulas)["f1"] for model in MODELS}
    return best_candidate({model: 1 - np.nan_to_num(score) for model, score in f1.items()}, ["speed_band", "always"])


def _by_model(tested: pl.DataFrame) -> pl.DataFrame:
    return tested.unpivot(
        index=["vessel_id", "time", "gear", "label", "hours"], variable_name="model", value_name="predicted"
    )


def learn(examples: pl.DataFrame, seed: int = 0) -> tuple[pl.DataFrame, ServedFishing]:
    """Out-of-fold predictions by each method, and the model to serve.

    `examples` has vessel_id, time, gear, label, hours, in_port and a struct of `features`. Folds are vessels, or
    stretches of time if there is only one.
    """
    at_sea, inputs = ~pl.col("in_port"), pl.col("features").struct
    tested = examples.select(
        "vessel_id",
        "time",
        "gear",
        "label",
        "hours",
        always=at_sea,
        speed_band=inputs.field("speed").is_between(*NAIVE_BAND_KN).fill_null(False) & at_sea,
        unlabelled=(inputs.field("by_rule") > 0.5) & at_sea,
    )
    counts = examples.filter(at_sea)["label"].value_counts()["count"]
    if len(counts) < 2 or (counts < MIN_LABELS_PER_CLASS).any():
        return _by_model(tested.with_columns(auto="unlabelled")), ServedFishing({})
    by_vessel = examples["vessel_id"].n_unique() > 1
    group = (
        pl.col("vessel_id").cast(pl.String).rank("dense")
        if by_vessel
        else (pl.col("time").rank("ordinal") - 1) * FOLDS // pl.len()
    )
    fold = examples.select(group % FOLDS).to_series().to_numpy().astype(int)
    probability = np.zeros(examples.height)
    # No row is of fold -1, so the first fit is on all of them.
    served_trees, *trials = in_parallel(
        lambda left_out: _fit(examples.filter(pl.Series(fold != left_out), at_sea), seed), [-1, *np.unique(fold)]
    )
    for left_out, trees in zip(np.unique(fold), trials, strict=True):
        probability[fold == left_out] = trees.inplace_predict(
            examples["features"].filter(fold == left_out).struct.unnest().to_numpy()
        )
    tested = tested.with_columns(trained=pl.Series(probability > 0.5) & ~examples["in_port"])
    # Each fold is judged by the model that the other folds chose, so that `auto` gains nothing from the choice.
    auto = np.zeros(tested.height, bool)
    for left_out in np.unique(fold):
        chosen = _best_models(tested.filter(fold != left_out))
        choice = pl.col("gear").cast(pl.String).replace_strict(chosen, default=MODELS[0], return_dtype=pl.String)
        verdict = pl.coalesce(pl.when(choice == model).then(model) for model in MODELS)
        auto[fold == left_out] = tested.filter(fold == left_out).select(verdict).to_series()
    served = ServedFishing(_best_models(tested), served_trees)
    return _by_model(tested.with_columns(auto=auto)), served
