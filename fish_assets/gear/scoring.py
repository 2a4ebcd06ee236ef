"""The split into training and test, and the scores."""

from datetime import datetime

import numpy as np
import polars as pl

from fish_assets.errors import NotEnoughData
from fish_assets.frames import factorize, text_hashes
from fish_assets.gear.classifier import labels_of, learnable_gears, verdicts, vessel_blocks
from fish_assets.gear.samples import Samples
from fish_assets.learning.scores import (
    Group,
    Terms,
    accuracy_and_macro_f1,
    as_scores,
    class_terms,
    one_class_rows,
    point_scores,
    score_rows,
)
from fish_assets.learning.splits import holdout_start, start_of_newest

TEST_PERCENT = 30
CALIBRATION_BINS = 10


def first_test_day(days: list[str], test_from: str | None) -> str:
    return holdout_start(days, test_from or start_of_newest(days, TEST_PERCENT), 1, "gear.test_from", "day with fixes")


def learnable_test(training: Samples, test: Samples) -> tuple[Samples, list[str]]:
    """The test samples of the gears that `training` can teach, and those gears."""
    gears = learnable_gears(training.heads)
    test = test[labels_of(test.heads, gears) >= 0]
    if test.heads.is_empty():
        raise NotEnoughData("No vessel with a learnable gear is left to test on. Set an earlier gear.test_from.")
    return test, gears


def split(stretches: pl.DataFrame, test_from: datetime) -> tuple[pl.Series, pl.Series]:
    """Which stretches train and which test. A vessel seen on both sides of `test_from` serves only one of them."""
    late = pl.col("start") >= test_from
    drawn = pl.Series(text_hashes(stretches["vessel_id"]) % 100 < TEST_PERCENT)
    is_test_vessel = late.all().over("vessel_id") | (late.any().over("vessel_id") & drawn)
    sides = stretches.select(train=~late & ~is_test_vessel, test=late & is_test_vessel)
    return sides["train"], sides["test"]


def gear_shares(heads: pl.DataFrame, gears: list[str]) -> np.ndarray:
    """Each gear's share of the vessels: all that the naive baseline knows."""
    labels = labels_of(heads.filter(pl.col("voyage_id").is_null()), gears)
    counts = np.bincount(labels[labels >= 0], minlength=len(gears)) + 1
    return counts / counts.sum()


def _terms(tested: pl.DataFrame, gears: list[str]) -> Terms:
    declared, predicted = (labels_of(tested.select(gear=name), gears) for name in ("declared", "predicted"))
    of_declared = tested.select(f"p_{gear}" for gear in gears).to_numpy()[np.arange(tested.height), declared]
    probability = tested["probability"].to_numpy()
    in_bin = (probability * CALIBRATION_BINS).astype(int)[:, None] == np.arange(CALIBRATION_BINS + 1)
    return class_terms(declared, predicted, len(gears)) | {
        "log_loss": -np.log(of_declared.clip(1e-4)),
        "overconfidence": in_bin * (probability - (declared == predicted))[:, None],
    }


def _formulas(sums: Terms) -> Terms:
    overall = accuracy_and_macro_f1(sums)
    return {
        "accuracy": overall["accuracy"],
        "balanced_accuracy": np.nanmean(sums["hits"] / sums["observed"], axis=-1),
        "macro_f1": overall["macro_f1"],
        "log_loss": sums["log_loss"] / sums["cases"],
        "calibration_error": abs(sums["overconfidence"]).sum(axis=-1) / sums["cases"],
    }


def overall_scores(tested: pl.DataFrame, gears: list[str]) -> dict[str, float]:
    """Accuracy, F1 and calibration error as fractions, and log loss in nats."""
    return point_scores(_terms(tested, gears), _formulas)


def score_predictions(tested: pl.DataFrame, gears: list[str]) -> pl.DataFrame:
    """For vessels, overall, by gear and where the model is sure; and for voyages. The intervals resample vessels."""
    rows, is_vessel = [], pl.col("voyage_id").is_null()
    groups = {"all": is_vessel, "sure": is_vessel & ~pl.col("unsure"), "voyages": ~is_vessel}
    for (model,), judged in tested.group_by("model", maintain_order=True):
        for group, wanted in groups.items():
            if (cases := judged.filter(wanted)).is_empty():
                continue
            terms, vessels = _terms(cases, gears), factorize(cases["vessel_id"])[1]
            rows += score_rows(Group(model, "holdout", name=group), terms, _formulas, vessels)
            if group == "all":
                for place, gear in enumerate(gears):
                    rows += one_class_rows(Group(model, "holdout", name=gear), terms, place, vessels)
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
    return verdicts(heads, found, gears, {"it has no track image": unseen})
