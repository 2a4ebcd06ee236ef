"""What only a long window shows: a longliner's day, a seiner's rest, and a frozen transponder."""

import numpy as np
import polars as pl

from fish_assets.geo.distance import KM_PER_NAUTICAL_MILE, is_within
from fish_assets.kernels import kernel
from fish_assets.tracks.fixes import BREAK_HOURS, HOUR, MOST_LEG_HOURS, Track, follows, speeds_of, track_of
from fish_assets.tracks.gears import UNKNOWN
from fish_assets.voyages import movement
from fish_assets.voyages.ports import nearest_shore
from fish_assets.voyages.reporting import LEAST_LEG_HOURS, longest_legs

DAY_MINUTES = 12 * 60
LONGLINE_MADE_GOOD_KN, LONGLINE_SAILED_KN = 4.5, (1, 7.5)
OFFSHORE_KM, OCEAN_KM = 20, 185
REST_HOURS, REST_KN, REST_DRIFT_KN = 5, 1.5, 0.5
FROZEN_HOURS, FROZEN_KN, FROZEN_KM = 0.5, 1, 0.005
"""At this speed for this long, a boat leaves its position even where that is rounded to 100 m."""


def is_longlining(track: Track) -> np.ndarray:
    """A line is set at near steaming speed, and then hauled back. So the boat sails all day, and gets nowhere."""
    window = movement.windows(track, float(DAY_MINUTES), float(MOST_LEG_HOURS))
    (made_good, sailed), (least, most) = movement.knots_made_good_and_sailed(track, *window), LONGLINE_SAILED_KN
    return (made_good < LONGLINE_MADE_GOOD_KN) & (sailed > least) & (sailed < most)


@kernel
def _spells(track: Track, holds: np.ndarray, hours: float, km: float) -> np.ndarray:
    """The fixes of any spell of `hours` through which something `holds`, and which ends within `km` of its start."""
    found = np.zeros(len(holds), np.bool_)
    end = marked = 0
    for fix in range(len(holds)):
        end = max(end, fix)
        if not holds[fix]:
            continue
        while (
            track.time[end] - track.time[fix] < hours * HOUR and follows(track, end + 1, BREAK_HOURS) and holds[end + 1]
        ):
            end += 1
        is_long = track.time[end] - track.time[fix] >= hours * HOUR
        if is_long and is_within(track.lat[fix], track.lon[fix], track.lat[end], track.lon[end], km):
            found[max(fix, marked) : end + 1] = True
            marked = end + 1
    return found


@kernel
def stands_still(track: Track) -> np.ndarray:
    """Whether each fix lies where the one before it or the one after it does."""
    is_still = np.zeros(len(track.time), np.bool_)
    for fix in range(1, len(is_still)):
        if is_within(track.lat[fix - 1], track.lon[fix - 1], track.lat[fix], track.lon[fix], FROZEN_KM):
            is_still[fix - 1] = is_still[fix] = True
    return is_still


def is_frozen(track: Track, speed: np.ndarray) -> np.ndarray:
    """The position stands still while the reported speed, in knots, does not."""
    # A dredger that circles comes back to where it was, so each leg must be still, and not only the whole spell.
    return _spells(track, stands_still(track) & (speed >= FROZEN_KN), FROZEN_HOURS, FROZEN_KM)


def is_resting(track: Track, speed: np.ndarray) -> np.ndarray:
    """Lying still for longer than a purse seine's set takes."""
    return _spells(track, speed < REST_KN, float(REST_HOURS), REST_DRIFT_KN * REST_HOURS * KM_PER_NAUTICAL_MILE)


def with_patterns(fixes: pl.DataFrame, whole: Track, by_speed: np.ndarray) -> np.ndarray:
    """The probability of fishing, where a gear's pattern overrules what its speed says. `whole` is of `fixes`."""
    probability = by_speed.copy()
    if (rows := (fixes["gear"] == "purse_seine").to_numpy()).any():
        probability[rows] *= ~is_resting(Track(*(array[rows] for array in whole)), speeds_of(fixes)[rows])
    if (rows := fixes["gear"].is_in(["longline", UNKNOWN]).to_numpy()).any():
        boats = fixes.filter(rows)
        track, is_longliner = track_of(boats), (boats["gear"] == "longline").to_numpy()
        shore_km, is_working = nearest_shore(track.lat, track.lon)[0], is_longlining(track)
        # Most boats that satellites follow across an ocean are longliners, so one that works like one is taken for one.
        longest = movement.window_means(longest_legs(track), *movement.windows(track, DAY_MINUTES / 2, 0.0))
        by_day = np.where(
            is_longliner, shore_km > OFFSHORE_KM, is_working & (shore_km > OCEAN_KM) & (longest > LEAST_LEG_HOURS)
        )
        probability[rows] = np.where(by_day, is_working, probability[rows])
    return probability * ~is_frozen(whole, speeds_of(fixes))
