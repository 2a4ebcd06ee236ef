"""The areas of closures, from map layers."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from fish_assets.errors import UserError
from fish_assets.tables.files import members
from fish_assets.tables.formats.features import GEOMETRY, layers
from fish_assets.tables.reading import Reading
from fish_assets.tracks.closures import ZoneSource

if TYPE_CHECKING:
    import pyproj

SUFFIXES = (".geojson", ".json", ".shp", ".gpkg", ".kml")
_PIECES_OF_A_RING = 2000


def _are_degrees(points: np.ndarray) -> np.ndarray:
    return (abs(points[:, 0]) <= 360) & (abs(points[:, 1]) <= 90)


def _projection(stated: str | None, given: str | None, points: np.ndarray) -> "pyproj.CRS":
    """The file's own, unless it states none or, as GeoJSON always does, degrees that its points are not in."""
    import pyproj

    own = pyproj.CRS(stated or "EPSG:4326")
    other = pyproj.CRS(given) if given else own
    is_meant = not _are_degrees(points).all() or (not stated and other.is_geographic)
    return other if is_meant and not own.is_projected else own


def read_zones(path: Path, reading: Reading, source: ZoneSource) -> Iterator[pl.DataFrame]:
    """A row for each polygon, as WKB in hexadecimal. A line that ends where it starts is one too."""
    import pyproj
    import shapely

    from fish_assets.geo.zones import mended, polygons_of

    areas = []
    for member in members(path, SUFFIXES):
        for table, stated in layers(member).values():
            if GEOMETRY not in table.columns:
                continue
            shapes = shapely.get_parts(shapely.from_wkb(table[GEOMETRY].to_numpy(), on_invalid="fix"))
            loops = shapes[shapely.is_closed(shapes) & (shapely.get_num_points(shapes) > 3)]
            drawn = np.array([*polygons_of(shapes), *map(shapely.Polygon, loops)], object)
            try:
                crs = _projection(stated, source.crs, shapely.get_coordinates(drawn))
            except pyproj.exceptions.CRSError:
                raise reading.ask_for('crs, as in "EPSG:32650",', f"'{source.crs}' is no projection") from None
            if crs.is_projected:  # a straight edge of that map is a curve in degrees
                drawn = shapely.segmentize(drawn, shapely.length(drawn).clip(1) / _PIECES_OF_A_RING)
            to_degrees = pyproj.Transformer.from_crs(crs, "EPSG:4326", always_xy=True).transform
            drawn = shapely.transform(drawn, to_degrees, interleaved=False)
            points = shapely.get_coordinates(drawn)
            if len(off := points[~_are_degrees(points)]):
                problem = (
                    f"{member.name} has the point {off[0, 0]:g}, {off[0, 1]:g}, which is no longitude and latitude"
                )
                raise reading.ask_for('crs, as in "EPSG:32650",', problem)
            areas += [area for area in map(mended, drawn) if not area.is_empty]
    if not areas:
        raise UserError(f"{path.name} holds no area. A closure needs polygons, and not lines or points.")
    reading.accepted += len(areas)
    yield pl.DataFrame({"area": shapely.to_wkb(np.array(areas, object), hex=True).tolist()})
