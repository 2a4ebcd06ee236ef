"""A curvilinear grid, as NEMO, ROMS and CMIP write it, on the regular grid that all later steps expect."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.spatial import cKDTree

from fish_assets.geo.box import Box, wrap_longitude
from fish_assets.geo.distance import KM_PER_DEGREE, in_space

_STEPS = np.array([0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.25, 0.5, 1, 2, 2.5, 5])


class Resampling(NamedTuple):
    lat: np.ndarray
    lon: np.ndarray
    """With `lat`, the regular axes."""
    rows: slice
    """Those of the model's grid that are needed."""
    nearest: np.ndarray
    """For each regular point, its place among the points of those rows, or -1 beyond the model's edge."""

    def of(self, values: np.ndarray) -> np.ndarray:
        """From (time, `rows`, columns) to (time, lat, lon)."""
        taken = np.where(self.nearest >= 0, values.reshape(len(values), -1)[:, self.nearest], np.nan)
        return taken.reshape(len(values), len(self.lat), len(self.lon))


def spacing_degrees(lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
    """The usual distance between neighbours along each of the grid's two axes."""
    points = in_space(lat.ravel(), lon.ravel()).reshape(*lat.shape, 3)
    steps = [np.linalg.norm(np.diff(points, axis=axis), axis=-1) for axis in (0, 1) if lat.shape[axis] > 1]
    return np.array([np.median(km[km > 0]) for km in steps]) / KM_PER_DEGREE


def resampling(lat: np.ndarray, lon: np.ndarray, area: Box) -> Resampling:
    """To the nearest point, on a grid that is about as fine as the model's."""
    spacing = spacing_degrees(lat, lon)
    step = _STEPS[max(np.searchsorted(_STEPS, 1.1 * spacing.min()) - 1, 0)]
    is_used = area.holds_lat(lat) & area.holds_lon(lon)
    rows = np.flatnonzero(is_used.any(axis=1))
    needed = slice(rows[0], rows[-1] + 1)
    places = np.flatnonzero(is_used[needed])
    lats, lons = (_axis_over(axis[is_used], step) for axis in (lat, lon))
    lons = np.unique(wrap_longitude(lons).round(6))
    lon_grid, lat_grid = np.meshgrid(lons, lats := lats[np.abs(lats) <= 90])
    tree = cKDTree(in_space(lat[is_used], lon[is_used]))
    km, found = tree.query(in_space(lat_grid.ravel(), lon_grid.ravel()), distance_upper_bound=_reach_km(spacing))
    return Resampling(lats, lons, needed, np.where(np.isfinite(km), places[found % len(places)], -1))


def _reach_km(spacing: np.ndarray) -> float:
    """Beyond the middle of a cell, with room for a grid that is coarser in places."""
    return 1.3 * float(spacing.max()) * KM_PER_DEGREE


def _axis_over(degrees: np.ndarray, step: float) -> np.ndarray:
    """Every point of a regular axis from the first of these to the last, without a gap that they leave open."""
    nearest = np.unique(np.round(degrees / step))
    between = [np.arange(low + 1, high) for low, high in pairwise(nearest) if high - low <= 10]
    return np.sort(np.concatenate([nearest, *between])) * step
