"""Settings of the daily systems and their sources."""

from typing import ClassVar, Literal, Self

from pydantic import Field, model_validator

from fish_assets.geo.box import Box
from fish_assets.project.base import MAX_STREAMED_BYTES, Day, Names, Overlap, Paths, Settings, TableSource, TimeZone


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
    max_gap_hours: float = Field(2, gt=0, le=8)
    """The most hours that the leg between two fixes can count for."""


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


class Period(Settings):
    start: Day
    end: Day

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        if self.end < self.start:
            raise ValueError("end must not come before start")
        return self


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
    """The first day of the holdout. Default: about the last fifth of the whole days."""
    closed: tuple[Period, ...] = ()
    """Closed seasons, with their first and last days."""
    holidays: tuple[Day, ...] = ()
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


class Gear(Settings):
    test_from: Day | None = None
    """The first day of the holdout. Default: the last 30% of the days."""
    retrain_every: int = Field(7, ge=1, le=366)
    """Days between refits of the served model."""
    models: Names = ("cnn",)
    """Image models to train beside `auto` and the baseline, or "all"."""
    image_size: int = Field(224, ge=32, le=512)
    max_epochs: int = Field(80, ge=1)
    vgg_weights: Paths = ()
    """VGG-16's model.safetensors, for a machine that cannot download it."""
