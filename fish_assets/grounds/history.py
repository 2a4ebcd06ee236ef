"""A fishery's past as arrays of month by cell, and the filter's view of it at the end of each month."""

from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from fish_assets.geo.grid import Grid
from fish_assets.grounds.classes import class_index
from fish_assets.grounds.kalman import Constants, Filtered, run_filter
from fish_assets.grounds.running import seasonal_mean
from fish_assets.grounds.variogram import estimate_constants
from fish_assets.periods import span

SERIES = ("rank", "root", "log", "share", "low", "high")
"""What the filter follows: CPUE's rank, square root and logarithm, the share of the catch, and two classes."""
RANK, ROOT = 0, 1
SCALING_MONTHS = 12
CLIMATE = "climate"


class Surroundings(NamedTuple):
    """What may move the fish."""

    ocean: pl.DataFrame = pl.DataFrame()
    """The fields on the cells."""
    delays: Mapping[str, int] = {}
    """For each field, and for CLIMATE if there is such an index, the months until a value is known."""
    climate: Mapping[str, float] = {}
    """By month."""


class History:
    """`samples` are one species' classed cell-months. `more_cells` adds cells that have no sample.

    The arrays run from the first sample to `last_month`. Without `constants`, the filter's are estimated from the
    months up to `fit_to`.
    """

    def __init__(
        self,
        samples: pl.DataFrame,
        surroundings: Surroundings,
        grid: Grid,
        last_month: str,
        more_cells: np.ndarray | None = None,
        constants: Constants | None = None,
        fit_to: str | None = None,
    ) -> None:
        self.grid, self.delays = grid, surroundings.delays
        self.months = span(str(samples["month"].min()), last_month)
        sampled = grid.locate(samples["lat"].to_numpy(), samples["lon"].to_numpy())
        self.cells = np.unique(sampled if more_cells is None else np.append(sampled, more_cells))
        self.lat, self.lon = (axis[self.cells] for axis in grid.points())
        samples = samples.with_columns(level=class_index(samples["class"]))
        self.cpue, self.rank, self.effort, self.share, self.level = self._arrays(
            samples, "cpue", "rank", "effort", "share", "level"
        )
        self.observed = np.isfinite(self.level)
        self.ocean, self.anomalies = {}, {}
        for kind in self.delays.keys() - {CLIMATE}:
            measured = pl.when(pl.col(f"{kind}_filled").ne_missing("climatology")).then(kind)
            self.ocean[kind], values = self._arrays(
                surroundings.ocean.with_columns(measured=measured), kind, "measured"
            )
            # Once a field has ended, its expected anomaly is none.
            self.anomalies[kind] = np.nan_to_num(values - seasonal_mean(self.ocean[kind], 1, 10))
        self.climate = np.array([surroundings.climate.get(month, 0.0) for month in self.months])
        self._constants, self._fit_to = constants, fit_to or last_month

    @property
    def newest_catch(self) -> str:
        return self.months[np.flatnonzero(self.observed.any(axis=1))[-1]]

    def _arrays(self, table: pl.DataFrame, *columns: str) -> np.ndarray:
        """Column x month x cell, and NaN where the table has no row."""
        month = table["month"].replace_strict(self.months, range(len(self.months)), default=-1).to_numpy()
        place = self.grid.locate(table["lat"].to_numpy(), table["lon"].to_numpy())
        cell, inside = np.searchsorted(self.cells, place), (month >= 0) & np.isin(place, self.cells)
        arrays = np.full((len(columns), len(self.months), len(self.cells)), np.nan)
        arrays[:, month[inside], cell[inside]] = table.select(pl.col(columns).cast(pl.Float64)).to_numpy()[inside].T
        return arrays

    @cached_property
    def _scaling_rows(self) -> np.ndarray:
        """Scales come from the first year alone, which keeps later months out of earlier forecasts."""
        rows = self.observed.copy()
        rows[SCALING_MONTHS:] = False
        return rows

    @property
    def first_fished(self) -> np.ndarray:
        return np.count_nonzero(self._scaling_rows, axis=0) > 0

    @cached_property
    def standardised(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Month x cell x series, with each series' mean and spread."""
        offset = 0.04 * self.cpue[self._scaling_rows].mean() or 1
        rates = [self.rank, np.sqrt(self.cpue), np.log(self.cpue + offset)]
        series = np.stack([*rates, self.share, self.level == 0, self.level == 2], axis=-1)
        mean, spread = series[self._scaling_rows].mean(axis=0), series[self._scaling_rows].std(axis=0)
        spread[spread < 1e-9] = 1
        return (series - mean) / spread, mean, spread

    @cached_property
    def relative_effort(self) -> np.ndarray:
        return self.effort / np.median(self.effort[self._scaling_rows])

    @cached_property
    def constants(self) -> Constants:
        months = sum(month <= self._fit_to for month in self.months)
        ranks, effort = self.standardised[0][:months, :, RANK], self.relative_effort[:months]
        return self._constants or estimate_constants(ranks, effort, self.cells, self.grid)

    @cached_property
    def filtered(self) -> Filtered:
        return run_filter(self.constants, self.standardised[0], self.relative_effort, self.cells, self.grid)

    def blurred(self, values: np.ndarray, degrees: float) -> np.ndarray:
        """Each month's values spread over their neighbours. A gap counts as 0."""
        from scipy.ndimage import gaussian_filter

        maps = np.zeros((len(values), np.prod(self.grid.shape)), np.float32)
        maps[:, self.cells] = np.nan_to_num(values)
        cells = min(degrees / self.grid.cell_degrees, 8)
        spread = gaussian_filter(
            maps.reshape(-1, *self.grid.shape), (0, cells, 2 * cells), mode="constant", truncate=2.5
        )
        return spread.reshape(len(values), -1)[:, self.cells]
