"""The grounds section: the forecast, past forecasts beside what was observed, and the scores."""

from pathlib import Path
from typing import Any

import pandas as pd
from markupsafe import Markup

from fish_assets.geo.box import Box
from fish_assets.geo.grid import Grid
from fish_assets.grounds.classes import class_index
from fish_assets.grounds.schemas import CLASSES
from fish_assets.periods import shift
from fish_assets.report import maps

# Light to dark, so the order survives colour blindness and a grey printer.
CLASS_STYLE = maps.classes(CLASSES, ("#fde9a9", "#5fb8c4", "#1f3f8f"), "Catch rate")
MONTHS_SHOWN = 12


def _class_cells(grid: Grid, rows: pd.DataFrame, column: str, texts: list[str], **style: Any) -> maps.Trace:
    lat, lon = rows["lat"].to_numpy(), rows["lon"].to_numpy()
    plane = grid.paint(lat, lon, class_index(rows[column]))
    return maps.cells(grid, plane, xgap=1, ygap=1, **CLASS_STYLE, **maps.hover_text(grid, lat, lon, texts), **style)


def _forecast_cells(grid: Grid, rows: pd.DataFrame) -> maps.Trace:
    texts = [
        f"<b>{row.predicted}</b>: low {row.p_low:.0%}, medium {row.p_medium:.0%}, high {row.p_high:.0%}"
        + (f"<br>expected {row.expected_cpue:.1f} fish per 1,000 hooks" if pd.notna(row.expected_cpue) else "")
        for row in rows.itertuples()
    ]
    return _class_cells(grid, rows, "predicted", texts)


def _forecast_map(grid: Grid, forecast: pd.DataFrame) -> Markup:
    frames = {}
    for month, rows in forecast.groupby("month"):
        doubtful = rows[rows["unverified"]]
        marks = {
            "type": "scatter",
            "mode": "markers",
            "x": grid.box.unwrap(doubtful["lon"]).tolist(),
            "y": doubtful["lat"].tolist(),
            "marker": {
                "symbol": "circle",
                "size": 6,
                "color": "white",
                "line": {"color": "#333", "width": 1},
            },
            "name": "unverified: seldom published",
            "showlegend": True,
            "hoverinfo": "skip",
        }
        frames[month] = [[_forecast_cells(grid, rows), marks]]
    return maps.map_figure(grid, frames, ["Forecast"])


def _verification_map(grid: Grid, tested: pd.DataFrame) -> Markup:
    frames = {}
    for month, rows in list(tested.groupby("month"))[-MONTHS_SHOWN:]:
        texts = [f"<b>{row.observed}</b>: {row.cpue:.1f} fish per 1,000 hooks" for row in rows.itertuples()]
        frames[month] = [
            [_forecast_cells(grid, rows)],
            [_class_cells(grid, rows, "observed", texts, showscale=False)],
        ]
    return maps.map_figure(grid, frames, ["Forecast one month ahead", "Observed"], start=-1)


def _wide(scores: pd.DataFrame, index: list[str]) -> list[dict]:
    return (
        scores.pivot_table("value", [*index, "n"], "metric", sort=False)
        .reindex(columns=scores["metric"].unique())
        .reset_index()
        .to_dict("records")
    )


def _outlook(cells: pd.DataFrame) -> dict[str, Any]:
    verified = cells.query("unverified == False").sort_values("expected_cpue", ascending=False, kind="stable").head(1)
    best = [{"place": maps.place_name(row.lat, row.lon), "cpue": row.expected_cpue} for row in verified.itertuples()]
    return {
        "cells": len(cells),
        "high": (cells["predicted"] == "high").sum(),
        "unverified": cells["unverified"].sum(),
        "best": next(iter(best), None),
    }


def section(folder: Path, settings: dict[str, Any]) -> dict[str, Any]:
    grid = Grid(Box(**settings["box"]), settings["cell_degrees"])
    forecast, predictions, scores, confusion = (
        pd.read_csv(folder / f"{name}.csv").fillna({"lead": 0})
        for name in ("forecast", "test_predictions", "scores", "confusion")
    )
    periods, leads = (pd.read_parquet(folder / f"{name}.parquet") for name in ("periods", "leads"))
    periods = periods.set_index("protocol")
    longest = "backtest" if "backtest" in periods.index else "holdout"
    headline = scores[(scores["protocol"] == longest) & (scores["lead"] == 1)]
    zones = headline[(headline["metric"] == "accuracy") & (headline["group"] != "all")]
    of_auto = "model == 'auto' and lead == 1"
    counts = confusion.query(f"{of_auto} and group == 'all' and protocol == @longest").set_index(
        ["observed", "predicted"]
    )["n"]
    nearest, tested = forecast[forecast["lead"] == 1], predictions.query(of_auto)
    return {
        "outlook": _outlook(nearest),
        "newest_catch": shift(leads["month"].iloc[0], -int(leads["catch_age_months"].iloc[0])),
        "species": settings["species"],
        "catch_delay": settings["catch_delay_months"],
        "leads": leads.to_dict("records"),
        "masking": leads["masking"].iloc[0],
        "min_vessels": settings["min_vessels"],
        "forecast_map": _forecast_map(grid, forecast) if len(forecast) else "",
        "verification_map": _verification_map(grid, tested) if len(tested) else "",
        "tests": [
            {
                "protocol": protocol,
                "first": first,
                "last": last,
                "rows": _wide(
                    scores.query("protocol == @protocol and group == 'all'").sort_values(
                        "lead", kind="stable", key=lambda lead: lead.replace(0, 99)
                    ),
                    ["lead", "model"],
                ),
            }
            for protocol, (first, last) in periods.iterrows()
        ],
        "longest": longest,
        "zones": zones.pivot_table("value", ["group", "n"], "model", sort=False).reset_index().to_dict("records")[::-1],
        "classes": [
            row | {"counts": [counts[row["group"], other] for other in CLASSES]}
            for row in _wide(headline[(headline["model"] == "auto") & headline["group"].isin(CLASSES)], ["group"])
        ],
    }
