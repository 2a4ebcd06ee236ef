"""Which cells and months are a habitat's records, and in which months rules are found and checked."""

import polars as pl

from fish_assets.errors import NotEnoughData
from fish_assets.geo.box import Box
from fish_assets.habitat.bands import CATCH
from fish_assets.periods import shift

CHECKED_PERCENT = 25


def with_target(samples: pl.DataFrame, target: str, keep_zeros: bool, box: Box) -> pl.DataFrame:
    """With the target as `CATCH`, and longitudes that run on through 180, so that they can be cut into bands."""
    is_record = pl.col(target) >= 0 if keep_zeros else pl.col(target) > 0
    return samples.with_columns(box.unwrap(pl.col("lon")), pl.when(is_record).then(target).alias(CATCH))


def finding_and_checking(
    published: list[str], start: str, end: str | None, check_from: str | None, check_to: str | None
) -> tuple[list[str], list[str]]:
    """The months in which rules are found, and the later ones on which they are checked: by default, a quarter.

    >>> finding_and_checking(["2020-01", "2020-02", "2020-03", "2020-04"], "2020-01", None, None, None)
    (['2020-01', '2020-02', '2020-03'], ['2020-04'])
    """
    months = [month for month in published if start <= month <= (check_to or month)]
    if not end and check_from:
        end = shift(check_from, -1)
    elif not end and months:
        end = months[-1 - len(months) * CHECKED_PERCENT // 100]
    if not end or not (finding := [month for month in months if month <= end]):
        raise NotEnoughData(
            f"The catch runs from {published[0]} to {published[-1]}, which misses the habitat's period."
        )
    return finding, [month for month in months if month >= (check_from or shift(end, 1))]
