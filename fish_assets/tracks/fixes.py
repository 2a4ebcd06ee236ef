"""Fixes in order of vessel and time: as a frame, as arrays for the kernels, and as a day with its margins."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from fish_assets.frames import ranks
from fish_assets.kernels import inner

HOUR = 3_600_000
"""Times are in milliseconds."""
BREAK_HOURS = 8
"""Across a longer silence nothing is assumed of a vessel: no hours, and no stop."""
MOST_LEG_HOURS = 13
"""It allows for polls every 12 hours."""
_TIME_BITS = 42


class Track(NamedTuple):
    """`vessel` numbers the vessels in the order of their ids."""

    vessel: np.ndarray
    time: np.ndarray
    lat: np.ndarray
    lon: np.ndarray


def _writable(column: pl.Series) -> np.ndarray:
    # Numba compiles a kernel again for read-only arrays.
    values = column.to_numpy(writable=True)
    return values.view(np.int64) if values.dtype.kind == "M" else values


def track_of(fixes: pl.DataFrame) -> Track:
    return Track(ranks(fixes["vessel_id"]), _writable(fixes["time"]), _writable(fixes["lat"]), _writable(fixes["lon"]))


def speeds_of(fixes: pl.DataFrame) -> np.ndarray:
    """Knots, NaN where unknown."""
    return _writable(fixes["speed_kn"])


def vessel_and_time(fixes: pl.DataFrame) -> np.ndarray:
    """One integer per fix that sorts by vessel and then time, since sorting on two columns is far slower."""
    return (ranks(fixes["vessel_id"]).astype(np.int64) << _TIME_BITS) | fixes["time"].to_numpy().view(np.int64)


def in_order(fixes: pl.DataFrame) -> pl.DataFrame:
    """By vessel and time. Fixes that tie keep their order."""
    return fixes[np.argsort(vessel_and_time(fixes), kind="stable")]


def during(bounds: tuple[int, int], margin_hours: float = 0) -> pl.Expr:
    """Whether a fix lies between two times, in milliseconds since 1970, or within `margin_hours` of them."""
    start, end = bounds
    margin = round(margin_hours * HOUR)
    return pl.col("time").to_physical().is_between(start - margin, end + margin, closed="left")


def with_margins(
    days: Sequence[pl.DataFrame], bounds: tuple[int, int], hours: float, rows: int | None = None
) -> pl.DataFrame:
    """A day's fixes, and of the days around it those within `hours`, at most `rows` of them for each vessel."""
    (start, end), margin, kept = bounds, round(hours * HOUR), []
    for fixes in days:
        if len(time := fixes["time"].to_numpy().view(np.int64)) and not start <= time[0] < end:
            near = (start - margin <= time) & (time < end + margin)
            if rows:
                vessel = ranks(fixes["vessel_id"])
                # Those with `rows` more of their vessel between them and the day go.
                near[slice(-rows) if time[0] < start else slice(rows, None)] &= vessel[rows:] != vessel[:-rows]
            fixes = fixes.filter(pl.Series(near))
        kept.append(fixes)
    return in_order(pl.concat(kept, rechunk=True))


@inner
def follows(track: Track, fix: int, hours: float) -> bool:
    """Whether a fix comes within `hours` after another of the same vessel."""
    if fix <= 0 or fix >= len(track.time):
        return False
    return track.vessel[fix] == track.vessel[fix - 1] and track.time[fix] - track.time[fix - 1] <= hours * HOUR


def thinned(fixes: pl.DataFrame, hours: float) -> pl.DataFrame:
    """Each vessel's first fix in every so many hours of the clock, as a sparser feed would give them."""
    slot, vessel = pl.col("time").to_physical() // round(hours * HOUR), pl.col("vessel_id").to_physical()
    return fixes.filter(slot.ne_missing(slot.shift()) | vessel.ne_missing(vessel.shift()))
