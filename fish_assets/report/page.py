"""A self-contained page of sections."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup
from plotly.offline import get_plotlyjs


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
    made = {key: _templates().get_template(f"{key}.html").make_module(values) for key, values in sections.items()}
    page = _templates().get_template(f"{layout}.html")
    has_figures = any('class="figure"' in str(section) for section in made.values())
    plotly = Markup(get_plotlyjs()) if has_figures else None
    return page.render(more, name=name, simulated=simulated, sections=made, plotly=plotly)
