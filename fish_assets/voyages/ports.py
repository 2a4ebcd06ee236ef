"""Where a vessel is in port: stopped near the shore, or still in the harbour around such a stop."""

from functools import cache, cached_property

import numpy as np
import polars as pl
import shapely
from scipy.spatial import cKDTree

from fish_assets.geo.box import cell_centre
from fish_assets.geo.coast import is_land, shorelines
from fish_assets.geo.distance import in_space, km_between
from fish_assets.kernels import kernel
from fish_assets.tracks.fixes import BREAK_HOURS, HOUR, Track, follows, speeds_of, track_of
from fish_assets.tracks.gears import FIXED_GEARS

PORT_CELL_DEGREES = 0.1
NAMING_REACH_KM = 30
SHORE_ERROR_KM = 1.5
STOP_HOURS, STOP_RADIUS_KM = 1, 0.5
UNDER_WAY_KN, BERTH_RADIUS_KM = 0.9, 0.015
"""A dredger can circle off a beach for hours within a stop's radius, but it keeps up this speed."""
HARBOUR_HOURS, HARBOUR_RADIUS_KM = 2, 2
MARGIN_HOURS = HARBOUR_HOURS + BREAK_HOURS + STOP_HOURS
_PROBES = 6
_STEPS_PER_DEGREE = 200  # positions are looked up once for each half kilometre


@cache
def _shore() -> cKDTree:
    rings = shorelines("i")
    lines = shapely.linestrings(np.concatenate(rings), indices=np.repeat(np.arange(len(rings)), list(map(len, rings))))
    lon, lat = shapely.get_coordinates(shapely.segmentize(lines, 0.015)).T
    return cKDTree(in_space(lat, lon), balanced_tree=False, compact_nodes=False, leafsize=64)


