"""A fishery's past as arrays of month by cell, and what could be known of each month some months before.

Every quantity here is a running one: its value for a month depends on no later month.
"""

import math
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from fish_assets.geo.grid import Grid
from fish_assets.grounds.classes import class_index
from fish_assets.grounds.kalman import Filtered, run_filter
from fish_assets.periods import span

SERIES = ("rank", "root", "log", "share", "low", "high")
"""What the filter follows: CPUE's rank, square root and logarithm, the share of the catch, and two classes."""
SCALING_MONTHS = 12
_KNOTS = np.linspace(-4, 8, 49)
_BLUR = 0.5


def lagged(values: np.ndarray, months: int) -> np.ndarray:
    shifted = np.full(values.shape, np.nan)
    shifted[months:] = values[: max(len(values) - months, 0)]
    return shifted


def in_full_years(months: int) -> int:
    """Rounded up to the same calendar month."""
    return 12 * math.ceil(months / 12)


def running_mean(values: np.ndarray, half_life: float = 1e9) -> np.ndarray:
    """The mean so far down each column, skipping gaps. Older rows count less.

    >>> running_mean(np.array([[2.0], [np.nan], [4.0]])).round(3).ravel().tolist()
    [2.0, 2.0, 3.0]
    """
    from scipy.signal import lfilter

    is_known, decay = np.isfinite(values), [1, -(0.5 ** (1 / half_life))]
    total, weight = (lfilter([1], decay, terms, axis=0) for terms in (np.where(is_known, values, 0), is_known * 1.0))
    return np.divide(total, weight, out=np.full(values.shape, np.nan), where=weight > 0)


def seasonal_mean(values: np.ndarray, age: int, half_life_years: float = 1e9) -> np.ndarray:
    """The mean of the same calendar month, over the years that are at least `age` months old."""
    means = np.empty(values.shape)
    for month in range(min(12, len(values))):
        means[month::12] = running_mean(values[month::12], half_life_years)
    return lagged(means, in_full_years(age))


