"""Daily maps by gear as CF NetCDF, written a map at a time."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from fish_assets.geo.grid import Grid

_MAP = ("gear", "lat", "lon")


def axes_of(days: Sequence[str], gears: Sequence[str], grid: Grid, leads: Sequence[int] = ()) -> dict[str, Any]:
    time = xr.Variable(
        "time",
        np.array(days, "datetime64[s]"),
        {"standard_name": "time", "long_name": "The local day"},
        {"units": "days since 1970-01-01", "dtype": "i4"},
    )
    axes = {"time": time, "gear": ("gear", np.array(gears, object), {"long_name": "Gear"}), **grid.cf_coordinates()}
    return axes | ({"lead": ("lead", list(leads), {"long_name": "Days ahead"})} if leads else {})


def in_hours(**meanings: str) -> dict[str, dict[str, str]]:
    return {name: {"long_name": meaning, "units": "h"} for name, meaning in meanings.items()}


@contextmanager
def writing_maps(
    path: Path, frame: xr.Dataset, variables: Mapping[str, dict[str, str]], by_lead: Collection[str] = ()
) -> Iterator[Callable[..., None]]:
    """Gives `put(variable, day, planes, lead)`, which adds to `frame`. What is never put stays missing."""
    import netCDF4

    frame.assign_attrs(Conventions="CF-1.8", source="fish-assets").to_netcdf(path)
    place = {day: index for index, day in enumerate(frame["time"].values.astype("datetime64[D]").astype(str))}
    with netCDF4.Dataset(path, "a") as dataset:
        for name, attributes in variables.items():
            outer = ("lead", "time") if name in by_lead else ("time",)
            chunks = (*[1] * len(outer), *(frame.sizes[axis] for axis in _MAP))
            dataset.createVariable(
                name, "f4", (*outer, *_MAP), "zlib", complevel=1, fill_value=np.nan, chunksizes=chunks
            ).setncatts(attributes)

        def put(name: str, day: str, planes: np.ndarray, lead: int | None = None) -> None:
            dataset[name][place[day] if lead is None else (frame.indexes["lead"].get_loc(lead), place[day])] = planes

        yield put
