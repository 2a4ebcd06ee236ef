"""What the trees see of each cell: its recent hours, its neighbours', and where the boats were last night."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy  # its parts load when they are used, and so not with the definitions

from fish_assets.effort.history import History
from fish_assets.periods import steps_between

QUIET_HOURS = 0.02
"""A cell whose surroundings had less than this is forecast to stay empty."""


@dataclass(frozen=True)
class Cells:
    """The gears' cells that are not quiet."""

    places: np.ndarray
    """Each one's place in a flattened gear x lat x lon array."""
    base: np.ndarray
    """A first guess of its hours, which the trees correct by a factor."""
    features: np.ndarray


def _blur(planes: np.ndarray, cells: float) -> np.ndarray:
    return scipy.ndimage.gaussian_filter(planes, cells, mode="constant", truncate=3, axes=(1, 2))


def _ratio(above: np.ndarray, below: np.ndarray, softener: float = 0.3) -> np.ndarray:
    return (above + softener) / (below + softener)


def _moved(planes: np.ndarray, north: int, east: int) -> np.ndarray:
    _, rows, columns = planes.shape
    return np.pad(planes, ((0, 0), (2, 2), (2, 2)))[:, 2 - north :, 2 - east :][:, :rows, :columns]


def _moved_toward(hours: np.ndarray, appeal: np.ndarray, cells: float) -> np.ndarray:
    """Each cell's hours, shared among the cells within reach by how much boats have liked them."""
    return appeal * _blur(hours / _blur(appeal, cells), cells)


def describe_cells(history: History, window: Sequence[str]) -> Cells:
    """From the days of `window`, newest first."""
    past = np.array([history.hours(day) for day in window])
    ages, totals = np.array([steps_between(day, window[0]) for day in window]), past.sum(axis=(2, 3)) + 1
    last, before, earlier = (past[min(place, len(past) - 1)] for place in range(3))

    def usual(half_life: float) -> np.ndarray:
        """The recent pattern, at the size of the newest day's fleet."""
        weights = (0.5 ** (ages / half_life)).astype(np.float32)
        return np.tensordot(weights, past, 1) * (totals[0] / (weights @ totals))[:, None, None]

    close, near, around, far = (_blur(last, cells) for cells in (0.6, 1.2, 2.5, 5))
    lately, weekly, monthly = map(usual, (1, 3, 10))
    grounds = _blur(monthly, 1.5)
    hotspot = _ratio(monthly, grounds, 0.1)
    moved = [_moved_toward(last, monthly + 0.3 * grounds + 0.05, cells) for cells in (0.8, 2)]
    base = 0.2 * last + 0.5 * close + 0.3 * weekly + 0.05 * around
    hours = [*moved, last, close, near, around, before, earlier, lately, weekly, monthly, grounds, near * hotspot]
    hours += [_blur(planes, 1.5) for planes in (earlier, lately, weekly)]
    hours += [np.median(past[:7], axis=0), scipy.ndimage.maximum_filter(last, (1, 3, 3)), _blur(np.sqrt(last), 1) ** 2]
    hours += [np.tensordot(0.5 ** np.arange(len(past[:6])), np.sqrt(past[:6]), 1) ** 2]
    others = [far, hotspot, _ratio(last, before, 0.5), _ratio(last, near), _ratio(near, grounds), past[:4].min(axis=0)]
    others += [_ratio(near, _blur(before, 1.2)), _ratio(around, _blur(before, 2.5)), (past[:14] > 0).mean(axis=0)]
    others += [_blur(last.sum(axis=0) - last, 1), *np.indices(last.shape)]
    for north, east in ((1, 0), (-1, 0), (0, 1), (0, -1)):  # fleets drift, and tows have a direction
        others += [_ratio(_moved(last, north, east), last, 0.5), _ratio(_moved(near, 2 * north, 2 * east), near)]
    if history.evening:
        layers = history.evening(window[0])
        late, latest, at_sea = layers[:3]
        base = 0.5 * base + 12 * (0.3 * late + 0.4 * _blur(latest, 0.5) + 0.2 * _blur(at_sea, 0.7))
        hours += [24 * planes for layer in layers for planes in (layer, _blur(layer, 1))]
        others += [_ratio(24 * late, last, 1), _ratio(24 * latest, last, 1), *(_blur(one, 2.5) for one in layers[2:])]
    places = np.flatnonzero((around + grounds + base > QUIET_HOURS) & history.sea)
    guess = base.take(places) + 0.1
    columns = [guess, *(planes.take(places) for planes in hours + others)]
    columns += [(planes.take(places) + 0.1) / guess for planes in hours]
    return Cells(places, guess, np.array(columns, np.float32).T.copy())
