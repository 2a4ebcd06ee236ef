"""Ocean fields from NetCDF, Zarr and ERDDAP CSV, as points: time, lat, lon and a value, null on land."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import polars as pl
import xarray as xr
from fsspec.utils import infer_compression

from fish_assets.errors import MissesArea, UserError
from fish_assets.geo.box import Box, wrap_longitude
from fish_assets.ocean.fields import choose_variable, to_canonical
from fish_assets.ocean.grids import GriddedField, open_field
from fish_assets.ocean.settings import OceanSource
from fish_assets.ocean.time_axes import CLIMATOLOGY_YEAR
from fish_assets.tables.fields import LAT, LON, Field
from fish_assets.tables.files import content_suffix, members, reporting_damage, unpacked
from fish_assets.tables.formats.opening import TABLE_SUFFIXES
from fish_assets.tables.reading import POSITION_FAULTS, ROW, Reading
from fish_assets.tables.table import Table, open_tables
from fish_assets.tables.times import in_utc

_NETCDF_SUFFIXES = (".nc", ".nc4", ".cdf")
SUFFIXES = (*_NETCDF_SUFFIXES, ".zarr", *TABLE_SUFFIXES)
POINTS_PER_BATCH = 4_000_000
MAX_POINTS_PER_STEP = 100_000_000
# Float32 axes carry noise beyond this, which would keep two exports of one grid from matching.
COORDINATE_DECIMALS = 4
_GLOBE = Box(west=0, east=360, south=-90, north=90)
_INVALID = "outside the file's valid range"
_Window = tuple[np.ndarray, np.ndarray, Callable[[xr.DataArray], np.ndarray]]

_TABLE_FIELDS = (
    Field("time", "date month 时间 日期", {"utc": 1}),
    LAT,
    LON,
    Field("level", "depth altitude zlev", {"m": 1}),
)


def read_ocean(
    path: Path, reading: Reading, source: OceanSource, kind: str, area: Box | None = None
) -> Iterator[pl.DataFrame]:
    """The points of field `kind` in `area`, with a margin wide enough to interpolate at its edges."""
    _refuse_saved_error(path)
    has_grids = False
    if content_suffix(path.name) not in TABLE_SUFFIXES and not infer_compression(path.name.lower()):
        yield from _read_grid(path, path.name, source, reading, kind, area)
        return
    for member in members(path, _NETCDF_SUFFIXES, required=False):
        if member.suffix in _NETCDF_SUFFIXES:
            has_grids = True
            with unpacked(member) as copy:
                yield from _read_grid(copy, member.name, source, reading, kind, area)
    for table in () if has_grids else open_tables(path, _TABLE_FIELDS, ("time", "lat", "lon"), source, reading):
        yield from _read_table(table, source, kind, area)


def is_typical(source: OceanSource) -> pl.Expr:
    """Which points stand for their calendar month in any year."""
    return pl.lit(source.climatology) | pl.col("typical")


def _refuse_saved_error(path: Path) -> None:
    if path.is_dir():
        return
    with reporting_damage(path.name), path.open("rb") as stream:
        head = stream.read(4096).decode(errors="replace").strip()
    if head.startswith("Error {"):
        message = re.search(r'message="(.*?)";?\s*(}|$)', head, re.DOTALL)
        raise UserError(f"{path.name} is an ERDDAP error, not data: {message[1] if message else head}")
    if head.lower().startswith(("<!doctype html", "<html")):
        text = " ".join(re.sub(r"<[^>]*>", " ", head).split())[:200]
        raise UserError(f"{path.name} is a web page, not data: {text}")


def _surroundings(lat: np.ndarray, lon: np.ndarray, area: Box, file: str) -> Box:
    """`area` and one grid step around it. Refuses a grid that misses it."""
    lats, lons = np.unique(lat), np.unique(lon)
    step = max([float(np.median(np.diff(axis))) for axis in (lats, lons) if len(axis) > 1], default=0)
    wider = area.padded(step)
    if not (wider.holds_lat(lats).any() and wider.holds_lon(lons).any()):
        raise _missing(lats, lons, area, file)
    return wider


def _missing(lat: np.ndarray, lon: np.ndarray, area: Box | None, file: str) -> MissesArea:
    lons, lats = (f"{np.nanmin(axis):g} to {np.nanmax(axis):g}" for axis in (lon, lat))
    return MissesArea(f"{file} covers longitude {lons}, latitude {lats}, which misses the area needed: {area}.")


def _tidy_points(points: pl.DataFrame, typical: pl.Expr) -> pl.DataFrame:
    return points.select(
        pl.col("time").cast(pl.Datetime("ms")),
        pl.col("lat").round(COORDINATE_DECIMALS),
        wrap_longitude(pl.col("lon")).round(COORDINATE_DECIMALS),
        pl.col("value").cast(pl.Float32).fill_nan(None),
        typical=typical,
    )


def _rectilinear(lat: np.ndarray, lon: np.ndarray, area: Box) -> _Window:
    rows = np.flatnonzero(area.holds_lat(lat))
    # A global grid may repeat its first meridian as its last.
    _, distinct = np.unique(np.round(wrap_longitude(lon), COORDINATE_DECIMALS), return_index=True)
    columns = np.sort(distinct[area.holds_lon(lon[distinct])])
    # Slices, because NetCDF reads a list of indices one index at a time.
    strips = [slice(run[0], run[-1] + 1) for run in np.split(columns, np.flatnonzero(np.diff(columns) > 1) + 1)]

    def read(block: xr.DataArray) -> np.ndarray:
        values = [block[:, rows[0] : rows[-1] + 1, strip].values for strip in strips]
        return np.concatenate(values, axis=2)[:, rows - rows[0]]

    return lat[rows], lon[columns], read


def _window(grid: GriddedField, area: Box | None, file: str, reading: Reading) -> _Window:
    """The regular axes within `area`, and how to read a block of time steps onto them."""
    if grid.lat.ndim == 1:
        reading.note(
            f"latitude runs {grid.lat[0]:g} to {grid.lat[-1]:g}, longitude {grid.lon[0]:g} to {grid.lon[-1]:g}"
        )
        return _rectilinear(grid.lat, grid.lon, _surroundings(grid.lat, grid.lon, area, file) if area else _GLOBE)
    from fish_assets.ocean.curvilinear import resampling, spacing_degrees

    lat = np.where(np.abs(grid.lat) <= 90, grid.lat, np.nan)
    wider = area.padded(2 * spacing_degrees(lat, grid.lon).max()) if area else _GLOBE
    if not (wider.holds_lat(lat) & wider.holds_lon(grid.lon)).any():
        raise _missing(lat, grid.lon, area, file)
    regular = resampling(lat, grid.lon, wider)
    reading.note("the grid is curvilinear, and is put on a regular one by the nearest point")
    return regular.lat, regular.lon, lambda block: regular.of(block[:, regular.rows].values)


def _read_grid(
    path: Path, file: str, source: OceanSource, reading: Reading, kind: str, area: Box | None
) -> Iterator[pl.DataFrame]:
    with open_field(path, file, kind, source, reading) as grid:
        if not grid.field.size:
            return
        lat, lon, read = _window(grid, area, file, reading)
        if (per_step := len(lat) * len(lon)) > MAX_POINTS_PER_STEP:
            raise UserError(
                f"{file} has {per_step:,} points a time step in the area; the limit is "
                f"{MAX_POINTS_PER_STEP:,}. Download it with a stride."
            )
        units = source.units or str(grid.field.attrs.get("units", ""))
        steps = max(POINTS_PER_BATCH // (per_step if grid.lat.ndim == 1 else grid.lat.size), 1)
        for first in range(0, grid.field.sizes["time"], steps):
            block = grid.field[first : first + steps]
            try:
                values = read(block).ravel()
            except (OSError, RuntimeError) as error:
                raise UserError(f"{file} is damaged or half copied ({error}).") from None
            is_valid = (values >= grid.valid[0]) & (values <= grid.valid[1])
            if invalid := int(np.isfinite(values).sum() - is_valid.sum()):
                reading.skipped[_INVALID] += invalid
                reading.advice[_INVALID] = str(reading.ask_for("units to pass over it", f"That is {grid.valid}"))
            stamps = block["time"].values.astype("datetime64[ms]")
            points = {
                "time": np.repeat(stamps, per_step),
                "lat": np.tile(np.repeat(lat, len(lon)), len(stamps)),
                "lon": np.tile(lon, len(lat) * len(stamps)),
                "value": to_canonical(kind, np.where(is_valid, values, np.nan), units, file, reading, source.missing),
            }
            yield _tidy_points(pl.DataFrame(points), pl.lit(grid.is_typical))


def _read_table(table: Table, source: OceanSource, kind: str, area: Box | None) -> Iterator[pl.DataFrame]:
    reading = table.reading
    # ERDDAP's .csv has units on a second line, and its .csvp has them in brackets after each name.
    others = {
        re.sub(r"\s*[(\[].*", "", header).strip(): place
        for place, header in enumerate(table.headers)
        if place not in table.places.values() and table.keys[place]
    }
    chosen = source.variable or ("value" if "value" in others else None)
    place = others[choose_variable(kind, dict.fromkeys(others, ""), chosen, table.name, reading)]
    table.bind("value", table.keys[place])
    table.describe()
    bracketed = re.search(r"[(\[](.*)[)\]]", table.headers[place])
    units = bracketed[1] if bracketed else ""

    batches: list[pl.DataFrame] = []
    for cells in table.batches():
        if not batches and str(cells["lat"][0]).strip().lower().startswith("degree"):
            units, cells = str(cells["value"][0] or "").strip(), cells.slice(1)
        if cells.is_empty():
            continue
        rows = pl.DataFrame([cells[ROW], table.degrees(cells["lat"]), table.degrees(cells["lon"])]).with_columns(
            time=in_utc(table.times(cells["time"]), "UTC").dt.replace_time_zone(None),
            value=table.numbers(cells, "value"),
            level=table.numbers(cells, "level").abs() if "level" in table else 0.0,
        )
        faults = {
            "unreadable time": pl.col("time").is_null(),
            **POSITION_FAULTS,
            "unreadable value": pl.col("value").is_nan(),
        }
        batches.append(table.screen(cells, rows, faults))
        reading.accepted -= batches[-1].height  # counted again below, as values
    if not any(batch.height for batch in batches):
        return
    points = pl.concat(batches).filter(pl.col("level").eq_missing(pl.col("level").min()))
    if area:
        wider = _surroundings(points["lat"].to_numpy(), points["lon"].to_numpy(), area, table.name)
        points = points.filter(wider.holds(pl.col("lat"), pl.col("lon")))
    values = to_canonical(kind, points["value"].to_numpy(), source.units or units, table.name, reading)
    # A table has no other way to say that it is a typical year.
    yield _tidy_points(points.with_columns(value=values), pl.col("time").dt.year().max().is_in([1, CLIMATOLOGY_YEAR]))
