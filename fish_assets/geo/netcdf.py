"""NetCDF: daily maps by gear, written a map at a time, and the check that a file is complete."""

import sys
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from fish_assets.geo.grid import Grid
from fish_assets.periods import day_bounds

_MAP = ("lat", "lon")


def axes_of(
    days: Sequence[str], gears: Sequence[str], grid: Grid, timezone: str, leads: Sequence[int] = ()
) -> xr.Dataset:
    """A day's bounds are the project's midnights, in UTC. Its stamp lies within them, on the same date."""
    bounds = np.array([day_bounds(day, timezone) for day in days], "datetime64[ms]").reshape(-1, 2)
    stamps = np.maximum(np.array(days, "datetime64[ms]"), bounds[:, 0])
    axes = time_axis(stamps, bounds, f"The day in the time zone {timezone}") | grid.cf_cells()
    # As characters, since CF has no coordinate variables of text.
    axes["gear"] = xr.Variable("gear", np.array(gears, object), {"long_name": "Gear"}, {"dtype": "S1"})
    if leads:
        axes["lead"] = xr.Variable("lead", np.array(leads, "i4"), {"long_name": "Days ahead", "units": "1"})
    return xr.Dataset(axes)


def time_axis(stamps: np.ndarray, bounds: np.ndarray, meaning: str) -> dict[str, xr.Variable]:
    encoding = {"units": "minutes since 1970-01-01", "calendar": "standard", "dtype": "i4"}
    attributes = {"standard_name": "time", "long_name": meaning, "axis": "T", "bounds": "time_bounds"}
    return {
        "time": xr.Variable("time", stamps, attributes, encoding),
        "time_bounds": xr.Variable(("time", "ends"), bounds, {}, encoding),
    }


def as_cf(dataset: xr.Dataset) -> xr.Dataset:
    return dataset.assign_attrs(Conventions="CF-1.8", source="fish-assets", history="Made by fish-assets")


def in_hours(**meanings: str) -> dict[str, dict[str, str]]:
    return {name: {"long_name": meaning, "units": "h"} for name, meaning in meanings.items()}


@contextmanager
def writing_maps(
    path: Path, frame: xr.Dataset, variables: Mapping[str, dict[str, str]], by_lead: Collection[str] = ()
) -> Iterator[Callable[..., None]]:
    """Gives `put(variable, day, planes, lead)`, which adds to `frame`. What is never put stays missing."""
    import h5netcdf
    import h5py

    as_cf(frame).to_netcdf(path, engine="h5netcdf")
    place = {day: index for index, day in enumerate(frame["time"].values.astype("datetime64[D]").astype(str))}
    with h5netcdf.File(path, "a") as dataset:
        for name, attributes in variables.items():
            axes = ("lead", "gear", "time", *_MAP)[name not in by_lead :]
            chunks = tuple(1 if axis in ("lead", "time") else frame.sizes[axis] for axis in axes)
            dataset.create_variable(
                name, axes, "f4", fillvalue=np.nan, chunks=chunks, compression="gzip", compression_opts=1, shuffle=True
            ).attrs.update(attributes)

    with h5py.File(path, "a") as file:  # h5netcdf would look up every axis again for each map
        maps = {name: file[name] for name in variables}

        def put(name: str, day: str, planes: np.ndarray, lead: int | None = None) -> None:
            outer = () if lead is None else (frame.indexes["lead"].get_loc(lead),)
            maps[name][*outer, :, place[day]] = planes

        yield put


def copy_maps(source: Path, target: Path, variables: Collection[str], days: Sequence[int]) -> None:
    """Those at these places on the time axis, still compressed, between two files of `writing_maps`."""
    import h5py

    with h5py.File(source) as old, h5py.File(target, "a") as new:
        for name in variables:
            read, write = old[name].id.read_direct_chunk, new[name].id.write_direct_chunk
            for corner in ((0, day, 0, 0) for day in days):
                skipped_filters, chunk = read(corner)
                write(corner, chunk, skipped_filters)


def _library_opens(path: Path) -> bool:
    """A Mac may lack the NetCDF library, and on Windows it cannot open a path with letters outside ASCII."""
    return find_spec("netCDF4") is not None and (sys.platform != "win32" or str(path.absolute()).isascii())


def opened_netcdf(path: Path, **options: Any) -> xr.Dataset:
    if _library_opens(path):
        return xr.open_dataset(path, engine="netcdf4", **options)
    with path.open("rb") as stream:
        is_classic = stream.read(3) == b"CDF"
    return xr.open_dataset(path, engine="scipy" if is_classic else "h5netcdf", **options)


def is_cut_short(path: Path) -> bool:
    """The library reads what a classic file lacks as zeros. It refuses a NetCDF-4 file that is cut by itself."""
    if not _library_opens(path):
        return False  # SciPy refuses it too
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
