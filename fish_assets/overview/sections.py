"""The sections of the report."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import polars as pl

from fish_assets.effort import forecast_report as effort_forecast
from fish_assets.effort import report as effort
from fish_assets.gear import report as gear
from fish_assets.grounds import report as grounds
from fish_assets.habitat import report as habitat
from fish_assets.voyages import report as voyages
from fish_assets.weight import report as weight

SECTION_VALUES: dict[str, Callable[[Path, dict[str, Any]], dict[str, Any]]] = {
    "grounds": grounds.section,
    "habitat": habitat.section,
    "voyages": voyages.section,
    "gear": gear.section,
    "effort": effort.section,
    "effort_forecast": effort_forecast.section,
    "weight": weight.section,
}
"""From a system's result folder and summary to the values that its template, NAME.html, shows.

For the overview, a template sets `title`, `answer`, `skill`, `quality` and `newest`, the last period of its data.
"""


def headlines(sections: Mapping[str, dict[str, Any]]) -> pl.DataFrame:
    """The figures of the overview's cards, which are each section's `headline` and `contest`."""
    rows = []
    for system, values in sections.items():
        figures = dict(values["headline"])
        if found := values.get("contest"):
            figures |= {"score": found.ours, f"score of {found.baseline}": found.theirs, "cases": found.cases}
        rows += [(system, figure, value) for figure, value in figures.items()]
    return pl.DataFrame(rows, {"system": pl.String, "figure": pl.String, "value": pl.Float64}, orient="row")
