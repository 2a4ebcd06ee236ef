"""The project file as typed, frozen settings."""

import tomllib
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self, TypeVar

from pydantic import Field, PositiveFloat, ValidationError, field_validator, model_validator

from fish_assets.catch.settings import CatchSource
from fish_assets.effort.settings import Effort
from fish_assets.errors import UserError
from fish_assets.gear.settings import Gear
from fish_assets.grounds.settings import Grounds
from fish_assets.habitat.settings import Habitat
from fish_assets.ocean.settings import ClimateSource, OceanSources
from fish_assets.periods import today
from fish_assets.quality.checks import Check
from fish_assets.settings import Settings, TimeZone, project_file, suggest
from fish_assets.tables.settings import TableSource
from fish_assets.tracks.closures import Closure
from fish_assets.tracks.settings import Ports, TrackSource
from fish_assets.weight.settings import FishSource, Weight
from fish_assets.words import LANGUAGES

if TYPE_CHECKING:
    import polars as pl

S = TypeVar("S", bound=Settings)


STALLED_DAYS: dict[str, float] = {"track_files": 2, "effort_files": 7, "fish_files": 62, "catch_files": 550}
_OPTIONAL_FEEDS = (
    "ocean_files",
    "daily_ocean_files",
    "port_files",
    "vessel_files",
    "climate_files",
    "closure_files",
    "count_files",
    "wind_forecast_files",
)
_CRON = r"^\S+( \S+){4}$"


class Automation(Settings):
    daily: str = Field("0 5 * * *", pattern=_CRON)
    monthly: str = Field("0 6 3 * *", pattern=_CRON)
    watch_every_seconds: int = Field(60, ge=1)
    settle_seconds: float = Field(60, ge=0, le=3000)
    """How long every input file must have been left alone."""
    rescore_every_days: float = Field(7, ge=0, le=3660)
    stalled_days: dict[str, PositiveFloat] = Field({}, validate_default=True)
    """For each ingest asset, the days without a changed file after which its feed shows as stalled."""

    @field_validator("stalled_days")
    @classmethod
    def _with_defaults(cls, given: dict[str, float]) -> dict[str, float]:
        known = [*STALLED_DAYS, *_OPTIONAL_FEEDS]
        if unknown := [name for name in given if name not in known]:
            raise ValueError(f"unknown key '{unknown[0]}'. {suggest(unknown[0], known)}")
        usual = STALLED_DAYS | dict.fromkeys(_OPTIONAL_FEEDS[:2], 100)
        return usual | {name: max(days, 61 / 86_400) for name, days in given.items()}  # Dagster's least is a minute


class Compute(Settings):
    device: Literal["auto", "cpu", "gpu"] = "auto"
    """Where networks train. "auto" takes a GPU when there is one."""
    precision: Literal["float32", "mixed_bfloat16", "mixed_float16"] = "float32"
    """The networks' number format."""
    partitions_per_run: int | None = Field(None, ge=1)
    """The most that one worker takes at a time. Default: all for a store in a folder, and 16 for one in a bucket."""


