"""The effort section: fishing hours by gear, and how complete each day's feed was."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from markupsafe import Markup

from fish_assets.effort.rasters import DAYS_MAPPED
from fish_assets.frames import read_table
from fish_assets.geo.box import Box, box_around
from fish_assets.geo.grid import Grid
from fish_assets.report import maps
from fish_assets.report.figures import Trace, embed
from fish_assets.report.names import name_of
from fish_assets.voyages.schemas import MIN_COVERAGE
from fish_assets.words import _

MAX_CELLS_DRAWN, MAX_PANELS = 12_000, 4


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


def gear_panels(cells: pl.DataFrame) -> dict[str, list[str]]:
    """The gears that each panel shows, by its title. The smallest share one."""
    by_size = cells.group_by("gear").agg(pl.col("fishing_hours").sum()).sort("fishing_hours", "gear", descending=True)
    gears = by_size["gear"].to_list()
    alone = gears if len(gears) <= MAX_PANELS else gears[: MAX_PANELS - 1]
    rest = gears[len(alone) :]
    return {name_of(gear): [gear] for gear in alone} | ({", ".join(map(name_of, rest)): rest} if rest else {})


def hours_layers(grid: Grid, cells: pl.DataFrame, panels: dict[str, list[str]], least: float = 0) -> list[maps.Layer]:
    planes = (summed(grid, cells.filter(pl.col("gear").is_in(gears)), "fishing_hours") for gears in panels.values())
    return [maps.plane(hours, hours > least) for hours in planes]


def hours_map(grid: Grid, frames: dict[str, list[maps.Layer]], titles: Iterable[str], **options: Any) -> Markup:
    most = max(max(layer["values"], default=0) for layers in frames.values() for layer in layers)
    return maps.map_figure(grid, frames, [(title, maps.hours_scale(most)) for title in titles], **options)


def _hours_map(whole: pl.DataFrame, recent: pl.DataFrame, days: pl.DataFrame, settings: dict[str, Any]) -> Markup:
    """The slider goes from the whole period through its newest days."""
    grid, panels = drawn_grid(whole, settings, MAX_CELLS_DRAWN), gear_panels(whole)
    frames = {_("whole period"): hours_layers(grid, whole, panels)}
    for day, coverage in days.tail(DAYS_MAPPED)["date", "coverage"].rows():
        layers = hours_layers(grid, recent.filter(date=day), panels)
        if not coverage:
            frames[_("{}: no feed").format(day)] = [layer | {"note": _("No feed on this day")} for layer in layers]
        else:
            frames[day if coverage >= MIN_COVERAGE else _("{}: partial feed").format(day)] = layers
    return hours_map(grid, frames, panels)


def _coverage_chart(days: pl.DataFrame) -> Markup:
    missing = days.filter(coverage=0)
    bars = {"type": "bar", "x": days["date"].to_list(), "y": days["coverage"].to_list(), "name": _("feed running")}
    crosses: Trace = {
        "type": "scatter",
        "mode": "markers",
        "x": missing["date"].to_list(),
        "y": [0.06] * missing.height,
    }
    crosses |= {"name": _("no feed"), "marker": {"symbol": "x", "size": 9, "color": "#d55e00"}, "hoverinfo": "x+name"}
    return embed(
        [bars, crosses], height=220, xaxis={"tickformat": "%m-%d"}, yaxis={"tickformat": ".0%", "range": [0, 1.02]}
    )


def section(folder: Path, settings: dict[str, Any]) -> dict[str, Any]:
    whole, recent, days, totals = (
        read_table(folder / f"{name}.parquet") for name in ("whole", "recent", "data", "totals")
    )
    hours = settings["hours"]
    headline = {
        "hours shown": hours["hours_shown"],
        "hours hidden": hours["hours_in_box"] - hours["hours_shown"],
        "hours outside the box": hours["hours"] - hours["hours_in_box"],
        "days": days.height,
        "days without a feed": days.filter(coverage=0).height,
        "partial days": days.filter(pl.col("coverage").is_between(0, MIN_COVERAGE, closed="none")).height,
    }
    return {
        "first": days["date"].min(),
        "last": days["date"].max(),
        "headline": headline,
        "min_vessels": settings["min_vessels"],
        "unmasked": "unmasked" in totals["masking"],
        "gears": totals.drop_nulls("hours").to_dicts(),
        "hidden_gears": totals.filter(pl.col("hours").is_null())["gear"].to_list(),
        "map": _hours_map(whole, recent, days, settings) if whole.height else None,
        "days_mapped": min(DAYS_MAPPED, days.height),
        "coverage_chart": _coverage_chart(days),
    }
