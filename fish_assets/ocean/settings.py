"""The settings of [ocean.*]."""

from collections.abc import Iterable

from pydantic import Field

from fish_assets.settings import Settings
from fish_assets.tables.downloads import Downloadable, OceanDownload
from fish_assets.tables.settings import TableSource

MONTHLY_FIELDS = ("sst", "chl", "ssh", "sss")
DAILY_FIELDS = ("sst", "sss", "chl", "wind")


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

    @property
    def monthly_delays(self) -> dict[str, int]:
        return {kind: source.delay_months for kind, source in self.given().items()}

    @property
    def daily_fields(self) -> list[str]:
        return list(self.given(DAILY_FIELDS))

    def given(self, kinds: Iterable[str] = MONTHLY_FIELDS) -> dict[str, OceanSource]:
        return {kind: source for kind in kinds if (source := getattr(self, kind))}


class ClimateSource(TableSource):
    delay_months: int = Field(0, ge=0, le=60)
    """Months after a month's end until its value is known."""
