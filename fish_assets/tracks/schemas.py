"""The tables of tracks, and the columns that the daily systems share."""

from dataclasses import replace

import polars as pl

from fish_assets.quality.schema import LAT, LON, Column, Schema

UTC_TIME = pl.Datetime("ms", "UTC")
DATE = Column("date", pl.String, "The day, in the project's time zone.")
VESSEL = Column("vessel_id", pl.Categorical(), "The vessel's id, as typed.")
GEAR = Column("gear", pl.Categorical(), "The vessel's declared gear, or unknown.")
TIME = Column("time", UTC_TIME, "When, in UTC.")
MOTION = (
    Column("speed_kn", pl.Float32, "Speed over ground.", 0, 110, nullable=True),
    Column("course_deg", pl.Float32, "Course, clockwise from north.", 0, 360, nullable=True),
)
LABEL = Column("label", pl.Boolean, "Whether the file says that the vessel was fishing.", nullable=True)
GEAR_NAME = Column("gear", pl.String, "The gear.")
RAW_FIXES = Schema(
    (
        VESSEL,
        TIME,
        LAT,
        LON,
        *MOTION,
        Column("gear", pl.Categorical(), "The gear that the file gives.", nullable=True),
        LABEL,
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
CLEAN_FIXES = Schema((VESSEL, TIME, LAT, LON, *MOTION, GEAR, LABEL))
