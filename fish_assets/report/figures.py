"""Plotly charts as parts of a page."""

from typing import Any

from markupsafe import Markup
from plotly.io.json import to_json_plotly

Trace = dict[str, Any]
# Okabe and Ito's colours, which stay apart under colour blindness.
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#000000")
DASHES = ("solid", "dash", "dot", "dashdot")


def embed(data: list[Trace], x: str = "", y: str = "", height: int = 320, **axes: dict[str, Any]) -> Markup:
    """`x` and `y` name the axes, and `xaxis` and `yaxis` say more of them. A swipe over the chart scrolls the page."""
    layout = {
        "font": {"family": "system-ui, Noto Sans CJK SC, PingFang SC, Microsoft YaHei, sans-serif"},
        "colorway": COLOURS,
        "margin": {"l": 50, "r": 10, "t": 10, "b": 40},
        "height": height,
        "dragmode": False,
        "showlegend": True,
        "legend": {"orientation": "h", "y": 1, "yanchor": "bottom"},
    }
    for axis, title in (("xaxis", x), ("yaxis", y)):
        layout[axis] = {"title": {"text": title}, "fixedrange": True, "automargin": True} | axes.get(axis, {})
    # Plotly's encoder escapes <, > and /, so no text in a figure can end its script element.
    figure = to_json_plotly({"data": data, "layout": layout})
    return Markup(f'<div class="figure"><script type="application/json">{figure}</script></div>')


def band(x: list, low: list, high: list, colour: str, **more: Any) -> list[Trace]:
    """An interval, shaded."""
    edge = {"type": "scatter", "mode": "lines", "x": x, "line": {"width": 0}, "hoverinfo": "skip", "showlegend": False}
    shade = "rgba({}, {}, {}, 0.15)".format(*bytes.fromhex(colour[1:]))
    return [edge | more | {"y": low}, edge | more | {"y": high, "fill": "tonexty", "fillcolor": shade}]


def plain(text: object) -> str:
    """A user's text for a figure, in which Plotly would otherwise act on tags such as <a> and <b>."""
    return str(text).replace("&", "&amp;").replace("<", "&lt;")
