"""Two boats together at sea, slow, for hours. The bounds are those of Global Fishing Watch."""

import numpy as np
import polars as pl
from scipy.spatial import cKDTree

from fish_assets.frames import factorize
from fish_assets.geo.box import wrap_longitude
from fish_assets.geo.coast import is_land
from fish_assets.geo.distance import KM_PER_NAUTICAL_MILE, degrees_east, in_space, km_between
from fish_assets.kernels import kernel
from fish_assets.monitoring.schemas import SPELLS
from fish_assets.monitoring.spells import spells_of
from fish_assets.tracks.fixes import HOUR, Track, follows, track_of
from fish_assets.voyages.ports import nearest_shore

TOGETHER_KM, SLOW_KN, OFFSHORE_KM = 0.5, 2, 10
SLOT, LONGEST_LEG_HOURS = HOUR // 6, 2.25  # two-hourly polls come a little late
CROWD_KM, PAIR_KM, TOWING_KN = KM_PER_NAUTICAL_MILE, 1, 5
_KM_BETWEEN_SLOTS = 20_000  # more than the Earth is wide


@kernel
def _on_the_clock(track: Track, in_port: np.ndarray, start: int, slots: int, vessels: int) -> np.ndarray:
    """Latitude, longitude and knots made good, by vessel, in the middle of each slot. NaN where that is not known."""
    found = np.full((3, vessels, slots), np.nan)
    for fix in range(1, len(track.time)):
        elapsed = track.time[fix] - track.time[fix - 1]
        if not follows(track, fix, LONGEST_LEG_HOURS) or in_port[fix] or not elapsed:
            continue
        lat, lon, origin = track.lat[fix - 1], track.lon[fix - 1], start + SLOT // 2
        first, last = (track.time[fix - 1] - origin) // SLOT + 1, (track.time[fix] - origin) // SLOT
        for slot in range(max(first, 0), min(last + 1, slots)):
            share, vessel = (origin + slot * SLOT - track.time[fix - 1]) / elapsed, track.vessel[fix]
            found[0, vessel, slot] = lat + share * (track.lat[fix] - lat)
            found[1, vessel, slot] = lon + share * degrees_east(lon, track.lon[fix])
            miles = km_between(lat, lon, track.lat[fix], track.lon[fix]) / KM_PER_NAUTICAL_MILE
            found[2, vessel, slot] = miles * HOUR / elapsed
    return found


@kernel
def _hours_towing_together(clock: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    hours = np.zeros(len(pairs))
    for place, (one, other) in enumerate(pairs):
        for slot in range(clock.shape[2]):
            (lat, lon, knots), (its_lat, its_lon, its_knots) = clock[:, one, slot], clock[:, other, slot]
            if SLOW_KN <= knots < TOWING_KN and SLOW_KN <= its_knots < TOWING_KN:
                hours[place] += (km_between(lat, lon, its_lat, its_lon) < PAIR_KM) * SLOT / HOUR
    return hours


@kernel
def _count_within(points: np.ndarray, wanted: np.ndarray, km: float) -> np.ndarray:
    """The points within `km` of each wanted one, itself included. In a crowd this is far faster than a tree."""
    along = points[:, 3] + points[:, 2]  # one axis of space, with the slots laid end to end on it
    order = np.argsort(along)
    sorted_along, x, y, z = along[order], points[order, 0], points[order, 1], points[order, 2]
    counts = np.zeros(len(wanted), np.int64)
    for place, point in enumerate(wanted):
        first = np.searchsorted(sorted_along, along[point] - km)
        last = np.searchsorted(sorted_along, along[point] + km, side="right")
        own_x, own_y, own_z = points[point, 0], points[point, 1], points[point, 2]
        for other in range(first, last):
            counts[place] += (x[other] - own_x) ** 2 + (y[other] - own_y) ** 2 + (z[other] - own_z) ** 2 <= km**2
    return counts


def meetings(fixes: pl.DataFrame, bounds: tuple[int, int]) -> pl.DataFrame:
    """A day's spells of any length, once for each pair, with the facts that tell a crowd and a pair trawl."""
    names, slots = factorize(fixes["vessel_id"])[0], (bounds[1] - bounds[0]) // SLOT
    clock = _on_the_clock(track_of(fixes), fixes["in_port"].to_numpy(writable=True), bounds[0], slots, len(names))
    vessel, slot = np.nonzero(clock[2] < SLOW_KN)
    lat, lon, knots = clock[:, vessel, slot]
    lon = wrap_longitude(lon)
    points = np.column_stack([in_space(lat, lon), slot * _KM_BETWEEN_SLOTS])
    tree = cKDTree(points, balanced_tree=False, compact_nodes=False)
    one, other = tree.query_pairs(TOGETHER_KM, output_type="ndarray").T
    if not len(one):
        return SPELLS.dtypes.to_frame()
    is_offshore = nearest_shore(lat[one], lon[one])[0] >= OFFSHORE_KM
    one, other = one[is_offshore], other[is_offshore]
    pairs, first, pair = np.unique(vessel[one] * len(names) + vessel[other], return_index=True, return_inverse=True)
    in_pairs, its_place = np.unique(one, return_inverse=True)  # in a crowd, each boat is in many
    crowd = _count_within(points, in_pairs, CROWD_KM) - 2
    rows = pl.DataFrame(
        {
            "vessel_id": names.gather(vessel[one]),
            "subject": names.gather(vessel[other]),
            "start": bounds[0] + slot[one] * SLOT,
            "lat": lat[one].round(5),
            "lon": lon[one].round(5),
            "knots": (knots[one] + knots[other]) / 2,
            "km_apart": np.linalg.norm(points[one] - points[other], axis=1),
            "crowd": crowd[its_place],
            "partners": _hours_towing_together(clock, np.column_stack(np.divmod(pairs, len(names))))[pair],
        }
    )
    rows = rows.remove(pl.Series(is_land(lat[one[first]], lon[one[first]])[pair]))  # a river or a lake
    return spells_of(rows.with_columns(end=pl.col("start") + SLOT, hours=SLOT / HOUR), "encounter")
