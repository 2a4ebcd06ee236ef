"""A history whose days stay in their files until they are asked for. The last that were read are kept."""

from collections.abc import Mapping, Sequence
from functools import lru_cache

import numpy as np
import polars as pl

from fish_assets.cubes import Cube, values_of
from fish_assets.effort import evening
from fish_assets.effort.calendar import Calendar
from fish_assets.effort.history import History
from fish_assets.effort.ocean import PAPER_FIELDS
from fish_assets.effort.rasters import planes_of
from fish_assets.errors import UserError
from fish_assets.frames import TableFile, read_table
from fish_assets.geo.grid import Grid

MAX_FORECAST_VALUES = 1_000_000
CACHED_BYTES, MIN_CACHED_DAYS = 2**28, 40
_BYTES_PER_VALUE = 4


def streamed_history(
    rasters: Mapping[str, Cube],
    evenings: Mapping[str, TableFile],
    oceans: Mapping[str, Cube],
    fields: Sequence[str],
    gears: Sequence[str],
    grid: Grid,
    calendar: Calendar,
) -> History:
    """Each kind of file is given by day. `fields` are those of the ocean cubes, in their order."""
    from fish_assets.effort.forecast import sea_cells

    if (values := len(gears) * grid.shape[0] * grid.shape[1]) > MAX_FORECAST_VALUES:
        raise UserError(
            f"Forecasts are limited to {MAX_FORECAST_VALUES:,} gears times cells, and this one has {values:,}. "
            "Change effort.box or effort.cells_per_degree, or run `voyages` for the rasters alone."
        )
    days_that_fit = CACHED_BYTES // (_BYTES_PER_VALUE * values)
    kept = lru_cache(max(days_that_fit, MIN_CACHED_DAYS))
    paper_fields = [kind for kind in fields if kind in PAPER_FIELDS]

    @kept
    def hours(day: str) -> np.ndarray:
        return np.nan_to_num(values_of(rasters[day], "fishing_hours")[0])

    @lru_cache(max(days_that_fit // len(evening.LAYERS), 2))
    def boats(day: str) -> np.ndarray:
        cells = read_table(evenings[day]).filter(pl.col("gear").is_in(gears))
        return np.array([planes_of(cells, layer, gears, grid, 0) for layer in evening.LAYERS])

    @kept
    def ocean(day: str) -> np.ndarray:
        planes = dict(zip(fields, values_of(oceans[day], "value")[0], strict=True))
        return np.stack(
            [np.log(planes[kind] + 0.01) if kind == "chl" else planes[kind] for kind in paper_fields], axis=-1
        )

    @kept
    def wind(day: str) -> float:
        speeds = np.ma.masked_invalid(values_of(oceans[day], "value")[0, fields.index("wind")])
        return float(np.ma.filled(speeds.mean(), np.nan))

    return History(
        list(rasters),
        hours,
        sea_cells(grid),
        calendar,
        boats if evenings else None,
        ocean if oceans and paper_fields else None,
        wind if oceans and "wind" in fields else None,
    )
