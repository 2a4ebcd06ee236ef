"""A 90% interval for a catch rate, from how far off such expectations have lately been."""

import numpy as np
import polars as pl

_ENDS, _BINS, _LEAST_CASES, _RECENT_CASES_MONTHS = (0.05, 0.95), 6, 150, 60


def fit_spread(expected: np.ndarray, cases: pl.DataFrame) -> np.ndarray:
    """Rows of a typical square root of the expectation, and the two quantiles of the error in that."""
    is_recent = (cases["month"].rank("dense", descending=True) <= _RECENT_CASES_MONTHS).to_numpy()
    root = np.sqrt(expected[is_recent])
    errors = np.sqrt(cases["cpue"].to_numpy()[is_recent]) - root
    bins = np.array_split(np.argsort(root, kind="stable"), np.clip(len(root) // _LEAST_CASES, 1, _BINS))
    return np.array([[root[some].mean(), *np.quantile(errors[some], _ENDS)] for some in bins])


def with_interval(prediction: pl.DataFrame, expected: np.ndarray, spread: np.ndarray) -> pl.DataFrame:
    expected = expected.astype(float)
    root = np.sqrt(expected)
    low, high = ((root + np.interp(root, spread[:, 0], spread[:, end])).clip(0) ** 2 for end in (1, 2))
    return prediction.with_columns(
        expected_cpue=expected, cpue_low=np.minimum(low, expected), cpue_high=np.maximum(high, expected)
    )
