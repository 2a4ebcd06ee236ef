"""The fleet's calendar: closed seasons, holidays and weekdays."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from itertools import islice
from typing import Self

import numpy as np

from fish_assets.periods import in_season, is_day, steps_between

WINDOW_DAYS = 28
"""The most days that any forecast looks back on."""
HOLIDAY_DAYS = 3
_YEARS, _MIN_YEARS = range(1990, 2061), 10
Season = tuple[str | None, str | None]


@cache
def public_holidays(country: str) -> dict[str, list[str]]:
    """The days of each that comes back year after year. `country` is a code such as CN, or GB-SCT for a part of one."""
    import holidays

    code, _, part = country.upper().partition("-")
    known = holidays.country_holidays(code, part or None, years=_YEARS, observed=False, language="en_US")
    days: dict[str, list[str]] = {}
    for day in sorted(known):
        for name in known.get_list(day):
            days.setdefault(name, []).append(day.isoformat())
    return {name: own for name, own in days.items() if len({day[:4] for day in own}) >= _MIN_YEARS}


@dataclass(frozen=True)
class Calendar:
    closed: Sequence[Season] = ()
    holidays: Sequence[str] = ()
    """Days, and the codes of countries."""
    closed_to: Mapping[int, Sequence[Season]] = field(default_factory=dict)
    """Further seasons, for the gears at these places."""

    def is_closed(self, day: str) -> bool:
        return any(in_season(day, *season) for season in self.closed)

    def by_gear(self) -> dict[int, Self]:
        """The calendars of the gears that have seasons of their own."""
        return {gear: replace(self, closed=[*self.closed, *own], closed_to={}) for gear, own in self.closed_to.items()}

    def is_alike(self, day: str, other: str) -> bool:
        """Whether the two days are open to the same gears."""
        return all(one.is_closed(day) == one.is_closed(other) for one in (self, *self.by_gear().values()))

    @cached_property
    def named(self) -> dict[str, list[str]]:
        countries = (code for code in self.holidays if not is_day(code))
        return {f"{code} {name}": days for code in countries for name, days in public_holidays(code).items()}

    @cached_property
    def days_off(self) -> list[str]:
        return sorted({*filter(is_day, self.holidays), *(day for days in self.named.values() for day in days)})

    def festivity(self, day: str, name: str | None = None) -> float:
        """1 on any holiday, or on the named one. It fades over the days around, as boats come home and leave."""
        days = self.named.get(name, []) if name else self.days_off
        place = bisect_right(days, day)
        nearest = min((abs(steps_between(day, other)) for other in days[max(place - 1, 0) : place + 1]), default=np.inf)
        return float(np.exp(-nearest / HOLIDAY_DAYS))

    def describe(self, day: str) -> np.ndarray:
        """The weekday as seven flags, and the festivity."""
        return np.append(np.arange(7) == steps_between("2001-01-01", day) % 7, self.festivity(day))

    def window(self, days: Sequence[str], anchor: str, target: str, count: int = WINDOW_DAYS) -> list[str]:
        """The newest of the complete `days` up to `anchor` that are open or closed as `target` is, newest first."""
        closed = self.is_closed(target)
        known = reversed(days[: bisect_right(days, anchor)])
        return list(islice((day for day in known if self.is_closed(day) == closed), count))
