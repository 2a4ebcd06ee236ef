"""The effort forecast's section: the week ahead, past forecasts beside the truth, and the scores."""

from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from markupsafe import Markup

from fish_assets.effort.report import drawn_grid, gear_panels, hours_layers, hours_map, summed
from fish_assets.effort.served import BASELINES
from fish_assets.frames import read_table
from fish_assets.geo.grid import Grid
from fish_assets.report import maps
from fish_assets.report.figures import COLOURS, band, embed, plain
from fish_assets.report.names import name_of
from fish_assets.report.scores import Contest, contest, outcome_of, wide
from fish_assets.words import _

MAX_CELLS_DRAWN, LEAST_HOURS = 10_000, 0.5
_ERRORS = ("#0072b2", "#8cc3e3", "#f0f0f0", "#f0b183", "#d55e00")


def _week_map(forecast: pl.DataFrame, grid: Grid) -> Markup:
    panels, days = gear_panels(forecast), sorted(set(forecast["date"]))
    return hours_map(
        grid, {day: hours_layers(grid, forecast.filter(date=day), panels, LEAST_HOURS) for day in days}, panels
    )


def _totals_chart(totals: pl.DataFrame) -> Markup:
    traces = []
    for place, ((gear,), rows) in enumerate(totals.group_by("gear", maintain_order=True)):
        days, colour = rows["date"].to_list(), COLOURS[place % len(COLOURS)]
        traces += band(days, rows["low_hours"].to_list(), rows["high_hours"].to_list(), colour, legendgroup=place)
        line = {"type": "scatter", "name": plain(name_of(gear)), "line": {"color": colour}, "legendgroup": place}
        traces.append(line | {"x": days, "y": rows["fishing_hours"].to_list()})
    return embed(
        traces, y=_("hours"), xaxis={"tickformat": "%m-%d", "dtick": 86_400_000}, yaxis={"rangemode": "tozero"}
    )


def _past_map(past: pl.DataFrame, grid: Grid) -> Markup:
    frames, most = {}, 0.0
    for day in sorted(set(past["date"])):
        observed, forecast = (summed(grid, past.filter(date=day), name) for name in ("observed", "forecast"))
        layers = [maps.plane(hours, hours > LEAST_HOURS) for hours in (observed, forecast)]
        frames[day] = [*layers, maps.plane(forecast - observed, observed + forecast > LEAST_HOURS)]
        most = max(most, observed.max(), forecast.max())
    wide_of = float(f"{max(most / 10, 1):.1g}")
    errors = maps.steps(_("hours too many"), (np.array([-1, -0.2, 0.2, 1]) * wide_of).tolist(), _ERRORS)
    hours = maps.hours_scale(most)
    return maps.map_figure(grid, frames, [(_("Observed"), hours), (_("Forecast"), hours), (_("Error"), errors)], -1)


def _lead_chart(scores: pl.DataFrame) -> Markup:
    """Of the models that forecast past the next day."""
    scores = scores.filter(pl.col("lead").max().over("model") > 1, group="all", metric="rmse")
    lines = [
        {"type": "scatter", "name": name_of(model), "x": leads["lead"].to_list(), "y": leads["value"].to_list()}
        for (model,), leads in scores.group_by("model", maintain_order=True)
    ]
    return embed(lines, _("days ahead"), _("Typical error"), 300, xaxis={"dtick": 1})


def _contest(scores: pl.DataFrame) -> Contest | None:
    """Days differ far more than models do, so the gain over persistence is judged day by day."""
    next_day = scores.filter(
        protocol="backtest" if "backtest" in scores["protocol"] else "holdout", lead=1, group="all"
    )
    if not (found := contest(next_day, "rmse", BASELINES, less_is_better=True)) or found.baseline != "persistence":
        return found
    own = dict(next_day.filter(model="auto")["metric", "value"].rows())
    ends = (own.get(f"rmse_over_persistence_{end}") for end in ("low", "high"))
    return found._replace(outcome=outcome_of(1, next(ends), next(ends), less_is_better=True))


def section(folder: Path, settings: dict[str, Any]) -> dict[str, Any]:
    scores, forecast = (read_table(folder / f"{name}.parquet") for name in ("data", "forecast"))
    past, totals = (
        read_table(file) if (file := folder / f"{name}.parquet").exists() else forecast.clear()
        for name in ("past", "totals")
    )
    grid, tests = drawn_grid(forecast, settings, MAX_CELLS_DRAWN), []
    is_listed = (pl.col("group") == "all") | (
        pl.col("model").is_in(["auto", *BASELINES]) & (scores["group"].n_unique() > 2)
    )
    for (protocol,), tested in scores.group_by("protocol", maintain_order=True):
        rows = wide(tested.filter(is_listed, lead=1).sort("group", maintain_order=True), "group")
        tests.append({"protocol": protocol, "rows": rows, "chart": _lead_chart(tested)})
    return {
        "first": totals["date"].min(),
        "last": totals["date"].max(),
        "headline": {"hours on the first day": totals.filter(lead=1)["fishing_hours"].sum()} if totals.height else {},
        "hidden_gears": ", ".join(map(name_of, settings["hidden_gears"])),
        "contest": _contest(scores),
        "last_seen": settings["newest_day"],
        "min_vessels": settings["min_vessels"],
        "totals_chart": _totals_chart(totals) if totals.height else None,
        "week_map": _week_map(forecast, grid) if forecast.height else None,
        "past_map": _past_map(past, grid) if past.height else None,
        "tests": tests,
    }
