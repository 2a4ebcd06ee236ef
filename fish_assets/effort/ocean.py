"""Which of a field's days or months stands for a day, without taking anything from a later one."""

from bisect import bisect_right
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl
import xarray as xr

from fish_assets.frames import as_text
from fish_assets.geo.grid import Corners
from fish_assets.periods import shift, steps_between

PAPER_FIELDS = ("sst", "sss", "chl")
FLAGS = ("measured", "carried_forward", "climatology")
STALE_DAYS = 75
"""An older value gives way to a climatology, if there is one."""


def part_of(kind: str, is_typical: pl.Expr) -> pl.Expr:
    """The manifest part of each point: "sst/2015-03-31", or "sst/typical-03" in a climatology."""
    time = pl.col("time").dt
    days = time.date().cast(pl.Int32)
    return (
        pl.when(is_typical)
        .then(as_text(time.month(), lambda month: f"{kind}/typical-{month:02}"))
        .otherwise(as_text(days, lambda day: f"{kind}/{np.datetime64(day, 'D')}"))
    )


@dataclass(frozen=True)
class Timeline:
    kind: str
    stamps: list[str]
    known: list[str]
    """The day by whose end each stamp's value is known."""
    typical: set[str]

    @classmethod
    def of(cls, kind: str, parts: Iterable[str], delay_months: int = 0) -> Self:
        """A mean over a week or a month is known only once that is over, wherever in it the file dates it."""
        names = sorted(part.split("/")[1] for part in parts if part.startswith(f"{kind}/"))
        stamps = [name for name in names if not name.startswith("typical")]
        gaps = np.diff(np.array(stamps, "datetime64[D]")).astype(int)
        step = int(np.quantile(gaps, 0.5, method="lower")) if len(gaps) else 31
        if step >= 28 or delay_months:
            known = [shift(f"{shift(stamp[:7], 1 + delay_months)}-01", -1) for stamp in stamps]
        else:
            known = [shift(stamp, step - 1) for stamp in stamps]
        return cls(kind, stamps, known, set(names) - set(stamps))

    def part_for(self, day: str) -> str | None:
        newest = self.stamps[place - 1] if (place := bisect_right(self.known, day)) else None
        age = steps_between(newest, day) if newest else np.inf
        if age > STALE_DAYS and (typical := f"typical-{day[5:7]}") in self.typical:
            return f"{self.kind}/{typical}"
        return f"{self.kind}/{newest}" if newest else None


def as_cube(day: str, fields: Sequence[str], corners: Corners, by_part: Mapping[str, np.ndarray]) -> xr.Dataset:
    """One day of each field, from the values on the corners of the parts that stand for it."""
    value = np.full((1, len(fields), *corners.shape), np.nan, "f4")
    flag, age = np.full((2, 1, len(fields)), np.nan, "f4")
    for part, values in by_part.items():
        kind, stamp = part.split("/")
        place = 0, fields.index(kind)
        value[place] = values.reshape(corners.shape)
        if stamp.startswith("typical"):
            flag[place] = FLAGS.index("climatology")
        else:
            age[place] = steps_between(stamp, day)
            flag[place] = FLAGS.index("measured" if stamp == day else "carried_forward")
    axes = {"time": np.array([day], "datetime64[s]"), "field": np.array(fields, object)}
    flags = {"flag_values": [0, 1, 2], "flag_meanings": " ".join(FLAGS)}
    variables = {
        "value": ((*axes, "lat", "lon"), value),
        "flag": (tuple(axes), flag, flags),
        "age_days": (tuple(axes), age),
    }
    return xr.Dataset(variables, axes | corners.cf_coordinates())
