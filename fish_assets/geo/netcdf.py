"""NetCDF: daily maps by gear, written a map at a time, and the check that a file is complete."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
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


def is_cut_short(path: Path) -> bool:
    """The library reads what a classic file lacks as zeros. It refuses a NetCDF-4 file that is cut by itself."""
    import netCDF4

    def padded(size: int) -> int:
        return size + -size % 4

    def named(name: str) -> int:
        return count + padded(len(name.encode()))

    def attributes(owner: Any) -> int:
        values = {name: owner.getncattr(name, encoding="latin-1") for name in owner.ncattrs()}
        sizes = {
            name: len(value) if isinstance(value, str) else np.asarray(value).nbytes for name, value in values.items()
        }
        return 4 + count + sum(named(name) + 4 + count + padded(size) for name, size in sizes.items())

    with suppress(OSError), netCDF4.Dataset(path) as dataset:
        if not dataset.data_model.startswith("NETCDF3"):
            return False
        # The header, as the format's specification lays it out.
        count, offset = (8 if dataset.data_model.endswith("DATA") else 4), (8 if "64BIT" in dataset.data_model else 4)
        least = 12 + 3 * count + attributes(dataset) + sum(named(name) + count for name in dataset.dimensions)
        for name, variable in dataset.variables.items():
            least += named(name) + count * (2 + variable.ndim) + attributes(variable) + 4 + offset
            least += int(variable.size) * variable.dtype.itemsize
        return path.stat().st_size < least
    return False