class History:
    """`samples` are classed cell-months, and `ocean` has the fields named in `ocean_delays` on the cells.

    The arrays run from the first sample to `last_month`. `more_cells` adds cells that have no sample.
    """

    def __init__(
        self,
        samples: pl.DataFrame,
        ocean: pl.DataFrame,
        ocean_delays: Mapping[str, int],
        grid: Grid,
        last_month: str,
        more_cells: np.ndarray | None = None,
    ) -> None:
        self.grid, self.ocean_delays = grid, ocean_delays
        self.months = span(str(samples["month"].min()), last_month)
        sampled = grid.locate(samples["lat"].to_numpy(), samples["lon"].to_numpy())
        self.cells = np.unique(sampled if more_cells is None else np.append(sampled, more_cells))
        self.lat, self.lon = (axis[self.cells] for axis in grid.points())
        samples = samples.with_columns(level=class_index(samples["class"]))
        self.cpue, self.rank, self.hooks, self.share, self.level = self._arrays(
            samples, "cpue", "rank", "hooks", "share", "level"
        )
        self.published = np.isfinite(self.level)
        self.ocean = {}
        for kind in ocean_delays:
            measured = pl.when(pl.col(f"{kind}_filled").ne_missing("climatology")).then(kind)
            self.ocean[kind] = self._arrays(ocean.with_columns(measured=measured), kind, "measured")

    @property
    def newest_catch(self) -> str:
        return self.months[np.flatnonzero(self.published.any(axis=1))[-1]]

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
        rows = self.published.copy()
        rows[SCALING_MONTHS:] = False
        return rows

    @cached_property
    def _standardised(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        offset = 0.04 * self.cpue[self._scaling_rows].mean() or 1
        rates = [self.rank, np.sqrt(self.cpue), np.log(self.cpue + offset)]
        series = np.stack([*rates, self.share, self.level == 0, self.level == 2], axis=-1)
        mean, spread = series[self._scaling_rows].mean(axis=0), series[self._scaling_rows].std(axis=0)
        spread[spread < 1e-9] = 1
        return (series - mean) / spread, mean, spread

    @cached_property
    def _filtered(self) -> Filtered:
        effort = self.hooks / np.median(self.hooks[self._scaling_rows])
        position = np.column_stack(np.divmod(self.cells, self.grid.shape[1]))
        return run_filter(self._standardised[0], effort, self.lat, self.grid.box.unwrap(self.lon), position)

    def _expected_ranks(self, foreseen: np.ndarray, odds: np.ndarray) -> np.ndarray:
        """Where each cell stands among the cells likely to be published, since classes are cut among those."""
        from scipy.special import ndtr

        ranks = np.full(foreseen.shape, 0.5)
        for month in np.flatnonzero(odds.sum(axis=1) > 0):
            below = ndtr((_KNOTS[:, None] - foreseen[month]) / _BLUR) @ odds[month] / odds[month].sum()
            ranks[month] = np.interp(foreseen[month], _KNOTS, below)
        return ranks

    def cases(self, age: int, lead: int, months: list[str] | None = None) -> pl.DataFrame:
        """Each published cell-month, or every cell in `months`, with its truth and what was known of it.

        Catch is known up to `age` months before it. The ocean is known up to `lead` months before, less its delay.
        """
        fresh = 0.4 * np.exp((1 - age) / 3)
        seen = self.published.astype(float)
        odds = (1 - fresh) * np.nan_to_num(seasonal_mean(seen, age, 2)) + fresh * np.nan_to_num(
            lagged(running_mean(seen, 0.7), age)
        )
        foreseen = self._filtered.ahead(age)
        standardised, mean, spread = self._standardised
        misses = (standardised[..., 0] - self._filtered.ahead(1)[..., 0]) ** 2
        known = {
            **{f"filtered_{name}": foreseen[..., place] for place, name in enumerate(SERIES)},
            **{
                f"standing_{name}": self._expected_ranks(foreseen[..., place], odds)
                for place, name in enumerate(SERIES[:4])
            },
            "filtered_cpue": np.maximum(foreseen[..., 1] * spread[1] + mean[1], 0) ** 2,
            "filter_variance": lagged(self._filtered.variance, age),
            "filter_misses": lagged(running_mean(misses, 24), age),
            "odds_published": odds,
            "last_level": lagged(self.level, age),
            "last_cpue": lagged(self.cpue, age),
            "last_rank": lagged(self.rank, age),
            "rank_before_last": lagged(self.rank, age + 1),
            "rank_last_year": lagged(self.rank, in_full_years(age)),
            "recent_rank": lagged(running_mean(self.rank, 1), age),
            "half_year_rank": lagged(running_mean(self.rank, 6), age),
            "seasonal_rank": seasonal_mean(self.rank, age, 3),
            "usual_rank": self._usual(self.rank, age),
            "usual_cpue": self._usual(self.cpue, age),
            "last_hooks": lagged(self.hooks, age),
            "hooks_trend": lagged(self.hooks, age) / lagged(self.hooks, age + 1),
            "seasonal_hooks": seasonal_mean(self.hooks, age, 3),
        }
        for kind, (values, measured) in self.ocean.items():
            wait = lead + self.ocean_delays[kind]
            known[f"usual_{kind}"] = seasonal_mean(values, wait, 10)
            # Once a field has ended, its expected anomaly is none.
            known[f"{kind}_anomaly"] = np.nan_to_num(lagged(measured - seasonal_mean(values, 1, 10), wait))

        wanted = self.published if months is None else np.outer(np.isin(self.months, months), self.cells >= 0)
        month, cell = np.nonzero(wanted)
        table: dict[str, Any] = {
            "month": pl.Series(self.months).gather(month),
            "lat": self.lat[cell],
            "lon": self.lon[cell],
        }
        table |= {"level": self.level[month, cell], "cpue": self.cpue[month, cell]}
        table |= {
            "east": self.grid.box.unwrap(self.lon[cell]),
            "calendar_month": (month + int(self.months[0][5:]) - 1) % 12,
        }
        return pl.DataFrame(table | {name: values[month, cell].astype(np.float32) for name, values in known.items()})

    def _usual(self, values: np.ndarray, age: int) -> np.ndarray:
        """The cell's mean in that calendar month, or else in any month."""
        seasonal = seasonal_mean(values, age)
        return np.where(np.isnan(seasonal), lagged(running_mean(values), age), seasonal)
