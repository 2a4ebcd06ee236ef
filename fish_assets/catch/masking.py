"""Which cells and months of catch may be shown. What a commission published is public already."""

from dataclasses import dataclass
from typing import Self

import polars as pl

from fish_assets.catch.schemas import CELL_MONTH
from fish_assets.sharing import Masking

PLACE = ("lat", "lon")


@dataclass(frozen=True)
class CatchMask:
    masking: Masking
    fished: pl.DataFrame
    """Each fished cell and month, and whether it is `shown`."""

    @classmethod
    def of(cls, catch: pl.DataFrame, min_vessels: int) -> Self:
        """`catch` has a row for each cell and month, with `effort`, `vessels` and `published`."""
        fewest = pl.col("vessels").min().over(CELL_MONTH)  # of the species, whose rates may come from different boats
        fished = catch.drop_nulls("effort").with_columns(fewest).unique(CELL_MONTH, maintain_order=True)
        masking = Masking.of(fished.remove("published"), min_vessels)
        shown = masking.allows("vessels") | pl.col("published")
        return cls(masking, fished.select(*CELL_MONTH, "effort", "published", shown=shown))

    @property
    def label(self) -> str:
        return "published" if self.fished["published"].all() else self.masking.label

    @property
    def hidden(self) -> pl.DataFrame:
        return self.fished.remove("shown").select(CELL_MONTH)

    def observations(self, rows: pl.DataFrame) -> pl.DataFrame:
        return rows.join(self.hidden, CELL_MONTH, "anti", maintain_order="left")

    def totals(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Those of enough `vessels`."""
        return rows.filter(self.masking.allows("vessels") | pl.col("published"))

    def tests(self, predictions: pl.DataFrame) -> pl.DataFrame:
        """A baseline repeats an earlier month, so in a cell with hidden months only `auto`'s classes stay."""
        near_hidden = self.hidden.select(PLACE).unique().with_columns(is_near=True)
        rows = self.observations(predictions).join(near_hidden, PLACE, "left", maintain_order="left")
        is_safe = pl.col("is_near").is_null()
        kept = rows.filter(is_safe | (pl.col("model") == "auto"))
        return kept.with_columns(pl.when(is_safe).then(pl.col("expected_cpue", "cpue_low", "cpue_high"))).drop(
            "is_near"
        )

    def forecast(self, cells: pl.DataFrame) -> pl.DataFrame:
        """Where the newest month can be shown, and half of the effort, in all and in each season that is forecast."""
        if not self.masking.applies:
            return cells
        shown, effort, season = pl.col("shown"), pl.col("effort"), pl.col("month").str.tail(2).alias("season")
        is_mostly_shown = 2 * effort.filter(shown).sum() >= effort.sum()
        places = self.fished.group_by(PLACE).agg(is_shared=shown.sort_by("month").last() & is_mostly_shown)
        seasons = self.fished.group_by(*PLACE, season).agg(is_shared=is_mostly_shown)
        repeating = seasons.remove("is_shared").join(cells.select(season).unique(), "season", "semi")
        shared = places.filter("is_shared").join(repeating, PLACE, "anti")
        return cells.join(shared, PLACE, "semi", maintain_order="left")