class Project(Settings):
    name: str = "fish-assets"
    """The report's title. Default: the project file's name."""
    timezone: TimeZone = "UTC"
    """The zone in which days are cut."""
    language: str = "en"
    """That of the report and the officer's pages."""
    simulated: bool = False
    """Label every output as simulated."""
    seed: int = Field(0, ge=0, lt=2**31)
    """The seed of every random choice."""
    compute: Compute = Compute()
    automation: Automation | None = None
    catch: CatchSource = CatchSource()
    ocean: OceanSources = OceanSources()
    climate: ClimateSource = ClimateSource()
    grounds: Grounds | None = None
    habitat: Habitat | None = None
    tracks: TrackSource | None = None
    vessels: TableSource = TableSource()
    ports: Ports = Ports()
    closures: tuple[Closure, ...] = ()
    gear: Gear | None = None
    effort: Effort | None = None
    wind_forecast: TableSource = TableSource()
    fish: FishSource = FishSource()
    counts: TableSource = TableSource()
    weight: Weight | None = None
    checks: tuple[Check, ...] = ()

    @field_validator("language")
    @classmethod
    def _has_a_catalogue(cls, given: str) -> str:
        spelt = given.replace("-", "_")
        if code := next((code for code in (spelt, spelt.lower().split("_")[0]) if code in LANGUAGES), None):
            return code
        raise ValueError(f"there is no language '{given}'. Choose from: {', '.join(LANGUAGES)}.")

    @model_validator(mode="after")
    def _check_sources(self) -> Self:
        if (self.grounds or self.habitat) and not self.catch.files:
            raise ValueError("[grounds] and [habitat] need a [catch] table with files")
        known = [*self.ocean.given(), "lat", "lon"]
        if unknown := [factor for factor in self.habitat_factors if factor not in known]:
            raise ValueError(f"habitat.factors: the project has no field '{unknown[0]}'. {suggest(unknown[0], known)}")
        if self.tracks and not self.tracks.files:
            raise ValueError("[tracks] needs files")
        if self.weight and not self.fish.files:
            raise ValueError("[weight] needs a [fish] table with files")
        if self.gear and not self.tracks:
            raise ValueError("[gear] needs a [tracks] table")
        if self.effort and bool(self.effort.files) == bool(self.tracks):
            raise ValueError("[effort] needs either files of its own or a [tracks] table, and not both")
        if self.closures and not self.daily_effort:
            raise ValueError("[[closures]] need a [tracks] or [effort] table")
        for name, source in self.ocean:
            if source and not source.files:
                raise ValueError(f"[ocean.{name}] needs files")
        return self

    @property
    def this_month(self) -> str:
        return today(self.timezone)[:7]

    @property
    def is_automated(self) -> bool:
        return self.automation is not None

    @property
    def has_monthly_ocean(self) -> bool:
        return bool((self.grounds or self.habitat) and self.ocean.given())

    @property
    def has_closed_areas(self) -> bool:
        return any(closure.files for closure in self.closures)

    @property
    def habitat_species(self) -> str:
        return self.catch.species[0]

    @property
    def habitat_factors(self) -> list[str]:
        named = self.habitat.factors if self.habitat else ()
        return list(dict.fromkeys(named or self.ocean.given() or ("lat", "lon")))

    @property
    def daily_effort(self) -> Effort | None:
        """[effort], or its defaults in a project that has only tracks."""
        return self.effort or (Effort() if self.tracks else None)

    def labelled(self, table: "pl.DataFrame") -> "pl.DataFrame":
        """A table for users, which says so if it is simulated."""
        return table.with_columns(simulated=True) if self.simulated else table


def parse_settings(kind: type[S], table: dict[str, Any], origin: str, folder: Path) -> S:
    """Validate `table`, with paths relative to `folder`. Errors are named after `origin`."""
    try:
        return kind.model_validate(table, context={"folder": folder})
    except ValidationError as error:
        faults = [": ".join(filter(None, [".".join(map(str, fault["loc"])), fault["msg"]])) for fault in error.errors()]
        raise UserError(f"{origin}: " + "; ".join(faults).replace("Value error, ", "")) from None


def load_project(path: Path | str) -> Project:
    file = project_file(Path(path))
    try:
        table = tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except FileNotFoundError:
        raise UserError(f"There is no project file {file}. `fish-assets init` writes one.") from None
    except UnicodeDecodeError:
        raise UserError(f"{file.name} is not UTF-8 text. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        hint = " Write paths with / or in single quotes." if "\\" in file.read_text("utf-8") else ""
        raise UserError(f"{file.name} is not valid TOML: {error}.{hint}") from None
    return parse_settings(Project, {"name": file.stem, **table}, file.name, file.parent)
