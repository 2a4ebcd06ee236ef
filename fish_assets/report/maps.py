"""Maps of gridded values, for `maps.js` to draw. The longitude axis runs on through 180."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import shapely
from jinja2.utils import htmlsafe_json_dumps
from markupsafe import Markup

from fish_assets.geo.box import wrap_longitude
from fish_assets.geo.coast import land_in
from fish_assets.geo.grid import Grid
from fish_assets.words import _

Layer = dict[str, Any]
_HOURS = ("#fde725", "#b5de2b", "#6ece58", "#35b779", "#1f9e89", "#26828e", "#31688e", "#3e4989", "#440154")
_PIXELS = 2000


class Scale(NamedTuple):
    title: str
    cuts: Sequence[float]
    colours: Sequence[str]
    names: Sequence[str]


def classes(title: str, names: Sequence[str], colours: Sequence[str]) -> Scale:
    """For the values 0, 1 and so on."""
    return Scale(title, [place + 0.5 for place in range(len(names) - 1)], colours, names)


def steps(title: str, cuts: Sequence[float], colours: Sequence[str]) -> Scale:
    between = (_("{low:,g} to {high:,g}").format(low=low, high=high) for low, high in pairwise(cuts))
    names = [_("under {:,g}").format(cuts[0]), *between, _("over {:,g}").format(cuts[-1])]
    return Scale(title, cuts, colours, names)


def hours_scale(most: float) -> Scale:
    cuts = [cut for cut in (3, 10, 30, 100, 300, 1000, 3000, 10_000) if cut < max(most, 4)]
    return steps(_("hours"), cuts, [_HOURS[place] for place in np.linspace(0, 8, len(cuts) + 1).round().astype(int)])


def cells(grid: Grid, lat: Any, lon: Any, values: Any, texts: Sequence[str] | None = None) -> Layer:
    """`texts` show on hover, in place of the values."""
    places = grid.locate(np.asarray(lat), np.asarray(lon))
    return {"cells": places.tolist(), "values": np.asarray(values, float).round(1).tolist(), "texts": texts}


def plane(values: np.ndarray, shown: np.ndarray) -> Layer:
    """From arrays of lat by lon."""
    return {"cells": np.flatnonzero(shown).tolist(), "values": values[shown].astype(float).round(1).tolist()}


def place_name(lat: float, lon: float) -> str:
    return f"{abs(lat):g}°{'N' if lat > 0 else 'S'} {abs(lon):g}°{'E' if lon > 0 else 'W'}"


def degree_ticks(low: float, high: float, hemispheres: str, most: float) -> list[tuple[float, str]]:
    step = next((step for step in (0.05, 0.1, 0.25, 0.5, 1, 2, 5, 10, 20, 30) if (high - low) / step <= most), 60)
    ticks = np.arange(np.ceil(low / step), high // step + 1) * step
    names = (
        f"{abs(tick):g}°{'' if tick in (0, -180) else hemispheres[int(tick > 0)]}" for tick in wrap_longitude(ticks)
    )
    return list(zip(ticks.tolist(), names, strict=True))


def svg_line(points: np.ndarray, decimals: int = 1) -> str:
    return "M" + " ".join(f"{x:g},{y:g}" for x, y in points.round(decimals))


def track_line(grid: Grid, lat: np.ndarray, lon: np.ndarray) -> str:
    """For a layer's `lines`, which are each a path, the place of its colour in the scale, and a text."""
    box = grid.frame
    return svg_line((np.column_stack([box.unwrap(lon), lat]) - (box.west, box.north)) * (1, -1) * _PIXELS / box.width)


def map_figure(
    grid: Grid,
    frames: Mapping[str, Sequence[Layer]],
    panels: Sequence[tuple[str, Scale]],
    start: int = 0,
    marks: Mapping[str, str] | None = None,
    prints_all: bool = False,
) -> Markup:
    """Panels of the same area, each with a title. Each stop of the slider has a layer for each.

    A layer may also have `marks`, the cells that get each of these symbols, and a `note` in place of any data.
    """
    box = grid.frame
    scale, height = _PIXELS / box.width, box.north - box.south
    rings = (shapely.get_coordinates(piece.exterior.simplify(1 / scale)) for piece in land_in(box))
    ratio = box.width / height * np.cos(np.radians(min(abs(box.north + box.south) / 2, 70)))
    figure = {
        "shape": grid.shape,
        "edges": [box.west, box.south, box.west + box.width, box.north],
        "ratio": float(np.clip(ratio, 0.3, 6)),
        "view": f"0 0 {_PIXELS} {height * scale:g}",
        "land": "".join(svg_line((ring - (box.west, box.north)) * (scale, -scale), 0) + "Z" for ring in rings),
        "ticks": [degree_ticks(box.west, box.west + box.width, "WE", 5), degree_ticks(box.south, box.north, "SN", 5)],
        "panels": [{"title": title, "scale": own._asdict()} for title, own in panels],
        "frames": list(frames.items()),
        "start": start % len(frames),
        "marks": marks or {},
        "printsAll": prints_all,
        "words": {"step": _("Period shown"), "zoom": _("Double-click to zoom in or out.")},
    }
    text = htmlsafe_json_dumps(figure, separators=(",", ":"), ensure_ascii=False)
    return Markup(f'<figure class="map"><script type="application/json">{text}</script></figure>')
