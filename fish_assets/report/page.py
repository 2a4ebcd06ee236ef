"""A self-contained page of sections."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup
from plotly.offline import get_plotlyjs

from fish_assets.report.names import name_of
from fish_assets.words import _, language


def _is_blank(number: Any) -> bool:
    return number is None or isinstance(number, jinja2.Undefined) or number != number


def _percent(fraction: float | None, decimals: int = 1) -> str:
    return "–" if _is_blank(fraction) else f"{fraction:.{decimals}%}"


def _figure(number: float | None, decimals: int = 2) -> str:
    return "–" if _is_blank(number) else f"{number:,.{decimals}f}"


def _rate(number: float | None) -> str:
    """With two or three digits, whether a catch rate is 0.05 or 500."""
    return _figure(number, 0 if (number or 0) >= 100 else 1 if (number or 0) >= 1 else 3)


def _said(text: str, /, **values: Any) -> Markup:
    """A catalogue's text may have tags. The values are escaped."""
    return Markup(_(text)).format(**values)


@cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(sorted(Path(__file__).parents[1].glob("*/templates"))),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"percent": _percent, "figure": _figure, "rate": _rate}
    templates.filters["upper_first"] = lambda text: text[:1].upper() + text[1:]
    templates.filters["name"] = jinja2.pass_context(lambda _, code: name_of(code))  # or Jinja would cache a constant's
    templates.globals["_"] = _said
    return templates


def render_section(key: str, values: dict[str, Any]) -> Any:
    """The template of that name as a module: its text, and what it sets for the overview."""
    return _templates().get_template(f"{key}.html").make_module(values)


def render_page(
    name: str, simulated: bool, sections: Mapping[str, dict[str, Any]], layout: str = "page", **more: Any
) -> str:
    """A page of sections, each given as its template's name and values, in the language that is being spoken."""
    made = {key: render_section(key, values) for key, values in sections.items()}
    has_figures = any('class="figure"' in str(section) for section in made.values())
    plotly = Markup(get_plotlyjs()) if has_figures else None
    page = _templates().get_template(f"{layout}.html")
    return page.render(more, name=name, simulated=simulated, sections=made, plotly=plotly, language=language.get())