def _distinct(lat: np.ndarray, lon: np.ndarray, steps_per_degree: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The distinct rounded positions, and which of them each point is."""
    north, east = (np.round(axis * steps_per_degree).astype(np.int64) for axis in (lat, lon))
    _, first, place = np.unique(north * 2**20 + east, return_index=True, return_inverse=True)
    return north[first] / steps_per_degree, east[first] / steps_per_degree, place


def nearest_shore(lat: np.ndarray, lon: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Roughly how many km away it is, and its bearing."""
    lat, lon, place = _distinct(lat, lon, 50)
    here, shore = in_space(lat, lon), _shore()
    km, nearest = shore.query(here, eps=0.05)
    towards = shore.data[nearest] - here
    north, east = (
        (towards * (in_space(*moved) - here)).sum(axis=1) for moved in ((lat + 0.01, lon), (lat, lon + 0.01))
    )
    return km[place], np.degrees(np.arctan2(east / np.cos(np.radians(lat)), north))[place]


class Harbours:
    """The port cells of the coastline, named by `listed` ports (name, lat, lon), or those ports alone."""

    def __init__(self, listed: pl.DataFrame | None = None, replace: bool = False, reach_km: float = 3) -> None:
        self.reach_km, self.replace = reach_km, replace
        self.listed = listed if listed is not None and listed.height else None
        self._ports = None if self.listed is None else cKDTree(in_space(*self.listed.select("lat", "lon").to_numpy().T))
        self._edge = self._ports if replace else _shore()

    @cached_property
    def nearer(self) -> "Harbours":
        return Harbours(self.listed, self.replace, self.reach_km / 2)

    def holds(self, lat: np.ndarray, lon: np.ndarray, surely: bool = False) -> np.ndarray:
        """Whether a stop at each point is a port call. River ports and new quays lie on the map's land.

        `surely` asks for more: a place where nobody fishes, at a listed port or well inland.
        """
        if not len(lat):
            return np.zeros(0, bool)
        lat, lon, place = _distinct(lat, lon, _STEPS_PER_DEGREE)

        def within(tree: cKDTree | None, km: float) -> np.ndarray:
            return (
                np.isfinite(tree.query(in_space(lat, lon), distance_upper_bound=km)[0])
                if tree
                else np.zeros(len(lat), bool)
            )

        # The coastline lacks some small islands, and with them their ports.
        near = within(self._edge, self.reach_km) | within(self._ports, min(HARBOUR_RADIUS_KM, self.reach_km))
        if surely:
            near &= within(self._ports, HARBOUR_RADIUS_KM)
        if not self.replace:
            open_question = ~near & ~within(self._edge, min(SHORE_ERROR_KM, self.reach_km))
            near[open_question] = is_land(lat[open_question], lon[open_question])
        return near[place]

    def names(self, lat: np.ndarray, lon: np.ndarray) -> pl.Series:
        """The nearest listed port, or else the centre of the port cell, as in "24.95N 118.65E"."""
        cells = pl.DataFrame({"lat": lat, "lon": lon}).select(cell_centre(pl.all(), PORT_CELL_DEGREES).round(2))
        y, x = pl.col("lat"), pl.col("lon")
        sides = (
            pl.when(axis < 0).then(pl.lit(low)).otherwise(pl.lit(high)) for axis, low, high in ((y, *"SN"), (x, *"WE"))
        )
        north_south, east_west = sides
        labels = cells.select(pl.format("{}{} {}{}", y.abs(), north_south, x.abs(), east_west)).to_series()
        if self._ports is None or self.listed is None:
            return labels
        nearest = self._ports.query(in_space(lat, lon), distance_upper_bound=NAMING_REACH_KM)[1]
        return self.listed["name"].gather(nearest, null_on_oob=True).fill_null(labels)


@kernel
def _stop_ends(track: Track, speed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each fix that starts an hour in one place, that hour's last fix, or else 0; and if it was under way."""
    circling, under_way = np.zeros(len(track.time), np.bool_), np.cumsum(speed > UNDER_WAY_KN)
    ends = np.zeros(len(track.time), np.int64)
    end = 0
    for fix in range(len(ends)):
        end = max(end, fix)
        while track.time[end] - track.time[fix] < STOP_HOURS * HOUR and follows(track, end + 1, BREAK_HOURS):
            end += 1
        if track.time[end] - track.time[fix] < STOP_HOURS * HOUR:
            continue
        # A few fixes stand for the hour, which at AIS's rate can hold two thousand.
        farthest = 0.0
        for other in range(end, fix, -max((end - fix) // _PROBES, 1)):
            farthest = max(farthest, km_between(track.lat[fix], track.lon[fix], track.lat[other], track.lon[other]))
            if farthest > STOP_RADIUS_KM:
                break
        else:
            ends[fix] = end
            keeps_moving = end - fix > 2 and under_way[end] - under_way[fix] > (end - fix) / 3
            circling[fix] = keeps_moving and farthest > BERTH_RADIUS_KM
    return ends, circling


@kernel
def _around_stops(track: Track, ends: np.ndarray) -> np.ndarray:
    """The fixes of the stops, and those before and after that are still in the harbour."""
    count = len(ends)
    stopped = np.zeros(count, np.bool_)
    until = -1
    for fix in range(count):
        until = max(until, ends[fix]) if ends[fix] else until
        stopped[fix] = fix <= until
    in_port = stopped.copy()
    for step in (1, -1):
        berth = -1
        for fix in range(count) if step == 1 else range(count - 1, -1, -1):
            if stopped[fix]:
                berth = fix
            elif (
                berth >= 0
                and track.vessel[fix] == track.vessel[berth]
                and abs(track.time[fix] - track.time[berth]) <= HARBOUR_HOURS * HOUR
                and km_between(track.lat[fix], track.lon[fix], track.lat[berth], track.lon[berth]) <= HARBOUR_RADIUS_KM
            ):
                in_port[fix] = True
            else:
                berth = -1
    return in_port


@kernel
def _is_lone(track: Track) -> np.ndarray:
    lone = np.zeros(len(track.time), np.bool_)
    for fix in range(len(lone)):
        lone[fix] = not (follows(track, fix, BREAK_HOURS) or follows(track, fix + 1, BREAK_HOURS))
    return lone


def find_in_port(fixes: pl.DataFrame, harbours: Harbours, by_gear: bool = True) -> np.ndarray:
    """Whether each fix is in port. Passing a headland or working inshore is no stop, so it is no port call.

    `by_gear`, a boat that tends fixed gear must stop nearer the shore than one that can only be at anchor.
    """
    track, speed = track_of(fixes), speeds_of(fixes)
    ends, circling = _stop_ends(track, speed)
    for surely in (False, True):
        starts = np.flatnonzero((ends > 0) & (circling == surely))
        ends[starts[~harbours.holds(track.lat[starts], track.lon[starts], surely)]] = 0
    if by_gear and not harbours.replace:
        starts = np.flatnonzero((ends > 0) & fixes["gear"].is_in(FIXED_GEARS).to_numpy())
        lat, lon = track.lat[starts], track.lon[starts]
        ends[starts[~(harbours.nearer.holds(lat, lon) | harbours.holds(lat, lon, surely=True))]] = 0
    in_port = _around_stops(track, ends)
    # A moored boat's unit may report twice a day, and so show no hour of any stop.
    lone = np.flatnonzero(_is_lone(track) & ~(speed > UNDER_WAY_KN))
    in_port[lone] |= harbours.nearer.holds(track.lat[lone], track.lon[lone])
    return in_port
