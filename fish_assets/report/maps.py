"""Maps of gridded values, with coastlines and a slider. The longitude axis runs on through 180."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import shapely
from markupsafe import Markup

from fish_assets.geo.box import Box, wrap_longitude
from fish_assets.geo.coast import land_in
from fish_assets.geo.grid import Grid
from fish_assets.report.figures import Trace, embed

LAND, SHORE, SEA = "#d9d4c7", "#7d776a", "#f7f9fb"
WIDTH_PIXELS = 980


def degree_ticks(low: float, high: float, hemispheres: str, most: float) -> dict[str, Any]:
    step = next((step for step in (0.05, 0.1, 0.25, 0.5, 1, 2, 5, 10, 20, 30) if (high - low) / step <= most), 60)
    ticks = np.arange(np.ceil(low / step), high // step + 1) * step
    names = [
        f"{abs(tick):g}°{'' if tick in (0, -180) else hemispheres[int(tick > 0)]}" for tick in wrap_longitude(ticks)
    ]
    return {"range": [low, high], "tickvals": ticks.tolist(), "ticktext": names}


def _land(box: Box) -> Trace:
    pixel = box.width / WIDTH_PIXELS
    rings = [shapely.get_coordinates(piece.exterior.simplify(pixel / 2)) for piece in land_in(box)]
    gap = np.full((1, 2), np.nan)
    x, y = np.concatenate([gap, *(part for ring in rings for part in (ring, gap))]).round(3).T
    line = {"color": SHORE, "width": 0.6}
    return {
        "type": "scatter",
        "x": x.tolist(),
        "y": y.tolist(),
        "mode": "lines",
        "fill": "toself",
        "fillcolor": LAND,
        "line": line,
        "hoverinfo": "skip",
        "showlegend": False,
    }


def cells(grid: Grid, plane: np.ndarray, **style: Any) -> Trace:
    """A (lat, lon) array as coloured cells. NaN stays blank."""
    size = grid.cell_degrees
    place = {"x0": grid.lons[0], "dx": size, "y0": grid.lats[0], "dy": size}
    return {"type": "heatmap", "z": plane.round(3).tolist(), "hoverongaps": False, **place, **style}


def classes(names: Sequence[str], colours: Sequence[str], title: str) -> dict[str, Any]:
    """The style of `cells` for class indices."""
    count = len(names)
    scale = [[(place + end) / count, colour] for place, colour in enumerate(colours) for end in (0, 1)]
    bar = {
        "tickvals": list(range(count)),
        "ticktext": list(names),
        "title": {"text": title},
        "len": 0.6,
        "thickness": 14,
    }
    return {"colorscale": scale, "zmin": -0.5, "zmax": count - 0.5, "colorbar": bar}


def log_cells(grid: Grid, plane: np.ndarray, top: float, unit: str) -> Trace:
    """Amounts from 1 to `top` on a logarithmic colour scale. Zero stays blank."""
    decades = np.arange(np.ceil(np.log10(max(top, 10))) + 1)
    bar = {"tickvals": decades.tolist(), "ticktext": [f"{10**power:,.0f}" for power in decades], "thickness": 14}
    return cells(
        grid,
        np.log10(np.where(plane > 0, plane, np.nan)),
        colorscale="Viridis",
        reversescale=True,
        zmin=0,
        zmax=np.log10(max(top, 10)),
        colorbar=bar | {"title": {"text": unit}, "len": 0.6},
        customdata=np.nan_to_num(plane).round(1).tolist(),
        hovertemplate=f"%{{customdata:,}} {unit}<extra></extra>",
    )


def place_name(lat: float, lon: float) -> str:
    return f"{abs(lat):g}°{'N' if lat > 0 else 'S'} {abs(lon):g}°{'E' if lon > 0 else 'W'}"


def hover_text(grid: Grid, lat: np.ndarray, lon: np.ndarray, texts: Sequence[str]) -> dict[str, Any]:
    """The style of `cells` that shows a text over each cell, under its position."""
    plane = np.full(grid.shape, "", object)
    plane.flat[grid.locate(lat, lon)] = [
        f"{place_name(y, x)}<br>{text}" for y, x, text in zip(lat, lon, texts, strict=True)
    ]
    return {"text": plane.tolist(), "hoverinfo": "text"}


def map_figure(
    grid: Grid, frames: Mapping[str, Sequence[Sequence[Trace]]], titles: Sequence[str] = ("",), start: int = 0
) -> Markup:
    """Panels of the same area, named by `titles`. Each stop of the slider has a list of traces for each."""
    box = grid.box.padded(min(grid.cell_degrees, grid.box.width / 20))
    west = float(grid.box.unwrap(box.west)) if box.width < 360 else grid.box.west
    box = box.model_copy(update={"west": west, "east": west + box.width})
    aspect = (box.north - box.south) / box.width / np.cos(np.radians(min(abs(box.north + box.south) / 2, 70)))
    columns = 1 if aspect < 0.45 else 2 if len(titles) == 4 and aspect < 1.3 else len(titles)
    rows = len(titles) // columns
    layout: dict[str, Any] = {
        "grid": {"rows": rows, "columns": columns, "pattern": "independent", "xgap": 0.16, "ygap": 0.16},
        "height": int(rows * (min(0.82 * WIDTH_PIXELS / columns * aspect, 600) + 60) + 80),
        "margin": {"l": 66, "r": 10, "t": 30, "b": 30},
        "plot_bgcolor": SEA,
        "legend": {"orientation": "h", "x": 1, "xanchor": "right", "y": 1, "yanchor": "bottom", "bgcolor": "#fff0"},
        "annotations": [],
    }
    data, owners, land = [], [], _land(box)
    for panel, title in enumerate(titles):
        number = str(panel + 1) if panel else ""
        axes = {"xaxis": f"x{number}", "yaxis": f"y{number}"}
        common = {
            "constrain": "domain",
            "showgrid": False,
            "zeroline": False,
            "ticks": "outside",
            "showline": True,
            "mirror": True,
            "linecolor": "#aab",
        }
        stretch = {"scaleanchor": f"x{number}", "scaleratio": aspect * box.width / (box.north - box.south)}
        layout[f"xaxis{number}"] = common | degree_ticks(box.west, box.east, "WE", (10, 6, 4, 3)[columns - 1])
        layout[f"yaxis{number}"] = common | degree_ticks(box.south, box.north, "SN", 10 if columns < 2 else 7) | stretch
        corner = {
            "xref": f"x{number} domain",
            "yref": f"y{number} domain",
            "x": 0,
            "y": 1,
            "yanchor": "bottom",
        }
        layout["annotations"].append({"text": f"<b>{title}</b>", "showarrow": False, **corner})
        for stop, panels in enumerate(frames.values()):
            data += [trace | axes | {"visible": stop == start % len(frames)} for trace in panels[panel]]
            owners += [stop] * len(panels[panel])
        data.append(land | axes)
        owners.append(-1)
    if len(frames) > 1:
        steps = [
            {
                "label": label,
                "method": "restyle",
                "args": [{"visible": [owner in (stop, -1) for owner in owners]}],
            }
            for stop, label in enumerate(frames)
        ]
        layout["sliders"] = [{"steps": steps, "active": start % len(frames), "pad": {"t": 30}}]
    return embed(data, layout)
