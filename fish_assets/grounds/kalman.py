"""A Kalman filter over all cells at once: the best linear guess at each cell from everything seen so far.

A cell's value is a sum of components that fade at different speeds and are shared with neighbours over
different distances. Cells that are not published in a month are simply not observed, and forecasting from
old catch is the same calculation as from new. The constants were fitted to albacore of 2000-2014.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Component:
    variance: float
    memory_months: float
    reach_lon_degrees: float
    reach_lat_degrees: float
    local_share: float
    """The part of its variance that neighbours do not share."""
    cycles_per_year: int = 0
    phase: float = 0


COMPONENTS = (
    Component(0.5, 800, 60, 16, 0.02),  # the lasting pattern
    Component(0.045, 28, 16, 10, 0.14),  # drift over years
    Component(0.13, 1.7, 10, 5.5, 0.12),  # the passing anomaly
    *(
        Component(variance, 400, 40, 5, 0.03, cycles, phase)
        for cycles, variance in ((1, 0.085), (2, 0.02))
        for phase in (0, np.pi / 2)
    ),
)
NOISE_FLOOR = 0.02
NOISE_AT_TYPICAL_EFFORT = 0.05
# The cost grows with the cube of the cells in a filter, so a large area is cut into tiles that overlap.
TILE_CELLS, TILE_MARGIN_CELLS = (10, 24), 2

_PERSISTENCE = np.exp([-1 / component.memory_months for component in COMPONENTS])


def _loadings(month: np.ndarray | int) -> np.ndarray:
    """How much of each component shows in a month, as (..., component)."""
    angle = 2 * np.pi * np.asarray(month)[..., None] / 12
    return np.cos(angle * [one.cycles_per_year for one in COMPONENTS] - np.array([one.phase for one in COMPONENTS]))


def prior_covariance(component: Component, lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
    """Cell x cell, for one component of the standardised series. Positions are in degrees."""
    distance = np.hypot(
        (lon[:, None] - lon) / component.reach_lon_degrees, (lat[:, None] - lat) / component.reach_lat_degrees
    )
    shared = (1 - component.local_share) * np.exp(-distance)
    return component.variance * (shared + component.local_share * np.eye(len(lat)))


@dataclass(frozen=True)
class Filtered:
    states: np.ndarray
    """(month, component, cell, series): what is known at the end of each month."""
    variance: np.ndarray
    """(month, cell): the uncertainty then about the following month."""

    def ahead(self, age: int) -> np.ndarray:
        """(month, cell, series): each month as foreseen `age` months earlier."""
        months = len(self.states)
        weights = _loadings(np.arange(age, months)) * _PERSISTENCE**age
        foreseen = np.zeros((months, *self.states.shape[2:]))
        foreseen[age:] = np.einsum("tk,tkcs->tcs", weights, self.states[: max(months - age, 0)])
        return foreseen


def _filter_tile(values: np.ndarray, noise: np.ndarray, lat: np.ndarray, lon: np.ndarray) -> Filtered:
    months, cells, series = values.shape
    count = len(COMPONENTS)
    prior = np.array([prior_covariance(component, lat, lon) for component in COMPONENTS])
    # The covariance is kept as the prior less what was learnt, which only has to fade.
    learnt, lesson = np.zeros((count, cells, count, cells)), np.empty((count * cells,) * 2)
    fading = np.outer(_PERSISTENCE, _PERSISTENCE)[:, None, :, None]
    state = np.zeros((count, cells, series))
    states, variance = np.zeros((months, *state.shape), np.float32), np.zeros((months + 1, cells), np.float32)
    for month in range(months + 1):
        loadings = _loadings(month)
        with_state = np.einsum("k,kcd->ckd", loadings, prior) - np.tensordot(loadings, learnt, 1)
        among_cells = np.einsum("k,ckd->cd", loadings, with_state)
        variance[month] = among_cells.diagonal()
        if month == months:
            break
        if len(seen := np.flatnonzero(np.isfinite(noise[month]))):
            whiten = np.linalg.inv(np.linalg.cholesky(among_cells[np.ix_(seen, seen)] + np.diag(noise[month, seen])))
            gain = whiten @ with_state[seen].reshape(len(seen), -1)
            innovation = values[month, seen] - np.tensordot(loadings, state[:, seen], 1)
            state += (gain.T @ (whiten @ innovation)).reshape(state.shape)
            learnt += np.matmul(gain.T, gain, out=lesson).reshape(learnt.shape)
        states[month] = state
        state *= _PERSISTENCE[:, None, None]
        learnt *= fading
    return Filtered(states, variance[1:])


def _tiles(position: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The cells that each tile answers for, and the cells that it looks at."""
    tile = position // TILE_CELLS
    for corner in np.unique(tile, axis=0):
        offset = position - corner * TILE_CELLS
        near = (offset >= -TILE_MARGIN_CELLS) & (offset < np.add(TILE_CELLS, TILE_MARGIN_CELLS))
        yield (tile == corner).all(axis=1), near.all(axis=1)


def run_filter(
    values: np.ndarray, effort: np.ndarray, lat: np.ndarray, lon: np.ndarray, position: np.ndarray
) -> Filtered:
    """Filter standardised `values` (month, cell, series).

    `effort` (month, cell) is relative to the typical effort, and NaN where a cell is not observed.
    `lon` is unwrapped, and `position` is each cell's row and column in its grid.
    """
    noise = NOISE_FLOOR + NOISE_AT_TYPICAL_EFFORT / effort
    months, cells, series = values.shape
    joined = Filtered(
        np.zeros((months, len(COMPONENTS), cells, series), np.float32), np.zeros((months, cells), np.float32)
    )
    for inside, near in _tiles(position):
        tile = _filter_tile(values[:, near], noise[:, near], lat[near], lon[near])
        joined.states[:, :, inside] = tile.states[:, :, inside[near]]
        joined.variance[:, inside] = tile.variance[:, inside[near]]
    return joined
