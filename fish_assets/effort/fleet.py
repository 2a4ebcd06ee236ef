"""Fleet-wide swings: how much more or less each gear will fish than on the newest day."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from fish_assets.effort.history import LEADS, History
from fish_assets.learning.served import Saved

RIDGE = 10
_WIND_SCALE = 5


def _totals(history: History, day: str) -> np.ndarray:
    if ("totals", day) not in history.memo:
        history.memo["totals", day] = history.hours(day).sum(axis=(1, 2)) + 24.0  # one boat more keeps logs tame
    return history.memo["totals", day]


def _signs(history: History, window: Sequence[str], target: str) -> np.ndarray:
    """For each gear: how far it is below its usual level, its last change, the evening, the wind and the calendar."""
    totals = np.log([_totals(history, day) for day in window[:14]])
    newest, before = window[0], window[min(1, len(window) - 1)]
    by_gear = [np.quantile(totals, 0.75, axis=0) - totals[0], totals[0] - totals[min(1, len(totals) - 1)]]
    if history.evening:
        by_gear += list(np.log(24 * history.evening(newest)[1:3].sum(axis=(2, 3)) + 24) - totals[0])
    shared = history.calendar.describe(target) - history.calendar.describe(newest)
    if history.wind:
        wind = history.wind(newest)
        shared = np.append(shared, np.nan_to_num([wind, wind - history.wind(before)]) / _WIND_SCALE)
    return np.column_stack([*by_gear, np.tile(shared, (totals.shape[1], 1))])


@dataclass(frozen=True)
class Swings(Saved):
    coefficients: list[list[float]]
    """For each lead, a ridge regression of the change in log hours that all gears share. The intercept is last."""

    @classmethod
    def fit(cls, history: History) -> Self:
        from sklearn.linear_model import Ridge

        calendar, coefficients = history.calendar, []
        for lead in LEADS:
            signs, changes, weights = [], [], []
            for anchor, _, target in history.pairs(leads=[lead]):
                if calendar.is_alike(anchor, target):
                    now, then = _totals(history, anchor), _totals(history, target)
                    signs.append(_signs(history, calendar.window(history.days, anchor, target, 14), target))
                    changes.append(np.log(then / now))
                    weights.append(np.sqrt(now))
            if signs:
                weight = np.concatenate(weights)
                ridge = Ridge(RIDGE).fit(
                    np.concatenate(signs), np.concatenate(changes), weight * len(signs) / weight.sum()
                )
                coefficients.append([*map(float, ridge.coef_), float(ridge.intercept_)])
        return cls(coefficients)

    def factors(self, history: History, window: Sequence[str], target: str, lead: int) -> np.ndarray:
        *slopes, intercept = self.coefficients[min(lead, len(self.coefficients)) - 1]
        return np.exp((_signs(history, window, target) @ slopes + intercept).clip(-3, 3))
