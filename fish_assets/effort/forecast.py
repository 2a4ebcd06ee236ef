"""A forecast as it is issued, and its verification."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from fish_assets.effort.history import LEADS, History
from fish_assets.effort.rasters import CELL
from fish_assets.effort.schemas import FORECAST, VERIFICATION
from fish_assets.effort.served import CANDIDATES, ServedEffort
from fish_assets.geo.coast import is_land
from fish_assets.geo.grid import Corners, Grid
from fish_assets.periods import shift, steps_between

DECIMALS = 2


def sea_cells(grid: Grid) -> np.ndarray:
    """False where a cell's centre and all four corners are on land. A box without any sea is of a lake."""
    corners = Corners(grid.box, grid.cell_degrees)
    at_corners, at_centres = (is_land(*points.points()).reshape(points.shape) for points in (corners, grid))
    land = at_centres & np.lib.stride_tricks.sliding_window_view(at_corners, (2, 2)).all(axis=(2, 3))
    return ~land | land.all()


def as_cells(planes: dict[str, np.ndarray], gears: Sequence[str], grid: Grid) -> pl.DataFrame:
    """Arrays of gear x lat x lon as a table, without the cells that are zero in all of them."""
    rounded = {name: hours.reshape(len(gears), -1).astype(float).round(DECIMALS) for name, hours in planes.items()}
    gear, cell = np.nonzero(np.any([hours > 0 for hours in rounded.values()], axis=0))
    lat, lon = grid.points()
    columns = {name: hours[gear, cell] for name, hours in rounded.items()}
    return pl.DataFrame(
        {"gear": pl.Series(gears).gather(gear), "lat": lat[cell], "lon": lon[cell], **columns}
    ).fill_nan(None)


def issue_forecast(
    model: ServedEffort, history: History, issue: str, gears: Sequence[str], grid: Grid
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Fishing hours by lead, gear and cell, and their totals, with 90% intervals, from the days before `issue`."""
    anchor, leads, totals = history.before(issue).days[-1], [], []
    for lead in LEADS:
        hours = model.forecast(history, anchor, day := shift(issue, lead - 1))
        low, high = model.interval(history, hours, anchor, day)
        planes = {"fishing_hours": hours, "low_hours": low, "high_hours": high}
        cells = as_cells(planes | {"persistence_hours": history.hours(anchor) * history.sea}, gears, grid)
        served = pl.col("gear").replace(gears, [CANDIDATES[place] for place in model.choice(history, anchor, day)])
        leads.append(cells.with_columns(issue=pl.lit(issue), lead=lead, date=pl.lit(day), model=served))
        sums = np.vstack([hours.sum(axis=(1, 2)), model.total_interval(hours, anchor, day)]).round(1)
        by_gear = pl.DataFrame(
            {"issue": issue, "lead": lead, "date": day, "gear": gears, **dict(zip(planes, sums, strict=True))}
        )
        totals.append(by_gear.fill_nan(None).with_columns(model=served))
    return FORECAST.conform(pl.concat(leads)), pl.concat(totals)


def verify(forecast: pl.DataFrame, observed: pl.DataFrame, cells: int) -> pl.DataFrame:
    """One day of one forecast against the `observed_hours` of that day, for each gear, over all `cells`."""
    both = forecast.join(observed, CELL, "full", coalesce=True).sort(CELL)
    scores: dict[str, pl.Expr] = {}
    for prefix, hours in (("", "fishing_hours"), ("persistence_", "persistence_hours")):
        error = pl.col(hours).fill_null(0) - pl.col("observed_hours").fill_null(0)
        scores |= {f"{prefix}rmse": ((error**2).sum() / cells).sqrt(), f"{prefix}mae": error.abs().sum() / cells}
    return both.group_by("gear", maintain_order=True).agg(**{name: score.round(5) for name, score in scores.items()})


def verify_days(
    issued: pl.DataFrame, issues: Sequence[str], history: History, gears: Sequence[str], grid: Grid
) -> pl.DataFrame:
    """The errors of these issues on each day of `history` that they reach."""
    scored = [VERIFICATION.dtypes.to_frame()]
    for day in history.days:
        observed = as_cells({"observed_hours": history.hours(day)}, gears, grid)
        for issue in issues:
            if (lead := steps_between(issue, day) + 1) in LEADS:
                errors = verify(issued.filter(issue=issue, date=day), observed, history.sea.size)
                scored.append(
                    VERIFICATION.conform(errors.with_columns(issue=pl.lit(issue), lead=lead, date=pl.lit(day)))
                )
    return pl.concat(scored)


def rmse_over_persistence(verified: pl.DataFrame) -> float:
    """Of the newest forecast of each day. Where both have no error, it is 1."""
    newest = verified.filter(pl.col("lead") == pl.col("lead").min().over("date"))
    ours, naive = (float(np.linalg.norm(newest[name])) + 0.01 for name in ("rmse", "persistence_rmse"))
    return round(ours / naive, 3)
