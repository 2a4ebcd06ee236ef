"""The tables of catch."""

import polars as pl

from fish_assets.quality.schema import LAT, LON, MONTH, Column, Schema

ANY_SPECIES = "*"
"""Stands for every species without a line of its own, where a table lists only what was caught."""

EFFORT = Column("effort", pl.Float64, "Hooks, days, sets or hours fished.", low=0)
EFFORT_UNIT = Column("effort_unit", pl.String, "Which of those.")
SPECIES = Column("species", pl.String, "FAO code, or the name in the file.")
_HOOKS = Column("hooks", pl.Float64, "The effort, if it is hooks.", low=0, nullable=True)
TONNES = Column("catch_t", pl.Float64, "Tonnes caught; blank where not reported.", low=0, nullable=True)
FISH = Column("catch_n", pl.Float64, "Fish caught; blank where not counted.", low=0, nullable=True)
VESSELS = Column("vessels", pl.Int64, "The fewest vessels that fished; blank where none is named.", 0, nullable=True)
WEIGHING_VESSELS = Column("vessels_weighed", pl.Int64, "The vessels whose catch was weighed.", 0, nullable=True)
PUBLISHED = Column("published", pl.Boolean, "Whether a commission published it.")
_COUNTED = Column("effort_counted", pl.Float64, "The effort whose catch was counted.", low=0)

LINE_TYPES = pl.Schema(
    dict.fromkeys(("month", "fleet", "vessel", "set", "species", "fate", "size"), pl.String)
    | dict.fromkeys(("provider", "naming", "table", "effort_unit"), pl.String)
    | dict.fromkeys(("lat", "lon", "effort", "catch_n", "catch_t"), pl.Float64)
    | dict.fromkeys(("sets", "counted_sets", "vessels", "row"), pl.Int64)
    | {"day": pl.Int8}
)
"""What the reader gives. `effort` is that of one set, and `naming` lists the columns that tell sets apart."""

SETS = Schema(
    (
        MONTH,
        Column("day", pl.Int8, "The day of the month; blank in a table of months.", nullable=True),
        Column("fleet", pl.String, "The flag or fleet.", nullable=True),
        Column("vessel", pl.String, "The vessel, in capitals.", nullable=True),
        LAT,
        LON,
        Column("species", pl.String, f"FAO code, the name in the file, or {ANY_SPECIES} for each one not listed."),
        EFFORT,
        EFFORT_UNIT,
        FISH,
        TONNES,
        _COUNTED,
        Column("shared_effort", pl.Float64, f"The part of its effort that a {ANY_SPECIES} row holds too.", low=0),
        Column("shared_counted", pl.Float64, "Of that, what that row counts.", low=0),
        VESSELS,
        PUBLISHED,
    )
)
CATCH = Schema(
    (
        MONTH,
        LAT,
        LON,
        SPECIES,
        _HOOKS,
        FISH,
        TONNES,
        Column("hooks_counted", pl.Float64, "The hooks whose catch was counted.", low=0, nullable=True),
        VESSELS,
        PUBLISHED,
        EFFORT,
        EFFORT_UNIT,
        _COUNTED,
        Column("effort_weighed", pl.Float64, "The effort whose catch was weighed.", low=0),
        Column("vessels_counted", pl.Int64, "The vessels whose catch was counted.", low=0, nullable=True),
        WEIGHING_VESSELS,
    ),
    key=("month", "lat", "lon", "species"),
)
CELL_MONTH = ("month", "lat", "lon")
CPUE = Schema(
    (
        MONTH,
        LAT,
        LON,
        SPECIES,
        EFFORT,
        _HOOKS,
        FISH,
        TONNES,
        Column(
            "cpue",
            pl.Float64,
            "Fish or tonnes per 1,000 hooks, day, set or hour; blank where not known.",
            low=0,
            nullable=True,
        ),
        Column("share", pl.Float64, "The species' share of the cell's catch.", 0, 1, nullable=True),
        VESSELS,
        PUBLISHED,
    ),
    key=(*CELL_MONTH, "species"),
)
UNITS = Schema(
    (
        Column("effort", pl.String, "Hooks, days, sets or hours."),
        Column("catch", pl.String, "Fish or tonnes.", choices=("fish", "tonnes")),
    )
)
