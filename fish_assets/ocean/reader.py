"""Ocean fields from NetCDF, Zarr and ERDDAP CSV, as points: time, lat, lon and a value, null on land."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from fish_assets.errors import MissesArea, UserError
from fish_assets.geo.box import Box, wrap_longitude
from fish_assets.ocean.fields import choose_variable, to_canonical
from fish_assets.ocean.grids import CLIMATOLOGY_YEAR, open_field
from fish_assets.ocean.settings import OceanSource
from fish_assets.tables.files import content_suffix, reporting_damage
from fish_assets.tables.formats.opening import TABLE_SUFFIXES
from fish_assets.tables.reading import POSITION_FAULTS, ROW, Reading
from fish_assets.tables.table import LAT, LON, Field, Table, open_tables
from fish_assets.tables.times import in_utc

SUFFIXES = (".nc", ".nc4", ".cdf", ".zarr", *TABLE_SUFFIXES)
POINTS_PER_BATCH = 4_000_000
MAX_POINTS_PER_STEP = 100_000_000
# Float32 axes carry noise beyond this, which would keep two exports of one grid from matching.
COORDINATE_DECIMALS = 4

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
    if content_suffix(path.name) in (*TABLE_SUFFIXES, ".zip"):
        for table in open_tables(path, _TABLE_FIELDS, ("time", "lat", "lon"), source, reading):
            yield from _read_table(table, source, kind, area)
    else:
        yield from _read_grid(path, source, reading, kind, area)


def is_typical(source: OceanSource) -> pl.Expr:
    """Which points stand for their calendar month in any year."""
    return pl.lit(source.climatology) | (pl.col("time").dt.year() <= CLIMATOLOGY_YEAR)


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
        raise MissesArea(
            f"{file} covers longitude {lons[0]:g} to {lons[-1]:g}, latitude {lats[0]:g} to {lats[-1]:g}, "
            f"which misses the area needed: {area}."
        )
    return wider


def _tidy_points(points: pl.DataFrame) -> pl.DataFrame:
    return points.select(
        pl.col("time").cast(pl.Datetime("ms")),
        pl.col("lat").round(COORDINATE_DECIMALS),
        wrap_longitude(pl.col("lon")).round(COORDINATE_DECIMALS),
        pl.col("value").cast(pl.Float32).fill_nan(None),
    )


def _read_grid(
    path: Path, source: OceanSource, reading: Reading, kind: str, area: Box | None
) -> Iterator[pl.DataFrame]:
    with open_field(path, kind, source, reading) as field:
        if not field.size:
            return
        lat, lon = (field[axis].values.astype(float) for axis in ("lat", "lon"))
        reading.note(f"latitude runs {lat[0]:g} to {lat[-1]:g}, longitude {lon[0]:g} to {lon[-1]:g}")
        wider = _surroundings(lat, lon, area, path.name) if area else Box(west=0, east=360, south=-90, north=90)
        rows = np.flatnonzero(wider.holds_lat(lat))
        # A global grid may repeat its first meridian as its last.
        _, distinct = np.unique(np.round(wrap_longitude(lon), COORDINATE_DECIMALS), return_index=True)
        columns = np.sort(distinct[wider.holds_lon(lon[distinct])])
        per_step = len(rows) * len(columns)
        if per_step > MAX_POINTS_PER_STEP:
            raise UserError(
                f"{path.name} has {per_step:,} points a time step in the area; the limit is "
                f"{MAX_POINTS_PER_STEP:,}. Download it with a stride."
            )
        # Slices, because NetCDF reads a list of indices one index at a time.
        strips = [slice(run[0], run[-1] + 1) for run in np.split(columns, np.flatnonzero(np.diff(columns) > 1) + 1)]
        units = source.units or str(field.attrs.get("units", ""))
        steps = max(POINTS_PER_BATCH // per_step, 1)
        for first in range(0, field.sizes["time"], steps):
            block = field[first : first + steps, rows[0] : rows[-1] + 1]
            try:
                values = np.concatenate([block[:, :, strip].values for strip in strips], axis=2)
            except (OSError, RuntimeError) as error:
                raise UserError(f"{path.name} is damaged or half copied ({error}).") from None
            stamps = block["time"].values.astype("datetime64[ms]")
            points = {
                "time": np.repeat(stamps, per_step),
                "lat": np.tile(np.repeat(lat[rows], len(columns)), len(stamps)),
                "lon": np.tile(lon[columns], len(rows) * len(stamps)),
                "value": to_canonical(kind, values[:, rows - rows[0]].ravel(), units, path.name, reading),
            }
            yield _tidy_points(pl.DataFrame(points))


def _read_table(table: Table, source: OceanSource, kind: str, area: Box | None) -> Iterator[pl.DataFrame]:
    reading = table.reading
    table.describe()
    # ERDDAP's .csv has units on a second line, and its .csvp has them in brackets after each name.
    others = {
        re.sub(r"\s*[(\[].*", "", header).strip(): place
        for place, header in enumerate(table.headers)
        if place not in table.places.values()
    }
    chosen = source.variable or ("value" if "value" in others else None)
    place = others[choose_variable(kind, dict.fromkeys(others, ""), chosen, table.name, reading)]
    table.bind("value", table.keys[place])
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
        batches.append(reading.screen(table.name, rows, faults))
        reading.accepted -= batches[-1].height  # counted again below, as values
    if not any(batch.height for batch in batches):
        return
    points = pl.concat(batches).filter(pl.col("level").eq_missing(pl.col("level").min()))
    if area:
        wider = _surroundings(points["lat"].to_numpy(), points["lon"].to_numpy(), area, table.name)
        points = points.filter(wider.holds(pl.col("lat"), pl.col("lon")))
    values = to_canonical(kind, points["value"].to_numpy(), source.units or units, table.name, reading)
    yield _tidy_points(points.with_columns(value=values))
