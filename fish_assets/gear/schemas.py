"""The tables and cubes of the gear system."""

import polars as pl

from fish_assets.quality.schema import Column, Schema
from fish_assets.tracks.schemas import GEAR, VESSEL

HABITS = Schema(
    (
        VESSEL,
        GEAR,
        Column("in_port", pl.Boolean, "Whether the stretch was in port."),
        Column("start", pl.Datetime("ms", "UTC"), "Its first fix."),
        Column("hours", pl.Float64, "Its hours, which hours.parquet and places.parquet divide up.", low=0),
    ),
    key=("vessel_id", "start"),
)
IMAGES = Schema(
    (Column("image", pl.UInt8, "Voyage x y x x, in the order of voyages.parquet. Paper is 0, ink 255.", 0, 255),)
)
_VERDICT = (
    VESSEL,
    Column("voyage_id", pl.String, "The voyage; blank for a vessel.", nullable=True),
    Column("declared", pl.String, "The declared gear, or unknown."),
    Column("predicted", pl.String, "The most probable gear."),
    Column("probability", pl.Float64, "Its calibrated probability. Every gear's is in probabilities.parquet.", 0, 1),
    Column("unsure", pl.Boolean, "Whether there is any reason to doubt the verdict."),
    Column("why_unsure", pl.String, "Those reasons.", nullable=True),
    Column("sea_hours", pl.Float64, "Hours at sea behind the verdict.", low=0),
)
_WHO = ("vessel_id", "voyage_id", "declared")
VERDICTS = Schema(_VERDICT, key=_WHO)
TEST_VERDICTS = Schema((Column("model", pl.String, "The model's name."), *_VERDICT), key=("model", *_WHO))
VALIDATION = Schema(
    (
        Column("model", pl.String, "A candidate for `auto`."),
        Column("served", pl.Boolean, "Whether it was chosen."),
        Column("accuracy", pl.Float64, "On the newest fifth of the vessels.", 0, 1),
        Column("log_loss", pl.Float64, "Likewise; lower is better.", low=0),
    ),
    key=("model",),
)
JUDGED = Schema(
    (
        Column("rank", pl.Int64, "1 is the most suspect.", low=1),
        *(column for column in _VERDICT if column.name != "voyage_id"),
        Column("declared_probability", pl.Float64, "The probability of the declared gear.", 0, 1),
        Column(
            "reasons", pl.String, "For a listed vessel, the habits in which it is most unlike its gear.", nullable=True
        ),
    ),
    key=("rank",),
)
