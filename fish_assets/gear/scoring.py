"""The split into training and test, the scores, and the choice of `auto`."""

from datetime import datetime

import numpy as np
import polars as pl
from pandas.util import hash_array

from fish_assets.gear.classifier import labels_of, verdicts, vessel_blocks
from fish_assets.learning.metrics import as_scores, confusion, per_class_scores

TEST_SHARE = 0.3


def split(stretches: pl.DataFrame, test_from: datetime) -> tuple[pl.Series, pl.Series]:
    """Which stretches train and which test. A vessel seen on both sides of `test_from` serves only one of them."""
    late = pl.col("start") >= test_from
    drawn = pl.Series(hash_array(stretches["vessel_id"].cast(pl.String).to_numpy()) % 1000 < 1000 * TEST_SHARE)
    is_test_vessel = late.all().over("vessel_id") | (late.any().over("vessel_id") & drawn)
    sides = stretches.select(train=~late & ~is_test_vessel, test=late & is_test_vessel)
    return sides["train"], sides["test"]


def gear_shares(heads: pl.DataFrame, gears: list[str]) -> np.ndarray:
    """Each gear's share of the vessels: all that the naive baseline knows."""
    labels = labels_of(heads.filter(pl.col("voyage_id").is_null()), gears)
    counts = np.bincount(labels[labels >= 0], minlength=len(gears)) + 1
    return counts / counts.sum()


def confusion_of(tested: pl.DataFrame, gears: list[str]) -> np.ndarray:
    declared, predicted = (labels_of(tested.select(gear=name), gears) for name in ("declared", "predicted"))
    return confusion(declared, predicted, len(gears))


def overall_scores(tested: pl.DataFrame, gears: list[str]) -> dict[str, float]:
    by_gear = per_class_scores(confusion_of(tested, gears))
    given = tested.select(f"p_{gear}" for gear in gears).to_numpy()[
        np.arange(tested.height), labels_of(tested.select(gear="declared"), gears)
    ]
    right, probability = (tested["declared"] == tested["predicted"]).to_numpy(), tested["probability"].to_numpy()
    return {
        "accuracy": right.mean(),
        "balanced_accuracy": np.nanmean(by_gear["recall"]),
        "macro_f1": np.nanmean(by_gear["f1"]),
        "log_loss": -np.log(given.clip(1e-4)).mean(),
        "calibration_error": np.abs(np.bincount((probability * 10).astype(int), right - probability)).sum()
        / len(right),
    }


def score_predictions(tested: pl.DataFrame, gears: list[str]) -> pl.DataFrame:
    """For vessels, overall, by gear and where the model is sure; and for voyages."""
    rows, is_vessel = [], pl.col("voyage_id").is_null()
    for (model,), own in tested.group_by("model", maintain_order=True):
        for group, wanted in {"all": is_vessel, "sure": is_vessel & ~pl.col("unsure"), "voyages": ~is_vessel}.items():
            if (some := own.filter(wanted)).is_empty():
                continue
            overall, counts = overall_scores(some, gears), confusion_of(some, gears)
            rows += [(model, "holdout", None, group, metric, value, some.height) for metric, value in overall.items()]
            for place, gear in enumerate(gears if group == "all" else ()):
                rows += [
                    (model, "holdout", None, gear, metric, each[place], counts[place].sum())
                    for metric, each in per_class_scores(counts).items()
                ]
    return as_scores(rows)


def confusion_table(tested: pl.DataFrame) -> pl.DataFrame:
    return tested.group_by("model", "declared", "predicted").len("n").sort("model", "declared", "predicted")


def image_roles(
    voyage_ids: list[str], training: pl.DataFrame, test: pl.DataFrame, gears: list[str]
) -> tuple[np.ndarray, np.ndarray]:
    """Each image's label, and whether it is to "train", "validate" or "test", or is "unused"."""
    held_out = pl.Series(np.where(vessel_blocks(training, 5) == 4, "validate", "train"))
    sides = pl.concat([training.with_columns(role=held_out), test.with_columns(role=pl.lit("test"))])
    found = pl.DataFrame({"voyage_id": voyage_ids}, {"voyage_id": pl.String}).join(
        sides, "voyage_id", "left", maintain_order="left"
    )
    labels = labels_of(found, gears)
    return labels, np.where(labels >= 0, found["role"].to_numpy(), "unused").astype(str)


def from_voyages(
    heads: pl.DataFrame, voyage_ids: list[str], probabilities: np.ndarray, training: pl.DataFrame, gears: list[str]
) -> pl.DataFrame:
    """Verdicts from an image model. A vessel takes its voyages' mean, and what has no image takes the gears' shares."""
    names = [str(place) for place in range(len(gears))]
    drawn = pl.DataFrame(probabilities, names, orient="row").with_columns(
        voyage_id=pl.Series(voyage_ids, dtype=pl.String)
    )
    joined = heads.join(drawn, "voyage_id", "left", maintain_order="left")
    pooled = (
        pl.when(pl.col("voyage_id").is_null())
        .then(pl.col(names).mean().over("vessel_id", "gear"))
        .otherwise(pl.col(names))
    )
    found = joined.select(pooled).to_numpy().astype(float)
    unseen = np.isnan(found[:, 0])
    found[unseen] = gear_shares(training, gears)
    return verdicts(heads, found, gears).with_columns(unsure=pl.col("unsure") | unseen)
