"""How a vessel moves around each fix. Sums are of integers, so a fix's values do not depend on the partition."""

import numpy as np

from fish_assets.geo.distance import KM_PER_NAUTICAL_MILE, distances_km, km_between
from fish_assets.kernels import kernel
from fish_assets.tracks.fixes import HOUR, Track, follows

ADJACENT_HOURS = 2.5
"""A window always takes in the fix before and the fix after, if they are this near."""
# Added to both lengths, so that a vessel which hardly moves does not seem to twist.
_SLACK_METRES = 50


@kernel
def windows(track: Track, minutes: float, adjacent_hours: float) -> tuple[np.ndarray, np.ndarray]:
    """The first and last fix within `minutes` of each fix."""
    count, reach = len(track.time), minutes * HOUR / 60
    firsts, lasts = np.empty(count, np.int32), np.empty(count, np.int32)
    first = last = 0
    for fix in range(count):
        while track.vessel[first] != track.vessel[fix] or track.time[fix] - track.time[first] > reach:
            first += 1
        last = max(last, fix)
        while (
            last + 1 < count
            and track.vessel[last + 1] == track.vessel[fix]
            and track.time[last + 1] - track.time[fix] <= reach
        ):
            last += 1
        firsts[fix] = min(first, fix - follows(track, fix, adjacent_hours))
        lasts[fix] = max(last, fix + follows(track, fix + 1, adjacent_hours))
    return firsts, lasts


@kernel
def window_means(values: np.ndarray, firsts: np.ndarray, lasts: np.ndarray) -> np.ndarray:
    """To a thousandth, skipping NaN."""
    totals, counts = np.zeros(len(values) + 1, np.int64), np.zeros(len(values) + 1, np.int32)
    for fix, value in enumerate(values):
        totals[fix + 1] = totals[fix] + (0 if np.isnan(value) else round(value * 1000))
        counts[fix + 1] = counts[fix] + (not np.isnan(value))
    means = np.empty(len(values), np.float32)
    for fix in range(len(values)):
        first, end = firsts[fix], lasts[fix] + 1
        means[fix] = (totals[end] - totals[first]) / 1000 / (counts[end] - counts[first])
    return means


@kernel
def _metres_sailed(track: Track) -> np.ndarray:
    """A running total, of which only differences within a vessel mean anything."""
    sailed = np.zeros(len(track.time), np.int64)
    for fix in range(1, len(sailed)):
        leg = km_between(track.lat[fix - 1], track.lon[fix - 1], track.lat[fix], track.lon[fix])
        sailed[fix] = sailed[fix - 1] + round(1000 * leg)
    return sailed


@kernel
def straightness(track: Track, firsts: np.ndarray, lasts: np.ndarray) -> np.ndarray:
    """The distance made good over each window, as a share of the distance sailed. Turning lowers it."""
    sailed = _metres_sailed(track)
    shares = np.empty(len(firsts), np.float32)
    for fix in range(len(firsts)):
        first, last = firsts[fix], lasts[fix]
        direct = 1000 * km_between(track.lat[first], track.lon[first], track.lat[last], track.lon[last])
        shares[fix] = min((direct + _SLACK_METRES) / (sailed[last] - sailed[first] + _SLACK_METRES), 1)
    return shares


@kernel
def hours_per_fix(track: Track, max_hours: float) -> np.ndarray:
    """Half of the leg on each side."""
    hours = np.zeros(len(track.time))
    for fix in range(1, len(hours)):
        if follows(track, fix, max_hours):
            half = (track.time[fix] - track.time[fix - 1]) / HOUR / 2
            hours[fix - 1] += half
            hours[fix] += half
    return hours


def knots_made_good_and_sailed(track: Track, firsts: np.ndarray, lasts: np.ndarray) -> np.ndarray:
    """Over each window: from its start straight to its end, and along the track. NaN for a window of one fix."""
    direct = distances_km(track.lat[firsts], track.lon[firsts], track.lat[lasts], track.lon[lasts])
    sailed, hours = _metres_sailed(track), (track.time[lasts] - track.time[firsts]) / HOUR
    km = np.array([direct, (sailed[lasts] - sailed[firsts]) / 1000])
    return km / KM_PER_NAUTICAL_MILE / np.where(hours > 0, hours, np.nan)


def speed_spread(speed: np.ndarray, firsts: np.ndarray, lasts: np.ndarray) -> np.ndarray:
    """The standard deviation in each window, in knots."""
    mean, square = window_means(speed, firsts, lasts), window_means(speed**2, firsts, lasts)
    return np.sqrt(np.maximum(square - mean**2, 0))
