"""A boat that goes quiet at sea for far longer than it usually does, while the feed runs."""

import numpy as np
import polars as pl

from fish_assets.geo.distance import KM_PER_NAUTICAL_MILE, distances_km
from fish_assets.tracks.fixes import HOUR
from fish_assets.voyages.runs import BREAK_MINUTES

LEAST_HOURS, TIMES_THE_USUAL = 8, 6
USUAL_SHARE = 0.8
"""A boat's usual longest leg is that within which this share of its other time at sea passes."""
MOST_MISSING = 0.25
"""With a larger share of the other boats silent too, the fault is the feed's."""
OPEN_HOURS_JUDGED = 14 * 24


def _gaps(runs: pl.DataFrame) -> pl.DataFrame:
    """The time after each run at sea, up to the next. After the last, it lasts while the boats of its day go on."""
    rows = runs.sort("vessel_id", "start")
    is_open, final = (
        pl.col("vessel_id").ne_missing(pl.col("vessel_id").shift(-1)),
        pl.col("end").max().over("vessel_id"),
    )
    rows = rows.with_columns(is_open=is_open, final=final)
    days = rows.unique(["date", "vessel_id"]).group_by("date").agg(peers_end=pl.col("final").quantile(0.5, "higher"))
    following = {name: pl.when(~pl.col("is_open")).then(pl.col(f"start_{name}").shift(-1)) for name in ("lat", "lon")}
    rows = rows.join(days, "date", maintain_order="left").select(
        *("vessel_id", "gear", "in_port", "is_open"),
        run_start=pl.col("start").to_physical(),
        start=pl.col("end").to_physical(),
        end=pl.when("is_open")
        .then(pl.max_horizontal("peers_end", "end"))
        .otherwise(pl.col("start").shift(-1))
        .to_physical(),
        lat="end_lat",
        lon="end_lon",
        end_lat=following["lat"],
        end_lon=following["lon"],
    )
    return rows.with_columns(hours=(pl.col("end") - pl.col("start")) / HOUR)


def _usual_hours(gaps: pl.DataFrame) -> np.ndarray:
    """For each gap, its boat's usual longest leg. Neither the boat's longest gap nor any over a day teaches that."""
    hours, sailed = pl.col("hours"), (pl.col("start") - pl.col("run_start")) / HOUR
    teaches = ~pl.col("is_open") & (hours < hours.max()) & (hours < 24)
    legs = hours.filter(teaches).sort()
    is_beyond = sailed.sum() + legs.cum_sum() >= USUAL_SHARE * (sailed.sum() + legs.sum())
    is_steady = sailed.sum() >= USUAL_SHARE * (sailed.sum() + legs.sum())
    usual = gaps.group_by("vessel_id").agg(usual=pl.when(~is_steady).then(legs.filter(is_beyond).first()))
    own = gaps.join(usual, "vessel_id", maintain_order="left")["usual"].fill_null(BREAK_MINUTES / 60).to_numpy()
    # A boat that has hardly been seen is taken to report as most boats do.
    return np.maximum(own, np.median(usual["usual"].fill_null(0).to_numpy()))


def _covering(first: np.ndarray, end: np.ndarray, hours: int) -> np.ndarray:
    """For each hour, how many of these spans cover it."""
    return np.cumsum(np.bincount(first, minlength=hours + 1) - np.bincount(end, minlength=hours + 1))[:hours]


def find_silences(runs: pl.DataFrame) -> pl.DataFrame:
    """From the `reporting_runs` of all days. One that `is_open` had not ended when the data did."""
    everything = _gaps(runs)
    gaps = everything.with_row_index("row").remove("in_port")
    if gaps.is_empty():
        return gaps.with_columns(usual_hours=0.0, miles=0.0)
    gaps = gaps.with_columns(usual_hours=_usual_hours(gaps))
    gaps = gaps.with_columns(least=(TIMES_THE_USUAL * pl.col("usual_hours")).clip(LEAST_HOURS))
    long = gaps.filter(pl.col("hours") >= pl.col("least"))

    origin = everything["run_start"].to_numpy().min()
    heard, quiet, back = ((everything[name].to_numpy() - origin) // HOUR for name in ("run_start", "start", "end"))
    is_ordinary = ~everything["is_open"].to_numpy() & (everything["hours"].to_numpy() < LEAST_HOURS)
    is_ordinary[gaps.filter(~pl.col("is_open"), pl.col("hours") < pl.col("least"))["row"]] = True
    first, end = quiet[long["row"]], back[long["row"]]
    end = np.where(long["is_open"], np.minimum(end, first + OPEN_HOURS_JUDGED), end)
    followed = _covering(heard, np.where(is_ordinary, back, quiet + 1), back.max() + 1)
    others_missing = _covering(first, end, len(followed)) - 1
    is_running = (followed > 0) & (others_missing <= np.maximum(MOST_MISSING * (followed + others_missing), 1))
    ran = np.append(0, np.cumsum(is_running))
    silences = long.filter(pl.Series(ran[end] - ran[first]) >= pl.col("least"))
    km = distances_km(*(silences[name].to_numpy(writable=True) for name in ("lat", "lon", "end_lat", "end_lon")))
    return silences.with_columns(miles=pl.Series(km / KM_PER_NAUTICAL_MILE, nan_to_null=True))


def without_port_calls(silences: pl.DataFrame, voyages: pl.DataFrame) -> pl.DataFrame:
    """A crew may switch the transponder off on arrival, before any fix shows the boat lying in port."""
    seen = voyages.filter("end_seen")
    arrivals = seen.select(pl.col("vessel_id").cast(pl.String), start=pl.col("arrival").to_physical())
    return silences.join(arrivals, ["vessel_id", "start"], "anti", maintain_order="left")
