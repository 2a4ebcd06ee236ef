"""The units of effort and of catch, and so of a catch rate."""

from typing import Literal, NamedTuple

import polars as pl

HOOKS = "hooks"
CatchUnit = Literal["fish", "tonnes"]
MOST_IN_A_SET = {HOOKS: 10_000, "hours": 24}
"""A row with more, or with more than one of any other unit, is a sum over many sets."""
IS_A_SUM = pl.col("effort") > pl.col("effort_unit").replace_strict(MOST_IN_A_SET, default=1)


class Units(NamedTuple):
    effort: str = HOOKS
    catch: str = "fish"

    @property
    def per(self) -> int:
        return 1000 if self.effort == HOOKS else 1

    @property
    def columns(self) -> tuple[str, str]:
        """Those of the catch, and of the effort whose catch is known in that unit."""
        return ("catch_n", "effort_counted") if self.catch == "fish" else ("catch_t", "effort_weighed")

    @property
    def vessels(self) -> str:
        """The column of the boats whose catch is in the rate. Only they can hide each other."""
        return "vessels_counted" if self.catch == "fish" else "vessels_weighed"

    def __str__(self) -> str:
        """
        >>> str(Units()), str(Units("days", "tonnes"))
        ('fish per 1,000 hooks', 'tonnes per day')
        """
        one = "1,000 hooks" if self.effort == HOOKS else self.effort.replace("days", "day").removesuffix("s")
        return f"{self.catch} per {one}"
