"""One surface field out of a NetCDF file or Zarr store, on axes named time, lat and lon."""

import re
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from fish_assets.errors import UserError
from fish_assets.geo.netcdf import is_cut_short, opened_netcdf
from fish_assets.ocean.fields import FIELDS, choose_variable
from fish_assets.ocean.settings import OceanSource
from fish_assets.ocean.time_axes import stamps_of
from fish_assets.tables.files import is_zarr
from fish_assets.tables.reading import Reading

MAX_AXIS_POINTS = 5_000_000
_USUAL_NAMES = {
    "lat": r"(nav_|[tu])?lat(itude)?(_rho)?|纬度",
    "lon": r"(nav_|[tu])?lon(g|gitude)?(_rho)?|经度",
    "time": r"(valid_|ocean_)?time(_counter)?|date|t",
    "month": r"month",
    "level": r"z(_t)?|depth[tuv]?|zlev|p?lev(el)?|pressure(_level)?|altitude|elevation|s_rho",
}
"""For files that do not say by CF's attributes what their coordinates are."""
_CF_NAMES = {"latitude": "lat", "longitude": "lon", "time": "time", "vertical": "level"}
_AIR_PRESSURE = r"h?pa|m(illi)?b(ars?)?"
_WIND_COMPONENTS = (("u10", "v10"), ("eastward_wind", "northward_wind"), ("uwnd", "vwnd"), ("x_wind", "y_wind"))


class GriddedField(NamedTuple):
    field: xr.DataArray
    """Time, rows and columns; unpacked, but not yet loaded or converted."""
    lat: np.ndarray
    lon: np.ndarray
    """With `lat`, an axis each, or rows by columns on a curvilinear grid."""
    is_typical: bool
    valid: tuple[float, float]


@contextmanager
def _open_dataset(path: Path, file: str) -> Iterator[xr.Dataset]:
    if not is_zarr(path) and is_cut_short(path):
        raise UserError(f"{file} is shorter than its header says. It may be half copied: copy or download it again.")
    lazily: dict[str, Any] = {"chunks": None, "cache": False, "create_default_indexes": False, "decode_times": False}
    with ExitStack() as stack:
        try:
            with warnings.catch_warnings(action="ignore"):
                opened = (
                    xr.open_dataset(path, engine="zarr", **lazily) if is_zarr(path) else opened_netcdf(path, **lazily)
                )
                dataset = stack.enter_context(opened)
        except (OSError, ValueError) as error:
            raise UserError(f"{file} is not readable as NetCDF or Zarr; it may be half copied ({error}).") from None
        yield dataset


@contextmanager
def open_field(path: Path, file: str, kind: str, source: OceanSource, reading: Reading) -> Iterator[GriddedField]:
    with _open_dataset(path, file) as whole:
        dataset = whole.drop_vars(source.ignore, errors="ignore")
        for axis, size in dataset.sizes.items():
            if size > MAX_AXIS_POINTS:
                raise UserError(f"{file} has {size:,} points along '{axis}'; the limit is {MAX_AXIS_POINTS:,}.")
        if kind == "wind":
            _add_wind_speed(dataset, reading)
        gridded = {str(name): array for name, array in dataset.data_vars.items() if array.ndim >= 2}
        standard_names = {name: str(array.attrs.get("standard_name", "")) for name, array in gridded.items()}
        field = dataset[choose_variable(kind, standard_names, source.variable, file, reading)]
        axes = _coordinates_of(field, dataset, source)
        if not ("lat" in axes and "lon" in axes and len({*axes["lat"].dims, *axes["lon"].dims}) == 2):
            problem = (
                f"{file} has no grid of latitude and longitude. It holds: {', '.join(map(str, dataset.variables))}"
            )
            raise reading.ask_for("columns.lat and columns.lon", problem)
        time = axes.get("time", axes.get("month"))
        stamps, is_typical = stamps_of(time, dataset, file, reading)
        plane = tuple(dict.fromkeys([*axes["lat"].dims, *axes["lon"].dims]))
        steps = time.dims if time is not None else ()
        surface = _at_surface(field.drop_vars(list(field.coords)), axes.get("level"), {*plane, *steps}, file, reading)
        surface = surface if steps else surface.expand_dims(steps := ("step",))
        surface = xr.DataArray(surface.transpose(*steps, *plane).variable).swap_dims({steps[0]: "time"})
        lat, lon = (axes[axis].transpose(*plane, missing_dims="ignore").values.astype(float) for axis in ("lat", "lon"))
        # Whoever has to state the units has no use for the file's other attributes either.
        valid = (-np.inf, np.inf) if source.units else _valid_range(field)
        yield GriddedField(surface.assign_coords(time=stamps.astype("datetime64[s]")), lat, lon, is_typical, valid)


