"""Ordered bands of a quantity, by exact one-dimensional k-means."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import polars as pl

from fish_assets.catch.units import Units
from fish_assets.errors import NotEnoughData
from fish_assets.geo.box import wrap_longitude
from fish_assets.ocean.fields import FIELDS

CATCH = "catch"
MAX_CUT_PLACES = 1000
WORDS = {
    "sst": "SST",
    "chl": "chlorophyll",
    "ssh": "sea height",
    "sss": "salinity",
    "lat": "latitude",
    "lon": "longitude",
}
_UNITS = {"sst": " °C", "sss": "", "chl": " mg/m³", "lat": "°", "lon": "°"}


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
    for _ in range(min(count - 1, len(places))):
        totals = best[:, None] + explained
        best = totals.max(axis=0)
        starts.append(totals.argmax(axis=0))
    end, cuts = len(ends) - 1, []
    for start in reversed(starts):
        end = start[end]
        cuts.append((ordered[ends[end] - 1] + ordered[ends[end]]) / 2)
    return np.array(cuts[::-1])


def band_names(count: int) -> list[str]:
    middle = ["medium"] if count == 3 else [f"medium_{place}" for place in range(1, count - 1)]
    return ["low", *middle, "high"]


def _wording(quantity: str, cuts: np.ndarray, spread: float, unit: str) -> list[str]:
    """Each band as a skipper would read it. The outer ones are open, as they are when a rule is applied."""
    decimals = max(int(np.ceil(1 - np.log10(min(spread, np.diff(cuts).min(initial=np.inf))))), 0)
    shown = wrap_longitude(cuts) if quantity == "lon" else cuts
    ends = [f"{cut:.{decimals}f}" for cut in shown]
    under, over = ("west of", "east of") if quantity == "lon" else ("under", "over")
    ranges = [f"{under} {ends[0]}", *(f"{low} to {high}" for low, high in pairwise(ends)), f"{over} {ends[-1]}"]
    return [f"{WORDS.get(quantity, '')} {text}{unit}".strip() for text in ranges]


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
        cuts = kmeans_cuts(values, count)
        band = np.searchsorted(cuts, values)
        units = {name: f" {field.unit}" for name, field in FIELDS.items()} | _UNITS | {CATCH: f" {catch_unit}"}
        texts = _wording(factor, cuts, values.std(), units[factor])
        for place, (name, text) in enumerate(zip(band_names(len(cuts) + 1), texts, strict=True)):
            in_band, limits = values[band == place], [None, *cuts, None][place : place + 2]
            rows.append((f"{factor}:{name}", factor, name, *limits, in_band.min(), in_band.max(), len(in_band), text))
    columns = ["attribute", "factor", "band", "above", "up_to", "least", "greatest", "records", "text"]
    return pl.DataFrame(rows, columns, orient="row", infer_schema_length=None)


def in_bands(records: pl.DataFrame, bands: pl.DataFrame) -> np.ndarray:
    """Records x attributes. A missing value is in no band."""
    limits = bands.select("attribute", "factor", pl.col("above").fill_null(-np.inf), pl.col("up_to").fill_null(np.inf))
    return records.select(
        pl.col(factor).cast(pl.Float64).is_between(above, up_to, "right").fill_null(False).alias(attribute)
        for attribute, factor, above, up_to in limits.iter_rows()
    ).to_numpy()
