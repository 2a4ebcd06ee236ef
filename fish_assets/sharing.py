"""The one rule for whatever is meant to be shared: show only what enough boats made up, and hide it when in doubt."""

from dataclasses import dataclass
from typing import Self

import polars as pl


@dataclass(frozen=True)
class Masking:
    min_vessels: int
    counted: bool = True
    """Whether the input says anything of vessels. If it does not, nothing can be masked."""

    @classmethod
    def of(cls, cells: pl.DataFrame, min_vessels: int) -> Self:
        return cls(min_vessels, cells["vessels"].count() > 0)

    @property
    def applies(self) -> bool:
        return self.counted and self.min_vessels > 1

    @property
    def label(self) -> str:
        return "masked" if self.applies else "unmasked"

    def allows(self, count: str) -> pl.Expr:
        """Whether a row with this column of boats may be shown. A blank count is no proof of enough."""
        enough = (pl.col(count) >= self.min_vessels).fill_null(False)
        return enough | (not self.applies)

    def labelled(self, table: pl.DataFrame) -> pl.DataFrame:
        return table.with_columns(masking=pl.lit(self.label))
