"""The settings of [catch]."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field, StringConstraints

from fish_assets.catch.species import species_code
from fish_assets.catch.units import CatchUnit
from fish_assets.settings import Names
from fish_assets.tables.downloads import Downloadable, FileDownload
from fish_assets.tables.settings import Overlap


def _codes(names: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(map(species_code, names)))


class CatchSource(Downloadable):
    download: FileDownload | None = None
    species: Annotated[Names, AfterValidator(_codes), Field(min_length=1, max_length=20)] = ("ALB",)
    """The species to analyse: FAO codes, or the names that a plain table uses."""
    cell_degrees: float = Field(5, ge=0.25, le=30)
    """The size of the cells that catch is summed over."""
    effort_unit: Annotated[str, StringConstraints(strip_whitespace=True, to_lower=True)] | None = None
    """Hooks, days, sets or hours. Default: what the files have."""
    catch_unit: CatchUnit | None = None
    """Default: fish if they were counted, and otherwise tonnes."""
    gear: Annotated[str, StringConstraints(strip_whitespace=True, to_upper=True)] | None = None
    """The gear to keep, by ICCAT's or IOTC's code. Default: all."""
    repeated_rows: Literal["sets", "parts"] | None = None
    """What rows of the same time, place, hooks and species are. Default: what the table shows."""
    overlap: Overlap | None = None
    """What a table does to an earlier one with the same time and place. Default: what the tables show."""
    min_vessels: int = Field(3, ge=1)
    """Shared results hide a logbook's cell and month with fewer boats."""
