"""Distances and bearings on the sphere. Each takes scalars or arrays, in Python or in a Numba kernel."""

import math

import numpy as np

from fish_assets.kernels import kernel

KM_PER_DEGREE = 111.195
KM_PER_NAUTICAL_MILE = 1.852
_FLAT_BELOW_DEGREES = 0.5  # where treating the Earth as flat errs by less than 1 in 10,000


@kernel
def degrees_east(from_lon: float, to_lon: float) -> float:
    """The shorter way round, negative if that is west."""
    difference = to_lon - from_lon
    return difference - 360 if difference > 180 else difference + 360 if difference < -180 else difference


@kernel
def km_between(lat1: float, lon1: float, lat2: float, lon2: float) -> float:
    north, east = lat2 - lat1, degrees_east(lon1, lon2)
    if north == east == 0:  # half of a fleet lies in port, and a cosine is most of the cost
        return 0.0
    if abs(north) < _FLAT_BELOW_DEGREES and abs(east) < _FLAT_BELOW_DEGREES:
        east *= math.cos(math.radians(lat1 + lat2) / 2)
        return KM_PER_DEGREE * math.sqrt(north * north + east * east)
    squeeze = math.cos(math.radians(lat1)) * math.cos(math.radians(lat2))
    chord = math.sin(math.radians(north) / 2) ** 2 + squeeze * math.sin(math.radians(east) / 2) ** 2
    return KM_PER_DEGREE * math.degrees(2 * math.asin(math.sqrt(min(chord, 1.0))))


@kernel
def is_within(lat1: float, lon1: float, lat2: float, lon2: float, km: float) -> bool:
    """`km_between(...) <= km`. Bounds that need no cosine settle most cases."""
    north = KM_PER_DEGREE * abs(lat2 - lat1)
    if north > 1.001 * km:
        return False
    if north + KM_PER_DEGREE * abs(lon2 - lon1) < 0.999 * km:
        return True
    return km_between(lat1, lon1, lat2, lon2) <= km


@kernel
def bearing(lat1: float, lon1: float, lat2: float, lon2: float) -> float:
    """Degrees clockwise from north, along the rhumb line."""
    east = degrees_east(lon1, lon2) * math.cos(math.radians(lat1 + lat2) / 2)
    return math.degrees(math.atan2(east, lat2 - lat1)) % 360


@kernel
def distances_km(lat1: np.ndarray, lon1: np.ndarray, lat2: np.ndarray, lon2: np.ndarray) -> np.ndarray:
    """Along the great circle between points in degrees.

    >>> distances_km(np.zeros(1), np.array([179.5]), np.zeros(1), np.array([-179.5])).round().tolist()
    [111.0]
    """
    km = np.empty(len(lat1))
    for row in range(len(km)):
        km[row] = km_between(lat1[row], lon1[row], lat2[row], lon2[row])
    return km


def in_space(lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
    """Points as x, y and z in km. Between near points, the straight distance is the distance by sea."""
    lat, lon = np.radians(lat), np.radians(lon)
    return np.degrees(KM_PER_DEGREE) * np.column_stack(
        [np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)]
    )
