"""Values of a gridded field at the centres of another grid's cells."""

import numpy as np

from fish_assets.geo.grid import Grid

# A centre whose neighbouring sea points carry less of the bilinear weight than this is on land.
MIN_SEA_WEIGHT = 0.5


def _linear_weights(axis: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """A (target, axis) matrix that interpolates linearly, and not beyond the axis or across a hole in it."""
    step = np.median(np.diff(axis)) if len(axis) > 1 else 1e-6
    upper = np.searchsorted(axis, targets).clip(max=len(axis) - 1)
    lower = (upper - 1).clip(min=0)
    gap = axis[upper] - axis[lower]
    share = np.divide(targets - axis[lower], gap, out=np.ones(len(targets)), where=gap > 0)
    covered = (targets >= axis[0]) & (targets <= axis[-1]) & (gap <= 3 * step)
    weights = np.zeros((len(targets), len(axis)))
    rows = np.arange(len(targets))
    weights[rows, lower] += (1 - share) * covered
    weights[rows, upper] += share * covered
    return weights


def sample_centres(lat: np.ndarray, lon: np.ndarray, value: np.ndarray, grid: Grid) -> tuple[np.ndarray, np.ndarray]:
    """The field at each of `grid.points()`, and whether a cell's sea mean had to stand in for its centre.

    The field comes as points of a rectilinear grid, NaN on land. Repeated points are averaged.
    """
    lats, row = np.unique(lat, return_inverse=True)
    lons, column = np.unique(grid.box.unwrap(lon), return_inverse=True)
    point, known = row * len(lons) + column, np.isfinite(value)
    shape = (len(lats), len(lons))
    count = np.bincount(point[known], minlength=np.prod(shape)).reshape(shape)
    total = np.bincount(point[known], value[known], minlength=np.prod(shape)).reshape(shape)
    mean, sea = total / np.maximum(count, 1), (count > 0).astype(float)

    def average(by_lat: np.ndarray, by_lon: np.ndarray, min_weight: float) -> np.ndarray:
        weight = by_lat @ sea @ by_lon.T
        return (by_lat @ mean @ by_lon.T / np.where(weight >= min_weight, weight, np.nan)).ravel()

    def within_cell(axis: np.ndarray, centres: np.ndarray) -> np.ndarray:
        return (np.abs(axis - centres[:, None]) <= grid.cell_degrees / 2 + 1e-6).astype(float)

    centre = average(_linear_weights(lats, grid.lats), _linear_weights(lons, grid.lons), MIN_SEA_WEIGHT)
    sea_mean = average(within_cell(lats, grid.lats), within_cell(lons, grid.lons), 1)
    filled = np.isnan(centre) & np.isfinite(sea_mean)
    return np.where(filled, sea_mean, centre), filled
