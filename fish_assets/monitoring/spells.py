"""Spells: the time that a vessel spent on one thing, joined up over short pauses and across days."""

from typing import Any

import numpy as np
import polars as pl

from fish_assets.monitoring.schemas import SPELLS
from fish_assets.tracks.fixes import HOUR

LONGEST_PAUSE_HOURS = {"closure": 6.0, "unlicensed": 12.0, "frozen": 2.0, "encounter": 0.5}
_SAME_THING = ("vessel_id", "kind", "subject")


def spells_of(rows: pl.DataFrame, kind: str) -> pl.DataFrame:
    """From rows with some of the columns of `SPELLS`. Each stands for one fix, unless it says otherwise."""
    if rows.is_empty():
        return SPELLS.dtypes.to_frame()
    blank: dict[str, Any] = dict.fromkeys(SPELLS.dtypes) | {"fixes": 1, "kind": pl.lit(kind)}
    return joined(
        SPELLS.conform(rows.with_columns(**{name: blank[name] for name in blank if name not in rows.columns}))
    )


def joined(spells: pl.DataFrame) -> pl.DataFrame:
    """A joined spell lies where it was when half of its hours had passed. Its other facts are means."""
    same, hours = pl.col(_SAME_THING), pl.col("hours")
    pause = (pl.col("start").to_physical() - pl.col("end").to_physical().shift()) / HOUR
    longest = pl.col("kind").replace_strict(LONGEST_PAUSE_HOURS, return_dtype=pl.Float64)
    is_new = pl.any_horizontal(same.ne_missing(same.shift())) | (pause > longest)
    rows = spells.filter(hours > 0).sort(*_SAME_THING, "start")
    first = np.flatnonzero(rows.select(is_new).to_series().to_numpy())
    if not len(first):
        return rows
    weights = rows["hours"].to_numpy()
    totals, passed = np.add.reduceat(weights, first), np.cumsum(weights)
    last = np.append(first[1:], rows.height) - 1
    middle = np.searchsorted(passed, passed[last] - totals / 2 - 1e-6).clip(first, last)
    means = {
        name: np.add.reduceat(rows[name].to_numpy() * weights, first) / totals
        for name in ("knots", "km_apart", "crowd", "partners", "doubt")
    }
    return rows[middle].with_columns(
        start=rows["start"][first].dt.truncate("1s"),
        end=rows["end"][last].dt.truncate("1s"),
        hours=totals.round(6),
        fixes=np.add.reduceat(rows["fixes"].to_numpy(), first),
        **{name: pl.Series(values.round(4), nan_to_null=True) for name, values in means.items()},
    )
