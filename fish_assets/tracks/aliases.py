"""Ids that travel as one are one boat, such as a boat's AIS and its VMS. A pair trawl keeps farther apart.

Only boats under way tell anything, since any two may lie side by side.
"""

import numpy as np
import polars as pl
from scipy.cluster.hierarchy import DisjointSet

from fish_assets.frames import factorize
from fish_assets.geo.distance import KM_PER_DEGREE, KM_PER_NAUTICAL_MILE, degrees_east, distances_km, km_between
from fish_assets.kernels import inner, kernel
from fish_assets.tracks.fixes import BREAK_HOURS, HOUR, Track, follows, in_order, track_of
from fish_assets.tracks.schemas import ALIASES, COMPANIONS
from fish_assets.tracks.ships import without_mistyped

SAME_BOAT_KM = 0.1
CLOCK_ERROR = HOUR // 80
UNDER_WAY_KN, MAX_KN = 1, 40
PROBES = 12
"""The fixes of each vessel and day with which others near it are looked for."""
MIN_FIXES, TOGETHER, PERHAPS = 3, 0.7, 0.25
"""Two ids were together on a day if that share of enough fixes met. Under the last share, they did not meet."""
APART_KM = 30
"""Ids that did not meet, and were this far apart in the middle of their day, were on two boats."""
GAP = HOUR // 2
"""A second id's fixes are used where the first id has none within this time."""
_SLOT, _VESSELS = HOUR // 6, 2**32


@kernel
def _under_way(track: Track) -> np.ndarray:
    """Whether the leg that ends at each fix was sailed."""
    sailed = np.zeros(len(track.time), np.bool_)
    for fix in range(1, len(sailed)):
        if follows(track, fix, BREAK_HOURS) and track.time[fix] > track.time[fix - 1]:
            km = km_between(track.lat[fix - 1], track.lon[fix - 1], track.lat[fix], track.lon[fix])
            knots = km / KM_PER_NAUTICAL_MILE * HOUR / (track.time[fix] - track.time[fix - 1])
            sailed[fix] = UNDER_WAY_KN < knots < MAX_KN
    return sailed


@inner
def _meets(track: Track, fix: int, leg: int) -> bool:
    """Whether a fix lies where the leg that ends at `leg` was at that time, give or take a clock's error."""
    squeeze, span = np.cos(np.radians(track.lat[fix])), track.time[leg] - track.time[leg - 1]
    north, east = track.lat[leg] - track.lat[leg - 1], degrees_east(track.lon[leg - 1], track.lon[leg]) * squeeze
    up, across = track.lat[fix] - track.lat[leg - 1], degrees_east(track.lon[leg - 1], track.lon[fix]) * squeeze
    nearest = (up * north + across * east) / max(north**2 + east**2, 1e-18)
    due = (track.time[fix] - track.time[leg - 1]) / span
    along = min(max(nearest, due - CLOCK_ERROR / span), due + CLOCK_ERROR / span)
    km = KM_PER_DEGREE * np.hypot(up - along * north, across - along * east)
    return km <= SAME_BOAT_KM or km <= SAME_BOAT_KM + min(_doubt_km(track, leg, track.time[fix]), SAME_BOAT_KM) / 2


@inner
def _velocity(track: Track, leg: int) -> complex:
    """In km a millisecond."""
    east = degrees_east(track.lon[leg - 1], track.lon[leg]) * np.cos(np.radians(track.lat[leg]))
    return (
        complex(east, track.lat[leg] - track.lat[leg - 1])
        * KM_PER_DEGREE
        / max(track.time[leg] - track.time[leg - 1], 1)
    )


@inner
def _doubt_km(track: Track, leg: int, time: int) -> float:
    """How far from a leg's straight line its vessel may have been, judged by the turns at the leg's ends."""
    velocity = _velocity(track, leg)
    before = abs(_velocity(track, leg - 1) - velocity) if follows(track, leg - 1, BREAK_HOURS) else abs(velocity)
    after = abs(_velocity(track, leg + 1) - velocity) if follows(track, leg + 1, BREAK_HOURS) else abs(velocity)
    since, until = time - track.time[leg - 1], track.time[leg] - time
    return max(before, after) * since * until / max(since + until, 1)


