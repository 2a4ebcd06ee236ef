"""Longitudes and boxes. Every function takes scalars, NumPy arrays or Polars expressions alike."""

from itertools import pairwise
from typing import Any, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, model_validator

# Absorbs binary rounding, so that latitude 0.3 falls in the 0.1 degree cell that starts at 0.3.
_EDGE_TOLERANCE = 1e-9


def wrap_longitude(lon: Any) -> Any:
    """Longitude in [-180, 180). A value that is already there stays bit for bit."""
    return lon - 360 * ((lon + 180) // 360)


def cell_index(degrees: Any, cell_degrees: float) -> Any:
    """Which cell holds a coordinate, counted from 0 degrees. A cell owns its south and west edges."""
    return (degrees / cell_degrees + _EDGE_TOLERANCE) // 1


def cell_centre(degrees: Any, cell_degrees: float) -> Any:
    return (cell_index(degrees, cell_degrees) + 0.5) * cell_degrees


class Box(BaseModel):
    """An area that runs eastward from `west` to `east`, across the antimeridian if need be."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    west: float = Field(ge=-360, le=360)
    east: float = Field(ge=-360, le=360)
    south: float = Field(ge=-90, le=90)
    north: float = Field(ge=-90, le=90)

    @model_validator(mode="after")
    def _check_extent(self) -> Self:
        if self.south >= self.north:
            raise ValueError("south must be less than north; southern latitudes are negative")
        if self.west == self.east:
            raise ValueError("west and east must differ")
        return self

    @property
    def width(self) -> float:
        return (self.east - self.west) % 360 or 360

    def unwrap(self, lon: Any) -> Any:
        """Longitude on an axis that runs through the box without a jump: -170 becomes 190 in the Pacific."""
        middle = self.west + self.width / 2
        return lon - 360 * ((lon - middle + 180) // 360)

    def holds_lat(self, lat: Any) -> Any:
        return (lat >= self.south) & (lat <= self.north)

    def holds_lon(self, lon: Any) -> Any:
        return (lon - self.west) % 360 <= self.width

    def holds(self, lat: Any, lon: Any) -> Any:
        return self.holds_lat(lat) & self.holds_lon(lon)

    def padded(self, degrees: float) -> "Box":
        south, north = max(self.south - degrees, -90), min(self.north + degrees, 90)
        if self.width + 2 * degrees >= 360:
            return Box(west=-180, east=180, south=south, north=north)
        west, east = wrap_longitude(self.west - degrees), wrap_longitude(self.east + degrees)
        return Box(west=west, east=east, south=south, north=north)

    def joined(self, other: "Box") -> "Box":
        """The narrowest box that holds both."""
        width, first = min(
            (
                (max(one.width, (two.west - one.west) % 360 + two.width), one)
                for one, two in ((self, other), (other, self))
            ),
            key=lambda choice: choice[0],
        )
        east = first.east if width == first.width else wrap_longitude(first.west + width)
        west, east = (-180, 180) if width > 360 else (first.west, east)
        return Box(west=west, east=east, south=min(self.south, other.south), north=max(self.north, other.north))

    def __str__(self) -> str:
        return f"longitude {self.west:g} to {self.east:g}, latitude {self.south:g} to {self.north:g}"


def split_at_antimeridian(line: list[list[float]]) -> list[list[list[float]]]:
    """A line of [lon, lat] as pieces that do not cross 180, as GeoJSON wants them."""
    pieces = [[line[0]]]
    for (lon1, lat1), (lon2, lat2) in pairwise(line):
        if abs(lon2 - lon1) > 180:
            edge = 180 if lon1 > 0 else -180
            lat = round(lat1 + (lat2 - lat1) * (edge - lon1) / (wrap_longitude(lon2 - lon1) or 1), 4)
            pieces[-1].append([edge, lat])
            pieces.append([[-edge, lat]])
        pieces[-1].append([lon2, lat2])
    return pieces


def box_around(lat: np.ndarray, lon: np.ndarray, margin: float) -> Box:
    """The narrowest box around some points, which crosses the antimeridian if that is narrower."""
    lons = np.unique(lon)
    widest = np.diff(lons, append=lons[0] + 360).argmax()
    west, east = lons[(widest + 1) % len(lons)], lons[widest]
    south, north = min(lat.min(), 89.99), lat.max()
    return Box(west=west, east=east + 1e-6, south=south, north=min(north + 1e-6, 90)).padded(margin)
