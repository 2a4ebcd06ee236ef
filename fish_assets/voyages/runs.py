"""A day's reporting, vessel by vessel, in few rows: what voyages, monthly totals and silences are made from."""

import numpy as np
import polars as pl

from fish_assets.frames import summed_hours
from fish_assets.tracks.fixes import HOUR, during, track_of
from fish_assets.tracks.schemas import UTC_TIME
from fish_assets.voyages.hours import half_legs, longest_of

BREAK_MINUTES = 45


def timed(fixes: pl.DataFrame, bounds: tuple[int, int]) -> pl.DataFrame:
    """With the time between `bounds` that each fix speaks for: `start`, `end`, and `hours` before and after it."""
    track = track_of(fixes)
    before, after = half_legs(track, longest_of(fixes))
    start, middle, end = (np.clip(track.time + offset, *bounds) for offset in (-before, 0, after))
    return fixes.with_columns(
        start=pl.Series(start).cast(pl.Int64).cast(UTC_TIME),
        end=pl.Series(end).cast(pl.Int64).cast(UTC_TIME),
        hours_before=(middle - start) / HOUR,
        hours_after=(end - middle) / HOUR,
        hours=(end - start) / HOUR,
    )


def reporting_runs(fixes: pl.DataFrame, bounds: tuple[int, int]) -> pl.DataFrame:
    """A row for each run of the day's fixes, in port or at sea, without a leg of over BREAK_MINUTES."""
    hours = np.add(*half_legs(track_of(fixes), longest_of(fixes))) / HOUR
    rows = fixes.with_columns(fishing_hours=pl.col("fishing") * pl.Series(hours)).filter(during(bounds))
    state = pl.col("vessel_id", "in_port").to_physical()
    is_new = pl.any_horizontal(state.ne_missing(state.shift())) | (
        pl.col("time").diff().dt.total_minutes() > BREAK_MINUTES
    )
    first = np.flatnonzero(rows.select(is_new).to_series().to_numpy())
    last = np.append(first, rows.height)[1:] - 1
    starts = rows[first].select(
        pl.col("vessel_id", "gear").cast(pl.String), "in_port", start="time", start_lat="lat", start_lon="lon"
    )
    return starts.hstack(rows[last].select(end="time", end_lat="lat", end_lon="lon")).with_columns(
        fishing_hours=np.add.reduceat(rows["fishing_hours"].to_numpy(), first).round(6)
    )


def with_fishing_hours(voyages: pl.DataFrame, runs: pl.DataFrame) -> pl.DataFrame:
    trips = voyages.select("voyage_id", "departure", "arrival", pl.col("vessel_id").cast(pl.String)).sort("departure")
    fished = runs.filter(pl.col("fishing_hours") > 0).select("vessel_id", "start", "fishing_hours").sort("start")
    during_them = fished.join_asof(trips, left_on="start", right_on="departure", by="vessel_id", check_sortedness=False)
    hours = (
        during_them.filter(pl.col("start") <= pl.col("arrival"))
        .group_by("voyage_id")
        .agg(summed_hours("fishing_hours"))
    )
    return voyages.join(hours, "voyage_id", "left", maintain_order="left").with_columns(
        pl.col("fishing_hours").fill_null(0)
    )


def vessel_days(cell_hours: pl.DataFrame, runs: pl.DataFrame) -> pl.DataFrame:
    """A day's row for each vessel and gear: its fishing hours, and whether it had a fix at sea."""
    at_sea = runs.remove("in_port")["vessel_id"].unique().implode()
    by_vessel = cell_hours.group_by(pl.col("vessel_id", "gear").cast(pl.String)).agg(
        pl.col("fishing_hours").sum().round(6)
    )
    return by_vessel.with_columns(at_sea=pl.col("vessel_id").is_in(at_sea)).sort("vessel_id", "gear")
