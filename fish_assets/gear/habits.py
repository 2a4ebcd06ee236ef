"""How each stretch of a day was spent, as hours in many small classes, and where.

Hours add up, so a voyage or a vessel is the sum of its stretches, and no step needs more than a day of fixes.
"""

from collections.abc import Iterator
from functools import cache
from itertools import pairwise, product

import numpy as np
import polars as pl

from fish_assets.geo.distance import KM_PER_NAUTICAL_MILE, distances_km
from fish_assets.tracks.fixes import BREAK_HOURS, HOUR, speeds_of, track_of
from fish_assets.voyages import movement
from fish_assets.voyages.ports import nearest_shore
from fish_assets.voyages.trips import stretch_starts

MARGIN_HOURS = 9
PLACES_PER_DEGREE = 1000

# What is measured at each fix, and where it is cut into classes.
_CUTS: dict[str, tuple[float, ...]] = {
    "speed {} kn": (0.4, 1.2, 2.4, 4.4, 6.8),
    "exact speed {} kn": (
        0.03, 0.15, 0.3, 0.5, 0.8, 1.1, 1.5, 2, 2.4, 2.8, 3.1, 3.4, 3.7, 4, 4.5, 5, 6, 7, 8, 9, 10, 11.5,
    ),
    "solar time {} h": (2, 4, 6, 8, 12, 16, 18, 20, 22),
    "turning {} degrees": (4, 12, 35, 90, 150),
    "next speed {} kn": (0.4, 1.2, 2.4, 4.4, 6.8),
    "straightness over an hour {}": (0.5, 0.85, 0.97),
    "straightness over 4 hours {}": (0.25, 0.6, 0.9),
    "straightness over 12 hours {}": (0.15, 0.45, 0.8),
    "speed varying by {} kn": (0.2, 0.45, 1, 2),
    "keeping that speed for {} h": (0.3, 0.7, 1.5, 3, 5),
    "making good {} of that speed": (0.3, 0.75, 0.95, 1.3),
    "moving {} km in 12 hours": (1, 3, 8, 16, 30, 60, 110),
    "fixes {} minutes apart": (1, 4, 9.7, 10.3, 15, 45),
    "course reported as north {}": (0.5,),
    "swinging {} m": (1, 130, 300),
    "{} km from the shore": (2, 4, 8, 15, 25, 40, 65, 110),
    "course {} degrees off the shore's line": (15, 30, 45, 60, 75),
    "axis {} degrees": tuple(range(15, 180, 15)),
}  # fmt: skip
(
    _SPEED, _EXACT, _SOLAR, _TURN, _NEXT, _STRAIGHT_1, _STRAIGHT_4, _STRAIGHT_12, _SPREAD, _RUN, _GOOD, _RANGE,
    _INTERVAL, _NORTH, _SWING, _OFFSHORE, _ALONGSHORE, _AXIS,
) = _CUTS  # fmt: skip
_WITH_SPEED = (_SOLAR, _TURN, _NEXT, _STRAIGHT_1, _STRAIGHT_4, _STRAIGHT_12, _SPREAD, _RUN, _GOOD)
SPEEDS: list[tuple[str, ...]] = [(_EXACT,)]
INTERVALS: list[tuple[str, ...]] = [(_INTERVAL,)]
MOVEMENT = [*SPEEDS, (_RANGE,), *((_SPEED, other) for other in _WITH_SPEED)]
"""The tables that describe time at sea."""
TRANSPONDER = [*INTERVALS, (_SPEED, _NORTH), (_SWING,)]
"""Those that describe the transponder as much as the boat."""
COASTWISE = [(_SPEED, _OFFSHORE), (_SPEED, _ALONGSHORE)]
"""Those that set it against the nearest shore, wherever that is."""
AXES: list[tuple[str, ...]] = [(_SPEED, _AXIS)]
"""Compass courses belong to one sea, so samples keep only how well they line up."""
IN_PORT = [(_EXACT,), (_TURN,), *TRANSPONDER]
_ALL_TABLES = list(dict.fromkeys(MOVEMENT + TRANSPONDER + COASTWISE + AXES + IN_PORT))


def _class_names(measure: str) -> list[str]:
    cuts = _CUTS[measure]
    ranges = [f"under {cuts[0]:g}", *(f"{low:g} to {high:g}" for low, high in pairwise(cuts)), f"over {cuts[-1]:g}"]
    return [measure.format(text) for text in ranges]


def speed_cuts() -> tuple[float, ...]:
    return _CUTS[_EXACT]


def speed_classes() -> list[str]:
    return _class_names(_SPEED)


def columns_of(tables: list[tuple[str, ...]]) -> list[str]:
    return [", ".join(names) for table in tables for names in product(*map(_class_names, table))]


def columns_within(**ranges: tuple[float, float]) -> list[str]:
    """The classes of time at sea that lie within ranges of `speed` and of one of `solar`, `turn`, `run`, or of `km`."""
    measures = {"speed": _SPEED, "solar": _SOLAR, "turn": _TURN, "run": _RUN, "km": _RANGE}
    chosen = []
    for name, (low, high) in ranges.items():
        edges = pairwise((0, *_CUTS[measures[name]], np.inf))
        classes = zip(_class_names(measures[name]), edges, strict=True)
        chosen.append([text for text, (start, end) in classes if low <= start and end <= high])
    return [", ".join(names) for names in product(*chosen)]


