"""Cleaning rules: duplicates, conflicts and jumps go, and missing speeds and courses are derived."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from fish_assets.geo.distance import KM_PER_NAUTICAL_MILE, bearing, distances_km, is_within, km_between
from fish_assets.kernels import inner, kernel
from fish_assets.tracks.fixes import HOUR, MOST_LEG_HOURS, Track, follows, in_order, track_of, vessel_and_time
from fish_assets.tracks.gears import UNKNOWN
from fish_assets.tracks.ships import OTHER_SHIP, without_mistyped

NEIGHBOURS = 3
"""On each side, within NEIGHBOUR_HOURS, these judge a fix."""
NEIGHBOUR_HOURS = 5
MARGIN_HOURS, MARGIN_ROWS = 4 * NEIGHBOUR_HOURS, 24
"""How far the rules reach in all: conflicts once, jumps twice and derived speeds once."""
POSITION_ERROR_KM = 1.0
RULES = ("duplicate", "second_id", "conflict", "jump", OTHER_SHIP)
_KEPT, _CONFLICT, _JUMP = 0, RULES.index("conflict"), RULES.index("jump")
_MAKING_WAY_KN, _LEAST_UNDER_WAY, _SHARE_UNDER_WAY = 2, 6, 0.1


def merge_duplicates(fixes: pl.DataFrame) -> pl.DataFrame:
    """Fixes in order, one for each vessel, time and place. `copies` counts the rows that it stands for."""
    key = vessel_and_time(fixes)
    order = np.argsort(key)
    fixes = fixes[order].with_columns(copies=pl.lit(1, pl.UInt32))
    repeats = np.diff(key[order]) == 0
    if not repeats.any():
        return fixes
    tied = pl.Series(np.append(repeats, False) | np.append(False, repeats))
    merged = (
        fixes.filter(tied)
        .group_by("vessel_id", "time", "lat", "lon")
        .agg(
            pl.col("speed_kn", "course_deg").max(), pl.col("gear").min(), pl.col("label").max(), pl.col("copies").sum()
        )
        .sort("lat", "lon")
    )
    return in_order(pl.concat([fixes.filter(~tied), merged], rechunk=True))


@inner
def reachable(track: Track, one: int, other: int, max_speed_kn: float) -> bool:
    """Whether a vessel can get from one fix to the other at `max_speed_kn` knots."""
    hours = abs(track.time[one] - track.time[other]) / HOUR
    km = POSITION_ERROR_KM + max_speed_kn * KM_PER_NAUTICAL_MILE * hours
    return is_within(track.lat[one], track.lon[one], track.lat[other], track.lon[other], km)


@inner
def _is_neighbour(track: Track, fix: int, other: int) -> bool:
    if other < 0 or other >= len(track.time) or track.vessel[other] != track.vessel[fix]:
        return False
    return 0 < abs(track.time[other] - track.time[fix]) <= NEIGHBOUR_HOURS * HOUR


@kernel
def _conflicts(track: Track, copies: np.ndarray) -> np.ndarray:
    """Of several places at one time, all but the one nearest the fixes around it, or else reported most."""
    dropped = np.zeros(len(copies), np.bool_)
    first = 0
    for end in range(1, len(copies) + 1):
        if follows(track, end, 0):
            continue
        if end - first > 1:
            best, least = first, np.inf
            for fix in range(first, end):
                detour = 0.0
                for other in (first - 1, end):
                    alone = not follows(track, other, 0) and not follows(track, other + 1, 0)
                    if alone and _is_neighbour(track, fix, other):
                        detour += km_between(track.lat[fix], track.lon[fix], track.lat[other], track.lon[other])
                if detour < least or (detour == least and copies[fix] > copies[best]):
                    best, least = fix, detour
            dropped[first:end] = True
            dropped[best] = False
        first = end
    return dropped


@inner
def _support(track: Track, fix: int, max_speed_kn: float) -> float:
    """The share of a fix's neighbours from which it can be reached."""
    agreeing = asked = 0
    for other in range(fix - NEIGHBOURS, fix + NEIGHBOURS + 1):
        if _is_neighbour(track, fix, other):
            asked += 1
            agreeing += reachable(track, fix, other, max_speed_kn)
    return agreeing / max(asked, 1)


