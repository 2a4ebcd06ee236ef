"""Settings of the monthly systems and their sources."""

from collections.abc import Iterable
from typing import Annotated, Literal, Self

from pydantic import Field, StringConstraints, model_validator

from fish_assets.geo.box import Box
from fish_assets.project.base import Month, Names, Overlap, Settings
from fish_assets.project.downloads import Downloadable, FileDownload, OceanDownload

MONTHLY_FIELDS = ("sst", "chl", "ssh", "sss")


class CatchSource(Downloadable):
    download: FileDownload | None = None
    species: Annotated[str, StringConstraints(strip_whitespace=True, to_upper=True)] = "ALB"
    """The species to analyse: an FAO code, or the name that a plain table uses."""
    cell_degrees: float = Field(5, ge=0.25, le=30)
    """The size of the cells that catch is summed over."""
    repeated_rows: Literal["sets", "parts"] | None = None
    """What rows of the same time, place, hooks and species are. Default: what the table shows."""
    overlap: Overlap | None = None
    """What a table does to an earlier one with the same time and place. Default: what the tables show."""
    min_vessels: int = Field(3, ge=1)
    """Shared results hide a logbook's cell and month with fewer boats."""


class OceanSource(Downloadable):
    download: OceanDownload | None = None
    variable: str | None = None
    """The variable to read, where a file holds several that fit."""
    units: str | None = None
    """The variable's units, where the file has none or wrong ones."""
    climatology: bool = False
    """Take the files as a typical year, which stands for every year."""
    delay_months: int = Field(0, ge=0, le=60)
    """Months after a month's end until its value is known."""


class OceanSources(Settings):
    sst: OceanSource | None = None
    chl: OceanSource | None = None
    ssh: OceanSource | None = None
    sss: OceanSource | None = None
    wind: OceanSource | None = None

    def given(self, kinds: Iterable[str] = MONTHLY_FIELDS) -> dict[str, OceanSource]:
        return {kind: source for kind in kinds if (source := getattr(self, kind))}


class Grounds(Settings):
    box: Box = Box(west=110, east=-135, south=-40, north=0)
    """The area. A cell belongs to it when its centre does."""
    start: Month | None = None
    """The first month to use. Default: the first with catch."""
    test_from: Month | None = None
    """The first month of the holdout. Default: 11 months before the newest catch."""
    test_to: Month | None = None
    """The last month of the holdout; the backtest covers what follows. Default: a holdout of 12 months."""
    zero_catch: Literal["keep", "drop"] = "keep"
    """Whether fished cells that caught none of the species get a class."""
    catch_delay_months: int = Field(1, ge=1, le=60)
    """A forecast issued in month M sees catch up to M minus this."""
    retrain_every: int = Field(1, ge=1, le=120)
    """Months between refits of the served model."""
    models: Names = ("facn",)
    """Nowcast models to train beside `auto` and the baselines, or "all"."""
    optimizer: Literal["adam", "sgd"] = "adam"
    """"sgd" is the paper's recipe; "adam" gets there in far fewer epochs."""
    max_epochs: int = Field(500, ge=1)
    """The most epochs that a network trains for."""

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        if self.start and self.test_from and self.test_from <= self.start:
            raise ValueError("test_from must come after start, to leave months to train on")
        if self.test_to and self.test_from and self.test_to < self.test_from:
            raise ValueError("test_to must not come before test_from")
        return self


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
        finding, checking = (
            list(filter(None, ends)) for ends in ((self.start, self.end), (self.check_from, self.check_to))
        )
        if finding + checking != sorted(finding + checking) or set(finding) & set(checking):
            raise ValueError("start, end, check_from and check_to must be in that order, with the check after the end")
        return self
