"""The settings of [catch]."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field, StringConstraints

from fish_assets.catch.species import species_code
from fish_assets.tables.downloads import Downloadable, FileDownload
from fish_assets.tables.settings import Overlap


class CatchSource(Downloadable):
    download: FileDownload | None = None
    species: Annotated[str, AfterValidator(species_code)] = "ALB"
    """The species to analyse: an FAO code, or the name that a plain table uses."""
    cell_degrees: float = Field(5, ge=0.25, le=30)
    """The size of the cells that catch is summed over."""
    effort_unit: Annotated[str, StringConstraints(strip_whitespace=True, to_lower=True)] | None = None
    """The unit of effort to keep, where a file has several."""
    gear: Annotated[str, StringConstraints(strip_whitespace=True, to_upper=True)] | None = None
    """The gear to keep, by ICCAT's or IOTC's code. Default: all."""
    repeated_rows: Literal["sets", "parts"] | None = None
    """What rows of the same time, place, hooks and species are. Default: what the table shows."""
    overlap: Overlap | None = None
    """What a table does to an earlier one with the same time and place. Default: what the tables show."""
    min_vessels: int = Field(3, ge=1)
    """Shared results hide a logbook's cell and month with fewer boats."""
