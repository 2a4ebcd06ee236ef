"""A Kalman filter over all cells at once: the best linear guess at each cell from everything seen so far.

A cell's value is a sum of components that fade at different speeds and are shared with neighbours over
different distances. Cells without a catch rate in a month are simply not observed, and forecasting from
old catch is the same calculation as from new.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from fish_assets.geo.grid import Grid
from fish_assets.threads import in_parallel


class Component(NamedTuple):
    variance: float
    memory_months: float
    reach_lon_degrees: float
    reach_lat_degrees: float
    local_share: float
    """The part of its variance that neighbours do not share."""
    cycles_per_year: int = 0

    def shared(self, lat_degrees: np.ndarray, lon_degrees: np.ndarray) -> np.ndarray:
        """The correlation of cells this far apart."""
        near = np.exp(-abs(lat_degrees) / self.reach_lat_degrees - abs(lon_degrees) / self.reach_lon_degrees)
        return (1 - self.local_share) * near + self.local_share * ((lat_degrees == 0) & (lon_degrees == 0))


class Constants(NamedTuple):
    """For a standardised series."""

    components: tuple[Component, ...]
    """The lasting pattern, drift over years, the passing anomaly, and then the seasons."""
    noise_floor: float
    noise_at_typical_effort: float

    @property
    def waves(self) -> list[tuple[Component, float]]:
        """Each component with its phase. A season has two."""
        return [(one, phase) for one in self.components for phase in (0, np.pi / 2)[: 1 + bool(one.cycles_per_year)]]

    def loadings(self, month: np.ndarray | int) -> np.ndarray:
        """How much of each wave shows in a month, as (..., wave)."""
        cycles, phases = np.array([(one.cycles_per_year, phase) for one, phase in self.waves]).T
        return np.cos(2 * np.pi * np.asarray(month)[..., None] / 12 * cycles - phases)

    @property
    def persistence(self) -> np.ndarray:
        return np.exp([-1 / one.memory_months for one, _ in self.waves])


LASTING, DRIFT, ANOMALY, SEASONS = [0], [1], [2], [3, 4, 5, 6]
"""Places among the waves."""
TILE_CELLS, TILE_MARGIN_CELLS, MAX_MODES = (26, 80), 3, 800
"""The cost grows with the square of the modes, so a tile keeps those that can be learnt best."""
_LEARNING_MONTHS = 24


@dataclass(frozen=True)
class Filtered:
    constants: Constants
    states: np.ndarray
    """(month, wave, cell, series): what is known at the end of each month."""

    def ahead(self, age: int, waves: list[int] | slice = slice(None), series: int | slice = slice(None)) -> np.ndarray:
        """(month, cell, series): each month as foreseen `age` months earlier, by all waves or by some."""
        months, states = len(self.states), self.states[..., series][:, waves]
        weights = (self.constants.loadings(np.arange(age, months)) * self.constants.persistence**age)[:, waves]
        foreseen = np.zeros((months, *states.shape[2:]), np.float32)
        foreseen[age:] = np.einsum("tk,tk...->t...", weights.astype(np.float32), states[: max(months - age, 0)])
        return foreseen


def _modes(
    constants: Constants, position: np.ndarray, shape: np.ndarray, degrees: float, most: int
) -> tuple[np.ndarray, ...]:
    """The eigenvectors of each wave's covariance on a tile, as cell x mode, with each mode's wave and variance."""
    waves, by_wave = [one for one, _ in constants.waves], []
    for one in waves:
        (north, rows), (east, columns) = (
            np.linalg.eigh(np.exp(-abs(np.subtract.outer(*[np.arange(size)] * 2)) * degrees / reach))
            for size, reach in zip(shape, (one.reach_lat_degrees, one.reach_lon_degrees), strict=True)
        )
        by_wave.append(
            (one.variance * ((1 - one.local_share) * np.outer(north, east) + one.local_share), rows, columns)
        )
    variance, rows, columns = map(np.array, zip(*by_wave, strict=True))
    months = np.array([min(one.memory_months, _LEARNING_MONTHS) / (1 + bool(one.cycles_per_year)) for one in waves])
    kept = np.sort(np.argsort(-(variance * months[:, None, None]).ravel(), kind="stable")[:most])
    wave, row, column = np.unravel_index(kept, variance.shape)
    basis = rows[wave, position[:, :1], row] * columns[wave, position[:, 1:], column]
    return basis, wave, variance[wave, row, column]


def _update_by_cells(
    covariance: np.ndarray, observing: np.ndarray, noise: np.ndarray, innovation: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The step of the state, and its new covariance. The cost grows with the cube of the cells seen."""
    from scipy.linalg import cholesky, solve_triangular

    with_state = observing @ covariance
    root = cholesky(with_state @ observing.T + np.diag(noise), lower=True, check_finite=False)
    whitened = solve_triangular(root, np.hstack([with_state, innovation]), lower=True, check_finite=False)
    gain = np.ascontiguousarray(whitened[:, : len(covariance)])
    covariance -= gain.T @ gain
    return gain.T @ whitened[:, len(covariance) :], covariance


