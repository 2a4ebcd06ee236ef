"""One surface field out of a NetCDF file or Zarr store, on axes named time, lat and lon."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from fish_assets.errors import UserError
from fish_assets.geo.netcdf import is_cut_short
from fish_assets.ocean.fields import FIELDS, choose_variable
from fish_assets.ocean.settings import OceanSource
from fish_assets.tables.files import is_zarr
from fish_assets.tables.reading import Reading

# A file with calendar months and no year is stamped in this one.
CLIMATOLOGY_YEAR = 1900
MAX_AXIS_POINTS = 5_000_000

_AXES = {
    "lat": (r"lat(itude)?|纬度", r"degrees?_?n(orth)?"),
    "lon": (r"lon(g|gitude)?|经度", r"degrees?_?e(ast)?"),
    "time": (r"(valid_)?time(_counter)?|date|t", r"\w+ since .*"),
    "month": (r"month", r"$^"),
    "level": (r"z|depth[tuv]?|zlev|lev(el)?|altitude|elevation", r"m|met(er|re)s?"),
}
_WIND_COMPONENTS = (("u10", "v10"), ("eastward_wind", "northward_wind"), ("uwnd", "vwnd"), ("x_wind", "y_wind"))
_COVERAGE_ATTRIBUTES = (("time_coverage_start", "time_coverage_end"), ("start_date", "stop_date"))


@contextmanager
def open_field(path: Path, kind: str, source: OceanSource, reading: Reading) -> Iterator[xr.DataArray]:
    """The field, unpacked but not yet loaded or converted."""
    if not is_zarr(path) and is_cut_short(path):
        raise UserError(
            f"{path.name} is shorter than its header says. It may be half copied: copy or download it again."
        )
    try:
        with warnings.catch_warnings(action="ignore"):
            engine = "zarr" if is_zarr(path) else "netcdf4"
            lazily: dict[str, Any] = {"chunks": None, "cache": False, "create_default_indexes": False}
            dataset = xr.open_dataset(path, engine=engine, decode_times=False, **lazily)
    except (OSError, ValueError) as error:
        raise UserError(f"{path.name} is not readable as NetCDF or Zarr; it may be half copied ({error}).") from None
    with dataset:
        for axis, size in dataset.sizes.items():
            if size > MAX_AXIS_POINTS:
                raise UserError(f"{path.name} has {size:,} points along '{axis}'; the limit is {MAX_AXIS_POINTS:,}.")
        if kind == "wind":
            _add_wind_speed(dataset, reading)
        gridded = {str(name): array for name, array in dataset.data_vars.items() if array.ndim >= 2}
        standard_names = {name: str(array.attrs.get("standard_name", "")) for name, array in gridded.items()}
        name = choose_variable(kind, standard_names, source.variable, path.name, reading)
        # Some files keep their axes as plain variables.
        loose = [name for name, array in dataset.data_vars.items() if array.ndim <= 1 and _axis_of(array)]
        field = _on_named_axes(dataset.set_coords(loose)[name], path.name, reading)
        yield _with_times(field, dataset.attrs, path.name, reading).transpose("time", "lat", "lon")


def _add_wind_speed(dataset: xr.Dataset, reading: Reading) -> None:
    """Lazily, for a file that has only the wind's components."""
    for east, north in _WIND_COMPONENTS:
        if east in dataset and north in dataset and not set(FIELDS["wind"].names) & set(dataset):
            speed = (dataset[east].chunk("auto") ** 2 + dataset[north].chunk("auto") ** 2) ** 0.5
            dataset["wind_speed"] = speed.drop_attrs(deep=False).assign_attrs(
                units=dataset[east].attrs.get("units", "")
            )
            reading.note(f"wind_speed is worked out from {east} and {north}")


def _axis_of(coordinate: xr.DataArray) -> str | None:
    names = [str(coordinate.name).lower(), str(coordinate.attrs.get("standard_name", "")).lower()]
    units = str(coordinate.attrs.get("units", "")).lower()
    by_name = [axis for axis, (pattern, _) in _AXES.items() if any(re.fullmatch(pattern, name) for name in names)]
    by_units = [axis for axis, (_, pattern) in _AXES.items() if re.fullmatch(pattern, units)]
    return next(iter(by_name + by_units), None)