@kernel
def _candidates(track: Track, sailed: np.ndarray, probes: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """Pairs of vessels, as one number, where a probe meets a leg. `keys` sort the probes by slot and latitude."""
    found, reach = [0], 2 * SAME_BOAT_KM / KM_PER_DEGREE
    for leg in np.flatnonzero(sailed):
        south, north = min(track.lat[leg - 1], track.lat[leg]), max(track.lat[leg - 1], track.lat[leg])
        for slot in range(track.time[leg - 1] // _SLOT, track.time[leg] // _SLOT + 1):
            place = np.searchsorted(keys, slot * 360 + south - reach)
            while place < len(keys) and keys[place] <= slot * 360 + north + reach:
                fix = probes[place]
                is_other = (
                    track.vessel[fix] != track.vessel[leg] and abs(degrees_east(track.lon[leg], track.lon[fix])) < 1
                )
                if is_other and track.time[leg - 1] <= track.time[fix] <= track.time[leg] and _meets(track, fix, leg):
                    found.append(track.vessel[fix] * _VESSELS + track.vessel[leg])
                place += 1
    return np.array(found)[1:]


@kernel
def _met(track: Track, sailed: np.ndarray, starts: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """For each pair: the first's fixes at which the second was under way at a known place, and those that meet it."""
    counts = np.zeros((len(pairs), 2), np.int64)
    for place, (one, other) in enumerate(pairs):
        leg = starts[other] + 1
        for fix in range(starts[one], starts[one + 1]):
            while leg < starts[other + 1] and (
                track.time[leg] < track.time[fix] or track.time[leg] == track.time[leg - 1]
            ):
                leg += 1
            within = leg < starts[other + 1] and track.time[leg - 1] <= track.time[fix]
            if within and sailed[leg] and _doubt_km(track, leg, track.time[fix]) <= SAME_BOAT_KM:
                counts[place, 0] += 1
                counts[place, 1] += _meets(track, fix, leg)
    return counts


def companions(fixes: pl.DataFrame) -> pl.DataFrame:
    """A day's `COMPANIONS`: each vessel that was under way, alone and with each other that it may be."""
    track, names = track_of(fixes), factorize(fixes["vessel_id"])[0]
    sailed, starts = _under_way(track), np.searchsorted(track.vessel, np.arange(len(names) + 1))
    legs = np.flatnonzero(sailed)
    bounds = np.searchsorted(legs, starts)
    moved = np.flatnonzero(np.diff(bounds) >= MIN_FIXES - 1)
    spread = (np.arange(PROBES) + 0.5) / PROBES
    probes = np.unique(legs[(bounds[moved, None] + np.diff(bounds)[moved, None] * spread).astype(int)])
    keys = track.time[probes] // _SLOT * 360 + track.lat[probes]
    order = np.argsort(keys)
    pairs = np.column_stack(np.divmod(np.unique(_candidates(track, sailed, probes[order], keys[order])), _VESSELS))
    compared, met = _met(track, sailed, starts, pairs).T
    sizes = np.diff(starts)
    near = pl.DataFrame({"vessel_id": names.gather(pairs[:, 0]), "other_id": names.gather(pairs[:, 1])}).with_columns(
        share=met / np.maximum(compared, 1), compared=compared
    )
    alone = pl.DataFrame({"vessel_id": names.gather(moved), "fixes": sizes[moved]})
    middle = legs[(bounds[moved] + bounds[moved + 1]) // 2]
    alone = alone.with_columns(lat=track.lat[middle], lon=track.lon[middle])
    both = pl.concat([alone, near.filter(pl.col("compared") >= MIN_FIXES, pl.col("share") >= PERHAPS)], how="diagonal")
    return COMPANIONS.conform(both)


def find_aliases(days: pl.DataFrame) -> pl.DataFrame:
    """`ALIASES` from the `companions` of each `date`: pairs that were together on half the days that both sailed.

    A pair is one boat on all days but those on which it was apart. It goes by the id that first had more fixes.
    """
    ids = pl.col("vessel_id", "other_id")
    by_pair = days.drop_nulls("other_id").group_by("date", first=pl.min_horizontal(ids), second=pl.max_horizontal(ids))
    met = by_pair.agg(pl.col("share").max())
    pairs = met.filter(pl.col("share") >= TOGETHER).select("first", "second").unique()
    sailed = days.filter(pl.col("other_id").is_null()).select("date", "vessel_id", "fixes", "lat", "lon")
    both = (
        pairs.join(sailed, left_on="first", right_on="vessel_id")
        .join(sailed, left_on=["second", "date"], right_on=["vessel_id", "date"])
        .join(met, ["date", "first", "second"], "left")
        .with_columns(together=(pl.col("share") >= TOGETHER).fill_null(False))
        .sort("date")
    )
    km = distances_km(*(both[name].to_numpy(writable=True) for name in ("lat", "lon", "lat_right", "lon_right")))
    both = both.with_columns(apart=pl.col("share").is_null() & pl.Series(km > APART_KM))
    first_leads = (pl.col("fixes") >= pl.col("fixes_right")).filter("together").first()
    judged = both.group_by("first", "second").agg(
        first_leads=first_leads,
        days_together=pl.col("together").sum(),
        days_sailed=pl.len(),
        days_apart=pl.col("date").filter("apart").str.join(" "),
    )
    twins = judged.filter(2 * pl.col("days_together") >= pl.col("days_sailed")).with_columns(
        vessel_id=pl.when("first_leads").then("first").otherwise("second"),
        alias=pl.when("first_leads").then("second").otherwise("first"),
    )
    return ALIASES.conform(twins).sort("alias", "vessel_id")


def names_on(aliases: pl.DataFrame, day: str | None = None) -> dict[str, str]:
    """The id that each second id stands for on a day, or on most days. A boat may have three."""
    together = aliases.remove(pl.col("days_apart").str.contains(day, literal=True)) if day else aliases
    pairs = together.select("alias", "vessel_id").rows()
    boats = DisjointSet(name for pair in pairs for name in pair)
    for pair in pairs:
        boats.merge(*pair)
    seconds = {alias for alias, _ in pairs}
    leaders = {name: min(boats.subset(name), key=lambda member: (member in seconds, member)) for name in boats}
    return {name: leader for name, leader in leaders.items() if name != leader}


def renamed(rows: pl.DataFrame, names: dict[str, str]) -> pl.DataFrame:
    ids, place = factorize(rows["vessel_id"])
    return rows.with_columns(ids.replace(names).cast(rows.schema["vessel_id"]).gather(place))


def also_renamed(register: pl.DataFrame, names: dict[str, str]) -> pl.DataFrame:
    """With the rows of second ids once more, under the ids that their boats go by."""
    second = register.filter(pl.col("vessel_id").is_in(list(names)))
    return pl.concat([register, renamed(second, names)]) if second.height else register


def as_one(fixes: pl.DataFrame, names: dict[str, str]) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Fixes in order with each boat under one id, and those of second ids that add nothing to it."""
    if not names:
        return fixes, fixes.clear()
    is_second = pl.col("is_second")
    both = in_order(renamed(fixes.with_columns(is_second=pl.col("vessel_id").is_in(list(names))), names))
    own_time = pl.when(~is_second).then(pl.col("time").to_physical())
    gaps = (
        own_time.fill_null(strategy=way).over("vessel_id") - pl.col("time").to_physical()
        for way in ("forward", "backward")
    )
    is_covered = (is_second & pl.any_horizontal(gap.abs() <= GAP for gap in gaps)).fill_null(False)
    # One system may carry the gear and the other not.
    gear = pl.col("gear").forward_fill().backward_fill().over("vessel_id")
    both = without_mistyped(both).with_columns(gear, is_covered=is_covered)
    return both.remove("is_covered").select(fixes.columns), both.filter("is_covered").select(fixes.columns)
