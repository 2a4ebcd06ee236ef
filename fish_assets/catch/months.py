"""Which months of catch can be used: not one that a mistyped date made up, and not one that has just begun."""

from itertools import pairwise

import numpy as np
import polars as pl

from fish_assets.catch.schemas import ANY_SPECIES
from fish_assets.errors import UserError
from fish_assets.periods import shift, steps_between
from fish_assets.tables.reading import FILE, ROW, Reading

STRAY_GAP_MONTHS = 12
MAX_STRAY_SHARE = 0.1
MIN_SHARE_OF_USUAL_EFFORT = 0.2
MIN_SHARE_OF_USUAL_DAYS = 0.6
MIN_EARLIER_MONTHS = 3


def by_month(sets: pl.DataFrame) -> pl.DataFrame:
    """Each month's `effort`, `records` and `last_day`, and whether it is `published`."""
    is_effort = pl.col("species") == ANY_SPECIES
    by_species = sets.filter(shared_effort=0).group_by("month", "species")
    species = by_species.agg(pl.col("effort").sum(), pl.col("day").max(), pl.col("published").any(), records=pl.len())
    amounts = pl.col("effort", "records")
    totals = amounts.filter(is_effort).sum() + amounts.filter(~is_effort).max().fill_null(0)
    return species.group_by("month").agg(totals, pl.col("published").any(), last_day=pl.col("day").max()).sort("month")


def without_strays(sets: pl.DataFrame, reading: Reading) -> pl.DataFrame:
    """The others are rejected, each with its file and row."""
    is_stray = pl.col("month").is_in(stray_months(by_month(sets)))
    reason = pl.format("a stray date: {} is a year or more from all other catch", "month")
    if (stray := sets.filter(is_stray)).height:
        places = stray.select(pl.col("table").alias(FILE), pl.col("row").alias(ROW), reason=reason)
        reading.reject("", places := places.unique(maintain_order=True))
        reading.accepted -= places.height
    return sets.remove(is_stray)


def stray_months(months: pl.DataFrame) -> list[str]:
    """A few records that lie a year or more before or after all the rest."""
    names, records = months["month"].to_list(), months["records"].to_numpy()
    gaps = [steps_between(first, second) >= STRAY_GAP_MONTHS for first, second in pairwise(names)]
    clusters = np.split(np.arange(len(names)), np.flatnonzero(gaps) + 1)

    def is_stray(places: np.ndarray) -> bool:
        others = np.delete(records, places)
        held = records[places].sum()
        is_few = held <= MAX_STRAY_SHARE * others.sum() and held <= max(len(places), np.median(others) / 2)
        return is_few and not months["published"].gather(places).any()

    stray: list[int] = []
    for end in (-1, 0):
        while len(clusters) > 1 and is_stray(clusters[end]):
            stray += clusters.pop(end).tolist()
    return [names[place] for place in sorted(stray)]


def without_unfinished(sets: pl.DataFrame, this_month: str, reading: Reading) -> pl.DataFrame:
    """The sets of the months that are over and fully reported. Each other month gets a note."""
    unfinished = unfinished_months(by_month(sets), this_month)
    for month in unfinished:
        reading.note(f"{month} is unfinished, and is left out until more of it arrives")
    if (finished := sets.remove(pl.col("month").is_in(unfinished))).is_empty():
        raise UserError(f"The catch holds only {this_month}, which is not over yet.")
    return finished


def unfinished_months(months: pl.DataFrame, this_month: str | None) -> list[str]:
    """The newest months, for as long as they are still running or hold a small part of the usual fishing."""
    unfinished: list[str] = []
    while months.height and _is_unfinished(months, this_month):
        unfinished.insert(0, months["month"][-1])
        months = months.head(-1)
    return unfinished


def _is_unfinished(months: pl.DataFrame, this_month: str | None) -> bool:
    newest, earlier = months.row(-1, named=True), months.head(-1).tail(12)
    if this_month and newest["month"] >= this_month:
        return True
    if newest["published"] or earlier.height < MIN_EARLIER_MONTHS:
        return False
    # A season may end this thinly every year.
    year_before = months.filter(month=shift(newest["month"], -12))
    usual = pl.concat(
        [earlier.select(pl.col("effort", "last_day").median()), year_before], how="diagonal_relaxed"
    ).min()
    if newest["effort"] < MIN_SHARE_OF_USUAL_EFFORT * usual["effort"].item():
        return True
    return (newest["last_day"] or 31) < MIN_SHARE_OF_USUAL_DAYS * (usual["last_day"].item() or 0)
