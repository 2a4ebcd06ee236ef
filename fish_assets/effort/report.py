"""The effort section: fishing hours by gear, and how complete each day's feed was."""

from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from markupsafe import Markup

from fish_assets.frames import read_table
from fish_assets.geo.box import Box, box_around
from fish_assets.geo.grid import Grid
from fish_assets.report import maps
from fish_assets.report.figures import Trace, embed, plain
from fish_assets.voyages.schemas import MIN_COVERAGE

MAX_CELLS_DRAWN, MAX_PANELS, MAX_PERIODS = 12_000, 4, 12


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


def _hours_map(cells: pl.DataFrame, settings: dict[str, Any]) -> Markup:
    """A panel for each of the main gears. The slider goes from the whole period through its newest parts."""
    grid = drawn_grid(cells, settings, MAX_CELLS_DRAWN)
    gears = cells.group_by("gear").agg(pl.col("fishing_hours").sum()).sort("fishing_hours", "gear", descending=True)
    names = gears["gear"].to_list()
    panels = {plain(gear): [gear] for gear in names[: MAX_PANELS - 1]}
    panels |= {plain(names[-1]) if len(names) == MAX_PANELS else "others": names[MAX_PANELS - 1 :]}
    panels = {title: shown for title, shown in panels.items() if shown} | (
        {"all gears": names} if len(names) == 3 else {}
    )
    periods = sorted(set(cells["period"]))[-MAX_PERIODS:]
    frames = {}
    for label, some in {"whole period": cells, **{period: cells.filter(period=period) for period in periods}}.items():
        frames[label] = [
            summed(grid, some.filter(pl.col("gear").is_in(shown)), "fishing_hours") for shown in panels.values()
        ]
    top = np.max(frames["whole period"])
    traces = {
        label: [[maps.log_cells(grid, plane, top, "hours")] for plane in planes] for label, planes in frames.items()
    }
    return maps.map_figure(grid, traces, list(panels))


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
    cells, days, totals = (read_table(folder / f"{name}.parquet") for name in ("period", "data", "totals"))
    shown = cells.filter(pl.col("fishing_hours") > 0)
    return {
        "first": days["date"].min(),
        "last": days["date"].max(),
        "min_vessels": settings["min_vessels"],
        "unmasked": "unmasked" in totals["masking"],
        "gears": totals.drop_nulls("hours").to_dicts(),
        "hidden_gears": totals.filter(pl.col("hours").is_null())["gear"].to_list(),
        "map": _hours_map(shown, settings) if shown.height else None,
        "coverage_chart": _coverage_chart(days),
        "days": days.height,
        "missing_days": days.filter(coverage=0).height,
        "partial_days": days.filter(pl.col("coverage").is_between(0, MIN_COVERAGE, closed="none")).height,
    }
