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
from fish_assets.report.figures import COLOURS, plain
from fish_assets.report.scores import by_model

VOYAGES_PER_GEAR = 8


def section(folder: Path, _: dict[str, Any]) -> dict[str, Any]:
    ledger, summary, rules, scores = (
        read_table(folder / f"{name}.parquet") for name in ("data", "by_gear", "rules", "scores")
    )
    return {
        "first": ledger["date"].min(),
        "last": ledger["date"].max(),
        "summary": summary.to_dicts(),
        "rules": rules.to_dicts(),
        "f1": by_model(scores, "f1"),
        "scores": scores.filter(group="all").pivot("metric", index=["model", "n"], values="value").to_dicts(),
    }


def voyage_sample(voyages: pl.DataFrame) -> dict[str, Any]:
    """Some voyages of each gear, complete ones first. Ids are hashes, so their order is a random one."""
    ordered = voyages.sort(~(pl.col("start_seen") & pl.col("end_seen")), "voyage_id")
    sample = ordered.group_by("gear", maintain_order=True).head(VOYAGES_PER_GEAR).sort("gear", "departure")
    if sample.is_empty():
        return {"voyages": [], "map": None, "total": 0}
    paths = [np.array(json.loads(f"[{path}]")) for path in sample["path"]]
    lon, lat = np.concatenate(paths).T
    box, gears = box_around(lat, lon, 0.2), sample["gear"].unique(maintain_order=True).to_list()
    lines = [
        {
            "type": "scatter",
            "mode": "lines",
            "x": box.unwrap(path[:, 0]).tolist(),
            "y": path[:, 1].tolist(),
            "line": {"width": 1.3, "color": COLOURS[gears.index(voyage["gear"]) % len(COLOURS)]},
            "name": plain(voyage["gear"]),
            "legendgroup": voyage["gear"],
            "showlegend": is_first,
            "hovertext": plain(f"{voyage['vessel_id']}, {voyage['departure']:%Y-%m-%d}"),
            "hoverinfo": "text",
        }
        for voyage, path, is_first in zip(
            sample.iter_rows(named=True), paths, sample["gear"].is_first_distinct(), strict=True
        )
    ]
    return {
        "voyages": sample.to_dicts(),
        "map": maps.map_figure(Grid(box, 0.01), {"": [lines]}),
        "total": voyages.height,
    }
