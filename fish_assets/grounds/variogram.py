"""The filter's constants for a fishery, from how much its cells differ with distance and with time."""

from itertools import product

import numpy as np

from fish_assets.geo.grid import Grid
from fish_assets.grounds.kalman import TILE_CELLS, Component, Constants, run_filter

USUAL = Constants(
    (
        Component(0.4, 800, 60, 16, 0.02),
        Component(0.05, 28, 16, 10, 0.1),
        Component(0.13, 1.7, 10, 5.5, 0.1),
        Component(0.08, 400, 40, 5, 0.03, cycles_per_year=1),
        Component(0.02, 400, 40, 5, 0.03, cycles_per_year=2),
    ),
    noise_floor=0.03,
    noise_at_typical_effort=0.05,
)
"""Where a fit starts, and what it leans on while there is little data."""
_MONTH_LAGS = np.array([0, 1, 2, 3, 4, 6, 9, 12, 15, 18, 24, 30, 36, 48])
_CELL_LAGS = np.array([0, 1, 2, 3, 5, 8, 13])
_LEAN, _MODES_TRIED = 3, 400


def _effort_noise(values: np.ndarray, effort: np.ndarray) -> float:
    """How much more a cell changes from one month to the next where it was little fished."""
    change, thinness = np.diff(values, axis=0) ** 2, 1 / effort[1:] + 1 / effort[:-1]
    pairs = np.isfinite(change * thinness)
    if pairs.sum() < 100 or np.ptp(thinness[pairs]) < 0.5:
        return USUAL.noise_at_typical_effort
    return float(np.clip(np.polyfit(thinness[pairs], change[pairs], 1, w=1 / (2 + thinness[pairs]))[0], 0.002, 2))


def _semivariances(values: np.ndarray, noise: np.ndarray, cells: np.ndarray, grid: Grid) -> np.ndarray:
    """Rows of month lag, row lag, column lag, weight of pairs, and half their mean squared difference less noise."""
    month, cell = np.nonzero(np.isfinite(values))
    step = max(len(month) // 20_000, 1)
    rows, columns = grid.shape
    lookup = np.full((len(values) + _MONTH_LAGS[-1], rows + _CELL_LAGS[-1], columns + _CELL_LAGS[-1]), -1, np.int32)
    row, column = np.divmod(cells[cell], columns)
    lookup[month, row, column] = np.arange(len(month))
    value, own_noise = values[month, cell], noise[month, cell]
    starts, table = np.arange(0, len(month), step), []
    steps = [(0, 0), *((lag, 0) for lag in _CELL_LAGS[1:]), *((0, lag) for lag in _CELL_LAGS[1:])]
    for months, (north, east) in product(_MONTH_LAGS, steps):
        other = lookup[month[starts] + months, row[starts] + north, column[starts] + east]
        first, second = starts[other >= 0], other[other >= 0]
        if len(first) > 10 and (months or north or east):
            noises = own_noise[first] + own_noise[second]
            weights = 1 / (0.5 + noises) ** 2
            half = np.average((value[first] - value[second]) ** 2 - noises, weights=weights) / 2
            table.append((months, north, east, len(first), half))
    return np.array(table).reshape(-1, 5)


def _constants(logs: np.ndarray, effort_noise: float) -> Constants:
    """From the logarithm of each free constant over its usual value."""
    factors = np.exp(logs[:-1]).reshape(len(USUAL.components), 4)
    components = (
        Component._make([*np.multiply(usual[:4], factor).tolist(), *usual[4:]])
        for usual, factor in zip(USUAL.components, factors, strict=True)
    )
    return Constants(tuple(components), USUAL.noise_floor * float(np.exp(logs[-1])), effort_noise)


def _densest_tile(values: np.ndarray, cells: np.ndarray, grid: Grid) -> np.ndarray:
    row, column = np.divmod(cells, grid.shape[1])
    tile = row // TILE_CELLS[0] * grid.shape[1] + column // TILE_CELLS[1]
    return tile == np.bincount(tile, np.isfinite(values).sum(axis=0)).argmax()


def estimate_constants(values: np.ndarray, effort: np.ndarray, cells: np.ndarray, grid: Grid) -> Constants:
    """By least squares on the variogram of standardised `values` (month, cell), with near lags counting most."""
    from scipy.optimize import least_squares

    effort_noise = _effort_noise(values, effort)
    months, north, east, pairs, observed = _semivariances(values, effort_noise / effort, cells, grid).T
    weights = np.sqrt(np.minimum(pairs, 5000) / (1 + (north + east) / 2) / (1 + months / 6)) / observed.clip(0.05)

    def misfits(logs: np.ndarray) -> np.ndarray:
        constants = _constants(logs, effort_noise)
        modelled = constants.noise_floor
        for one in constants.components:
            in_time = np.exp(-months / one.memory_months) * np.cos(2 * np.pi * one.cycles_per_year * months / 12)
            in_space = one.shared(north * grid.cell_degrees, east * grid.cell_degrees)
            modelled = modelled + one.variance * (1 - in_time * in_space)
        return np.concatenate([weights * (modelled - observed), _LEAN * logs])

    logs = least_squares(misfits, np.zeros(4 * len(USUAL.components) + 1), bounds=(-5, 4)).x
    # A variogram cannot see all that matters to a forecast, so the fit is taken only as far as it foresees better.
    candidates = [_constants((share * logs).round(2), effort_noise) for share in (0, 0.5, 1)]
    some = _densest_tile(values, cells, grid)

    def error(constants: Constants) -> float:
        filtered = run_filter(constants, values[:, some, None], effort[:, some], cells[some], grid, _MODES_TRIED)
        return np.nansum((filtered.ahead(1, series=0) - values[:, some]) ** 2)

    return min(candidates, key=error)
