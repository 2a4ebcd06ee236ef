"""The tables of the monthly ocean."""

import polars as pl

from fish_assets.catch.schemas import CELL_MONTH
from fish_assets.ocean.fields import FIELDS
from fish_assets.ocean.settings import MONTHLY_FIELDS
from fish_assets.quality.schema import LAT, LON, MONTH, Column, Schema

OCEAN_POINTS = Schema(
    (
        MONTH,
        Column("field", pl.String, "Which ocean field.", choices=MONTHLY_FIELDS),
        LAT,
        LON,
        Column("value", pl.Float32, "The month's mean; blank on land and under cloud.", nullable=True),
        Column("climatology", pl.Boolean, "Whether a climatology stands in for the month."),
    ),
)
_OCEAN_COLUMNS = tuple(
    column
    for kind, field in FIELDS.items()
    if kind in MONTHLY_FIELDS
    for column in (
        Column(kind, pl.Float32, f"{field.description.capitalize()}, {field.unit}.", *field.valid, nullable=True),
        Column(
            f"{kind}_filled",
            pl.String,
            "What stands in for it, if anything.",
            nullable=True,
            choices=("sea_mean", "climatology"),
        ),
    )
)
OCEAN_CELLS = Schema((MONTH, LAT, LON, *_OCEAN_COLUMNS), key=CELL_MONTH)