def _update_by_modes(
    covariance: np.ndarray, observing: np.ndarray, noise: np.ndarray, innovation: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The same in the information form, whose cost grows only in step with the cells seen."""
    from scipy.linalg import inv

    scale = noise[:, None] ** -0.5
    whitened = observing * scale
    covariance = inv(inv(covariance, assume_a="pos") + whitened.T @ whitened, assume_a="pos")
    return covariance @ (whitened.T @ (innovation * scale)), covariance


def _filter_tile(
    constants: Constants, values: np.ndarray, noise: np.ndarray, modes: tuple[np.ndarray, ...]
) -> np.ndarray:
    basis, wave, prior = modes
    persistence = constants.persistence[wave]
    fading, renewal = np.outer(persistence, persistence), prior * (1 - persistence**2)
    # What the modes that were left out would have explained is noise to the others.
    kept = basis**2 @ (prior * constants.loadings(0)[wave] ** 2)
    noise = noise + (sum(one.variance for one in constants.components) - kept).clip(0)
    covariance, state = np.diag(prior), np.zeros((len(wave), values.shape[2]))
    states = np.zeros((len(values), *state.shape), np.float32)
    for month in range(len(values)):
        if len(seen := np.flatnonzero(np.isfinite(noise[month]))):
            observing = basis[seen] * constants.loadings(month)[wave]
            update = _update_by_modes if 2 * len(seen) > len(wave) else _update_by_cells
            step, covariance = update(
                covariance, observing, noise[month, seen], values[month, seen] - observing @ state
            )
            state += step
        states[month] = state
        state *= persistence[:, None]
        covariance *= fading
        covariance.flat[:: len(wave) + 1] += renewal
    by_wave = [basis[:, wave == one].astype(np.float32) @ states[:, wave == one] for one in range(len(constants.waves))]
    return np.stack(by_wave, axis=1)


def _tiles(position: np.ndarray, shape: tuple[int, int]) -> Iterator[tuple[np.ndarray, ...]]:
    """The cells that each tile answers for, those that it looks at, and its first cell and shape."""
    size = np.ceil(shape / np.ceil(np.divide(shape, TILE_CELLS))).astype(int)
    for corner in np.unique(position // size, axis=0) * size:
        first, end = (corner - TILE_MARGIN_CELLS).clip(0), np.minimum(corner + size + TILE_MARGIN_CELLS, shape)
        inside = ((position >= corner) & (position < corner + size)).all(axis=1)
        yield inside, ((position >= first) & (position < end)).all(axis=1), first, end - first


def run_filter(
    constants: Constants, values: np.ndarray, effort: np.ndarray, cells: np.ndarray, grid: Grid, modes: int = MAX_MODES
) -> Filtered:
    """Filter standardised `values` (month, cell, series) on these `cells` of the grid.

    `effort` (month, cell) is relative to the typical effort, and NaN where a cell is not observed.
    """
    import scipy.linalg  # noqa: F401  Its threads can be limited only once it is loaded.

    noise = constants.noise_floor + constants.noise_at_typical_effort / effort
    position = np.column_stack(np.divmod(cells, grid.shape[1]))
    states = np.zeros((len(values), len(constants.waves), *values.shape[1:]), np.float32)

    def fill(tile: tuple[np.ndarray, ...]) -> None:
        inside, near, first, shape = tile
        kept = _modes(constants, position[near] - first, shape, grid.cell_degrees, modes)
        states[:, :, inside] = _filter_tile(constants, values[:, near], noise[:, near], kept)[:, :, inside[near]]

    # NumPy and SciPy each have their own BLAS threads, which spin against each other on matrices this small.
    with threadpool_limits(1):
        list(in_parallel(fill, _tiles(position, grid.shape)))
    return Filtered(constants, states)
