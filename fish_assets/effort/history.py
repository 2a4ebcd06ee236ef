"""The days that a forecaster may learn from, read one at a time, and the fleet's calendar."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol, Self

import numpy as np

from fish_assets.effort.calendar import Calendar
from fish_assets.periods import shift, steps_between

LEADS = range(1, 8)
MAX_VALIDATION_DAYS, WIND_FORECAST_DAYS = 30, 3

Planes = Callable[[str], np.ndarray]


def lead_of(anchor: str, target: str) -> int:
    """A day beyond the longest lead is forecast as that is."""
    return min(steps_between(anchor, target), max(LEADS))


@dataclass(frozen=True)
class History:
    """Missing and partial days are not among `days`, so no input, loss or score can hold one."""

    days: Sequence[str]
    hours: Planes
    """A day's fishing hours, as gear x lat x lon."""
    sea: np.ndarray
    """The cells that are not wholly land."""
    calendar: Calendar = field(default_factory=Calendar)
    evening: Planes | None = None
    """Where the boats were in a day's last hours, as layer x gear x lat x lon."""
    ocean: Planes | None = None
    """The fields known by a day's end, as lat x lon x field on the cells' corners."""
    wind: Callable[[str], float] | None = None
    """The mean wind speed over the box that is known by a day's end."""
    expected_wind: Mapping[tuple[str, str], float] = field(default_factory=dict)
    """By the day of issue and the day forecast."""
    memo: dict[Any, Any] = field(default_factory=dict)
    """Work that fits at several origins share."""

    def before(self, day: str) -> Self:
        return replace(self, days=self.days[: bisect_left(self.days, day)])

    def recent(self, anchor: str, count: int) -> list[str]:
        """The newest `count` complete days up to `anchor`, oldest first. Too short a history repeats its first."""
        last = bisect_right(self.days, anchor)
        return [self.days[max(place, 0)] for place in range(last - count, last)]

    def wind_ahead(self, anchor: str, target: str) -> float:
        """The newest forecast of a day's wind that was issued by the end of `anchor`. NaN if there is none."""
        issued = ((shift(anchor, -age), target) for age in range(WIND_FORECAST_DAYS))
        return next((self.expected_wind[key] for key in issued if key in self.expected_wind), np.nan)

    def pairs(self, first: str = "", leads: Sequence[int] = LEADS) -> Iterator[tuple[str, int, str]]:
        """Each anchor, lead and target for which both days are complete, and the target is not before `first`."""
        complete = set(self.days)
        for anchor in self.days:
            for lead in leads:
                if (target := shift(anchor, lead)) in complete and target >= first:
                    yield anchor, lead, target

    def validation_start(self) -> str:
        """The first of the newest fifth of the days: at most 30, and a week if a third of them allows it."""
        fifth, week = len(self.days) // 5, min(len(self.days) // 3, 7)
        return self.days[-min(max(fifth, week, 1), MAX_VALIDATION_DAYS)]


class Forecaster(Protocol):
    def forecast(self, history: History, anchor: str, target: str) -> np.ndarray:
        """The hours of `target` as gear x lat x lon, from nothing later than the complete day `anchor`."""
        ...
