"""The effort section: fishing hours by gear, and how complete each day's feed was."""

from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from markupsafe import Markup

from fish_assets.geo.box import Box, box_around
from fish_assets.geo.grid import Grid
from fish_assets.report import maps
from fish_assets.report.figures import Trace, embed, plain

MAX_CELLS_DRAWN = 40_000
WHOLE_DAY = 0.9


def drawn_grid(cells: pl.DataFrame, settings: dict[str, Any], most: int) -> Grid:
    """The effort grid, with cells merged until there are at most about `most`."""
    size = 1 / settings["cells_per_degree"]
    box = (
        Box(**settings["box"]) if settings["box"] else box_around(cells["lat"].to_numpy(), cells["lon"].to_numpy(), 0.5)
    )
    return Grid(box, size * np.ceil(np.sqrt(np.prod(Grid(box, size).shape) / most)))


def summed(grid: Grid, cells: pl.DataFrame, amount: str) -> np.ndarray:
    place = grid.locate(cells["lat"].to_numpy(), cells["lon"].to_numpy())
    return np.bincount(place[place >= 0], cells[amount].to_numpy()[place >= 0], np.prod(grid.shape)).reshape(grid.shape)


def _hours_map(cells: pl.DataFrame, gears: list[str], settings: dict[str, Any]) -> Markup:
    grid = drawn_grid(cells, settings, MAX_CELLS_DRAWN)
    planes = {
        plain(name): summed(grid, cells.filter(gear=name) if name in gears else cells, "fishing_hours")
        for name in ["all gears"] * (len(gears) > 1) + gears
    }
    top = max(plane.max() for plane in planes.values())
    frames = {name: [[maps.log_cells(grid, plane, top, "hours")]] for name, plane in planes.items()}
    return maps.map_figure(grid, frames, ["Fishing hours"])


def _coverage_chart(days: pl.DataFrame) -> Markup:
    missing = days.filter(coverage=0)
    bars = {"type": "bar", "x": days["date"].to_list(), "y": days["coverage"].to_list(), "name": "feed running"}
    crosses: Trace = {
        "type": "scatter",
        "mode": "markers",
        "x": missing["date"].to_list(),
        "y": [0.06] * missing.height,
    }
    crosses |= {"name": "no feed", "marker": {"symbol": "x", "size": 9, "color": "#d55e00"}, "hoverinfo": "x+name"}
    layout = {
        "height": 220,
        "yaxis": {"tickformat": ".0%", "range": [0, 1.02]},
        "legend": {"orientation": "h", "y": 1.25},
    }
    return embed([bars, crosses], layout)


def section(folder: Path, settings: dict[str, Any]) -> dict[str, Any]:
    cells, days, totals = (
        pl.read_parquet(folder / f"{name}.parquet", glob=False) for name in ("period", "data", "totals")
    )
    shown = cells.filter(pl.col("fishing_hours") > 0)
    return {
        "first": days["date"].min(),
        "last": days["date"].max(),
        "min_vessels": settings["min_vessels"],
        "unmasked": totals["uncounted"].any() or settings["min_vessels"] == 1,
        "gears": totals.to_dicts(),
        "map": _hours_map(shown, sorted(shown["gear"].unique()), settings) if shown.height else None,
        "coverage_chart": _coverage_chart(days),
        "days": days.height,
        "missing_days": days.filter(coverage=0).height,
        "partial_days": days.filter(pl.col("coverage").is_between(0, WHOLE_DAY, closed="none")).height,
    }
