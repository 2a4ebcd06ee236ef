"""Holdouts, folds and refit calendars. A period is a month or a day, as text."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from datetime import date

import numpy as np

from fish_assets.errors import NotEnoughData
from fish_assets.periods import is_day, shift, steps_between

FOLDS = 5


def holdout_start(periods: Sequence[str], first: str, min_training: int, setting: str, unit: str) -> str:
    """`first`, if enough of the sorted `periods` lie before it and one from it on."""
    before = bisect_left(periods, first)
    if before < min_training or before == len(periods):
        raise NotEnoughData(
            f"The holdout starts at {first}, but the data runs from {periods[0] or 'undated'} to {periods[-1]}. "
            f"It needs {min_training} {unit} before it and one from it on. Set {setting}."
        )
    return first


def start_of_newest(periods: Sequence[str], percent: int, in_steps: bool = False) -> str:
    """The first of the newest `percent` of the periods. `in_steps` of 7 or 30, it does not move with every new one.

    >>> start_of_newest(["2021-01", "2021-02", "2021-03", "2021-04"], 25)
    '2021-04'
    """
    place = len(periods) * (100 - percent) // 100
    step = max(size for size in (1, 7, 30) if size == 1 or (in_steps and place >= 3 * size))
    return periods[place - place % step]


def folds(count: int, seed: int) -> Iterator[np.ndarray]:
    """For each fold, which of `count` cases it holds out."""
    fold_of = np.random.default_rng(seed).permutation(count) % FOLDS
    return (fold_of == fold for fold in range(FOLDS))


def last_refit(period: str, every: int) -> str:
    """The newest period up to this one in which a model is refitted. Refits fall on fixed periods.

    >>> last_refit("2021-08", 12)
    '2021-01'
    """
    number = date.fromisoformat(period).toordinal() if is_day(period) else steps_between("2000-01", period)
    return shift(period, -(number % every))


def held_out_from(periods: Sequence[str], trained_to: str) -> str | None:
    """The first of the later half of the periods that a model has not seen. None if it has seen them all."""
    unseen = [period for period in periods if period > trained_to]
    return unseen[len(unseen) // 2] if unseen else None
