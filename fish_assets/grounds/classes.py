"""The classes of catch rates within a month."""

import numpy as np
import polars as pl

from fish_assets.grounds.schemas import CLASSES

CUT_PERCENTILES = (33.3, 66.7)
MIN_CELLS = 3


def classify_month(rates: pl.DataFrame, keep_zeros: bool = True) -> pl.DataFrame:
    """One month's cells with their `rank` and `class`. Empty if there are too few cells to cut in three.

    Equal rates share a class, and a rate on a cut goes to the class below.

    >>> classify_month(pl.DataFrame({"cpue": [9.0, 1.0, 4.0]}))["class"].to_list()
    ['high', 'low', 'medium']
    """
    cpue = rates["cpue"].to_numpy()
    cells = rates.filter(cpue >= 0 if keep_zeros else cpue > 0)
    if cells.height < MIN_CELLS:
        return cells.with_columns(pl.lit(np.nan).alias("rank"), pl.lit("").alias("class")).clear()
    cpue = cells["cpue"].to_numpy()
    classes = pl.Series("class", CLASSES).gather(np.searchsorted(np.percentile(cpue, CUT_PERCENTILES), cpue))
    return cells.hstack([pl.Series("rank", (cells["cpue"].rank().to_numpy() - 0.5) / cells.height), classes])


def class_balance(classed: pl.DataFrame) -> dict[str, float]:
    """The cells in each class, and `class_imbalance`: the share of cells by which ties make the classes uneven."""
    counts = np.bincount(class_index(classed["class"]), minlength=len(CLASSES))
    # Without ties, the classes differ by two cells at most.
    imbalance = max(int(np.ptp(counts)) - 2, 0) / classed.height
    return {"class_imbalance": imbalance, **dict(zip(CLASSES, counts, strict=True))}


def class_index(names: pl.Series) -> np.ndarray:
    """0, 1 and 2 for low, medium and high."""
    return names.cast(pl.Enum(CLASSES)).to_physical().to_numpy().astype(int)
