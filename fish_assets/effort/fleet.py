"""Fleet-wide swings: how much more or less each gear will fish than on the newest day."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from fish_assets.effort.history import LEADS, History
from fish_assets.learning.served import Saved
from fish_assets.periods import steps_between

RIDGE, LEVEL_HALF_LIFE_DAYS, INTERVAL = 10, 14, (0.05, 0.95)
GALE_FROM = 8
"""In metres a second."""
_WIND_SCALE, _GALE_SCALE, _NAMED_SCALE, _ONE_BOAT = 5, 0.5, 3, 24.0


def _totals(history: History, day: str) -> np.ndarray:
    if ("totals", day) not in history.memo:
        history.memo["totals", day] = history.hours(day).sum(axis=(1, 2)) + _ONE_BOAT  # one boat more keeps logs tame
    return history.memo["totals", day]


def _signs(history: History, window: Sequence[str], target: str, holidays: Sequence[str]) -> np.ndarray:
    """For each gear: how far it is below its usual level, its last change, the evening, the wind and the calendar."""
    totals, calendar = np.log([_totals(history, day) for day in window[:14]]), history.calendar
    newest, before = window[0], window[min(1, len(window) - 1)]
    by_gear = [np.log(np.exp(totals).mean(axis=0)) - totals[0], totals[0] - totals[min(1, len(totals) - 1)]]
    if history.evening:
        by_gear += list(np.log(24 * history.evening(newest)[1:3].sum(axis=(2, 3)) + 24) - totals[0])
    shared = [*calendar.describe(target) - calendar.describe(newest)]
    shared.append((target in calendar.days_off) - (newest in calendar.days_off))
    shared += [
        _NAMED_SCALE * (calendar.festivity(target, name) - calendar.festivity(newest, name)) for name in holidays
    ]
    wind, earlier = (history.wind(day) if history.wind else np.nan for day in (newest, before))
    coming, today = history.wind_ahead(newest, target), history.wind_ahead(newest, newest)
    gales = [np.maximum(speed - GALE_FROM, 0) * _GALE_SCALE for speed in (coming, today)]
    shared += list(np.nan_to_num([wind / _WIND_SCALE, (wind - earlier) / _WIND_SCALE, *gales]))
    return np.column_stack([*by_gear, np.tile(shared, (totals.shape[1], 1))])


@dataclass(frozen=True)
class Swings(Saved):
    coefficients: list[list[float]]
    """For each lead, a ridge regression of the change in log hours that all gears share. The intercept is last."""
    spreads: list[list[float]]
    """For each lead, the ends of the interval of a total, as multiples of its forecast."""
    holidays: list[str]
    """Those with an effect of their own."""

    @classmethod
    def fit(cls, history: History) -> Self:
        from sklearn.linear_model import Ridge

        calendar, coefficients, spreads = history.calendar, [], []
        holidays = sorted(calendar.named)

        def signs_of(anchor: str, target: str) -> np.ndarray:
            if (key := ("signs", anchor, target)) not in history.memo:
                window = calendar.window(history.days, anchor, target, 14)
                history.memo[key] = _signs(history, window, target, holidays)
            return history.memo[key]

        for lead in LEADS:
            cases = [
                (
                    signs_of(anchor, target),
                    _totals(history, anchor),
                    _totals(history, target),
                    np.full(len(_totals(history, anchor)), steps_between(target, history.days[-1])),
                )
                for anchor, _, target in history.pairs(leads=[lead])
                if calendar.is_alike(anchor, target)
            ]
            if not cases:
                continue
            signs, now, then, age = map(np.concatenate, zip(*cases, strict=True))
            ridge = Ridge(RIDGE).fit(signs, np.log(then / now), np.sqrt(now) * len(cases) / np.sqrt(now).sum())
            # A fit to logs is not right in sums, and a season drifts. So the newest weeks' sums set the level.
            fitted, recency = now * np.exp(ridge.predict(signs)), 0.5 ** (age / LEVEL_HALF_LIFE_DAYS)
            level = (recency @ then) / (recency @ fitted)
            coefficients.append([*map(float, ridge.coef_), float(ridge.intercept_ + np.log(level))])
            spreads.append(np.quantile(then / (level * fitted), INTERVAL, method="weibull").tolist())
        return cls(coefficients, spreads, holidays)

    def factors(self, history: History, window: Sequence[str], target: str, lead: int) -> np.ndarray:
        *slopes, intercept = self.coefficients[min(lead, len(self.coefficients)) - 1]
        return np.exp((_signs(history, window, target, self.holidays) @ slopes + intercept).clip(-3, 3))

    def totals(self, history: History, window: Sequence[str], target: str, lead: int) -> np.ndarray:
        """Each gear's hours."""
        return (self.factors(history, window, target, lead) * _totals(history, window[0]) - _ONE_BOAT).clip(0)
