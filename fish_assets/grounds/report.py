"""The grounds section: the forecast, past forecasts beside what was observed, and the scores."""

from pathlib import Path
from typing import Any

import polars as pl
from markupsafe import Markup

from fish_assets.frames import read_table
from fish_assets.geo.box import Box
from fish_assets.geo.grid import Grid
from fish_assets.grounds.classes import class_index
from fish_assets.grounds.schemas import CLASSES
from fish_assets.periods import shift
from fish_assets.report import maps
from fish_assets.report.figures import Trace

# Light to dark, so the order survives colour blindness and a grey printer.
CLASS_STYLE = maps.classes(CLASSES, ("#fde9a9", "#5fb8c4", "#1f3f8f"), "Catch rate")
MONTHS_SHOWN = 12
_UNVERIFIED: Trace = {
    "type": "scatter",
    "mode": "markers",
    "marker": {"symbol": "circle", "size": 6, "color": "white", "line": {"color": "#333", "width": 1}},
    "name": "unverified: seldom published",
    "showlegend": True,
    "hoverinfo": "skip",
}


def _class_cells(grid: Grid, rows: pl.DataFrame, column: str, texts: list[str], **style: Any) -> Trace:
    lat, lon = rows["lat"].to_numpy(), rows["lon"].to_numpy()
    plane = grid.paint(lat, lon, class_index(rows[column]))
    return maps.cells(grid, plane, xgap=1, ygap=1, **CLASS_STYLE, **maps.hover_text(grid, lat, lon, texts), **style)


def _forecast_cells(grid: Grid, rows: pl.DataFrame) -> Trace:
    texts = []
    for row in rows.iter_rows(named=True):
        text = "<b>{predicted}</b>: low {p_low:.0%}, medium {p_medium:.0%}, high {p_high:.0%}"
        if row["expected_cpue"] is not None:
            text += "<br>expected {expected_cpue:.1f} fish per 1,000 hooks"
        texts.append(text.format(**row))
    return _class_cells(grid, rows, "predicted", texts)


def _by_month(rows: pl.DataFrame) -> list[tuple[str, pl.DataFrame]]:
    return [(month, rows.filter(month=month)) for month in rows["month"].unique().sort()]


def _forecast_map(grid: Grid, forecast: pl.DataFrame) -> Markup:
    frames = {}
    for month, rows in _by_month(forecast):
        doubtful = rows.filter("unverified")
        places = {"x": grid.box.unwrap(doubtful["lon"].to_numpy()).tolist(), "y": doubtful["lat"].to_list()}
        frames[month] = [[_forecast_cells(grid, rows), _UNVERIFIED | places]]
    return maps.map_figure(grid, frames, ["Forecast"])


def _verification_map(grid: Grid, tested: pl.DataFrame) -> Markup:
    frames = {}
    for month, rows in _by_month(tested)[-MONTHS_SHOWN:]:
        texts = [f"<b>{name}</b>: {rate:.1f} fish per 1,000 hooks" for name, rate in rows["observed", "cpue"].rows()]
        frames[month] = [[_forecast_cells(grid, rows)], [_class_cells(grid, rows, "observed", texts, showscale=False)]]
    return maps.map_figure(grid, frames, ["Forecast one month ahead", "Observed"], start=-1)


def _outlook(cells: pl.DataFrame) -> dict[str, Any]:
    verified = cells.remove("unverified").sort("expected_cpue", descending=True, maintain_order=True)
    best = None
    if verified.height:
        lat, lon, rate = verified["lat", "lon", "expected_cpue"].row(0)
        best = {"place": maps.place_name(lat, lon), "cpue": rate}
    high = cells.filter(predicted="high").height
    return {"cells": cells.height, "high": high, "unverified": cells["unverified"].sum(), "best": best}


def section(folder: Path, summary: dict[str, Any]) -> dict[str, Any]:
    grid = Grid(Box(**summary["box"]), summary["cell_degrees"])
    forecast, tested, scores, confusion = (
        read_table(folder / f"{name}.parquet") for name in ("forecast", "tested", "data", "confusion")
    )
    tests = []
    for period in summary["periods"]:
        overall = scores.filter(protocol=period["protocol"], group="all").sort(
            "lead", nulls_last=True, maintain_order=True
        )
        tests.append(
            period | {"rows": overall.pivot("metric", index=["lead", "model", "n"], values="value").to_dicts()}
        )

    longest = "backtest" if "backtest" in scores["protocol"] else "holdout"
    headline = scores.filter(protocol=longest, lead=1)
    zones = headline.filter(pl.col("group") != "all", metric="accuracy").pivot(
        "model", index=["group", "n"], values="value"
    )
    counts = confusion.filter(model="auto", protocol=longest, lead=1, group="all")
    classes = headline.filter(pl.col("group").is_in(CLASSES), model="auto").pivot(
        "metric", index="group", values="value"
    )
    nearest = summary["leads"][0]
    return summary | {
        "outlook": _outlook(forecast.filter(lead=1)),
        "newest_catch": shift(nearest["month"], -nearest["catch_age_months"]),
        "forecast_map": _forecast_map(grid, forecast) if forecast.height else "",
        "verification_map": _verification_map(grid, tested) if tested.height else "",
        "tests": tests,
        "longest": longest,
        "zones": zones.reverse().to_dicts(),
        "classes": [
            row | {"counts": counts.filter(observed=row["group"])["n"].to_list()} for row in classes.to_dicts()
        ],
    }
