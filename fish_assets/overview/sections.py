"""The sections of the report."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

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
