"""Whether a day's feed still follows its fleet. The hours in which it ran at all are `hours.feed_coverage`."""

from collections.abc import Collection
from statistics import median

import polars as pl

USUAL_DAYS, MIN_USUAL_VESSELS = 14, 10
MIN_SHARE_OF_FLEET = 0.25
NEW_NORMAL_DAYS = 28


def with_fleet_losses(days: pl.DataFrame, resting: Collection[str] = ()) -> pl.DataFrame:
    """`days`, in order, with `coverage` cut to the share of the `usual_vessels` where most of them are gone.

    Such days do not teach what is usual until they have lasted four weeks. On a `resting` day, such as one in a
    closed season, boats may be switched off. No day depends on a later one.
    """
    accepted: list[int] = []
    doubted: list[int] = []
    rows = []
    for date, coverage, vessels in days.select("date", "coverage", "vessels").iter_rows():
        if len(doubted) >= NEW_NORMAL_DAYS:
            accepted, doubted = doubted, []
        usual = median(accepted[-USUAL_DAYS:]) if accepted else vessels
        if vessels and date not in resting:
            if usual >= MIN_USUAL_VESSELS and vessels < MIN_SHARE_OF_FLEET * usual:
                doubted.append(vessels)
                coverage = min(coverage, max(round(vessels / usual, 3), 0.001))
            else:
                accepted.append(vessels)
                doubted = []
        rows.append((date, coverage, vessels, float(usual)))
    return pl.DataFrame(rows, ["date", "coverage", "vessels", "usual_vessels"], orient="row")
