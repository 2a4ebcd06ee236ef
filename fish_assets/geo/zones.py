"""Areas as they are drawn, and as one valid shape on longitudes from -180 to 180."""

import numpy as np
import shapely
from shapely.affinity import translate

from fish_assets.geo.box import Box
from fish_assets.geo.coast import land_in
from fish_assets.geo.distance import in_space

_EDGE_POINTS = 200_000


def polygons_of(shapes: np.ndarray | shapely.Geometry) -> np.ndarray:
    parts = shapely.get_parts(shapely.get_parts(shapes))
    return parts[(shapely.get_type_id(parts) == shapely.GeometryType.POLYGON) & ~shapely.is_empty(parts)]


def on_longitudes(area: shapely.Geometry, west: float) -> shapely.MultiPolygon:
    """The same area on the 360 degrees east of `west`."""
    world = shapely.box(west, -90, west + 360, 90)
    pieces = [shapely.intersection(translate(area, turn), world) for turn in (-360, 0, 360)]
    return shapely.multipolygons(polygons_of(shapely.union_all(polygons_of(np.array(pieces)))))


def _inside_of(ring: shapely.LinearRing) -> shapely.Geometry:
    """Each edge goes the shorter way round, unless it runs along the whole width of the map."""
    lon, lat = shapely.get_coordinates(ring).T
    steps = np.diff(lon)
    if not np.isclose(abs(steps), 360).any() or len(lon) > 5:
        lon = np.unwrap(lon, period=360)
    if abs(lon[-1] - lon[0]) > 180:  # it goes round a pole
        lon, lat = np.append(lon, lon[[-1, 0]]), np.append(lat, [np.copysign(90, lat.mean())] * 2)
    drawn = shapely.polygons(np.column_stack([lon, lat]))
    return on_longitudes(shapely.make_valid(drawn, method="structure", keep_collapsed=False), -180)


def mended(polygon: shapely.Polygon) -> shapely.Geometry:
    """From a polygon in degrees, which may cross itself or the antimeridian, or lie on 0 to 360."""
    holes = shapely.union_all([_inside_of(ring) for ring in polygon.interiors])
    return shapely.difference(_inside_of(polygon.exterior), holes)


def share_of_sea(area: shapely.Geometry, box: Box) -> float:
    """How much of a box's sea lies in an area."""
    frame = shapely.box(box.west, box.south, box.west + box.width, box.north)
    sea = shapely.difference(frame, shapely.union_all(shapely.make_valid(np.array(land_in(box), object))))
    return shapely.intersection(sea, on_longitudes(area, box.west)).area / (sea.area or 1)


def km_to_edge(area: shapely.Geometry, lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
    """From inside or outside. The cut at the antimeridian is no edge."""
    from scipy.spatial import cKDTree

    step = max(area.length / _EDGE_POINTS, 0.002)
    edge_lon, edge_lat = shapely.get_coordinates(shapely.segmentize(area.boundary, step)).T
    return cKDTree(in_space(edge_lat, edge_lon)[abs(edge_lon) < 180]).query(in_space(lat, lon))[0]
