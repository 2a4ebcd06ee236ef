"""GPX, KML, GeoJSON, GeoPackage and shapefiles, through GDAL. A feature's geometry becomes `lat` and `lon`."""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from fish_assets.errors import UserError
from fish_assets.tables.fields import header_key
from fish_assets.tables.files import Member, refuse_past
from fish_assets.tables.formats.sheet import Recogniser, Sheet, sheet_of
from fish_assets.tables.reading import Reading
from fish_assets.tables.settings import MAX_HELD_BYTES, TableSource

SUFFIXES = (".gpx", ".kml", ".geojson", ".gpkg", ".shp")
GEOMETRY = "geometry"
_FIXED_SCHEMA = (".gpx", ".kml")
"""Their layers have every attribute that the format knows, filled or not."""
_DRIVERS = ("GPX", "KML", "LIBKML", "GeoJSON", "GPKG", "ESRI Shapefile")


def layers(member: Member) -> dict[str, tuple[pl.DataFrame, str | None]]:
    """Each layer that has features: its attributes with GEOMETRY as WKB, and its projection."""
    import pyogrio
    from pyogrio.errors import DataLayerError, DataSourceError

    with member.open() as stream:
        content = stream.read(MAX_HELD_BYTES + 1)
    refuse_past(MAX_HELD_BYTES, len(content), member.name)
    origin = member.address if member.suffix == ".shp" else content  # a shapefile is several files
    found = {}
    try:
        with warnings.catch_warnings(action="ignore"):
            # GDAL goes by content, and some of its formats only point to other files and servers.
            if (driver := pyogrio.read_info(origin, layer=0)["driver"]) not in _DRIVERS:
                raise UserError(f"{member.name} is in the format {driver}, which is not read.")
            for place, (layer, _) in enumerate(pyogrio.list_layers(origin)):
                about, table = pyogrio.read_arrow(origin, layer=place, datetime_as_string=True)
                if table.num_rows:
                    shape = {about["geometry_name"] or "wkb_geometry": GEOMETRY}
                    columns = {shape.get(name, name): plain(table[name]) for name in table.column_names}
                    found[str(layer)] = pl.DataFrame(columns), about["crs"]
    except (DataSourceError, DataLayerError, UnicodeError) as error:
        hint = " A shapefile needs its .shx and .dbf files beside it." if member.suffix == ".shp" else ""
        raise UserError(f"{member.name} cannot be read ({str(error)[:200]}).{hint}") from None
    return found


def plain(column: Any) -> pl.Series:
    """An Arrow column without its extension type, such as GeoArrow's."""
    return pl.Series(column.cast(getattr(column.type, "storage_type", column.type)))


def positions(shapes: pl.Series, crs: Any) -> dict[str, pl.Series]:
    """Of points, and of a point inside each area. A line has none."""
    import pyproj
    import shapely

    if shapes.dtype != pl.Binary:  # GeoArrow's own encoding
        raise UserError(f"The geometry in column '{shapes.name}' is not WKB. Save it with that encoding.")
    geometry = shapely.from_wkb(shapes.to_numpy(), on_invalid="ignore")
    is_placed = (shapely.get_dimensions(geometry) != 1) & ~shapely.is_empty(geometry)
    points = shapely.point_on_surface(np.where(is_placed, geometry, None))
    lon, lat = shapely.get_x(points), shapely.get_y(points)
    if crs:
        lon, lat = pyproj.Transformer.from_crs(crs, "EPSG:4326", always_xy=True).transform(lon, lat)
    return {"lat": pl.Series(lat).round(9).fill_nan(None), "lon": pl.Series(lon).round(9).fill_nan(None)}


def sheets(member: Member, source: TableSource, reading: Reading, knows: Recogniser) -> Iterator[Sheet]:
    found = layers(member)
    if "track_points" in found and member.suffix == ".gpx":
        points, crs = found["track_points"]
        names = found["tracks"][0]["name"].gather(points["track_fid"])
        found = {"track_points": (points.with_columns(track_name=names), crs)}
    for layer, (table, crs) in found.items():
        cells = table.select(name for name, dtype in table.schema.items() if name != GEOMETRY and not dtype.is_nested())
        cells = cells.select(column for column in cells if column.count()) if member.suffix in _FIXED_SCHEMA else cells
        if GEOMETRY in table.columns:
            cells = cells.drop(name for name in cells.columns if header_key(name) in ("lat", "lon"))
            cells = pl.DataFrame(positions(table[GEOMETRY], crs) | cells.to_dict())
        yield sheet_of(member.name if len(found) == 1 else f"{member.name}/{layer}", cells, layer)
