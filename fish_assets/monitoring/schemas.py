"""The tables of events and cases."""

import polars as pl

from fish_assets.quality.schema import LAT, LON, MONTH, Column, Schema
from fish_assets.tracks.schemas import GEAR_NAME, UTC_TIME

KINDS = ("closure", "unlicensed", "silence", "frozen", "encounter")
EVIDENCE = ("weak", "fair", "strong")
_VESSEL = Column("vessel_id", pl.String, "The vessel's id, as typed.")
_EVENT = (
    _VESSEL,
    Column("kind", pl.String, "What happened.", choices=KINDS),
    Column("start", UTC_TIME, "When it began."),
    Column("end", UTC_TIME, "When it ended."),
    LAT,
    LON,
    Column("hours", pl.Float64, "How long it lasted, without any pauses.", low=0),
)
_SUBJECT = Column(
    "subject", pl.String, "The closure, the other boat, or the day on which the licence ended or began.", nullable=True
)
SPELLS = Schema(
    (
        *_EVENT,
        _SUBJECT,
        Column("fixes", pl.Float64, "The fixes behind it.", low=0),
        Column("knots", pl.Float64, "The mean speed.", low=0, nullable=True),
        Column("km_apart", pl.Float64, "In an encounter, the mean distance.", low=0, nullable=True),
        Column("crowd", pl.Float64, "In an encounter, the other slow boats within a mile.", low=0, nullable=True),
        Column(
            "partners", pl.Float64, "In an encounter, the hours that both towed side by side.", low=0, nullable=True
        ),
        Column(
            "doubt", pl.Float64, "1 if the gear is only predicted, or the register lacks most boats.", nullable=True
        ),
    )
)
EVENTS = Schema(
    (
        *_EVENT,
        Column("detail", pl.String, "The event in a sentence."),
        Column("evidence", pl.String, "How strong a lead it is.", choices=EVIDENCE),
        _SUBJECT,
    )
)
CASES = Schema(
    (
        Column("rank", pl.Int64, "1 is the strongest case.", low=1),
        _VESSEL,
        Column("name", pl.String, "Its name in the register.", nullable=True),
        Column("evidence", pl.String, "That of its strongest lead.", choices=EVIDENCE),
        Column("leads", pl.Int64, "Its events, and a gear mismatch if it has one.", low=1),
        Column("kinds", pl.String, "Their kinds."),
        Column("latest", UTC_TIME, "The end of the newest."),
        Column("detail", pl.String, "Its strongest lead."),
    ),
    key=("vessel_id",),
)
SEASONS = Schema(
    (
        Column("gear", pl.String, "Blank for all gears.", nullable=True),
        Column("start", pl.String, "The first day, or that of every year.", nullable=True),
        Column("end", pl.String, "The last.", nullable=True),
    )
)
VESSEL_MONTHS = Schema(
    (
        _VESSEL,
        MONTH,
        GEAR_NAME,
        Column("days_at_sea", pl.Int64, "Days with a fix at sea.", 0, 31),
        Column("fishing_hours", pl.Float64, "Hours fishing.", low=0),
        Column("kw_fishing_hours", pl.Float64, "Those times its power in the register.", low=0, nullable=True),
    ),
    key=("vessel_id", "month", "gear"),
)
