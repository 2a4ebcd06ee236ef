"""When each pen reaches harvest weight, and its weight and biomass on the way."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl

from fish_assets.weight.counts import HeadCounts
from fish_assets.weight.growth import Farm, Trend, best_curve, weighings_of
from fish_assets.weight.schemas import GROWTH, HARVEST
from fish_assets.weight.served import Z
from fish_assets.weight.stock import with_biomass

MOST_DAYS, DAYS_WITHOUT_A_TARGET, STEP_DAYS = 1095, 182, 7


class Outlook(NamedTuple):
    harvest: pl.DataFrame
    growth: pl.DataFrame
    tests: pl.DataFrame


def _path(trend: Trend, sample: dict[str, Any], widening: float) -> pl.DataFrame:
    """Day by day from the last sample. The interval holds that sample's own, and so the error of the weight model."""
    days = np.datetime64(sample["date"]) + np.arange(MOST_DAYS + 1)
    low, weight, high = (trend.weights(days.astype(float), end * Z * widening).clip(1e-3) for end in (-1, 0, 1))
    own = np.log((sample["mean_high_g"] or sample["mean_weight_g"]) / sample["mean_weight_g"])
    low, high = (weight * np.exp(side * np.hypot(np.log(end / weight), own)) for side, end in ((-1, low), (1, high)))
    return pl.DataFrame({"date": days.astype(str), "mean_weight_g": weight, "mean_low_g": low, "mean_high_g": high})


def _widening(tests: pl.DataFrame) -> float:
    """By how much the backtest's intervals were too narrow."""
    predicted = pl.col("predicted_weight_g")
    off = ((pl.col("weight_g") - predicted) / (pl.col("weight_high_g") - predicted) * Z) ** 2
    return max(tests.filter(model="auto").select(off.mean().sqrt()).item() or 1, 1)


def look_ahead(samples: pl.DataFrame, standing: pl.DataFrame, counts: HeadCounts, harvest_g: float | None) -> Outlook:
    """From all `samples`, for the pens of the `standing` stock. A pen with no growth to go by has no date."""
    farm, harvests, paths = Farm(weighings_of(samples)), [], [GROWTH.dtypes.to_frame()]
    tests, newest = farm.backtest(Z), {(pen.pen, pen.species): pen for pen in farm.pens}
    for sample in standing.drop_nulls(["date", "mean_weight_g"]).iter_rows(named=True):
        pen, curve = newest[sample["pen"], sample["species"]], best_curve(tests, sample["species"])
        known = None if sample["head_count"] is None else (sample["date"], sample["head_count"])
        row: dict[str, Any] = sample | {"harvest_weight_g": harvest_g, "weighings": len(pen.days), "head_count": None}
        if trend := farm.trend(pen, len(pen.days), curve):
            path, last = _path(trend, sample, _widening(tests)), DAYS_WITHOUT_A_TARGET
            for name, column in {"": "mean_weight_g", "_low": "mean_high_g", "_high": "mean_low_g"}.items():
                reached = (path[column] >= (harvest_g or np.inf)).arg_true()
                row[f"harvest_date{name}"] = path["date"][reached[0]] if len(reached) else None
                last = max(reached[0], STEP_DAYS) + STEP_DAYS - 1 if len(reached) and not name else last
            path = path.head(last + 1).gather_every(STEP_DAYS)
            heads = [known and counts.on(pen.pen, day, known) for day in path["date"]]
            labels = {name: pl.lit(sample[name], pl.String) for name in ("pen", "species")}
            paths.append(
                GROWTH.conform(with_biomass(path.with_columns(**labels, head_count=pl.Series(heads, dtype=pl.Float64))))
            )
            row["curve"] = str(curve)
        elif harvest_g and sample["mean_weight_g"] >= harvest_g:
            row["harvest_date"] = sample["date"]
        if known and harvest_g and (day := row.get("harvest_date")):
            row["head_count"] = counts.on(pen.pen, day, known)
            row["harvest_biomass_kg"] = row["head_count"] * max(harvest_g, sample["mean_weight_g"]) / 1000
        harvests.append(row)
    dates = pl.col("made", "day").round().cast(pl.Int32).cast(pl.Date).cast(pl.String)
    tests = tests.with_columns(dates).rename({"made": "from_date", "day": "date"})
    tables = pl.DataFrame(harvests, HARVEST.dtypes), pl.concat(paths), tests
    return Outlook(*(table.with_columns(pl.selectors.float().round(1)) for table in tables))
