"""Trials of a forecaster on the holdout and on rolling origins, and their scores."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from fish_assets.effort.history import LEADS, Forecaster, History
from fish_assets.effort.served import MIN_DAYS, Served
from fish_assets.learning.metrics import as_scores, ratio_interval
from fish_assets.periods import shift, steps_between

TOP_SHARE = 0.05
BACKTEST_ORIGINS, MAX_BACKTEST_DAYS = 3, 180


class Trial(NamedTuple):
    protocol: str
    lead: int
    target: str
    hours: np.ndarray
    interval: np.ndarray | None


def default_test_from(whole: Sequence[str]) -> str:
    """About the last fifth of the days. It moves in steps, so that the networks are not retrained daily."""
    place = len(whole) * 4 // 5
    return whole[place - place % (30 if place >= 90 else 7 if place >= 21 else 1)]


def origins(whole: Sequence[str], test_from: str) -> list[str]:
    """The days on which the backtest refits. It covers the later half of the days, and `test_from` is one of them."""
    later = whole[max(len(whole) // 2, len(whole) - MAX_BACKTEST_DAYS, MIN_DAYS) :]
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
    """Every forecast of a whole day from a whole day, by a fit that saw no day after that anchor."""
    fitted = cache(lambda origin: fit(history.before(origin)))
    starts = origins(history.whole, test_from) if rolling else []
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
        interval = model.interval(history, hours, anchor, target) if isinstance(model, Served) else None
        yield from (Trial(protocol, lead, target, hours.astype(np.float32), interval) for protocol in protocols)


def top_overlap(observed: np.ndarray, forecast: np.ndarray) -> tuple[int, int]:
    """How many of the busiest 5% of cells the forecast has among its own, and of how many. Empty cells never count."""
    count = max(round(TOP_SHARE * observed.size), 1)
    busiest, named = (
        {cell for cell in np.argpartition(-hours.ravel(), count - 1)[:count] if hours.flat[cell] > 0}
        for hours in (observed, forecast)
    )
    return len(busiest & named), len(busiest)


def error_sums(
    observed: np.ndarray, forecast: np.ndarray, gears: Sequence[str], interval: np.ndarray | None = None
) -> Iterator[dict[str, Any]]:
    """For each gear, the sums that all scores are ratios of."""
    for place, gear in enumerate(gears):
        truth, error = observed[place], (forecast[place] - observed[place]).astype(float)
        hits, busiest = top_overlap(truth, forecast[place])
        low, high = np.full((2, *truth.shape), np.nan) if interval is None else interval[:, place]
        yield {
            "gear": gear,
            "cells": truth.size,
            "squared": (error**2).sum(),
            "absolute": abs(error).sum(),
            "hits": hits,
            "busiest": busiest,
            "covered": int(((high > 0) & (low <= truth) & (truth <= high)).sum()),
            "bounded": int((high > 0).sum()),
        }


_RATIOS = {
    "rmse": ("squared", "cells", 0.5),
    "mae": ("absolute", "cells", 1),
    "top_overlap": ("hits", "busiest", 1),
    "interval_coverage": ("covered", "bounded", 1),
    "rmse_over_persistence": ("squared", "persistence_squared", 0.5),
}


def score_errors(errors: pl.DataFrame) -> pl.DataFrame:
    """Scores by gear and for all, each with a 95% interval from resampling blocks of days."""
    case = ["protocol", "lead", "date", "gear"]
    errors = errors.join(errors.filter(model="persistence").select(*case, persistence_squared="squared"), case, "left")
    rows = []
    both = pl.concat([errors.with_columns(gear=pl.lit("all")), errors])
    for names, own in both.sort("date").partition_by("model", "protocol", "lead", "gear", as_dict=True).items():
        day = own["date"].rank("dense").to_numpy() - 1
        blocks = day // round((day.max() + 1) ** (1 / 3))
        for metric, (above, below, power) in _RATIOS.items():
            if own[below].sum():
                top, bottom = own[above].to_numpy(), own[below].to_numpy()
                with np.errstate(invalid="ignore", divide="ignore"):
                    values = np.array([top.sum() / bottom.sum(), *ratio_interval(top, bottom, blocks)]) ** power
                ends = zip(("", "_low", "_high"), values, strict=True)
                rows += [(*names, metric + end, value, own["cells"].sum()) for end, value in ends]
    table = as_scores(rows)
    return table.sort("protocol", "lead", "group", "model", descending=[True, False, False, False], maintain_order=True)
