"""What all tables of a project file share: strict keys, and the spelling of months, days and paths."""

import difflib
import re
from datetime import date
from pathlib import Path
from typing import Annotated, Any
from zoneinfo import ZoneInfo, available_timezones

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    ValidationInfo,
    model_validator,
)


def suggest(word: str, known: list[str]) -> str:
    """A hint for a mistyped name: the nearest known one, or else all of them."""
    lowered = {name.lower(): name for name in known}
    nearest = [lowered[name] for name in difflib.get_close_matches(word.lower(), lowered, n=1)]
    return f"Did you mean '{nearest[0]}'?" if nearest else f"Choose from: {', '.join(known)}."


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False, use_attribute_docstrings=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, table: Any) -> Any:
        for key in table if isinstance(table, dict) else ():
            if key not in cls.model_fields:
                raise ValueError(f"unknown key '{key}'. {suggest(key, list(cls.model_fields))}")
        return table

    def but(self, *keys: str) -> dict[str, Any]:
        """All settings except the named ones, as JSON values."""
        return self.model_dump(mode="json", exclude=set(keys))

    def pick(self, *keys: str) -> dict[str, Any]:
        """The named settings as JSON values."""
        return self.model_dump(mode="json", include=set(keys))


def parse_period(value: object) -> str:
    """A month as "2015-03" or a day as "2015-03-31"."""
    if match := re.fullmatch(r"(\d{4})[-/](\d{1,2})(?:[-/](\d{1,2}))?", str(value).strip()):
        year, month, day = match.groups()
        return date(int(year), int(month), int(day or 1)).isoformat()[: 10 if day else 7]
    raise ValueError(f"'{value}' is not a month such as 2015-03, or a day such as 2015-03-31")


def _day(value: object) -> str:
    if len(day := parse_period(value)) != 10:
        raise ValueError(f"'{value}' is not a day such as 2015-03-31")
    return day


def _known_timezone(name: str) -> str:
    try:
        return str(ZoneInfo(name))
    except (KeyError, ValueError, OSError):
        nearest = sorted(zone for zone in available_timezones() if name.lower() in zone.lower())
        example = nearest[0] if nearest else "Asia/Shanghai"
        raise ValueError(f"'{name}' is not a time zone name such as '{example}'") from None


def _as_list(value: object) -> object:
    return [value] if isinstance(value, str | Path) else value


def is_url(place: object) -> bool:
    return isinstance(place, str) and place.startswith("s3://")


def _anchor(paths: tuple[Path | str, ...], info: ValidationInfo) -> tuple[Path | str, ...]:
    folder = (info.context or {}).get("folder", Path.cwd())
    return tuple(path if is_url(path) else folder / Path(str(path).replace("\\", "/")).expanduser() for path in paths)


Month = Annotated[str, BeforeValidator(lambda value: parse_period(value)[:7])]
Day = Annotated[str, BeforeValidator(_day)]
TimeZone = Annotated[str, AfterValidator(_known_timezone)]
Names = Annotated[tuple[str, ...], BeforeValidator(_as_list)]
Paths = Annotated[tuple[str | Path, ...], BeforeValidator(_as_list), AfterValidator(_anchor)]


PROJECT_FILE = "fish.toml"


def project_file(path: Path) -> Path:
    """`path` itself, or the project file in it if it is a folder."""
    return (path / PROJECT_FILE if path.is_dir() else path).absolute()
