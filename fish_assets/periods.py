"""Partition keys. A month is "2015-03" and a day is "2015-03-31", so keys sort as text."""

from datetime import datetime
from itertools import pairwise
from zoneinfo import ZoneInfo

import numpy as np

EARLIEST_ZONE = "Pacific/Kiritimati"
"""A date past its today is in the future everywhere."""


def shift(key: str, steps: int) -> str:
    """The month or day `steps` after `key`."""
    return str(np.datetime64(key) + steps)


def is_day(key: str) -> bool:
    return len(key) == len("2015-03-31")


def steps_between(first: str, last: str) -> int:
    return int((np.datetime64(last) - np.datetime64(first)).astype(int))


def span(first: str, last: str) -> list[str]:
    """Every key from `first` to `last`, both included."""
    return np.arange(np.datetime64(first), np.datetime64(last) + 1).astype(str).tolist()


def consecutive_runs(keys: list[str]) -> list[tuple[str, str]]:
    """Sorted keys as (first, last) stretches without a gap."""
    runs: list[tuple[str, str]] = []
    for key in keys:
        if runs and shift(runs[-1][1], 1) == key:
            runs[-1] = (runs[-1][0], key)
        else:
            runs.append((key, key))
    return runs


def with_short_gaps_filled(keys: list[str], longest: int) -> list[str]:
    """Sorted keys, and those between any two that are at most `longest` steps apart.

    >>> with_short_gaps_filled(["2020-01", "2020-03", "2021-01"], 3)
    ['2020-01', '2020-02', '2020-03', '2021-01']
    """
    gaps = [span(key, later) for key, later in pairwise(keys) if 1 < steps_between(key, later) <= longest]
    return sorted(set(keys).union(*gaps))


def today(timezone: str = "UTC") -> str:
    return datetime.now(ZoneInfo(timezone)).date().isoformat()


def day_bounds(day: str, timezone: str) -> tuple[int, int]:
    """The first millisecond of a day and of the next, counted from 1970 in UTC."""
    start, end = (datetime.fromisoformat(one).replace(tzinfo=ZoneInfo(timezone)) for one in (day, shift(day, 1)))
    return round(start.timestamp() * 1000), round(end.timestamp() * 1000)


def in_season(day: str, start: str | None, end: str | None) -> bool:
    """Both ends count. They are days, or days of every year such as "05-01", or None for an open end.

    >>> in_season("2021-01-31", "11-01", "01-31"), in_season("2021-01-31", "2021-02-01", None)
    (True, False)
    """
    if start and end and not is_day(start):
        return start <= day[5:] <= end if start <= end else not end < day[5:] < start
    return (start or day) <= day <= (end or day)
