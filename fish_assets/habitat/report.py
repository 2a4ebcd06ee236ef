"""The habitat section: the rules as sentences, where the best hold, and the Hasse diagrams."""

import base64
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from markupsafe import Markup

from fish_assets.frames import read_table
from fish_assets.geo.box import Box
from fish_assets.geo.grid import Grid
from fish_assets.report import maps
from fish_assets.report.figures import Trace

RULES_LISTED, FACTORS_LISTED, MONTHS_MAPPED = 6, 3, 12
_COLOURS = ("#e66100", "#56b4e9", "#f0e442")


def _where_map(where: pl.DataFrame, best: pl.DataFrame, summary: dict[str, Any]) -> Markup:
    """The last year that was checked, and the newest month."""
    grid, ranks = Grid(Box(**summary["box"]), summary["cell_degrees"]), best["rank"].to_list()
    months = sorted(set(where["month"]))
    tested = [month for month in months if month <= (summary["checked"] or summary["found"])[-1]][-MONTHS_MAPPED:]
    style = maps.classes([f"rule {rank}" for rank in ranks], _COLOURS[: len(ranks)], "holds here")
    frames = {}
    for month in dict.fromkeys(tested + months[-1:]):
        cells = where.filter(month=month)
        lat, lon = cells["lat"].to_numpy(), cells["lon"].to_numpy()
        plane = grid.paint(lat, lon, cells["rule_rank"].replace(ranks, range(len(ranks))).to_numpy())
        texts = [
            f"rule {rank}; catch: {band or 'none to show'}" for rank, band in cells["rule_rank", "observed_band"].rows()
        ]
        traces = [maps.cells(grid, plane, **style, **maps.hover_text(grid, lat, lon, texts))]
        is_high = (cells["observed_band"] == "high").to_numpy()
        for name, symbol, wanted in (("high catch", "circle", True), ("lower catch", "circle-open", False)):
            shown = np.equal(is_high, wanted)
            dots: Trace = {"type": "scatter", "mode": "markers", "name": name, "hoverinfo": "name"}
            place = {"x": grid.box.unwrap(lon[shown]).tolist(), "y": lat[shown].tolist()}
            traces.append(dots | place | {"marker": {"symbol": symbol, "color": "#000", "size": 9}})
        frames[month] = [traces]
    return maps.map_figure(grid, frames, start=max(len(tested) - 1, 0))


def section(folder: Path, summary: dict[str, Any]) -> dict[str, Any]:
    where, rules, best, bands, factors = (
        read_table(folder / f"{name}.parquet") for name in ("data", "rules", "best", "bands", "factors")
    )
    catches = []
    for band in bands.filter(factor="catch").reverse().iter_rows(named=True):
        of_band = rules.filter(catch_band=band["band"])
        listed = of_band.filter((pl.col("rank") <= RULES_LISTED) | pl.col("rule").is_in(best["rule"].implode()))
        picture = base64.b64encode((folder / f"hasse_{band['band']}.svg").read_bytes()).decode()
        leading = factors.filter(catch_band=band["band"]).head(FACTORS_LISTED).to_dicts()
        catches.append(
            band | {"rules": listed.to_dicts(), "count": of_band.height, "factors": leading, "diagram": picture}
        )
    return summary | {
        "rules": rules.height,
        "confirmed": rules.filter(verdict="confirmed").height,
        "best": best.to_dicts(),
        "map": _where_map(where, best, summary) if best.height else None,
        "catches": catches,
    }
