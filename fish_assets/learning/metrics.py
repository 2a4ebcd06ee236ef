"""Scores of classes, probabilities and amounts. All are fractions or in the unit scored, never per cent."""

from collections.abc import Iterable

import numpy as np
import polars as pl

from fish_assets.quality.schema import SCORES


def as_scores(rows: Iterable[tuple]) -> pl.DataFrame:
    """From rows of model, protocol, lead, group, metric, value and n. A value that is not finite becomes blank."""
    table = pl.DataFrame(list(rows), SCORES.dtypes, orient="row")
    return table.with_columns(pl.when(pl.col("value").is_finite()).then("value"))


def confusion(observed: np.ndarray, predicted: np.ndarray, classes: int) -> np.ndarray:
    """Counts by observed class (rows) and predicted class (columns)."""
    return np.bincount(observed * classes + predicted, minlength=classes**2).reshape(classes, classes)


def per_class_scores(counts: np.ndarray) -> dict[str, np.ndarray]:
    """Precision, recall and F1 of each class. A score with nothing to count is NaN."""
    hits, observed, predicted = counts.diagonal(), counts.sum(axis=1), counts.sum(axis=0)
    with np.errstate(invalid="ignore"):
        return {
            "precision": hits / predicted,
            "recall": hits / observed,
            "f1": 2 * hits / (observed + predicted),
        }


def ranked_probability_score(probabilities: np.ndarray, observed: np.ndarray) -> np.ndarray:
    """For each row, from 0 (sure and right) to 1 (sure of the opposite end). Classes are ordered."""
    classes = probabilities.shape[1]
    reached = np.arange(classes) >= observed[:, None]
    return ((probabilities.cumsum(axis=1) - reached) ** 2).sum(axis=1) / (classes - 1)


def ratio_interval(numerator: np.ndarray, denominator: np.ndarray, blocks: np.ndarray) -> tuple[float, float]:
    """A 95% interval of sum(numerator) / sum(denominator), resampling whole blocks of rows that err together."""
    _, block = np.unique(blocks, return_inverse=True)
    above, below = np.bincount(block, numerator), np.bincount(block, denominator)
    if len(above) < 2:
        return np.nan, np.nan
    draws = np.random.default_rng(0).integers(len(above), size=(2000, len(above)))
    low, high = np.quantile(above[draws].sum(axis=1) / below[draws].sum(axis=1), [0.025, 0.975])
    return float(low), float(high)


def error_scores(observed: np.ndarray, predicted: np.ndarray) -> dict[str, float]:
    error = predicted - observed
    return {"rmse": float(np.sqrt(np.mean(error**2))), "mae": float(np.mean(np.abs(error)))}