def _add_wind_speed(dataset: xr.Dataset, reading: Reading) -> None:
    """Lazily, for a file that has only the wind's components."""
    for east, north in _WIND_COMPONENTS:
        if east in dataset and north in dataset and not set(FIELDS["wind"].names) & set(dataset):
            speed = (dataset[east].chunk("auto") ** 2 + dataset[north].chunk("auto") ** 2) ** 0.5
            dataset["wind_speed"] = speed.drop_attrs(deep=False).assign_attrs(
                units=dataset[east].attrs.get("units", "")
            )
            reading.note(f"wind_speed is worked out from {east} and {north}")


def _coordinates_of(field: xr.DataArray, dataset: xr.Dataset, source: OceanSource) -> dict[str, xr.DataArray]:
    """By the project, by their usual names, or else by CF's attributes. Some files keep them as plain variables."""
    import cf_xarray  # noqa: F401

    # A staggered grid has several latitudes on the same axes, and the field names its own.
    own = [*field.dims, *str(field.encoding.get("coordinates", "")).split()]
    fitting = [name for name, array in dataset.variables.items() if set(array.dims) <= set(field.dims)]
    names = [name for name in dict.fromkeys([*own, *fitting]) if name in fitting and name != field.name]
    with warnings.catch_warnings(action="ignore"):
        by_cf = dataset[names].set_coords(names).cf.coordinates
    found = {}
    for axis, pattern in _USUAL_NAMES.items():
        usual = [name for name in names if re.fullmatch(pattern, str(name).lower())]
        declared = [name for key, some in by_cf.items() if _CF_NAMES.get(key) == axis for name in names if name in some]
        if axis == "time":
            declared += [name for name in names if " since " in str(dataset[name].attrs.get("units", ""))]
        mapped = [name for name in names if name == source.columns.get(axis)]
        most_axes = 2 if axis in ("lat", "lon") else 1
        if some := [name for name in (*mapped, *usual, *declared) if dataset[name].ndim <= most_axes]:
            found[axis] = dataset[some[0]]
    return found


def _at_surface(
    field: xr.DataArray, level: xr.DataArray | None, kept: set, file: str, reading: Reading
) -> xr.DataArray:
    if level is not None and level.ndim and level.dims[0] not in kept:
        is_in_air = re.fullmatch(_AIR_PRESSURE, str(level.attrs.get("units", "")).lower())
        surface = int(level.values.argmax() if is_in_air else np.abs(level.values).argmin())
        field = field.isel({level.dims[0]: surface})
        reading.note(f"the surface is {level.name} = {level.values[surface]:g}")
    for dimension in set(field.dims) - kept:
        if dimension == "expver":  # ERA5's final and early releases, of which each month has one
            field = field.chunk("auto").mean("expver", keep_attrs=True)
        elif field.sizes[dimension] > 1:
            problem = f"{file} has an axis '{dimension}' that is not time, depth, latitude or longitude"
            raise reading.ask_for(f'columns.level or columns.time = "{dimension}"', problem)
        else:
            field = field.squeeze(dimension)
    return field


def _valid_range(field: xr.DataArray) -> tuple[float, float]:
    """CF gives it in packed values, which xarray has by now unpacked. Some files give it unpacked too."""
    ends = field.attrs.get("valid_range", [field.attrs.get("valid_min"), field.attrs.get("valid_max")])
    scale, offset = field.encoding.get("scale_factor", 1), field.encoding.get("add_offset", 0)

    def unpacked(end: Any, otherwise: float) -> float:
        kind = np.asarray(end).dtype.kind
        value = float(end) * scale + offset if kind in "iu" else float(end) if kind == "f" else otherwise
        return float(value + np.sign(otherwise) * 1e-5 * max(abs(value), 1))  # float32's noise

    return unpacked(ends[0], -np.inf), unpacked(ends[-1], np.inf)
