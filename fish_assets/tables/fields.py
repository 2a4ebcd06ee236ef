"""What a reader looks for among a table's headers: its fields, and the layouts of known providers."""

import re
import unicodedata
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Any

import polars as pl

from fish_assets.tables.times import MONTH_NUMBERS


@cache
def header_key(header: str) -> str:
    """A header without case, spaces or punctuation."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", header).casefold())


def header_keys(headers: str) -> list[str]:
    return [header_key(header) for header in headers.split()]


@dataclass(frozen=True)
class Field:
    """A column that a reader wants: the headers it goes by, and a factor for each unit they may end in."""

    name: str
    aliases: str = ""
    units: Mapping[str, float] = field(default_factory=dict)
    optional: bool = False
    """Whether a file may lack the header that the project maps to it."""

    @cached_property
    def spellings(self) -> dict[str, str]:
        """Header keys, best first, each with the unit that it states."""
        names = header_keys(self.aliases if self.name in self.aliases.split() else f"{self.name} {self.aliases}")
        return {name + unit: unit for name in names for unit in ("", *self.units)}


@dataclass(frozen=True)
class Layout:
    """How a provider writes its tables. Whatever the project sets goes before it."""

    name: str
    signature: str
    """Headers that such a table has, all of them."""
    columns: Mapping[str, str] = field(default_factory=dict)
    """The headers of a field, best first. A name that is no field of the reader's is there for `decoded`."""
    decoded: Mapping[str, Callable[[pl.DataFrame], pl.Expr]] = field(default_factory=dict)
    """Fields that are worked out from the provider's codes."""
    settings: Mapping[str, Any] = field(default_factory=dict)
    """Keys of the source's table in a project."""
    unless: str = ""
    """Headers that rule it out."""

    def fits(self, keys: Collection[str]) -> bool:
        has_signature = all(key in keys for key in header_keys(self.signature))
        return has_signature and not any(key in keys for key in header_keys(self.unless))

    @property
    def keys(self) -> list[str]:
        return header_keys(" ".join([self.signature, *self.columns.values()]))


_DEGREES = ("deg", "degrees", "dd", "decimaldegrees", "度")
LAT = Field("lat", "latitude 纬度", dict.fromkeys((*_DEGREES, "n", "degn", "degreesnorth"), 1))
LON = Field("lon", "longitude long lng 经度", dict.fromkeys((*_DEGREES, "e", "dege", "degreeseast"), 1))


def typed(name: str) -> pl.Expr:
    return pl.col(name).cast(pl.String).str.strip_chars()


def number(name: str) -> pl.Expr:
    return typed(name).str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)


def dated_in_parts(dated: Field) -> Layout:
    """A column each for the year, the month, and perhaps the day and the clock, in a table without a whole date."""

    def joined(cells: pl.DataFrame) -> pl.Expr:
        def part(name: str, otherwise: int) -> pl.Expr:
            return number(name).cast(int, strict=False) if name in cells.columns else pl.lit(otherwise)

        named = typed("month").str.to_lowercase().str.head(3).replace_strict(MONTH_NUMBERS, default=None)
        date = pl.format("{}-{}-{}", part(dated.name, 0), part("month", 1).fill_null(named), part("day", 1))
        clock = pl.format("{}:{}:{}", part("hour", 0), part("minute", 0), part("second", 0))
        return pl.concat_str(date, clock, separator=" ").fill_null(typed("month"))

    parts = {dated.name: "year", "month": "month", "day": "day", "hour": "hour", "minute": "minute min"}
    whole_dates = " ".join(key for key in dated.spellings if key != "month")
    return Layout(
        "dates in parts", "year month", parts | {"second": "second sec"}, {dated.name: joined}, {}, whole_dates
    )
