"""The report: one self-contained page, with a section for each system, made from its result files."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup
from plotly.offline import get_plotlyjs

from fish_assets.effort import forecast_report as effort_forecast
from fish_assets.effort import report as effort
from fish_assets.gear import report as gear
from fish_assets.grounds import report as grounds
from fish_assets.habitat import report as habitat
from fish_assets.voyages import report as voyages
from fish_assets.weight import report as weight

SECTIONS: dict[str, Callable[[Path, dict[str, Any]], dict[str, Any]]] = {
    "grounds": grounds.section,
    "habitat": habitat.section,
    "voyages": voyages.section,
    "gear": gear.section,
    "effort": effort.section,
    "effort_forecast": effort_forecast.section,
    "weight": weight.section,
}
"""From a system's result folder and settings to the values that its template, NAME.html, shows.

For the overview, a template sets `title`, `answer`, `skill`, `quality` and `newest`, the last period of its data.
"""


def _percent(fraction: float | None) -> str:
    return "–" if fraction is None or fraction != fraction else f"{fraction:.1%}"


def _figure(number: float | None, decimals: int = 2) -> str:
    return "–" if number is None or number != number else f"{number:,.{decimals}f}"


@cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(sorted(Path(__file__).parents[1].glob("*/templates"))),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"percent": _percent, "figure": _figure}
    return templates


def render_page(
    name: str, simulated: bool, sections: Mapping[str, dict[str, Any]], layout: str = "page", **more: Any
) -> str:
    """A page of sections, each given as its template's name and values."""
    made = {own: _templates().get_template(f"{own}.html").make_module(values) for own, values in sections.items()}
    page = _templates().get_template(f"{layout}.html")
    return page.render(more, name=name, simulated=simulated, sections=made, plotly=Markup(get_plotlyjs()))


def render_report(
    name: str,
    simulated: bool,
    results: Mapping[str, tuple[Path, dict[str, Any]]],
    inputs: Sequence[dict[str, Any]] = (),
    outdated: Sequence[str] = (),
    account: Sequence[Any] = (),
) -> str:
    """`outdated` names the sections whose results an earlier release made."""
    sections = {section: SECTIONS[section](*found) for section, found in results.items()}
    return render_page(name, simulated, sections, "report", inputs=inputs, outdated=outdated, account=account)
