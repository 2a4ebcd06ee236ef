"""The settings of [habitat]."""

from typing import Literal, Self

from pydantic import Field, model_validator

from fish_assets.geo.box import Box
from fish_assets.settings import Month, Names, Settings


class LatticeSettings(Settings):
    min_support: float = Field(0, ge=0, le=1)
    """Leave out the concepts with a smaller share of the records."""


class Habitat(LatticeSettings):
    box: Box = Box(west=155, east=175, south=-40, north=-5)
    start: Month | None = None
    """The first month in which rules are found. Default: that of [grounds], or the first with catch."""
    end: Month | None = None
    """The last. Default: the month before `check_from`, or else three quarters of the way."""
    check_from: Month | None = None
    """The first month on which they are checked. Default: the month after `end`."""
    check_to: Month | None = None
    """The last. Default: the newest with catch."""
    factors: Names = ()
    """Ocean fields, "lat" and "lon". Default: the project's ocean fields."""
    bands: int = Field(3, ge=2, le=9)
    target: Literal["cpue", "tonnes"] = "cpue"
    zero_catch: Literal["keep", "drop"] = "keep"

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        finding = [month for month in (self.start, self.end) if month]
        checking = [month for month in (self.check_from, self.check_to) if month]
        if finding + checking != sorted(finding + checking) or set(finding) & set(checking):
            raise ValueError("start, end, check_from and check_to must be in that order, with the check after the end")
        return self
