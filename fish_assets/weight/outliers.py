"""Fish that cannot be right: by Rosner's generalized ESD test on their weight, or by their size among their batch."""

import numpy as np
import polars as pl
from scipy import stats

from fish_assets.weight.cube_law import CubeLaw
from fish_assets.weight.shapes import Inputs

SIGNIFICANCE, MAX_SHARE, MAX_OUTLIERS = 0.05, 0.1, 1000
MAX_DEVIATIONS, MIN_BATCH = 6, 5
LARGER, SMALLER, OTHER_SHAPE, HEAVIER, LIGHTER = 1.6, 3, 1.5, 4, 7
"""However alike a batch is, a fish within these factors of its median is believed."""
BEYOND_THE_WEIGHED = 3


def esd_steps(values: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each of `most` removals: the value's place, the statistic R, and the critical value lambda."""
    left, places, statistics = np.arange(len(values)), [], []
    for _ in range(most):
        distances = abs(values[left] - values[left].mean()) / max(values[left].std(ddof=1), 1e-9)
        places.append(left[distances.argmax()])
        statistics.append(distances.max())
        left = left[left != places[-1]]
    count = len(values) - np.arange(most)
    t = stats.t.isf(SIGNIFICANCE / (2 * count), count - 2)
    return np.array(places, int), np.array(statistics), (count - 1) * t / np.sqrt((count - 2 + t**2) * count)


def generalized_esd(values: np.ndarray, most: int) -> np.ndarray:
    """The outliers' places: all up to the last removal whose statistic passes its critical value.

    >>> generalized_esd(np.array([1.0, 2, 1, 2, 1, 2, 1, 30]), 2).tolist()
    [7]
    """
    places, statistics, critical = esd_steps(values, most)
    return places[: np.flatnonzero(statistics > critical).max(initial=-1) + 1]


def find_outliers(fish: pl.DataFrame, inputs: Inputs) -> tuple[np.ndarray, CubeLaw]:
    """Which fish they are, and the fit without them. A second pass clears those that a gross error had pulled off."""
    kept = np.ones(fish.height, bool)
    law = CubeLaw.fit(fish, inputs)
    for _ in range(2):
        outliers = generalized_esd(
            law.studentized_residuals(fish, kept), min(int(MAX_SHARE * fish.height), MAX_OUTLIERS)
        )
        if np.array_equal(kept, now := ~np.isin(np.arange(fish.height), outliers)):
            break
        kept, law = now, CubeLaw.fit(fish.filter(now), inputs)
    return ~kept, law


def with_reasons(fish: pl.DataFrame, inputs: Inputs) -> pl.DataFrame:
    """The fish with `outlier_reason`, which is null for most."""
    is_outlier, law = find_outliers(fish, inputs)
    words = "weighs {} g where its measurements suggest {} g, {} standard deviations off (generalized ESD)"
    expected = pl.Series(law.predict(fish)).round_sig_figs(3)
    off = pl.Series(abs(law.studentized_residuals(fish, ~is_outlier))).round(1)
    return fish.with_columns(
        outlier_reason=pl.when(pl.Series(is_outlier)).then(pl.format(words, "weight_g", pl.lit(expected), pl.lit(off)))
    )


def _is_far(logs: pl.Expr, below: float, above: float) -> pl.Expr:
    off = logs - logs.median()
    reach = MAX_DEVIATIONS * off.abs().median() / stats.norm.ppf(0.75)
    return ((off > reach.clip(np.log(above))) | (-off > reach.clip(np.log(below)))) & (logs.count() >= MIN_BATCH)


def weight_reasons(fish: pl.DataFrame, dimensions: list[str] | None) -> pl.Series:
    """Why a weight is not believed, where no model can check it against the fish's size. Null for most."""
    weight, sample = pl.col("weight_g"), ["pen", "species", "date"]
    is_unchecked = pl.any_horizontal(pl.col(dimensions).is_null()) if dimensions else pl.lit(True)
    words = pl.format(
        "weighs {} g, where the others weigh about {} g", weight, weight.median().over(sample).round_sig_figs(3)
    )
    is_odd = _is_far(weight.log(), LIGHTER, HEAVIER).over(sample)
    return fish.select(outlier_reason=pl.when(is_unchecked & is_odd).then(words)).to_series()


def size_reasons(fish: pl.DataFrame, law: CubeLaw) -> pl.Series:
    """Why a fish's measurements are not believed, judged by the others of its pen and species. Null for most.

    Weight goes with the cube of size, so one camera row of a net or of two fish can outweigh a whole sample.
    """
    batch, dimensions = ["pen", "species"], law.inputs.dimensions

    reasons = []
    for column, greatest in zip(dimensions, law.limits[1], strict=False):
        size, name = pl.col(column).log(), column.removesuffix("_cm")
        is_alone = size.count().over(batch) < MIN_BATCH
        is_odd = _is_far(size, SMALLER, LARGER).over(batch) | (
            is_alone & (size > greatest + np.log(BEYOND_THE_WEIGHED))
        )
        usual = pl.when(is_alone).then(np.exp(greatest)).otherwise(pl.col(column).median().over(batch))
        words = f"its {name} is {{}} cm, where others have about {{}} cm"
        reasons.append(pl.when(is_odd).then(pl.format(words, column, usual.round_sig_figs(3))))
        is_misshapen = _is_far(size - pl.col(dimensions[0]).log(), OTHER_SHAPE, OTHER_SHAPE).over(batch)
        reasons.append(pl.when(is_misshapen).then(pl.lit(f"its {name} does not fit its other measurements")))
    return fish.select(outlier_reason=pl.coalesce(reasons)).to_series()
