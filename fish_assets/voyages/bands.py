"""Fishing or not, without labels: a mixture of idling, working and steaming, fitted to each gear's own time at sea."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl
from scipy.ndimage import binary_propagation
from scipy.special import ndtr

from fish_assets.frames import factorize
from fish_assets.tracks.fixes import BREAK_HOURS, Track, speeds_of, track_of
from fish_assets.tracks.gears import UNKNOWN
from fish_assets.voyages import movement
from fish_assets.voyages.patterns import is_frozen, with_patterns

SPEED_STEP_KN, SPEED_BINS = 0.25, 64
STRAIGHTNESS_CUTS = (0.7, 0.97)
TURN_BINS = len(STRAIGHTNESS_CUTS) + 1
TURN_MINUTES, SMOOTHING_MINUTES = 15, 5
REFIT_GROWTH, UNDER_WAY_KN = 0.05, 1
"""A gear's band is refitted, from the days so far, whenever its hours under way have grown by this share."""

# Mean and spread of the working speed that a fit starts from, and leans on while it has seen little.
_USUAL_WORK_KN = {"trawl": (3.3, 0.9), "dredge": (2.0, 1.0), "longline": (3.0, 1.5), "stow_net": (0.7, 0.7)}
_USUAL_WORK_KN |= dict.fromkeys(("gillnet", "pots", "purse_seine"), (1.5, 1.1))
_OTHER_WORK_KN, _STEAMING_KN, _IDLE_KN = (2.7, 1.3), (8.5, 1.8), (0.0, 0.5)
_TOWED = ("trawl", "dredge")
_LEAST_TOWING_KN, _MOST_WORKING_KN = 2.2, 5.5
_HAULING_KN, _HAUL_BINS, _PEAK_OVER_RIVALS, _LEAST_HAULING_HOURS = (0.75, 2.5), 3, 1.75, 10
_PRIOR_HOURS, _ROUNDS, _LEAST_SPREAD_KN = 5, 60, 0.4
_USUAL_SHARES = np.array([0.15, 0.4, 0.35, 0.1])
_USUAL_TURNS = np.array([[0.3, 0.3, 0.4], [0.3, 0.3, 0.4], [0.05, 0.15, 0.8], [0.3, 0.3, 0.4]])
_IDLE, _WORK, _STEAM, _MANOEUVRE = range(4)
_SPEEDS = (np.arange(SPEED_BINS) + 0.5) * SPEED_STEP_KN


def _bins(track: Track, speed: np.ndarray) -> np.ndarray:
    """Each fix's place in a (speed, turning) table. One without a speed counts as steaming."""
    straight = movement.straightness(track, *movement.windows(track, TURN_MINUTES, movement.ADJACENT_HOURS))
    turning = sum((straight >= cut).view(np.int8) for cut in STRAIGHTNESS_CUTS)
    return np.fmin(speed / SPEED_STEP_KN, SPEED_BINS - 1).astype(np.int32) * TURN_BINS + turning