def _measures(fixes: pl.DataFrame, hours: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    track, speed = track_of(fixes), np.nan_to_num(speeds_of(fixes))
    course, here = np.nan_to_num(fixes["course_deg"].to_numpy()), np.arange(fixes.height, dtype=np.int32)
    _, following = movement.windows(track, 0, movement.ADJACENT_HOURS)

    def km(first: np.ndarray, last: np.ndarray) -> np.ndarray:
        return distances_km(track.lat[first], track.lon[first], track.lat[last], track.lon[last])

    leg_km, leg_hours = km(here, following), (track.time[following] - track.time) / HOUR
    yield from {_SPEED: speed, _EXACT: speed, _NEXT: speed[following], _NORTH: course == 0}.items()
    is_sparse = (following == here) & (hours > movement.ADJACENT_HOURS)  # its next fix is too far off to follow it
    yield from {_INTERVAL: np.where(is_sparse, hours, leg_hours) * 60, _SWING: leg_km * 1000}.items()
    offshore_km, shoreward = nearest_shore(track.lat, track.lon)
    yield from {_OFFSHORE: offshore_km, _ALONGSHORE: abs((course - shoreward) % 180 - 90), _AXIS: course % 180}.items()
    yield _SOLAR, (track.time / HOUR + track.lon / 15) % 24
    yield _TURN, abs((course[following] - course + 180) % 360 - 180)
    yield _GOOD, (leg_km / KM_PER_NAUTICAL_MILE + 0.01) / ((speed + speed[following]) / 2 * leg_hours + 0.01)
    for name, minutes in ((_STRAIGHT_1, 32), (_STRAIGHT_4, 120), (_STRAIGHT_12, 360)):
        first, last = movement.windows(track, minutes, movement.ADJACENT_HOURS)
        yield name, movement.straightness(track, first, last)
        if name == _STRAIGHT_1:
            yield _SPREAD, movement.speed_spread(speed, first, last)
    yield _RANGE, km(first, last)
    changes = (np.diff(np.searchsorted(_CUTS[_SPEED], speed), prepend=-1) != 0) | (np.roll(following, 1) != here)
    run_first, run = np.flatnonzero(changes), np.cumsum(changes) - 1
    run_last = np.append(run_first, len(here))[1:] - 1
    yield _RUN, ((track.time[following[run_last]] - track.time[run_first]) / HOUR)[run]


def _hours_spoken_for(fixes: pl.DataFrame) -> np.ndarray:
    """A fix beside a silence counts for at most an hour, or for its vessel's usual interval on a sparser feed."""
    track = track_of(fixes)
    rows = pl.DataFrame({"vessel": track.vessel, "hours": movement.hours_per_fix(track, float(BREAK_HOURS))})
    most = pl.col("hours").median().over("vessel").clip(1)
    return rows.select(pl.col("hours").clip(1 / 3600, most)).to_series().to_numpy()


def describe_stretches(fixes: pl.DataFrame, is_kept: np.ndarray) -> tuple[pl.DataFrame, pl.DataFrame]:
    """A row of hours for each stretch of the `is_kept` fixes, and its hours in each place. The rest are margins."""
    hours = _hours_spoken_for(fixes)
    classes = {name: np.searchsorted(_CUTS[name], values[is_kept], "right") for name, values in _measures(fixes, hours)}
    fixes, hours = fixes.filter(is_kept), hours[is_kept]
    starts = stretch_starts(fixes)
    stretch, count = np.cumsum(starts) - 1, int(starts.sum())
    blocks = []
    for table in _ALL_TABLES:
        shape = (count, *(len(_CUTS[name]) + 1 for name in table))
        place = np.ravel_multi_index((stretch, *(classes[name] for name in table)), shape)
        blocks.append(np.bincount(place, hours, np.prod(shape)).reshape(count, np.prod(shape[1:])))
    heads = fixes.filter(starts).select(
        "vessel_id", "gear", "in_port", start="time", hours=np.bincount(stretch, hours).round(4)
    )
    places = (
        fixes.select((pl.col("lat", "lon") * PLACES_PER_DEGREE).round().cast(pl.Int32), stretch=stretch, hours=hours)
        .group_by("stretch", "lat", "lon", maintain_order=True)
        .agg(pl.col("hours").sum().round(4))
    )
    places = heads.select("vessel_id", "start")[places["stretch"]].hstack(places.drop("stretch"))
    # In one column, since hundreds of them cost far more to write and read than a day's values do.
    return heads.with_columns(by_class=pl.Series(np.hstack(blocks).round(3).astype(np.float32))), places


@cache
def _place_of_classes() -> dict[str, int]:
    return {name: place for place, name in enumerate(columns_of(_ALL_TABLES))}


def places_of(names: list[str]) -> list[int]:
    """Where these of `columns_of` lie within `by_class`."""
    return [_place_of_classes()[name] for name in names]
