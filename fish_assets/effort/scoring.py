"""Trials of a forecaster on the holdout and on rolling origins, and their scores."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl
import xarray as xr

from fish_assets.effort.history import LEADS, Forecaster, History
from fish_assets.effort.schemas import ERRORS
from fish_assets.effort.served import MIN_DAYS, ServedEffort
from fish_assets.geo.netcdf import in_hours, writing_maps
from fish_assets.learning.scores import Group, Terms, as_scores, score_rows
from fish_assets.learning.splits import holdout_start, start_of_newest
from fish_assets.periods import shift, steps_between
from fish_assets.threads import work_behind

TOP_SHARE, TEST_PERCENT = 0.05, 20
_PENALTY = 20
"""Winkler's, for each hour outside a 90% interval."""
BACKTEST_ORIGINS, MAX_BACKTEST_DAYS = 3, 180


class Trial(NamedTuple):
    protocol: str
    lead: int
    target: str
    hours: np.ndarray
    interval: np.ndarray | None
    total_interval: np.ndarray | None


def first_test_day(days: Sequence[str], test_from: str | None) -> str | None:
    """None while there are too few complete `days`. The default moves in steps, to spare the networks."""
    if len(days) <= MIN_DAYS:
        return None
    first = test_from or max(start_of_newest(days, TEST_PERCENT, in_steps=True), days[MIN_DAYS])
    return holdout_start(days, first, MIN_DAYS, "effort.test_from", "complete days")


