"""Shared effort as CF NetCDF, written a day at a time."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import xarray as xr

from fish_assets.geo.grid import Grid
from fish_assets.voyages.rasters import planes_of

_VARIABLES = {
    "fishing_hours": {"long_name": "Time spent fishing", "units": "h", "cell_methods": "time: sum area: sum"},
    "presence_hours": {"long_name": "Time spent in the cell", "units": "h", "cell_methods": "time: sum area: sum"},
    "vessels": {"long_name": "Distinct vessel ids", "units": "1"},
    "includes_predicted_gear": {"long_name": "1 where some fishing was by vessels of predicted gear", "units": "1"},
}


def axes_of(days: Sequence[str], gears: Sequence[str], grid: Grid) -> dict[str, Any]:
    time = xr.Variable(
        "time",
        np.array(days, "datetime64[s]"),
        {"standard_name": "time", "long_name": "The local day"},
        {"units": "days since 1970-01-01", "dtype": "i4"},
    )
    return {"time": time, "gear": ("gear", np.array(gears, object), {"long_name": "Gear"}), **grid.cf_coordinates()}


def add_variable(dataset: Any, name: str, attributes: dict[str, str], leading: Sequence[str] = ()) -> Any:
    """A compressed variable of an open NetCDF file, with a chunk for each day."""
    maps = ("gear", "lat", "lon")
    chunks = (*[1] * len(leading), 1, *(dataset.dimensions[axis].size for axis in maps))
    variable = dataset.createVariable(
        name, "f4", (*leading, "time", *maps), "zlib", complevel=1, fill_value=np.nan, chunksizes=chunks
    )
    variable.setncatts(attributes)
    return variable


def write_effort_netcdf(
    shared: pl.DataFrame,
    days: pl.DataFrame,
    gears: Sequence[str],
    grid: Grid,
    masked: bool,
    attributes: dict[str, str],
    path: Path,
) -> None:
    """In a masked file, hidden cells and empty ones are alike missing, so that no gap betrays a lone boat."""
    import netCDF4

    coverage = ("time", days["coverage"].to_numpy(), {"long_name": "Share of the day with a feed", "units": "1"})
    coordinates = axes_of(days["date"].to_list(), gears, grid)
    xr.Dataset(
        {"coverage": coverage}, coordinates, {"Conventions": "CF-1.8", "source": "fish-assets", **attributes}
    ).to_netcdf(path)
    by_day = shared.partition_by("date", as_dict=True)
    with netCDF4.Dataset(path, "a") as dataset:
        for name, described in _VARIABLES.items():
            if shared.height and name != "fishing_hours" and shared[name].is_null().all():
                continue  # gridded input may lack it
            if name == "includes_predicted_gear" and not shared[name].any():
                continue
            variable = add_variable(dataset, name, described)
            for place, (day, share) in enumerate(days.select("date", "coverage").iter_rows()):
                if share:
                    variable[place] = planes_of(
                        by_day.get((day,), shared.clear()), name, gears, grid, np.nan if masked else 0
                    )
