"""Shares and biomass by market grade."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import polars as pl
from scipy.special import ndtr

from fish_assets.weight.schemas import GRADES


def grade_shares(grams: np.ndarray, errors: np.ndarray, ends: Sequence[float]) -> tuple[np.ndarray, np.ndarray]:
    """Of the fish and of their weight. A predicted weight is the mean of a lognormal, whose spread is in `errors`.

    Without that spread, predicted fish would be more alike than real ones, and the outer grades too small.
    """
    spread = errors.clip(1e-9)[:, None]
    above = (np.log(np.divide(ends, grams[:, None])) - 1e-7) / spread
    fish, weight = ndtr(above + spread / 2).mean(axis=0), grams @ ndtr(above - spread / 2) / grams.sum()
    return np.diff(fish, prepend=0, append=1), np.diff(weight, prepend=0, append=1)


def by_grade(standing: pl.DataFrame, weights: pl.DataFrame, ends: Sequence[float]) -> pl.DataFrame:
    """For each sample of the standing stock. A grade holds its lower end."""
    rows, samples = [], weights.drop_nulls("weight_g").partition_by("pen", "species", "date", as_dict=True)
    for sample in standing.drop_nulls("mean_weight_g").iter_rows(named=True) if ends else ():
        fish = samples[sample["pen"], sample["species"], sample["date"]]
        shares = grade_shares(fish["weight_g"].to_numpy(), fish["error"].to_numpy(), ends)
        for (low, high), share, of_weight in zip(pairwise([None, *ends, None]), *shares, strict=True):
            name = (
                f"under {high:g} g"
                if low is None
                else f"{low:g} g and over"
                if high is None
                else f"{low:g} to {high:g} g"
            )
            amounts = {"fish": (sample["head_count"], share), "biomass_kg": (sample["biomass_kg"], of_weight)}
            graded = {
                name: None if whole is None else round(whole * part, 1) for name, (whole, part) in amounts.items()
            }
            rows.append(sample | graded | {"grade": name, "from_g": low, "to_g": high, "share": round(share, 4)})
    return pl.DataFrame(rows, GRADES.dtypes)
