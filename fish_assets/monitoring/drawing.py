"""The geometry of a boat's map and speed chart, for a template to draw as SVG, which prints well."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl
import shapely

from fish_assets.geo.box import Box, box_around
from fish_assets.geo.coast import land_in
from fish_assets.geo.zones import on_longitudes, polygons_of
from fish_assets.report.maps import degree_ticks, svg_line

WIDTH, MAP_HEIGHT, CHART_HEIGHT = 800, 480, 150
_MARKS_APART = 20


def _by_activity(fixes: pl.DataFrame, points: np.ndarray) -> dict[str, str]:
    """A path for each state. Each half of a leg takes that of its own fix, and a leg that is too long is a gap."""
    state = np.select([fixes["in_port"].to_numpy(), fixes["fishing"].to_numpy()], ["port", "fishing"], "steaming")
    hours = fixes["time"].diff().dt.total_seconds().to_numpy()[1:] / 3600
    longest = fixes["longest_leg_hours"].to_numpy()
    is_gap = hours > np.maximum(longest[1:], longest[:-1])
    halves = np.repeat(points, 2, axis=0)[:-1]
    halves[1::2] = (points[1:] + points[:-1]) / 2
    states = np.where(np.repeat(is_gap, 2), "gap", np.repeat(state, 2)[1:-1])
    starts = np.flatnonzero(np.append(True, states[1:] != states[:-1]))[: len(states)]
    paths = dict.fromkeys(("gap", "steaming", "fishing", "port"), "")
    for start, end in zip(starts, np.append(starts, len(states))[1:], strict=True):
        run = shapely.simplify(shapely.linestrings(halves[start : end + 1]), 0.3, preserve_topology=False)
        paths[states[start]] += svg_line(shapely.get_coordinates(run))
    return paths


def _frame(lat: np.ndarray, lon: np.ndarray) -> Box:
    """Around some points, in the shape of the map."""
    box = box_around(lat, lon, 0.02)
    middle, squeeze = (box.north + box.south) / 2, np.cos(np.radians(min(abs(box.north + box.south) / 2, 75)))
    height = min(1.2 * max(box.north - box.south, box.width * squeeze * MAP_HEIGHT / WIDTH, 0.2), 180)
    width = min(height * WIDTH / MAP_HEIGHT / squeeze, 359)
    west, south = (
        (box.west + box.width / 2 - width / 2 + 180) % 360 - 180,
        np.clip(middle - height / 2, -90, 90 - height),
    )
    west -= 360 * (west + width > 360)
    return Box(west=west, east=west + width, south=south, north=south + height)


def _marks(leads: pl.DataFrame, points: np.ndarray) -> list[dict[str, Any]]:
    """Leads that lie close together share a mark."""
    marks: list[dict[str, Any]] = []
    for number, (x, y) in zip(leads["number"], points.round(1), strict=True):
        near = next((mark for mark in marks if np.hypot((mark["x"] - x) / 2, mark["y"] - y) < _MARKS_APART), None)
        if near:
            near["numbers"].append(number)
        else:
            marks.append({"x": x, "y": y, "numbers": [number]})
    return marks


def track_map(fixes: pl.DataFrame, leads: pl.DataFrame, areas: Mapping[str, shapely.Geometry]) -> dict[str, Any]:
    box = _frame(fixes["lat"].to_numpy(), fixes["lon"].to_numpy())
    scale = np.array([WIDTH / box.width, -MAP_HEIGHT / (box.north - box.south)])

    def placed(rows: pl.DataFrame) -> np.ndarray:
        return (np.column_stack([box.unwrap(rows["lon"].to_numpy()), rows["lat"]]) - (box.west, box.north)) * scale

    def outline(shapes: Any) -> str:
        rings = shapely.get_rings(polygons_of(np.array(shapes, object)))
        drawn = shapely.simplify(shapely.transform(rings, lambda points: (points - (box.west, box.north)) * scale), 0.3)
        return "".join(svg_line(shapely.get_coordinates(ring)) + "Z" for ring in drawn)

    beyond = box.west - 0.1, box.south - 0.1, box.east + 0.1, box.north + 0.1
    closed = {
        name: outline([shapely.clip_by_rect(on_longitudes(area, beyond[0]), *beyond)]) for name, area in areas.items()
    }
    east, north = degree_ticks(box.west, box.east, "WE", 6), degree_ticks(box.south, box.north, "SN", 6)
    return {
        "land": outline(land_in(box)),
        "closures": {name: path for name, path in closed.items() if path},
        "track": _by_activity(fixes, placed(fixes)),
        "marks": _marks(leads, placed(leads)),
        "x_ticks": [((lon - box.west) * scale[0], text) for lon, text in east],
        "y_ticks": [((lat - box.north) * scale[1], text) for lat, text in north],
        "size": (WIDTH, MAP_HEIGHT),
    }


def speed_chart(fixes: pl.DataFrame, leads: pl.DataFrame) -> dict[str, Any]:
    """Times are in the zone that they are to be shown in."""
    first, last = fixes["time"][0], fixes["time"][-1]
    seconds, speed = max((last - first).total_seconds(), 3600), fixes["speed_kn"].fill_null(0).to_numpy()
    top = 4 * max(np.ceil(np.quantile(speed, 0.999) / 4), 2)

    def across(times: pl.Series) -> np.ndarray:
        return ((times - first).dt.total_seconds().to_numpy() / seconds * WIDTH).clip(0, WIDTH)

    step = f"{int(seconds // 86_400 // 6) + 1}d" if seconds > 2 * 86_400 else "12h"
    clock = fixes["time"].dt.replace_time_zone(None)
    ticks = pl.datetime_range(clock.dt.truncate("1d")[0], clock[-1], step, time_unit="ms", eager=True)
    ticks = ticks.dt.replace_time_zone(str(first.tzinfo), ambiguous="earliest", non_existent="null")
    ticks = ticks.filter(ticks >= first)
    starts, ends = across(leads["start"]), across(leads["end"])
    return {
        "track": _by_activity(
            fixes, np.column_stack([across(fixes["time"]), CHART_HEIGHT * (1 - speed.clip(0, top) / top)])
        ),
        "spans": list(zip(starts.round(1), (ends - starts).clip(1).round(1), strict=True)),
        "marks": _marks(leads, np.column_stack([(starts + ends) / 2, np.full(leads.height, 18)])),
        "x_ticks": list(zip(across(ticks), ticks.dt.to_string("%m-%d" if "d" in step else "%m-%d %H:%M"), strict=True)),
        "y_ticks": [(CHART_HEIGHT * (1 - knots / top), f"{knots:g}") for knots in np.linspace(0, top, 5)],
        "size": (WIDTH, CHART_HEIGHT),
    }
