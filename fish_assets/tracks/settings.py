"""The settings of [tracks] and [ports]."""

from typing import ClassVar, Literal, Self

from pydantic import Field, model_validator

from fish_assets.settings import Day, Names, TimeZone
from fish_assets.tables.settings import MAX_STREAMED_BYTES, TableSource


class TrackSource(TableSource):
    max_table_bytes: ClassVar[int] = MAX_STREAMED_BYTES

    year: int | None = Field(None, ge=1980, le=2100)
    """The year of times that have none, such as "1012 23:55:19"."""
    timezone: TimeZone | None = None
    """The zone of times that state none. Default: UTC for AIS, and otherwise the project's."""
    crs: str | None = None
    """The projection of x and y columns, as an EPSG code or a PROJ string."""
    speed_unit: Literal["kn", "km/h", "m/s"] | None = None
    """Default: what the header says, or else knots."""
    fishing_values: Names = ()
    """The values of the `fishing` column that mean fishing. Any other means not fishing."""
    start: Day | None = None
    """The first day to use. Default: the first with a fix."""
    max_speed_kn: float = Field(30, gt=0)
    """A fix that could be reached only at a higher speed is a jump."""
    max_gap_hours: float | None = Field(None, gt=0, le=13)
    """The most hours that the leg between two fixes can count for. Default: by how each vessel usually reports."""


class Ports(TableSource):
    replace: bool = False
    """Take the listed ports as the only ones, instead of the whole coastline."""
    reach_km: float = Field(3, gt=0, le=20)
    """A stop this near the shore, or a listed port that replaces it, is a port call."""

    @model_validator(mode="after")
    def _check_files(self) -> Self:
        if self.replace and not self.files:
            raise ValueError("replace needs files")
        return self
