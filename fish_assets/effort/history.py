"""The days that a forecaster may learn from, read one at a time, and the fleet's calendar."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any, Protocol, Self

import numpy as np

from fish_assets.periods import in_season, shift, steps_between

LEADS = range(1, 8)
WINDOW_DAYS = 28
"""The most days that any forecast looks back on."""
HOLIDAY_DAYS = 3
MAX_VALIDATION_DAYS = 30

Season = tuple[str | None, str | None]
Planes = Callable[[str], np.ndarray]


@dataclass(frozen=True)
class Calendar:
    closed: Sequence[Season] = ()
    holidays: Sequence[str] = ()
    closed_to: Mapping[int, Sequence[Season]] = field(default_factory=dict)
    """Further seasons, for the gears at these places."""

    def is_closed(self, day: str) -> bool:
        return any(in_season(day, *season) for season in self.closed)

    def by_gear(self) -> dict[int, "Calendar"]:
        """The calendars of the gears that have seasons of their own."""
        return {gear: Calendar([*self.closed, *seasons], self.holidays) for gear, seasons in self.closed_to.items()}

    def is_alike(self, day: str, other: str) -> bool:
        """Whether the two days are open to the same gears."""
        return all(one.is_closed(day) == one.is_closed(other) for one in (self, *self.by_gear().values()))

    def festivity(self, day: str) -> float:
        """1 on a holiday, fading over the days around it, as boats come home early and leave late."""
        nearest = min((abs(steps_between(day, holiday)) for holiday in self.holidays), default=np.inf)
        return float(np.exp(-nearest / HOLIDAY_DAYS))

    def describe(self, day: str) -> np.ndarray:
        """The weekday as seven flags, and the festivity."""
        return np.append(np.arange(7) == steps_between("2001-01-01", day) % 7, self.festivity(day))

    def window(self, days: Sequence[str], anchor: str, target: str, count: int = WINDOW_DAYS) -> list[str]:
        """The newest of the complete `days` up to `anchor` that are open or closed as `target` is, newest first."""
        closed = self.is_closed(target)
        known = reversed(days[: bisect_right(days, anchor)])
        return list(islice((day for day in known if self.is_closed(day) == closed), count))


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
    memo: dict[Any, Any] = field(default_factory=dict)
    """Work that fits at several origins share."""

    def before(self, day: str) -> Self:
        return replace(self, days=self.days[: bisect_left(self.days, day)])

    def recent(self, anchor: str, count: int) -> list[str]:
        """The newest `count` complete days up to `anchor`, oldest first. Too short a history repeats its first."""
        last = bisect_right(self.days, anchor)
        return [self.days[max(place, 0)] for place in range(last - count, last)]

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
