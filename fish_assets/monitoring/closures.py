"""Fishing inside a closure."""

import copy
from typing import NamedTuple

import numpy as np
import polars as pl
import shapely

from fish_assets.geo.box import wrap_longitude
from fish_assets.monitoring.spells import spells_of
from fish_assets.tracks.closures import Terms
from fish_assets.tracks.fixes import HOUR


class ClosedArea(NamedTuple):
    terms: Terms
    area: shapely.Geometry | None
    """None is everywhere."""


def _share_inside(area: shapely.Geometry, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Of straight lines between (lon, lat) points. An end's longitude may run past 180."""
    shares = np.zeros(len(starts))
    for turn in (-360, 0, 360):
        some = np.flatnonzero(abs(ends[:, 0] + turn) <= 180 if turn else np.ones(len(ends), bool))
        lines = shapely.linestrings(np.stack([starts[some], ends[some]], axis=1) + np.array([turn, 0]))
        shares[some] += shapely.length(shapely.intersection(lines, area)) / shapely.length(lines).clip(1e-12)
    return shares


def _cut_to(area: shapely.Geometry, fixes: pl.DataFrame) -> pl.DataFrame:
    """With `hours` cut to the area. A leg counts only if a fix at one of its ends shows the vessel there."""
    area = copy.copy(area)  # a prepared shape must stay in one thread
    shapely.prepare(area)
    points, fishing = fixes.select("lon", "lat").to_numpy(), fixes["fishing"].to_numpy()
    near = np.flatnonzero(fishing | np.roll(fishing, 1) | np.roll(fishing, -1))
    inside = np.zeros(fixes.height, bool)
    inside[near] = shapely.intersects_xy(area, *points[near].T)
    hours, seen_at, time = np.zeros(fixes.height), points.copy(), fixes["time"].to_physical().to_numpy()
    for step, half, reach in ((-1, "hours_before", "start"), (1, "hours_after", "end")):
        share, own_hours = inside.astype(float), fixes[half].to_numpy()
        crossing = np.flatnonzero(fishing & (own_hours > 0) & (inside != np.roll(inside, -step)))
        leg = points[crossing + step] - points[crossing]
        leg[:, 0] = wrap_longitude(leg[:, 0])
        # The part of the leg that this fix speaks for on this day.
        farthest = abs(fixes[reach].to_physical().to_numpy() - time)[crossing]
        ends = np.array([farthest - own_hours[crossing] * HOUR, farthest]) / abs(time[crossing + step] - time[crossing])
        starts, stops = points[crossing] + ends[..., None] * leg
        share[crossing] = _share_inside(area, starts, stops)
        entering = crossing[~inside[crossing]]
        seen_at[entering] = points[entering + step]
        hours += share * own_hours
    return fixes.with_columns(hours=hours, lon=seen_at[:, 0], lat=seen_at[:, 1], fixes=inside)


def fishing_in(closure: ClosedArea, fixes: pl.DataFrame) -> pl.DataFrame:
    """Spells from a day's `timed` fixes, which have a gear and say whether that was `guessed`."""
    terms, area = closure
    if terms.gears:
        fixes = fixes.filter(pl.col("gear").cast(pl.String).is_in(terms.gears))
    if area is not None:
        fixes = _cut_to(area, fixes)
    rows = fixes.filter("fishing", pl.col("hours") > 0)
    return spells_of(
        rows.with_columns(subject=pl.lit(terms.name), doubt=pl.col("guessed") & bool(terms.gears)), "closure"
    )
