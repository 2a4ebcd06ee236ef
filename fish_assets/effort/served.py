"""`auto`: for each gear and lead, whichever of the trees and the baselines won on validation, with intervals."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Self

import numpy as np
import polars as pl

from fish_assets.effort.baselines import HistoricalAverage, Persistence
from fish_assets.effort.history import LEADS, Forecaster, History, lead_of
from fish_assets.effort.intervals import Spread, ends_of, fit_spread, steadiness
from fish_assets.effort.schemas import VALIDATION
from fish_assets.effort.trees import Trees
from fish_assets.learning.selection import best_candidate
from fish_assets.learning.served import Saved
from fish_assets.learning.splits import held_out_from
from fish_assets.periods import shift
from fish_assets.threads import in_parallel

BASELINES = ("persistence", "historical_average")
CANDIDATES = (*BASELINES, "trees")
"""In the order that settles a tie."""
MIN_DAYS = 10


def _best(rmse: np.ndarray) -> np.ndarray:
    """Each gear's place in `CANDIDATES`, from errors as candidate x gear."""
    names = (best_candidate(dict(zip(CANDIDATES, errors, strict=True)), BASELINES) for errors in rmse.T)
    return np.array([CANDIDATES.index(name) for name in names])


def _in_season(history: History) -> History:
    """Any forecast of a closed season is right, so its days would choose no model and leave no intervals."""
    days = [day for day in history.days if not history.calendar.is_closed(day)]
    return replace(history, days=days) if len(days) >= MIN_DAYS else history


@dataclass(frozen=True)
class ServedEffort(Saved):
    average: HistoricalAverage
    trees: Trees | None = None
    rmse: np.ndarray | None = None
    """On validation, as candidate x lead x gear. Without it, persistence is served."""
    spreads: list[Spread] = field(default_factory=list)

    @classmethod
    def fit(cls, history: History, seed: int = 0) -> Self:
        judged = _in_season(history)
        average, start = HistoricalAverage.fit(judged), judged.validation_start()
        earlier, pairs = history.before(start), list(judged.pairs(start))
        if len(history.days) < MIN_DAYS or not pairs:
            return cls(average)
        trees, refitted = in_parallel(partial(Trees.fit, seed=seed), [earlier, history])
        if not trees:
            return cls(average)
        trial = cls(HistoricalAverage.fit(judged.before(start)), trees)
        made = [trial._candidates(history, anchor, target) for anchor, _, target in pairs]
        errors = np.array(
            [((each - history.hours(pair[2])) ** 2).mean(axis=(2, 3)) for each, pair in zip(made, pairs, strict=True)]
        )
        # A lead that validation has no case of is judged by the nearest that it has.
        leads = np.array([lead for _, lead, _ in pairs])
        cases = [np.flatnonzero(abs(leads - lead) == abs(leads - lead).min()) for lead in LEADS]
        rmse = np.sqrt(np.stack([errors[of_lead].mean(axis=0) for of_lead in cases], axis=1))
        spreads = []
        for lead, of_lead in enumerate(cases):
            best = _best(rmse[:, lead])
            chosen = np.array([made[case][best, np.arange(len(best))] for case in of_lead])
            anchors, _, targets = zip(*(pairs[case] for case in of_lead), strict=True)
            steady = list(map(partial(steadiness, history), anchors, targets, chosen))
            observed = list(map(history.hours, targets))
            spreads.append(fit_spread(chosen.ravel(), np.ravel(steady), np.ravel(observed)))
        return cls(average, refitted, rmse, spreads)

    def _candidates(self, history: History, anchor: str, target: str) -> np.ndarray:
        models: list[Forecaster] = [Persistence(), self.average, self.trees or Persistence()]
        return np.array([model.forecast(history, anchor, target) for model in models]) * history.sea

    def choice(self, history: History, anchor: str, target: str) -> np.ndarray:
        """Each gear's place in `CANDIDATES`. Only the trees know of closed seasons."""
        if self.rmse is None:
            return np.zeros(len(self.average.mean), int)
        best, own = _best(self.rmse[:, lead_of(anchor, target) - 1]), history.calendar.by_gear()
        calendars = (own.get(gear, history.calendar) for gear in range(len(best)))
        is_closed = [one.is_closed(anchor) or one.is_closed(target) for one in calendars]
        return np.where(is_closed, CANDIDATES.index("trees"), best)

    def forecast(self, history: History, anchor: str, target: str) -> np.ndarray:
        best = self.choice(history, anchor, target)
        return self._candidates(history, anchor, target)[best, np.arange(len(best))]

    def interval(self, history: History, hours: np.ndarray, anchor: str, target: str) -> np.ndarray:
        """The low and high ends around a forecast, or NaN without validation."""
        if not self.spreads or not (spread := self.spreads[lead_of(anchor, target) - 1]):
            return np.full((2, *hours.shape), np.nan)
        return ends_of(spread, hours, steadiness(history, anchor, target, hours)) * history.sea

    def total_interval(self, hours: np.ndarray, anchor: str, target: str) -> np.ndarray:
        """The low and high ends of each gear's total, or NaN without validation."""
        spreads = self.trees.swings.spreads if self.trees else [[np.nan, np.nan]]
        low, high = spreads[min(lead_of(anchor, target), len(spreads)) - 1]
        return np.outer([np.minimum(low, 1), np.maximum(high, 1)], hours.sum(axis=(1, 2)))

    def against_a_new_fit(self, history: History, trained_to: str, seed: int) -> tuple[list[float], list[float]] | None:
        """The mean squared errors of this model and of a new fit, on days that neither saw."""
        if not (first := held_out_from(history.days, trained_to)):
            return None
        pairs = [(anchor, target) for anchor, _, target in history.pairs(first) if shift(anchor, 1) >= first]

        def errors(model: ServedEffort) -> list[float]:
            return [np.mean((model.forecast(history, anchor, day) - history.hours(day)) ** 2) for anchor, day in pairs]

        return errors(self), errors(self.fit(history.before(first), seed))

    def validation(self, gears: Sequence[str]) -> pl.DataFrame:
        scores = np.ndenumerate(np.empty(0) if self.rmse is None else self.rmse.round(5))
        rows = [(CANDIDATES[candidate], lead + 1, gears[gear], rmse) for (candidate, lead, gear), rmse in scores]
        return pl.DataFrame(rows, VALIDATION.dtypes, orient="row")
