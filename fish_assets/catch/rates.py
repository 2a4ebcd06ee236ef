"""Catch per unit of effort."""

import polars as pl

from fish_assets.catch.schemas import CELL_MONTH
from fish_assets.geo.box import Box


def catch_rates(catch: pl.DataFrame, species: str, box: Box) -> pl.DataFrame:
    """Fish per 1,000 hooks in each fished cell and month of the box. Uncounted hooks stay out of the rate.

    >>> cell = {"month": "2020-01", "lat": -12.5, "lon": 172.5, "species": "ALB"}
    >>> catch = pl.DataFrame(cell | {"catch_n": 30, "hooks_counted": 2000})
    >>> catch_rates(catch, "ALB", Box(west=170, east=180, south=-20, north=0))["cpue"].item()
    15.0
    """
    fish = pl.col("catch_n")
    share = fish / fish.sum().over(CELL_MONTH)
    return (
        catch.lazy()
        .filter(box.holds(pl.col("lat"), pl.col("lon")))
        .with_columns(cpue=1000 * fish / pl.col("hooks_counted"), share=share.fill_nan(0))
        .filter(species=species)
        .drop("species", "hooks_counted")
        .collect()
    )
