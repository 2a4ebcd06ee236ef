"""Boosted trees that correct a first guess of each cell's hours. Past the next day, they only share out a total."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from fish_assets.effort.features import Cells, describe_cells
from fish_assets.effort.fleet import Swings
from fish_assets.effort.history import History, lead_of
from fish_assets.learning.served import Saved
from fish_assets.learning.trees import boost
from fish_assets.periods import shift, steps_between

MAX_ANCHORS, ROWS_PER_ANCHOR = 150, 2500
NEXT_DAY, LATER = "next_day", "later"
FAINT_SHARE = 0.1
"""Forecasts under this share of a fished cell's usual hours fade to zero, which is what such cells mostly get."""
_USUAL_FLEET_HOURS = 25_000
_SETTINGS = {"objective": "reg:tweedie", "tweedie_variance_power": 1.1, "subsample": 0.7, "colsample_bytree": 0.25}
_SETTINGS |= {"max_depth": 5, "min_child_weight": 500, "max_bin": 64}
_RATE_AND_ROUNDS = {NEXT_DAY: (0.09, 200), LATER: (0.2, 60)}


def _sampled(history: History, anchor: str, seed: int) -> tuple[Cells, np.ndarray]:
    """Some of an anchor's cells, busy ones more often, and the weight that makes up for those left out."""
    if ("sample", anchor) not in history.memo:
        cells = describe_cells(history, history.calendar.window(history.days, anchor, anchor))
        chance = np.sqrt(cells.base)
        chance = np.minimum(chance * ROWS_PER_ANCHOR / max(chance.sum(), 1), 1)
        kept = np.random.default_rng([seed, steps_between("1900-01-01", anchor)]).random(len(chance)) < chance
        sample = Cells(cells.places[kept], cells.base[kept], cells.features[kept])
        history.memo["sample", anchor] = sample, 1 / chance[kept]
    return history.memo["sample", anchor]


def _fleet_weights(hours: np.ndarray) -> np.ndarray:
    totals = hours.sum(axis=(1, 2))
    return _USUAL_FLEET_HOURS / (totals + 0.1 * _USUAL_FLEET_HOURS)


def _toward(
    history: History, swings: Swings, cells: Cells, window: list[str], target: str
) -> tuple[np.ndarray, np.ndarray]:
    """The first guess for a target, and the features with those that depend on the target."""
    lead = lead_of(window[0], target)
    factor = swings.factors(history, window, target, lead)[cells.places // history.sea.size]
    # An unknown day is negative and not NaN, since a single NaN slows XGBoost by half.
    week_ago = history.hours(day).take(cells.places) if (day := shift(target, -7)) in window else -1
    more = [np.full(len(factor), lead), factor, (week_ago + 0.1) / cells.base]
    return cells.base * factor, np.column_stack([cells.features, np.array(more, np.float32).T])


def _examples(
    history: History, swings: Swings, anchor: str, targets: list[str], seed: int
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """The features, the truth over the first guess, and the weights. The targets share out the anchor's cells."""
    cells, stands_for = _sampled(history, anchor, seed)
    window = history.calendar.window(history.days, anchor, anchor)
    for turn, target in enumerate(targets):
        part, observed = slice(turn, None, len(targets)), history.hours(target)
        some = Cells(cells.places[part], cells.base[part], cells.features[part])
        (guess, features), gear = _toward(history, swings, some, window, target), some.places // history.sea.size
        if target != shift(anchor, 1):
            # Days ahead, the trees would learn to return to the training season's level. So they get the true total.
            guessed = np.bincount(gear, stands_for[part] * guess, len(observed)) * len(targets)
            guess = guess * (observed.sum(axis=(1, 2)) / guessed.clip(1e-9)).clip(1e-3)[gear]
        # Each gear and day counts alike, or slack days would teach nothing.
        weights = stands_for[part] * _fleet_weights(history.hours(anchor))[gear]
        yield features, observed.take(some.places) / guess, weights * guess


def _scaled_to(totals: np.ndarray, hours: np.ndarray) -> np.ndarray:
    return hours * (totals / hours.sum(axis=(1, 2)).clip(1e-9))[:, None, None]


@dataclass(frozen=True)
class Trees(Saved):
    swings: Swings
    boosters: dict[str, Any]

    @classmethod
    def fit(cls, history: History, seed: int = 0) -> Self | None:
        """None where no fishing was followed by a complete day."""
        swings = Swings.fit(history)
        targets: dict[str, dict[str, list[str]]] = {NEXT_DAY: {}, LATER: {}}
        for anchor, lead, target in history.pairs():
            if history.calendar.is_alike(anchor, target):
                targets[NEXT_DAY if lead == 1 else LATER].setdefault(anchor, []).append(target)
        boosters = {}
        for reach, by_anchor in targets.items():
            anchors = list(by_anchor)[:: -(len(by_anchor) // MAX_ANCHORS + 1)]
            rows = [row for anchor in anchors for row in _examples(history, swings, anchor, by_anchor[anchor], seed)]
            if any(ratios.any() for _, ratios, _ in rows):
                features, ratios, weights = map(np.concatenate, zip(*rows, strict=True))
                rate, rounds = _RATE_AND_ROUNDS[reach]
                boosters[reach] = boost(_SETTINGS | {"eta": rate, "seed": seed}, features, ratios, weights, rounds)
        return cls(swings, boosters) if len(boosters) == len(targets) else None

    def forecast(self, history: History, anchor: str, target: str) -> np.ndarray:
        """Across the edge of a closed season, it starts from the last days that were like the target."""
        hours = self._forecast(history, anchor, target)
        for gear, calendar in history.calendar.by_gear().items():
            if calendar.is_closed(anchor) != calendar.is_closed(target):
                hours[gear] = self._forecast(replace(history, calendar=calendar), anchor, target)[gear]
        return hours

    def _forecast(self, history: History, anchor: str, target: str) -> np.ndarray:
        window, hours = history.calendar.window(history.days, anchor, target), np.zeros_like(history.hours(anchor))
        if not window and history.calendar.is_closed(target):
            return hours
        window = window or history.calendar.window(history.days, anchor, anchor)
        if history.memo.get("newest", (None,))[0] != window:  # the leads of one anchor come in a row
            history.memo["newest"] = window, describe_cells(history, window)
        cells = history.memo["newest"][1]
        if len(cells.places):
            guess, features = _toward(history, self.swings, cells, window, target)
            booster = self.boosters[NEXT_DAY if target == shift(window[0], 1) else LATER]
            hours.put(cells.places, guess * booster.inplace_predict(features))
        last = history.hours(window[0])
        faint = (
            FAINT_SHARE * (last.sum(axis=(1, 2), keepdims=True) + 1) / ((last > 0).sum(axis=(1, 2), keepdims=True) + 1)
        )
        lead = lead_of(window[0], target)
        totals = self.swings.totals(history, window, target, lead) if lead > 1 else hours.sum(axis=(1, 2))
        hours = _scaled_to(totals, hours)
        return _scaled_to(totals, hours**3 / (hours**2 + faint**2)).astype(np.float32)
