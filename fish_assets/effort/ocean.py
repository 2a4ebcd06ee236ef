"""Which of a field's days or months stands for a day, without taking anything from a later one."""

from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from fish_assets.frames import as_text
from fish_assets.periods import shift, steps_between

FLAGS = ("measured", "carried_forward", "climatology")
STALE_DAYS = 75
"""An older value gives way to a climatology, if there is one."""


class StandIn(NamedTuple):
    part: str
    flag: str
    age_days: float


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
        own = sorted(part.split("/")[1] for part in parts if part.startswith(f"{kind}/"))
        stamps = [name for name in own if not name.startswith("typical")]
        gaps = np.diff(np.array(stamps, "datetime64[D]")).astype(int)
        step = int(np.quantile(gaps, 0.5, method="lower")) if len(gaps) else 31
        if step >= 28 or delay_months:
            known = [shift(f"{shift(stamp[:7], 1 + delay_months)}-01", -1) for stamp in stamps]
        else:
            known = [shift(stamp, step - 1) for stamp in stamps]
        return cls(kind, stamps, known, set(own) - set(stamps))

    def stand_in(self, day: str) -> StandIn | None:
        newest = self.stamps[place - 1] if (place := bisect_right(self.known, day)) else None
        age = steps_between(newest, day) if newest else np.inf
        if age > STALE_DAYS and (typical := f"typical-{day[5:7]}") in self.typical:
            return StandIn(f"{self.kind}/{typical}", "climatology", np.nan)
        return StandIn(f"{self.kind}/{newest}", FLAGS[age > 0], age) if newest else None