def origins(days: Sequence[str], test_from: str) -> list[str]:
    """The days on which the backtest refits. It covers the later half of the days, and `test_from` is one of them."""
    later = days[max(len(days) // 2, len(days) - MAX_BACKTEST_DAYS, MIN_DAYS) :]
    evenly = [later[len(later) * step // BACKTEST_ORIGINS] for step in range(BACKTEST_ORIGINS if later else 0)]
    if evenly and test_from > evenly[0]:
        evenly.remove(min(evenly[1:], key=lambda day: abs(steps_between(day, test_from))))
        evenly.append(test_from)
    return sorted(set(evenly))


def trials(
    history: History,
    fit: Callable[[History], Forecaster],
    test_from: str,
    rolling: bool = True,
    leads: Sequence[int] = LEADS,
) -> Iterator[Trial]:
    """Every forecast of a complete day from a complete day, by a fit that saw no day after that anchor."""
    fitted = cache(lambda origin: fit(history.before(origin)))
    starts = origins(history.days, test_from) if rolling else []
    cases: dict[tuple[str, str, int], list[str]] = {}
    for anchor, lead, _ in history.pairs(leads=leads):
        issue = shift(anchor, 1)
        if issue >= test_from:
            cases.setdefault((test_from, anchor, lead), []).append("holdout")
        for start, end in pairwise([*starts, "9999"]):
            if start <= issue < end:
                cases.setdefault((start, anchor, lead), []).append("backtest")
    for (origin, anchor, lead), protocols in sorted(cases.items()):
        model, target = fitted(origin), shift(anchor, lead)
        hours = model.forecast(history, anchor, target)
        of_cells = of_totals = None
        if isinstance(model, ServedEffort):
            of_cells, of_totals = (
                model.interval(history, hours, anchor, target),
                model.total_interval(hours, anchor, target),
            )
        yield from (Trial(one, lead, target, hours.astype(np.float32), of_cells, of_totals) for one in protocols)


def top_overlap(observed: np.ndarray, forecast: np.ndarray) -> tuple[int, int]:
    """How many of the busiest 5% of cells the forecast has among its own, and of how many. Empty cells never count.

    >>> top_overlap(np.arange(40.0), np.roll(np.arange(40.0), -1))
    (1, 2)
    """
    count = max(round(TOP_SHARE * observed.size), 1)
    busiest, named = (
        {cell for cell in np.argpartition(-hours.ravel(), count - 1)[:count] if hours.flat[cell] > 0}
        for hours in (observed, forecast)
    )
    return len(busiest & named), len(busiest)


def error_sums(
    observed: np.ndarray,
    forecast: np.ndarray,
    gears: Sequence[str],
    interval: np.ndarray | None = None,
    total_interval: np.ndarray | None = None,
) -> Iterator[dict[str, Any]]:
    """For each gear, the sums that all scores are ratios of."""
    for place, gear in enumerate(gears):
        truth, error = observed[place], (forecast[place] - observed[place]).astype(float)
        hits, busiest = top_overlap(truth, forecast[place])
        low, high = np.full((2, *truth.shape), np.nan) if interval is None else interval[:, place]
        least, most = (np.nan, np.nan) if total_interval is None else total_interval[:, place]
        missed = np.maximum(low - truth, 0) + np.maximum(truth - high, 0)
        yield {
            "gear": gear,
            "cells": truth.size,
            "squared": (error**2).sum(),
            "absolute": abs(error).sum(),
            "hits": hits,
            "busiest": busiest,
            "covered": int(((high > 0) & (low <= truth) & (truth <= high)).sum()),
            "bounded": int((high > 0).sum()),
            "width": np.nansum(high - low),
            "penalised": np.nansum(high - low + _PENALTY * missed),
            "observed": float(truth.sum()),
            "error": error.sum(),
            "total_covered": int(most > 0 and least <= truth.sum() <= most),
            "total_bounded": int(most > 0),
        }


def record_trials(made: Iterable[Trial], history: History, frame: xr.Dataset, file: Path) -> pl.DataFrame:
    """The `error_sums` of each trial. Its forecasts go to a NetCDF file with the axes of `frame`."""
    forecasts = in_hours(holdout="Forecast by the fit before the holdout", backtest="Forecast from rolling origins")
    rows: list[dict[str, Any]] = []
    gears = frame["gear"].values.tolist()
    with writing_maps(file, frame, in_hours(observed="Fishing hours") | forecasts, forecasts) as put:

        def record(trial: Trial) -> None:
            put(trial.protocol, trial.target, hours := trial.hours.round(2), trial.lead)
            case = {"protocol": trial.protocol, "lead": trial.lead, "date": trial.target}
            by_gear = error_sums(history.hours(trial.target), hours, gears, trial.interval, trial.total_interval)
            rows.extend(case | sums for sums in by_gear)

        work_behind(record, made)
        for day in sorted({str(row["date"]) for row in rows}):
            put("observed", day, history.hours(day))
    return pl.DataFrame(rows, ERRORS.dtypes)


_RATIOS = {
    "rmse": ("squared", "cells", 0.5),
    "mae": ("absolute", "cells", 1),
    "top_overlap": ("hits", "busiest", 1),
    "interval_coverage": ("covered", "bounded", 1),
    "interval_width": ("width", "bounded", 1),
    "interval_score": ("penalised", "bounded", 1),
    "bias": ("error", "observed", 1),
    "total_coverage": ("total_covered", "total_bounded", 1),
    "rmse_over_persistence": ("squared", "persistence_squared", 0.5),
}


def _formulas(sums: Terms) -> Terms:
    defined = {metric: ratio for metric, ratio in _RATIOS.items() if sums[ratio[1]][0] > 0}
    return {metric: (sums[above] / sums[below]) ** power for metric, (above, below, power) in defined.items()}


def score_errors(errors: pl.DataFrame) -> pl.DataFrame:
    """Scores by gear and for all. The intervals resample blocks of days."""
    case = ["protocol", "lead", "date", "gear"]
    errors = errors.join(errors.filter(model="persistence").select(*case, persistence_squared="squared"), case, "left")
    both = pl.concat([errors.with_columns(gear=pl.lit("all")), errors]).fill_null(0)
    rows = []
    for names, cases in both.sort("date").partition_by("model", "protocol", "lead", "gear", as_dict=True).items():
        day = cases["date"].rank("dense").to_numpy() - 1
        days_per_block = round((day.max() + 1) ** (1 / 3))
        terms = {name: cases[name].to_numpy() for above, below, _ in _RATIOS.values() for name in (above, below)}
        rows += score_rows(Group(*names), terms, _formulas, day // days_per_block, terms["cells"].sum())
    order = ["protocol", "lead", "group", "model"]
    return as_scores(rows).sort(order, descending=[True, False, False, False], maintain_order=True)
