"""Plotly figures as parts of a page."""

from typing import Any

from markupsafe import Markup
from plotly.io.json import to_json_plotly

Trace = dict[str, Any]
# Okabe and Ito's colours, which stay apart under colour blindness.
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#000000")


def embed(data: list[Trace], layout: dict[str, Any]) -> Markup:
    shared = {
        "font": {"family": "system-ui, Noto Sans CJK SC, PingFang SC, Microsoft YaHei, sans-serif"},
        "colorway": COLOURS,
        "margin": {"l": 60, "r": 10, "t": 30, "b": 40},
    }
    # Plotly's encoder escapes <, > and /, so no text in a figure can end its script element.
    figure = to_json_plotly({"data": data, "layout": shared | layout})
    return Markup(f'<div class="figure"><script type="application/json">{figure}</script></div>')


def plain(text: object) -> str:
    """A user's text for a figure, in which Plotly would otherwise act on tags such as <a> and <b>."""
    return str(text).replace("&", "&amp;").replace("<", "&lt;")
