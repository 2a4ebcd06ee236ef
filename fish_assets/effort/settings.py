"""The settings of [effort]."""

from typing import Annotated, Self

from pydantic import BeforeValidator, Field, TypeAdapter, model_validator

from fish_assets.geo.box import Box
from fish_assets.settings import Day, Names, Settings
from fish_assets.tables.settings import Overlap, TableSource


class Period(Settings):
    start: Day
    end: Day

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        if self.end < self.start:
            raise ValueError("end must not come before start")
        return self


def _day_or_country(value: object) -> str:
    if not str(value)[:1].isalpha():
        return TypeAdapter(Day).validate_python(value)
    from fish_assets.effort.calendar import public_holidays

    try:
        public_holidays(code := str(value).upper())
    except NotImplementedError:
        raise ValueError(f"'{value}' is neither a day nor the code of a country, such as CN") from None
    return code


def _days_or_countries(given: object) -> list[str]:
    return [_day_or_country(value) for value in (given if isinstance(given, list | tuple) else [given])]


class Effort(TableSource):
    box: Box | None = None
    """The area of the rasters. Without it, hours stay a sparse table."""
    cells_per_degree: int = Field(12, ge=1, le=240)
    source_cell_degrees: float | None = Field(None, gt=0, le=5)
    """The cell size of gridded `files`. Default: from their coordinates."""
    overlap: Overlap | None = None
    """What a gridded file does to an earlier one with the same day and cell. Default: what the files show."""
    min_vessels: int = Field(3, ge=1)
    """Shared exports hide a cell and day with fewer boats."""
    test_from: Day | None = None
    """The first day of the holdout. Default: about the last fifth of the complete days."""
    closed: tuple[Period, ...] = ()
    """Closed seasons, with their first and last days."""
    holidays: Annotated[tuple[str, ...], BeforeValidator(_days_or_countries)] = ()
    """Days, and countries such as "CN" for their public holidays."""
    retrain_every: int = Field(7, ge=1, le=366)
    """Days between refits of the served model."""
    models: Names = ("multitask_convlstm",)
    """Models to train beside `auto` and the baselines, or "all"."""
    input_days: int = Field(5, ge=1, le=28)
    """The days that a network sees."""
    filters: int = Field(8, ge=1, le=256)
    max_epochs: int = Field(40, ge=1)

    @model_validator(mode="after")
    def _check_box(self) -> Self:
        if self.files and not self.box:
            raise ValueError("gridded files need a box")
        return self