@kernel
def _jumps(track: Track, max_speed_kn: float) -> np.ndarray:
    """A fix goes if a better supported one contradicts it, and most neighbours or all adjacent ones do.

    Where two stretches of a track disagree and neither is better supported, both stay.
    """
    count = len(track.time)
    sound_leg, suspect = np.zeros(count + 1, np.bool_), np.zeros(count, np.bool_)
    for fix in range(1, count):
        if follows(track, fix, NEIGHBOUR_HOURS):
            sound_leg[fix] = reachable(track, fix - 1, fix, max_speed_kn)
            if not sound_leg[fix]:
                suspect[max(fix - NEIGHBOURS, 0) : fix + NEIGHBOURS] = True
    dropped = np.zeros(count, np.bool_)
    for fix in range(count):
        if not suspect[fix]:
            continue
        support = _support(track, fix, max_speed_kn)
        if support < 0.5 or not (sound_leg[fix] or sound_leg[fix + 1]):
            for other in range(fix - NEIGHBOURS, fix + NEIGHBOURS + 1):
                if _is_neighbour(track, fix, other) and not reachable(track, fix, other, max_speed_kn):
                    dropped[fix] |= _support(track, other, max_speed_kn) > support
    return dropped


@kernel
def _motion(track: Track, max_speed_kn: float) -> tuple[np.ndarray, np.ndarray]:
    """Each fix's speed over the sound legs on both sides of it, and its course from first end to last."""
    speed, course = np.full(len(track.time), np.nan), np.full(len(track.time), np.nan)
    for fix in range(len(track.time)):
        first = last = fix
        km = 0.0
        is_sparse = not (follows(track, fix, NEIGHBOUR_HOURS) or follows(track, fix + 1, NEIGHBOUR_HOURS))
        hours = MOST_LEG_HOURS if is_sparse else NEIGHBOUR_HOURS
        for end in (fix, fix + 1):
            if follows(track, end, hours) and reachable(track, end - 1, end, max_speed_kn):
                km += km_between(track.lat[end - 1], track.lon[end - 1], track.lat[end], track.lon[end])
                first, last = min(first, end - 1), max(last, end)
        if last > first:
            speed[fix] = min(km / KM_PER_NAUTICAL_MILE * HOUR / (track.time[last] - track.time[first]), max_speed_kn)
        if km > 0:
            course[fix] = bearing(track.lat[first], track.lon[first], track.lat[last], track.lon[last])
    return speed, course


def _without_unreported_zeros(fixes: pl.DataFrame, max_speed_kn: float) -> pl.DataFrame:
    """A vessel that makes way and never reports more than 0 knots has no speeds, and its courses of 0 are none."""
    if not (fixes["speed_kn"] == 0).any():
        return fixes
    track = track_of(fixes)
    has_speeds = np.bincount(track.vessel, fixes["speed_kn"].to_numpy() > 0) > 0
    rows = np.flatnonzero(~has_speeds[track.vessel])
    knots, _ = _motion(Track(*(array[rows] for array in track)), float(max_speed_kn))
    # Between fixes that are seconds apart, the error of a moored boat's position is a speed too.
    first = np.searchsorted(track.vessel, track.vessel[rows])
    has_left = distances_km(track.lat[first], track.lon[first], track.lat[rows], track.lon[rows]) > POSITION_ERROR_KM
    under_way = np.bincount(track.vessel[rows], (knots > _MAKING_WAY_KN) & has_left, len(has_speeds))
    is_unreported = under_way >= np.maximum(_LEAST_UNDER_WAY, _SHARE_UNDER_WAY * np.bincount(track.vessel))
    if not is_unreported.any():
        return fixes
    motion = pl.col("speed_kn", "course_deg")
    return fixes.with_columns(pl.when(pl.Series(~is_unreported[track.vessel]) | (motion != 0)).then(motion).name.keep())


