"""Quantities over months by cells whose value for a month depends on no later month."""

import math

import numpy as np


def lagged(values: np.ndarray, months: int) -> np.ndarray:
    shifted = np.full(values.shape, np.nan)
    shifted[months:] = values[: max(len(values) - months, 0)]
    return shifted


def in_full_years(months: int) -> int:
    """Rounded up to the same calendar month."""
    return 12 * math.ceil(months / 12)


def running_mean(values: np.ndarray, half_life: float = 1e9) -> np.ndarray:
    """The mean so far down each column, skipping gaps. Older rows count less.

    >>> running_mean(np.array([[2.0], [np.nan], [4.0]])).round(3).ravel().tolist()
    [2.0, 2.0, 3.0]
    """
    from scipy.signal import lfilter

    is_known, decay = np.isfinite(values), [1, -(0.5 ** (1 / half_life))]
    total, weight = (lfilter([1], decay, terms, axis=0) for terms in (np.where(is_known, values, 0), is_known * 1.0))
    return np.divide(total, weight, out=np.full(values.shape, np.nan), where=weight > 0)


def seasonal_mean(values: np.ndarray, age: int, half_life_years: float = 1e9) -> np.ndarray:
    """The mean of the same calendar month, over the years that are at least `age` months old."""
    means = np.empty(values.shape)
    for month in range(min(12, len(values))):
        means[month::12] = running_mean(values[month::12], half_life_years)
    return lagged(means, in_full_years(age))
