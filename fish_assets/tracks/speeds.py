"""The unit of each vessel's reported speed, checked against its positions."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from fish_assets.frames import factorize
from fish_assets.tables.reading import Reading

KNOTS_PER = {"kn": 1.0, "km/h": 1 / 1.852, "m/s": 3.6 / 1.852, "tenths of a knot": 0.1, "hundredths of a knot": 0.01}
MIN_LEGS, AGREEING_SHARE, TOLERANCE = 3, 0.7, 0.1
_LEAST_KN, _LEAST_KM, _MOST_HOURS = 2, 0.3, 6.5
_STEADY_SHARE, _STEADY_DEGREES = 0.15, 20
_LEAST_SECONDS = 120


def _ratios(fixes: pl.DataFrame) -> pl.DataFrame:
    """Knots made good over the reported speed, on the legs where a vessel held its speed and its course."""
    from fish_assets.geo.distance import KM_PER_NAUTICAL_MILE, distances_km
    from fish_assets.tracks.fixes import HOUR, vessel_and_time

    fixes = fixes.drop_nulls(["vessel_id", "time", "lat", "lon", "speed_kn"]).filter(pl.col("speed_kn") > 0)
    # One fix in every few minutes, since a leg of seconds is mostly the error of its positions.
    rows = np.unique(vessel_and_time(fixes) // (_LEAST_SECONDS * 1000), return_index=True)[1]
    fixes = fixes.select("vessel_id", "time", "lat", "lon", "speed_kn", "course_deg")[rows]
    lat, lon, speed, course = (fixes[name].cast(float).to_numpy(writable=True) for name in fixes.columns[2:])
    km = distances_km(lat[:-1], lon[:-1], lat[1:], lon[1:])
    hours = np.diff(fixes["time"].dt.epoch("ms").to_numpy()) / HOUR
    knots, reported = km / KM_PER_NAUTICAL_MILE / np.where(hours > 0, hours, np.nan), (speed[1:] + speed[:-1]) / 2
    is_steady = (abs(np.diff(speed)) <= _STEADY_SHARE * reported) & ~(
        abs((np.diff(course) + 180) % 360 - 180) > _STEADY_DEGREES
    )
    is_sound = (
        (np.diff(factorize(fixes["vessel_id"])[1]) == 0)
        & (hours <= _MOST_HOURS)
        & (km >= _LEAST_KM)
        & (knots >= _LEAST_KN)
    )
    legs = np.flatnonzero(is_steady & is_sound)
    return pl.DataFrame({"vessel_id": fixes["vessel_id"].gather(legs), "ratio": knots[legs] / reported[legs]})


def agrees_with_positions(fixes: pl.DataFrame) -> bool:
    """Whether most steady legs closely match the reported speed, in any one unit."""
    ratios = _ratios(fixes)["ratio"]
    agreeing = max(((ratios / knots - 1).abs() <= TOLERANCE / 2).sum() for knots in KNOTS_PER.values())
    return agreeing >= max(MIN_LEGS, len(ratios) / 2)


@dataclass
class SpeedUnits:
    """What a file's batches have shown so far."""

    reading: Reading
    by_vessel: dict[str, str] = field(default_factory=dict)

    def in_knots(self, fixes: pl.DataFrame) -> pl.DataFrame:
        """A vessel whose legs show no unit takes that of nearly all the others, if they agree."""
        legs = _ratios(fixes.remove(pl.col("vessel_id").is_in(list(self.by_vessel)))).group_by("vessel_id")
        agreeing = {unit: ((pl.col("ratio") / knots - 1).abs() <= TOLERANCE).sum() for unit, knots in KNOTS_PER.items()}
        counts = legs.agg(**agreeing, legs=pl.len())
        for unit in KNOTS_PER:
            shown = counts.filter(pl.col(unit) >= MIN_LEGS, pl.col(unit) >= AGREEING_SHARE * pl.col("legs"))
            self.by_vessel |= dict.fromkeys(shown["vessel_id"], unit)
        vessels = Counter(self.by_vessel.values())
        if not vessels.keys() - {"kn"}:
            return fixes
        [(usual, count)] = vessels.most_common(1)
        default = KNOTS_PER[usual] if count >= AGREEING_SHARE * vessels.total() else 1.0
        for unit in vessels.keys() - {"kn"}:
            self.reading.note(f"by their positions, some or all vessels report speed in {unit}; it is converted")
        factors = {vessel: KNOTS_PER[unit] for vessel, unit in self.by_vessel.items()}
        factor = pl.col("vessel_id").cast(pl.String).replace_strict(factors, default=default, return_dtype=pl.Float64)
        return fixes.with_columns(pl.col("speed_kn") * factor)
