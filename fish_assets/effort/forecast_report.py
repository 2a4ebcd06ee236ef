"""The effort forecast's section: the week ahead, past forecasts beside the truth, and the scores."""

from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from markupsafe import Markup

from fish_assets.effort.report import drawn_grid, summed
from fish_assets.frames import read_table
from fish_assets.geo.grid import Grid
from fish_assets.report import maps
from fish_assets.report.figures import embed, plain
from fish_assets.report.scores import by_model

MAX_CELLS_DRAWN, MAX_GEARS_DRAWN = 10_000, 4
_LEADING = ["auto", "persistence", "historical_average", "multitask_convlstm"]


def _week_map(forecast: pl.DataFrame, grid: Grid) -> Markup:
    gears = forecast.group_by("gear").agg(pl.col("fishing_hours").sum()).sort("fishing_hours", "gear", descending=True)
    drawn = gears["gear"].head(MAX_GEARS_DRAWN)
    planes = {
        day: [summed(grid, forecast.filter(date=day, gear=gear), "fishing_hours") for gear in drawn]
        for day in sorted(set(forecast["date"]))
    }
    top = np.max(list(planes.values()))
    frames = {
        day: [[maps.log_cells(grid, _visible(plane), top, "hours")] for plane in by_gear]
        for day, by_gear in planes.items()
    }
    return maps.map_figure(grid, frames, [plain(gear) for gear in drawn])


def _visible(hours: np.ndarray) -> np.ndarray:
    return np.where(hours < 0.5, 0, hours)


def _past_map(past: pl.DataFrame, grid: Grid) -> Markup:
    planes = {
        day: [summed(grid, past.filter(date=day), name) for name in ("observed", "forecast")]
        for day in sorted(set(past["date"]))
    }
    top, frames = np.max(list(planes.values())), {}
    for day, (observed, forecast) in planes.items():
        both = [maps.log_cells(grid, _visible(plane), top, "hours") for plane in (observed, forecast)]
        error = maps.cells(
            grid,
            np.where(_visible(observed + forecast) > 0, forecast - observed, np.nan).round(1),
            colorscale=[[0, "#0072b2"], [0.5, "#f0f0f0"], [1, "#d55e00"]],
            zmin=-top / 8,
            zmax=top / 8,
            colorbar={"title": {"text": "error, hours"}, "thickness": 14, "len": 0.5, "y": 0.22},
            hovertemplate="%{z:+} hours<extra></extra>",
        )
        upper = {"colorbar": both[0]["colorbar"] | {"len": 0.5, "y": 0.78}}
        frames[day] = [[both[0] | upper], [both[1] | {"showscale": False}], [error]]
    return maps.map_figure(grid, frames, ["Observed", "Forecast", "Forecast less observed"], -1)


def _lead_chart(scores: pl.DataFrame) -> Markup:
    """Of the models that forecast past the next day."""
    scores = scores.filter(pl.col("lead").max().over("model") > 1)
    lines = [
        {
            "type": "scatter",
            "mode": "lines+markers",
            "name": model,
            "x": leads["lead"].to_list(),
            "y": leads["value"].to_list(),
        }
        for (model,), leads in scores.filter(group="all", metric="rmse").group_by("model", maintain_order=True)
    ]
    axes = {"xaxis": {"title": {"text": "days ahead"}, "dtick": 1}, "yaxis": {"title": {"text": "RMSE, hours"}}}
    return embed(lines, {"height": 300, **axes})


def section(folder: Path, settings: dict[str, Any]) -> dict[str, Any]:
    scores, forecast = (read_table(folder / f"{name}.parquet") for name in ("data", "forecast"))
    past = read_table(file) if (file := folder / "past.parquet").exists() else forecast.clear()
    grid, tests = drawn_grid(forecast, settings, MAX_CELLS_DRAWN), []
    one_gear = scores["group"].n_unique() == 2
    for (protocol,), tested in scores.group_by("protocol", maintain_order=True):
        wide = tested.filter(lead=1).pivot("metric", index=["group", "model", "n"], values="value")
        by_gear = pl.col("model").is_in([] if one_gear else _LEADING)
        rows = wide.filter((pl.col("group") == "all") | by_gear).sort("group", "rmse").to_dicts()
        tests.append({"protocol": protocol, "rows": rows, "chart": _lead_chart(tested)})
    first = min(forecast["date"], default=None)
    return {
        "first": first,
        "first_hours": forecast.filter(pl.col("date").eq_missing(first))["fishing_hours"].sum(),
        "last_seen": settings["newest_day"],
        "rmse": by_model(scores, "rmse", protocol="holdout", lead=1),
        "last": forecast["date"].max(),
        "min_vessels": settings["min_vessels"],
        "week_map": _week_map(forecast, grid) if forecast.height else None,
        "served": sorted(set(forecast["model"])),
        "past_map": _past_map(past, grid) if past.height else None,
        "tests": tests,
    }