def clean(fixes: pl.DataFrame, max_speed_kn: float = 30) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The fixes of `merge_duplicates` that stay, and those that go, with the `rule` that removed them."""
    track = track_of(fixes)
    verdict = _conflicts(track, fixes["copies"].to_numpy().astype(np.int64)).astype(np.uint8) * _CONFLICT
    rows = np.flatnonzero(verdict == _KEPT)
    single = track if len(rows) == len(verdict) else Track(*(array[rows] for array in track))
    verdict[rows[_jumps(single, float(max_speed_kn))]] = _JUMP
    stays = pl.Series(verdict == _KEPT)
    removed = fixes.filter(~stays).with_columns(rule=pl.Series(RULES).gather(verdict[verdict != _KEPT]))
    kept = _without_unreported_zeros(fixes.filter(stays).drop("copies"), max_speed_kn)
    if kept["speed_kn"].has_nulls() or kept["course_deg"].has_nulls():
        derived = zip(("speed_kn", "course_deg"), _motion(track_of(kept), float(max_speed_kn)), strict=True)
        kept = kept.with_columns(
            pl.col(name).fill_null(pl.Series(values, nan_to_null=True).cast(pl.Float32)) for name, values in derived
        )
    return kept, removed


def ledger(merged: pl.DataFrame, removed: pl.DataFrame) -> dict[str, int]:
    """How many fixes came in, how many each rule removed, and how many are left."""
    fixes_in = int(merged["copies"].sum())
    counts = {"duplicate": fixes_in - merged.height} | {
        rule: int((removed["rule"] == rule).sum()) for rule in RULES[1:]
    }
    return {"fixes_in": fixes_in, **counts, "fixes_out": merged.height - removed.height}


def ledger_by_rule(days: pl.DataFrame, rejected: Mapping[str, int]) -> pl.DataFrame:
    """The reader's reasons and then the cleaning rules, each with the fixes that it removed and those left."""
    read = int(days["fixes_in"].sum()) + sum(rejected.values())
    counts = {"read from the files": 0, **rejected} | {rule: int(days[rule].sum()) for rule in RULES}
    table = pl.DataFrame({"rule": list(counts), "removed": list(counts.values())})
    return table.with_columns(left=read - pl.col("removed").cum_sum())


def with_gear(fixes: pl.DataFrame, licences: pl.DataFrame | None = None, day: str | None = None) -> pl.DataFrame:
    """One day's fixes with a gear each: the licence that holds that day, or else what the vessel's fixes say."""
    gear, valid = pl.col("gear"), None
    if licences is not None and licences.height:
        date = pl.lit(day).str.to_date()
        valid = licences.filter(
            (pl.col("valid_from") <= date).fill_null(True), (pl.col("valid_to") >= date).fill_null(True)
        )
    fixes = without_mistyped(fixes, None if valid is None else valid["vessel_id"])
    if 0 < fixes["gear"].null_count() < fixes.height:
        fixes = fixes.with_columns(gear.forward_fill().backward_fill().over("vessel_id"))
    if valid is not None:
        begun = pl.col("valid_from")
        newest = valid.drop_nulls("gear").filter(begun.eq_missing(begun.max().over("vessel_id")))
        # A licence for several gears does not say which is in use.
        newest = newest.unique(["vessel_id", "gear"]).unique("vessel_id", keep="none")
        newest = newest.select("vessel_id", licensed="gear")
        fixes = (
            fixes.join(newest, "vessel_id", "left", maintain_order="left")
            .with_columns(gear=pl.coalesce("licensed", gear))
            .drop("licensed")
        )
    return fixes.with_columns(gear.fill_null(UNKNOWN))