def speed_profile(fixes: pl.DataFrame) -> pl.DataFrame:
    """Hours at sea by gear and bin. `fixes` have an `in_port` column."""
    track, (gears, gear) = track_of(fixes), factorize(fixes["gear"])
    at_sea = ~fixes["in_port"].to_numpy() & ~is_frozen(track, speeds_of(fixes))
    size = SPEED_BINS * TURN_BINS
    place = gear * size + _bins(track, speeds_of(fixes))
    hours = np.bincount(place, movement.hours_per_fix(track, float(BREAK_HOURS)) * at_sea, len(gears) * size)
    used = np.flatnonzero(hours)
    return pl.DataFrame({"gear": gears.gather(used // size), "bin": used % size, "hours": hours[used].round(3)})


def _normal_bins(mean: float, spread: float) -> np.ndarray:
    mass = np.diff(ndtr((np.arange(SPEED_BINS + 1) * SPEED_STEP_KN - mean) / spread)) + 1e-12
    return mass / mass.sum()


def _fit_mixture(hours: np.ndarray, usual_work_kn: tuple[float, float]) -> tuple[np.ndarray, float]:
    """Each state's probability in each (speed, turning) bin, and the working speed, by expectation maximisation."""
    usual = {_WORK: usual_work_kn, _STEAM: _STEAMING_KN}
    fitted, shares, turns = dict(usual), _USUAL_SHARES, _USUAL_TURNS
    for _ in range(_ROUNDS):
        # Manoeuvring, at any speed up to steaming, takes up what would otherwise widen the working band.
        below_steaming = (fitted[_STEAM][0] > _SPEEDS) + 1e-9
        by_speed = [
            _normal_bins(*_IDLE_KN),
            _normal_bins(*fitted[_WORK]),
            _normal_bins(*fitted[_STEAM]),
            below_steaming / below_steaming.sum(),
        ]
        joint = shares[:, None, None] * np.array(by_speed)[:, :, None] * turns[:, None, :]
        belief = joint / joint.sum(axis=0)
        weights = belief * hours
        shares = (weights.sum(axis=(1, 2)) + 4 * _PRIOR_HOURS * _USUAL_SHARES) / (hours.sum() + 4 * _PRIOR_HOURS)
        turns = weights.sum(axis=1) + _PRIOR_HOURS * _USUAL_TURNS
        turns /= turns.sum(axis=1, keepdims=True)
        for state, (usual_mean, usual_spread) in usual.items():
            weight = weights[state].sum(axis=1)
            total = weight.sum() + _PRIOR_HOURS
            mean = (weight @ _SPEEDS + _PRIOR_HOURS * usual_mean) / total
            spread = np.sqrt((weight @ (_SPEEDS - mean) ** 2 + _PRIOR_HOURS * usual_spread**2) / total)
            mean = min(mean, _MOST_WORKING_KN) if state == _WORK else max(mean, fitted[_WORK][0] + 2.5)
            fitted[state] = mean, max(spread, _LEAST_SPREAD_KN)
    return belief, fitted[_WORK][0]


def _hauling_speeds(hours: np.ndarray) -> np.ndarray | None:
    """A net hauler keeps one slow speed for hours. Which bins that is, if it stands well above all other speeds."""
    by_speed = hours.sum(axis=1)
    working = by_speed[_SPEEDS < _MOST_WORKING_KN]
    totals = np.convolve(working, np.ones(_HAUL_BINS), "valid")
    slowest, fastest = (round(knots / SPEED_STEP_KN) for knots in _HAULING_KN)
    first = slowest + totals[slowest : fastest - _HAUL_BINS + 1].argmax()
    rivals = totals[(abs(np.arange(len(totals)) - first) >= _HAUL_BINS) & (np.arange(len(totals)) > 0)]
    if totals[first] < max(_PEAK_OVER_RIVALS * rivals.max(), _LEAST_HAULING_HOURS):
        return None
    in_peak = np.isin(np.arange(SPEED_BINS), range(first, first + _HAUL_BINS))
    return binary_propagation(in_peak, mask=by_speed > 2 * np.median(working))


def fit_band(gear: str, hours: np.ndarray) -> np.ndarray:
    """The probability of fishing in each (speed, turning) bin, from the hours at sea in them."""
    if gear in ("gillnet", UNKNOWN) and (hauling := _hauling_speeds(hours)) is not None:
        is_fishing = hauling | ((_IDLE_KN[1] > _SPEEDS) & (gear != UNKNOWN))
        return np.repeat(is_fishing, TURN_BINS).astype(float)
    belief, work_kn = _fit_mixture(hours, _USUAL_WORK_KN.get(gear, _OTHER_WORK_KN))
    if gear in _TOWED or (gear not in _USUAL_WORK_KN and work_kn >= _LEAST_TOWING_KN):
        return belief[_WORK].round(2).ravel()
    # A vessel that lies still at sea is tending its gear, unless that is towed.
    return np.where(work_kn > _SPEEDS[:, None], 1 - belief[_STEAM], belief[_WORK] + belief[_IDLE]).round(2).ravel()


def _band_row(gear: str, day: str, hours: np.ndarray) -> tuple:
    table = fit_band(gear, hours.reshape(SPEED_BINS, TURN_BINS))
    band = _SPEEDS[table.reshape(SPEED_BINS, -1).max(axis=1) > 0.5]
    low, high = (band[0] - SPEED_STEP_KN / 2, band[-1] + SPEED_STEP_KN / 2) if len(band) else (None, None)
    return gear, day, low, high, hours.sum(), (table * 100).round().astype(np.uint8).tobytes().hex()


def fit_bands(profiles: pl.DataFrame, settled: pl.DataFrame | None = None) -> pl.DataFrame:
    """A row for each gear and each day on which its evidence has grown, from the `speed_profile` of each `date`.

    `settled` rows, which were fitted on the same profiles, are not fitted again.
    """
    known = {} if settled is None else {row[:2]: row for row in settled.iter_rows()}
    seen: dict[str, np.ndarray] = {}
    fitted_on: dict[str, float] = {}
    rows = []
    by_day = profiles.group_by("date", pl.col("gear").cast(pl.String)).agg("bin", "hours").sort("date", "gear")
    for day, gear, bins, hours in by_day.iter_rows():
        seen[gear] = seen.get(gear, 0) + np.bincount(bins, hours, SPEED_BINS * TURN_BINS)
        under_way = seen[gear].reshape(SPEED_BINS, TURN_BINS)[_SPEEDS > UNDER_WAY_KN].sum()
        if gear not in fitted_on or under_way > (1 + REFIT_GROWTH) * fitted_on[gear]:
            fitted_on[gear] = under_way
            rows.append(known.get((gear, day)) or _band_row(gear, day, seen[gear]))
    return pl.DataFrame(rows, ["gear", "date", "low_kn", "high_kn", "hours_seen", "table"], orient="row")


def bands_by_day(bands: pl.DataFrame, days: Sequence[str]) -> pl.DataFrame:
    """Each gear's table as it stood on each day."""
    wanted = pl.DataFrame({"date": days}, {"date": pl.String}).join(bands.select("gear").unique(), how="cross")
    fits = bands.select("date", "gear", "table").sort("date")
    standing = wanted.sort("date", "gear").join_asof(fits, on="date", by="gear", check_sortedness=False)
    return standing.drop_nulls("table").cast({"gear": pl.String})


def fishing_probability(fixes: pl.DataFrame, tables: Mapping[str, str]) -> np.ndarray:
    """From 0 to 1 for each fix, by its gear's table from `bands_by_day` and its gear's pattern."""
    track, (gears, gear) = track_of(fixes), factorize(fixes["gear"])
    by_gear = np.zeros((len(gears), SPEED_BINS * TURN_BINS), np.float32)
    for place, name in enumerate(gears):
        known = name in tables
        by_gear[place] = (
            np.frombuffer(bytes.fromhex(tables[name]), np.uint8) / 100
            if known
            else fit_band(name, np.zeros((SPEED_BINS, TURN_BINS)))
        )
    of_fix = by_gear[gear, _bins(track, speeds_of(fixes))]
    # Hauls and passages last longer than one fix, so the fixes around it get a say.
    nearby = movement.window_means(of_fix, *movement.windows(track, SMOOTHING_MINUTES, 0.5))
    return with_patterns(fixes, track, (of_fix + 2 * nearby) / 3)
