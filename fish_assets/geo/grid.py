"""A regular grid of cells over a box."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
import xarray as xr

from fish_assets.errors import UserError
from fish_assets.geo.box import Box, cell_index, wrap_longitude

MAX_MONTHLY_CELLS = 50_000


@dataclass(frozen=True)
class Grid:
    """The cells whose centres lie in `box`. Cell edges are multiples of `cell_degrees`."""

    box: Box
    cell_degrees: float

    def _centres(self, low: float, high: float) -> np.ndarray:
        half = self.cell_degrees / 2
        first, last = -cell_index(half - low, self.cell_degrees), cell_index(high - half, self.cell_degrees)
        return np.round((np.arange(first, last + 1) + 0.5) * self.cell_degrees, 6)

    @cached_property
    def lats(self) -> np.ndarray:
        """Row centres, south to north."""
        return self._centres(self.box.south, self.box.north)

    @cached_property
    def lons(self) -> np.ndarray:
        """Column centres, west to east. They pass 180 where the box does."""
        return self._centres(self.box.west, self.box.west + self.box.width)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.lats), len(self.lons)

    @cached_property
    def frame(self) -> Box:
        """The outer edges of the cells."""
        half, turn = self.cell_degrees / 2, 360 * (self.lons[-1] + self.cell_degrees > 360)
        south, north = max(self.lats[0] - half, -90), min(self.lats[-1] + half, 90)
        return Box(west=self.lons[0] - half - turn, east=self.lons[-1] + half - turn, south=south, north=north)

    def points(self) -> tuple[np.ndarray, np.ndarray]:
        """Latitude and wrapped longitude of every cell, row by row."""
        lon, lat = np.meshgrid(np.round(wrap_longitude(self.lons), 6), self.lats)
        return lat.ravel(), lon.ravel()

    def locate(self, lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
        """Each point's place in `points()`, or -1 outside the grid."""
        size = self.cell_degrees
        row = cell_index(np.asarray(lat), size) - cell_index(self.lats[0], size)
        column = cell_index(self.box.unwrap(np.asarray(lon)), size) - cell_index(self.lons[0], size)
        rows, columns = self.shape
        inside = (row >= 0) & (row < rows) & (column >= 0) & (column < columns)
        return np.where(inside, row * columns + column, -1).astype(np.int64)

    def paint(self, lat: np.ndarray, lon: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Values at cell centres as a (lat, lon) array, NaN elsewhere."""
        cells = self.locate(lat, lon)
        plane = np.full(self.shape, np.nan)
        plane.flat[cells[cells >= 0]] = np.asarray(values, dtype=float)[cells >= 0]
        return plane

    def cf_coordinates(self) -> dict[str, xr.Variable]:
        axes = {
            "lat": (self.lats, "latitude", "degrees_north"),
            "lon": (self.lons, "longitude", "degrees_east"),
        }
        return {
            axis: xr.Variable(axis, centres, {"standard_name": name, "units": units}, {"_FillValue": None})
            for axis, (centres, name, units) in axes.items()
        }

    def cf_cells(self) -> dict[str, xr.Variable]:
        """The coordinates with their bounds."""
        axes = self.cf_coordinates()
        for name, axis in list(axes.items()):
            axis.attrs["bounds"] = f"{name}_bounds"
            edges = (axis.values[:, None] + np.array([-0.5, 0.5]) * self.cell_degrees).round(6)
            axes[f"{name}_bounds"] = xr.Variable((name, "ends"), edges, encoding={"_FillValue": None})
        return axes


class Corners(Grid):
    """The corners of the grid's cells, in place of their centres."""

    def _centres(self, low: float, high: float) -> np.ndarray:
        centres, half = super()._centres(low, high), self.cell_degrees / 2
        return np.round(np.append(centres - half, centres[-1] + half), 6)


def grid_over(box: Box, cell_degrees: float) -> Grid:
    """The grid of a monthly system, which holds its months by cells in memory."""
    grid = Grid(box, cell_degrees)
    if not 0 < (cells := grid.shape[0] * grid.shape[1]) <= MAX_MONTHLY_CELLS:
        raise UserError(
            f"The box ({box}) holds {cells:,} cells of {cell_degrees:g} degrees. "
            f"It must hold from 1 to {MAX_MONTHLY_CELLS:,}."
        )
    return grid


def extent_of(points: pl.DataFrame) -> str:
    lon, lat = (f"{points[axis].min()!s} to {points[axis].max()!s}" for axis in ("lon", "lat"))
    return f"longitude {lon}, latitude {lat}"
