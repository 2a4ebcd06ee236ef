"""The tables and cubes of the daily systems."""

from dataclasses import replace

import polars as pl

from fish_assets.quality.schema import LAT, LON, Column, Schema

WHOLE_DAY = 0.9
"""The least coverage of a day that is not partial."""

_TIME = pl.Datetime("ms", "UTC")
DATE = Column("date", pl.String, "The day, in the project's time zone.")
VESSEL = Column("vessel_id", pl.Categorical(), "The vessel's id, as typed.")
GEAR = Column("gear", pl.Categorical(), "The vessel's declared gear, or unknown.")
TIME = Column("time", _TIME, "When, in UTC.")
_MOTION = (
    Column("speed_kn", pl.Float32, "Speed over ground.", 0, 110, nullable=True),
    Column("course_deg", pl.Float32, "Course, clockwise from north.", 0, 360, nullable=True),
)
_LABEL = Column("label", pl.Boolean, "Whether the file says that the vessel was fishing.", nullable=True)
_IN_PORT = Column("in_port", pl.Boolean, "Stopped near the shore, or in the harbour around such a stop.")
_GEAR_NAME = Column("gear", pl.String, "The gear.")

RAW_FIXES = Schema(
    (
        VESSEL,
        TIME,
        LAT,
        LON,
        *_MOTION,
        Column("gear", pl.Categorical(), "The gear that the file gives.", nullable=True),
        _LABEL,
        Column("copies", pl.UInt32, "Rows that had this vessel, time and place.", low=1),
    )
)
COMPANIONS = Schema(
    (
        Column("vessel_id", pl.String, "A vessel that was under way."),
        Column("fixes", pl.Int64, "Its fixes that day.", low=1, nullable=True),
        *(replace(axis, nullable=True) for axis in (LAT, LON)),
        Column("other_id", pl.String, "An id whose track it kept to; blank on its own row.", nullable=True),
        Column("share", pl.Float64, "The share of its fixes under way that lay on that track.", 0, 1, nullable=True),
    )
)
ALIASES = Schema(
    (
        Column("alias", pl.String, "A second id of a boat."),
        Column("vessel_id", pl.String, "The id that the boat goes by."),
        Column("days_together", pl.Int64, "Days on which the two ids travelled as one.", low=1),
        Column("days_sailed", pl.Int64, "Days on which both were under way.", low=1),
        Column("days_apart", pl.String, "The days on which they were apart, and count as two boats."),
    ),
    key=("alias", "vessel_id"),
)
CLEAN_FIXES = Schema((VESSEL, TIME, LAT, LON, *_MOTION, GEAR, _LABEL))
ACTIVITY = Schema(
    (VESSEL, TIME, LAT, LON, GEAR, _IN_PORT, Column("fishing", pl.Boolean, "Fishing, and so never in port."))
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
                Column(end, _TIME, f"The time of its {which} fix."),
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
        Column("departure", _TIME, "The last fix in port, or the first one known."),
        Column("arrival", _TIME, "The first fix back in port, or the last one known."),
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
        _GEAR_NAME,
        Column("bin", pl.Int64, "A class of speed and turning.", low=0),
        Column("hours", pl.Float64, "Hours at sea in it.", low=0),
    ),
    key=("gear", "bin"),
)
BANDS = Schema(
    (
        _GEAR_NAME,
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
        _LABEL,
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
        Column("first_fix", _TIME, "The vessel's first fix that day.", nullable=True),
        Column("last_fix", _TIME, "Its last.", nullable=True),
    )
)
AMOUNTS = (
    Column("fishing_hours", pl.Float64, "Hours spent fishing.", low=0, nullable=True),
    Column("presence_hours", pl.Float64, "Hours spent in the cell, in port too.", low=0, nullable=True),
    Column("vessels", pl.Float64, "Distinct vessel ids.", low=0, nullable=True),
    Column(
        "predicted_gear_hours",
        pl.Float64,
        "Of the fishing hours, those whose gear was predicted.",
        low=0,
        nullable=True,
    ),
    Column(
        "boats_present", pl.Float64, "The most of those ids that were reporting at one moment.", low=0, nullable=True
    ),
    Column("boats_fishing", pl.Float64, "Likewise, of the ids that fished there.", low=0, nullable=True),
)
COVERAGE = Column(
    "coverage", pl.Float64, "The share of the day in which the feed ran, or of its fleet if most is gone.", 0, 1
)
EFFORT_CELLS = Schema((DATE, _GEAR_NAME, LAT, LON, *AMOUNTS), key=("gear", "lat", "lon"))
RASTERS = Schema((*AMOUNTS[:4], COVERAGE))
GEARS = Schema((_GEAR_NAME,), key=("gear",))
FEED_DAYS = Schema((DATE, COVERAGE), key=("date",))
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
        Column("fixes_out", pl.Int64, "Fixes left.", low=0),
    ),
    key=("date",),
)
