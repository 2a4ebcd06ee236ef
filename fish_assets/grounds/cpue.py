"""Catch rates, and their classes within a month."""

import numpy as np
import pandas as pd
import polars as pl

from fish_assets.geo.box import Box
from fish_assets.grounds.schemas import CELL_MONTH, CLASSES

CUT_PERCENTILES = (33.3, 66.7)
MIN_CELLS = 3


def catch_rates(catch: pd.DataFrame, species: str, box: Box) -> pd.DataFrame:
    """Fish per 1,000 hooks in each fished cell and month of the box. Uncounted hooks stay out of the rate."""
    fish = pl.col("catch_n")
    share = fish / fish.sum().over(CELL_MONTH)
    return (
        pl.from_pandas(catch)
        .lazy()
        .filter(box.holds(pl.col("lat"), pl.col("lon")))
        .with_columns(cpue=1000 * fish / pl.col("hooks_counted"), share=share.fill_nan(0))
        .filter(species=species)
        .drop("species", "hooks_counted")
        .collect()
        .to_pandas()
    )


def classify_month(rates: pd.DataFrame, keep_zeros: bool = True) -> pd.DataFrame:
    """One month's cells with their `rank` and `class`. Empty if there are too few cells to cut in three.

    Equal rates share a class, and a rate on a cut goes to the class below.
    """
    cells = rates[rates["cpue"] >= 0 if keep_zeros else rates["cpue"] > 0]
    if len(cells) < MIN_CELLS:
        return cells[:0].assign(rank=np.nan, **{"class": ""})
    cpue = cells["cpue"]
    index = np.searchsorted(np.percentile(cpue, CUT_PERCENTILES), cpue, side="left")
    return cells.assign(rank=(cpue.rank() - 0.5) / len(cells), **{"class": np.take(CLASSES, index)})


def class_index(names: pd.Series) -> np.ndarray:
    """0, 1 and 2 for low, medium and high."""
    return pd.Index(CLASSES).get_indexer(names)
