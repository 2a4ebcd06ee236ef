"""The settings of [[closures]]."""

import re
from typing import Annotated, Self

from pydantic import AfterValidator, BeforeValidator, model_validator

from fish_assets.periods import in_season, is_day
from fish_assets.settings import Names, Settings, parse_period
from fish_assets.tables.settings import Source
from fish_assets.tracks.gears import gears_named


def _day_or_day_of_the_year(value: object) -> str:
    is_yearly = re.fullmatch(r"\d\d?[-/]\d\d?", str(value).strip())
    try:
        day = parse_period(f"2000-{str(value).strip()}" if is_yearly else value)
    except ValueError:
        day = ""
    if not is_day(day):
        raise ValueError(f"'{value}' is not a day such as 2021-05-01, or a month and day such as 05-01")
    return day[5:] if is_yearly else day


def _standard_gears(names: tuple[str, ...]) -> tuple[str, ...]:
    if {name.strip().casefold() for name in names} & {"all", "any", "全部", "所有"}:
        return ()
    return tuple(dict.fromkeys(gear for name in names for gear in gears_named(name) or [name]))


SeasonEnd = Annotated[str, BeforeValidator(_day_or_day_of_the_year)]


class Terms(Settings):
    """When a closure holds, and for whom."""

    name: str
    gears: Annotated[Names, AfterValidator(_standard_gears)] = ()
    """Default: all."""
    start: SeasonEnd | None = None
    """Its first day, or that of every year, as in "05-01". Default: always."""
    end: SeasonEnd | None = None
    """Its last day."""

    @model_validator(mode="after")
    def _check_season(self) -> Self:
        yearly = [bool(day and not is_day(day)) for day in (self.start, self.end)]
        if any(yearly) and not all(yearly):
            raise ValueError("a season of every year needs both start and end as a month and day, such as 05-01")
        if self.start and self.end and not any(yearly) and self.end < self.start:
            raise ValueError("end must not come before start")
        return self

    def holds_on(self, day: str) -> bool:
        return in_season(day, self.start, self.end)


class ZoneSource(Source):
    crs: str | None = None
    """The projection of files that state none."""


class Closure(Terms, ZoneSource):
    """Without files, it holds everywhere."""
