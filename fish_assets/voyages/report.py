"""The voyages section of the report, which names no vessel, and the page of voyages, which does."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from fish_assets.frames import read_table
from fish_assets.geo.box import box_around
from fish_assets.geo.grid import Grid
from fish_assets.report import maps
from fish_assets.report.figures import COLOURS
from fish_assets.report.names import name_of
from fish_assets.report.scores import contest, wide

VOYAGES_PER_GEAR = 8


def section(folder: Path, _: dict[str, Any]) -> dict[str, Any]:
    ledger, summary, rules, scores, events = (
        read_table(folder / f"{name}.parquet") for name in ("data", "by_gear", "rules", "scores", "events")
    )
    headline = {name: summary[name].sum() for name in ("voyages", "complete")}
    headline |= {"events": events["events"].sum(), "fixes": rules["left"][0], "removed": rules["removed"].sum()}
    return {
        "first": ledger["date"].min(),
        "last": ledger["date"].max(),
        "headline": headline,
        "contest": contest(scores, "f1", ("speed_band", "always")),
        "summary": summary.to_dicts(),
        "events": events.to_dicts(),
        "rules": rules.to_dicts(),
        "scores": wide(scores.filter(group="all")),
    }


def voyage_sample(voyages: pl.DataFrame, timezone: str) -> dict[str, Any]:
    """Some voyages of each gear, complete ones first. Ids are hashes, so their order is a random one."""
    ordered = voyages.sort(~(pl.col("start_seen") & pl.col("end_seen")), "voyage_id")
    sample = ordered.group_by("gear", maintain_order=True).head(VOYAGES_PER_GEAR).sort("gear", "departure")
    if sample.is_empty():
        return {"voyages": [], "map": None, "total": 0}
    paths = [np.array(json.loads(f"[{path}]")) for path in sample["path"]]
    lon, lat = np.concatenate(paths).T
    box, gears = box_around(lat, lon, 0.2), sample["gear"].unique(maintain_order=True).to_list()
    grid = Grid(box, max(round(box.width / 200, 2), 0.01))
    lines = [
        (maps.track_line(grid, path[:, 1], path[:, 0]), gears.index(voyage["gear"]), str(voyage["vessel_id"]))
        for voyage, path in zip(sample.iter_rows(named=True), paths, strict=True)
    ]
    scale = maps.classes("", list(map(name_of, gears)), [COLOURS[place % len(COLOURS)] for place in range(len(gears))])
    return {
        "voyages": sample.with_columns(pl.col("departure").dt.convert_time_zone(timezone)).to_dicts(),
        "map": maps.map_figure(grid, {"": [{"lines": lines}]}, [("", scale)]),
        "total": voyages.height,
    }
