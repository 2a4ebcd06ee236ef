"""Catch per unit of effort."""

from collections.abc import Sequence

import polars as pl

from fish_assets.catch.schemas import CELL_MONTH
from fish_assets.catch.units import Units
from fish_assets.geo.box import Box


def catch_rates(catch: pl.DataFrame, species: Sequence[str], box: Box, units: Units) -> pl.DataFrame:
    """In each fished cell and month of the box. Effort whose catch is not known stays out of the rate.

    >>> cell = {"month": "2020-01", "lat": -12.5, "lon": 172.5, "species": "ALB"}
    >>> catch = pl.DataFrame(cell | {"catch_n": 30, "effort_counted": 2000, "vessels_counted": 3})
    >>> catch_rates(catch, ["ALB"], Box(west=170, east=180, south=-20, north=0), Units())["cpue"].item()
    15.0
    """
    caught, effort = map(pl.col, units.columns)
    share = caught / caught.sum().over(CELL_MONTH)
    return (
        catch.lazy()
        .filter(box.holds(pl.col("lat"), pl.col("lon")))
        .with_columns(cpue=pl.when(effort > 0).then(units.per * caught / effort), share=share.fill_nan(0))
        .with_columns(vessels=units.vessels)
        .filter(pl.col("species").is_in(species))
        .collect(engine="in-memory")
    )
