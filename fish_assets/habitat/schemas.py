"""The tables of the habitat system."""

from dataclasses import replace

import polars as pl

from fish_assets.catch.schemas import CELL_MONTH, EFFORT, PUBLISHED, VESSELS, WEIGHING_VESSELS
from fish_assets.ocean.schemas import OCEAN_CELLS
from fish_assets.quality.schema import LAT, LON, MONTH, Column, Schema

SAMPLES = Schema(
    (
        *OCEAN_CELLS.columns,
        Column("cpue", pl.Float64, "The catch rate; blank where unfished or withheld.", low=0, nullable=True),
        Column("tonnes", pl.Float64, "The catch's weight; likewise.", low=0, nullable=True),
        *(replace(column, nullable=True) for column in (EFFORT, VESSELS, WEIGHING_VESSELS, PUBLISHED)),
    ),
    key=CELL_MONTH,
)
BANDS = Schema(
    (
        Column("attribute", pl.String, "The factor and band, as the context names them."),
        Column("factor", pl.String, "An ocean field, lat, lon or catch."),
        Column("band", pl.String, "From low to high."),
        Column("above", pl.Float64, "Its lower cut; blank for the lowest.", nullable=True),
        Column("up_to", pl.Float64, "Its upper cut, which belongs to it; blank for the highest.", nullable=True),
        Column("least", pl.Float64, "The least value among its records."),
        Column("greatest", pl.Float64, "The greatest."),
        Column("records", pl.Int64, "Fished cell-months in it.", low=1),
        Column("text", pl.String, "The band in words."),
        Column("unit", pl.String, "That of its ends."),
        Column("decimals", pl.Int64, "To which the text gives them.", low=0),
    ),
    key=("attribute",),
)
CONCEPTS = Schema(
    (
        Column("concept", pl.Int64, "Its number, from the top's 0.", low=0),
        Column("records", pl.Int64, "The size of its extent.", low=0),
        Column("intent", pl.String, "The attributes that those records share."),
    ),
    key=("intent",),
)
RULES = Schema(
    (
        Column("catch_band", pl.String, "The band that the rule concludes."),
        Column("rank", pl.Int64, "Its place in that band, by confidence_low.", low=1),
        Column("rule", pl.String, "The rule in words."),
        Column("verdict", pl.String, "Its check.", choices=("confirmed", "unconfirmed", "failed", "unchecked")),
        Column("conditions", pl.String, "Its conditions, as attributes."),
        Column("records", pl.Int64, "Records that meet the conditions.", low=1),
        Column("cells", pl.Int64, "The different cells among them.", low=1),
        Column("hits", pl.Int64, "Those records that are in the catch band.", low=1),
        Column("support", pl.Float64, "Hits over all records.", 0, 1),
        Column("support_rank", pl.Int64, "Its place in the band by support, as the paper ranks.", low=1),
        Column("confidence", pl.Float64, "Hits over records.", 0, 1),
        Column("confidence_low", pl.Float64, "The low end of its 95% interval, which allows for repeated cells.", 0, 1),
        Column("confidence_high", pl.Float64, "The high end.", 0, 1),
        Column("lift", pl.Float64, "Confidence over the band's share of all records.", low=1),
        Column("lift_low", pl.Float64, "confidence_low over that share.", low=0),
        Column("lift_high", pl.Float64, "confidence_high over that share.", low=1),
        Column("check_records", pl.Int64, "Records of the later period that meet the conditions.", low=0),
        Column("check_confidence", pl.Float64, "The confidence there.", 0, 1, nullable=True),
        Column("check_lift", pl.Float64, "The lift there.", low=0, nullable=True),
        Column("p_value", pl.Float64, "How often shuffled cells give any rule as strong there.", 0, 1, nullable=True),
    ),
    key=("catch_band", "conditions"),
)
WHERE = Schema(
    (
        MONTH,
        LAT,
        LON,
        Column("rule_rank", pl.Int64, "The best of the mapped rules that holds there, if any.", low=1, nullable=True),
        Column("observed_band", pl.String, "The catch band that it had, if it was fished.", nullable=True),
    ),
    key=CELL_MONTH,
)
