"""Ordered bands of a quantity, by exact one-dimensional k-means."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from fish_assets.catch.units import Units
from fish_assets.errors import NotEnoughData
from fish_assets.geo.box import wrap_longitude
from fish_assets.ocean.fields import FIELDS
from fish_assets.words import _, later

CATCH = "catch"
MAX_CUT_PLACES, LEAST_HIGH_RECORDS = 1000, 5
WORDS = {
    "sst": later("SST"),
    "chl": later("chlorophyll"),
    "ssh": later("sea height"),
    "sss": later("salinity"),
    "lat": later("latitude"),
    "lon": later("longitude"),
}
_UNITS = {"sst": "°C", "sss": "", "chl": "mg/m³", "lat": "°", "lon": "°"}


def kmeans_cuts(values: np.ndarray, count: int) -> np.ndarray:
    """The cuts that leave the least variance within `count` bands. No random start, so no other answer.

    >>> kmeans_cuts(np.array([20.0, 21, 25, 26, 30]), 3).tolist()
    [23.0, 28.0]
    """
    ordered = np.sort(values)
    places = np.flatnonzero(np.diff(ordered)) + 1
    if len(places) > MAX_CUT_PLACES:  # evenly by rank and by value, which keeps the sparse tail
        by_value = np.searchsorted(ordered[places], np.linspace(ordered[0], ordered[-1], MAX_CUT_PLACES // 2))
        places = places[np.union1d(by_value, np.arange(0, len(places), 2 * len(places) // MAX_CUT_PLACES))]
    ends = np.array([0, *places, len(ordered)])
    sums = np.append(0, np.cumsum(ordered - ordered.mean()))[ends]
    sizes = ends - ends[:, None]
    explained = np.where(sizes > 0, (sums - sums[:, None]) ** 2 / np.maximum(sizes, 1), -np.inf)
    best, starts = explained[0], []
    for _cut in range(min(count - 1, len(places))):
        totals = best[:, None] + explained
        best = totals.max(axis=0)
        starts.append(totals.argmax(axis=0))
    end, cuts = len(ends) - 1, []
    for start in reversed(starts):
        end = start[end]
        cuts.append((ordered[ends[end] - 1] + ordered[ends[end]]) / 2)
    return np.array(cuts[::-1])


def _catch_cuts(values: np.ndarray, count: int) -> np.ndarray:
    """A few extreme rates, as from very short sets, would be the whole high band, and no rule could speak of it."""
    while True:
        cuts = kmeans_cuts(values, count)
        usual = values[values <= cuts[-1]]
        if len(values) - len(usual) >= min(LEAST_HIGH_RECORDS, len(values) // 20) or len(np.unique(usual)) < count:
            return cuts
        values = usual


def band_names(count: int) -> list[str]:
    middle = ["medium"] if count == 3 else [f"medium_{place}" for place in range(1, count - 1)]
    return ["low", *middle, "high"]


def _wording(band: dict[str, Any]) -> str:
    """As a skipper would read it. The outer bands are open, as they are when a rule is applied."""
    is_lon = band["factor"] == "lon"
    ends = [end for end in (band["above"], band["up_to"]) if end is not None]
    numbers = [f"{wrap_longitude(end) if is_lon else end:.{band['decimals']}f}" for end in ends]
    under, over = (_("west of {}"), _("east of {}")) if is_lon else (_("under {}"), _("over {}"))
    extent = _("{} to {}") if len(ends) == 2 else under if band["above"] is None else over
    unit = band["unit"] if band["unit"] in ("", "°") else f" {_(band['unit'])}"
    return f"{_(WORDS.get(band['factor'], ''))} {extent.format(*numbers)}{unit}".strip()


def worded(bands: pl.DataFrame) -> pl.DataFrame:
    """With each band's `text`, in the language that is being spoken."""
    return bands.with_columns(text=pl.Series(map(_wording, bands.to_dicts()), dtype=pl.String))


def fit_bands(
    records: pl.DataFrame, factors: Sequence[str], count: int = 3, catch_unit: str = str(Units())
) -> pl.DataFrame:
    """A row for each band of each factor, and of `CATCH`. A factor that never varies has none."""
    rows = []
    for factor in (*factors, CATCH):
        values = records[factor].drop_nulls().to_numpy().astype(float)
        if len(np.unique(values)) < (count if factor == CATCH else 2):
            if factor == CATCH:
                raise NotEnoughData(
                    f"The habitat's period and box hold fewer than {count} different values of catch, in {catch_unit}."
                )
            continue
        cuts = _catch_cuts(values, count) if factor == CATCH else kmeans_cuts(values, count)
        band = np.searchsorted(cuts, values)
        unit = ({name: field.unit for name, field in FIELDS.items()} | _UNITS | {CATCH: catch_unit})[factor]
        decimals = max(int(np.ceil(1 - np.log10(min(values.std(), np.diff(cuts).min(initial=np.inf))))), 0)
        for place, name in enumerate(band_names(len(cuts) + 1)):
            in_band, limits = values[band == place], [None, *cuts, None][place : place + 2]
            counts = in_band.min(), in_band.max(), len(in_band)
            rows.append((f"{factor}:{name}", factor, name, *limits, *counts, unit, decimals))
    columns = ["attribute", "factor", "band", "above", "up_to", "least", "greatest", "records", "unit", "decimals"]
    return worded(pl.DataFrame(rows, columns, orient="row", infer_schema_length=None))


def in_bands(records: pl.DataFrame, bands: pl.DataFrame) -> np.ndarray:
    """Records x attributes. A missing value is in no band."""
    limits = bands.select("attribute", "factor", pl.col("above").fill_null(-np.inf), pl.col("up_to").fill_null(np.inf))
    return records.select(
        pl.col(factor).cast(pl.Float64).is_between(above, up_to, "right").fill_null(False).alias(attribute)
        for attribute, factor, above, up_to in limits.iter_rows()
    ).to_numpy()
