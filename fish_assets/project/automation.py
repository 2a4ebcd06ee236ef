"""Settings of unattended running."""

from pydantic import Field, PositiveFloat, field_validator

from fish_assets.project.base import Settings, suggest

STALLED_DAYS: dict[str, float] = {"track_files": 2, "effort_files": 7, "fish_files": 62, "catch_files": 550}
_OPTIONAL_FEEDS = ("ocean_files", "daily_ocean_files", "port_files", "vessel_files")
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
        for name in set(given).difference(known):
            raise ValueError(f"unknown key '{name}'. {suggest(name, known)}")
        usual = STALLED_DAYS | dict.fromkeys(_OPTIONAL_FEEDS[:2], 100)
        return usual | {name: max(days, 61 / 86_400) for name, days in given.items()}  # Dagster's least is a minute
