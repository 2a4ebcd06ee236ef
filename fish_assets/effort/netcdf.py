"""Effort and its forecast as CF NetCDF, written a day at a time."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from fish_assets.effort.history import LEADS
from fish_assets.effort.rasters import planes_of
from fish_assets.geo.grid import Grid
from fish_assets.geo.netcdf import axes_of, copy_maps, in_hours, writing_maps
from fish_assets.periods import shift, span

_VARIABLES = {
    "fishing_hours": {"long_name": "Time spent fishing", "units": "h", "cell_methods": "time: sum area: sum"},
    "presence_hours": {"long_name": "Time spent in the cell", "units": "h", "cell_methods": "time: sum area: sum"},
    "vessels": {"long_name": "Distinct vessel ids", "units": "1"},
    "includes_predicted_gear": {"long_name": "1 where some fishing was by vessels of predicted gear", "units": "1"},
}


class Earlier(NamedTuple):
    file: Path
    days: int
    """This many of its first days are as they would be written now."""


def variables_of(shared: pl.DataFrame) -> list[str]:
    lacking = {name for name in ("presence_hours", "vessels") if shared.height and shared[name].is_null().all()}
    lacking |= set() if shared["includes_predicted_gear"].any() else {"includes_predicted_gear"}
    return [name for name in _VARIABLES if name not in lacking]


def write_effort_netcdf(
    shared: pl.DataFrame,
    days: pl.DataFrame,
    gears: Sequence[str],
    grid: Grid,
    masked: bool,
    attributes: dict[str, str],
    path: Path,
    earlier: Earlier | None = None,
) -> None:
    """In a masked file, hidden cells and empty ones are alike missing, so that no gap betrays a lone boat."""
    variables = {name: _VARIABLES[name] for name in variables_of(shared)}
    coverage = ("time", days["coverage"].to_numpy(), {"long_name": "Share of the day with a feed", "units": "1"})
    frame = axes_of(days["date"].to_list(), gears, grid, attributes["timezone"]).assign(coverage=coverage)
    fed, settled = days.with_row_index("place").filter(pl.col("coverage") > 0), earlier.days if earlier else 0
    new = fed.filter(pl.col("place") >= settled)
    by_day = shared.join(new, "date", "semi").partition_by("date", as_dict=True)
    with writing_maps(path, frame.assign_attrs(attributes), variables) as put:
        for day in new["date"]:
            for name in variables:
                put(
                    name, day, planes_of(by_day.get((day,), shared.clear()), name, gears, grid, np.nan if masked else 0)
                )
    if earlier:
        copy_maps(earlier.file, path, variables, fed.filter(pl.col("place") < settled)["place"].to_list())


def write_forecast_netcdf(
    forecast: pl.DataFrame, issue: str, gears: Sequence[str], grid: Grid, attributes: dict[str, str], path: Path
) -> None:
    days = span(issue, shift(issue, max(LEADS) - 1))
    variables = in_hours(
        fishing_hours="Forecast time fishing", low_hours="The low end of its 90% interval", high_hours="The high end"
    )
    with writing_maps(
        path, axes_of(days, gears, grid, attributes["timezone"]).assign_attrs(attributes), variables
    ) as put:
        for name in variables:
            is_complete = attributes["masking"] == "unmasked" and not forecast[name].has_nulls()
            for day in days:
                put(name, day, planes_of(forecast.filter(date=day), name, gears, grid, 0 if is_complete else np.nan))
