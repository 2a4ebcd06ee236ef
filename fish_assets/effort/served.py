"""`auto`: for each gear and lead, whichever of the trees and the baselines won on validation, with intervals."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np

from fish_assets.effort.baselines import HistoricalAverage, Persistence
from fish_assets.effort.fleet import Swings
from fish_assets.effort.history import LEADS, Forecaster, History
from fish_assets.effort.trees import LATER, NEXT_DAY, Trees
from fish_assets.learning.trees import from_json, to_json
from fish_assets.periods import steps_between

CANDIDATES = ("persistence", "historical_average", "trees")
"""In the order that settles a tie."""
MIN_DAYS = 10
INTERVAL = (0.05, 0.95)
_KNOTS = np.array([0, 0.01, 0.1, 0.3, 1, 2, 4, 8, 16, 32, 64, 128, 512, 4096])
_MIN_CELLS_PER_KNOT = 40


def _spread(forecast: np.ndarray, observed: np.ndarray) -> list[list[float]]:
    """For each class of forecast with enough cells: its middle, and the quantiles of what was then observed."""
    classes, rows = np.searchsorted(_KNOTS, forecast), []
    for own in np.flatnonzero(np.bincount(classes) >= _MIN_CELLS_PER_KNOT):
        ratios = observed[classes == own] / (forecast[classes == own] + 0.1)
        rows.append([float(np.median(forecast[classes == own])), *map(float, np.quantile(ratios, INTERVAL))])
    return rows


def _lead(anchor: str, target: str) -> int:
    return min(steps_between(anchor, target), max(LEADS))


@dataclass(frozen=True)
class Served:
    average: HistoricalAverage
    trees: Trees | None = None
    rmse: np.ndarray | None = None
    """On validation, as candidate x lead x gear. Without it, persistence is served."""
    spreads: list[list[list[float]]] = field(default_factory=list)

    @classmethod
    def fit(cls, history: History, seed: int = 0) -> Self:
        average = HistoricalAverage.fit(history)
        earlier = history.before(start := history.validation_start())
        pairs = list(history.pairs(start))
        if len(history.whole) < MIN_DAYS or not pairs or not (trees := Trees.fit(earlier, seed)):
            return cls(average)
        trial = cls(HistoricalAverage.fit(earlier), trees)
        made = [trial._candidates(history, anchor, target) for anchor, _, target in pairs]
        errors = np.array(
            [((each - history.hours(pair[2])) ** 2).mean(axis=(2, 3)) for each, pair in zip(made, pairs, strict=True)]
        )
        # A lead that validation has no case of is judged by the nearest that it has.
        leads = np.array([lead for _, lead, _ in pairs])
        cases = [np.flatnonzero(abs(leads - lead) == abs(leads - lead).min()) for lead in LEADS]
        rmse = np.sqrt(np.stack([errors[own].mean(axis=0) for own in cases], axis=1))
        spreads = []
        for own, best in zip(cases, rmse.argmin(axis=0), strict=True):
            chosen = np.array([made[case][best, np.arange(len(best))] for case in own])
            spreads.append(_spread(chosen.ravel(), np.ravel([history.hours(pairs[case][2]) for case in own])))
        return cls(average, Trees.fit(history, seed), rmse, spreads)

    def _candidates(self, history: History, anchor: str, target: str) -> np.ndarray:
        models: list[Forecaster] = [Persistence(), self.average, self.trees or Persistence()]
        return np.array([model.forecast(history, anchor, target) for model in models]) * history.sea

    def choice(self, anchor: str, target: str) -> np.ndarray:
        """Each gear's place in `CANDIDATES`."""
        if self.rmse is None:
            return np.zeros(len(self.average.mean), int)
        return self.rmse[:, _lead(anchor, target) - 1].argmin(axis=0)

    def forecast(self, history: History, anchor: str, target: str) -> np.ndarray:
        best = self.choice(anchor, target)
        return self._candidates(history, anchor, target)[best, np.arange(len(best))]

    def interval(self, history: History, hours: np.ndarray, anchor: str, target: str) -> np.ndarray:
        """The low and high ends around a forecast, or NaN without validation."""
        if not self.spreads or not (spread := self.spreads[_lead(anchor, target) - 1]):
            return np.full((2, *hours.shape), np.nan)
        knots, *ends = np.array(spread).T
        low, high = ((hours + 0.1) * np.interp(np.log(hours + 0.1), np.log(knots + 0.1), end) for end in ends)
        return np.array([np.minimum(low, hours), np.maximum(high, hours)]) * history.sea

    def files(self) -> dict[str, Any]:
        model = {
            "average": self.average.mean.tolist(),
            "swings": self.trees and self.trees.swings.coefficients,
            "rmse": None if self.rmse is None else self.rmse.tolist(),
            "spreads": self.spreads,
        }
        boosters = self.trees.boosters if self.trees else {}
        return {"model.json": model} | {
            f"{reach}.xgboost.json": to_json(booster) for reach, booster in boosters.items()
        }

    @classmethod
    def load(cls, folder: Path) -> Self:
        model, trees = json.loads((folder / "model.json").read_bytes()), None
        if model["swings"]:
            boosters = {reach: from_json((folder / f"{reach}.xgboost.json").read_text()) for reach in (NEXT_DAY, LATER)}
            trees = Trees(Swings(model["swings"]), boosters)
        rmse = np.array(model["rmse"]) if model["rmse"] else None
        return cls(HistoricalAverage(np.array(model["average"], np.float32)), trees, rmse, model["spreads"])
