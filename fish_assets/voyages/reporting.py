"""How long a leg may be and still count, from how each vessel usually reports around that time."""

import numpy as np
import polars as pl

from fish_assets.kernels import kernel
from fish_assets.tracks.fixes import HOUR, MOST_LEG_HOURS, Track, follows, track_of

LEAST_LEG_HOURS = 2
"""A leg up to this long always counts in full."""
REACH_HOURS = 22
"""The legs this near a fix show its vessel's habit. That is within the shortest day, so a day's neighbours suffice."""
TIMES_THE_NEXT_LONGEST, TIMES_THE_USUAL = 2.5, 12
_USUAL_SHARE = 0.25


@kernel
def longest_legs(track: Track) -> np.ndarray:
    """For each fix, the most hours that a leg beside it counts for.

    A long leg is a habit, and no silence, if another nearby is of its order, and most of the time passes in long
    ones. So a poll every six hours and a satellite's passes count, and a transponder switched off at night does not.
    """
    count = len(track.time)
    longest = np.full(count, LEAST_LEG_HOURS, np.float32)
    for fix in range(count):
        is_long_before = follows(track, fix, MOST_LEG_HOURS) and not follows(track, fix, LEAST_LEG_HOURS)
        is_long_after = follows(track, fix + 1, MOST_LEG_HOURS) and not follows(track, fix + 1, LEAST_LEG_HOURS)
        if not (is_long_before or is_long_after):
            continue
        first = last = fix
        while follows(track, first, REACH_HOURS) and track.time[fix] - track.time[first - 1] <= REACH_HOURS * HOUR:
            first -= 1
        while follows(track, last + 1, REACH_HOURS) and track.time[last + 1] - track.time[fix] <= REACH_HOURS * HOUR:
            last += 1
        legs = np.sort(np.diff(track.time[first : last + 1])) / HOUR
        if len(legs) > 1:
            usual = legs[np.searchsorted(np.cumsum(legs), _USUAL_SHARE * legs.sum())]
            habit = min(TIMES_THE_NEXT_LONGEST * legs[-2], TIMES_THE_USUAL * usual)
            longest[fix] = min(max(habit, LEAST_LEG_HOURS), MOST_LEG_HOURS)
    return longest


def with_longest_legs(fixes: pl.DataFrame, max_gap_hours: float | None = None) -> pl.DataFrame:
    """With `longest_leg_hours`, which is `max_gap_hours` if that is given."""
    longest = pl.lit(max_gap_hours, pl.Float32) if max_gap_hours else longest_legs(track_of(fixes))
    return fixes.with_columns(longest_leg_hours=longest)
