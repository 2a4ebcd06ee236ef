"""Each leg's time, shared among the cells and days that it crosses; and how complete a day's feed is."""

import math

import numpy as np
import polars as pl

from fish_assets.frames import ranks
from fish_assets.geo.box import cell_index, wrap_longitude
from fish_assets.geo.distance import degrees_east
from fish_assets.kernels import kernel
from fish_assets.tracks.cleaning import reachable
from fish_assets.tracks.fixes import BREAK_HOURS, HOUR, MOST_LEG_HOURS, Track, during, follows, track_of
from fish_assets.voyages.ports import nearest_shore
from fish_assets.voyages.reporting import LEAST_LEG_HOURS

MARGIN_HOURS, MARGIN_ROWS = MOST_LEG_HOURS, 4
FEED_SLOT = HOUR // 6
MIN_ACTIVE_SHARE = 0.1
"""The feed counts as running while it follows this share of the most vessels that it follows that day."""

LARGE_FLEET, MIN_MISSED = 20, 3
"""In a smaller fleet, it has stopped only if this many boats that report steadily are missed at sea."""
LANDED_KM = 3
"""A beach boat that goes quiet this near the shore has been switched off."""

_cell_index = kernel(cell_index)


@kernel
def half_legs(track: Track, longest: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The milliseconds that each fix speaks for, before it and after it, given its `longest` leg in hours."""
    before, after = np.zeros(len(track.time)), np.zeros(len(track.time))
    for fix in range(1, len(before)):
        most = max(longest[fix - 1], longest[fix])
        if follows(track, fix, max(most, BREAK_HOURS)):
            before[fix] = after[fix - 1] = min(track.time[fix] - track.time[fix - 1], most * HOUR) / 2
    return before, after


@kernel
def _next_edge(cell: float, origin: float, rate: float, size: float) -> float:
    """When a coordinate that moves at `rate` from `origin` leaves its cell."""
    return np.inf if rate == 0 else ((cell + (rate > 0)) * size - origin) / rate


@kernel
def _visits(
    track: Track,
    gear: np.ndarray,
    fishing: np.ndarray,
    start: int,
    end: int,
    size: float,
    longest: np.ndarray,
    max_speed_kn: float,
) -> np.ndarray:
    """A fix of the vessel, the row and column, and the time present and fishing, for each stay in a cell."""
    before, after = half_legs(track, longest)
    visits = [(0, 0.0, 0.0, 0.0, 0.0)]
    owner, at_row, at_column, present, fished = 0, np.nan, np.nan, 0.0, 0.0
    for fix in range(len(before)):
        for other, earliest, latest in ((fix - 1, -before[fix], 0.0), (fix + 1, 0.0, after[fix])):
            now, until = max(earliest, start - track.time[fix]), min(latest, end - track.time[fix])
            if now >= until:
                continue
            lat, lon, north, east = track.lat[fix], track.lon[fix], 0.0, 0.0
            if reachable(track, fix, other, max_speed_kn):  # across a jump, the time stays with the fix
                elapsed = track.time[other] - track.time[fix]
                north, east = (track.lat[other] - lat) / elapsed, degrees_east(lon, track.lon[other]) / elapsed
            row, column = _cell_index(lat + north * now, size), _cell_index(lon + east * now, size)
            while now < until:
                next_row, next_column = _next_edge(row, lat, north, size), _next_edge(column, lon, east, size)
                leaves = min(next_row, next_column, until)
                if leaves - now > 0.01:  # a leg that starts on an edge spends no time behind it
                    if (
                        row != at_row
                        or column != at_column
                        or track.vessel[fix] != track.vessel[owner]
                        or gear[fix] != gear[owner]
                    ):
                        visits.append((owner, at_row, at_column, present, fished))
                        owner, at_row, at_column, present, fished = fix, row, column, 0.0, 0.0
                    present += leaves - now
                    fished += (leaves - now) * fishing[fix]
                    now = leaves
                elif leaves == until:
                    break
                row += math.copysign(leaves == next_row, north)
                column += math.copysign(leaves == next_column, east)
    visits.append((owner, at_row, at_column, present, fished))
    visits = visits[2:]
    table = np.empty((5, len(visits)))
    for place, (owner, row, column, present, fished) in enumerate(visits):
        table[:, place] = float(owner), row, column, present, fished
    return table


def longest_of(fixes: pl.DataFrame) -> np.ndarray:
    return fixes["longest_leg_hours"].cast(pl.Float64).to_numpy(writable=True)


def cell_hours(
    fixes: pl.DataFrame,
    bounds: tuple[int, int],
    cells_per_degree: int = 12,
    max_speed_kn: float = 30,
) -> pl.DataFrame:
    """Hours present and fishing between `bounds`, by vessel, gear and cell. `fixes` have the columns of `ACTIVITY`.

    Each half of a leg takes the state of its own fix. A leg longer than `longest_leg_hours` counts for that long,
    half at each end.
    """
    size, fishing = 1 / cells_per_degree, fixes["fishing"].to_numpy(writable=True)
    track, gear = track_of(fixes), ranks(fixes["gear"])
    owner, row, column, present, fished = _visits(
        track, gear, fishing, *bounds, size, longest_of(fixes), float(max_speed_kn)
    )
    reporting = (
        fixes.filter(during(bounds))
        .group_by("vessel_id")
        .agg(first_fix=pl.col("time").min(), last_fix=pl.col("time").max())
    )
    return (
        fixes.select("vessel_id", "gear")[owner.astype(np.int64)]
        .with_columns(
            lat=np.round(np.minimum((row + 0.5) * size, 90 - size / 2), 6),
            lon=np.round(wrap_longitude((column + 0.5) * size), 6),
            presence_hours=present / HOUR,
            fishing_hours=fished / HOUR,
        )
        .group_by("vessel_id", "gear", "lat", "lon", maintain_order=True)
        .agg(pl.col("presence_hours", "fishing_hours").sum().round(6))
        .join(reporting, "vessel_id", "left", maintain_order="left")
    )


def feed_coverage(fixes: pl.DataFrame, bounds: tuple[int, int]) -> float:
    """The share of a day in which the feed was running. A few boats that fall silent are no proof that it stopped."""
    if not fixes.select(during(bounds).any()).item():
        return 0.0
    track = track_of(fixes)
    before, after = half_legs(track, longest_of(fixes))
    origin, margin = bounds[0] - MARGIN_HOURS * HOUR + FEED_SLOT / 2, MARGIN_HOURS * HOUR // FEED_SLOT
    slots = (bounds[1] - bounds[0]) // FEED_SLOT + 2 * margin

    def count_from(times: np.ndarray) -> np.ndarray:
        return np.bincount(np.ceil((times - origin) / FEED_SLOT).clip(0, slots).astype(int), minlength=slots + 1)

    followed = np.cumsum(count_from(track.time - before) - count_from(track.time + after))[:slots]
    running = followed[margin:-margin] >= max(MIN_ACTIVE_SHARE * followed.max(), 1)
    if followed.max() < LARGE_FLEET and not running.all():
        running |= _missed_at_sea(fixes, origin + FEED_SLOT * np.arange(margin, slots - margin)) < MIN_MISSED
    # A day with any fix is partial, not missing.
    return round(max(float(running.mean()), 0.001), 3)


def _missed_at_sea(fixes: pl.DataFrame, moments: np.ndarray) -> np.ndarray:
    """At each moment, the vessels that have no habit of long legs, and whose nearest fix is off the shore."""
    missed = np.zeros(len(moments), int)
    for _, rows in fixes.group_by("vessel_id"):
        if longest_of(rows).max() <= LEAST_LEG_HOURS:
            time = rows["time"].to_physical().to_numpy()
            nearest = np.interp(moments, time, np.arange(len(time))).round().astype(int)
            lat, lon, in_port = rows["lat", "lon", "in_port"][nearest]
            missed += ~in_port.to_numpy() & (nearest_shore(lat.to_numpy(), lon.to_numpy())[0] > LANDED_KM)
    return missed
