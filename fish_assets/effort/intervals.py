"""A cell's 90% interval, from what followed such forecasts in cells that were fished as steadily."""

import numpy as np

from fish_assets.effort.history import History

_KNOTS = np.array([0, 0.01, 0.1, 0.3, 1, 2, 4, 8, 16, 32, 64, 128, 512, 4096])
_MIN_CELLS_PER_KNOT, _STEADY_DAYS = 40, 4
_STEADINESS = (0, 0.25)
Spread = list[list[float]]
"""Rows of a class of steadiness, a forecast, and the two ends as multiples of it."""


def steadiness(history: History, anchor: str, target: str, hours: np.ndarray) -> np.ndarray:
    """0 for a cell that was empty on one of the last days, and 2 for one that never fell far under the forecast."""
    days = history.calendar.window(history.days, anchor, target, _STEADY_DAYS) or [anchor]
    least = np.min([history.hours(day) for day in days], axis=0)
    return np.searchsorted(_STEADINESS, least / (hours + 0.1))


def fit_spread(forecast: np.ndarray, steady: np.ndarray, observed: np.ndarray) -> Spread:
    """Where over a twentieth of the cells stay empty, the low end cannot fail, so the high end takes the tenth."""
    classes, rows = steady * (len(_KNOTS) + 1) + np.searchsorted(_KNOTS, forecast), []
    for one in np.flatnonzero(np.bincount(classes) >= _MIN_CELLS_PER_KNOT):
        own = classes == one
        low, tenth, high = np.quantile(observed[own] / (forecast[own] + 0.1), (0.05, 0.9, 0.95))
        rows.append([float(end) for end in (steady[own][0], np.median(forecast[own]), low, high if low else tenth)])
    return rows


def ends_of(spread: Spread, hours: np.ndarray, steady: np.ndarray) -> np.ndarray:
    rows, ends = np.array(spread), np.zeros((2, *hours.shape))
    for level in np.unique(steady):
        _, knots, *multiples = rows[rows[:, 0] == rows[abs(rows[:, 0] - level).argmin(), 0]].T
        own = hours[steady == level] + 0.1
        ends[:, steady == level] = [own * np.interp(np.log(own), np.log(knots + 0.1), end) for end in multiples]
    return np.array([np.minimum(ends[0], hours), np.maximum(ends[1], hours)])
