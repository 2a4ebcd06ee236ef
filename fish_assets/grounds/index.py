"""A yearly index of abundance: catch rates with the effects of place, season, fleet and vessel taken out."""

from itertools import islice

import numpy as np
import polars as pl

from fish_assets.catch.sets import WHO
from fish_assets.catch.units import Units

TWEEDIE_POWER = 1.5
"""Between Poisson and gamma, as is usual for catch rates, which are skewed and often 0."""
RESAMPLES, _MOST_ROUNDS, _TOLERANCE = 60, 200, 1e-4


def _codes(rows: pl.DataFrame, *columns: str | pl.Expr) -> np.ndarray:
    return rows.select(pl.struct(columns).rank("dense") - 1).to_series().to_numpy().astype(np.intp)


def _links_all(years: np.ndarray, fishers: np.ndarray) -> bool:
    """If no boat fished both before and after some year, the boats' effects would take up the change between them."""
    from scipy import sparse

    fished = sparse.csr_array((np.ones(len(years)), (years, fishers)))
    return sparse.csgraph.connected_components(fished @ fished.T)[0] == 1


def fit_effects(
    rates: np.ndarray, weights: np.ndarray, factors: list[np.ndarray], start: list[np.ndarray] | None = None
) -> list[np.ndarray]:
    """A Tweedie GLM with a log link, as a multiplier for each level of each factor. They are solved for in turn."""
    effects = [effect.copy() for effect in start] if start else [np.ones(codes.max() + 1) for codes in factors]
    mean = np.prod([effect[codes] for effect, codes in zip(effects, factors, strict=True)], axis=0)
    for _ in range(_MOST_ROUNDS):
        before = effects[0] / effects[0].mean()
        for effect, codes in reversed(list(zip(effects, factors, strict=True))):
            trust = weights * mean.clip(1e-30) ** (1 - TWEEDIE_POWER)
            seen, expected = (np.bincount(codes, trust * terms, len(effect)) for terms in (rates, mean))
            # A level that never caught anything stays just above 0, so that it can come back in a resample.
            change = np.divide(seen, expected, out=np.ones(len(effect)), where=expected > 0).clip(0.1)
            change = np.maximum(change, 1e-9 / effect)
            effect *= change
            mean = mean * change[codes]
        if np.abs(effects[0] / effects[0].mean() - before).max() < _TOLERANCE:
            break
    return effects


def yearly_index(rows: pl.DataFrame, units: Units, seed: int = 0) -> pl.DataFrame:
    """`rows` are one species' catch and effort by cell, month, fleet and vessel.

    `index` and `nominal` each average 1 over the years. The 95% interval resamples whole cells.
    """
    caught, effort = map(pl.col, units.columns)
    rows = rows.filter(effort > 0, caught.is_not_null()).with_columns(year=pl.col("month").str.head(4).cast(int))
    years = rows.group_by("year").agg(cpue=units.per * caught.sum() / effort.sum(), months=pl.col("month").n_unique())
    if not years["cpue"].sum():
        return years.clear().with_columns(**dict.fromkeys(("nominal", "index", "low", "high"), 0.0))
    # Each cell and month counts alike, so that the index follows the area, and not where the fleet chose to be.
    weights = rows.select(effort / effort.sum().over("month", "lat", "lon")).to_series().to_numpy()
    rates = rows.select(caught / effort / (caught.sum() / effort.sum())).to_series().to_numpy()
    quarter = (pl.col("month").str.tail(2).cast(int) - 1) // 3
    factors = [_codes(rows, "year"), _codes(rows, "lat", "lon", quarter)]
    fishers = (_codes(rows, *columns) for columns in (WHO, ["fleet"]))
    factors += list(islice((codes for codes in fishers if codes.any() and _links_all(factors[0], codes)), 1))
    effects = fit_effects(rates, weights, factors)
    index = effects[0] / effects[0].mean()

    cell, random, resampled = _codes(rows, "lat", "lon"), np.random.default_rng(seed), []
    for _ in range(RESAMPLES):
        again = fit_effects(rates, weights * random.exponential(size=cell.max() + 1)[cell], factors, effects)[0]
        resampled.append(np.log(again / again.mean()))
    margin = np.exp(1.96 * np.std(resampled, axis=0)) if cell.any() else np.full(len(index), np.nan)
    table = years.sort("year").with_columns(
        nominal=pl.col("cpue") / pl.col("cpue").mean(), index=index, low=index / margin, high=index * margin
    )
    return table.fill_nan(None)
