"""The tables of the voyages system."""

import polars as pl

from fish_assets.quality.schema import LAT, LON, Column, Schema
from fish_assets.tracks.schemas import DATE, GEAR, GEAR_NAME, LABEL, MOTION, TIME, UTC_TIME, VESSEL

MIN_COVERAGE = 0.9
"""The least coverage of a day that is not partial."""

_IN_PORT = Column("in_port", pl.Boolean, "Stopped near the shore, or in the harbour around such a stop.")

ACTIVITY = Schema(
    (
        VESSEL,
        TIME,
        LAT,
        LON,
        MOTION[0],
        GEAR,
        _IN_PORT,
        Column("fishing", pl.Boolean, "Fishing, and so never in port."),
        Column("longest_leg_hours", pl.Float32, "The most that a leg beside it counts for.", low=0),
    )
)
_FIXES = Column("fixes", pl.Int64, "Fixes in it.", low=1)
_DISTANCE = Column("distance_nm", pl.Float64, "Nautical miles sailed.", low=0)
STRETCHES = Schema(
    (
        VESSEL,
        GEAR,
        _IN_PORT,
        *(
            column
            for end, which in (("start", "first"), ("end", "last"))
            for column in (
                Column(end, UTC_TIME, f"The time of its {which} fix."),
                Column(f"{end}_lat", pl.Float64, "That fix's latitude."),
                Column(f"{end}_lon", pl.Float64, "That fix's longitude."),
                Column(f"{end}_port", pl.String, "The port, if that fix is at the shore.", nullable=True),
                Column(f"{end}_at_rest", pl.Boolean, "Whether the vessel made under a knot."),
            )
        ),
        _FIXES,
        _DISTANCE,
        Column("path", pl.String, "Its simplified line at sea.", nullable=True),
    ),
    key=("vessel_id", "start"),
)
VOYAGES = Schema(
    (
        Column("voyage_id", pl.String, "A hash of the vessel and the departure."),
        VESSEL,
        GEAR,
        Column("departure", UTC_TIME, "The last fix in port, or the first one known."),
        Column("arrival", UTC_TIME, "The first fix back in port, or the last one known."),
        Column("from_port", pl.String, "A listed port, or the centre of the port cell.", nullable=True),
        Column("to_port", pl.String, "Likewise.", nullable=True),
        Column("start_seen", pl.Boolean, "Whether the fixes show it leaving port."),
        Column("end_seen", pl.Boolean, "Whether the fixes show it coming back."),
        Column("hours", pl.Float64, "From departure to arrival.", low=0),
        _DISTANCE,
        _FIXES,
        Column("path", pl.String, "Its simplified line, as GeoJSON positions."),
    ),
    key=("voyage_id",),
)
PROFILE = Schema(
    (
        DATE,
        GEAR_NAME,
        Column("bin", pl.Int64, "A class of speed and turning.", low=0),
        Column("hours", pl.Float64, "Hours at sea in it.", low=0),
    ),
    key=("gear", "bin"),
)
BANDS = Schema(
    (
        GEAR_NAME,
        Column("date", pl.String, "The last day that the fit saw, and the first that it applies to."),
        Column("low_kn", pl.Float64, "The least speed that can count as fishing.", low=0, nullable=True),
        Column("high_kn", pl.Float64, "The greatest.", low=0, nullable=True),
        Column("hours_seen", pl.Float64, "Hours at sea behind the fit.", low=0),
        Column("table", pl.String, "Per cent fishing in each bin, as hexadecimal bytes."),
    ),
    key=("gear", "date"),
)
FISHING_TESTS = Schema(
    (
        Column("model", pl.String, "How fishing was told."),
        VESSEL,
        TIME,
        GEAR,
        LABEL,
        Column("hours", pl.Float64, "The hours that the fix stands for.", low=0),
        Column("predicted", pl.Boolean, "Its verdict, from a fit that left this vessel out."),
    )
)
CELL_HOURS = Schema(
    (
        DATE,
        VESSEL,
        GEAR,
        LAT,
        LON,
        Column("presence_hours", pl.Float64, "Hours in the cell, in port too.", 0, 25.001),
        Column("fishing_hours", pl.Float64, "Of those, hours fishing.", 0, 25.001),
        Column("first_fix", UTC_TIME, "The vessel's first fix that day.", nullable=True),
        Column("last_fix", UTC_TIME, "Its last.", nullable=True),
    )
)
COVERAGE = Column(
    "coverage", pl.Float64, "The share of the day in which the feed ran, or of its fleet if most is gone.", 0, 1
)
FLEET_DAYS = Schema(
    (
        DATE,
        COVERAGE,
        Column("vessels", pl.Int64, "Vessels with a fix.", low=0),
        Column("usual_vessels", pl.Float64, "The median of the last 14 days that had their fleet.", low=0),
    ),
    key=("date",),
)
LEDGER = Schema(
    (
        DATE,
        COVERAGE,
        Column("fixes_in", pl.Int64, "Fixes that the reader accepted.", low=0),
        Column("duplicate", pl.Int64, "Removed: the same vessel, time and place again.", low=0),
        Column("second_id", pl.Int64, "Removed: the same boat under another id.", low=0),
        Column("conflict", pl.Int64, "Removed: the same vessel and time in another place.", low=0),
        Column("jump", pl.Int64, "Removed: out of reach of the fixes around it.", low=0),
        Column("other_ship", pl.Int64, "Removed: of a ship, buoy or station that does not fish.", low=0),
        Column("fixes_out", pl.Int64, "Fixes left.", low=0),
    ),
    key=("date",),
)