def _on_named_axes(field: xr.DataArray, file: str, reading: Reading) -> xr.DataArray:
    axes: dict[str, xr.DataArray] = {}
    for coordinate in sorted(field.coords.values(), key=lambda found: found.name not in field.dims):
        if coordinate.ndim <= 1 and (axis := _axis_of(coordinate)):
            axes.setdefault(axis, coordinate)
    if any(axis not in axes or axes[axis].ndim == 0 for axis in ("lat", "lon")) or axes["lat"].dims == axes["lon"].dims:
        raise UserError(f"{file} has no latitude and longitude axes. Regrid it to a regular grid first.")
    if (level := axes.pop("level", None)) is not None and level.ndim:
        surface = int(np.abs(level.values).argmin())
        field = field.isel({level.dims[0]: surface})
        reading.note(f"the surface is {level.name} = {level.values[surface]:g}")
    if "time" in axes:
        axes.pop("month", None)
    field = field.drop_vars(list(field.coords))
    field = field.rename({found.dims[0]: axis for axis, found in axes.items() if found.ndim and found.dims != (axis,)})
    for dimension in set(field.dims) - set(axes):
        if field.sizes[dimension] > 1:
            raise UserError(f"{file} has an axis '{dimension}' that is not time, depth, latitude or longitude.")
        field = field.squeeze(dimension)
    return field.assign_coords({axis: ([axis] * found.ndim, found.values, found.attrs) for axis, found in axes.items()})


def _with_times(field: xr.DataArray, attributes: dict, file: str, reading: Reading) -> xr.DataArray:
    if "month" in field.coords:
        reading.note("a month axis without years: a climatology")
        months = np.atleast_1d(field["month"].values).astype(int)
        field = field.rename(month="time")
        stamps = np.datetime64(f"{CLIMATOLOGY_YEAR}-01") + months - int(months.min() > 0)
    elif "time" in field.coords:
        stamps = _decode_stamps(field["time"], file)
    else:
        stamps = _coverage_middle(attributes, file)
        reading.note("time is the middle of the coverage in the file's attributes")
    field = field.drop_vars("time", errors="ignore")
    field = field if "time" in field.dims else field.expand_dims("time")
    return field.assign_coords(time=stamps.astype("datetime64[s]"))


def _decode_stamps(time: xr.DataArray, file: str) -> np.ndarray:
    values, units = np.atleast_1d(time.values), str(time.attrs.get("units", ""))
    try:
        if values.dtype.kind in "OUSM":
            return pd.to_datetime(values.astype(str), utc=True).tz_localize(None).to_numpy()
        # CF leaves months undefined, but climatologies and IRI's library count in whole ones.
        if months_since := re.match(r"months since (\d+)-(\d+)", units):
            origin = np.datetime64(f"{int(months_since[1]):04}-{int(months_since[2]):02}")
            return origin + np.floor(values).astype(int)
        calendar = str(time.attrs.get("calendar", "standard")).lower()
        with warnings.catch_warnings(action="ignore"):
            dates = xr.coding.times.decode_cf_datetime(values.astype(float), units, calendar, use_cftime=True)
    except (ValueError, TypeError, OverflowError) as error:
        raise UserError(f"{file}: the time axis, in '{units}', cannot be decoded ({error}).") from None
    # Built from parts, since model calendars have dates such as 30 February.
    months = np.array([(date.year - 1970) * 12 + date.month - 1 for date in dates]).astype("datetime64[M]")
    seconds = [
        (d.day - 1) * 86_400 + d.hour * 3600 + d.minute * 60 + d.second + round(d.microsecond / 1e6) for d in dates
    ]
    return np.minimum(months + np.array(seconds, "timedelta64[s]"), (months + 1) - np.timedelta64(1, "s"))


def _coverage_middle(attributes: dict, file: str) -> np.ndarray:
    # The middle, because NASA's monthly files start in the last hours of the month before.
    for start, end in _COVERAGE_ATTRIBUTES:
        if start in attributes:
            ends = [str(attributes[start]), str(attributes.get(end, attributes[start]))]
            middle = pd.to_datetime(ends, utc=True, format="mixed", errors="coerce").mean()
            if not pd.isna(middle):
                return np.array([middle.tz_localize(None).to_datetime64()])
    raise UserError(f"{file} has no time axis, and no time_coverage_start attribute to date it by.")
