"""The habitat section: the rules as sentences, where the best hold, and the Hasse diagrams."""

import base64
from pathlib import Path
from typing import Any

import polars as pl
from markupsafe import Markup

from fish_assets.frames import read_table
from fish_assets.geo.box import Box
from fish_assets.geo.grid import Grid
from fish_assets.habitat.bands import worded
from fish_assets.habitat.lattice import AND
from fish_assets.report import maps
from fish_assets.report.names import name_of
from fish_assets.words import _

RULES_LISTED, FACTORS_LISTED, MONTHS_MAPPED = 6, 3, 12
_COLOURS = ("#e66100", "#56b4e9", "#f0e442")


def _where_map(where: pl.DataFrame, best: pl.DataFrame, summary: dict[str, Any]) -> Markup:
    """The last year that was checked, and the newest month."""
    grid, ranks = Grid(Box(**summary["box"]), summary["cell_degrees"]), best["rank"].to_list()
    months = sorted(set(where["month"]))
    tested = [month for month in months if month <= (summary["checked"] or summary["found"])[-1]][-MONTHS_MAPPED:]
    scale = maps.classes(_("Holds here"), [_("rule {}").format(rank) for rank in ranks], _COLOURS[: len(ranks)])
    frames = {}
    for month in dict.fromkeys(tested + months[-1:]):
        cells = where.filter(month=month)
        held, places = cells.drop_nulls("rule_rank"), grid.locate(*cells["lat", "lon"].to_numpy().T)
        texts = [_("rule {}").format(rank) for rank in held["rule_rank"]]
        layer = maps.cells(grid, held["lat"], held["lon"], list(map(ranks.index, held["rule_rank"])), texts)
        is_high = cells["observed_band"] == "high"
        marks = {
            "full": places[is_high.fill_null(False)].tolist(),
            "open": places[(~is_high).fill_null(False)].tolist(),
        }
        frames[month] = [layer | {"marks": marks}]
    symbols = {"full": _("high catch"), "open": _("lower catch")}
    return maps.map_figure(grid, frames, [("", scale)], max(len(tested) - 1, 0), symbols)


def _in_words(rules: pl.DataFrame, bands: pl.DataFrame) -> pl.DataFrame:
    texts, sentences = dict(bands["attribute", "text"].rows()), []
    for conditions, band in rules["conditions", "catch_band"].rows():
        premise = _(" and ").join(texts[attribute] for attribute in conditions.split(AND))
        sentences.append(
            _("{premise}: {band} catch").format(premise=premise[0].upper() + premise[1:], band=name_of(band))
        )
    return rules.with_columns(rule=pl.Series(sentences, dtype=pl.String))


def section(folder: Path, summary: dict[str, Any]) -> dict[str, Any]:
    where, rules, best, bands, factors = (
        read_table(folder / f"{name}.parquet") for name in ("data", "rules", "best", "bands", "factors")
    )
    bands = worded(bands)
    rules, best, catches = _in_words(rules, bands), _in_words(best, bands), []
    factors = factors.with_columns(text=pl.format("{}:{}", "factor", "band").replace(bands["attribute"], bands["text"]))
    for band in bands.filter(factor="catch").reverse().iter_rows(named=True):
        of_band = rules.filter(catch_band=band["band"])
        listed = of_band.filter((pl.col("rank") <= RULES_LISTED) | pl.col("rule").is_in(best["rule"].implode()))
        picture = base64.b64encode((folder / f"hasse_{band['band']}.svg").read_bytes()).decode()
        leading = factors.filter(catch_band=band["band"]).head(FACTORS_LISTED).to_dicts()
        catches.append(
            band | {"rules": listed.to_dicts(), "count": of_band.height, "factors": leading, "diagram": picture}
        )
    headline = {"rules": rules.height, "confirmed": rules.filter(verdict="confirmed").height}
    headline |= {name: summary[name] for name in ("records", "cells")}
    headline |= {name: best[name][0] for name in ("lift", "check_lift", "check_records") if best.height}
    return (
        summary
        | headline
        | {
            "headline": headline,
            "last_mapped": where["month"].max(),
            "best": best.to_dicts(),
            "map": _where_map(where, best, summary) if best.height and where.height else None,
            "catches": catches,
        }
    )
