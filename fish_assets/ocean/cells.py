"""Ocean fields as monthly means, and on the cells of the catch."""

from collections.abc import Container, Iterable, Mapping

import numpy as np
import polars as pl

from fish_assets.frames import as_text
from fish_assets.geo.grid import Grid
from fish_assets.geo.regrid import sample_centres
from fish_assets.ocean.schemas import OCEAN_POINTS
from fish_assets.ocean.settings import MONTHLY_FIELDS
from fish_assets.periods import shift

CLIMATOLOGY_YEARS = 10
MAX_YEARS_BACK = 60


def part_of(kind: str, is_typical: pl.Expr) -> pl.Expr:
    """The manifest part of each point: "sst/2015-03", or "sst/typical-03" in a climatology."""
    time = pl.col("time").dt
    label = pl.when(is_typical).then(time.month()).otherwise(time.year() * 100 + time.month())
    return as_text(label, lambda code: f"{kind}/{code // 100 or 'typical'}-{code % 100:02}")


def choose_parts(kinds: Iterable[str], month: str, available: Container[str]) -> list[str]:
    """For each field the month itself, or its typical month, or else that month of earlier years, never later."""
    chosen = []
    for kind in kinds:
        direct = [part for part in (f"{kind}/{month}", f"{kind}/typical-{month[5:]}") if part in available]
        earlier = (f"{kind}/{shift(month, -12 * years)}" for years in range(1, MAX_YEARS_BACK))
        chosen += direct[:1] or [part for part in earlier if part in available][:CLIMATOLOGY_YEARS]
    return chosen


def point_means(points: pl.DataFrame) -> pl.DataFrame:
    """The mean over time at each point. Where files overlap, the later one stands."""
    latest = points.lazy().group_by("time", "lat", "lon").agg(pl.col("value").drop_nulls().last())
    return latest.group_by("lat", "lon").agg(pl.col("value").cast(pl.Float64).mean()).collect(engine="in-memory")


def monthly_mean(month: str, parts: Mapping[str, pl.DataFrame]) -> pl.DataFrame:
    """The mean of each field at each of its points, from the `point_means` of its parts."""
    means = [
        points.lazy().with_columns(field=pl.lit(part.split("/")[0]), climatology=not part.endswith(month))
        for part, points in parts.items()
    ]
    if not means:
        return OCEAN_POINTS.dtypes.to_frame()
    by_point = pl.concat(means).group_by("field", "climatology", "lat", "lon").mean()
    return by_point.with_columns(month=pl.lit(month)).sort("field", "lat", "lon").collect(engine="in-memory")


def on_cells(month: str, points: pl.DataFrame, grid: Grid) -> pl.DataFrame:
    """A row per cell of the grid, with each field at its centre and what stands in for it."""
    lat, lon = grid.points()
    columns = {"month": pl.Series([month] * len(lat)), "lat": pl.Series(lat), "lon": pl.Series(lon)}
    by_field = points.partition_by("field", as_dict=True)
    for kind in MONTHLY_FIELDS:
        values, filled = np.full(len(lat), np.nan), np.full(len(lat), None)
        if (field := by_field.get((kind,))) is not None:
            field_lat, field_lon, field_value = (field[name].to_numpy() for name in ("lat", "lon", "value"))
            values, is_sea_mean = sample_centres(field_lat, field_lon, field_value, grid)
            filled[is_sea_mean] = "sea_mean"
            filled[np.isfinite(values) & field["climatology"][0]] = "climatology"
        columns[kind] = pl.Series(values, nan_to_null=True)
        columns[f"{kind}_filled"] = pl.Series(filled.tolist(), dtype=pl.String)
    return pl.DataFrame(columns)
